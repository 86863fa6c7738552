"""The pitch tracker, and the measures of voice quality that depend on it.

Candidates are the peaks of a frame's autocorrelation, divided by that of its window. A Viterbi
search then picks the path with the strongest peaks, the fewest jumps and the fewest changes of
voicing. The scheme and its costs are Boersma's, as used in Praat.
"""

from functools import cache

import numpy as np

from ..._core.jit import helper, kernel
from ..._core.memory import load, load_from, peek, store, vectors, zeros
from ..._core.simd import LANES, Vector, fma, log, mask_bits, maximum, minimum, splat, where
from ...audio._spectrum import (
    FFTPlan,
    apply_floored_log,
    compute_power_spectrum,
    cut_frames,
    get_fft_size,
    make_fft_plan,
    real_fft,
)

MIN_F0, MAX_F0 = 60, 700
NAMES = (
    "f0",
    "log_f0",
    "voiced",
    "voicing",
    "hnr",
    "cepstral_peak",
    "h1_h2",
    "jitter",
    "shimmer",
    "f0_envelope",
)

_WINDOW_SECONDS = 0.0465  # with the longest lag, this just fits 1,024 points at 16 kHz
_N_CANDIDATES = 6
_VOICING_THRESHOLD = 0.45
_SILENCE_AMPLITUDE = 0.04  # of the loudest frame
_OCTAVE_COST, _JUMP_COST, _SWITCH_COST = 0.02, 0.5, 0.2
_FALLBACK_F0 = 150.0  # used when no frame is voiced
_LOG2 = float(np.log(2))


def track_voice(
    waveform: np.ndarray, rate: int, center: int, hop: int, n_frames: int
) -> np.ndarray:
    """The (len(NAMES), n_frames) tracks of frames centered on samples ``center + t * hop``."""
    window, *tables = _make_tables(rate)
    start = center - len(window) // 2
    candidates, frame_values = _find_candidates(waveform, start, hop, n_frames, window, *tables)
    energy, cepstral_peak = frame_values[:, :n_frames]
    amplitude = np.sqrt(energy / (energy.max() + np.float32(1e-30)))
    unvoiced_score = _VOICING_THRESHOLD + np.maximum(0, 2 - 2 * amplitude / _SILENCE_AMPLITUDE)
    path = _find_best_path(candidates, unvoiced_score)
    voiced, frames = path >= 0, np.arange(n_frames)
    _, log_lag, strength, h1_h2 = candidates[:, np.maximum(path, 0), frames]
    periods = np.exp(log_lag) * voiced
    log_f0 = np.log(rate) - log_lag
    if voiced.any():
        log_f0 = np.interp(frames, frames[voiced], log_f0[voiced])
    else:
        log_f0 = np.full(n_frames, np.log(_FALLBACK_F0))
    f0, harmonicity = np.exp(log_f0), np.clip(strength, 0.01, 0.999)
    jitter, shimmer = _compute_perturbation(waveform, center, hop, periods)
    hnr = 10 * np.log10(harmonicity / (1 - harmonicity))
    tracks = [
        f0 * voiced,
        log_f0,
        voiced,
        strength,
        hnr,
        cepstral_peak,
        h1_h2 * voiced,
        jitter,
        shimmer,
        f0,
    ]
    return np.array(tracks, np.float32)


