import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import CLIP, RATE, SAID, said, score_sentence
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import asr
from asr import audio
from asr.config import SearchWeights
from asr.decoding.beam import BeamDecoder, Pruning
from asr.decoding.decoder import timed_words
from asr.decoding.greedy import GreedyDecoder
from asr.decoding.tree import ROOT, build_tree
from asr.evaluation.tuning import pattern_search
from asr.lexicon.lexicon import Lexicon
from asr.lm.build import from_text
from asr.text.units import BLANK, PHONES

UNITS = ("<blank>", " ", "a", "b")
UNPRUNED = Pruning(beam=5000, margin=math.inf, unit_margin=math.inf, sure_blank=1.0)
PLAIN = SearchWeights(lm_weight=1.0, word_bonus=0.0, blank_penalty=0.0)


def spikes(units, size, sureness=0.97):
    return np.log(np.eye(size)[units] * sureness + (1 - sureness) / size).astype(np.float32)


def spell(path):
    return tuple("".join(UNITS[unit] for unit, _ in itertools.groupby(path) if unit).split())


def brute_force(log_probs, lm, weights):
    """The score of every word sequence that some path spells."""
    acoustic = {}
    for path in itertools.product(range(len(UNITS)), repeat=len(log_probs)):
        score = sum(
            map(float, log_probs[range(len(path)), path])
        ) - weights.blank_penalty * path.count(BLANK)
        words = spell(path)
        acoustic[words] = max(score, acoustic.get(words, -math.inf))
    return {
        words: score
        + weights.lm_weight * score_sentence(lm.ngram, [lm.ids[w] for w in words])
        + weights.word_bonus * len(words)
        for words, score in acoustic.items()
        if all(word in lm.ids for word in words)
    }


@given(
    st.lists(
        st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=4),
        min_size=1,
        max_size=5,
    ),
    st.integers(1, 4),
    st.integers(1, 6),
    st.integers(0, 999),
    st.builds(SearchWeights, st.floats(0.1, 2), st.floats(-2, 4), st.floats(-1, 2)),
)
def test_an_unpruned_search_equals_brute_force(sentences, order, frames, seed, weights):
    lm = from_text(map(" ".join, sentences), "test", "xx", order)
    log_probs = np.log(np.random.default_rng(seed).dirichlet([0.5] * 4, frames) + 1e-9).astype(
        np.float32
    )
    expected = brute_force(log_probs, lm, weights)
    ranked = sorted(expected.values(), reverse=True)
    for n_best in (1, 5):
        found = BeamDecoder(lm, UNITS, weights).search(
            log_probs, weights, n_best=n_best, pruning=UNPRUNED
        )
        assert [each.score for each in found] == pytest.approx(ranked[:n_best], abs=1e-4)
        for each in found:
            assert each.score == pytest.approx(expected[each.words], abs=1e-4)
            assert spell(each.path) == each.words


@given(st.integers(0, 999), st.integers(2, 12))
def test_asking_for_more_texts_never_makes_the_first_worse(seed, beam):
    search = BeamDecoder(from_text(["a b ab ba aab b a"], "test", "xx", 2), UNITS, PLAIN).search
    log_probs = np.log(np.random.default_rng(seed).dirichlet([1] * 4, 40)).astype(np.float32)
    [best] = search(log_probs, PLAIN, pruning=Pruning(beam=beam))
    several = search(log_probs, PLAIN, n_best=5, pruning=Pruning(beam=beam))
    assert several[0].score >= best.score
    assert len({each.words for each in several}) == len(several)


@given(st.integers(0, 999), st.integers(1, 8))
def test_a_narrow_search_still_returns_a_path_that_spells_its_words(seed, beam):
    search = BeamDecoder(
        from_text(["abab baab aab"], "test", "xx"), UNITS, PLAIN, ["bb aaa"]
    ).search
    random = np.random.default_rng(seed)
    log_probs = spikes(random.choice(4, 40, p=[0.5, 0.1, 0.2, 0.2]), 4, sureness=0.99999)
    [best] = search(log_probs, PLAIN, pruning=Pruning(beam=beam))
    assert spell(best.path) == best.words


def test_a_models_margin_decides_whether_a_slow_starter_survives():
    lm = from_text(["abab baba"], "test", "xx", 1)
    log_probs = np.full((4, 4), -30, np.float32)
    log_probs[:, 2:] = [(0, -12), (-12, 0), (-14, 0), (0, -14)]  # "baba" trails, and then wins
    wide, narrow = (
        BeamDecoder(lm, UNITS, replace(PLAIN, margin=margin))(log_probs)[0].words
        for margin in (20, 5)
    )
    assert wide == ("baba",) != narrow


