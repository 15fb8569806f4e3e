"""`asr COMMAND`: picks the command, and turns mistakes into one line and an exit status."""

import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
from typing import TextIO

from tqdm import tqdm

from asr.cli.interrupts import insistent
from asr.errors import InputError, UsageError, needs_full_install

COMMANDS = {
    "transcribe": "turn audio or video into text",
    "spot": "find where words or phrases are said",
    "evaluate": "measure a model's word error rate on a corpus",
    "score": "measure or compare any recognisers, from their hypotheses",
    "train": "train a model",
    "align": "find the time of each word of a known text",
    "lm": "build, tune, train or sample a language model",
    "inspect": "draw what the network does with a clip",
    "memory": "show which networks remember a word across a gap",
    "progression": "train and compare networks, from a CNN to a BiLSTM and beyond",
    "serve": "run an OpenAI-compatible endpoint and a microphone page",
}
USAGE = "usage: asr COMMAND [--help]\n\n" + "\n".join(f"  {n:<13}{t}" for n, t in COMMANDS.items())

log = logging.getLogger("asr")


@atexit.register
def _skip_last_collections() -> None:
    """Python would walk every library's objects, just before they all go."""
    if "torch" not in sys.modules:  # its Triton would print a page about leaks
        gc.freeze()


class _Stderr(logging.Handler):
    """Writes above a progress bar instead of through it. If nobody reads, the work goes on."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        try:
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)
        except OSError:
            _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """After `| head`, so that later writes and Python's last flush do not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(arguments: list[str] | None = None) -> int:
    """Returns 0 when done, 1 if an input failed, and 2 for a wrong call."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if command in ("", "-h", "--help"):
        print(USAGE, file=sys.stdout if command else sys.stderr)
        return 0 if command else 2
    if command == "--version":
        print(importlib.import_module("importlib.metadata").version("bilstm-asr"))
        return 0
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    try:
        if command not in COMMANDS:
            raise UsageError(f"{command} is not a command; choose from {', '.join(COMMANDS)}")
        with insistent():
            status: int = importlib.import_module(f"asr.cli.{command}").run(rest)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the rest of the work was not done, or could not be told
        _discard(sys.stdout)
        return 141  # as from SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (InputError, UsageError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    except ModuleNotFoundError as error:
        log.error("%s", needs_full_install(error))
        return 2
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