@cache
def _make_tables(rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, FFTPlan]:
    window = np.hanning(round(_WINDOW_SECONDS * rate) + 2)[1:-1]
    min_lag, max_lag = rate // MAX_F0, -(-rate // MIN_F0)
    size = get_fft_size(len(window) + max_lag + 2)
    overlap = np.correlate(window, window, "full")[len(window) - 1 :][: max_lag + 2]
    frequency = np.arange(size // 2 + 1) * rate / size
    # Rumble would bias every lag, and high harmonics make peaks too narrow to interpolate.
    band = np.clip((frequency - 30) / 30, 0, 1) / (1 + (frequency / 2500) ** 4)
    cepstral_band = np.clip((0.45 - frequency / rate) * 10, 0, 1) / size
    return (
        window.astype(np.float32),
        (overlap[0] / overlap).astype(np.float32),
        band.astype(np.float32),
        cepstral_band.astype(np.float32),
        min_lag,
        make_fft_plan(size),
    )


@kernel
def _find_candidates(
    waveform: np.ndarray,
    start: int,
    hop: int,
    n_frames: int,
    window: np.ndarray,
    lag_gain: np.ndarray,
    band: np.ndarray,
    cepstral_band: np.ndarray,
    min_lag: int,
    plan: FFTPlan,
) -> tuple[np.ndarray, np.ndarray]:
    """Candidates' score, log lag, strength and H1-H2, and frames' energy and cepstral peak."""
    n_blocks, size = -(-n_frames // LANES), 2 * len(band) - 2
    samples, scratch, power = vectors(len(window)), vectors(size), vectors(len(band))
    by_lag, peaks = vectors(len(lag_gain)), vectors(3 * _N_CANDIDATES)
    candidates = zeros((4, _N_CANDIDATES, n_blocks * LANES), np.float32)
    frame_values = zeros((2, n_blocks * LANES), np.float32)
    for block in range(n_blocks):
        cut_frames(waveform, start + block * LANES * hop, hop, samples)
        compute_power_spectrum(samples, window, plan, scratch, power)
        _transform_to_lags(power, band, plan, scratch, by_lag)
        store(frame_values, block, load(by_lag, 0))
        _rank_peaks(by_lag, lag_gain, min_lag, peaks)

        apply_floored_log(power, 1e-6)
        _transform_to_lags(power, cepstral_band, plan, scratch, by_lag)
        peak = splat(0)
        for lag in range(min_lag, len(by_lag)):
            peak = maximum(peak, load(by_lag, lag))
        store(frame_values, n_blocks + block, log(peak + 0.01))

        for row in range(len(peaks)):
            values = load(peaks, row)
            store(
                candidates,
                row * n_blocks + block,
                log(values) if row // _N_CANDIDATES == 1 else values,
            )
        for i in range(_N_CANDIDATES):
            for lane in range(LANES):
                first = size / peaks[_N_CANDIDATES + i, lane]  # the bin of the first harmonic
                difference = power[int(first + 0.5), lane] - power[int(2 * first + 0.5), lane]
                candidates[3, i, block * LANES + lane] = 4.343 * difference  # dB
    return candidates, frame_values


@helper
def _transform_to_lags(
    spectrum: np.ndarray, weights: np.ndarray, plan: FFTPlan, scratch: np.ndarray, out: np.ndarray
) -> None:
    """The inverse FFT of a weighted spectrum, which is real and even and so equals its FFT."""
    for k in range(len(spectrum)):
        value = load(spectrum, k) * weights[k]
        store(scratch, k, value)
        store(scratch, len(scratch) - max(k, 1), value)
    real_fft(scratch, plan, out, np.bool_(False))


@helper
def _rank_peaks(by_lag: np.ndarray, lag_gain: np.ndarray, min_lag: int, peaks: np.ndarray) -> None:
    """Fill ``peaks`` with the best candidates' scores, then their lags, then their strengths."""
    n = _N_CANDIDATES
    for i in range(n):
        store(peaks, i, splat(-9))
        store(peaks, n + i, splat(min_lag))
        store(peaks, 2 * n + i, splat(0))
    scale = 1 / (load(by_lag, 0) + 1e-20)
    current = load(by_lag, min_lag - 1) * scale * lag_gain[min_lag - 1]
    following = load(by_lag, min_lag) * scale * lag_gain[min_lag]
    # The lanes peak at different lags. Each holds its last peak until one of them has another.
    held_lag = held_previous = held_current = held_following = splat(0)
    max_lag = len(by_lag) - 2
    for lag in range(min_lag, max_lag + 2):
        previous, current, after = current, following, min(lag, max_lag) + 1
        following = load(by_lag, after) * scale * peek(lag_gain, after)
        is_peak = (current > previous) & (current >= following) & (current > 0.05)
        if lag > max_lag or mask_bits(is_peak & (held_lag > 0)):
            _insert_peak(held_lag, held_previous, held_current, held_following, max_lag, peaks)
            held_lag = splat(0)
        held_lag = where(is_peak, lag, held_lag)
        held_previous = where(is_peak, previous, held_previous)
        held_current = where(is_peak, current, held_current)
        held_following = where(is_peak, following, held_following)


@helper
def _insert_peak(
    lag: Vector,
    previous: Vector,
    current: Vector,
    following: Vector,
    max_lag: int,
    peaks: np.ndarray,
) -> None:
    """Interpolate the peak of each lane whose ``lag`` is not 0, and rank it among ``peaks``."""
    n, is_peak = _N_CANDIDATES, lag > 0
    offset = where(is_peak, (following - previous) / (4 * current - 2 * (previous + following)), 1)
    lag, strength = lag + offset, fma(following - previous, offset * 0.25, current)
    strength = minimum(strength, 1 / maximum(strength, 1))  # above 1 is an artifact
    score = where(is_peak, strength + log(max_lag / lag) * (_OCTAVE_COST / _LOG2), -9)
    for i in range(n):
        stored = load(peaks, i), load(peaks, n + i), load(peaks, 2 * n + i)
        is_better = score > stored[0]
        store(peaks, i, where(is_better, score, stored[0]))
        store(peaks, n + i, where(is_better, lag, stored[1]))
        store(peaks, 2 * n + i, where(is_better, strength, stored[2]))
        score, lag = where(is_better, stored[0], score), where(is_better, stored[1], lag)
        strength = where(is_better, stored[2], strength)


@kernel
def _find_best_path(candidates: np.ndarray, unvoiced_score: np.ndarray) -> np.ndarray:
    """Each frame's chosen candidate, or -1 where it is unvoiced."""
    n_frames, n = len(unvoiced_score), _N_CANDIDATES  # state n is unvoiced
    totals, backpointers = zeros((2, n + 1), np.float64), zeros((n_frames, n + 1), np.int8)
    for t in range(n_frames):
        current, last = t & 1, 1 - (t & 1)
        for i in range(n + 1):
            best, predecessor = totals[last, n] - (_SWITCH_COST if i < n else 0), n
            for j in range(n if t else 0):
                cost = _SWITCH_COST
                if i < n:
                    cost = abs(candidates[1, i, t] - candidates[1, j, t - 1]) * (_JUMP_COST / _LOG2)
                if totals[last, j] - cost > best:
                    best, predecessor = totals[last, j] - cost, j
            totals[current, i] = best + (candidates[0, i, t] if i < n else unvoiced_score[t])
            backpointers[t, i] = predecessor
    path, state = zeros((n_frames,), np.int64), n
    for i in range(n):
        if totals[(n_frames - 1) & 1, i] > totals[(n_frames - 1) & 1, state]:
            state = i
    for t in range(n_frames - 1, -1, -1):
        path[t], state = (state if state < n else -1), backpointers[t, state]
    return path


@kernel
def _compute_perturbation(
    waveform: np.ndarray, center: int, hop: int, periods: np.ndarray
) -> np.ndarray:
    """Jitter and shimmer of the cycle at each voiced frame's center, against its two neighbors.

    Jitter is the difference of the lags that best match the neighbors, over the period. Shimmer is
    the mean absolute difference of their log amplitudes from the cycle's.
    """
    tracks, distances = zeros((2, len(periods)), np.float32), vectors(2)
    for t in range(len(periods)):
        period = int(periods[t] + 0.5)
        first = center + t * hop - period // 2
        if period == 0 or first < period + LANES or first + 2 * period + LANES > len(waveform):
            continue
        # Lane i compares the neighboring cycles at an offset of i - 8 samples.
        back_product = ahead_product = back_energy = ahead_energy = splat(0)
        energy = 1e-12
        for n in range(first, first + period):
            x = waveform[n]
            earlier, later = (
                load_from(waveform, n - period - 8),
                load_from(waveform, n + period - 8),
            )
            back_product, back_energy = (
                fma(earlier, x, back_product),
                fma(earlier, earlier, back_energy),
            )
            ahead_product, ahead_energy = (
                fma(later, x, ahead_product),
                fma(later, later, ahead_energy),
            )
            energy += x * x
        store(distances, 0, back_energy - 2 * back_product)
        store(distances, 1, ahead_energy - 2 * ahead_product)
        shift, radius = 0.0, min(6, 1 + period // 8)
        for side in range(2):
            best = 8
            for i in range(8 - radius, 9 + radius):
                if distances[side, i] < distances[side, best]:
                    best = i
            left, middle, right = (
                distances[side, best - 1],
                distances[side, best],
                distances[side, best + 1],
            )
            offset = (left - right) / max(2 * (left + right) - 4 * middle, 1e-20)
            shift += best - 8 + max(-0.5, min(0.5, offset))
        store(distances, 0, log((back_energy + 1e-12) / energy))
        store(distances, 1, log((ahead_energy + 1e-12) / energy))
        tracks[0, t] = abs(shift) / periods[t]
        tracks[1, t] = (abs(distances[0, 8]) + abs(distances[1, 8])) / 4
    return tracks
