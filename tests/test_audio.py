import numpy as np
import pytest
from helpers import CLIP, RATE, SAID, joined_examples, word_errors, write_media
from scipy.io import wavfile

from asr import InputError, UsageError, audio
from asr.media import find_media
from asr.training.augment import add_echo, add_noise

WAVE = audio.read(CLIP)
FORMS = {
    "22k.wav": {"rate": 22_050},
    "44k.wav": {"rate": 44_100},
    "48k.wav": {"rate": 48_000},
    "24bit.wav": {"codec": "pcm_s24le"},
    "float.wav": {"codec": "pcm_f32le"},
    "a.flac": {"codec": "flac"},
    "a.mp3": {"codec": "libmp3lame", "rate": 44_100},
    "a.m4a": {"codec": "aac", "rate": 44_100},
    "a.ogg": {"codec": "libopus", "rate": 48_000},
    "a.webm": {"codec": "libopus", "rate": 48_000},
    "a.mpg": {"codec": "mp2", "rate": 44_100},
    "a.ts": {"codec": "aac", "rate": 48_000, "video": True},
    "video.mp4": {"codec": "aac", "rate": 48_000, "video": True},
    "really-flac.mp3": {"codec": "flac", "container": "flac"},
    "LOUD.WAV": {"container": "wav"},
    "réunion d'été: 50% off.wav": {},
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_clip_gives_the_same_text(name, recognizer, tmp_path):
    path = write_media(tmp_path / name, WAVE, **FORMS[name])
    transcript = recognizer.transcribe(path)
    assert word_errors(recognizer.transcribe(CLIP).text, transcript.text) <= 1
    assert transcript.duration == pytest.approx(len(WAVE) / RATE, abs=0.1)
    assert audio.measure(path) == pytest.approx(transcript.duration, abs=0.1)


def test_sound_that_needs_no_resampler_is_read_as_through_one(tmp_path):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, 9001, np.int16)
    wavfile.write(tmp_path / "direct.wav", RATE, samples)
    wavfile.write(tmp_path / "converted.wav", RATE, samples.astype(np.int32) << 16)
    for start in (0.0, 0.3):
        direct, converted = (
            audio.read(tmp_path / f"{n}.wav", start) for n in ("direct", "converted")
        )
        assert direct.dtype == np.float32
        np.testing.assert_array_equal(direct, converted)
        np.testing.assert_array_equal(direct, samples[round(start * RATE) :] / 2**15)


@pytest.mark.parametrize(
    "wave",
    [np.stack([0 * WAVE, WAVE]), WAVE * 10 ** (-30 / 20)],
    ids=["one silent channel", "30 dB quieter"],
)
def test_channels_and_level_do_not_matter(wave, recognizer, tmp_path):
    heard = recognizer.transcribe(write_media(tmp_path / "a.wav", wave)).text
    assert word_errors(recognizer.transcribe(CLIP).text, heard) <= 1


@pytest.mark.parametrize("form", [{"codec": "pcm_mulaw", "rate": 8000}, {"codec": "pcm_u8"}])
def test_poor_encodings_keep_most_words(form, recognizer, tmp_path):
    heard = recognizer.transcribe(write_media(tmp_path / "a.wav", WAVE, **form)).text
    assert word_errors(SAID, heard) <= 4


def test_noise_and_echo_keep_most_words(recognizer):
    random = np.random.default_rng(0)
    room = random.normal(0, 0.02, 4000) * np.exp(-np.arange(4000) / 700)
    room[0] = 1
    wave = add_noise(add_echo(WAVE, room), random.normal(size=len(WAVE)), snr=20)
    assert word_errors(SAID, recognizer.transcribe(wave, RATE).text) <= 4


def test_real_clips_survive_lossy_forms(real_clips, recognizer, tmp_path):
    clips = [clip for clip in real_clips if 4 < clip.measured().duration < 8][:5]
    clean = " ".join(recognizer.transcribe(clip.path).text for clip in clips)
    for name in ("44k.wav", "a.mp3", "a.webm"):
        files = (write_media(tmp_path / name, clip.read(), **FORMS[name]) for clip in clips)
        heard = " ".join(recognizer.transcribe(file).text for file in files)
        assert word_errors(clean, heard) <= 0.1 * len(clean.split())


