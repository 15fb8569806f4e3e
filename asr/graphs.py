"""Opening an ONNX graph, to run on the caller's core."""

from pathlib import Path
from typing import Any

from asr.errors import InputError


def open_graph(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the program loaded it before this package
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan memory anew for every length
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception:  # onnxruntime's errors share no narrower base class
        raise InputError(f"{path}: damaged, or not an ONNX graph") from None
