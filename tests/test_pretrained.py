"""Pretrained front ends. The quick tests use a small encoder with random weights."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CLIP, EXAMPLES, MICRO, RATE, SAID, WRITTEN, joined_examples, said, write_media
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import asr
from asr import audio, paths, pretrained
from asr.cli.main import main
from asr.cli.train_options import parse
from asr.config import FRAME, AugmentConfig, count_frames
from asr.corpora.utterance import Utterance
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.inference.engines import ENGINES
from asr.model.whisper import TAIL, WhisperEncoder
from asr.pretrained import Pretrained, in_passes
from asr.training.augment import WaveAugmenter
from asr.training.checkpoint import Checkpoint
from asr.training.feature_cache import FeatureCache

WAVE = audio.read(CLIP)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    module = WhisperEncoder(mels=80, width=64, positions=1500, layers=1)
    module.embed_positions.weight.data *= 0.01  # or a frame's place would drown its sound
    weights = {f"model.encoder.{name}": w.detach() for name, w in module.named_parameters()}
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    """A run that has memorised the examples, with a language model of them."""
    folder = tmp_path_factory.mktemp("pretrained")
    (folder / "text.txt").write_text("\n".join(clip.text for clip in EXAMPLES))
    options = ["--config", "tiny", "--model.front-end", encoder, "--lm", folder / "text.txt"]
    assert main(["train", *map(str, options), "--out", str(folder / "run")]) == 0
    return folder / "run"


def test_it_learns_and_both_engines_agree_at_any_length(run):
    recognizer = asr.Recognizer(run, plain=True)
    assert [recognizer.transcribe(clip.path).text for clip in EXAMPLES] == list(map(said, EXAMPLES))
    onnx, exact = (ENGINES[name](recognizer.folder) for name in ("onnx", "torch"))
    for samples in (1, FRAME, len(WAVE), 35 * RATE):
        wave = np.resize(WAVE, samples)
        rounded, expected = (np.exp(engine(wave, "phones")) for engine in (onnx, exact))
        assert len(rounded) == count_frames(samples)
        assert np.abs(rounded - expected).mean() < 0.005


def test_the_encoder_stays_out_of_the_model_folder_and_the_checkpoint(run, encoder):
    config = json.loads((run / "model/config.json").read_text())
    assert (config["format"], config["pretrained"]["source"]) == (2, str(encoder))
    for weights in (
        Checkpoint.load(run / "last.ckpt").network,
        load_file(run / "model/weights.safetensors"),
    ):
        assert {name for name in weights if name.startswith("features.")} == {
            "features.mean",
            "features.deviation",
        }
        assert weights["features.mean"].abs().sum() > 0


def test_hotwords_alignment_long_audio_and_pictures_work_with_it(run, cli, figures):
    Path("other.txt").write_text(SAID.replace("twice", "again"))
    cli("lm", "build", "other.txt", "--model", run, "--out", "other")
    assert cli("transcribe", CLIP, "--model", "other", "--hotword", "twyce").out.endswith(
        "twyce.\n"
    )
    Path("a.txt").write_text(SAID)
    assert all(
        w["confidence"]
        for w in json.loads(cli("align", CLIP, "a.txt", "--model", run).out)["words"]
    )
    long = asr.Recognizer(run).transcribe(np.tile(joined_examples(pause=0)[0], 3), RATE)
    assert long.words[-1].end > long.duration - 4 > 60
    assert cli("inspect", CLIP, "--model", run, "--out", "a.png").status == 0
    assert [text.get_text() for text in figures["a.png"].axes[-1].texts] == SAID.split()


def test_it_resumes_exactly_and_can_be_fine_tuned(run, encoder, cli):
    steady = ["--optim.decay", 0, "--optim.warmup-steps", 0, "--augment.noise", 0.9]
    options = [*MICRO, "--model.front-end", encoder, *steady]
    assert "Caching features of" in cli("train", *options, "--max-steps", 5, "--out", "whole").err
    assert "Caching" not in cli("train", *options, "--max-steps", 3, "--out", "run").err
    cli("train", "--resume", "--out", "run", "--max-steps", 5)
    resumed, whole = (Checkpoint.load(Path(name, "last.ckpt")).network for name in ("run", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    cli("train", "--init", run, "--train", "examples", "--max-steps", 2, "--out", "tuned")
    assert cli("transcribe", CLIP, "--model", "tuned").out == WRITTEN + "\n"


def test_the_cache_follows_a_changed_clip_and_mends_a_damaged_file(encoder, tmp_path, monkeypatch):
    reads = []

    def open_cache(**shares):
        augmenter = WaveAugmenter(AugmentConfig(**shares))
        return FeatureCache(
            Pretrained.find(str(encoder)), augmenter, lambda c: reads.append(c) or c.read()
        )

    cache, clip = open_cache(noise=1), Utterance(str(write_media(tmp_path / "a.wav", WAVE)), SAID)
    clean, noisy = (cache.get(clip, copy).features for copy in (0, 1))
    assert np.array_equal(cache.get(clip, 1).features, noisy)
    assert np.array_equal(open_cache(noise=0.5).get(clip, 0).features, clean)
    assert len(reads) == 2
    assert not np.array_equal(clean, noisy)
    for path in cache.folder.rglob("*.safetensors"):
        os.truncate(path, 100)
    assert np.array_equal(cache.get(clip, 1).features, noisy)
    write_media(tmp_path / "a.wav", WAVE[:RATE])
    assert len(cache.get(clip, 0).features) == count_frames(RATE)


def test_features_that_will_not_fit_on_the_disk_are_refused(encoder, cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    options = ["--model.front-end", encoder, "--augment.copies", 9]
    cli("train", *MICRO, *options).refused(1, "GB is free", "ASR_CACHE_DIR")


@given(st.integers(0, 40 * FRAME), st.integers(FRAME, 9 * FRAME))
def test_passes_give_each_frame_once(samples, longest):
    def frame_numbers(part):
        assert len(part) <= longest + FRAME
        return (part[0] if len(part) else samples) // FRAME + np.arange(count_frames(len(part)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretrained, "LONGEST", longest)
        frames = in_passes(frame_numbers, np.arange(samples))
    assert frames.tolist() == list(range(count_frames(samples)))


def test_offline_one_line_says_what_to_fetch_and_a_wrong_file_is_found_out(
    cli, encoder, monkeypatch
):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    place = paths.cache() / "encoders/whisper-tiny.en/model.safetensors"
    options = [*MICRO, "--model.front-end", "whisper-tiny.en"]
    cli("train", *options).refused(
        1, "openai/whisper-tiny.en/resolve/main/model.safetensors", place
    )
    shutil.copytree(encoder, place.parent)
    cli("train", *options).refused(1, place, "checksum")
    cli("train", *MICRO, "--model.front-end", "wisper").refused(2, "wisper", "whisper-base")


def test_a_pretrained_front_end_has_a_default_config_of_its_own():
    config, _, _ = parse(["--model.front-end", "whisper-tiny"], None)
    assert (config.model.front_end, config.augment.noise) == ("whisper-tiny", 0.5)


def test_the_accurate_model_shares_the_language_model_and_is_never_written(cli):
    accurate = ModelFolder.open("accurate")
    assert accurate.file(LANGUAGE_MODEL) == paths.BUNDLED_MODEL / LANGUAGE_MODEL
    assert sum(path.stat().st_size for path in accurate.path.iterdir()) < 10e6
    cli("lm", "tune", "examples", "--model", "accurate").refused(
        2, "accurate model is never changed"
    )


@pytest.mark.slow
def test_our_encoder_computes_what_transformers_does():
    from transformers import WhisperFeatureExtractor, WhisperModel

    ours = WhisperEncoder.load(Pretrained.find("whisper-tiny"))
    wave = np.pad(WAVE, (TAIL, 30 * RATE - TAIL - len(WAVE)))
    log_mels = WhisperFeatureExtractor()(
        wave, sampling_rate=RATE, return_tensors="pt"
    ).input_features
    torch.testing.assert_close(
        ours.log_mels(torch.tensor(wave))[..., :-1], log_mels, atol=1e-3, rtol=0
    )
    with torch.no_grad():
        theirs = WhisperModel.from_pretrained("openai/whisper-tiny").encoder(log_mels)
    torch.testing.assert_close(
        ours.encode(log_mels), theirs.last_hidden_state[0], atol=5e-3, rtol=0
    )


@pytest.mark.slow
def test_the_accurate_model_on_real_speech(librispeech, cli):
    result = cli("evaluate", librispeech / "dev-clean", "--model", "accurate", "--json")
    assert json.loads(result.out)["wer"] < 0.085


def test_it_teaches_a_student_from_its_cached_features(run, cli):
    assert cli("train", *MICRO, "--teacher", run, "--max-steps", 3, "--out", "student").status == 0
    assert Checkpoint.load(Path("student/last.ckpt")).projection["weight"].shape == (128, 16)
    assert ModelFolder.open("student").pretrained is None
    cli("train", "--teacher", run, "--model.front-end", "whisper-tiny").refused(2, "teacher")
