"""Recordings as recorders, cameras and broken copies really leave them."""

import json
import shutil
import subprocess

import av
import numpy as np
import pytest
from helpers import (
    ASR,
    CLIP,
    EXAMPLES,
    MICRO,
    RATE,
    SAID,
    WRITTEN,
    silence,
    write_manifest,
    write_media,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from asr import InputError, audio

WAVE = audio.read(CLIP)
PCM = (WAVE * 32768).astype(np.int16)
OTHER = EXAMPLES[0].read()
OTHER_SAID = "the children were playing in the garden all afternoon"


def write_tracks(path, *tracks):
    """Each track is a wave, its language, and whether it is the default."""
    with av.open(path, "w") as file:
        streams = [file.add_stream("flac", rate=RATE, layout="mono") for _ in tracks]
        for stream, (_, language, is_default) in zip(streams, tracks, strict=True):
            stream.metadata["language"] = language
            stream.disposition = av.stream.Disposition.default.value * is_default
        for stream, (wave, *_) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            file.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize(
    "gains",
    [(1, -1), (-1, 0.8), (0, 0, 0, 1, 0, 0), (0, 0, 1, 0), (1, 1, -1, -1), (0,) * 11 + (1,)],
)
def test_no_channel_is_lost_or_cancelled(gains, recognizer, tmp_path):
    channels = np.outer(WAVE, gains).astype(np.float32)
    wavfile.write(tmp_path / "a.wav", RATE, channels)
    assert recognizer.transcribe(tmp_path / "a.wav").text == SAID
    assert recognizer.transcribe(channels, RATE).text == SAID


@given(st.lists(st.sampled_from([-1, 0, 1]), min_size=1, max_size=9).filter(any))
def test_copies_of_one_sound_add_up_whatever_their_polarity(gains):
    sound = np.random.default_rng(0).normal(0, 0.1, RATE // 2)
    mixed = np.concatenate(list(audio.mixed(audio.array_channels(np.outer(sound, gains), RATE))))
    assert np.abs(mixed) == pytest.approx(np.abs(sound) * np.abs(gains).mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("first", "second"), [(("und", False), ("und", True)), (("jpn", True), ("eng", False))]
)
def test_the_track_is_that_in_the_models_language_or_else_the_default(first, second, cli, tmp_path):
    path = write_tracks(tmp_path / "a.mkv", (OTHER, *first), (WAVE, *second))
    result = cli("transcribe", path)
    assert result.out == WRITTEN + "\n"
    assert "track 2 of 2" in result.err
    assert cli("transcribe", path, "--track", 1).out == OTHER_SAID.capitalize() + ".\n"
    cli("transcribe", path, "--track", 3).refused(1, "no sound track 3")
    manifest = write_manifest(tmp_path / "m.jsonl", [(path, SAID)])
    assert json.loads(cli("evaluate", manifest, "--json").out)["wer"] == 0
    assert "1 clips of 2.8 to" in cli("train", *MICRO, "--train", manifest, "--max-steps", 1).err


def test_an_aligned_manifest_remembers_its_track(cli, tmp_path):
    write_tracks(tmp_path / "a.mkv", (WAVE, "fra", False), (OTHER, "eng", True))
    (tmp_path / "a.txt").write_text(SAID)
    aligned = cli("align", "a.mkv", "a.txt", "--track", 1, "--format", "manifest")
    (tmp_path / "m.jsonl").write_text(aligned.out)
    assert json.loads(cli("evaluate", "m.jsonl", "--json").out)["wer"] < 0.2


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.gsm", "a.aac", "a.wav"])
def test_an_empty_file_is_an_error(name, cli, tmp_path):
    (tmp_path / name).touch()
    cli("transcribe", name).refused(1, name, "empty")


@pytest.mark.parametrize("content", [bytes(5000), b"<html>Not found</html>", b"fLaC"])
def test_a_file_with_only_the_name_of_audio_is_an_error(content, cli, tmp_path):
    (tmp_path / "a.flac").write_bytes(content)
    cli("transcribe", "a.flac").refused(1, "a.flac")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {}),
        ("a.flac", {"codec": "flac"}),
        ("a.mp3", {"codec": "libmp3lame"}),
        ("a.aiff", {"codec": "pcm_s16be"}),
        ("a.mkv", {"codec": "flac", "video": 6}),
    ],
)
def test_a_cut_off_file_gives_its_words_and_a_warning(name, options, cli, tmp_path):
    path = write_media(tmp_path / name, np.concatenate([WAVE, silence(1), OTHER]), **options)
    assert cli("transcribe", name).err == "Model: bundled (beam search, onnx)\n"
    path.write_bytes(path.read_bytes()[: int(0.7 * path.stat().st_size)])
    result = cli("transcribe", name)
    assert result.out.startswith("She opened the letter")
    assert f"warning: {name}: the file is cut off" in result.err


