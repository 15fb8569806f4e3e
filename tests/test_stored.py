"""What earlier releases wrote still opens. Each folder of `stored` is a run that one of them made
with `helpers.MICRO` and `--max-steps 6`, and is never changed."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import CLIP

from asr import audio
from asr.folder import ModelFolder
from asr.inference.engines import ENGINES
from asr.training.checkpoint import Checkpoint

pytestmark = pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name
)


def test_stored_weights_still_compute_what_their_stored_graph_does(stored):
    folder, wave = ModelFolder.open(stored / "model"), audio.read(CLIP)
    then, now = (ENGINES[name](folder)(wave, "phones") for name in ("onnx", "torch"))
    assert np.abs(now - then).mean() < 0.1 * then.std()


def test_a_stored_run_resumes(stored, cli, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    result = cli("train", "--resume", "--out", run, "--max-steps", 8)
    assert result.status == 0
    assert "Resuming from step 6" in result.err
    before, after = (Checkpoint.load(path / "last.ckpt").progress for path in (stored, run))
    assert after["step"] == 8
    assert after["history"][: len(before["history"])] == before["history"]
