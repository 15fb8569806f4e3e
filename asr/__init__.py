"""A small speech recogniser. The names in `__all__` are its whole Python interface."""

import os

from asr.errors import InputError, UsageError
from asr.inference.recognizer import Recognizer
from asr.inference.spotter import Spotter
from asr.transcript import Detection, Segment, Transcript, Word

__all__ = [
    "Detection",
    "InputError",
    "Recognizer",
    "Segment",
    "Spotter",
    "Transcript",
    "UsageError",
    "Word",
]

# onnxruntime reports to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
