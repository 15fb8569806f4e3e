"""`peer.py NAME MODEL THREADS FILE...`: one recogniser, importing nothing that it does not need.

Each transcribes as many files at once as there are threads, which suits them all best.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from typing import Any

Transcribe = Callable[[str], str]


def ours(model: str, threads: int) -> Transcribe:
    from asr import Recognizer
    from asr.paths import EXAMPLES

    recognizer = Recognizer(model, threads=threads, plain=True)
    recognizer.transcribe(EXAMPLES / "hello.wav")  # its compiled search loads on first use
    return lambda path: recognizer.transcribe(path).text


def faster_whisper(model: str, threads: int) -> Transcribe:
    """At its fastest: greedy, with no timestamps, language detection or second tries."""
    from faster_whisper import WhisperModel

    whisper = WhisperModel(model, "cpu", compute_type="int8", cpu_threads=1, num_workers=threads)
    options = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
    return lambda path: " ".join(part.text for part in whisper.transcribe(path, **options)[0])


def wav2vec2(model: str, _: int) -> Transcribe:
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    from asr.audio import read

    torch.set_num_threads(1)
    processor, network = (
        Wav2Vec2Processor.from_pretrained(model),
        Wav2Vec2ForCTC.from_pretrained(model),
    )

    @torch.inference_mode()
    def transcribe(path: str) -> str:
        inputs = processor(read(path), sampling_rate=16_000, return_tensors="pt").input_values
        return str(processor.batch_decode(network(inputs).logits.argmax(-1))[0])

    return transcribe


@cache
def _sphinx() -> Any:
    from pocketsphinx import Decoder

    return Decoder(loglevel="FATAL")


def pocketsphinx(path: str) -> str:
    from asr.audio import read

    decoder = _sphinx()
    decoder.start_utt()
    decoder.process_raw((read(path).clip(-1, 1) * 32767).astype("int16").tobytes(), full_utt=True)
    decoder.end_utt()
    return str(decoder.hyp().hypstr) if decoder.hyp() else ""


def main(name: str, model: str, threads: int, files: list[str]) -> None:
    pool: Executor
    transcribe: Transcribe
    if name == "PocketSphinx":  # it holds the GIL, so it gets processes; memory is that of one
        pool, transcribe = ProcessPoolExecutor(threads), pocketsphinx
    else:
        load = {"asr": ours, "faster": faster_whisper, "wav2vec2": wav2vec2}[name.split("-")[0]]
        pool, transcribe = ThreadPoolExecutor(threads), load(model, threads)
    with pool:
        started = time.perf_counter()
        texts = list(pool.map(transcribe, files))
        print(json.dumps({"seconds": time.perf_counter() - started, "texts": texts}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
