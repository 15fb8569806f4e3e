"""What releases wrote still opens. Nothing in `stored` is ever changed.

Each folder is a run of six steps with the settings of `micro.yaml`. `at-step-8.safetensors` holds
the weights that the same release reached when it resumed the run.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CLIP, score_sentence
from safetensors.torch import load_file

from asr import audio
from asr.charlm.model import CharacterLSTM
from asr.folder import ModelFolder
from asr.inference.engines import ENGINES
from asr.lm.store import LanguageModel
from asr.training.checkpoint import Checkpoint

STORED = Path(__file__).parent / "stored"
each_run = pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)


@each_run
def test_stored_weights_still_compute_what_their_stored_graph_does(stored):
    folder, wave = ModelFolder.open(stored / "model"), audio.read(CLIP)
    then, now = (ENGINES[name](folder)(wave, "phones") for name in ("onnx", "torch"))
    assert np.abs(now - then).mean() < 0.1 * then.std()


@each_run
def test_a_stored_run_resumes_to_the_weights_that_its_release_reached(stored, cli, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    assert "Resuming from step 6" in cli("train", "--resume", "--out", run, "--max-steps", 8).err
    before, after = (Checkpoint.load(path / "last.ckpt") for path in (stored, run))
    assert after.progress["history"][:1] == before.progress["history"]
    expected = load_file(stored / "at-step-8.safetensors")

    def distance(network):
        return torch.cat([(network[name] - expected[name]).flatten() for name in expected]).norm()

    assert distance(after.network) < 0.01 * distance(before.network)  # CPUs round differently


def test_stored_language_models_give_the_scores_that_their_release_gave(cli, tmp_path):
    model = shutil.copytree(STORED / "0.1.0/model", tmp_path / "model")
    shutil.copytree(STORED / "0.1.0/language-models", model, dirs_exist_ok=True)
    text, lm = "she opened the window", LanguageModel.load(model / "lm.safetensors")
    assert (len(lm.words), len(lm.phones.words)) == (58, 70)
    assert score_sentence(lm.ngram, [lm.ids[w] for w in text.split()]) == pytest.approx(-11.277)
    characters = CharacterLSTM.load(model / "characters.safetensors")
    assert characters.log_probs([text]) == pytest.approx([-71.561], abs=0.01)
    assert cli("transcribe", CLIP, "--model", model, "--rescore", "--plain").out == "room\n"