@given(st.lists(st.lists(st.integers(2, 4), min_size=1, max_size=4), min_size=1), st.integers(0, 9))
def test_the_look_ahead_is_the_probability_of_all_words_that_start_so(spellings, seed):
    probs = np.random.default_rng(seed).dirichlet([1] * len(spellings))
    tree = build_tree(Lexicon.of(enumerate(spellings)), np.log(probs).astype(np.float32))
    starts = {ROOT: []}
    for node in range(len(tree.unit)):
        for child in range(*tree.children[node : node + 2]):
            starts[child] = [*starts[node], tree.unit[child]]
        below = [units[: len(starts[node])] == starts[node] for units in spellings]
        assert np.exp(tree.look_ahead[node]) == pytest.approx(probs[below].sum(), rel=1e-4)


def test_a_word_that_nearly_lost_has_a_small_margin():
    lm = from_text(["a", "b", "aba"], "test", "xx", order=1)
    log_probs = spikes([2, 3, 2, 1, 2, 1, 2, 3, 2], 4, sureness=0.9999)
    log_probs[4, 2:] = np.log([0.6, 0.4])
    [best] = BeamDecoder(lm, UNITS, PLAIN).search(log_probs, PLAIN, pruning=UNPRUNED)
    assert best.words == ("aba", "a", "aba")
    assert best.margins[1] == pytest.approx(math.log(0.6 / 0.4), abs=0.01)
    assert min(best.margins[0], best.margins[2]) > 5


def test_skipped_blanks_still_part_equal_units():
    search = BeamDecoder(from_text(["a", "aa"], "test", "xx"), UNITS, PLAIN).search
    [best] = search(spikes([0, 2, 0, 0, 0, 0, 2, 0], 4, sureness=0.99999), PLAIN)
    assert (best.words, best.path.tolist()) == (("aa",), [0, 2, 0, 0, 0, 0, 2, 0])


@pytest.mark.parametrize("ending", [[], [0, 0], [1, 0]])
@pytest.mark.parametrize(
    ("heard", "expected"),
    [("DH AH _ B L UW _ S IY", "the blue sea"), ("AY _ K AE N _ S IY", "i can see")],
)
def test_the_language_model_chooses_the_last_word_like_any_other(heard, expected, ending):
    lm = from_text(["the blue sea", "i can see"] * 3, "test", "en")
    units = [PHONES.index(phone.replace("_", " ")) for phone in heard.split()]
    [best] = BeamDecoder(lm, PHONES, PLAIN)(spikes(units + ending, len(PHONES)))
    assert " ".join(best.words) == expected


def test_a_clip_that_ends_right_after_its_last_word(recognizer):
    wave = audio.read(CLIP)
    assert recognizer.transcribe(wave[: np.flatnonzero(np.abs(wave) > 0.01)[-1]], RATE).text == SAID


def test_greedy_words_get_their_frames_and_confidence():
    log_probs = spikes([1, 2, 2, 0, 2, 1, 1, 0, 1, 3, 0], 4, sureness=0.8)
    words = timed_words(GreedyDecoder(UNITS)(log_probs)[0], log_probs, first_frame=25)
    assert [(word.word, word.start, word.end) for word in words] == [
        ("aa", 1.04, 1.2),
        ("b", 1.36, 1.4),
    ]
    assert all(0 < word.confidence < 0.9 for word in words)


def test_hotwords_bring_in_new_words_and_phrases(recognizer):
    hotwords = ["Twyce", "REED it twice", "Kubernetes"]
    hot = asr.Recognizer(hotwords=hotwords, plain=True).transcribe(CLIP)
    assert "reed it twice" in hot.text
    assert "kubernetes" not in hot.text
    assert [w.start for w in hot.words] == pytest.approx(
        [w.start for w in recognizer.transcribe(CLIP).words], abs=0.1
    )
    lm = from_text(["a b"], "test", "xx")
    assert BeamDecoder(lm, UNITS, PLAIN, ["abba"])(spikes([2, 3, 0, 3, 2], 4, 0.9999))[0].words == (
        "abba",
    )


def test_words_of_low_confidence_are_the_wrong_ones(real_clips, recognizer):
    judged = []
    for clip in real_clips:
        words = recognizer.transcribe(clip.path).words
        edits = Levenshtein.editops(said(clip).split(), [word.word for word in words])
        wrong = {edit.dest_pos for edit in edits if edit.tag != "delete"}
        judged += [(word.confidence, at in wrong) for at, word in enumerate(words)]
    lowest, *_, highest = np.array_split(
        [wrong for _, wrong in sorted(judged, key=lambda j: j[0])], 4
    )
    assert lowest.mean() > 4 * highest.mean()


def test_the_tuner_walks_to_the_bottom_of_a_bowl():
    def cost(w):
        return (w.lm_weight - 1.25) ** 2 + (w.word_bonus + 2.5) ** 2 + (w.blank_penalty - 0.75) ** 2

    assert pattern_search(cost, PLAIN) == SearchWeights(1.25, -2.5, 0.75)
