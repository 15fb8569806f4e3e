"""Time and memory of each kind of encoder block, against the length of the audio."""

import time

import torch
from matplotlib.figure import Figure
from torch.profiler import ProfilerActivity, profile

from asr.config import CELLS, FRAME_RATE, ModelConfig
from asr.figures import LINES, save_figure
from asr.model.network import Network
from benchmarks.common import Setup

SECONDS = (2, 4, 8, 16, 32, 64, 128)


@torch.inference_mode()
def _measure(block: torch.nn.Module, seconds: int) -> tuple[float, float]:
    """Milliseconds, and the most megabytes that torch holds at once."""
    frames = seconds * FRAME_RATE
    inputs, times = (torch.randn(1, frames, ModelConfig.width), torch.tensor([frames])), []
    for _ in range(4):
        started = time.thread_time()
        block(*inputs)
        times.append(time.thread_time() - started)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        block(*inputs)
    events = sorted(profiler.events() or (), key=lambda event: event.time_range.start)
    held = torch.tensor([event.self_cpu_memory_usage for event in events]).cumsum(0)
    return 1000 * min(times), float(held.max()) / 1e6


def cost(setup: Setup) -> None:
    """One bidirectional block of the default size, on one core."""
    threads, figure = torch.get_num_threads(), Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    torch.set_num_threads(1)
    for cell, style in zip(("attention", "state-space", "lstm"), LINES[2:], strict=False):
        block = Network(ModelConfig(cell=cell, layers=1), {}).encoder[0].eval()
        times, sizes = zip(*(_measure(block, seconds) for seconds in SECONDS), strict=True)
        left.loglog(SECONDS, times, marker=".", label=CELLS[cell], **style)
        right.loglog(SECONDS, sizes, marker=".", **style)
        costs = zip(SECONDS, times, sizes, strict=True)
        print(f"{cell:12}", "; ".join(f"{s} s: {ms:.1f} ms, {mb:.0f} MB" for s, ms, mb in costs))
    torch.set_num_threads(threads)
    for axes, name in ((left, "time (ms)"), (right, "peak memory (MB)")):
        axes.set(xlabel="length of the audio (s)", ylabel=name)
        axes.set_xticks(SECONDS, map(str, SECONDS))
        axes.grid(alpha=0.3)
    left.legend()
    if setup.picture:
        save_figure(figure, setup.picture)
