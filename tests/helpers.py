import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import jiwer
import numpy as np

from asr import audio, paths
from asr.corpora.load import load_corpus
from asr.lm.ngram import END, advance, start_state
from asr.text.normalise import normalise

RATE = 16_000
EXAMPLES = load_corpus("examples")
CLIP = paths.EXAMPLES / "letter.wav"
SAID = "she opened the letter and read it twice"
WRITTEN = "She opened the letter and read it twice."
ASR = [sys.executable, "-m", "asr"]
MICRO = ["--config", str(Path(__file__).with_name("micro.yaml"))]


def said(utterance):
    return normalise(utterance.text, "en")


def word_errors(reference, hypothesis):
    counts = jiwer.process_words(reference, hypothesis)
    return counts.substitutions + counts.deletions + counts.insertions


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def write_media(path, wave, codec="pcm_s16le", rate=RATE, container=None, video=False, late=0):
    """Encodes 16 kHz (samples,) or (2, samples). `video` is its seconds of pictures, if any."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", format=container) as file:
        if video:
            pictures = file.add_stream("mpeg4", rate=5, width=32, height=32)
        if wave is not None:
            planes = np.ascontiguousarray(np.atleast_2d(wave), np.float32)
            layout = "mono" if len(planes) == 1 else "stereo"
            # FFmpeg 9.1's default AAC coder can loop for ever on speech that follows silence.
            options = {"aac_coder": "fast"} if codec == "aac" else {}
            sound = file.add_stream(codec, rate=rate, layout=layout, options=options)
            file.start_encoding()
            for at in range(0, planes.shape[1], RATE):
                frame = av.AudioFrame.from_ndarray(planes[:, at : at + RATE].copy(), "fltp", layout)
                frame.sample_rate, frame.pts, frame.time_base = (
                    RATE,
                    at + late * RATE,
                    Fraction(1, RATE),
                )
                file.mux(sound.encode(frame))
            if planes.size:
                file.mux(sound.encode())
        if video:
            for _ in range(5 * video):
                file.mux(
                    pictures.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8)))
                )
            file.mux(pictures.encode())
    return path


def write_manifest(path, rows):
    """Rows are (audio path, text), or whole entries."""
    entries = (
        r if isinstance(r, dict) else {"audio_filepath": str(r[0]), "text": r[1]} for r in rows
    )
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries), encoding="utf-8")
    return path


def example_rows():
    return [(clip.path, clip.text) for clip in EXAMPLES]


def joined_examples(pause):
    """All example clips in one array, and the second at which each starts."""
    waves = [np.concatenate([audio.read(clip.path), silence(pause)]) for clip in EXAMPLES]
    return np.concatenate(waves), np.cumsum([0, *map(len, waves)])[:-1] / RATE


def snapshot(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def peak_megabytes(*arguments):
    """Of a whole `asr` process. A go-between starts it, as a child inherits its parent's peak."""
    program = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-c", program, *ASR, *map(str, arguments)])
    return int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def score_sentence(ngram, words):
    """The log-probability of a whole sentence, its end included."""
    state = start_state(ngram)
    return sum(advance(ngram, state, word) for word in (*words, END))
