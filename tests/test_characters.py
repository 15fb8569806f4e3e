import math

import numpy as np
import pytest
import torch
from helpers import CLIP, EXAMPLES, SAID, said
from matplotlib.image import imread

import asr
from asr.charlm.model import CharacterLSTM
from asr.charlm.picture import draw_cell
from asr.charlm.train import WINDOW, windows
from asr.cli.main import main
from asr.decoding.beam import rerank
from asr.decoding.decoder import Hypothesis
from asr.folder import CHARACTER_MODEL


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The bundled model, with a character LSTM that knows the examples by heart."""
    folder = tmp_path_factory.mktemp("characters")
    (folder / "text.txt").write_text("".join(f"{said(clip)}\n" for clip in EXAMPLES) * 20)
    flags = ["--out", str(folder / "model"), "--max-steps", "300", "--hidden", "64"]
    assert main(["lm", "train", str(folder / "text.txt"), *flags]) == 0
    return folder / "model"


def test_each_window_goes_on_where_the_last_stopped():
    first, second = windows(np.arange(10_000, dtype=np.uint16), 2)
    assert first.shape[1] == WINDOW + 1
    assert torch.equal(first[:, -1], second[:, 0])


def test_passages_score_the_same_in_a_batch_and_their_probabilities_sum_to_one():
    torch.manual_seed(0)
    lstm, texts = CharacterLSTM("\na", 4), ["a" * length for length in range(80)]
    together = lstm.log_probs(texts)
    assert together[3] == pytest.approx(lstm.log_probs([texts[3]])[0], abs=1e-5)
    assert sum(map(math.exp, together)) == pytest.approx(1, abs=1e-4)


def test_sampling_goes_on_from_the_prompt_and_follows_the_temperature(cli, model, tmp_path):
    def sample(*flags):
        return cli("lm", "sample", "--model", model, "--prompt", "She Opened", *flags).out

    assert sample("--temperature", 0, "--picture", "cell.png").startswith(SAID)
    assert imread(tmp_path / "cell.png").ndim == 3
    lstm = CharacterLSTM.load(model / CHARACTER_MODEL)
    axes = draw_cell(lstm, SAID, 3).axes[0]
    assert "".join(text.get_text() for text in axes.texts) == SAID
    _, (_, cell) = lstm(lstm.encode("\n" + SAID)[None])
    shown = axes.images[0].get_array()[0, len(SAID) - 1]
    assert shown == pytest.approx(cell[0, 0, 3].tanh().item(), abs=1e-4)
    assert sample("--temperature", 0, "--seed", 1) == sample("--temperature", 0)
    assert sample("--temperature", 3) == sample("--temperature", 3)
    assert sample("--temperature", 3) != sample("--temperature", 3, "--seed", 1)


def test_rescoring_weighs_the_second_opinion():
    both = [Hypothesis((word,), None, score, []) for word, score in (("a", -1), ("b", -2))]
    assert rerank(both, [-9, -1], 0.1)[0].words == ("a",)
    assert rerank(both, [-9, -1], 0.2)[0].words == ("b",)


def test_rescoring_picks_the_text_that_the_lstm_knows(model, monkeypatch):
    misspelt = {"hotwords": ["reed it twice"]}
    assert "reed it" in asr.Recognizer(model, **misspelt).transcribe(CLIP).text
    recognizer = asr.Recognizer(model, rescore=True, **misspelt)
    monkeypatch.setitem(vars(recognizer.folder.search), "rescore_weight", 5.0)
    assert "reed it" not in recognizer.transcribe(CLIP).text


def test_tuning_reports_rescoring(cli, model):
    assert "with --rescore" in cli("lm", "tune", "examples", "--model", model).out


def test_mistakes_are_one_line(cli, model, tmp_path):
    cli("transcribe", CLIP, "--rescore").refused(2, "asr lm train")
    cli("transcribe", CLIP, "--model", model, "--rescore", "--decoder", "greedy").refused(2, "beam")
    cli("lm", "sample", "--model", model, "--prompt", "Москва").refused(2, "alphabet")
    (tmp_path / "short.txt").write_text("too short")
    cli("lm", "train", "short.txt", "--out", "new").refused(1, "short.txt", "2,000")
    assert not (tmp_path / "new").exists()
    (tmp_path / CHARACTER_MODEL).write_bytes((model / CHARACTER_MODEL).read_bytes()[:500])
    with pytest.raises(asr.InputError, match="damaged"):
        CharacterLSTM.load(tmp_path / CHARACTER_MODEL)
