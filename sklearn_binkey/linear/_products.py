"""Products of a packed binary matrix with real ones, a byte at a time through lookup tables."""

import numpy as np

from .._core.jit import kernel
from .._core.memory import aligned, load, peek, store, vectors
from .._core.simd import LANES, splat


def to_lanes(values: np.ndarray) -> np.ndarray:
    """An (n, k) matrix as float32 of shape (n_groups, n, 16), padded with zero columns."""
    padded = np.pad(values.astype(np.float32), ((0, 0), (0, -values.shape[1] % LANES)))
    return aligned(padded.reshape(len(values), -1, LANES).transpose(1, 0, 2))


def from_lanes(lanes: np.ndarray, n_columns: int) -> np.ndarray:
    """The inverse of `to_lanes`, in float64."""
    return lanes.transpose(1, 0, 2).reshape(lanes.shape[1], -1)[:, :n_columns].astype(np.float64)


class BitMatrix:
    """An (n_rows, 64 * n_words) matrix of zeros and ones. Products are summed in float32.

    Matrices with a row per bit are large, so they stay in the layout of `to_lanes`.
    """

    def __init__(self, words: np.ndarray) -> None:
        self._bytes = np.ascontiguousarray(words.T).view(np.uint8)  # (n_words, 8 * n_rows)

    def multiply(self, lanes: np.ndarray, n_columns: int) -> np.ndarray:
        return from_lanes(np.array([_multiply(self._bytes, group) for group in lanes]), n_columns)

    def add_transposed_product(self, values: np.ndarray, lanes: np.ndarray) -> None:
        """``lanes += self.T @ values``."""
        for group, out in zip(to_lanes(values), lanes):
            _add_transposed_product(self._bytes, group, out)


@kernel
def _multiply(packed_bytes: np.ndarray, values: np.ndarray) -> np.ndarray:
    n_rows = packed_bytes.shape[1] // 8
    table, out = vectors(256), vectors(n_rows)
    for byte in range(8 * len(packed_bytes)):
        for bit in range(8):  # table[b] is the sum of the values that the bits of b select
            value = load(values, 8 * byte + bit)
            for b in range(1 << bit):
                store(table, (1 << bit) + b, load(table, b) + value)
        first = byte // 8 * 8 * n_rows + byte % 8
        for row in range(n_rows):
            store(out, row, load(out, row) + load(table, peek(packed_bytes, first + 8 * row)))
    return out


@kernel
def _add_transposed_product(packed_bytes: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    n_rows, table = packed_bytes.shape[1] // 8, vectors(256)
    for byte in range(8 * len(packed_bytes)):
        first = byte // 8 * 8 * n_rows + byte % 8
        for row in range(n_rows):  # table[b] is the sum over the rows whose byte is b
            b = peek(packed_bytes, first + 8 * row)
            store(table, b, load(table, b) + load(values, row))
        for bit in range(7, -1, -1):  # read off the top bit, and fold the table in half
            total = splat(0)
            for b in range(1 << bit):
                upper = load(table, (1 << bit) + b)
                store(table, b, load(table, b) + upper)
                store(table, (1 << bit) + b, splat(0))
                total += upper
            store(out, 8 * byte + bit, load(out, 8 * byte + bit) + total)
