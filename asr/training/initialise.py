"""What a run starts from: its heads, its first weights, its language model and its folders."""

from dataclasses import replace
from pathlib import Path

import torch

from asr.config import SearchWeights, TrainConfig
from asr.folder import CONFIG, LANGUAGE_MODEL, PUNCTUATION, TRAINED_ON, Heads, ModelFolder
from asr.lm.build import build, from_text
from asr.lm.install import copy_model, install, require_words_in_alphabet
from asr.lm.mix import Mixture
from asr.lm.store import LanguageModel
from asr.model.network import Network
from asr.model.store import load_network
from asr.pretrained import Pretrained
from asr.text.normalise import is_english, normaliser_name, same_language
from asr.text.units import ENGLISH_LETTERS, PHONES, alphabet_of
from asr.training.module import CTCModule
from asr.training.run_folder import RunFolder
from asr.training.schedule import RunState
from asr.training.splits import Splits


def starting_model(config: TrainConfig, files: RunFolder, *, resume: bool) -> ModelFolder | None:
    """A resumed run never reads `init` again, which may have moved or changed since."""
    if not resume:
        return ModelFolder.open(config.init) if config.init else None
    return ModelFolder.open(files.start) if (files.start / CONFIG).is_file() else None


def plan_folder(
    path: Path, config: TrainConfig, splits: Splits, base: ModelFolder | None
) -> ModelFolder:
    """The model folder that the run will write."""
    heads: Heads = {"letters": ENGLISH_LETTERS, "phones": PHONES}
    related = base if base and same_language(base.language, config.language) else None
    if not is_english(config.language):
        kept = related.heads["letters"][2:] if related else ()
        heads = {"letters": alphabet_of([*kept, *(clip.text for clip in splits.train)])}
    # A margin that was narrowed for the starting weights would cost the new ones words.
    search = replace(related.search, margin=SearchWeights.margin) if related else SearchWeights()
    pretrained = base.pretrained if base else None
    if (path / CONFIG).is_file():
        earlier = ModelFolder.open(path)
        heads, search, pretrained = earlier.heads, earlier.search, earlier.pretrained
    if config.model.is_pretrained and not pretrained:
        pretrained = Pretrained.find(config.model.front_end)
    return ModelFolder(
        path,
        config.language,
        normaliser_name(config.language),
        config.model,
        heads,
        search,
        pretrained,
    )


def make_module(
    config: TrainConfig, folder: ModelFolder, state: RunState, base: ModelFolder | None
) -> CTCModule:
    module = CTCModule(config, folder.heads, state, folder.pretrained)
    if base:
        _inherit(module.network, folder.heads, base)
        if config.retain and same_language(base.language, config.language):
            module.retain()
    return module


def choose_language_model(
    config: TrainConfig, folder: ModelFolder, splits: Splits, base: ModelFolder | None
) -> LanguageModel | None:
    """Called before the first step, so that a bad file does not cost a run."""
    if config.lm == "none":
        return None
    source = Path(config.lm)
    if config.lm == "bundled":  # in fine-tuning, the one that comes with the starting model
        owner = base if base and base.has(LANGUAGE_MODEL) else ModelFolder.open(None)
        if not same_language(owner.language, config.language):
            return None
        source = owner.file(LANGUAGE_MODEL)
    elif (source / CONFIG).is_file() or (source / "model" / CONFIG).is_file():
        source = ModelFolder.open(source).file(LANGUAGE_MODEL)
    is_built = source.suffix == ".safetensors"
    lm = LanguageModel.load(source) if is_built else build([source], config.language)
    if base:
        own = from_text(
            (clip.text for clip in splits.train), "training transcripts", config.language
        )
        mixture = Mixture([lm, own])
        _, share = mixture.best_shares([[clip.text for clip in splits.val]])
        share = min(share, 1 - config.retain)
        lm = mixture.merge([1 - share, share])
    require_words_in_alphabet(lm, folder)
    return lm


def write_folders(
    files: RunFolder, folder: ModelFolder, base: ModelFolder | None
) -> ModelFolder | None:
    """Starts the model folder. Returns the run's own copy of the starting model."""
    folder.write_config()
    if base is None or base.path == files.start:
        return base
    copy = replace(base, path=files.start)
    copy_model(base, copy)
    copy.write_config()
    is_own = same_language(base.language, folder.language) and not base.is_shipped
    copy_model(base, folder, [TRAINED_ON, PUNCTUATION] if is_own else [TRAINED_ON])
    return copy


def replace_language_model(folder: ModelFolder, lm: LanguageModel | None) -> None:
    if lm:
        install(lm, folder, folder)
    elif folder.has(LANGUAGE_MODEL):
        folder.file(LANGUAGE_MODEL).unlink()
        folder.write_card_section("Beam search", "There is no language model.")


@torch.no_grad()
def _inherit(network: Network, heads: Heads, base: ModelFolder) -> None:
    """Copies the base model's weights. In the heads, a unit that it lacks stays random.

    A block that it lacks starts by adding nothing, so a deeper network begins where it left off.
    """
    source = load_network(base)
    for block in (*network.cnn.blocks, *network.encoder):
        for name, weight in block.named_parameters():
            if name.startswith(("project.", "contract.")):
                weight.zero_()
    body = {name: w for name, w in source.state_dict().items() if not name.startswith("heads.")}
    network.load_state_dict(body, strict=False)
    for name in heads.keys() & base.heads.keys():
        shared = [unit for unit in heads[name] if unit in base.heads[name]]
        rows, old_rows = (
            [units.index(unit) for unit in shared] for units in (heads[name], base.heads[name])
        )
        for new, old in zip(
            network.heads[name].parameters(), source.heads[name].parameters(), strict=True
        ):
            new[rows] = old[old_rows]
