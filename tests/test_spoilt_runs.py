"""A run must not learn, score or replace the wrong thing when its data or its folder changes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    CLIP,
    EXAMPLES,
    MICRO,
    RATE,
    SAID,
    WRITTEN,
    example_rows,
    silence,
    snapshot,
    write_manifest,
    write_media,
)

from asr import paths
from asr.corpora.utterance import Utterance
from asr.folder import ModelFolder
from asr.training import module
from asr.training.checkpoint import Checkpoint


def checkpoint(run="run"):
    return Checkpoint.load(Path(run, "last.ckpt"))


def copy_examples(name):
    return shutil.copytree(paths.EXAMPLES, Path(name))


def many_clips(folder, count):
    """Different stretches of speech, each with a text of its own."""
    wave = np.concatenate([clip.read() for clip in EXAMPLES])
    files = [write_media(folder / f"{n}.wav", wave[n * RATE // 2 :][:RATE]) for n in range(count)]
    return [(file.name, f"{n}") for n, file in enumerate(files)]


def in_step(monkeypatch, nth, action):
    """Counts the calls of the loss, in training and in validation."""
    original, calls = module.ctc_loss, []

    def loss(*arguments):
        calls.append(1)
        if len(calls) == nth:
            action()
        return original(*arguments)

    monkeypatch.setattr(module, "ctc_loss", loss)


def test_a_blank_row_is_left_out_and_a_wordless_clip_is_declared(cli, tmp_path):
    quiet = write_media(tmp_path / "quiet.wav", silence(1))
    blanks = [
        (EXAMPLES[n].path, text)
        for n, text in enumerate(["", " - ", "<unk>", "[speech over music]"])
    ]
    manifest = write_manifest(tmp_path / "m.jsonl", [*blanks, (CLIP, SAID), (quiet, "[Silence]")])
    result = cli("train", *MICRO, "--train", manifest, "--max-steps", 1, "--out", "run")
    assert "Train: 2 clips" in result.err
    listed = Path("run/left-out.txt").read_text().splitlines()
    assert [line.partition(": it has no transcript")[0] for line in listed] == [
        p for p, _ in blanks
    ]
    wordless = write_manifest(tmp_path / "w.jsonl", [(quiet, "[silence]")])
    cli("train", *MICRO, "--val", wordless).refused(1, "no words")


def test_a_validation_without_its_clips_is_void(cli, monkeypatch):
    val = copy_examples("val")
    in_step(monkeypatch, 1, lambda: val.rename("away"))
    options = ["--val", val, "--validate-steps", 2, "--max-steps", 4, "--out", "run"]
    result = cli("train", *MICRO, *options)
    result.refused(1, "validation clips cannot be read", "--resume")
    assert "Step 2: the validation is void" in result.err
    assert checkpoint().progress["best"] == {}
    Path("away").rename(val)
    assert cli("train", "--resume", "--out", "run").status == 0
    assert checkpoint().progress["best"]["val_cer"] > 0.5


def test_training_stops_when_its_clips_go_but_not_for_one(cli, monkeypatch):
    train = copy_examples("train")
    options = [*MICRO, "--train", train, "--val", "examples", "--checkpoint-steps", 1]
    assert cli("train", *options, "--max-steps", 6, "--out", "whole").status == 0
    in_step(monkeypatch, 3, lambda: train.rename("away"))
    cli("train", *options, "--max-steps", 6, "--out", "run").refused(1, "cannot be read")
    assert checkpoint().progress["step"] in (3, 4)  # Lightning reads a batch ahead
    Path("away").rename(train)
    cli("train", "--resume", "--out", "run")
    torch.testing.assert_close(checkpoint().network, checkpoint("whole").network, rtol=0, atol=0)
    in_step(monkeypatch, 1, (train / "letter.wav").unlink)
    assert cli("train", *options, "--max-steps", 10).status == 0


def test_the_best_model_outlives_a_move_of_the_corpora_and_a_lost_clip(cli, tiny_run):
    shutil.copytree(tiny_run, "run")
    weights = Path("run/model/weights.safetensors").read_bytes()
    moved = copy_examples("elsewhere/examples")
    spoil = ["train", "--resume", "--out", "run", "--optim.lr", 50]
    assert cli(*spoil, "--train", moved, "--val", moved, "--max-steps", 202).status == 0
    (moved / "letter.wav").unlink()
    assert cli(*spoil, "--max-steps", 204).status == 0
    assert checkpoint().progress["history"][-1]["val_cer"] > 0.5
    assert Path("run/model/weights.safetensors").read_bytes() == weights


def test_held_out_clips_stay_held_out_when_a_clip_is_lost(cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", many_clips(tmp_path, 40))
    first = cli("train", *MICRO, "--train", manifest, "--max-steps", 1, "--out", "run")
    Path("0.wav").unlink()
    second = cli("train", "--resume", "--out", "run", "--max-steps", 2)
    said = [[line for line in r.err.splitlines() if "said:" in line] for r in (first, second)]
    assert said[0] == said[1] != []
    assert len(np.load("run/model/trained-on.npy")) == 38


def test_fine_tuning_resumes_without_the_model_that_it_started_from(cli, tiny_run):
    shutil.copytree(tiny_run / "model", "base")
    options = ["--init", "base", "--train", "examples", "--lm", "none", "--optim.decay", 0]
    options += ["--optim.warmup-steps", 0, "--data.batch-seconds", 4]
    cli("train", *options, "--max-steps", 3, "--out", "whole")
    cli("train", *options, "--max-steps", 2, "--out", "run")
    shutil.rmtree("base")
    assert "before fine-tuning" in cli("train", "--resume", "--out", "run", "--max-steps", 3).out
    torch.testing.assert_close(checkpoint().network, checkpoint("whole").network, rtol=0, atol=0)


@pytest.mark.parametrize("twin", ["listed twice", "wav", "mp3", "aac"])
def test_no_twin_of_a_held_out_clip_is_trained_on(twin, cli, tmp_path):
    rows = many_clips(tmp_path, 20)
    twins = list(rows)
    for n, (name, text) in enumerate(rows if twin != "listed twice" else []):
        codec = {"wav": "pcm_s16le", "mp3": "libmp3lame", "aac": "aac"}[twin]  # AAC delays it
        twins[n] = (
            write_media(tmp_path / f"copy{n}.{twin}", Utterance(name, "").read(), codec),
            text,
        )
    corpora = [write_manifest(tmp_path / f"{n}.jsonl", r) for n, r in enumerate([rows, twins])]
    report = cli("train", *MICRO, "--train", *corpora, "--max-steps", 1).err
    assert "Validate: 2 clips" in report
    assert "Train: 36 clips" in report


def test_other_takes_of_a_held_out_text_are_trained_on(cli, tmp_path):
    rows = [(name, "yes") for name, _ in many_clips(tmp_path, 40)]
    manifest = write_manifest(tmp_path / "m.jsonl", rows)
    assert "Train: 38 clips" in cli("train", *MICRO, "--train", manifest, "--max-steps", 1).err


def test_resuming_keeps_a_search_that_the_user_tuned(cli, tiny_run, tmp_path):
    shutil.copytree(tiny_run, "run")
    Path("text.txt").write_text("\n".join(clip.text for clip in EXAMPLES))
    cli("lm", "build", "text.txt", "--model", "run", "--out", "run")
    cli("lm", "tune", "examples", "--model", "run")
    config = json.loads(Path("run/model/config.json").read_text())
    config["search"]["lm_weight"] = 9.0
    Path("run/model/config.json").write_text(json.dumps(config))
    val = write_manifest(tmp_path / "val.jsonl", example_rows() * 4)
    for options in ([], ["--max-steps", 201, "--val", val]):
        assert "tuned on examples" in cli("train", "--resume", "--out", "run", *options).err
        assert ModelFolder.open("run").search.lm_weight == 9


def test_tuning_on_missing_or_too_few_clips_saves_nothing(cli, tmp_path):
    model = shutil.copytree(paths.BUNDLED_MODEL, tmp_path / "model")
    before = snapshot(model)
    blanks = [(CLIP, SAID), *((path, "") for path, _ in example_rows())]
    for rows, cause in (([*example_rows(), ("gone.wav", "a")], "gone.wav"), (blanks, "50 words")):
        manifest = write_manifest(tmp_path / "m.jsonl", rows)
        result = cli("lm", "tune", manifest, "--model", model)
        result.refused(1, cause)
        assert snapshot(model) == before
    assert result.err.count("it has no transcript") == 8


def test_a_run_tunes_its_search_only_on_enough_speech(cli, tmp_path):
    Path("text.txt").write_text(SAID)
    options = [*MICRO, "--lm", "text.txt", "--max-steps", 1]
    assert "not tuned" in cli("train", *options, "--out", "few").err
    assert "Tuned on" not in Path("few/model/README.md").read_text()
    cli("train", *options, "--val", *["examples"] * 4, "--out", "enough")
    assert "Tuned on the validation clips" in Path("enough/model/README.md").read_text()


def test_resuming_with_no_language_model_removes_it(cli):
    Path("text.txt").write_text(SAID)
    cli("train", *MICRO, "--lm", "text.txt", "--max-steps", 1, "--out", "run")
    assert cli("train", "--resume", "--out", "run", "--lm", "none").status == 0
    assert "greedy search" in cli("transcribe", CLIP, "--model", "run").err


def test_weights_that_diverge_in_the_last_step_are_one_line_and_are_not_saved(cli):
    options = ["--optim.lr", 1e30, "--max-steps", 1, "--out", "run"]
    cli("train", *MICRO, *options).refused(1, "diverged", "--optim.lr")
    assert cli("train", "--resume", "--out", "run", "--optim.lr", 1e-3).status == 0


def test_a_small_corpus_resumes_after_a_transcript_is_corrected(cli, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", example_rows())
    cli("train", *MICRO, "--train", manifest, "--max-steps", 1, "--out", "run")
    manifest.write_text(manifest.read_text().replace("twice", "again"))
    assert "Train: 8 clips" in cli("train", "--resume", "--out", "run", "--max-steps", 2).err


def test_a_search_that_is_tuned_during_the_run_stays(cli, monkeypatch):
    def tune():
        folder = ModelFolder.open("run")
        replace(folder, search=replace(folder.search, lm_weight=9.0)).write_config()

    in_step(monkeypatch, 1, tune)
    cli("train", *MICRO, "--max-steps", 2, "--out", "run")
    assert ModelFolder.open("run").search.lm_weight == 9


def test_a_runs_folder_gives_its_language_model_to_another_run(cli):
    Path("text.txt").write_text(SAID)
    cli("train", *MICRO, "--lm", "text.txt", "--max-steps", 1, "--out", "old")
    cli("train", *MICRO, "--lm", "old", "--max-steps", 1, "--out", "new")
    assert "8 words (text.txt)" in Path("new/model/README.md").read_text()


def test_a_failed_export_keeps_the_weights_and_no_stale_graph(
    cli, tiny_run, monkeypatch, exporting
):
    def gone(*_, **__):
        raise TypeError("there is no such exporter")

    shutil.copytree(tiny_run, "run")
    monkeypatch.setattr(torch.onnx, "export", gone)
    assert cli("train", "--resume", "--out", "run", "--max-steps", 201).status == 0
    result = cli("transcribe", CLIP, "--model", "run")
    assert (result.out, "torch" in result.err) == (WRITTEN + "\n", True)


def test_slurm_tasks_that_are_not_counted_by_host_are_one_line(cli, monkeypatch):
    for name, value in {"NTASKS": "2", "NNODES": "1", "JOB_NAME": "asr"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    cli("train", *MICRO).refused(2, "--ntasks-per-node")
