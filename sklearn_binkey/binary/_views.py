"""Views of a frame: smoothed values, deltas and local deviations of each dimension."""

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, peek, poke, store, vectors, zeros
from .._core.simd import LANES, Vector, splat, sqrt

VIEWS: tuple[str, ...] = ("value", "centred", "delta", "slope", "trend", "spread")
_RADIUS = 10  # of the local mean and of the spread, so a view reads twice as far
_RING = 64  # frames in the ring buffers


@kernel
def compute_mean_frame(frames: np.ndarray) -> np.ndarray:
    """The mean of the frames, summed in float64, and padded to whole vectors."""
    n_dims = frames.shape[1]
    totals, mean = zeros((n_dims,), np.float64), zeros((n_dims + -n_dims % LANES,), np.float32)
    for t in range(len(frames)):
        for d in range(n_dims):
            poke(totals, d, peek(totals, d) + peek(frames, t * n_dims + d))
    for d in range(n_dims):
        poke(mean, d, peek(totals, d) / len(frames))
    return mean


@kernel
def compute_views(
    frames: np.ndarray, mean: np.ndarray, indices: np.ndarray, views: np.ndarray, out: np.ndarray
) -> None:
    """Fill the leading rows of ``out`` with the views of the frames at the increasing ``indices``.

    ``out`` is (n_rows, len(views), n_dims padded to whole vectors), ``mean`` is that of all the
    frames with the same padding, and ``views`` index VIEWS. The first and last frames repeat.
    """
    n_dims, width = frames.shape[1], out.shape[2] // LANES
    x, residuals, values = vectors(width * _RING), vectors(width * _RING), vectors(len(VIEWS))
    next_frame = next_residual = -2 * _RADIUS
    for row in range(len(indices)):
        t = peek(indices, row)
        for u in range(max(next_frame, t - 2 * _RADIUS), t + 2 * _RADIUS + 1):
            first, slot = min(max(u, 0), len(frames) - 1) * n_dims, (u & _RING - 1) * width * LANES
            for d in range(n_dims):
                poke(x, slot + d, peek(frames, first + d) - peek(mean, d))
        for u in range(max(next_residual, t - _RADIUS), t + _RADIUS + 1):
            for v in range(width):
                slot = (u & _RING - 1) * width + v
                deviation = load(x, slot) - _compute_window_mean(x, width, v, u, _RADIUS)
                store(residuals, slot, deviation * deviation)
        next_frame, next_residual = t + 2 * _RADIUS + 1, t + _RADIUS + 1
        for v in range(width):
            smooth = _compute_window_mean(x, width, v, t, 1)
            store(values, 0, smooth + load(mean, v))
            store(values, 1, smooth)
            store(values, 2, _compute_change(x, width, v, t, 1, 1))
            store(values, 3, _compute_change(x, width, v, t, 4, 3))
            store(values, 4, _compute_change(x, width, v, t, 10, 7))
            store(values, 5, sqrt(_compute_window_mean(residuals, width, v, t, _RADIUS)))
            for i in range(len(views)):
                store(out, (row * len(views) + i) * width + v, load(values, peek(views, i)))


@helper
def _compute_change(x: np.ndarray, width: int, v: int, t: int, gap: int, radius: int) -> Vector:
    later = _compute_window_mean(x, width, v, t + gap, radius)
    return later - _compute_window_mean(x, width, v, t - gap, radius)


@helper
def _compute_window_mean(x: np.ndarray, width: int, v: int, t: int, radius: int) -> Vector:
    total = splat(0)
    for offset in range(-radius, radius + 1):
        total += load(x, (t + offset & _RING - 1) * width + v)
    return total * (1 / (2 * radius + 1))
