"""The speech detector's network: a log-odds of speech for every 20 ms of 16 kHz audio.

It uses only the band below 3.75 kHz, so 8 kHz audio gets the same result. Its features do not
depend on the gain. training/train_detector.py defines the model, and trains the weights.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, load_from, peek, poke, store, vectors
from .._core.simd import LANES, fma, log, maximum, minimum, splat, where
from ._spectrum import (
    FFTPlan,
    Projection,
    compute_power_spectrum,
    cut_frames,
    make_fft_plan,
    make_projection,
    project,
)

RATE, HOP, WINDOW = 16000, 320, 512
_LEVEL_FRAMES = 100
# The frames before and after a frame that affect its score: the sums of the layers' taps.
PAST_FRAMES, FUTURE_FRAMES = 80 + _LEVEL_FRAMES, 12
_PADDING = 3 * LANES  # zero frames on both sides of every track, at least the longest tap
_MIN_POWER = 1e-10  # frames below this, near the level of 16-bit dither, are not speech


class _Network(NamedTuple):
    window: np.ndarray
    plan: FFTPlan
    bands: Projection
    taps: np.ndarray  # (n_layers, 3) frame offsets
    first_layer: np.ndarray  # (width / 4, 3 * n_features + 1, 4), with the bias last
    layers: np.ndarray  # (n_layers - 1, width / 4, 3 * width + 1, 4)
    output: np.ndarray  # (width + 1,)


@cache
def load_network() -> _Network:
    with files(__package__).joinpath("speech_detector.npz").open("rb") as file:
        arrays = dict(np.load(file))
    *layers, output = (arrays[f"layer{i}"].astype("f4") for i in range(len(arrays["taps"]) + 1))
    tiles = [np.ascontiguousarray(m.reshape(-1, 4, m.shape[1]).transpose(0, 2, 1)) for m in layers]
    window = np.hanning(WINDOW + 1)[:-1]
    return _Network(
        (window / window.sum()).astype(np.float32),
        make_fft_plan(WINDOW),
        make_projection(arrays["bands"]),
        arrays["taps"],
        tiles[0],
        np.array(tiles[1:]),
        output[0],
    )


def count_score_frames(n_samples: int) -> int:
    """Frame t covers ``WINDOW`` samples from ``t * HOP``. A partial frame is not scored."""
    return max(0, (n_samples - WINDOW) // HOP + 1)


def score_frames(waveform: np.ndarray) -> np.ndarray:
    """Each frame's log-odds of speech. It depends only on the frames within its context."""
    n_frames = count_score_frames(len(waveform))
    if not n_frames:
        return np.zeros(0, np.float32)
    network = load_network()
    features, energy = _compute_features(waveform, n_frames, *network[:3])
    return _run_network(features, energy, n_frames, *network[3:]).reshape(-1)[:n_frames]


@kernel
def _run_network(
    features: np.ndarray,
    energy: np.ndarray,
    n_frames: int,
    taps: np.ndarray,
    first_layer: np.ndarray,
    layers: np.ndarray,
    output: np.ndarray,
) -> np.ndarray:
    n_blocks, width = len(energy), len(output) - 1
    stride = n_blocks + 2 * _PADDING // LANES  # vectors per track
    hidden, next_hidden = vectors(width * stride), vectors(width * stride)
    _convolve(features, first_layer, taps[0], n_frames, np.float32(0), hidden)
    for layer in range(len(layers)):
        _convolve(hidden, layers[layer], taps[layer + 1], n_frames, np.float32(1), next_hidden)
        hidden, next_hidden = next_hidden, hidden
    scores = vectors(n_blocks)
    for block in range(n_blocks):
        total = splat(output[width])
        for channel in range(width):
            row = channel * stride + _PADDING // LANES + block
            total = fma(load(hidden, row), output[channel], total)
        store(scores, block, where(load(energy, block) > np.log(_MIN_POWER), total, -20))
    return scores


@kernel
def _compute_features(
    waveform: np.ndarray, n_frames: int, window: np.ndarray, plan: FFTPlan, to_bands: Projection
) -> tuple[np.ndarray, np.ndarray]:
    """Tracks of spectral shape, relative energy and change in energy; and the log energy."""
    n_bands, energy = len(to_bands.first), vectors(-(-n_frames // LANES))
    stride = len(energy) + 2 * _PADDING // LANES
    features, samples, scratch = vectors((n_bands + 2) * stride), vectors(WINDOW), vectors(WINDOW)
    power, bands = vectors(to_bands.matrix.shape[1]), vectors(n_bands)
    for block in range(len(energy)):
        cut_frames(waveform, block * LANES * HOP, HOP, samples)
        compute_power_spectrum(samples, window, plan, scratch, power)
        project(to_bands, power, bands)
        total = splat(n_bands * 1e-16)
        for band in range(n_bands):
            total += load(bands, band)
        store(energy, block, log(minimum(total, 1e38)))
        for band in range(n_bands):
            shape = log((load(bands, band) + 1e-16) / total + 1e-5) / 3 + 2
            store(features, band * stride + _PADDING // LANES + block, shape)
    for t in range(n_frames):
        level = peak = peek(energy, t)
        for earlier in range(max(0, t - _LEVEL_FRAMES), t):
            peak = max(peak, peek(energy, earlier))
        index = n_bands * stride * LANES + _PADDING + t
        poke(features, index, max(level - peak, -12) / 3 + 1)
        poke(features, index + stride * LANES, min(max(level - peek(energy, max(t - 1, 0)), -4), 4))
    _clear_tail(features, n_bands, stride, n_frames)
    return features, energy


@helper
def _convolve(
    x: np.ndarray,
    weights: np.ndarray,
    taps: np.ndarray,
    n_frames: int,
    skip: float,
    out: np.ndarray,
) -> None:
    """``out = relu(convolution of x) + skip * x``, four output channels at a time."""
    n_inputs = weights.shape[1] // len(taps)
    stride = len(x) // n_inputs
    for tile in range(len(weights)):
        first = tile * weights.shape[1] * 4
        for block in range(_PADDING // LANES, stride - _PADDING // LANES):
            s0 = s1 = s2 = s3 = splat(0)
            index = first
            for tap in taps:
                for channel in range(n_inputs):
                    value = load_from(x, (channel * stride + block) * LANES + tap)
                    s0 = fma(value, peek(weights, index), s0)
                    s1 = fma(value, peek(weights, index + 1), s1)
                    s2 = fma(value, peek(weights, index + 2), s2)
                    s3 = fma(value, peek(weights, index + 3), s3)
                    index += 4
            sums = s0, s1, s2, s3
            for i in range(4):
                row = (4 * tile + i) * stride + block
                residual = load(x, row) if skip else splat(0)
                store(out, row, maximum(sums[i] + peek(weights, index + i), 0) + residual)
    _clear_tail(out, 4 * len(weights), stride, n_frames)


@helper
def _clear_tail(tracks: np.ndarray, n_tracks: int, stride: int, n_frames: int) -> None:
    """Zero the lanes after the last frame, which are part of the padding."""
    for track in range(n_tracks):
        for lane in range(n_frames % LANES or LANES, LANES):
            tracks[track * stride + (_PADDING + n_frames) // LANES, lane] = 0
