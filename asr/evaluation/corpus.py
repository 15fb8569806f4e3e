"""Transcribing a corpus and scoring it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from asr.audio import Channels, read_channels
from asr.corpora.utterance import Utterance, fingerprints
from asr.errors import InputError
from asr.evaluation.scores import Scored, choose_normaliser, scored_as
from asr.folder import TRAINED_ON, ModelFolder
from asr.inference.recognizer import Recognizer
from asr.parallel import Workers
from asr.text.normalise import is_untranscribed, normalise

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def evaluate(
    recognizer: Recognizer, utterances: list[Utterance], normaliser: str = "asr"
) -> list[Scored]:
    """With a plain recogniser. A clip that cannot be read is named in the log, and left out."""
    _, normalised = choose_normaliser(normaliser, recognizer.folder.language)
    heard = each_readable(recognizer.transcribe_blocks, utterances, recognizer)
    scored = [scored_as(utterance, transcript.text, normalised) for utterance, transcript in heard]
    if blank := [each.utterance for each in scored if is_untranscribed(each.utterance.text)]:
        log.warning(
            "clips with no transcript, where all that is heard counts as an error: %d, such as %s",
            *(len(blank), blank[0].name),
        )
    _warn_if_trained_on(recognizer.folder, scored)
    return scored


def each_readable(
    work: Callable[[Iterable[Channels]], Result],
    utterances: list[Utterance],
    recognizer: Recognizer,
    *,
    strict: bool = False,
) -> Iterator[tuple[Utterance, Result]]:
    """A clip that cannot be read is named and passed over or, if strict, ends the work."""

    def attempt(utterance: Utterance) -> tuple[Utterance, Result] | InputError:
        try:
            utterance = utterance.in_language(recognizer.folder.language).measured()
            whole = utterance.offset is None
            return utterance, work(
                read_channels(Path(utterance.path), utterance.track)
                if whole
                else [utterance.read()[:, None]]
            )
        except InputError as error:
            return error

    results = Workers(recognizer.workers.threads).map(attempt, utterances)
    for result in tqdm(results, total=len(utterances), unit="clip", disable=None, leave=False):
        if not isinstance(result, InputError):
            yield result
        elif strict:
            raise InputError(f"{result}; nothing was tuned")
        else:
            log.error("%s", result)


def _warn_if_trained_on(folder: ModelFolder, scored: list[Scored]) -> None:
    if folder.has(TRAINED_ON):
        clips = (each.utterance for each in scored)
        prints = fingerprints(replace(c, text=normalise(c.text, folder.language)) for c in clips)
        if seen := np.isin(prints, np.load(folder.file(TRAINED_ON))).sum():
            log.warning(
                "the model was trained on %d of these %d clips, so their score is too good",
                *(seen, len(scored)),
            )
