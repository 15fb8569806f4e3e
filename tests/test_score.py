import json

import pytest
from helpers import CLIP, example_rows, write_manifest


def system(path, heard, folder="/theirs", said="one two three four"):
    rows = [
        {"audio_filepath": f"{folder}/{name}", "text": said, "pred_text": text}
        for name, text in heard.items()
    ]
    return write_manifest(path, rows)


def test_score_prints_what_evaluate_prints_and_every_model_keeps_its_hypotheses(cli, tiny_run):
    models = ["--model", "bundled", "--model", tiny_run, "--decoder", "greedy"]  # which errs
    ours = json.loads(cli("evaluate", "examples", *models, "--hypotheses", "h.jsonl", "--json").out)
    theirs = json.loads(cli("score", "h.jsonl", "h.2.jsonl", "--json").out)
    assert ours["wer"] != ours["second"]["wer"]
    for first, second in ((ours.pop("second"), theirs.pop("second")), (ours, theirs)):
        assert (second | {"model": first["model"]}).items() <= first.items()
    assert cli("score", "h.jsonl").out == cli("evaluate", "examples", "--decoder", "greedy").out


def test_several_corpora_and_models_make_one_table(cli, tmp_path, tiny_run):
    write_manifest(tmp_path / "few.jsonl", example_rows()[:2])
    call = ["evaluate", "examples", "few.jsonl", *["--model", tiny_run] * 2, "--model", "bundled"]
    header, *rows = cli(*call, "--hypotheses", "h.jsonl").out.splitlines()
    objects = [json.loads(line) for line in cli(*call, "--json").out.splitlines()]
    facts = [each for o in objects for each in (o, o["second"], *o["more"])]
    assert header.split()[:4] == ["corpus", "model", "words", "WER"]
    assert [row.split()[:4] for row in rows] == [
        [f["corpus"], f["model"], str(f["words"]), f"{f['wer']:.2%}"] for f in facts
    ]
    assert len((tmp_path / "h.3.jsonl").read_text().splitlines()) == 10


def test_clips_match_in_any_order_and_place_and_a_missing_one_is_named(cli, tmp_path):
    system(
        tmp_path / "a", {"x/1.wav": "one two", "y/1.wav": "One, two, three, four.", "y/2.wav": ""}
    )
    system(tmp_path / "b", {"y/1.wav": "one 2 three four", "x/1.wav": "one"}, folder="mine")
    result = cli("score", "a", "b", "--json", "--report", "r.html")
    facts = json.loads(result.out)
    assert (result.status, facts["wer"], facts["second"]["difference"]) == (1, 2 / 8, 1 / 8)
    assert "b lacks /theirs/y/2.wav" in result.errors[0]
    assert "x/1.wav" in (tmp_path / "r.html").read_text()


def test_clips_with_no_names_match_by_their_text(cli, tmp_path):
    rows = [{"text": "a b", "pred_text": "a"}, {"Text": "c", "pred_text": "c"}]
    write_manifest(tmp_path / "a", rows)
    write_manifest(tmp_path / "b", rows[::-1])
    result = cli("score", "a", "b", "--json", "--report", "r.html")
    assert json.loads(result.out)["second"]["difference_interval"] == [0, 0]


@pytest.mark.parametrize(("normaliser", "wer"), [("asr", 3 / 4), ("whisper", 0)])
def test_whispers_normaliser_can_be_chosen(cli, tmp_path, normaliser, wer):
    system(tmp_path / "a", {"1.wav": "it's a color"}, said="It is a colour.")
    assert json.loads(cli("score", "a", "--json", "--normaliser", normaliser).out)["wer"] == wer
    result = json.loads(cli("evaluate", "examples", "--json", "--normaliser", normaliser).out)
    assert result["normaliser"] == {"asr": "english-2", "whisper": "whisper-english"}[normaliser]


def test_our_hypotheses_compare_with_others_under_any_normaliser(cli, tmp_path):
    text = "Mr. Smith paid $5.20 at 3:05."
    cli("evaluate", write_manifest(tmp_path / "m.jsonl", [(CLIP, text)]), "--hypotheses", "ours")
    system(tmp_path / "theirs", {"letter.flac": text}, said=text)
    result = cli("score", "theirs", "ours", "--json", "--normaliser", "whisper")
    assert (result.status, json.loads(result.out)["wer"]) == (0, 0)


def test_files_that_do_not_compare_are_refused(cli, tmp_path):
    system(tmp_path / "a", {"1.wav": "one"})
    system(tmp_path / "b", {"1.wav": "one"}, said="five")
    cli("score", "a", "b").refused(1, "1.wav", "different references")
    (tmp_path / "b").write_text('\n{"text": "a"}')
    cli("score", "b").refused(1, "b:2", "pred_text")
    cli("score", "a", "--report", "a", "--overwrite").refused(2, "--report")
