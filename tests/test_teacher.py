import shutil

import pytest
import torch
from helpers import CLIP, EXAMPLES, MICRO
from safetensors.torch import load_file

from asr import audio
from asr.folder import ModelFolder
from asr.training.teacher import Clean, Teacher

TAUGHT = ["train", *MICRO, "--teacher", "bundled"]


def test_a_student_that_hears_as_the_teacher_does_has_no_loss_despite_added_pauses():
    folder = ModelFolder.open(None)
    teacher = Teacher(folder, folder.network.width)
    teacher.projection.load_state_dict({"weight": torch.eye(192), "bias": torch.zeros(192)})
    wave = torch.tensor(audio.read(CLIP))[None]
    samples = torch.tensor([wave.shape[1]])
    hidden, frames = teacher.network.encode(*teacher.network.features(wave, samples))
    late = torch.cat([torch.randn(1, 7, 192), hidden, torch.randn(1, 3, 192)], dim=1)

    def loss(delay, lengths=samples):
        clean = Clean(wave, lengths, torch.tensor([delay]))
        return float(teacher.loss(late, frames + 10, clean).detach())

    assert loss(7) == pytest.approx(0, abs=1e-5)
    assert loss(6) > 0.1
    assert loss(6, lengths=0 * samples) == 0  # noise has taken the clip's place


def test_clips_without_transcripts_teach_only_with_a_teacher(cli, tmp_path):
    (tmp_path / "bare").mkdir()
    for clip in EXAMPLES[:3]:
        shutil.copy(clip.path, tmp_path / "bare")
    corpora = ["--train", "examples", "bare", "--val", "examples"]
    cli("train", *MICRO, *corpora).refused(1, "no transcripts")
    result = cli(*TAUGHT, *corpora, "--out", "run")
    assert result.status == 0
    assert "from the teacher alone: 3 clips" in result.err
    assert "`bundled` as its teacher" in (tmp_path / "run/model/README.md").read_text()
    assert not [name for name in load_file("run/model/weights.safetensors") if "teacher" in name]
    cli(*TAUGHT, "--train", "bare", "--val", "examples").refused(1, "some must")


def test_a_teacher_changes_the_result_and_the_run_resumes_exactly(cli):
    steady = ["--optim.decay", 0, "--optim.warmup-steps", 0, "--validate-steps", 3]
    for out, call, steps in (("whole", TAUGHT, 6), ("parts", TAUGHT, 3), ("alone", TAUGHT[:-2], 6)):
        assert cli(*call, *steady, "--max-steps", steps, "--out", out).status == 0
    assert cli("train", "--resume", "--out", "parts", "--max-steps", 6).status == 0
    whole, parts, alone = (
        torch.load(f"{out}/last.ckpt")["network"] for out in ("whole", "parts", "alone")
    )
    assert all(torch.equal(whole[name], parts[name]) for name in whole)
    assert not torch.allclose(whole["norm.weight"], alone["norm.weight"])


def test_a_deepened_network_starts_as_the_one_that_it_grew_from(cli):
    call = [
        "train",
        "--init",
        "bundled",
        "--train",
        "examples",
        "--val",
        "examples",
        "--lm",
        "none",
    ]
    deeper = ["--model.layers", 5, "--model.conv-blocks", 13, "--max-steps", 1, "--optim.lr", 0]
    assert cli(*call, *deeper, "--out", "run").status == 0
    options = ["--decoder", "greedy", "--engine", "torch", "--format", "json"]
    grown, before = (
        cli("transcribe", CLIP, "--model", m, *options).out for m in ("run", "bundled")
    )
    assert grown == before
    assert "the" in grown
    cli(*call, "--model.layers", 2).refused(2, "cannot fall")
