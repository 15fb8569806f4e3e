import json
import os
import pty
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from helpers import ASR, CLIP, EXAMPLES, RATE, SAID, joined_examples, said, silence, word_errors
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

import asr
from asr import audio

WAVE = audio.read(CLIP)
TWICE = np.concatenate([WAVE, silence(1.5), WAVE])


def streamed(recognizer, chunks, rate=RATE):
    stream = recognizer.stream(rate)
    return [segment for chunk in chunks for segment in stream.feed(chunk)] + stream.finish()


@settings(max_examples=8)
@given(st.sampled_from([8000, 16000, 44100]), st.lists(st.floats(0, 1), max_size=12))
def test_segments_do_not_depend_on_the_cuts_or_on_peeking(recognizer, rate, shares):
    data = audio.as_pcm(resample_poly(TWICE, rate, RATE))
    cuts = [0, *sorted(int(share * len(data)) for share in shares), len(data)]  # odd ones too
    stream, segments = recognizer.stream(rate), []
    for start, end in pairwise(cuts):
        segments += stream.feed(data[start:end])
        assert isinstance(stream.partial, str)
    whole = streamed(recognizer, [np.frombuffer(data, "<i2")], rate)
    assert segments + stream.finish() == whole
    assert [word_errors(SAID, segment.text) <= 1 for segment in whole] == [True, True]


def test_words_show_while_they_are_spoken_and_settle_within_a_second(recognizer):
    stream, partials, settled = recognizer.stream(RATE), [], []
    for number, chunk in enumerate(
        np.split(np.resize(np.append(WAVE, silence(5)), (5 * RATE,)), 50), 1
    ):
        settled += [(number / 10, segment) for segment in stream.feed(chunk)]
        partials.append(stream.partial)
    [(when, segment)] = settled
    assert segment.text == SAID
    assert when - segment.end < 1
    letter = segment.words[3]
    assert partials[round(10 * letter.end) + 3].startswith("she opened the letter")
    assert partials[-1] == ""


def test_a_stream_writes_as_a_file_does(writing):
    stream = writing.stream(RATE)
    assert stream.feed(WAVE) == []
    assert stream.partial.startswith("She opened")
    assert [each.text for each in stream.finish()] == [writing.transcribe(CLIP).text]
    assert (stream.partial, stream.finish()) == ("", [])
    with pytest.raises(asr.UsageError, match="finished"):
        stream.feed(WAVE)


def test_streams_on_many_threads_share_a_model(recognizer):
    def text(clip):
        return [each.text for each in streamed(recognizer, np.array_split(clip.read(), 20))]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(text, EXAMPLES)) == list(map(text, EXAMPLES))


@pytest.mark.parametrize("level", [0, 0.01])
def test_silence_and_hiss_never_reach_the_network_and_are_not_kept(level, monkeypatch):
    recognizer = asr.Recognizer(plain=True)
    engine, heard = recognizer.engine, []
    monkeypatch.setattr(recognizer, "engine", lambda x, h: heard.append(len(x)) or engine(x, h))
    stream, random = recognizer.stream(RATE), np.random.default_rng(0)
    for _ in range(100):
        assert (stream.feed(random.normal(0, level, RATE)), stream.partial) == ([], "")
    assert not heard
    [segment] = stream.feed(WAVE + random.normal(0, level / 3, len(WAVE))) + stream.finish()
    assert 100 < segment.start < 100.5
    assert max(heard) < 6 * RATE


def test_speech_with_no_pause_is_cut_and_loses_nothing(recognizer):
    wave, _ = joined_examples(pause=0)
    segments = streamed(recognizer, [wave] * 2)
    reference = " ".join(map(said, 2 * EXAMPLES))
    assert max(each.end - each.start for each in segments) <= 30
    assert word_errors(reference, " ".join(each.text for each in segments)) <= 12


@pytest.mark.parametrize(
    ("rate", "chunk"), [(16, b""), (1e9, b""), (RATE, "text"), (RATE, np.zeros((2, 99)))]
)
def test_a_wrong_rate_or_chunk_is_refused(recognizer, rate, chunk):
    with pytest.raises(asr.UsageError):
        recognizer.stream(rate).feed(chunk)


def test_transcribe_takes_bytes_and_open_files(recognizer):
    with open(CLIP, "rb") as file:
        assert recognizer.transcribe(file).text == SAID
    with subprocess.Popen(["cat", CLIP], stdout=subprocess.PIPE) as pipe:
        assert recognizer.transcribe(pipe.stdout).text == SAID
    assert recognizer.transcribe(CLIP.read_bytes()).text == SAID
    with pytest.raises(asr.InputError, match="the bytes: not audio"):
        recognizer.transcribe(b"junk")


def test_raw_sound_gives_a_json_line_for_each_segment_before_the_pipe_ends(cli, tmp_path):
    data = audio.as_pcm(resample_poly(TWICE, 3, 2))
    command = [*ASR, "transcribe", "-", "--raw", "24000", "--format", "json", "--plain"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(data)
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        first = json.loads(process.stdout.readline())
        process.stdin.close()
        second = json.loads(process.stdout.readline())
    assert first["text"] == second["text"] == " ".join(w["word"] for w in first["words"]) == SAID
    assert second["start"] - first["start"] == pytest.approx(len(WAVE) / RATE + 1.5, abs=0.1)
    (tmp_path / "a.raw").write_bytes(data)
    assert cli("transcribe", "a.raw", "--raw", 24000, "--plain").out == f"{SAID} {SAID}\n"


def test_provisional_words_go_to_the_terminal_alone():
    ours, theirs = pty.openpty()
    command = [*ASR, "transcribe", "-", "--plain"]
    out = subprocess.check_output(command, input=CLIP.read_bytes(), stderr=theirs)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert out.decode() == SAID + "\n"
    assert "she opened the letter\x1b[0m" in shown
    assert shown.endswith("\r\x1b[K\x1b[2m\x1b[0m")


@pytest.mark.parametrize("call", ["train --config tiny", f"transcribe {CLIP} --engine torch"])
def test_a_command_that_needs_the_full_install_says_so_in_one_line(call, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from asr.cli.main import main; exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", program, *call.split()], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "error: this needs torch, which the small install lacks: pip install ."
    ]
