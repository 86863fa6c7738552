"""Preprocessing from a `Recording` to the waveform that front ends analyze."""

from typing import Literal

import numpy as np

from .._core.jit import kernel
from .._core.memory import load
from .._core.simd import LANES, fma, lane_sum, splat
from ._decode import decode
from ._errors import AudioError, SilenceError
from ._recording import Recording
from ._speech import Segment, find_speech_segments

FRAME_SECONDS = 0.025
HOP_SECONDS = 0.01
SPEECH_RMS = 0.1  # the level that speech is scaled to
SILENT_POWER = 10 ** (-86 / 10)  # just above 16-bit dither
_QUIET_POWER = 10 ** (-45 / 10)
_TRIM_DB = 35
_MARGIN_HOPS = 10


type SpeechOnly = bool | Literal["trim"] | None


def load_waveform(
    recording: Recording,
    sample_rate: int,
    *,
    trim_silence: bool,
    normalize_level: bool,
    speech_only: SpeechOnly = False,
) -> np.ndarray:
    """Decode, mix down, resample, optionally keep only the speech, and `_condition_waveform`."""
    waveform = decode(recording, sample_rate)
    if speech_only:
        waveform = _join_segments(waveform, select_speech(waveform, sample_rate, speech_only))
    return _condition_waveform(waveform, sample_rate, trim_silence, normalize_level)


def _condition_waveform(
    waveform: np.ndarray, sample_rate: int, trim_silence: bool, normalize_level: bool
) -> np.ndarray:
    """Remove any DC offset, and optionally trim and normalize, in place.

    Trimming removes leading and trailing hops that are more than 35 dB below the speech level.
    The speech level is the 90th percentile of the power of the non-silent 10 ms hops.
    """
    span, offset, level = _measure_sound(waveform, sample_rate)
    waveform = waveform[span] if trim_silence else waveform
    waveform -= np.float32(offset)
    if normalize_level:
        waveform *= np.float32(SPEECH_RMS / np.sqrt(level))
    return waveform


def scale_to_speech_level(waveform: np.ndarray, sample_rate: int) -> np.ndarray:
    """Normalize, in place, a waveform that is known to be valid."""
    power = compute_hop_power(waveform, 0, round(HOP_SECONDS * sample_rate))[1]
    waveform *= np.float32(SPEECH_RMS / np.sqrt(_compute_speech_level(np.sort(power)) + 1e-30))
    return waveform


def select_speech(waveform: np.ndarray, sample_rate: int, speech_only: SpeechOnly) -> list[Segment]:
    """The detected segments or, with ``"trim"``, one from the first's start to the last's end."""
    first, last = _find_unpadded_span(waveform)  # so that digital padding does not shift the frames
    segments = find_speech_segments(waveform[first:last], sample_rate)
    if not segments:
        _measure_sound(waveform, sample_rate)  # raises the more specific errors
        raise SilenceError(
            "has no speech. Check its channel, start and end, or remove it. To analyze other "
            "sounds, set speech_only=False."
        )
    segments = [(segments[0][0], segments[-1][1])] if speech_only == "trim" else segments
    return [(first + start, first + end) for start, end in segments]


def _join_segments(waveform: np.ndarray, segments: list[Segment]) -> np.ndarray:
    """Move the segments to the front of ``waveform``, which needs no second copy of it."""
    size = 0
    for start, end in segments:
        waveform[size : size + end - start] = waveform[start:end]
        size += end - start
    return waveform[:size]


def convert_to_source_times(
    fractions: np.ndarray,
    recording: Recording,
    sample_rate: int,
    *,
    trim_silence: bool,
    speech_only: SpeechOnly,
) -> np.ndarray:
    """Seconds from the beginning of the source, for fractions of `load_waveform`'s output."""
    waveform = decode(recording, sample_rate)
    segments = [(0, len(waveform))]
    if speech_only:
        segments = select_speech(waveform, sample_rate, speech_only)
        waveform = _join_segments(waveform, segments)
    span = _measure_sound(waveform, sample_rate)[0] if trim_silence else slice(0, len(waveform))
    positions = span.start + fractions * (span.stop - span.start)
    starts, ends = np.array(segments).T
    joined_ends = np.cumsum(ends - starts)
    shifts = (ends - joined_ends)[np.searchsorted(joined_ends, positions)]
    return (recording.start or 0) + (positions + shifts) / sample_rate


