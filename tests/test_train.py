import csv
import json
import shutil

import numpy as np
import pytest
import torch
from helpers import (
    CLIP,
    EXAMPLES,
    MICRO,
    RATE,
    SAID,
    example_rows,
    said,
    silence,
    snapshot,
    write_manifest,
    write_media,
)

import asr
from asr import audio, paths
from asr.cli.train_options import parse
from asr.training.run_folder import RunFolder


def test_eight_clips_are_memorised(tiny_run):
    recognizer = asr.Recognizer(tiny_run / "model", plain=True)
    assert [recognizer.transcribe(clip.path).text for clip in EXAMPLES] == list(map(said, EXAMPLES))


def test_a_run_leaves_logs_a_picture_a_card_and_a_safe_checkpoint(tiny_run):
    with open(tiny_run / "metrics.csv") as file:
        rows = list(csv.DictReader(file))
    assert float(rows[-1]["loss"]) < float(rows[0]["loss"]) / 10
    assert float(rows[-1]["val_wer"]) == 0
    assert (tiny_run / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "| examples | 0.01 |" in (tiny_run / "model" / "README.md").read_text()
    assert torch.load(tiny_run / "last.ckpt", weights_only=True)["progress"]["step"] == int(
        rows[-1]["step"]
    )


def test_tiny_calls_itself_a_demonstration(cli):
    result = cli("train", "--config", "tiny", "--max-steps", 2)
    assert "WER" in result.out
    assert "demonstration" in result.out


def test_the_best_model_is_kept_not_the_last(cli, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    weights = (run / "model" / "weights.safetensors").read_bytes()
    result = cli("train", "--resume", "--out", run, "--max-steps", 203, "--optim.lr", 50)
    assert "Step 203: greedy WER 0.0%" not in result.err
    assert "greedy: WER 0.0%" in result.out
    assert (run / "model" / "weights.safetensors").read_bytes() == weights


def test_unusable_clips_are_named_before_training_and_left_out(cli, tmp_path):
    wave = audio.read(CLIP)
    cut = write_media(tmp_path / "cut.flac", wave, "flac")
    cut.write_bytes(cut.read_bytes()[:30_000])
    seven_frames = write_media(tmp_path / "fits.wav", wave[RATE : RATE + 6 * 640])
    bad = {
        "too short": (write_media(tmp_path / "short.wav", wave[: RATE // 10]), "x" * 40),
        "too short for 7": (shutil.copy(seven_frames, tmp_path / "doubled.wav"), "balloon"),
        "cut off": (cut, SAID),
        "No such file": ("missing.wav", SAID),
        "limit of 40 s": (write_media(tmp_path / "hour.flac", silence(3600), "flac"), SAID),
        "outside the English": (CLIP, "сад"),
    }
    good = [
        (write_media(tmp_path / "stereo.wav", np.stack([wave, wave])), SAID),
        (seven_frames, "baloney"),
    ]
    manifest = write_manifest(tmp_path / "m.jsonl", [*bad.values(), *good])
    result = cli("train", *MICRO, "--train", manifest, "--max-steps", 10, "--out", "run")
    assert result.status == 0
    report = result.err.partition("Training ")[0]
    assert "Train: 2 clips" in report
    assert "left out: 6" in report
    listed = (tmp_path / "run" / "left-out.txt").read_text(encoding="utf-8").splitlines()
    for line, (cause, (path, _)) in zip(listed, bad.items(), strict=True):
        assert cause in line
        assert str(path) in line
        assert line in report
    with open(tmp_path / "run" / "metrics.csv") as file:
        assert 0 < float(next(csv.DictReader(file))["loss"]) < 10


def test_another_alphabet_comes_back_with_either_decoder(cli, tmp_path):
    texts = ["дети играли в саду", "привет и добро пожаловать", "она открыла письмо"]
    manifest = write_manifest(
        tmp_path / "m.jsonl", [(c.path, t) for c, t in zip(EXAMPLES, texts, strict=False)]
    )
    (tmp_path / "text.txt").write_text("\n".join(texts), encoding="utf-8")
    options = ["--config", "tiny", "--max-steps", 120, "--language", "ru", "--lm", "text.txt"]
    assert cli("train", *options, "--train", manifest, "--out", "run").status == 0
    assert list(json.loads((tmp_path / "run/model/config.json").read_text())["heads"]) == [
        "letters"
    ]
    for options in (["--decoder", "greedy"], ["--decoder", "beam"], ["--hotword", "в саду"]):
        heard = cli("transcribe", EXAMPLES[0].path, "--model", "run", *options).out
        assert heard == texts[0] + "\n"


@pytest.mark.slow
def test_real_speech_is_learnt_from(librispeech, cli, tmp_path):
    options = ["--config", "tiny", "--max-steps", 250, "--data-dir", librispeech, "--out", "run"]
    assert cli("train", *options, "--train", "train-clean-5").status == 0
    with open(tmp_path / "run" / "metrics.csv") as file:
        rows = list(csv.DictReader(file))
    assert float(rows[-1]["val_cer"]) < 0.8  # blanks alone give 1


def test_a_run_is_never_overwritten(cli, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    before = snapshot(run)
    other = write_manifest(tmp_path / "m.jsonl", example_rows()[1:])
    cli("train", "--config", "tiny", "--out", run).refused(1, "holds a run")
    cli("train", "--resume", "--out", run, "--train", other).refused(1, "another corpus")
    cli("train", "--resume", "--out", run, "--model.layers", 3).refused(1, "layers was 2, not 3")
    with RunFolder(run).claimed(resume=True):
        cli("train", "--resume", "--out", run).refused(1, "another run is writing")
    assert snapshot(run) == before
    (run / "last.ckpt").unlink()
    cli("train", "--config", "tiny", "--out", run).refused(1, "would overwrite")
    cli("train", "--resume", "--out", run).refused(1, "no run to resume")


@pytest.mark.parametrize(
    ("config", "status", "cause"),
    [
        ("model:\n  widht: 3", 2, "did you mean model.width"),
        ("max_steps: many", 2, "max_steps"),
        ("train: examples\nmax_steps: 1\nmodel: {kernel: 4}", 2, "model.kernel must be odd"),
        ("train: examples\nmax_steps: 0", 2, "max_steps must be at least 1"),
        ("train: examples", 2, "--max-steps"),
        ("train: [a\nval: b", 1, "c.yaml:2"),
        ("train: a\nTrain: b", 1, "c.yaml:2"),
        ("format: 2", 1, "newer release"),
        ("train: examples\nmax_steps: 1\nlm: missing.txt", 1, "missing.txt"),
        ("train: examples\nmax_steps: 1\nlm: none\naugment: {noise_folder: nowhere}", 1, "nowhere"),
    ],
)
def test_a_bad_config_is_one_line_and_leaves_no_folder(config, status, cause, cli, tmp_path):
    (tmp_path / "c.yaml").write_text(config)
    cli("train", "--config", "c.yaml", "--out", "run").refused(status, cause)
    assert not (tmp_path / "run").exists()


def test_a_misspelt_flag_is_an_error(cli):
    cli("train", "--model.widht", 3).refused(2, "--model.widht")


@pytest.mark.parametrize("flag", ["--max-steps", "--max_steps"])
def test_a_word_for_a_number_is_an_error(flag, cli):
    cli("train", flag, "ten").refused(2, "max_steps", "int", "ten")


def test_flags_outrank_the_config():
    config, _, _ = parse(["--train", "mine", "--max-steps", "5", "--data.max-clip-seconds=9"], None)
    assert (config.train, config.val, config.max_steps, config.max_minutes) == (
        ["mine"],
        [],
        5,
        None,
    )
    assert (config.data.max_clip_seconds, config.data.batch_seconds) == (
        9,
        parse([], None)[0].data.batch_seconds,
    )


def test_a_config_as_people_type_it(tmp_path):
    typed = "Train: examples\r\nMax-Steps: 5\r\n\r\nmodel:\r\nlanguage: no\r\noptim.lr: 1e-3\r\n"
    (tmp_path / "c.yaml").write_text(typed, encoding="utf-8-sig")
    config, _, _ = parse(["--config", str(tmp_path / "c.yaml")], None)
    assert (config.train, config.max_steps, config.optim.lr, config.language) == (
        ["examples"],
        5,
        0.001,
        "no",
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in paths.CONFIGS.glob("*.yaml")))
def test_each_config_takes_a_step(name, cli):
    corpora = ["--train", "examples", "--lm", "none", "--max-steps", 1, "--data.batch_seconds", 4]
    folders = ["--augment.noise_folder", paths.EXAMPLES, "--augment.rooms_folder", paths.EXAMPLES]
    assert "Step 1: greedy WER" in cli("train", "--config", name, *corpora, *folders).err


def test_a_clip_taken_on_trust_is_checked_when_it_is_read(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("asr.training.splits.TRUSTED_FROM", 0)
    files = [
        *[CLIP] * 20,
        write_media(tmp_path / "long.wav", silence(60)),
        write_media(tmp_path / "cut.wav", silence(1)),
    ]
    manifest = write_manifest(
        tmp_path / "m.jsonl",
        [{"audio_filepath": str(f), "duration": 3.0, "text": "a"} for f in files],
    )
    result = cli("train", *MICRO, "--train", manifest, "--val", "examples", "--max-steps", 11)
    assert result.status == 0
    assert "long.wav: it is empty, or over the limit" in result.err
    assert "cut.wav: the file is cut off" in result.err


def test_threads_limit_training_and_are_given_back(cli):
    before = torch.get_num_threads()
    result = cli("train", *MICRO, "--max-steps", 1, "--threads", before + 1)
    assert f"({before + 1} of " in result.err
    assert torch.get_num_threads() == before
    cli("train", *MICRO, "--threads", 0).refused(2, "threads")
