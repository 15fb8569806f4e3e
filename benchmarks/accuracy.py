"""What quantising, joining and degrading the audio cost in WER."""

from collections.abc import Callable

import numpy as np

from asr import audio
from asr.audio import Samples
from asr.config import SAMPLE_RATE
from asr.evaluation.scores import count_errors
from asr.inference.recognizer import Recognizer
from asr.media import find_media
from asr.training.augment import LONGEST_ECHO, add_echo, add_noise, by_telephone
from benchmarks.common import Setup


def _texts(
    setup: Setup, recognizer: Recognizer, change: Callable[[Samples], Samples] = np.asarray
) -> list[str]:
    return [recognizer.transcribe_blocks([change(clip.read())]).text for clip in setup.clips]


def int8(setup: Setup) -> None:
    exact, rounded = (
        setup.wer(_texts(setup, setup.recognizer(engine=e))) for e in ("torch", "onnx")
    )
    print(f"WER {exact:.2%} in float and {rounded:.2%} in int8 (target: within 0.3 points)")


def joined(setup: Setup) -> None:
    recognizer = setup.recognizer()
    print(f"apart              WER {setup.wer(_texts(setup, recognizer)):.2%}")
    live, waves = recognizer.stream(SAMPLE_RATE), [clip.read() for clip in setup.clips]
    for name, segments in (
        ("joined, as a file", recognizer.transcribe_blocks(waves).segments),
        ("joined, live", [each for wave in waves for each in live.feed(wave)] + live.finish()),
    ):
        counts = count_errors(" ".join(setup.references), " ".join(each.text for each in segments))
        print(f"{name:19}WER {counts.wer:.2%}")
    print("(target: a file within 1 point of the clips apart)")


def degraded(setup: Setup) -> None:
    recognizer, random = setup.recognizer(), np.random.default_rng(0)

    changes: dict[str, Callable[[Samples], Samples]] = {
        "clean": np.asarray,
        "8 kHz mu-law": by_telephone,
    }
    if setup.noise and setup.rooms:
        noises = [audio.read(path) for path in find_media(setup.noise)]
        rooms = [audio.read(path, seconds=LONGEST_ECHO) for path in find_media(setup.rooms)]
        changes["echo, noise at 10 dB"] = lambda wave: add_noise(
            add_echo(wave, rooms[random.integers(len(rooms))]),
            noises[random.integers(len(noises))],
            10,
        )
        invented = sum(len(recognizer.transcribe_blocks([noise]).words) for noise in noises)
        print(f"noise alone: {invented} words in {sum(map(len, noises)) / SAMPLE_RATE:.0f} s")
    for name, change in changes.items():
        result = setup.score(_texts(setup, recognizer, change))
        low, high = result.wer_interval
        print(f"{name:22}WER {result.counts.wer:.1%} ({low:.1%} to {high:.1%})")
