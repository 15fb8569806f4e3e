import json
import select
import signal
import subprocess
import threading

import numpy as np
import pytest
from helpers import (
    ASR,
    CLIP,
    EXAMPLES,
    RATE,
    SAID,
    WRITTEN,
    joined_examples,
    peak_megabytes,
    said,
    silence,
    word_errors,
    write_manifest,
    write_media,
)
from hypothesis import given
from hypothesis import strategies as st

from asr import audio
from asr.config import FRAME, count_frames
from asr.inference.phrases import LONGEST, PhraseCutter
from asr.inference.windows import FOR_FILES, WindowedNetwork, Windows
from asr.parallel import Workers

WAVE = audio.read(CLIP)


@given(st.integers(1, 200 * FRAME), st.integers(1, 40), st.sampled_from([1, 3]))
def test_windows_give_each_frame_once(samples, blocks, threads):
    def frame_numbers(wave):  # the samples hold their own positions
        return (wave[0] // FRAME + np.arange(count_frames(len(wave))))[:, None]

    pieces = np.array_split(np.arange(samples, dtype=np.float32), blocks)
    windows = Windows(step=30, before=15, after=12)
    heard = WindowedNetwork(frame_numbers, windows, Workers(threads)).run(pieces)
    assert np.concatenate(list(heard)).ravel().tolist() == list(range(count_frames(samples)))


def test_a_waiting_caller_does_its_own_work_only_while_a_core_is_free():
    workers, me = Workers(2), threading.get_ident()
    assert workers.submit_last(lambda _: threading.get_ident(), None).result() == me
    started, ending = threading.Barrier(3), threading.Event()
    for _ in range(2):
        workers.submit(lambda _: (started.wait(), ending.wait()), None)
    started.wait()
    queued = workers.submit_last(lambda _: threading.get_ident(), None)
    was_done = queued.done()
    ending.set()
    assert not was_done
    assert queued.result() != me


@given(st.integers(0, 1000), st.sampled_from([0.02, 0.1, 0.5]), st.integers(2, 50))
def test_phrases_keep_all_speech_however_it_arrives(seed, density, pieces):
    random = np.random.default_rng(seed)
    units = random.integers(1, 4, 2000) * (random.random(2000) < density)
    log_probs = np.log(np.eye(4)[units] * 0.96 + 0.01)
    whole, split = (PhraseCutter().run(np.array_split(log_probs, n)) for n in (1, pieces))
    spans = [(first, len(part)) for first, part in whole]
    assert spans == [(first, len(part)) for first, part in split]
    assert max(length for _, length in spans) <= LONGEST
    spoken = [first + np.flatnonzero(part.argmax(axis=1) > 1) for first, part in whole]
    assert np.concatenate(spoken).tolist() == np.flatnonzero(units > 1).tolist()


def test_a_sentence_slid_across_a_seam_stays_whole(recognizer):
    # By whole frames: a shift within a frame changes what the network hears, seam or no seam.
    for start in range(FOR_FILES.step - 90, FOR_FILES.step + 5, 6):
        wave = np.concatenate([np.zeros(start * FRAME, np.float32), WAVE, silence(4)])
        assert recognizer.transcribe(wave, RATE).text == SAID, start


def test_joined_clips_score_as_they_do_apart(real_clips, recognizer):
    clips = real_clips[:20]
    reference = " ".join(map(said, clips))
    apart = " ".join(recognizer.transcribe(clip.path).text for clip in clips)
    joined = recognizer.transcribe(np.concatenate([clip.read() for clip in clips]), RATE).text
    assert word_errors(reference, joined) <= word_errors(reference, apart) + 0.03 * len(
        reference.split()
    )


@pytest.mark.slow
def test_a_word_at_59_minutes_has_its_time(recognizer, tmp_path):
    early, late = (np.concatenate([silence(start), WAVE, silence(5)]) for start in (5, 59 * 60 + 5))
    expected = recognizer.transcribe(early, RATE).words
    words = recognizer.transcribe(write_media(tmp_path / "hour.flac", late, "flac", 44_100)).words
    assert [word.word for word in words] == SAID.split()
    assert [word.start - 59 * 60 for word in words] == pytest.approx(
        [w.start for w in expected], abs=0.1
    )


@pytest.mark.slow
def test_three_hours_take_the_memory_of_a_tenth(tmp_path, tiny_run):
    speech = np.resize(joined_examples(pause=1)[0], 18 * 60 * RATE)
    short = write_media(tmp_path / "short.wav", speech, "pcm_mulaw")
    header, _, data = short.read_bytes().partition(b"data")
    with open(tmp_path / "long.wav", "wb") as file:
        file.writelines([header, b"data\xff\xff\xff\xff", *[data[4:]] * 10])
    low, high = (
        peak_megabytes("transcribe", tmp_path / n, "--model", tiny_run, "--threads", 2)
        for n in ("short.wav", "long.wav")
    )
    assert high < low + 30  # the samples alone would be 620 MB more


@pytest.mark.slow
def test_ten_thousand_clips_take_the_memory_of_a_tenth(tmp_path, tiny_run):
    clip = write_media(tmp_path / "a.wav", WAVE[:RATE])
    manifests = [
        write_manifest(tmp_path / f"{n}.jsonl", [(clip, "she opened")] * n) for n in (1000, 10_000)
    ]
    low, high = (
        peak_megabytes("evaluate", each, "--model", tiny_run, "--threads", 2) for each in manifests
    )
    assert high < low + 30


def start_live(tmp_path, wave, *options):
    data = bytearray(write_media(tmp_path / "a.wav", wave).read_bytes())
    at = data.index(b"data") + 4
    data[4:8] = data[at : at + 4] = b"\xff" * 4
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        [*ASR, "transcribe", "-", *options], stdin=pipe, stdout=pipe, stderr=pipe
    )
    process.stdin.write(data)
    process.stdin.flush()
    return process


def test_live_phrases_come_before_the_pipe_ends_and_ctrl_c_keeps_the_last(tmp_path):
    wave = np.concatenate([WAVE, silence(5), WAVE])
    with start_live(tmp_path, wave) as process:
        assert select.select([process.stdout], [], [], 120)[0]
        assert process.stdout.readline().decode().strip() == WRITTEN
        assert not select.select([process.stdout], [], [], 3)[0]  # its pause is not over
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stdout.read().decode().strip() == WRITTEN
        assert b"Traceback" not in process.stderr.read()


def test_ctrl_c_keeps_the_finished_outputs(tmp_path):
    long = write_media(tmp_path / "long.wav", np.resize(WAVE, 10 * 60 * RATE))
    command = [*ASR, "transcribe", CLIP, *[long] * 200, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["text"] == WRITTEN
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert b"Traceback" not in errors


def test_a_closed_pipe_ends_quietly():
    command = [*ASR, "transcribe", *[clip.path for clip in EXAMPLES] * 50]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 141
        assert b"rror" not in process.stderr.read()
