import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import (
    ASR,
    CLIP,
    EXAMPLES,
    MICRO,
    RATE,
    example_rows,
    said,
    write_manifest,
    write_media,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from asr.cli.main import main
from asr.training.checkpoint import Checkpoint

ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
}
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def start(command, **variables):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        list(map(str, command)), env=ENVIRONMENT | variables, stdout=pipe, stderr=pipe, text=True
    )


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=300) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    assert not any("Grad strides" in errors for _, errors in outputs)
    return "".join(out for out, _ in outputs)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Eleven uneven clips, for a little over two epochs on two ranks."""
    folder = tmp_path_factory.mktemp("uneven")
    short = [
        (write_media(folder / f"{n}.wav", EXAMPLES[0].read()[: n * RATE // 2]), "the")
        for n in (1, 2, 3)
    ]
    manifest = str(write_manifest(folder / "m.jsonl", [*example_rows(), *short]))
    config = folder / "config.yaml"
    config.write_text(Path(MICRO[1]).read_text().replace("max_steps: 14", "max_steps: 8"))
    return [
        "train",
        "--config",
        str(config),
        "--train",
        manifest,
        "--val",
        manifest,
        "--validate-steps",
        "3",
    ]


@pytest.fixture(scope="module")
def alone(run, tmp_path_factory):
    """One process, which takes both ranks' batches in each step."""
    out = tmp_path_factory.mktemp("alone") / "run"
    finish(start([*ASR, *run, "--optim.accumulate", 2, "--out", out]))
    return Checkpoint.load(out / "last.ckpt")


def assert_same_run(out, alone):
    together = Checkpoint.load(out / "last.ckpt")
    torch.testing.assert_close(together.network, alone.network, atol=1e-3, rtol=0)
    assert together.progress["audio_seconds"] == pytest.approx(alone.progress["audio_seconds"])
    for score in ("val_loss", "val_wer", "val_cer"):
        assert together.progress["history"][-1][score] == pytest.approx(
            alone.progress["history"][-1][score], rel=1e-4
        )


def test_two_devices(run, alone, tmp_path):
    out = finish(start([*ASR, *run, "--devices", 2, "--out", tmp_path / "run"]))
    assert out.count("Use the model") == 1
    assert_same_run(tmp_path / "run", alone)


def test_two_devices_with_a_pretrained_front_end(run, tmp_path):
    options = [*ASR, *run, "--model.front-end", "whisper-tiny", "--out"]
    cache = {"ASR_CACHE_DIR": str(tmp_path)}
    finish(start([*options, tmp_path / "run", "--devices", 2], **cache))
    finish(start([*options, tmp_path / "alone", "--optim.accumulate", 2], **cache))
    assert_same_run(tmp_path / "run", Checkpoint.load(tmp_path / "alone/last.ckpt"))


def test_two_torchrun_nodes(run, alone, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes", 2, "--nproc-per-node", 1]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    finish(
        *(
            start([*torchrun, "--node-rank", n, "-m", "asr", *run, "--out", tmp_path / "run"])
            for n in (0, 1)
        )
    )
    assert_same_run(tmp_path / "run", alone)


def test_two_slurm_tasks(run, alone, tmp_path):
    job = {
        "SLURM_NTASKS": "2",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "SLURM_LOCALID": "0",
    }
    job |= {"SLURM_JOB_NAME": "asr", "SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": free_port()}
    command = [*ASR, *run, "--out", tmp_path / "run"]
    finish(*(start(command, **job, SLURM_PROCID=n, SLURM_NODEID=n) for n in "01"))
    assert_same_run(tmp_path / "run", alone)


def test_a_signal_stops_both_ranks_and_they_resume(run, tmp_path):
    out, steady = tmp_path / "run", ["--optim.warmup-steps", 0, "--optim.decay", 0]
    with start([*ASR, *run, *steady, "--devices", 2, "--max-steps", 9999, "--out", out]) as process:
        next(line for line in process.stderr if line.startswith("Step 3"))
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 128 + signal.SIGTERM, errors
    step = Checkpoint.load(out / "last.ckpt").progress["step"]
    steps = ["--max-steps", step + 2]
    finish(
        start([*ASR, "train", "--resume", "--out", out, *steps]),
        start([*ASR, *run, *steady, *steps, "--optim.accumulate", 2, "--out", tmp_path / "alone"]),
    )
    assert_same_run(out, Checkpoint.load(tmp_path / "alone/last.ckpt"))


@pytest.mark.parametrize("batch_seconds", [1, 100], ids=["a clip on each rank", "an idle rank"])
def test_wer_is_summed_from_the_counts_of_all_ranks(batch_seconds, tiny_run, tmp_path):
    val = write_manifest(
        tmp_path / "val.jsonl", [(CLIP, "wrong"), (EXAMPLES[5].path, said(EXAMPLES[5]))]
    )
    options = [
        "--init",
        tiny_run,
        "--train",
        "examples",
        "--val",
        val,
        "--lm",
        "none",
        "--optim.lr",
        0,
    ]
    options += ["--max-steps", 1, "--data.batch_seconds", batch_seconds, "--out", tmp_path / "run"]
    finish(start([*ASR, "train", *options, "--devices", 2]))
    # Eight errors against one word, and none against ten. The mean of the two rates would be 4.
    assert Checkpoint.load(tmp_path / "run/last.ckpt").progress["best"]["val_wer"] == 8 / 11


def test_tensorboard_gets_the_history(run, tmp_path):
    assert main([*run, "--loggers", "tensorboard", "--out", str(tmp_path / "run")]) == 0
    logged = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("val_loss")
    history = Checkpoint.load(tmp_path / "run/last.ckpt").progress["history"]
    assert [event.step for event in logged] == [3, 6, 8]
    assert [event.value for event in logged] == pytest.approx([row["val_loss"] for row in history])


def test_weights_and_biases_offline(run, tmp_path):
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    finish(start([*ASR, *run, "--loggers", "wandb", "--out", tmp_path / "run"], **offline))
    [log] = (tmp_path / "run/wandb").glob("offline-run-*/*.wandb")
    assert b"val_cer" in log.read_bytes()
