"""A compiled loop, kept as machine code that runs without Numba.

Loading Numba takes longer than transcribing a clip, and a third of the memory. The beam search
starts in every call, so Numba only compiles it, once, to a C function that LLVM alone can load.
"""

import ctypes
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, wraps
from itertools import count
from pathlib import Path
from typing import Any, cast

import llvmlite
import numpy as np

from asr import paths
from asr.compiling import Function, checksum, compiler_lock, load_numba

ENTRY = "entry"  # the C function's name
DIGEST = 32  # bytes of SHA-256 that start a file, so that a half-written one is never run


def standalone(function: Function) -> Function:
    """For a function that returns an integer, makes no array and raises nothing.

    It takes numbers, contiguous arrays and named tuples of them, and may call `compiled` functions.
    """
    version = checksum(function.__module__)

    @wraps(function)
    def call(*arguments: Any) -> int:
        values: list[Any] = []
        layout = tuple(_flatten(argument, values) for argument in arguments)
        with compiler_lock:
            loop, _ = _load(function, version, layout)
        return int(loop(*values))

    return cast(Function, call)


def _flatten(value: Any, values: list[Any]) -> Any:
    """Adds a value's C arguments to `values`, and returns the layout that can put them together."""
    if isinstance(value, tuple):
        return type(value), tuple(_flatten(part, values) for part in value)
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("machine code takes only contiguous arrays")
        values += [value.ctypes.data, *value.shape]
        return np.ndarray, (value.dtype.type, value.ndim)
    values.append(value)
    return (float if isinstance(value, float | np.floating) else int), ()


def _c_types(layout: Any) -> Iterator[str]:
    for kind, parts in layout:
        if kind is np.ndarray:
            yield from ["voidptr", *["int64"] * parts[1]]
        else:
            yield from {int: ["int64"], float: ["float64"]}.get(kind) or _c_types(parts)


@cache
def _load(function: Any, version: int, layout: Any) -> tuple[Any, Any]:
    """The C function, and the engine that must live as long as it does."""
    import llvmlite.binding as llvm  # by now the network has work for the other cores

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # For any CPU of this kind, since the nodes of a cluster share their files.
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    facts = (version, layout, machine.triple, llvmlite.__version__)
    name = f"{function.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.code"
    beside = Path(sys.modules[function.__module__].__file__ or "").with_name("__pycache__")
    folders = [os.environ.get("NUMBA_CACHE_DIR") or beside, paths.cache()]
    files = [Path(folder, name) for folder in folders]
    code = _read(files) or _write(files, _compile(function, layout, machine))

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types = {"voidptr": ctypes.c_void_p, "int64": ctypes.c_int64, "float64": ctypes.c_double}
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *(types[each] for each in _c_types(layout)))
    return signature(engine.get_function_address(ENTRY)), engine


def _compile(function: Any, layout: Any, machine: Any) -> bytes:
    import llvmlite.binding as llvm

    numba, numbers = load_numba(), count()
    options = {"_nrt": False, "error_model": "numpy"}  # no allocator, and no division errors
    scope = {"loop": numba.njit(**options)(function), "carray": numba.carray, "np": np}

    def rebuilt(kind: type, parts: Any) -> str:
        """The expression that undoes `_flatten`."""
        if kind is np.ndarray:
            data, *shape = (f"c{next(numbers)}" for _ in range(1 + parts[1]))
            return f"carray({data}, ({', '.join(shape)},), np.{parts[0].__name__})"
        if kind in (int, float):
            return f"c{next(numbers)}"
        scope[kind.__name__] = kind
        return f"{kind.__name__}({', '.join(rebuilt(*part) for part in parts)})"

    arguments = ", ".join(rebuilt(*each) for each in layout)
    types = [getattr(numba.types, each) for each in _c_types(layout)]
    entry = eval(
        f"lambda {', '.join(f'c{n}' for n in range(len(types)))}: loop({arguments})", scope
    )
    made = numba.cfunc(numba.int64(*types))(entry)

    # With one way in, the optimiser sees that nothing raises, and drops the calls back to Numba.
    module = llvm.parse_assembly(made.inspect_llvm())
    for each in module.functions:
        if each.name == made.native_name:
            each.name = ENTRY
        elif not each.is_declaration:
            each.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    assert not [each.name for each in module.functions if each.name.startswith(("numba", "NRT"))]
    return bytes(machine.emit_object(module))


def _read(files: list[Path]) -> bytes | None:
    for file in files:
        with suppress(OSError):
            data = file.read_bytes()
            if data[:DIGEST] == hashlib.sha256(data[DIGEST:]).digest():
                return data[DIGEST:]
    return None


def _write(files: list[Path], code: bytes) -> bytes:
    """To the first that can be written, if any."""
    for file in files:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(hashlib.sha256(code).digest() + code)
            break
    return code
