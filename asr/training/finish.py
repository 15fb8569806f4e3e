"""What turns trained weights into a finished model folder: language model, tuning and card."""

import logging
import re
from pathlib import Path

from asr.config import TrainConfig
from asr.corpora.utterance import Utterance
from asr.errors import InputError
from asr.evaluation.corpus import evaluate
from asr.evaluation.scores import Counts, total
from asr.evaluation.tuning import tune_folder
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.inference.pipeline import Pipeline
from asr.lm.attach import require_sayable
from asr.lm.build import build, from_text
from asr.lm.mix import mix
from asr.lm.store import LanguageModel
from asr.text.normalise import same_language
from asr.training.progress import Progress
from asr.training.selection import Selection, describe

LEAST_WORDS = 200  # of validation speech, to tune the search on without being asked
OWN_CLIPS = "the validation clips"  # in the card, where `asr lm tune` names its corpus

log = logging.getLogger(__name__)


def choose_language_model(
    config: TrainConfig, folder: ModelFolder, clips: Selection, base: ModelFolder | None
) -> LanguageModel | None:
    """Called before the first step, so that a bad file does not cost a run."""
    if config.lm == "none":
        return None
    source = Path(config.lm)
    if config.lm == "bundled":  # in fine-tuning, the one that comes with the starting model
        owner = base if base and base.has(LANGUAGE_MODEL) else ModelFolder.open(None)
        if not same_language(owner.language, config.language):
            return None
        source = owner.path
    if (source / LANGUAGE_MODEL).is_file():
        source /= LANGUAGE_MODEL
    is_built = source.suffix == ".safetensors"
    lm = LanguageModel.load(source) if is_built else build([source], config.language)
    if base:
        own = from_text(
            (clip.text for clip in clips.train), "training transcripts", config.language
        )
        lm = mix(lm, own, [clip.text for clip in clips.val], 1 - config.retain)
    require_sayable(lm, folder)
    return lm


def finish(
    folder: ModelFolder,
    clips: Selection,
    progress: Progress,
    base: ModelFolder | None,
    *,
    changed: bool,
    retained: bool,
) -> list[str]:
    """Returns a line for each score on the validation clips. `changed` is said of the weights."""
    best, lines = progress.best, []
    if base and same_language(base.language, folder.language):
        pipeline = Pipeline(base)
        before = _score(pipeline, clips.val).wer
        lines.append(
            f"Validation, before fine-tuning ({pipeline.decoder} search): WER {before:.1%}"
        )
    lines.append(f"Validation, greedy: WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%}")
    if not folder.has(LANGUAGE_MODEL):
        return lines

    tuned_on = re.search(r"^- Tuned on (.*) \(", folder.card(), re.MULTILINE)
    words = sum(len(clip.text.split()) for clip in clips.val)
    if tuned_on and (tuned_on[1] != OWN_CLIPS or not changed):
        log.info("The beam search stays as it was tuned on %s", tuned_on[1])
    elif retained:
        log.info("The beam search keeps the starting model's weights, which suit other speech too")
    elif words < LEAST_WORDS:
        log.info(
            "The beam search is not tuned: that needs %d validation words, not %d",
            LEAST_WORDS,
            words,
        )
    else:
        tuned = tune_folder(folder, clips.val, OWN_CLIPS)
        return [*lines, f"Validation, beam search: WER {tuned.wer:.1%} on {tuned.clips:,} clips"]
    wer = _score(Pipeline(folder), clips.val).wer
    return [*lines, f"Validation, beam search: WER {wer:.1%} on {len(clips.val):,} clips"]


def score_saved_model(folder: ModelFolder, clips: list[Utterance]) -> dict[str, float]:
    """As a validation does."""
    counts = _score(Pipeline(folder, decoder="greedy", engine="torch"), clips)
    return {"val_wer": counts.wer, "val_cer": counts.cer}


def _score(pipeline: Pipeline, clips: list[Utterance]) -> Counts:
    if not (scored := evaluate(pipeline, clips)):
        raise InputError("the validation clips cannot be read; --resume when they are back")
    return total(each.counts for each in scored)


def write_card(
    folder: ModelFolder, config: TrainConfig, clips: Selection, progress: Progress, hardware: str
) -> None:
    best = progress.best
    corpora = "".join(
        f"| {Path(name).name} | {hours:.2f} |\n" for name, hours in clips.hours.items()
    )
    start = f"the model `{Path(config.init).name}`" if config.init else "random weights"
    validation = ", ".join(Path(name).name for name in config.val) or "held out from training"
    folder.write_card_section(
        "Training",
        f"This is {config.model} and CTC, for the language "
        f"`{config.language}`, trained from {start}.\n\n"
        f"| corpus | hours |\n| --- | --- |\n{corpora}\n"
        f"- Training data: {describe(clips.train)}.\n"
        f"- Compute: {progress.step:,} steps, {progress.audio_seconds / 3600:.1f} hours of audio, "
        f"{progress.seconds / 60:.1f} minutes on {hardware}; seed {config.seed}.\n"
        f"- Validation ({validation}): {describe(clips.val)}; "
        f"{clips.shared or 'none'} of them trained on.\n"
        f"- These weights are from step {best['step']:,.0f}: "
        f"greedy WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%} on the validation clips.",
    )
