"""What runs the network: one window of samples in, one head's log-probabilities out."""

from collections.abc import Callable
from contextlib import nullcontext
from threading import Lock

import numpy as np

from asr.audio import Samples
from asr.decoding.decoder import LogProbs
from asr.errors import InputError
from asr.folder import GRAPH, ModelFolder

Engine = Callable[[Samples, str], LogProbs]  # may be called from many threads; each uses one core


def onnx_engine(folder: ModelFolder) -> Engine:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the program loaded it before this package
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan memory anew for every length
    options.log_severity_level = 4
    path = folder.file(GRAPH)
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception:  # onnxruntime's errors share no narrower base class
        raise InputError(f"{path}: damaged, or not an ONNX graph") from None

    return lambda wave, head: np.asarray(session.run([head], {"wave": wave})[0])


def torch_engine(folder: ModelFolder) -> Engine:
    import torch

    from asr.model.device import best_device, on_one_core
    from asr.model.store import load_network

    device = best_device()
    network = load_network(folder).to(device)
    turn = Lock() if device == "mps" else nullcontext()  # Metal aborts when threads share it

    @on_one_core
    @torch.inference_mode()
    def run(wave: Samples, head: str) -> LogProbs:
        with turn:
            samples = torch.tensor([len(wave)], device=device)
            features = network.features(torch.tensor(wave[None], device=device), samples)
            return np.asarray(network(*features)[0][head][0].cpu())

    return run


ENGINES = {"onnx": onnx_engine, "torch": torch_engine}
