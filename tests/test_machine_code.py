"""Loops that are kept as machine code, and run without Numba."""

import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asr import machine_code
from asr.machine_code import standalone


class Line(NamedTuple):
    slope: float
    offsets: np.ndarray


def draw(line, steps, out):
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = line.slope * steps * column + line.offsets[row]
    return out.size


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine_code, "checksum", lambda module: 0)  # this file is not in the package
        patch.setenv("NUMBA_CACHE_DIR", str(folder := tmp_path_factory.mktemp("code")))
        yield folder


@settings(deadline=None)
@given(st.floats(-9, 9), st.integers(-(2**40), 2**40), st.integers(0, 4), st.integers(0, 4))
def test_machine_code_computes_what_python_does(slope, steps, rows, columns):
    line = Line(slope, np.arange(rows, dtype=np.int16))
    ours, expected = np.zeros((2, rows, columns))
    assert standalone(draw)(line, steps, ours) == draw(line, steps, expected)
    np.testing.assert_allclose(ours, expected)


def test_other_element_types_get_code_of_their_own():
    for dtype in (np.int16, np.float32):
        out = np.zeros((2, 1))
        standalone(draw)(Line(1.0, np.array([3, 5], dtype)), 1, out)
        assert out.tolist() == [[3], [5]]


def test_an_array_with_gaps_is_refused():
    with pytest.raises(ValueError, match="contiguous"):
        standalone(draw)(Line(1.0, np.zeros(2, np.int16)), 1, np.zeros((2, 4))[:, ::2])


def test_stored_code_needs_no_numba_and_a_damaged_file_is_made_again(own_cache, monkeypatch):
    def run():
        machine_code._load.cache_clear()
        return standalone(draw)(Line(1.0, np.zeros(2, np.int16)), 1, np.zeros((2, 3)))

    run()
    for file in own_cache.glob("*.code"):
        file.write_bytes(file.read_bytes()[:200])
    assert run() == 6
    monkeypatch.setattr(machine_code, "load_numba", lambda: sys.exit("it compiled again"))
    assert run() == 6


def test_code_that_was_edited_since_its_import_is_not_stored_as_the_new(monkeypatch):
    def answer(x):
        return x + 1

    old = standalone(answer)
    monkeypatch.setattr(machine_code, "checksum", lambda module: 1)  # the file is saved
    assert old(0) == 1

    def answer(x):
        return x + 1000

    assert standalone(answer)(0) == 1000
