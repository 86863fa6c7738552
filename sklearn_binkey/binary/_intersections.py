"""The sizes of the intersections of packed fingerprints, by the fastest kernel for their shapes."""

import numpy as np

from .._core.jit import kernel
from .._core.memory import peek, poke, zeros
from .._core.simd import count_ones

_CACHED_WORDS = 1 << 15  # of the right-hand side, so that they stay in the second-level cache
_N_STREAMS = 4


def count_common_bits(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``popcount(a[i] & b[j])`` for all i and j, as int32."""
    if len(a) < 3 and len(b) > 1024:
        return np.array([_count_with_row(b, row) for row in a])
    return _count_by_tiles(a, b)


@kernel
def _count_by_tiles(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    n_words, last_a, last_b = a.shape[1], len(a) - 1, len(b) - 1
    intersections = zeros((len(a), len(b)), np.int32)
    step = max(2, _CACHED_WORDS // n_words // 2 * 2)
    for first in range(0, len(b), step):
        # Tiles of 4 x 2 share their loads. At an edge a tile repeats the last row.
        for i0 in range(0, len(a), 4):
            i1, i2, i3 = min(i0 + 1, last_a), min(i0 + 2, last_a), min(i0 + 3, last_a)
            for j0 in range(first, min(first + step, len(b)), 2):
                j1 = min(j0 + 1, last_b)
                c00 = c01 = c10 = c11 = c20 = c21 = c30 = c31 = 0
                for w in range(n_words):
                    a0, a1 = peek(a, i0 * n_words + w), peek(a, i1 * n_words + w)
                    a2, a3 = peek(a, i2 * n_words + w), peek(a, i3 * n_words + w)
                    b0, b1 = peek(b, j0 * n_words + w), peek(b, j1 * n_words + w)
                    c00, c01 = c00 + count_ones(a0 & b0), c01 + count_ones(a0 & b1)
                    c10, c11 = c10 + count_ones(a1 & b0), c11 + count_ones(a1 & b1)
                    c20, c21 = c20 + count_ones(a2 & b0), c21 + count_ones(a2 & b1)
                    c30, c31 = c30 + count_ones(a3 & b0), c31 + count_ones(a3 & b1)
                for i, left, right in (
                    (i0, c00, c01),
                    (i1, c10, c11),
                    (i2, c20, c21),
                    (i3, c30, c31),
                ):
                    poke(intersections, i * len(b) + j0, left)
                    poke(intersections, i * len(b) + j1, right)
    return intersections


@kernel
def _count_with_row(rows: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Memory limits this scan, and delivers several distant streams faster than a single one."""
    intersections, n_words = zeros((len(rows),), np.int32), rows.shape[1]
    step, last = -(-len(rows) // _N_STREAMS), len(rows) - 1
    for i0 in range(step):
        i1, i2, i3 = min(i0 + step, last), min(i0 + 2 * step, last), min(i0 + 3 * step, last)
        c0 = c1 = c2 = c3 = 0
        for w in range(n_words):
            word = peek(row, w)
            c0 += count_ones(peek(rows, i0 * n_words + w) & word)
            c1 += count_ones(peek(rows, i1 * n_words + w) & word)
            c2 += count_ones(peek(rows, i2 * n_words + w) & word)
            c3 += count_ones(peek(rows, i3 * n_words + w) & word)
        for i, count in ((i0, c0), (i1, c1), (i2, c2), (i3, c3)):
            poke(intersections, i, count)
    return intersections
