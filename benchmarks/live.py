"""Live recognition: how late the words come, alone and under load, and how right they are."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from asr.audio import as_pcm
from asr.config import SAMPLE_RATE
from asr.evaluation.scores import count_errors
from benchmarks.common import Setup
from benchmarks.serving import running_server

CHUNK = 0.1  # seconds in one message
TALK = 40  # seconds that each stream lasts under load
SPHINX_CLIPS = 40


class Answer(NamedTuple):
    time: float  # seconds since the sound began
    body: dict[str, Any]  # as the WebSocket gives it


def chunks(waves: list[np.ndarray]) -> list[bytes]:
    """With 1.5 s of faint hiss after each wave."""
    hiss = np.random.default_rng(0).normal(0, 3e-4, 3 * SAMPLE_RATE // 2).astype(np.float32)
    data, size = (
        as_pcm(np.concatenate([x for w in waves for x in (w, hiss)])),
        int(2 * SAMPLE_RATE * CHUNK),
    )
    return [data[at : at + size] for at in range(0, len(data), size)]


def delays(answers: list[Answer]) -> tuple[list[float], list[float]]:
    """From each final word's end to its first showing, and from each phrase's to its segment."""
    shown, settled, partials = [], [], list[tuple[float, list[str]]]()
    for now, body in answers:
        if words := body.get("result"):
            first, final = [now] * len(words), [word["word"] for word in words]
            for then, partial in reversed(partials):
                for step in Levenshtein.opcodes(final, partial + final[len(partial) :]):
                    last = min(step.src_end, step.src_start + len(partial) - step.dest_start)
                    for at in range(step.src_start, last) if step.tag == "equal" else ():
                        first[at] = then if then > words[at]["start"] else first[at]
            shown += [when - word["end"] for when, word in zip(first, words, strict=True)]
            settled.append(now - words[-1]["end"])
            partials = []
        elif body.get("partial"):
            partials.append((now, body["partial"].split()))
    return shown, settled


def report(name: str, streams: list[list[Answer]], more: str = "") -> None:
    shown, settled = (np.concatenate(each) for each in zip(*map(delays, streams), strict=True))
    median, slow = np.percentile(shown, [50, 95])
    print(
        f"{name:14}first showing: median {median:.2f} s, 95% {slow:.2f} s; "
        f"final: median {np.median(settled):.2f} s{more}",
        flush=True,
    )


def replay(answer: Callable[[bytes], dict[str, Any]], messages: list[bytes]) -> list[Answer]:
    """As if in real time: a message is worked on once it is there, and the last one is done."""
    answers, now = [], 0.0
    for number, message in enumerate(messages, 1):
        started = time.perf_counter()
        body = answer(message)
        now = max(now, number * CHUNK) + time.perf_counter() - started
        answers.append(Answer(now, body))
    return answers


def accuracy(setup: Setup) -> None:
    """Each clip is a stream of its own."""
    recognizer, texts = setup.recognizer(), []
    for clip in setup.clips:
        stream = recognizer.stream(SAMPLE_RATE)
        texts.append(" ".join(each.text for each in stream.feed(clip.read()) + stream.finish()))
    whole = [recognizer.transcribe(clip.path).text for clip in setup.clips]
    print(
        f"WER {setup.wer(texts):.2%} live, {setup.wer(whole):.2%} as files (target: within 1 point)"
    )


def beside_sphinx(setup: Setup) -> None:
    messages = chunks([clip.read() for clip in setup.clips[:SPHINX_CLIPS]])
    reference = " ".join(setup.references[:SPHINX_CLIPS])
    for name, make in (("asr", _ours), ("PocketSphinx", _sphinx)):
        answer, started = make(setup), time.process_time()
        answers = replay(answer, messages)
        share = (time.process_time() - started) / (len(messages) * CHUNK)
        heard = " ".join(w["word"] for _, body in answers for w in body.get("result", ()))
        report(
            name,
            [answers],
            f"; WER {count_errors(reference, heard).wer:.1%}; {share:.1%} of a core",
        )
    print("(targets: 0.3 s, 0.8 s and 1.0 s)")


def load(setup: Setup) -> None:
    """Real clients in real time, over loopback, on the server's own cores."""
    from websockets.sync.client import connect

    messages = chunks([clip.read() for clip in setup.clips[:200]])
    length = min(int(TALK / CHUNK), len(messages))

    def talk(port: int, number: int, count: int) -> Iterator[Answer]:
        start = number * (len(messages) - length) // count
        time.sleep(number / count)
        with connect(f"ws://127.0.0.1:{port}") as socket:
            socket.send(json.dumps({"config": {"sample_rate": SAMPLE_RATE}}))
            began = time.perf_counter()
            for sent, message in enumerate(messages[start : start + length], 1):
                time.sleep(max(began + sent * CHUNK - time.perf_counter(), 0))
                socket.send(message)
                body = json.loads(socket.recv())
                yield Answer(time.perf_counter() - began, body)

    with running_server(setup) as (port, _):
        for count in (16, 24, 32):
            with ThreadPoolExecutor(count) as pool:
                talks = [talk(port, number, count) for number in range(count)]
                report(f"{count} streams", list(pool.map(list, talks)))


def _ours(setup: Setup) -> Callable[[bytes], dict[str, Any]]:
    recognizer = setup.recognizer()
    recognizer.transcribe(setup.clips[0].path)  # loads the compiled search
    stream = recognizer.stream(SAMPLE_RATE)

    def answer(message: bytes) -> dict[str, Any]:
        words = [vars(word) for segment in stream.feed(message) for word in segment.words]
        return {"result": words} if words else {"partial": stream.partial}

    return answer


def _sphinx(_: Setup) -> Callable[[bytes], dict[str, Any]]:
    """Its own endpointer cuts the phrases, as in its live example."""
    from pocketsphinx import Decoder, Endpointer

    decoder, endpointer, rest, is_open = Decoder(loglevel="FATAL"), Endpointer(), b"", False

    def answer(message: bytes) -> dict[str, Any]:
        nonlocal rest, is_open
        rest, words = rest + message, []
        while len(rest) >= (size := endpointer.frame_bytes):
            speech, rest = endpointer.process(rest[:size]), rest[size:]
            if speech is not None:
                if not is_open:
                    decoder.start_utt()
                decoder.process_raw(speech)
                if not (is_open := endpointer.in_speech):
                    decoder.end_utt()
                    start = endpointer.speech_start
                    words += [
                        {
                            "word": s.word.partition("(")[0],
                            "start": start + s.start_frame / 100,
                            "end": start + s.end_frame / 100,
                        }
                        for s in decoder.seg() or ()
                        if s.word[0] not in "<["
                    ]
        hypothesis = decoder.hyp() if is_open else None
        return {"result": words} if words else {"partial": hypothesis and hypothesis.hypstr}

    return answer
