"""The program as a process: its home, its pipes, its encodings and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
import torch
from helpers import ASR, CLIP, MICRO, WRITTEN

import asr
from asr.model.network import Network

PACKAGE = Path(asr.__file__).parent


def run(*arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    return subprocess.run(
        list(map(str, arguments)), env=environment | variables, capture_output=True
    )


def closed_pipe(*arguments, cwd):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        return subprocess.run([*ASR, *arguments], stdout=pipe, stderr=pipe, cwd=cwd).returncode


def test_transcribing_leaves_nothing_in_a_fresh_home(tmp_path):
    assert run(*ASR, "transcribe", CLIP, HOME=str(tmp_path)).stdout.decode() == WRITTEN + "\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_training_ends_with_its_own_last_line(tmp_path):
    command = [*ASR, "train", *MICRO, "--max-steps", "1", "--out", str(tmp_path / "run")]
    printed = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert printed.splitlines()[-1].startswith("  asr evaluate")


def test_a_second_call_transcribes_without_numba():
    program = f"import asr, sys; print(asr.Recognizer().transcribe({str(CLIP)!r}).text)"
    assert run(sys.executable, "-c", program).returncode == 0
    done = run(sys.executable, "-c", "import sys; sys.modules['numba'] = None;" + program)
    assert done.stdout.decode() == WRITTEN + "\n"


@pytest.fixture
def copy(tmp_path):
    """Runs a compiled function from a copy of the package."""
    shutil.copytree(
        PACKAGE, tmp_path / "asr", ignore=shutil.ignore_patterns("__pycache__", "bundled")
    )
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import numpy as np;"
        "from asr.decoding.forced import forced_path;"
        "print(forced_path(np.zeros((1, 9), 'f'), np.zeros(0, 'i')))"
    )
    return lambda **variables: run(sys.executable, "-c", program, **variables).stdout.strip()


def test_it_compiles_where_no_cache_can_be_written(copy, tmp_path):
    for folder in (tmp_path / "asr").iterdir():
        if folder.is_dir():
            (folder / "__pycache__").touch()  # which stops root too, unlike permissions
    assert copy(HOME=os.devnull, NUMBA_CACHE_DIR="") == b"[0]"


@pytest.mark.slow
def test_the_compiled_cache_follows_an_edit_to_an_imported_file(copy, tmp_path):
    assert copy() == b"[0]"
    units = tmp_path / "asr/text/units.py"
    units.write_text(units.read_text().replace("BLANK = 0", "BLANK = 3 + 4"))
    assert copy() == b"[7]"


def test_output_is_utf8_whatever_the_locale(tmp_path):
    names = [shutil.copy(CLIP, tmp_path / name) for name in ("привет.wav", "café.wav")]
    done = run(*ASR, "transcribe", *names, "--format", "json", PYTHONIOENCODING="cp1252")
    lines = done.stdout.decode("utf-8").splitlines()
    assert [json.loads(line)["path"] for line in lines] == list(map(str, names))


def test_a_closed_pipe_hides_no_failure_and_costs_no_work(tmp_path):
    assert closed_pipe("evaluate", "missing.csv", cwd=tmp_path) == 1
    assert closed_pipe("transcribe", "missing.wav", CLIP, cwd=tmp_path) != 0
    assert closed_pipe("evaluate", "examples", "--hypotheses", "h.jsonl", cwd=tmp_path) == 141
    assert len((tmp_path / "h.jsonl").read_text().splitlines()) == 8


@pytest.mark.slow
def test_training_saves_though_nobody_reads(tmp_path):
    closed_pipe("train", *MICRO, "--max-steps", "2", "--out", "run", cwd=tmp_path)
    assert (tmp_path / "run/model/weights.safetensors").exists()


def test_a_ctrl_c_that_python_drops_still_stops_the_work(cli, monkeypatch):
    def careless(*_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(1000):
            time.sleep(0.01)
        pytest.fail("the work went on")

    monkeypatch.setattr("asr.cli.transcribe.process_all", careless)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert cli("transcribe", CLIP).status == 130
    finally:
        signal.signal(signal.SIGINT, usual)


def test_the_distribution_has_a_name_of_its_own_and_true_bounds(cli):
    assert cli("--version").out[0].isdigit()
    assert "asr" not in packages_distributions().get("asr", [])
    assert any(line.startswith("starlette>=0.44") for line in requires("bilstm-asr"))


@pytest.mark.parametrize(("device", "most"), [("mps", 1), ("cpu", 4)])
def test_torch_takes_one_core_a_thread_and_metal_one_thread_at_a_time(device, most, monkeypatch):
    running, seen, forward, tensor = [], [], Network.forward, torch.tensor

    def watched(*arguments):
        running.append(1)
        time.sleep(0.2)
        seen.append((len(running), torch.get_num_threads()))
        running.pop()
        return forward(*arguments)

    monkeypatch.setattr(Network, "forward", watched)
    monkeypatch.setattr(Network, "to", lambda network, _: network)
    monkeypatch.setattr(torch, "tensor", lambda data, device=None: tensor(data))
    monkeypatch.setattr("asr.model.device.best_device", lambda: device)
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        recognizer = asr.Recognizer(engine="torch", decoder="greedy", threads=4)
        recognizer.transcribe([0.0] * 110 * 1000, 1000)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(usual)
    assert {cores for _, cores in seen} == {1}
    assert (max(at_once for at_once, _ in seen) > 1) == (most > 1)


def test_the_benchmark_script_runs():
    done = run(sys.executable, PACKAGE.parent / "scripts/benchmark.py", "confidence", "--clips", 1)
    assert b"expected calibration error" in done.stdout, done.stderr
