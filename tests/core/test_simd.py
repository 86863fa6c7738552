import numba
import numpy as np
import pytest

from sklearn_binkey._core import memory, simd


@numba.njit
def map_vectors(function, values):
    out = np.empty_like(values)
    for row in range(len(values) // simd.LANES):
        memory.store(out, row, function(memory.load(values, row)))
    return out


@pytest.mark.parametrize(
    ("function", "reference", "values"),
    [
        (lambda x: simd.log(x), np.log, np.geomspace(1e-37, 1e37, 1600)),
        (lambda x: simd.exp(x), np.exp, np.linspace(-86, 86, 1600)),
        (
            lambda x: simd.where((x > 0) & (x <= 2), simd.sqrt(x), 1 / (x - 9)),
            lambda x: np.where((x > 0) & (x <= 2), np.sqrt(abs(x)), 1 / (x - 9)),
            np.linspace(-3, 3, 160),
        ),
    ],
    ids=["log", "exp", "masks"],
)
def test_lanewise_functions_match_numpy(function, reference, values):
    values = values.astype(np.float32)
    result = map_vectors(numba.njit(function), values)
    np.testing.assert_allclose(result, reference(values.astype(float)), rtol=1e-5)


def test_aligned_copies_start_on_a_cache_line(rng):
    for n in range(1, 30):
        values = rng.random((n, 3), np.float32)
        copy = memory.aligned(values)
        assert copy.ctypes.data % 64 == 0
        np.testing.assert_array_equal(copy, values)
