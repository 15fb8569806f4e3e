"""What runs the network: one window of samples in, one head's log-probabilities out."""

import json
import logging
import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import astuple
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

import numpy as np

from asr.audio import Samples
from asr.decoding.decoder import LogProbs
from asr.errors import InputError, needs_full_install
from asr.folder import GRAPH, ModelFolder
from asr.graphs import open_graph
from asr.pretrained import Floats, Pretrained, in_passes

_CONVERT = """
import json, sys
sys.path.insert(0, sys.argv[1])
from asr.model.export import Pretrained, export_encoder
export_encoder(Pretrained(*json.loads(sys.argv[2])))
"""

log = logging.getLogger(__name__)

Engine = Callable[[Samples, str], LogProbs]  # may be called from many threads; each uses one core


def onnx_engine(folder: ModelFolder) -> Engine:
    session = open_graph(folder.file(GRAPH))
    if not folder.pretrained:
        return lambda wave, head: session.run([head], {"wave": wave})[0]
    encode = onnx_encoder(folder.pretrained)
    return lambda wave, head: session.run([head], {"features": encode(wave)})[0]


@lru_cache(maxsize=1)
def onnx_encoder(pretrained: Pretrained) -> Callable[[Samples], Floats]:
    if not pretrained.graph.exists():
        if not find_spec("torch"):
            raise needs_full_install(ModuleNotFoundError(name="torch"))
        # In a process of its own, or torch and the float weights would stay in this one's memory.
        pretrained.weights()
        log.info("Converting the encoder to int8, once, into %s", pretrained.graph.parent)
        command = [
            sys.executable,
            "-c",
            _CONVERT,
            str(Path(__file__).parents[2]),
            json.dumps(astuple(pretrained)),
        ]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise InputError(f"{pretrained.source} could not be converted to ONNX: {cause}")
    session = open_graph(pretrained.graph)
    return partial(in_passes, lambda wave: session.run(None, {"wave": wave})[0])


def torch_engine(folder: ModelFolder) -> Engine:
    import torch

    from asr.model.device import best_device, on_one_core
    from asr.model.store import load_encoder, load_network

    device = best_device()
    encode, network = load_encoder(folder, device), load_network(folder).to(device)
    turn = Lock() if device == "mps" else nullcontext()  # Metal aborts when threads share it

    @on_one_core
    @torch.inference_mode()
    def run(wave: Samples, head: str) -> LogProbs:
        with turn:
            inputs = torch.tensor(encode(wave), device=device)
            features = network.features(inputs[None], torch.tensor([len(inputs)], device=device))
            return np.asarray(network(*features)[0][head][0].cpu())

    return run


ENGINES = {"onnx": onnx_engine, "torch": torch_engine}