def _measure_sound(waveform: np.ndarray, sample_rate: int) -> tuple[slice, float, float]:
    """The slice between leading and trailing silence, the DC offset and the speech level."""
    if len(waveform) < round(FRAME_SECONDS * sample_rate):
        raise AudioError(
            f"is {1000 * len(waveform) / sample_rate:.1f} ms long, less than one frame of "
            f"{1000 * FRAME_SECONDS:.0f} ms. Check its rate, start and end, or remove it from X."
        )
    hop = round(HOP_SECONDS * sample_rate)
    first, last, offset, power = _measure_hops(waveform, hop)
    sorted_power = np.sort(power)
    if not np.isfinite(sorted_power[-1]):
        raise AudioError("has samples too large to be audio. Scale them to about ±1.")
    if last - first < hop or _is_silence(power):
        raise SilenceError("holds only silence. Check its channel, start and end, or remove it.")
    level = _compute_speech_level(sorted_power)
    active_hops = np.flatnonzero(power > level * 10 ** (-_TRIM_DB / 10))
    start, stop = max(active_hops[0] - _MARGIN_HOPS, 0), active_hops[-1] + 1 + _MARGIN_HOPS
    return slice(first + start * hop, min(first + stop * hop, last)), offset, level


def _measure_hops(waveform: np.ndarray, hop: int) -> tuple[int, int, float, np.ndarray]:
    """The first hop's start, the unpadded signal's end, the DC offset, and each hop's power."""
    first, last = _find_unpadded_span(waveform)
    unpadded = waveform[first:last]
    # Hops are counted from the highest sample, so that padding does not shift them.
    phase = unpadded.argmax() % hop if len(unpadded) > 20 * hop else 0
    return first + phase, last, *compute_hop_power(unpadded, phase, hop)


def _is_silence(power: np.ndarray) -> bool:
    """Nothing above dither, or at least 0.3 s of quiet sound that stays within 5 dB.

    Speech can have equally low and uniform peaks, but its power drops between them.
    """
    peak = power.max()
    if not (len(power) >= 30 and SILENT_POWER <= peak < _QUIET_POWER):
        return peak < SILENT_POWER
    sorted_power = np.sort(np.convolve(power, np.ones(5), "valid"))  # 50 ms averages out rumble
    return sorted_power[-1] < 3 * sorted_power[len(sorted_power) // 20]


def _compute_speech_level(sorted_power: np.ndarray) -> float:
    # The reference is the tenth loudest hop, so that a click does not set it.
    reference = sorted_power[-min(10, len(sorted_power) // 10 + 1)]
    active_power = sorted_power[
        np.searchsorted(sorted_power, max(reference / 1000, sorted_power[-1] / 1e6)) :
    ]
    return float(active_power[int(0.9 * (len(active_power) - 1))])


@kernel
def _find_unpadded_span(waveform: np.ndarray) -> tuple[int, int]:
    """The span left after stripping zeros, then any other constant run, from both ends."""
    first, last = 0, len(waveform)
    while first < last - 1 and (waveform[first] == 0 or waveform[first] == waveform[first + 1]):
        first += 1
    while last > first + 1 and (
        waveform[last - 1] == 0 or waveform[last - 1] == waveform[last - 2]
    ):
        last -= 1
    return first, last


@kernel
def compute_hop_power(waveform: np.ndarray, phase: int, hop: int) -> tuple[float, np.ndarray]:
    """The mean of ``waveform``, and the variance of each full ``hop`` from index ``phase``."""
    n_hops, total = (len(waveform) - phase) // hop, 0.0
    power = np.zeros(max(n_hops, 1))
    for i in range(n_hops):
        segment = waveform[phase + i * hop : phase + (i + 1) * hop]
        origin = segment[0]  # measuring from a sample keeps a DC offset out of the squares
        sums = squares = splat(0)
        for row in range(hop // LANES):
            x = load(segment, row) - origin
            sums, squares = sums + x, fma(x, x, squares)
        linear, quadratic = np.float64(lane_sum(sums)), np.float64(lane_sum(squares))
        for j in range(hop - hop % LANES, hop):
            linear += segment[j] - origin
            quadratic += (segment[j] - origin) * (segment[j] - origin)
        power[i] = quadratic / hop - linear * linear / (hop * hop)
        total += linear + np.float64(origin) * hop
    for j in range(phase + n_hops * hop - len(waveform), phase):  # samples outside the hops
        total += waveform[j]
    return total / len(waveform), power
