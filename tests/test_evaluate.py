import json

import jiwer
import pytest
from helpers import CLIP, EXAMPLES, SAID, write_manifest, write_media
from hypothesis import given
from hypothesis import strategies as st

from asr.evaluation.scores import Counts, count_errors, difference, score

SENTENCES = st.lists(st.sampled_from(["a", "b", "cd"]), max_size=6).map(" ".join)


def test_errors_are_summed_over_the_corpus_not_averaged():
    long = " ".join(["word"] * 99)
    assert score([count_errors("yes", "no"), count_errors(long, long)]).counts.wer == 0.01


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5))
def test_rates_equal_jiwers_for_the_whole_corpus(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    counts = score([count_errors(*pair) for pair in pairs]).counts
    assert counts.wer == pytest.approx(jiwer.wer(references, hypotheses))
    assert counts.cer == pytest.approx(jiwer.cer(references, hypotheses))


def test_the_interval_is_the_binomial_one_for_one_word_utterances():
    counts = [Counts(substitutions=int(n < 200), words=1) for n in range(1000)]
    half_width = 1.96 * (0.2 * 0.8 / 1000) ** 0.5
    assert score(counts).wer_interval == pytest.approx(
        (0.2 - half_width, 0.2 + half_width), abs=0.003
    )


def test_references_are_normalised_and_may_be_empty(cli, tmp_path, tiny_run):
    market, question = EXAMPLES[3].path, EXAMPLES[4].path
    rows = [
        (market, "He bought 21 ÁPPLES, at the market!"),
        (question, "Nobody could answer the old man’s question."),
        (CLIP, ""),
    ]
    manifest = write_manifest(tmp_path / "m.jsonl", rows)
    result = json.loads(
        cli("evaluate", manifest, "--model", tiny_run, "--json", "--hypotheses", "h.jsonl").out
    )
    assert result | {"cer": 0, "wer_interval": 0} == {
        **{"wer": 8 / 15, "cer": 0, "substitutions": 0, "deletions": 0, "insertions": 8},
        **{"words": 15, "utterances": 3, "wer_interval": 0, "model": str(tiny_run / "model")},
        **{
            "corpus": str(manifest),
            "decoder": "greedy",
            "engine": "onnx",
            "normaliser": "english-2",
        },
    }
    last = json.loads((tmp_path / "h.jsonl").read_text().splitlines()[-1])
    assert last.pop("duration") == pytest.approx(2.81, abs=0.01)
    assert last == {
        "audio_filepath": str(CLIP),
        "text": "",
        "pred_text": SAID,
        "errors": 8,
        "words": 0,
    }


def test_unreadable_clips_are_named_and_fail_the_run(cli, tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    cut = write_media(tmp_path / "cut.flac", EXAMPLES[0].read(), "flac")
    cut.write_bytes(cut.read_bytes()[:30_000])
    bad = ["missing.wav", "text.wav", "cut.flac"]
    result = cli(
        "evaluate",
        write_manifest(tmp_path / "m.jsonl", [(p, SAID) for p in (CLIP, *bad)]),
        "--json",
    )
    assert result.status == 1
    assert all(name in line for name, line in zip([*bad, "3 of 4"], result.errors, strict=True))
    assert json.loads(result.out)["utterances"] == 1


def test_scoring_the_training_data_gets_a_warning(cli, tiny_run, tmp_path):
    assert "trained on 8 of these 8" in cli("evaluate", "examples", "--model", tiny_run).err
    half = write_manifest(tmp_path / "m.jsonl", [(CLIP, SAID), (CLIP, "other words")])
    assert "trained on 1 of these 2" in cli("evaluate", half, "--model", tiny_run).err
    assert cli("evaluate", "examples").err == "Model: bundled (beam search, onnx)\n"


def test_hypotheses_never_replace_the_corpus(cli, tmp_path):
    row = {"audio_filepath": str(CLIP), "text": SAID, "pred_text": "another tool's"}
    manifest = write_manifest(tmp_path / "m.jsonl", [row])
    cli("evaluate", manifest, "--hypotheses", "m.jsonl", "--overwrite").refused(2, "different")
    cli("evaluate", manifest, "--hypotheses", "o", "--report", tmp_path / "o").refused(
        2, "different"
    )


def test_the_bundled_model_on_real_speech(real_clips, cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", [(clip.path, clip.text) for clip in real_clips])
    greedy, beam = (cli("evaluate", manifest, "--json", "--decoder", d) for d in ("greedy", "beam"))
    assert greedy.err == "Model: bundled (greedy search, onnx)\n"
    greedy, beam = json.loads(greedy.out), json.loads(beam.out)
    assert greedy["cer"] < 0.185
    assert beam["wer"] < 0.12
    assert beam["wer_interval"][0] < beam["wer"] < beam["wer_interval"][1]


def test_a_small_but_steady_difference_is_real_and_a_scattered_one_is_not():
    first = [Counts(substitutions=n % 17, words=20) for n in range(200)]
    steady = [Counts(c.substitutions + (n % 10 == 0), words=20) for n, c in enumerate(first)]
    assert score(first).wer_interval[1] > score(steady).counts.wer  # unpaired, it would be lost
    assert difference(first, steady).is_real
    assert difference(first, steady).wer == pytest.approx(0.005)
    assert not difference(first, steady[::-1]).is_real
    assert not difference(first, first).is_real
    assert not difference(first[:1], steady[:1]).is_real


def test_two_models_are_compared_on_the_same_clips(cli, tiny_run):
    both = ["--model", tiny_run, "--model", "bundled", "--decoder", "greedy"]
    result = json.loads(cli("evaluate", "examples", *both, "--json").out)
    assert (result["wer"], result["second"]["model"]) == (0, "bundled")
    assert result["second"]["difference"] == result["second"]["wer"] > 0
    assert "could be chance" in cli("evaluate", "examples", *both[:2], *both[:2]).out


def test_the_report_counts_confusions(cli, tmp_path, tiny_run):
    row = {"audio_filepath": str(CLIP), "text": SAID.replace("letter", "cats"), "speaker": "<b>"}
    manifest = write_manifest(tmp_path / "m.jsonl", [row, row])
    assert cli("evaluate", manifest, "--model", tiny_run, "--report", "r.html").status == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<bdi>cats</bdi> → <bdi>letter</bdi></td><td>2</td>" in page
    assert "<td>&lt;b&gt;</td><td>2</td><td>16</td>" in page


@pytest.mark.parametrize("flag", ["--hypotheses", "--report"])
def test_an_edited_output_is_replaced_only_when_asked(flag, cli, tmp_path):
    cli("evaluate", "examples", flag, "out")
    written = (tmp_path / "out").read_bytes()
    (tmp_path / "out").write_bytes(edited := written.replace(b"the", b"thy"))
    cli("evaluate", "examples", flag, "out").refused(2, "--overwrite")
    assert (tmp_path / "out").read_bytes() == edited
    cli("evaluate", "examples", flag, "out", "--overwrite")
    assert (tmp_path / "out").read_bytes() == written


def test_tags_are_counted_and_not_scored(cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", [(CLIP, f"[noise] {SAID} <unk> {{breath}}")])
    result = cli("evaluate", manifest, "--json")
    assert json.loads(result.out)["wer"] == 0
    assert "dropped: 3" in result.err
