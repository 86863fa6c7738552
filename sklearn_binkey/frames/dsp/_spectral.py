"""Descriptors of a 25 ms frame's energy, spectrum and cepstrum, all from one FFT."""

from functools import cache

import numpy as np
from python_speech_features import get_filterbanks

from ..._core.jit import helper, kernel
from ..._core.memory import load, store, vectors, zeros
from ..._core.simd import LANES, exp, fma, log, maximum, splat, sqrt, where
from ...audio._spectrum import (
    FFTPlan,
    Projection,
    apply_floored_log,
    compute_power_spectrum,
    count_frames,
    cut_frames,
    get_fft_size,
    make_fft_plan,
    make_projection,
    project,
)
from .._mfcc import N_MELS, PRE_EMPHASIS, make_cepstrum_matrix
from ._linear_prediction import FORMANT_CEILING, FORMANT_ORDER, LSP_ORDER

_BANDS = ((0, 250), (0, 650), (250, 650), (50, 1000), (1000, 4000), (1000, 5000), (3000, 8000))
_SLOPES = ((0, 500), (500, 1500))
_ROLL_OFFS = (25, 50, 75, 90)
_N_CEPSTRA = 15
_SHAPE_NAMES = (
    "log_energy",
    "centroid",
    "spread",
    "entropy",
    "flatness",
    "hammarberg",
    "peak_frequency",
    *(f"rolloff{percent}" for percent in _ROLL_OFFS),
)
NAMES = (
    *_SHAPE_NAMES,
    "zero_crossings",
    "loudness",
    "flux",
    "level_flux",
    *(f"slope{low}_{high}" for low, high in _SLOPES),
    *(f"mfcc{i}" for i in range(_N_CEPSTRA)),
    *(f"mel{i}" for i in range(1, N_MELS + 1)),
    *(f"band{low}_{high}" for low, high in _BANDS),
)
LSP_LAGS = slice(len(NAMES), len(NAMES) + LSP_ORDER + 1)
FORMANT_LAGS = slice(LSP_LAGS.stop, None)
_N_SHAPE = len(_SHAPE_NAMES)
# Resamplers and codecs differ just below the Nyquist frequency, so those bins are excluded.
_MAX_RELATIVE_FREQUENCY = 0.45
# Added to every bin: white noise 30 dB below speech. It masks room noise, codec artifacts and
# digital silence, which improves accuracy on noisy speech and is neutral on clean speech.
_FLOOR = 1e-5


def compute_spectral_tracks(
    waveform: np.ndarray, rate: int, length: int, hop: int, *, with_lags: bool = True
) -> np.ndarray:
    """Tracks of frames of ``length`` samples: NAMES, then the lags of all-pole models."""
    n_frames = count_frames(len(waveform), length, hop)
    tables = _make_tables(rate, length, with_lags)
    return _compute_tracks(waveform, -(-n_frames // LANES), hop, *tables)[:, :n_frames]


def get_frequency_ceilings(rate: int) -> tuple[float, float]:
    """The upper frequency limits in Hz for line spectral frequencies and for formants."""
    return _MAX_RELATIVE_FREQUENCY * rate, min(FORMANT_CEILING, _MAX_RELATIVE_FREQUENCY * rate)


@cache
def _make_tables(
    rate: int, length: int, with_lags: bool
) -> tuple[np.ndarray, np.ndarray, FFTPlan, *tuple[Projection, ...]]:
    size, window = get_fft_size(length), np.hanning(length + 2)[1:-1]
    frequency = np.arange(int(_MAX_RELATIVE_FREQUENCY * size) + 1) * rate / size
    # Pre-emphasis is a weight per bin here, so that the other descriptors use the raw spectrum.
    emphasis = abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * frequency / rate)) ** 2
    mels = (
        get_filterbanks(N_MELS, size, rate, 0, _MAX_RELATIVE_FREQUENCY * rate)[:, : len(frequency)]
        * emphasis
    )
    bands = [(low <= frequency) & (frequency < high) for low, high in _BANDS]
    # The cosine transform of part of a spectrum is the autocorrelation of that band alone.
    lags = [
        emphasis
        * np.cos(np.pi * lag * frequency / ceiling)
        * np.clip((ceiling - frequency) * size / rate + 0.5, 0, 1)
        for ceiling, order in zip(get_frequency_ceilings(rate), (LSP_ORDER, FORMANT_ORDER))
        for lag in range(order + 1)
    ]
    slopes = []
    for low, high in _SLOPES:
        in_band = (low < frequency) & (frequency <= high)
        centered = (frequency - frequency[in_band].mean()) * in_band / 1000
        slopes.append(10 / np.log(10) * centered / (centered @ centered))  # dB per kHz
    return (
        (window / np.linalg.norm(window)).astype(np.float32),
        frequency.astype(np.float32),
        make_fft_plan(size),
        make_projection(np.vstack([mels, bands])),
        make_projection(make_cepstrum_matrix(_N_CEPSTRA)),
        make_projection(np.array(slopes)),
        make_projection(np.array(lags)[: len(lags) * with_lags]),
    )


