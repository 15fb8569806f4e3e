"""Speed and memory of whole processes: one clip, hours of audio, and beside other recognisers."""

import json
import wave
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np

from asr.config import SAMPLE_RATE
from benchmarks.common import Setup, run_python

PEER = Path(__file__).with_name("peer.py")
PEERS = ("asr", "asr-accurate", "faster-whisper tiny int8", "wav2vec2-base-960h", "PocketSphinx")


def startup(setup: Setup) -> None:
    clip = sorted(setup.clips, key=lambda clip: clip.duration or 0.0)[len(setup.clips) // 2]
    commands = (setup.transcribe_command(clip.path), ["-c", "import torch"])
    rounds = [[run_python(*command).seconds for command in commands] for _ in range(6)]
    ours, theirs = map(median, zip(*rounds[1:], strict=True))  # the first round fills the caches
    print(f"asr transcribe, {clip.duration:.1f} s clip: {ours:.2f} s; import torch: {theirs:.2f} s")
    print(f"that is {ours / theirs:.2f} of the import (target: 0.25)")


def length(setup: Setup) -> None:
    """The clips repeated into one file. The hour is aligned with its text, the rest transcribed."""
    path, seconds = setup.scratch / "long.wav", {}
    for minutes in (18, 180, 60):
        texts = []
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            for clip in cycle(setup.clips):
                if file.tell() >= minutes * 60 * SAMPLE_RATE:
                    break
                file.writeframes((clip.read().clip(-1, 1) * 32767).astype(np.int16).tobytes())
                texts.append(clip.text)
        command = setup.transcribe_command(path)
        if minutes == 60:
            (setup.scratch / "text.txt").write_text("\n".join(texts), encoding="utf-8")
            command = ["-m", "asr", "align", *command[3:], setup.scratch / "text.txt"]
        run = run_python(*command)
        seconds[minutes] = run.seconds
        print(f"{command[2]:11}{minutes:4} minutes: {run.seconds:6.1f} s, {run.megabytes:.0f} MB")
    found = [word["confidence"] > 0 for word in json.loads(run.lines[0])["words"]]
    print(f"alignment found {np.mean(found):.1%} of {len(found):,} words")
    ratio, megabytes = seconds[180] / seconds[18], 700 if setup.folder.pretrained else 300
    print(f"10x the audio takes {ratio:.1f}x the time (target: 11x, {megabytes} MB)")


def peers(setup: Setup) -> None:
    """Each in a process of its own, which reads the same files on the same number of cores."""
    from ctranslate2.converters import TransformersConverter

    whisper = setup.scratch / "whisper"
    converter = TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json"])
    converter.convert(str(whisper), quantization="int8")
    models = (str(setup.folder.path), "accurate", str(whisper), "facebook/wav2vec2-base-960h", "")
    files = [clip.path for clip in setup.clips]
    for model in models[:2]:  # compiles and converts, if it must
        run_python(*setup.transcribe_command(files[0], model=model))

    print(f"{'':26}{'WER':>7}{'once loaded':>13}{'whole process':>15}{'memory':>10}")
    speeds = []
    for name, model in zip(PEERS, models, strict=True):
        run = run_python(PEER, name, model, str(setup.threads), *files)
        result = json.loads(run.lines[-1])
        if name.startswith("asr"):  # as users run it; one run of a second or two is too noisy
            command = setup.transcribe_command(*files, model=model)
            run = sorted(run_python(*command) for _ in range(5))[2]
        speeds.append(np.array([setup.seconds / result["seconds"], setup.seconds / run.seconds]))
        print(
            f"{name:26}{setup.wer(result['texts']):7.1%}{speeds[-1][0]:12.1f}x"
            f"{speeds[-1][1]:14.1f}x{run.megabytes:7.0f} MB",
            flush=True,
        )
    for name, speed, target in zip(PEERS, speeds, (25, 5), strict=False):
        loaded, whole = speed / speeds[2]
        print(
            f"{name}: {loaded:.1f}x faster-whisper loaded, {whole:.1f}x whole (target: {target}x)"
        )
