"""`synthesise.py OUT.jsonl HOURS TEXT...`: a corpus of sentences, spoken by Piper's voices.

A small corpus has few sentences, and this adds more. It is no part of the package. The clips go
into a folder beside OUT.
"""

import json
import random
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

from asr import audio
from asr.config import SAMPLE_RATE
from asr.files import read_lines
from asr.parallel import Workers, usable_cores

VOICES = ("ljspeech", "john")  # both are made from public-domain recordings
SLOWNESS = (0.9, 1.3)
SPEED = (0.88, 1.12)  # of playing back, which makes another voice of it
# Piper and our normaliser may read digits, signs and abbreviations differently.
PLAIN = re.compile(r"(?:[A-Za-z][a-z']*,? ){7,24}[A-Za-z][a-z']*[.?!]")


def load_voice(name: str) -> Any:
    file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    graph, config = (hf_hub_download("rhasspy/piper-voices", file + e) for e in ("", ".json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a sentence to each core is faster than sharing them
    session = onnxruntime.InferenceSession(graph, options)
    return PiperVoice(session, PiperConfig.from_dict(json.loads(Path(config).read_bytes())))


def sentences(path: str) -> list[str]:
    parts = (part for line in read_lines(Path(path)) for part in re.split(r"(?<=[.?!]) ", line))
    found = sorted({part.strip() for part in parts if PLAIN.fullmatch(part.strip())})
    return random.sample(found, len(found))


def speak(text: str, voices: list[Any]) -> audio.Samples:
    chance = random.Random(text)
    voice, pace = chance.choice(voices), SynthesisConfig(None, chance.uniform(*SLOWNESS))
    wave = np.concatenate([part.audio_float_array for part in voice.synthesize(text, pace)])
    rate = round(voice.config.sample_rate * chance.uniform(*SPEED), -2)
    return 0.5 * resample_poly(wave, SAMPLE_RATE, int(rate))


def main(out: str, hours: str, *texts: str) -> None:
    random.seed(0)
    voices, folder, seconds = list(map(load_voice, VOICES)), Path(out).with_suffix(""), 0.0
    in_turns = (text for each in zip(*map(sentences, texts), strict=False) for text in each)
    spoken = Workers(usable_cores()).map(lambda text: (text, speak(text, voices)), in_turns)
    folder.mkdir()
    with open(out, "x", buffering=1) as file:
        for number, (text, wave) in enumerate(spoken):
            audio.write(wave, folder / f"{number}.flac", "flac", "flac")
            duration = len(wave) / SAMPLE_RATE
            row = {"audio_filepath": f"{folder.name}/{number}.flac", "duration": duration}
            print(json.dumps(row | {"text": text}), file=file)
            if (seconds := seconds + duration) >= 3600 * float(hours):
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
