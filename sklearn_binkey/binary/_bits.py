"""Packed bits: selection from counts, packing, and the Jaccard similarity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .._core.parallel import count_workers, run_tasks, split_range, stack_blocks
from ._intersections import count_common_bits


def count_top_bits(n_bits: int, density: float) -> int:
    return max(1, round(density * n_bits))


def select_top_bits(counts: np.ndarray, density: float) -> np.ndarray:
    """Set each row's ``density`` fraction of bits with the highest counts.

    A bit with no count stays 0, and ties go to the lower index.
    """
    bits = counts > 0
    k = count_top_bits(counts.shape[1], density)
    for row in np.flatnonzero(np.count_nonzero(bits, axis=1) > k):
        values = counts[row]
        threshold = np.partition(values, -k)[-k]
        bits[row] = values > threshold
        bits[row, np.flatnonzero(values == threshold)[: k - np.count_nonzero(bits[row])]] = True
    return bits.view(np.uint8)


def is_binary(X: np.ndarray) -> bool:
    if X.dtype.kind in "bu":
        return X.dtype.kind == "b" or X.max(initial=0) <= 1
    return all(((X[part] == 0) | (X[part] == 1)).all() for part in split_rows(X))


def split_rows(X: np.ndarray, n_values: int = 1 << 18) -> list[slice]:
    """Slices of rows that keep temporary arrays small."""
    return split_range(X.shape[0], max(1, n_values // max(X.shape[1], 1)))


def pack(bits: np.ndarray) -> np.ndarray:
    """Rows of zeros and ones as rows of 64-bit words."""
    packed = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    for part in split_rows(bits):
        block = bits[part] if bits.dtype.kind in "bu" else bits[part] != 0
        packed[part, : -(-bits.shape[1] // 8)] = np.packbits(block, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: np.ndarray, n_bits: int) -> np.ndarray:
    """The inverse of `pack`."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=n_bits, bitorder="little")


@dataclass(frozen=True, eq=False)
class PackedBits:
    """Fingerprints in an eighth of the memory. NumPy reads it as rows of zeros and ones."""

    words: np.ndarray
    n_bits: int

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return unpack(self.words, self.n_bits).astype(dtype or np.uint8, copy=False)


def count_set_bits(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int32)


def jaccard(a: np.ndarray, b: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """The Jaccard similarity of every row of ``a`` with every row of ``b``, both packed."""
    parts = split_range(len(a), max(64, min(256, len(a) // count_workers(n_jobs))))
    b_sizes = count_set_bits(b)
    return stack_blocks(
        run_tasks(_compute_jaccard_block, [(a[part], b, b_sizes) for part in parts], n_jobs), len(a)
    )


def _compute_jaccard_block(a: np.ndarray, b: np.ndarray, b_sizes: np.ndarray) -> np.ndarray:
    return compute_jaccard_from_counts(count_common_bits(a, b), count_set_bits(a), b_sizes)


def compute_jaccard_from_counts(
    intersections: np.ndarray, a_sizes: np.ndarray, b_sizes: np.ndarray
) -> np.ndarray:
    unions = a_sizes[:, None] + b_sizes
    unions -= intersections
    return intersections / np.maximum(unions, 1, out=unions)
