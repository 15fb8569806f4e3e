"""What a run starts from: random weights or another model's, and the heads that it will learn."""

from pathlib import Path

import torch

from asr.config import SearchWeights, TrainConfig
from asr.folder import CONFIG, Heads, ModelFolder
from asr.model.network import Network
from asr.model.store import load_network
from asr.text.normalise import is_english, normaliser_name, same_language
from asr.text.units import ENGLISH_LETTERS, PHONES, alphabet_of
from asr.training.run_folder import RunFolder
from asr.training.selection import Selection


def starting_model(config: TrainConfig, files: RunFolder, *, resume: bool) -> ModelFolder | None:
    """A resumed run never reads `init` again, which may have moved or changed since."""
    if not resume:
        return ModelFolder.open(config.init) if config.init else None
    return ModelFolder.open(files.start) if (files.start / CONFIG).is_file() else None


def plan_folder(
    path: Path, config: TrainConfig, clips: Selection, base: ModelFolder | None
) -> ModelFolder:
    """The model folder that the run will write."""
    heads: Heads = {"letters": ENGLISH_LETTERS, "phones": PHONES}
    related = base if base and same_language(base.language, config.language) else None
    if not is_english(config.language):
        kept = related.heads["letters"][2:] if related else ()
        heads = {"letters": alphabet_of([*kept, *(clip.text for clip in clips.train)])}
    search = related.search if related else SearchWeights()
    if (path / CONFIG).is_file():
        earlier = ModelFolder.open(path)
        heads, search = earlier.heads, earlier.search
    return ModelFolder(
        path, config.language, normaliser_name(config.language), config.model, heads, search
    )


@torch.no_grad()
def inherit(network: Network, heads: Heads, base: ModelFolder) -> None:
    """Copies the base model's weights. In the heads, a unit that it lacks stays random."""
    source = load_network(base)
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
