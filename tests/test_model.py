import librosa
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import CLIP, RATE, joined_examples
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from asr import audio
from asr.config import HOP, ModelConfig, count_frames
from asr.decoding.beam import BeamDecoder
from asr.decoding.greedy import GreedyDecoder
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.lm.store import LanguageModel
from asr.model.encoders.recurrent import Recurrent
from asr.model.export import ConvSpectrogram, export
from asr.model.frontends import REACH, FrontEnd, MelFilterbank, PowerSpectrogram
from asr.model.store import load_network

BUNDLED = ModelFolder.open(None)


def features_of(*waves):
    batch = pad_sequence([torch.from_numpy(wave) for wave in waves], batch_first=True)
    return FrontEnd(BUNDLED.network)(batch, torch.tensor([len(wave) for wave in waves]))


@torch.no_grad()
def first_log_probs(network, *waves):
    log_probs, frames = network(*features_of(*waves))
    return {head: values[0, : frames[0]].numpy() for head, values in log_probs.items()}


def test_log_mels_match_librosa():
    wave = audio.read(CLIP)
    theirs = librosa.feature.melspectrogram(
        y=wave, sr=RATE, n_fft=400, hop_length=160, n_mels=64, htk=True, norm=None
    )
    ours = MelFilterbank(64)(torch.from_numpy(wave)[None])[0].clamp(min=1e-10).log()
    np.testing.assert_allclose(ours, np.log(np.maximum(theirs, 1e-10)), atol=5e-3)


def test_the_exported_spectrogram_matches_torchaudio():
    waves = torch.from_numpy(audio.read(CLIP))[None]
    expected = PowerSpectrogram()(waves)
    torch.testing.assert_close(ConvSpectrogram()(waves), expected, rtol=1e-3, atol=1e-6)


def test_features_ignore_the_level():
    wave = audio.read(CLIP)
    torch.testing.assert_close(features_of(wave / 10)[0], features_of(wave)[0], atol=0.02, rtol=0)


def test_features_ignore_where_a_long_recording_was_cut():
    wave, _ = joined_examples(pause=0.5)
    cut, settled = 500, 3 * REACH + 2
    whole, part = features_of(wave)[0], features_of(wave[cut * HOP :])[0]
    torch.testing.assert_close(part[..., settled:], whole[..., cut + settled :], atol=1e-3, rtol=0)


def test_steady_noise_is_not_raised_to_the_level_of_speech():
    noise = np.random.default_rng(0).normal(0, 0.01, 3 * RATE).astype(np.float32)
    assert features_of(noise)[0].std() < 0.75 * features_of(audio.read(CLIP))[0].std()


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_the_encoder_matches_a_bidirectional_lstm_on_packed_sequences(lengths):
    torch.manual_seed(0)
    ours = Recurrent(ModelConfig(width=6, hidden=4))
    theirs = nn.LSTM(6, 4, batch_first=True, bidirectional=True)
    reversed_weights = {f"{k}_reverse": v for k, v in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | reversed_weights)
    x, lengths = torch.randn(len(lengths), max(lengths), 6), torch.tensor(lengths)
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    expected, _ = pad_packed_sequence(theirs(packed)[0], batch_first=True)
    inside = torch.arange(x.shape[1]) < lengths[:, None]
    torch.testing.assert_close(ours(x, lengths)[inside], expected[inside])


@pytest.mark.parametrize("samples", [RATE, RATE + 159, RATE + 161, RATE + 479, RATE + 640])
def test_a_long_neighbour_in_the_batch_changes_nothing(samples):
    network, long = load_network(BUNDLED), joined_examples(pause=0)[0][: 20 * RATE]
    short = audio.read(CLIP)[:samples]
    alone, batched = first_log_probs(network, short), first_log_probs(network, short, long)
    for head in alone:
        assert len(alone[head]) == count_frames(samples)
        np.testing.assert_allclose(batched[head], alone[head], atol=1e-4)
    lm = LanguageModel.load(BUNDLED.file(LANGUAGE_MODEL))
    search = BeamDecoder(lm, BUNDLED.heads["phones"], BUNDLED.search)
    texts = [
        (
            GreedyDecoder(BUNDLED.heads["letters"])(x["letters"])[0].words,
            search(x["phones"])[0].words,
        )
        for x in (alone, batched)
    ]
    assert all(texts[0])
    assert texts[0] == texts[1]


def test_the_graph_equals_the_network_at_any_length(tmp_path):
    network, wave = load_network(BUNDLED), joined_examples(pause=0.3)[0][RATE:]
    export(network, tmp_path / "float.onnx", int8=False)
    session = onnxruntime.InferenceSession(tmp_path / "float.onnx")
    for samples in (1, 160, 641, RATE, 50_001, 25 * RATE):
        for head, expected in first_log_probs(network, wave[:samples]).items():
            [got] = session.run([head], {"wave": wave[:samples]})
            np.testing.assert_allclose(np.exp(got), np.exp(expected), atol=2e-3)
