import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import MICRO

from asr.cli.main import main
from asr.training.checkpoint import Checkpoint

# An epoch is five batches.
RUN = ["train", *MICRO, "--validate-steps", "8", "--checkpoint-steps", "2"]

# Runs `asr`, which sends itself a real signal in the nth call of a function.
SIGNALLING = """
import itertools, os, pydoc, sys
from asr.cli.main import main
owner, name, nth, number, *arguments = sys.argv[1:]
owner, calls = pydoc.locate(owner), itertools.count(1)
original = getattr(owner, name)
def wrapper(*args):
    if next(calls) == int(nth):
        os.kill(os.getpid(), int(number))
    return original(*args)
setattr(owner, name, wrapper)
sys.exit(main(arguments))
"""
IN_A_STEP, IN_A_SAVE = ("asr.training.module", "ctc_loss"), ("os", "fsync")


def timeless(rows):
    return rows | {"minutes": 0} if isinstance(rows, dict) else list(map(timeless, rows))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    subprocess.run([sys.executable, "-m", "asr", *RUN, "--out", out], check=True)
    return Checkpoint.load(out / "last.ckpt")


@pytest.mark.parametrize(
    ("where", "nth", "number", "resumes_from"),
    [
        (IN_A_STEP, 1, signal.SIGKILL, 0),
        (IN_A_STEP, 5, signal.SIGKILL, 4),
        (IN_A_STEP, 8, signal.SIGKILL, 6),
        (IN_A_STEP, 10, signal.SIGKILL, 8),  # while validating
        (IN_A_STEP, 8, signal.SIGINT, 8),  # a step that validates
        (IN_A_SAVE, 7, signal.SIGKILL, 2),
        (IN_A_STEP, 3, signal.SIGINT, 3),
        (IN_A_STEP, 7, signal.SIGTERM, 7),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(
    where, nth, number, resumes_from, unbroken, tmp_path
):
    command = [sys.executable, "-c", SIGNALLING, *where, str(nth), str(int(number)), *RUN]
    killed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert killed.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in killed.stderr
    command = [sys.executable, "-m", "asr", "train", "--resume"]
    resumed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert f"Resuming from step {resumes_from}\n" in resumed.stderr
    final = Checkpoint.load(next(tmp_path.glob("runs/*/last.ckpt")))
    torch.testing.assert_close(final.network, unbroken.network, rtol=0, atol=0)
    for key in ("history", "best"):
        assert timeless(final.progress[key]) == timeless(unbroken.progress[key])


def test_reading_in_other_processes_changes_nothing(tmp_path):
    for workers in ("0", "2"):
        assert main([*RUN, "--data.workers", workers, "--out", str(tmp_path / workers)]) == 0
    torch.testing.assert_close(
        *(Checkpoint.load(tmp_path / n / "last.ckpt").network for n in "02"), rtol=0, atol=0
    )


def test_a_larger_budget_extends_a_finished_run(cli):
    cli(*RUN, "--max-steps", 2, "--out", "run")
    assert "Step" not in cli("train", "--resume", "--out", "run").err
    assert "Step 4: greedy" in cli("train", "--resume", "--out", "run", "--max-steps", 4).err


def test_a_diverging_loss_leaves_the_last_good_checkpoint(cli):
    cli(*RUN, "--optim.lr", 1e30, "--out", "run").refused(1, "diverged", "--optim.lr")
    assert all(
        weight.isfinite().all()
        for weight in Checkpoint.load(Path("run/last.ckpt")).network.values()
    )
    assert cli("train", "--resume", "--out", "run", "--optim.lr", 1e-3).status == 0


def test_a_full_disk_leaves_the_last_good_checkpoint(cli, monkeypatch):
    cli(*RUN, "--max-steps", 2, "--out", "run")

    def full(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    cli("train", "--resume", "--out", "run", "--max-steps", 4).refused(
        1, "last.ckpt", "No space left"
    )
    assert Checkpoint.load(Path("run/last.ckpt")).progress["step"] == 2
    assert not list(Path("run").glob(".partial*"))


def test_sigterm_to_the_whole_job_still_saves(tmp_path):
    command = [
        sys.executable,
        "-m",
        "asr",
        *RUN,
        "--max-steps",
        "9999",
        "--data.workers",
        "1",
        "--out",
        tmp_path / "run",
    ]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as job:
        next(line for line in job.stderr if line.startswith("Step 8"))
        os.killpg(job.pid, signal.SIGTERM)
        _, errors = job.communicate(timeout=120)
    assert (job.returncode, "Traceback" in errors) == (128 + signal.SIGTERM, False), errors
    assert (
        f"Stopped after step {Checkpoint.load(tmp_path / 'run/last.ckpt').progress['step']};"
        in errors
    )


def test_resuming_keeps_a_language_model_built_since_and_restores_lost_weights(cli):
    cli(*RUN, "--max-steps", 2, "--out", "run")
    Path("text.txt").write_text("the children")
    cli("lm", "build", "text.txt", "--model", "run", "--out", "run")
    built = Path("run/model/lm.safetensors").read_bytes()
    Path("run/model/weights.safetensors").unlink()
    assert "beam search" in cli("train", "--resume", "--out", "run").out
    assert Path("run/model/lm.safetensors").read_bytes() == built
    assert Path("run/model/weights.safetensors").exists()
