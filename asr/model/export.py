"""The features and the network as one ONNX graph, from a waveform to log-probabilities."""

import copy
import io
import logging
import math
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from asr.config import SAMPLE_RATE
from asr.model.frontends import WINDOW, MelFilterbank, paired_power
from asr.model.network import Network


class ConvSpectrogram(nn.Module):
    """torchaudio's power spectrogram as a fixed convolution: complex numbers do not export."""

    def __init__(self) -> None:
        super().__init__()
        time = torch.arange(WINDOW, dtype=torch.float64)
        angle = 2 * math.pi / WINDOW * torch.outer(time[: WINDOW // 2 + 1], time)
        waves = torch.cat([angle.cos(), angle.sin()]) * torch.hann_window(WINDOW).double()
        self.kernel = nn.Buffer(waves.float()[:, None])

    def forward(self, waves: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frequencies, frames)"""
        return paired_power(waves, self.kernel)


class OneClip(nn.Module):
    """(samples,) -> each head's (frames, units)"""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, wave: Tensor) -> tuple[Tensor, ...]:
        samples = torch.full((1,), wave.shape[0], dtype=torch.long)  # len() would be traced fixed
        log_probs, _ = self.network(*self.network.features(wave[None], samples))
        return tuple(head[0] for head in log_probs.values())


def export(network: Network, path: Path, *, int8: bool = True) -> None:
    module = OneClip(copy.deepcopy(network)).cpu().eval()
    if isinstance(filterbank := module.network.features.filterbank, MelFilterbank):
        filterbank.spectrogram = ConvSpectrogram()
    heads = list(network.heads)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing; the tests check the graph at many lengths
        torch.onnx.export(
            module,
            (torch.zeros(SAMPLE_RATE),),
            buffer,  # type: ignore[arg-type]
            input_names=["wave"],
            output_names=heads,
            dynamic_axes={"wave": {0: "samples"}} | {head: {0: "frames"} for head in heads},
            opset_version=17,
            dynamo=False,  # the newer exporter unrolls an LSTM to one fixed length
        )
    graph = onnx.load_from_string(buffer.getvalue())
    if not int8:
        onnx.save(graph, path)
        return
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as afterwards:
        logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
        afterwards.callback(logging.disable, logging.NOTSET)
        onnx.save(graph, Path(scratch, "float.onnx"))
        quantize_dynamic(
            Path(scratch, "float.onnx"),
            path,
            op_types_to_quantize=["LSTM", "MatMul"],
            nodes_to_exclude=[n.name for n in graph.graph.node if "/features/" in n.name],
            per_channel=True,
            reduce_range=True,  # CPUs without VNNI overflow on full 8-bit products
            weight_type=QuantType.QInt8,
        )
