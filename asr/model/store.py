"""A network into and out of a model folder."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from asr.errors import InputError
from asr.files import atomic_write
from asr.folder import CONFIG, GRAPH, WEIGHTS, ModelFolder
from asr.model.network import Network
from asr.model.whisper import WhisperEncoder
from asr.pretrained import Floats, in_passes

log = logging.getLogger(__name__)


def load_network(folder: ModelFolder) -> Network:
    network = Network(folder.network, folder.heads, folder.pretrained)
    path = folder.file(WEIGHTS)
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError):
        raise InputError(f"{path}: damaged, or not the network that the config describes") from None
    return network.eval()


def save_network(network: Network, folder: ModelFolder) -> None:
    """Writes the weights, the graph made from exactly those weights, and the config."""
    folder.require_writable()
    halves = {
        name: tensor.cpu().half().contiguous() for name, tensor in network.state_dict().items()
    }
    with atomic_write(folder.path / WEIGHTS) as weights:
        weights.write_bytes(save(halves))
        (folder.path / GRAPH).unlink(missing_ok=True)  # it must never be that of other weights
    if not folder.has(CONFIG):  # one that is there may have been tuned since it was opened
        folder.write_config()
    save_graph(folder)


def save_graph(folder: ModelFolder) -> None:
    try:
        from asr.model.export import export  # loading onnx takes a second that inference can spare

        with atomic_write(folder.path / GRAPH) as graph:
            export(load_network(folder), graph)
    except Exception as error:  # torch has said that it will drop the exporter that LSTMs need
        log.warning("no %s was written, so the model will run on torch: %r", GRAPH, error)


def load_encoder(folder: ModelFolder, device: str = "cpu") -> Callable[[Floats], Floats]:
    """What turns a clip into the network's input: the pretrained encoder, or else nothing."""
    if not folder.pretrained:
        return np.asarray
    encoder = WhisperEncoder.load(folder.pretrained).to(device)
    return partial(in_passes, lambda wave: encoder(torch.tensor(wave, device=device)).cpu().numpy())
