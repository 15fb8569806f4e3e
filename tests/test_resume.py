import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import MICRO

from asr.cli.main import main
from asr.training import module
from asr.training.checkpoint import Checkpoint

# An epoch is five batches.
RUN = ["train", *MICRO, "--validate-steps", "8", "--checkpoint-steps", "2"]


class Killed(BaseException):
    """Stands in for SIGKILL, which would end the tests too."""


def timeless(rows):
    return rows | {"minutes": 0} if isinstance(rows, dict) else list(map(timeless, rows))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    assert main([*RUN, "--out", str(out)]) == 0
    return Checkpoint.load(out / "last.ckpt")


def assert_resumes(cli, step, unbroken):
    assert f"Resuming from step {step}\n" in cli("train", "--resume").err
    final = Checkpoint.load(next(Path().glob("runs/*/last.ckpt")))
    torch.testing.assert_close(final.network, unbroken.network, rtol=0, atol=0)
    for key in ("history", "best"):
        assert timeless(final.progress[key]) == timeless(unbroken.progress[key])


@pytest.mark.parametrize(
    ("owner", "name", "nth", "number", "resumes_from"),
    [
        (module, "ctc_loss", 1, None, 0),
        (module, "ctc_loss", 5, None, 4),
        (module, "ctc_loss", 10, None, 8),  # while validating
        (os, "fsync", 7, None, 2),  # while saving
        (module, "ctc_loss", 3, signal.SIGINT, 3),
        (module, "ctc_loss", 7, signal.SIGTERM, 7),
        (module, "ctc_loss", 8, signal.SIGINT, 8),  # a step that validates
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(
    owner, name, nth, number, resumes_from, unbroken, cli, monkeypatch
):
    original, calls = getattr(owner, name), itertools.count(1)

    def stopping(*arguments):
        if next(calls) == nth:
            if not number:
                raise Killed
            signal.raise_signal(number)
        return original(*arguments)

    monkeypatch.setattr(owner, name, stopping)
    with pytest.raises(SystemExit if number else Killed) as stop:
        cli(*RUN)
    assert stop.value.args == ((128 + number,) if number else ())
    assert_resumes(cli, resumes_from, unbroken)


@pytest.mark.slow
def test_a_run_that_was_killed_outright_resumes(unbroken, cli):
    program = (
        "import os, sys; from asr.cli.main import main; from asr.training import callbacks;"
        "callbacks.draw_curves = lambda *_: os.kill(os.getpid(), 9); main(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", program, *RUN]).returncode == -signal.SIGKILL
    assert_resumes(cli, 8, unbroken)


@pytest.mark.slow
def test_reading_in_other_processes_changes_nothing(tmp_path):
    for workers in ("0", "2"):
        assert main([*RUN, "--data.workers", workers, "--out", str(tmp_path / workers)]) == 0
    torch.testing.assert_close(
        *(Checkpoint.load(tmp_path / n / "last.ckpt").network for n in "02"), rtol=0, atol=0
    )


def test_a_larger_budget_extends_a_finished_run(cli):
    cli(*RUN, "--max-steps", 2, "--out", "run")
    before = Checkpoint.load(Path("run/last.ckpt"))
    result = cli("train", "--resume", "--out", "run")
    assert (result.status, "run is finished" in result.err) == (0, True)
    assert Checkpoint.load(Path("run/last.ckpt")).progress == before.progress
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


@pytest.mark.slow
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
