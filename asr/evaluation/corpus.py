"""Transcribing a corpus and scoring it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from asr.audio import Samples, read_blocks
from asr.corpora.manifest import manifest_entry
from asr.corpora.utterance import Utterance, fingerprints
from asr.errors import InputError
from asr.evaluation.scores import Counts, count_errors
from asr.files import write_text
from asr.folder import TRAINED_ON, ModelFolder
from asr.inference.recognizer import Recognizer
from asr.output.formats import json_line
from asr.parallel import Workers
from asr.text.normalise import is_untranscribed, normalise

Result = TypeVar("Result")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Scored:
    utterance: Utterance
    reference: str  # normalised, like the hypothesis
    hypothesis: str
    counts: Counts


def evaluate(recognizer: Recognizer, utterances: list[Utterance]) -> list[Scored]:
    """A clip that cannot be read is named in the log, and is missing from the result."""
    language = recognizer.folder.language
    scored = []
    for utterance, transcript in each_readable(
        recognizer.transcribe_blocks, utterances, recognizer
    ):
        texts = normalise(utterance.text, language), normalise(transcript.text, language)
        scored.append(Scored(utterance, *texts, count_errors(*texts)))
    if blank := [each.utterance for each in scored if is_untranscribed(each.utterance.text)]:
        log.warning(
            "clips with no transcript, where all that is heard counts as an error: %d, such as %s",
            *(len(blank), blank[0].name),
        )
    _warn_if_trained_on(recognizer.folder, scored)
    return scored


def each_readable(
    work: Callable[[Iterable[Samples]], Result],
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
                read_blocks(Path(utterance.path), utterance.track) if whole else [utterance.read()]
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
        prints = fingerprints(replace(each.utterance, text=each.reference) for each in scored)
        if seen := np.isin(prints, np.load(folder.file(TRAINED_ON))).sum():
            log.warning(
                "the model was trained on %d of these %d clips, so their score is too good",
                *(seen, len(scored)),
            )


def write_hypotheses(scored: list[Scored], path: Path) -> None:
    """A manifest in which each clip also has `pred_text`, and its own errors and words."""
    lines = (
        manifest_entry(replace(each.utterance, text=each.reference))
        | {"pred_text": each.hypothesis, "errors": each.counts.errors, "words": each.counts.words}
        for each in scored
    )
    write_text(path, "".join(map(json_line, lines)))
