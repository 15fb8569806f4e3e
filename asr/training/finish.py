"""What turns trained weights into a finished model folder: language model, tuning and card."""

from pathlib import Path

from asr import paths
from asr.config import TrainConfig
from asr.evaluation.tuning import tune_folder
from asr.folder import LANGUAGE_MODEL, ModelFolder
from asr.lm.attach import attach, require_sayable
from asr.lm.build import build
from asr.lm.store import LanguageModel
from asr.text.normalise import is_english
from asr.training.progress import Progress
from asr.training.selection import Selection, describe


def choose_language_model(config: TrainConfig, folder: ModelFolder) -> LanguageModel | None:
    """Called before the first step, so that a bad file does not cost a run."""
    if config.lm == "none" or (config.lm == "bundled" and not is_english(config.language)):
        return None
    source = paths.BUNDLED_MODEL if config.lm == "bundled" else Path(config.lm)
    if (source / LANGUAGE_MODEL).is_file():
        source /= LANGUAGE_MODEL
    is_built = source.suffix == ".safetensors"
    lm = LanguageModel.load(source) if is_built else build([source], config.language)
    require_sayable(lm, folder)
    return lm


def finish(folder: ModelFolder, lm: LanguageModel | None, clips: Selection) -> list[str]:
    if lm is None:
        (folder.path / LANGUAGE_MODEL).unlink(missing_ok=True)
        folder.write_card_section("Beam search", None)
        return []
    attach(lm, folder, folder)
    return [tune_folder(folder, clips.val, "the validation clips").summary]


def write_card(
    folder: ModelFolder, config: TrainConfig, clips: Selection, progress: Progress, hardware: str
) -> None:
    best = progress.best
    corpora = "".join(
        f"| {Path(name).name} | {hours:.2f} |\n" for name, hours in clips.hours.items()
    )
    validation = ", ".join(Path(name).name for name in config.val) or "held out from training"
    folder.write_card_section(
        "Training",
        f"A CNN, {config.model.layers} bidirectional LSTM layers and CTC, for the language "
        f"`{config.language}`.\n\n"
        f"| corpus | hours |\n| --- | --- |\n{corpora}\n"
        f"- Training data: {describe(clips.train)}.\n"
        f"- Compute: {progress.step:,} steps, {progress.audio_seconds / 3600:.1f} hours of audio, "
        f"{progress.seconds / 60:.1f} minutes on {hardware}; seed {config.seed}.\n"
        f"- Validation ({validation}): {describe(clips.val)}; "
        f"{clips.count_shared() or 'none'} of them trained on.\n"
        f"- These weights are from step {best['step']:,.0f}: "
        f"greedy WER {best['val_wer']:.1%}, CER {best['val_cer']:.1%} on the validation clips.",
    )
