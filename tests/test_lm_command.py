import gzip
import json
import math
import shutil

import pytest
from helpers import CLIP, EXAMPLES, SAID, WRITTEN, snapshot
from test_ngram import random_arpa

from asr import paths
from asr.folder import LANGUAGE_MODEL
from asr.lm.ngram import unigram_log_probs
from asr.lm.store import LanguageModel

ARPA = random_arpa(0)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "A.TXT").write_text("\n".join(clip.text for clip in EXAMPLES))
    return tmp_path / "texts"


def test_a_language_model_of_the_text_makes_it_come_back(cli, text):
    bundled = snapshot(paths.BUNDLED_MODEL)
    assert cli("lm", "build", text, "--out", "mine").status == 0
    for model in ("bundled", "mine"):
        cli("lm", "build", text, "--model", model, "--out", "mine").refused(2, "--overwrite")
    assert cli("lm", "build", text, "--out", "mine", "--overwrite").status == 0
    assert json.loads(cli("evaluate", "examples", "--model", "mine", "--json").out)["wer"] == 0
    cli("lm", "build", text, "--out", paths.BUNDLED_MODEL).refused(2, "bundled")
    cli("lm", "tune", "examples", "--model", paths.BUNDLED_MODEL).refused(2, "bundled")
    assert snapshot(paths.BUNDLED_MODEL) == bundled


def test_tuning_mends_bad_weights_and_saves_them(cli, tmp_path):
    model = shutil.copytree(paths.BUNDLED_MODEL, tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    config["search"] = {"lm_weight": 2.5, "word_bonus": -3, "blank_penalty": -1}
    (model / "config.json").write_text(json.dumps(config))

    def wer():
        return json.loads(cli("evaluate", "examples", "--model", model, "--json").out)["wer"]

    before = wer()
    result = cli("lm", "tune", "examples", "--model", model)
    assert (after := wer()) < before
    assert f"WER {before:.1%} -> {after:.1%}" in result.out
    assert f"WER is {after:.1%}" in (model / "README.md").read_text()


def test_the_file_keeps_to_the_size_asked_for(cli, text, tmp_path):
    cli("lm", "build", text, "--out", "whole")
    cli("lm", "build", text, "--out", "small", "--max-mb", 0.004)
    whole, small = (tmp_path / name / LANGUAGE_MODEL for name in ("whole", "small"))
    assert small.stat().st_size <= 4000
    assert len(LanguageModel.load(small).ngram.entries) < len(
        LanguageModel.load(whole).ngram.entries
    )
    cli("lm", "build", text, "--out", "none", "--max-mb", 0.001).refused(2, "--max-mb")


def test_an_upper_case_arpa_file_gives_lower_case_words(cli, tmp_path):
    words = ["<s>", "</s>", "<UNK>", "'THE", *sorted(set(SAID.upper().split()))]
    lines = [
        "\\data\\",
        f"ngram 1={len(words)}",
        "\\1-grams:",
        *(f"-1 {w}" for w in words),
        "\\end\\",
    ]
    (tmp_path / "official.arpa.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert cli("lm", "build", "official.arpa.gz", "--out", "mine").status == 0
    assert cli("transcribe", CLIP, "--model", "mine").out == WRITTEN + "\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.arpa", ARPA[: len(ARPA) // 2].encode(), "cut off"),
        ("a.arpa", ARPA.replace("\\end\\", "").encode(), "cut off"),
        ("a.arpa.gz", gzip.compress(ARPA.encode())[:-200], "cut off"),
        ("a.arpa", b"hello", "not an ARPA file"),
        ("a.arpa", ARPA.replace("ngram 3=", "ngram 3=9999999999").encode(), "GB to import"),
        ("a.txt", b"", "no words"),
        ("a.txt", b"...\n\n", "no words"),
        ("a.txt", "hello".encode("utf-16"), "not UTF-8"),
        ("a.txt", "привет мир".encode(), "alphabet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_leaves_the_model_as_it_was(name, content, cause, cli, tiny_run, tmp_path):
    model = shutil.copytree(tiny_run / "model", tmp_path / "model")
    before = snapshot(model)
    (tmp_path / name).write_bytes(content)
    cli("lm", "build", name, "--model", model, "--out", model).refused(1, name, cause)
    assert snapshot(model) == before


def test_another_model_is_not_overwritten(cli, text, tiny_run):
    cli("lm", "build", text, "--out", tiny_run / "model").refused(1, "something other")


def test_the_bundled_model_keeps_to_its_size():
    sizes = {path.name: path.stat().st_size for path in paths.BUNDLED_MODEL.iterdir()}
    assert sizes[LANGUAGE_MODEL] <= 35e6
    assert sizes.pop("punctuation.onnx") <= 5e6  # which all English models share
    assert sum(sizes.values()) <= 50e6


def test_arpa_words_that_are_spelt_oddly_or_alike(cli, tmp_path):
    odds = {
        "<s>": -99,
        "</s>": -1,
        "<unk>": -5,
        "<UNK>": -3,
        "AN": -1,
        "AN'": -6,
        "'A": -6,
        "A": -2,
    }
    odds |= {"NEW\u00a0YORK": -4, "OH\u00a0": -4}
    lines = ["\\data\\", f"ngram 1={len(odds)}", "\\1-grams:"]
    lines += [*(f"{odd}\t{word}" for word, odd in odds.items()), "\\end\\"]
    (tmp_path / "a.arpa").write_text("\n".join(lines), encoding="utf-8")
    assert cli("lm", "build", "a.arpa", "--out", "mine").status == 0
    lm = LanguageModel.load(tmp_path / "mine" / LANGUAGE_MODEL)
    log10 = unigram_log_probs(lm.ngram, len(lm.words)) / 2.302585
    assert [log10[lm.ids[w]] for w in ("<unk>", "an", "a", "new york", "oh")] == pytest.approx(
        [-3, -1, -2, -4, -4], abs=0.01
    )


def test_sources_are_mixed_by_given_shares_or_to_fit_a_text(cli, tmp_path):
    for name, line in {"a": "the red sea", "b": "an old hat", "val": "an old sea hat hat"}.items():
        (tmp_path / name).write_text(f"{line}\n" * 9)

    def odds(*options):
        assert cli("lm", "build", "a", "b", *options, "--out", "mine", "--overwrite").status == 0
        lm = LanguageModel.load(tmp_path / "mine" / LANGUAGE_MODEL)
        log_probs = unigram_log_probs(lm.ngram, len(lm.words))
        return math.exp(log_probs[lm.ids["hat"]] - log_probs[lm.ids["sea"]])

    assert odds("--shares", 1, 3) == pytest.approx(3, rel=0.02)
    assert odds("--val", "val") > 2
    cli("lm", "build", "a", "b", "--shares", 1, "--out", "x").refused(2, "each of the 2")
    cli("lm", "build", "a", "--add", "--shares", 1, "--out", "x").refused(2, "less than 1")


def test_an_added_text_brings_its_words_and_the_models_own_stay(cli, text, tmp_path):
    cli("lm", "build", text, "--out", "mine")
    (tmp_path / "more.txt").write_text("read it twyce\n" * 9)
    added = ["more.txt", "--add", "--shares", 0.9, "--model", "mine", "--out", "more"]
    assert cli("lm", "build", *added).status == 0
    assert (
        cli("transcribe", CLIP, "--model", "more", "--plain").out
        == SAID.replace("twice", "twyce") + "\n"
    )