@kernel
def _compute_tracks(
    waveform: np.ndarray,
    n_blocks: int,
    hop: int,
    window: np.ndarray,
    frequency: np.ndarray,
    plan: FFTPlan,
    to_bands: Projection,
    to_cepstra: Projection,
    to_slopes: Projection,
    to_lags: Projection,
) -> np.ndarray:
    samples, scratch = vectors(len(window)), vectors(2 * len(plan.cos) - 2)
    power, log_power = vectors(len(frequency)), vectors(len(frequency))
    first_slope = _N_SHAPE + 4
    first_cepstrum = first_slope + len(to_slopes.first)
    first_band = first_cepstrum + len(to_cepstra.first)
    first_lag = first_band + len(to_bands.first)
    values = vectors(first_lag + len(to_lags.first))
    bands, previous = values[first_band:first_lag], vectors(N_MELS)
    last_frame_mels = zeros((N_MELS,), np.float32)
    tracks = zeros((len(values), n_blocks * LANES), np.float32)
    for block in range(n_blocks):
        cut_frames(waveform, block * LANES * hop, hop, samples)
        compute_power_spectrum(samples, window, plan, scratch, power)
        project(to_lags, power, values[first_lag:])
        for k in range(len(power)):
            store(power, k, load(power, k) + _FLOOR)
            store(log_power, k, log(load(power, k)))
        _compute_shape_descriptors(power, log_power, frequency, values)
        project(to_slopes, log_power, values[first_slope:])
        project(to_bands, power, bands)
        apply_floored_log(bands, 1e-30)
        project(to_cepstra, bands, values[first_cepstrum:])
        crossings = splat(0)
        for n in range(1, len(samples)):
            # The margin excludes crossings of low-level noise.
            crossings += where(load(samples, n - 1) * load(samples, n) < -_FLOOR, 1, 0)
        store(values, _N_SHAPE, crossings / (len(samples) - 1))
        for mel in range(N_MELS):
            previous[mel, 0] = last_frame_mels[mel] if block else bands[mel, 0]
            last_frame_mels[mel] = bands[mel, LANES - 1]
            for lane in range(1, LANES):
                previous[mel, lane] = bands[mel, lane - 1]
        _compute_loudness_and_flux(bands, previous, values[_N_SHAPE + 1 :])
        for row in range(len(values)):
            store(tracks, row * n_blocks + block, load(values, row))
    return tracks


@helper
def _compute_shape_descriptors(
    power: np.ndarray, log_power: np.ndarray, frequency: np.ndarray, out: np.ndarray
) -> None:
    """The descriptors named in _SHAPE_NAMES."""
    total = first = second = p_log_p = log_sum = low_peak = high_peak = splat(0)
    peak = load(power, 1)
    peak_frequency = splat(frequency[1])
    for k in range(1, len(power)):
        p, f = load(power, k), frequency[k]
        total, first, second = total + p, fma(p, f, first), fma(p, f * f, second)
        p_log_p, log_sum = fma(p, load(log_power, k), p_log_p), log_sum + load(log_power, k)
        peak_frequency, peak = where(p > peak, f, peak_frequency), maximum(p, peak)
        if f < 2000:
            low_peak = peak
        elif f < 5000:
            high_peak = maximum(p, high_peak)
    n_bins, centroid = len(power) - 1, first / total
    store(out, 0, log(total / n_bins))
    store(out, 1, centroid)
    store(out, 2, sqrt(maximum(second / total - centroid * centroid, 1)))
    store(out, 3, (log(total) - p_log_p / total) / np.log(n_bins))
    store(out, 4, log_sum / n_bins - log(total / n_bins))
    store(out, 5, 4.343 * log(low_peak / high_peak))
    store(out, 6, peak_frequency)
    for i in range(len(_ROLL_OFFS)):
        # Each bin counts by the fraction of it that lies below the target, so the result is smooth.
        remaining, bins = total * (_ROLL_OFFS[i] / 100), splat(0.5)
        for k in range(1, len(power)):
            p = load(power, k)
            bins += where(remaining >= p, 1, maximum(remaining, 0) / p)
            remaining -= p
        store(out, 7 + i, bins * frequency[1])


@helper
def _compute_loudness_and_flux(mels: np.ndarray, previous: np.ndarray, out: np.ndarray) -> None:
    """From log mel bands: loudness, the change in the spectrum's shape, and that in its level."""
    loudness = squares = prior_squares = products = steps = splat(0)
    for mel in range(len(previous)):
        current, prior = exp(load(mels, mel) * 0.3), exp(load(previous, mel) * 0.3)
        loudness, products = loudness + current, fma(current, prior, products)
        squares, prior_squares = fma(current, current, squares), fma(prior, prior, prior_squares)
        step = load(mels, mel) - load(previous, mel)
        steps = fma(step, step, steps)
    store(out, 0, loudness)
    store(out, 1, sqrt(maximum(2 - 2 * products / (sqrt(squares) * sqrt(prior_squares)), 0)))
    store(out, 2, sqrt(steps / len(previous)))