@pytest.mark.parametrize("stated", [2, 3200, 40_000])
def test_sound_beyond_a_stale_header_is_heard(stated, cli, tmp_path):
    data = bytearray(CLIP.read_bytes())
    at = data.index(b"data") + 4
    data[at : at + 4], data[4:8] = stated.to_bytes(4, "little"), (at + stated).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(data)
    assert cli("transcribe", "a.wav").out == WRITTEN + "\n"
    assert audio.measure(tmp_path / "a.wav") == pytest.approx(audio.measure(CLIP))
    if stated == 3200:
        assert (
            subprocess.check_output([*ASR, "transcribe", "-"], input=data).decode()
            == WRITTEN + "\n"
        )


@pytest.mark.parametrize("tail", [b"LIST\4\0\0\0INFO", b"ID3\3" + bytes(999), b"TAG" + bytes(125)])
def test_a_tag_after_the_sound_is_not_sound(tail, tmp_path):
    (tmp_path / "a.wav").write_bytes(CLIP.read_bytes() + tail)
    assert np.array_equal(audio.read(tmp_path / "a.wav"), WAVE)


def test_a_header_with_no_sound_after_it_is_an_error(recognizer, tmp_path):
    data = CLIP.read_bytes()
    (tmp_path / "a.wav").write_bytes(data[: data.index(b"data") + 8])
    with pytest.raises(InputError, match="cut off"):
        recognizer.transcribe(tmp_path / "a.wav")


def test_a_folder_gives_voice_memos_and_counts_what_it_passes_over(cli, tmp_path):
    memo = write_media(tmp_path / "in" / "a.qta", WAVE, "aac", container="mov")
    for name in ("b.3GA", "c.3gpp", "d.xyz", "e"):
        shutil.copy(memo, tmp_path / "in" / name)
    result = cli("transcribe", "in")
    assert [line.split("\t")[0] for line in result.out.splitlines()] == [
        f"in/{name}" for name in ("a.qta", "b.3GA", "c.3gpp")
    ]
    assert "passed over for their extension (.xyz, none): 2" in result.err


@pytest.mark.parametrize(
    "samples",
    [
        PCM.astype(np.int32),
        PCM.astype(np.int64),
        PCM.tolist(),
        PCM.astype(np.int32) << 8,
        PCM.astype(np.int64) << 40,
        PCM.astype(np.uint32) + 32768 & 0xFFFF,
        PCM.astype(np.float32),
        PCM / 2.0**31,
    ],
    ids=range(8),
)
def test_the_scale_of_an_array_does_not_matter(samples, recognizer):
    heard, expected = recognizer.transcribe(samples, RATE), recognizer.transcribe(CLIP)
    assert heard.text == SAID
    assert [w.confidence for w in heard.words] == pytest.approx(
        [w.confidence for w in expected.words], abs=0.1
    )


def test_16_bit_values_in_a_32_bit_file(recognizer, tmp_path):
    wavfile.write(tmp_path / "a.wav", RATE, PCM.astype(np.int32) // 8)
    assert recognizer.transcribe(tmp_path / "a.wav").text == SAID


def test_dither_gives_no_words(recognizer):
    dither = np.random.default_rng(0).integers(-1, 2, 20 * RATE, np.int16)
    assert recognizer.transcribe(dither, RATE).text == ""
