"""Linear layers in int8, with a scale per row of activations and per output, or in float32."""

from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, store, store_bytes, vectors
from .._core.simd import LANES, fma, lane_max, lane_sum, maximum, minimum, splat
from ._int8_tile import BLOCK, PANEL, TILE_COLUMNS, TILE_ROWS, multiply_tile, pack_weights

# The inputs of a block that share a 16-bit accumulator have at most this norm, and so do their
# weights. Rounding adds at most sqrt(32) / 2, so by Cauchy-Schwarz the sum is below 181² < 2¹⁵.
MAX_NORM = 178
OUTPUT_MULTIPLE = 64  # the widest tile
# What is done with a layer's output y, given the array `out`.
ASSIGN, GELU, ADD = range(3)  # out = y, out = gelu(y), out += y


class FloatLinear(NamedTuple):
    weights: np.ndarray  # (n_inputs, n_outputs)
    bias: np.ndarray

    def apply(self, x: np.ndarray, mode: int = ASSIGN, out: np.ndarray | None = None) -> np.ndarray:
        y = x @ self.weights + self.bias
        if mode == GELU:
            _apply_gelu(y)
        return y if out is None else np.add(out, y, out=out)


class Int8Linear(NamedTuple):
    weights: np.ndarray  # from `pack_weights`
    scales: np.ndarray
    bias: np.ndarray

    def apply(self, x: np.ndarray, mode: int = ASSIGN, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty((len(x), len(self.bias)), np.float32) if out is None else out
        _multiply(*quantize_rows(rotate_rows(x)), self.weights, self.scales, self.bias, mode, out)
        return out


type Linear = FloatLinear | Int8Linear


def make_linear(weights: np.ndarray, bias: np.ndarray, *, quantize: bool) -> Linear:
    """A layer from (n_outputs, n_inputs) weights. Both sizes are multiples of 64."""
    if not quantize:
        return FloatLinear(np.ascontiguousarray(weights.T, np.float32), bias.astype(np.float32))
    integers, scales = quantize_weights(rotate_rows(np.ascontiguousarray(weights, np.float32)))
    return Int8Linear(pack_weights(integers), scales, bias.astype(np.float32))


@kernel
def rotate_rows(x: np.ndarray) -> np.ndarray:
    """An orthogonal mix of each row's eighths, which leaves the product of two rows unchanged.

    It spreads outliers, which would otherwise set the scale, and lowers the error by about a third.
    """
    out, n_vectors = np.empty_like(x), x.shape[1] // LANES
    for first in range(0, len(x) * n_vectors, n_vectors):
        source, span = x, n_vectors
        while span % 2 == 0 and span > n_vectors // 8:
            span //= 2
            for group in range(first, first + n_vectors, 2 * span):
                for i in range(group, group + span):
                    a, b = load(source, i) * 0.70710678, load(source, i + span) * 0.70710678
                    store(out, i, a + b)
                    store(out, i + span, a - b)
            source = out
    return out


def quantize_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights, and each output's scale."""
    even, odd = weights[:, ::2], weights[:, 1::2]
    squares = (even * even + odd * odd).reshape(len(weights), -1, BLOCK // 4, 2)
    norms = np.sqrt(np.einsum("obsh->obh", squares).max(axis=(1, 2)))
    # AVX2 saturates the sum of two products, so two weights times 255 must also fit 16 bits.
    scales = np.maximum(norms / MAX_NORM, (abs(even) + abs(odd)).max(axis=1) / 127) + 1e-30
    return np.rint(weights / scales[:, None]).astype(np.int8), scales.astype(np.float32)


@kernel
def quantize_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bytes in the layout of `multiply_tile`, and each row's scale."""
    n_tiles, n_blocks, n_vectors = -(-len(x) // TILE_ROWS), x.shape[1] // BLOCK, BLOCK // LANES
    quantized = np.empty((n_tiles, n_blocks, TILE_ROWS, BLOCK), np.uint8)
    scales, mask = np.empty(len(x), np.float32), vectors(1)
    for lane in range(LANES):
        mask[0, lane] = lane % 4 < 2  # the lanes of one of a block's two accumulators
    for row in range(len(x)):
        peak, max_square = splat(0), np.float32(0)
        for block in range(row * n_blocks, (row + 1) * n_blocks):
            squares = splat(0)
            for i in range(n_vectors):
                value = load(x, block * n_vectors + i)
                squares, peak = fma(value, value, squares), maximum(peak, value * value)
            half = lane_sum(squares * load(mask, 0))
            max_square = max(max_square, max(half, lane_sum(squares) - half))
        scales[row] = max(np.sqrt(max_square) / MAX_NORM, np.sqrt(lane_max(peak)) / 127) + 1e-30
        gain = 1 / scales[row]
        for block in range(n_blocks):
            first = (
                (row // TILE_ROWS * n_blocks + block) * TILE_ROWS + row % TILE_ROWS
            ) * n_vectors
            for i in range(n_vectors):
                value = load(x, (row * n_blocks + block) * n_vectors + i)
                store_bytes(quantized, first + i, fma(value, gain, 128.5))
    return quantized, scales


@kernel
def _multiply(
    x: np.ndarray,
    x_scales: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    bias: np.ndarray,
    mode: int,
    out: np.ndarray,
) -> None:
    n_vectors, stride = TILE_COLUMNS // LANES, out.shape[1] // LANES
    products = vectors(TILE_ROWS * n_vectors)
    for panel in range(0, len(weights), TILE_COLUMNS // PANEL):
        for tile in range(len(x)):
            multiply_tile(x, tile, weights, panel, products)
            for i in range(min(TILE_ROWS, len(out) - tile * TILE_ROWS)):
                row = tile * TILE_ROWS + i
                for v in range(n_vectors):
                    scale, index = load(scales, panel + v) * x_scales[row], row * stride + panel + v
                    y = fma(load(products, i * n_vectors + v), scale, load(bias, panel + v))
                    store(out, index, y + load(out, index) if mode == ADD else y)
    if mode == GELU:
        _apply_gelu(out)


@kernel
def _apply_gelu(x: np.ndarray) -> None:
    for row in range(x.size // LANES):
        store(x, row, _compute_gelu(load(x, row)))


@helper
def _compute_gelu(x: object) -> object:
    """``x * Phi(x)``, with formula 7.1.28 of Abramowitz and Stegun for erf, good to 3e-7."""
    magnitude = maximum(x, 0 - x)  # type: ignore[operator]
    z = minimum(magnitude * 0.70710678, 5)
    series = fma(fma(fma(z, 0.0000430638, 0.0002765672), z, 0.0001520143), z, 0.0092705272)
    power = fma(fma(fma(series, z, 0.0422820123), z, 0.0705230784), z, 1)
    for _ in range(4):
        power = power * power
    return maximum(x, 0) - magnitude * 0.5 / power
