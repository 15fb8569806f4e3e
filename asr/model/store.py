"""A network into and out of a model folder."""

import logging

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from asr.errors import InputError
from asr.files import replacing
from asr.folder import GRAPH, WEIGHTS, ModelFolder
from asr.model.network import Network


def load_network(folder: ModelFolder) -> Network:
    network = Network(folder.network, folder.heads)
    path = folder.file(WEIGHTS)
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError):
        raise InputError(f"{path}: damaged, or not the network that the config describes") from None
    return network.eval()


def save_network(network: Network, folder: ModelFolder) -> None:
    """Writes the weights, the graph made from exactly those weights, and the config."""
    from asr.model.export import export  # loading onnx takes a second that inference can spare

    folder.require_writable()
    halves = {
        name: tensor.cpu().half().contiguous() for name, tensor in network.state_dict().items()
    }
    rounded = Network(folder.network, folder.heads)
    rounded.load_state_dict(halves)
    with replacing(folder.path / WEIGHTS) as weights, replacing(folder.path / GRAPH) as graph:
        weights.write_bytes(save(halves))
        logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
        try:
            export(rounded, graph)
        finally:
            logging.disable(logging.NOTSET)
    folder.write_config()
