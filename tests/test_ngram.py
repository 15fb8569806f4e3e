import gzip
import math
import random
from collections import Counter

import numpy as np
import pytest
from helpers import score_sentence
from hypothesis import given
from hypothesis import strategies as st

from asr.lexicon.g2p import G2P, pronounce
from asr.lm.arpa import read_arpa
from asr.lm.kneser_ney import estimate
from asr.lm.ngram import END, START, UNKNOWN, advance, start_state
from asr.text.dictionary import cmudict
from asr.text.sentences import read_passages

WORDS = 40


def make_sentences(seed, count):
    """Zipf's law, with each word depending on the one before it."""
    random = np.random.default_rng(seed)
    return [
        (3 + np.cumsum(random.zipf(1.6, random.integers(1, 9))) % (WORDS - 4)).tolist()
        for _ in range(count)
    ]


def tokens_of(sentences):
    return np.array([word for sentence in sentences for word in (START, *sentence, END)], np.int32)


def probabilities(ngram, history):
    state = start_state(ngram)
    for word in history:
        advance(ngram, state, word)
    return np.exp([advance(ngram, state.copy(), word) for word in range(1, WORDS)])


@given(
    st.integers(0, 99),
    st.sampled_from([1, 5, 400]),
    st.integers(1, 5),
    st.sampled_from([np.inf, 3000, 450]),
)
def test_probabilities_sum_to_one_in_every_context(seed, count, order, max_bytes):
    sentences = make_sentences(seed, count)
    ngram = estimate(tokens_of(sentences), WORDS, order, max_bytes)
    assert sum(array.nbytes for array in ngram[1:]) <= max_bytes
    for sentence in [*sentences[:3], *make_sentences(seed + 1, 2), [UNKNOWN, WORDS - 1]]:
        for length in range(len(sentence) + 1):
            assert probabilities(ngram, sentence[:length]).sum() == pytest.approx(1, abs=0.006)


def test_the_estimate_follows_the_textbook_formula():
    sentences, order = make_sentences(0, 150), 3
    seen = Counter(
        padded[at : at + n]
        for padded in ((START, *sentence, END) for sentence in sentences)
        for n in range(1, order + 1)
        for at in range(len(padded) - n + 1)
    )
    predecessors = Counter(gram[1:] for gram in seen)
    counts = {
        g: c if len(g) == order or g[0] == START else predecessors[g] for g, c in seen.items()
    }
    del counts[(START,)]

    def discount(gram):
        n = Counter(count for other, count in counts.items() if len(other) == len(gram))
        k = min(counts[gram], 3)
        if not all(n[c] for c in (1, 2, 3, 4)):
            return k / 2
        return k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]

    def textbook(context):
        lower = textbook(context[1:]) if context else np.full(WORDS - 1, 1 / (WORDS - 1))
        grams = [gram for gram in counts if gram[:-1] == context]
        mass = lower * sum(map(discount, grams))
        for gram in grams:
            mass[gram[-1] - 1] += counts[gram] - discount(gram)
        return mass / sum(counts[gram] for gram in grams) if grams else lower

    ngram = estimate(tokens_of(sentences), WORDS, order)
    for history in ([], *sentences[:4], *make_sentences(1, 4)):
        np.testing.assert_allclose(
            probabilities(ngram, history), textbook((START, *history)[-2:]), rtol=0.006
        )


def test_a_larger_model_predicts_new_text_better():
    tokens, unseen = tokens_of(make_sentences(0, 3000)), make_sentences(1, 300)
    models = [estimate(tokens, WORDS, 3, size) for size in (450, 900, 5000)]
    scores = [sum(score_sentence(ngram, sentence) for sentence in unseen) for ngram in models]
    assert scores[0] < scores[1] < scores[2]


def random_arpa(seed):
    """A pruned 3-gram with arbitrary numbers, and its lines in no order."""
    chance = random.Random(seed)
    words = ["A", "B", "C", "D", "E"]
    levels = [[(word,) for word in ("<unk>", "<s>", "</s>", *words)]]
    for _ in range(2):
        longer = [(*g, w) for g in levels[-1] if g[-1] != "</s>" for w in (*words, "</s>")]
        levels.append([gram for gram in longer if gram[1:] in levels[-1] and chance.random() < 0.5])
    lines = ["", "\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
    for n, level in enumerate(levels, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram in chance.sample(level, len(level)):
            backoff = (
                f"\t{chance.uniform(-1, 0.2):.4f}"
                if n < 3 and gram[-1] != "</s>" and chance.random() < 0.8
                else ""
            )
            lines.append(f"{chance.uniform(-4, -0.1):.4f}\t{' '.join(gram)}{backoff}")
    return "\n".join([*lines, "", "\\end\\", ""])


def assert_scores_like(reference, path, seed):
    ngram, words = read_arpa(path)
    chance = random.Random(seed)
    for _ in range(50):
        sentence = chance.choices("ABCDEZ", k=chance.randint(0, 8))
        ours = score_sentence(ngram, [words.index(w) if w in words else UNKNOWN for w in sentence])
        assert ours / math.log(10) == pytest.approx(
            reference(" ".join(sentence)), abs=0.002 * (len(sentence) + 1)
        )


@pytest.mark.parametrize("seed", range(5))
def test_an_arpa_model_scores_sentences_as_kenlm_does(seed, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    (tmp_path / "lm.arpa").write_text(random_arpa(seed))
    assert_scores_like(kenlm.Model(str(tmp_path / "lm.arpa")).score, tmp_path / "lm.arpa", seed)


@pytest.mark.parametrize("seed", range(5))
def test_a_gzipped_arpa_model_follows_the_back_off_rule(seed, tmp_path):
    text = random_arpa(seed)
    rows = [[*line.split("\t"), "0"] for line in text.splitlines() if "\t" in line]
    table = {tuple(row[1].split()): (float(row[0]), float(row[2])) for row in rows}

    def log_prob(gram):
        return (
            table[gram][0]
            if gram in table
            else table.get(gram[:-1], (0, 0))[1] + log_prob(gram[1:])
        )

    def reference(sentence):
        words = ("<s>", *sentence.replace("Z", "<unk>").split(), "</s>")
        return sum(log_prob(words[max(end - 3, 0) : end]) for end in range(2, len(words) + 1))

    typed = text.replace("\t", "  ").replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / "lm.gz").write_bytes(gzip.compress(typed))
    assert_scores_like(reference, tmp_path / "lm.gz", seed)


def test_wrapped_prose_is_joined_and_transcripts_are_not(tmp_path):
    (tmp_path / "a.txt").write_text(
        'one a line\nand another\n"Well, this is\nwrapped. It goes\non."\nShort.\n'
    )
    passages = list(filter(None, read_passages(tmp_path / "a.txt")))
    assert passages == [
        "one a line",
        "and another",
        '"Well, this is wrapped. It goes on."',
        "Short.",
    ]


def test_most_held_out_words_are_guessed_exactly():
    dictionary = dict(cmudict())
    held_out = {w: dictionary.pop(w) for w in random.Random(0).sample(sorted(dictionary), 1000)}
    guess = G2P(dictionary)
    assert sum(guess(word) in known for word, known in held_out.items()) > 700


def test_the_dictionary_comes_first_and_other_scripts_get_nothing():
    found = pronounce(["read", "blorft", "москва"])
    assert {word: len(ways) for word, ways in found.items()} == {"read": 2, "blorft": 1}
