"""The float32 kernels of a transformer layer: normalization and self-attention."""

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, peek, store, vectors
from .._core.simd import LANES, exp, fma, lane_sum, maximum, splat


@kernel
def normalize_rows(x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Layer normalization of rows whose width is a multiple of 16."""
    out, n_vectors = np.empty_like(x), x.shape[1] // LANES
    for first in range(0, len(x) * n_vectors, n_vectors):
        total = squares = splat(0)
        for i in range(n_vectors):
            total += load(x, first + i)
        mean = lane_sum(total) / x.shape[1]
        for i in range(n_vectors):
            deviation = load(x, first + i) - mean
            squares = fma(deviation, deviation, squares)
        scale = 1 / np.sqrt(lane_sum(squares) / x.shape[1] + 1e-5)
        for i in range(n_vectors):
            normalized = (load(x, first + i) - mean) * scale
            store(out, first + i, fma(normalized, load(gain, i), load(bias, i)))
    return out


@kernel
def attend(qkv: np.ndarray, n_heads: int) -> np.ndarray:
    """Self-attention from each token's joined query, key and value, with a query per SIMD lane."""
    n_tokens, width = len(qkv), qkv.shape[1] // 3
    size, n_padded = width // n_heads, n_tokens + -n_tokens % 4
    out = np.empty((n_tokens, width), np.float32)
    keys, values = vectors(n_padded * size // LANES), vectors(n_padded * size // LANES)
    queries, weights, mixed = vectors(size), vectors(n_padded), vectors(size)
    scale = np.float32(size**-0.5)
    for head in range(n_heads):
        for i in range(n_tokens * size // LANES):
            token, part = divmod(i, size // LANES)
            row = (token * 3 * width + head * size) // LANES + part
            store(keys, i, load(qkv, row + width // LANES) * scale)
            store(values, i, load(qkv, row + 2 * width // LANES))
        for first in range(0, n_tokens, LANES):
            n_queries = min(LANES, n_tokens - first)
            for lane in range(n_queries):
                for d in range(size):
                    queries[d, lane] = peek(qkv, (first + lane) * 3 * width + head * size + d)
            _multiply_lanes(keys, size, 1, queries, size, weights)
            peak, total = load(weights, 0), splat(0)
            for token in range(1, n_tokens):
                peak = maximum(peak, load(weights, token))
            for token in range(n_tokens):
                weight = exp(maximum(load(weights, token) - peak, -30))
                store(weights, token, weight)
                total += weight
            _multiply_lanes(values, 1, size, weights, n_tokens, mixed)
            for d in range(size):
                store(mixed, d, load(mixed, d) * (1 / total))
            for lane in range(n_queries):
                target = out[first + lane, head * size :]
                for d in range(size):
                    target[d] = peek(mixed, d * LANES + lane)
    return out


@helper
def _multiply_lanes(
    matrix: np.ndarray,
    row_step: int,
    column_step: int,
    x: np.ndarray,
    n_columns: int,
    out: np.ndarray,
) -> None:
    """``out = matrix @ x[:n_columns]``, where the matrix has these strides, four rows at a time."""
    for row in range(0, len(out), 4):
        s0 = s1 = s2 = s3 = splat(0)
        for column in range(n_columns):
            value, index = load(x, column), row * row_step + column * column_step
            s0 = fma(value, peek(matrix, index), s0)
            s1 = fma(value, peek(matrix, index + row_step), s1)
            s2 = fma(value, peek(matrix, index + 2 * row_step), s2)
            s3 = fma(value, peek(matrix, index + 3 * row_step), s3)
        store(out, row, s0)
        store(out, row + 1, s1)
        store(out, row + 2, s2)
        store(out, row + 3, s3)
