"""Framing and spectra, shared by all front ends.

Kernels process blocks of 16 consecutive frames, held as (n_values, 16) arrays with one frame per
SIMD lane. A block stays in the first-level cache from its samples to its features, which is why
the FFT is written here and not called from SciPy.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, load_columns, load_part, peek, poke, store, store_part
from .._core.simd import LANES, N_PARTS, Vector, fma, log, maximum, splat

type _Complex = tuple[Vector, Vector]

_CACHED_ROWS = 256  # of an FFT, which fit the first-level cache


class FFTPlan(NamedTuple):
    cos: np.ndarray  # of 2 pi k / size, for k up to size / 2
    sin: np.ndarray
    bit_reversed_rows: np.ndarray  # the row of the half-size transform's k-th output


@cache
def make_fft_plan(size: int) -> FFTPlan:
    """Tables for real transforms of ``size`` points, a power of two."""
    half = size // 2
    angle = 2 * np.pi * np.arange(half + 1) / size
    bit_reversed_rows = [
        2 * int(f"{k % half:0{half.bit_length() - 1}b}"[::-1], 2) for k in range(half + 1)
    ]
    return FFTPlan(
        np.cos(angle, dtype="f8").astype("f4"),
        np.sin(angle).astype("f4"),
        np.array(bit_reversed_rows),
    )


def get_fft_size(n_samples: int) -> int:
    return 1 << (n_samples - 1).bit_length()


class Projection(NamedTuple):
    """A matrix with the span of each row's non-zero entries."""

    matrix: np.ndarray
    first: np.ndarray
    last: np.ndarray


def make_projection(matrix: np.ndarray) -> Projection:
    is_nonzero = matrix != 0
    last = matrix.shape[1] - is_nonzero[:, ::-1].argmax(axis=1)
    return Projection(np.ascontiguousarray(matrix, np.float32), is_nonzero.argmax(axis=1), last)


