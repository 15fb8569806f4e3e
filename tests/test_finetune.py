import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import CLIP, EXAMPLES, SAID, example_rows, write_manifest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_ngram import make_sentences

from asr.config import SearchWeights
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.lm.build import from_text
from asr.lm.mix import Mixture
from asr.lm.ngram import advance, start_state
from asr.lm.store import LanguageModel
from asr.model.store import load_network


def distribution(lm, history):
    state = start_state(lm.ngram)
    for word in history:
        advance(lm.ngram, state, lm.ids.get(word, lm.ids["<unk>"]))
    return {w: np.exp(advance(lm.ngram, state.copy(), lm.ids[w])) for w in lm.words[1:]}


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_a_mixture_sums_to_one_and_leans_to_the_validation_text(seed, first, second, like_own):
    texts = [
        [" ".join(f"w{w + shift}" for w in s) for s in make_sentences(seed + shift, 60)]
        for shift in (0, 20)
    ]
    general, own = from_text(texts[0], "a", "xx", first), from_text(texts[1], "b", "xx", second)
    mixture = Mixture([general, own])
    _, share = shares = mixture.best_shares([texts[like_own][:10]])
    mixed = mixture.merge(shares)
    assert (share > 0.5) == like_own
    for *history, word in (text.split() for text in (*texts[0][:3], *texts[1][:3])):
        by_mixed, by_general, by_own = (distribution(lm, history) for lm in (mixed, general, own))
        assert sum(by_mixed.values()) == pytest.approx(1, abs=0.02)
        if first == second:  # then the n-gram is in one of the two, and its probability is exact
            expected = (1 - share) * by_general.get(word, 0) + share * by_own.get(word, 0)
            assert by_mixed[word] == pytest.approx(expected, rel=0.02)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(2, 4), st.floats(0.1, 0.9))
def test_a_pruned_mixture_fits_its_size_and_still_sums_to_one(seed, order, kept):
    texts = [
        [" ".join(f"w{w + n}" for w in s) for s in make_sentences(seed + n, 60)] for n in range(3)
    ]
    mixture = Mixture([from_text(text, "a", "xx", order) for text in texts])
    whole, least = (mixture.merge([3, 2, 1], size) for size in (np.inf, 0))
    size = least.size + kept * (whole.size - least.size)
    pruned = mixture.merge([3, 2, 1], size)
    assert least.size < pruned.size <= size
    for text in texts[0][:5]:
        assert sum(distribution(pruned, text.split()[:-1]).values()) == pytest.approx(1, abs=0.02)


def test_fine_tuning_learns_a_new_word_and_keeps_the_old_ones(cli, tmp_path):
    text = SAID.replace("twice", "twyce")
    manifest = write_manifest(tmp_path / "m.jsonl", [(CLIP, text)] * 3)
    result = cli(
        "train", "--init", "bundled", "--train", manifest, "--max-steps", 8, "--out", "run"
    )
    before, _, after = map(float, re.findall(r"WER ([\d.]+)%", result.out))
    assert before > after == 0
    assert cli("transcribe", CLIP, "--model", "run", "--plain").out == text + "\n"
    assert json.loads(cli("evaluate", "examples", "--model", "run", "--json").out)["wer"] < 0.4
    assert "from the model `bundled`" in (tmp_path / "run/model/README.md").read_text()
    lm = LanguageModel.load(tmp_path / "run/model" / LANGUAGE_MODEL)
    assert "; 25% Kneser-Ney" in lm.description
    usual_margin = replace(ModelFolder.open(None).search, margin=SearchWeights.margin)
    assert ModelFolder.open("run").search == usual_margin
    assert lm.words == [
        *LanguageModel.load(ModelFolder.open(None).file(LANGUAGE_MODEL)).words,
        "twyce",
    ]


def test_another_language_gets_its_own_alphabet_and_nothing_english(cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", [(EXAMPLES[0].path, "Καλή μέρα")])
    options = ["--language", "el", "--max-steps", 1, "--optim.lr", 0, "--out", "run"]
    assert cli("train", "--init", "bundled", "--train", manifest, *options).status == 0
    folder = ModelFolder.open(tmp_path / "run")
    assert folder.heads == {"letters": ("<blank>", " ", *sorted(set("καλήμέρα")))}
    assert not folder.has(LANGUAGE_MODEL)
    new, old = (
        load_network(each).encoder.state_dict() for each in (folder, ModelFolder.open(None))
    )
    torch.testing.assert_close(new, old)


def test_the_network_cannot_change(cli):
    tuning = ("train", "--init", "bundled", "--train", "examples")
    cli(*tuning, "--model.width", 32).refused(2, "model.width", "cannot change")
    cli(*tuning, "--model.layers", 1).refused(2, "model.layers", "cannot fall")
    cli("train", "--init", "nowhere", "--train", "examples").refused(1, "nowhere")


def test_a_config_that_was_saved_for_a_shallower_model_takes_the_whole_of_it(cli, tmp_path):
    (tmp_path / "old.yaml").write_text(
        "format: 1\ntrain: [examples]\nval: [examples]\ninit: bundled\nlm: none\nmax_steps: 1\n"
        "model: {conv_blocks: 1, layers: 1}\n"
    )
    assert cli("train", "--config", "old.yaml", "--out", "run").status == 0
    assert ModelFolder.open("run").network == ModelFolder.open(None).network


def test_fine_tuning_on_a_narrow_corpus_keeps_other_speech(cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", [(CLIP, "one two three four")])
    options = ["--init", "bundled", "--train", manifest, "--max-steps", 40, "--lm", "none"]
    others = write_manifest(tmp_path / "o.jsonl", [r for r in example_rows() if r[0] != str(CLIP)])
    cli("train", *options, "--out", "kept")
    cli("train", *options, "--retain", 0, "--out", "free")
    before, kept, free = (
        json.loads(cli("evaluate", others, "--model", m, "--decoder", "greedy", "--json").out)[
            "cer"
        ]
        for m in ("bundled", "kept", "free")
    )
    assert kept < before + 0.05 < free - 0.1
