"""ONNX graphs: of a network with its front end, and of a pretrained encoder."""

import copy
import io
import logging
import math
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import onnx
import torch
import torch.nn.functional as F
from filelock import FileLock
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from asr.config import FRAME_RATE, HOP, SAMPLE_RATE
from asr.files import atomic_write
from asr.model.cnn import CNN
from asr.model.frontends import WINDOW, PowerSpectrogram, Standardiser, paired_power
from asr.model.network import Network
from asr.model.whisper import WhisperEncoder
from asr.pretrained import Pretrained


class ConvSpectrogram(nn.Module):
    """torchaudio's power spectrogram as fixed convolutions: complex numbers do not export.

    One step of the FFT halves the work. With the even and the odd samples transformed apart, their
    sum is the lower half of the spectrum, and their difference is the upper half, mirrored.
    """

    def __init__(self) -> None:
        super().__init__()
        time = torch.arange(WINDOW, dtype=torch.float64)
        angle = 2 * math.pi / WINDOW * torch.outer(time[: WINDOW // 4 + 1], time)
        waves = torch.cat([angle.cos(), angle.sin()]) * torch.hann_window(WINDOW).double()
        self.even, self.odd = (nn.Buffer(waves[:, None, first::2].float()) for first in (0, 1))

    def forward(self, waves: Tensor) -> Tensor:
        """(batch, samples) -> (batch, frequencies, frames)"""
        x = F.pad(waves, (WINDOW // 2, WINDOW // 2))[:, None]
        even = F.conv1d(x[:, :, :-1:2], self.even, stride=HOP // 2)
        odd = F.conv1d(x[:, :, 1::2], self.odd, stride=HOP // 2)
        lower, upper = paired_power(even + odd), paired_power(even - odd)
        return torch.cat([lower, upper[:, :-1].flip(1)], dim=1)


class Unfolded(nn.Module):
    """A convolution as a matrix product, since only that is fast in int8."""

    def __init__(self, conv: nn.Conv1d) -> None:
        super().__init__()
        [self.kernel], [self.stride] = conv.kernel_size, conv.stride
        self.weight, self.bias = nn.Parameter(conv.weight.mT.flatten(1)), conv.bias

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, frames) -> (batch, width, frames / stride)"""
        kernel, stride = self.kernel, self.stride
        x = F.pad(x.transpose(1, 2), (0, 0, kernel // 2, kernel // 2))
        taps = torch.cat([x[:, k : k + 1 - kernel or None : stride] for k in range(kernel)], dim=2)
        return F.linear(taps, self.weight, self.bias).transpose(1, 2)


class BothWays(nn.Module):
    """Two directions as one node. A lone clip has no padding, and fewer nodes load sooner."""

    def __init__(self, forwards: nn.RNNBase, backwards: nn.RNNBase) -> None:
        super().__init__()
        kind: Any = type(forwards)
        self.both = kind(
            forwards.input_size, forwards.hidden_size, batch_first=True, bidirectional=True
        )
        reversed_weights = {f"{name}_reverse": w for name, w in backwards.state_dict().items()}
        self.both.load_state_dict(forwards.state_dict() | reversed_weights)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(1, frames, width), (1,) -> (1, frames, 2 * hidden)"""
        return cast(Tensor, self.both(x)[0])


class OneClip(nn.Module):
    """(samples,), or a pretrained encoder's (frames, channels) -> each head's (frames, units)"""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, wave: Tensor) -> tuple[Tensor, ...]:
        samples = torch.full((1,), wave.shape[0], dtype=torch.long)  # len() would be traced fixed
        log_probs, _ = self.network(*self.network.features(wave[None], samples))
        return tuple(head[0] for head in log_probs.values())


def export(network: Network, path: Path, *, int8: bool = True) -> None:
    module, front_end = OneClip(copy.deepcopy(network)), network.features
    if isinstance(front_end, Standardiser):
        given, example = "features", torch.zeros(FRAME_RATE, front_end.channels)
    else:
        given, example = "wave", torch.zeros(SAMPLE_RATE)
    graph = trace(module, example, given, list(network.heads))
    if int8:
        quantise(graph, path, lambda node: "/features/" not in node)
    else:
        onnx.save(graph, path)


def export_encoder(pretrained: Pretrained) -> None:
    """Into the user's cache."""
    pretrained.graph.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(pretrained.graph.with_suffix(".lock")):
        if not pretrained.graph.exists():
            encoder = WhisperEncoder.load(pretrained)
            graph = trace(encoder, torch.zeros(SAMPLE_RATE), "wave", ["features"])
            with atomic_write(pretrained.graph) as partial:
                quantise(graph, partial, lambda node: "/layers" in node)


def trace(module: nn.Module, example: Tensor, given: str, outputs: list[str]) -> onnx.ModelProto:
    for part in list(module.cpu().eval().modules()):
        if isinstance(getattr(part, "spectrogram", None), PowerSpectrogram):
            part.spectrogram = ConvSpectrogram()
        if isinstance(part, CNN):
            part.strided = nn.ModuleList(Unfolded(cast(nn.Conv1d, conv)) for conv in part.strided)
        pair = getattr(part, "recurrent", None)
        if pair and isinstance(pair.backwards, nn.RNNBase):
            part.recurrent = BothWays(pair.forwards, pair.backwards)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing; the tests check the graph at many lengths
        torch.onnx.export(
            module,
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=[given],
            output_names=outputs,
            dynamic_axes={
                n: {0: "samples" if n == "wave" else "frames"} for n in (given, *outputs)
            },
            opset_version=17,
            dynamo=False,  # the newer exporter unrolls an LSTM to one fixed length
        )
    return onnx.load_from_string(buffer.getvalue())


def quantise(
    graph: onnx.ModelProto, path: Path, may_round: Callable[[str], bool], also: Sequence[str] = ()
) -> None:
    """Spectrograms stay in floats: their values span too wide a range for 8 bits."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as afterwards:
        logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
        afterwards.callback(logging.disable, logging.NOTSET)
        onnx.save(graph, Path(scratch, "float.onnx"))
        quantize_dynamic(
            Path(scratch, "float.onnx"),
            path,
            op_types_to_quantize=["LSTM", "MatMul", *also],
            nodes_to_exclude=[node.name for node in graph.graph.node if not may_round(node.name)],
            per_channel=True,
            reduce_range=True,  # CPUs without VNNI overflow on full 8-bit products
            weight_type=QuantType.QInt8,
        )