def count_frames(n_samples: int, length: int, hop: int) -> int:
    """Enough frames to cover every sample."""
    return 1 + max(0, -((length - n_samples) // hop))


@helper
def cut_frames(waveform: np.ndarray, start: int, hop: int, samples: np.ndarray) -> None:
    """Fill lane i of ``samples`` from ``waveform[start + i * hop:]``, zero-padded."""
    n_rows, last_start = len(samples), start + (LANES - 1) * hop
    # In these rows every lane is inside the waveform.
    first = min(max(0, -start), n_rows)
    last = first + max(0, min(n_rows, len(waveform) - last_start) - first) // 4 * 4
    for row in range(first, last, 4):
        a, b, c, d = load_columns(waveform, start + row, hop)
        store(samples, row, a)
        store(samples, row + 1, b)
        store(samples, row + 2, c)
        store(samples, row + 3, d)
    for i in range(n_rows - last + first):
        row = i if i < first else i + last - first
        store(samples, row, splat(0))
        for lane in range(LANES):
            index = start + lane * hop + row
            if 0 <= index < len(waveform):
                poke(samples, row * LANES + lane, peek(waveform, index))


@helper
def pre_emphasize(waveform: np.ndarray, coefficient: float) -> None:
    """``waveform[t] -= coefficient * waveform[t - 1]``, in place."""
    previous = np.float32(0)
    for t in range(len(waveform)):
        waveform[t], previous = waveform[t] - np.float32(coefficient) * previous, waveform[t]


@helper
def compute_power_spectrum(
    samples: np.ndarray, window: np.ndarray, plan: FFTPlan, scratch: np.ndarray, power: np.ndarray
) -> None:
    """``|FFT|²`` of the windowed samples, padded with zeros to the length of ``scratch``."""
    for row in range(len(window)):
        store(scratch, row, load(samples, row) * window[row])
    for row in range(len(window), len(scratch)):
        store(scratch, row, splat(0))
    real_fft(scratch, plan, power, np.bool_(True))


@helper
def real_fft(scratch: np.ndarray, plan: FFTPlan, out: np.ndarray, squared: bool) -> None:
    """The first ``len(out)`` bins of the FFT of ``scratch``: ``|X|²``, or else the real part.

    Even and odd samples form one complex signal of half the size. ``scratch`` is overwritten.
    """
    size = len(scratch)
    # Two radix-2 stages at a time, and depth first, so that later stages run in the cache.
    for chunk in range(0, size, _CACHED_ROWS):
        gap, stride, stop = size // 4, 2, min(chunk + _CACHED_ROWS, size)
        while gap >= 2:
            for group in range(chunk + -chunk % (4 * gap), stop, 4 * gap):
                for j in range(gap // 2):
                    k, step = j * stride, N_PARTS * gap
                    first, second = _get_twiddle(plan, k), _get_twiddle(plan, k + size // 4)
                    third = _get_twiddle(plan, 2 * k)
                    for part in range(N_PARTS):
                        a = N_PARTS * (group + 2 * j) + part
                        b, c, d = a + step, a + 2 * step, a + 3 * step
                        xa, xc = _apply_butterfly(
                            _load_pair(scratch, a), _load_pair(scratch, c), first
                        )
                        xb, xd = _apply_butterfly(
                            _load_pair(scratch, b), _load_pair(scratch, d), second
                        )
                        _store_pairs(scratch, a, b, _apply_butterfly(xa, xb, third))
                        _store_pairs(scratch, c, d, _apply_butterfly(xc, xd, third))
            gap, stride = gap // 4, stride * 4
        if gap == 1:  # the number of stages is odd, and the last has no twiddle factors
            for group in range(chunk, stop, 4):
                for row in range(group, group + 2):
                    x, y = load(scratch, row), load(scratch, row + 2)
                    store(scratch, row, x + y)
                    store(scratch, row + 2, x - y)
    for k in range(len(out)):
        a, b = peek(plan.bit_reversed_rows, k), peek(plan.bit_reversed_rows, size // 2 - k)
        ar, ai = load(scratch, a), load(scratch, a + 1)
        br, bi = load(scratch, b), load(scratch, b + 1)
        cos, sin = peek(plan.cos, k), peek(plan.sin, k)
        real = fma(ai + bi, cos, fma(br - ar, sin, ar + br)) * 0.5
        if squared:
            imaginary = fma(br - ar, cos, fma(ai + bi, -sin, ai - bi)) * 0.5
            real = fma(real, real, imaginary * imaginary)
        store(out, k, real)


@helper
def _get_twiddle(plan: FFTPlan, k: int) -> tuple[float, float]:
    return peek(plan.cos, k), peek(plan.sin, k)


@helper
def _load_pair(scratch: np.ndarray, index: int) -> _Complex:
    return load_part(scratch, index), load_part(scratch, index + N_PARTS)


@helper
def _store_pairs(scratch: np.ndarray, a: int, b: int, pairs: tuple[_Complex, _Complex]) -> None:
    store_part(scratch, a, pairs[0][0])
    store_part(scratch, a + N_PARTS, pairs[0][1])
    store_part(scratch, b, pairs[1][0])
    store_part(scratch, b + N_PARTS, pairs[1][1])


@helper
def _apply_butterfly(
    a: _Complex, b: _Complex, twiddle: tuple[float, float]
) -> tuple[_Complex, _Complex]:
    """``a + b``, and ``(a - b) * (cos - i sin)``."""
    (cos, sin), real, imaginary = twiddle, a[0] - b[0], a[1] - b[1]
    rotated = fma(real, cos, imaginary * sin), fma(real * -1, sin, imaginary * cos)
    return (a[0] + b[0], a[1] + b[1]), rotated


@helper
def project(projection: Projection, block: np.ndarray, out: np.ndarray) -> None:
    """``out = projection.matrix @ block``."""
    width = projection.matrix.shape[1]
    for row in range(len(projection.first)):
        total = splat(0)
        for column in range(projection.first[row], projection.last[row]):
            total = fma(load(block, column), peek(projection.matrix, row * width + column), total)
        store(out, row, total)


@helper
def apply_floored_log(block: np.ndarray, floor: float) -> None:
    for row in range(len(block)):
        store(block, row, log(maximum(load(block, row), floor)))


@helper
def write_frames(block: np.ndarray, frames: np.ndarray, first: int) -> None:
    """Copy a block to the leading columns of ``frames[first:]``."""
    for lane in range(min(LANES, len(frames) - first)):
        frame = frames[first + lane]
        for row in range(len(block)):
            frame[row] = block[row, lane]


@helper
def write_deltas(frames: np.ndarray, first: int, width: int) -> None:
    """Fill the ``width`` columns after ``first:first + width`` with their slope over ±2 frames."""
    last, stride = len(frames) - 1, frames.shape[1]
    for t in range(len(frames)):
        back2, back1 = max(t - 2, 0) * stride + first, max(t - 1, 0) * stride + first
        next1, next2 = min(t + 1, last) * stride + first, min(t + 2, last) * stride + first
        slope = frames[t, first + width :]
        for d in range(width):
            near = peek(frames, next1 + d) - peek(frames, back1 + d)
            far = peek(frames, next2 + d) - peek(frames, back2 + d)
            slope[d] = (near + far + far) * np.float32(0.1)


@kernel
def append_deltas(tracks: np.ndarray, n_orders: int) -> np.ndarray:
    """Frames from (n_dims, n_frames) tracks, followed by their deltas of each order."""
    frames = np.empty((tracks.shape[1], (1 + n_orders) * len(tracks)), np.float32)
    for t in range(len(frames)):
        for d in range(len(tracks)):
            frames[t, d] = tracks[d, t]
    for order in range(n_orders):
        write_deltas(frames, order * len(tracks), len(tracks))
    return frames