@pytest.mark.parametrize("name", ["44k.wav", "a.flac", "a.mp3", "a.m4a", "a.ogg"])
def test_a_part_of_a_file_equals_that_part_of_the_whole(name, tmp_path):
    path = write_media(tmp_path / name, joined_examples(pause=0)[0], **FORMS[name])
    whole = audio.read(path)
    for start in (0.25, 7.5, 20.0):
        part = audio.read(path, start, 2.0)
        assert len(part) == 2 * RATE
        nearby = whole[round(start * RATE) - 100 :][: len(part) + 200]
        assert abs(np.correlate(nearby, part).argmax() - 100) <= 2


@pytest.mark.parametrize("name", ["44k.wav", "a.flac"])
def test_a_cut_off_file_is_found_out(name, tmp_path):
    path = write_media(tmp_path / name, WAVE, **FORMS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off"):
        audio.measure(path)


def test_arrays_of_any_type_rate_and_channel_count(recognizer):
    expected = recognizer.transcribe(CLIP)
    assert recognizer.transcribe(WAVE.astype(np.float64), RATE) == expected
    assert recognizer.transcribe((WAVE * 32768).astype(np.int16), sample_rate=RATE) == expected
    stereo_48k = np.stack([WAVE, WAVE], axis=1).repeat(3, axis=0)
    assert word_errors(expected.text, recognizer.transcribe(stereo_48k, 48_000).text) <= 1


def test_samples_that_are_not_numbers_count_as_silence(recognizer):
    wave = WAVE.copy()
    wave[100:110] = np.nan, np.inf, *[np.nan] * 8
    assert recognizer.transcribe(wave, RATE).text == recognizer.transcribe(CLIP).text


@pytest.mark.parametrize(
    "arguments", [(WAVE,), (WAVE, 16), (np.stack([WAVE, WAVE]), RATE), (CLIP, RATE)]
)
def test_an_ambiguous_call_is_refused(arguments, recognizer):
    with pytest.raises(UsageError):
        recognizer.transcribe(*arguments)


def test_times_count_from_a_videos_start_when_its_sound_is_late_and_short(recognizer, tmp_path):
    path = write_media(tmp_path / "a.mkv", WAVE, "flac", video=9, late=3)
    first = recognizer.transcribe(CLIP).words[0].start
    assert recognizer.transcribe(path).words[0].start == pytest.approx(3 + first, abs=0.1)
    assert audio.measure(path) == pytest.approx(3 + len(WAVE) / RATE, abs=0.1)


@pytest.mark.parametrize("name", ["a.m4a", "a.mp3", "a.flac"])
@pytest.mark.parametrize("seed", range(3))
def test_damage_in_the_middle_loses_only_the_middle(name, seed, tmp_path):
    wave, _ = joined_examples(pause=0)
    data = bytearray(write_media(tmp_path / name, wave, **FORMS[name]).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = np.random.default_rng(seed).bytes(2000)
    (tmp_path / name).write_bytes(data)
    assert len(audio.read(tmp_path / name)) == pytest.approx(len(wave), abs=RATE)


@pytest.mark.parametrize("channels", [3, 6, 32])
def test_many_channels(channels, recognizer, tmp_path):
    wavfile.write(
        tmp_path / "a.wav", RATE, (WAVE * 32767).astype(np.int16)[:, None].repeat(channels, 1)
    )
    assert (
        word_errors(
            recognizer.transcribe(CLIP).text, recognizer.transcribe(tmp_path / "a.wav").text
        )
        <= 1
    )


def test_linked_folders_are_searched_once(tmp_path):
    write_media(tmp_path / "elsewhere" / "a.wav", WAVE)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    assert find_media(tmp_path / "in") == [tmp_path / "in/link/a.wav"]


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    title = b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9\0\0"
    data = CLIP.read_bytes().replace(b"data", title + b"data", 1)
    (tmp_path / "a.wav").write_bytes(data[:4] + (len(data) - 8).to_bytes(4, "little") + data[8:])
    assert np.array_equal(audio.read(tmp_path / "a.wav"), WAVE)
