"""From trained weights to a finished model folder: saving, tuning the search, and the scores."""

import logging
import re
from dataclasses import replace

import numpy as np

from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.evaluation.corpus import evaluate
from asr.evaluation.scores import Counts, total
from asr.evaluation.tuning import tune_folder
from asr.files import atomic_write
from asr.folder import LANGUAGE_MODEL, TRAINED_ON, ModelFolder
from asr.inference.recognizer import Recognizer
from asr.model.store import save_network
from asr.text.normalise import same_language
from asr.training.mmi import SHARPNESS
from asr.training.module import CTCModule
from asr.training.report import write_card
from asr.training.splits import Splits
from asr.training.trainer import describe_hardware

LEAST_WORDS = 200  # of validation speech, to tune the search on without being asked
OWN_CLIPS = "the validation clips"  # in the card, where `asr lm tune` names its corpus

log = logging.getLogger(__name__)


def save_model(module: CTCModule, folder: ModelFolder, splits: Splits) -> None:
    save_network(module.result, folder)
    mmi = module.state.uses_mmi(module.config)
    if mmi or not module.start:  # fine-tuning changes little of how sure a network is
        saved = ModelFolder.open(folder.path)  # the user may have tuned it during the run
        search = replace(saved.search, sharpness=SHARPNESS if mmi else 1.0)
        replace(saved, search=search).write_config()
    earlier = [np.load(folder.file(TRAINED_ON))] if folder.has(TRAINED_ON) else []
    with atomic_write(folder.path / TRAINED_ON) as partial:
        np.save(partial, np.unique(np.concatenate([splits.fingerprints["train"], *earlier])))
    write_card(folder, module.config, splits, module.state, describe_hardware(module.trainer))


def finish(
    module: CTCModule,
    folder: ModelFolder,
    splits: Splits,
    base: ModelFolder | None,
    *,
    improved: bool,
) -> list[str]:
    """Returns a line for each validation score. `improved`: the saved weights are new."""
    write_card(folder, module.config, splits, module.state, describe_hardware(module.trainer))
    best, lines, threads = module.state.best, [], module.config.threads
    folder = ModelFolder.open(folder.path)  # the user may have tuned it during the run
    if base and same_language(base.language, folder.language):
        recognizer = Recognizer(base, threads=threads, plain=True)
        before = _score(recognizer, splits.val).wer
        lines.append(
            f"Validation, before fine-tuning ({recognizer.decoder.name} search): WER {before:.1%}"
        )
    lines.append(f"Validation, greedy: WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%}")
    if not folder.has(LANGUAGE_MODEL):
        return lines

    tuned_on = re.search(r"^- Tuned on (.*) \(", folder.card(), re.MULTILINE)
    words = sum(len(clip.text.split()) for clip in splits.val)
    if tuned_on and (tuned_on[1] != OWN_CLIPS or not improved):
        log.info("The beam search stays as it was tuned on %s", tuned_on[1])
    elif module.start:
        log.info("The beam search keeps the starting model's weights, which suit other speech too")
    elif words < LEAST_WORDS:
        log.info(
            "The beam search is not tuned: that needs %d validation words, not %d",
            LEAST_WORDS,
            words,
        )
    else:
        tuned = tune_folder(folder, splits.val, OWN_CLIPS, threads)
        return [*lines, f"Validation, beam search: WER {tuned.wer:.1%} on {tuned.clips:,} clips"]
    wer = _score(Recognizer(folder, threads=threads, plain=True), splits.val).wer
    return [*lines, f"Validation, beam search: WER {wer:.1%} on {len(splits.val):,} clips"]


def score_saved_model(
    folder: ModelFolder, clips: list[Utterance], threads: int | None
) -> dict[str, float]:
    """As a validation does."""
    counts = _score(
        Recognizer(folder, threads=threads, decoder="greedy", engine="torch", plain=True), clips
    )
    return {"val_wer": counts.wer, "val_cer": counts.cer}


def _score(recognizer: Recognizer, clips: list[Utterance]) -> Counts:
    if not (scored := evaluate(recognizer, clips)):
        raise InputError("the validation clips cannot be read; --resume when they are back")
    return total(each.counts for each in scored)
