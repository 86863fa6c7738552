"""Altered copies of recordings, computed when their samples are requested."""

import io
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import soundfile
import soxr
from numpy.typing import DTypeLike
from scipy import fft

from ._recording import Recording
from ._waveform import FRAME_SECONDS, load_waveform

type NoiseKind = Literal["stationary", "fluctuating", "babble", "recorded"]
_CODECS = ("ULAW", "ALAW", "IMA_ADPCM", "GSM610")
_TELEPHONE_RATE = 8000


@dataclass(frozen=True)
class Alteration:
    """The changes that make one copy, in the order in which they are applied."""

    seed: int
    speed: float | tuple[float, float] = 1  # a pair is a range to sample from
    reverberation: float = 0  # a probability, as are noise, telephone and microphone
    noise: float = 0
    snr: tuple[float, float] = (0, 0)  # dB
    noise_kinds: tuple[NoiseKind, ...] = ("stationary",)
    telephone: float = 0
    microphone: float = 0  # if there is no telephone


@dataclass(frozen=True, eq=False)
class NoiseBank:
    """The user's noise recordings, joined, with a digest for cache keys."""

    samples: np.ndarray
    digest: bytes


@dataclass(frozen=True)
class AlteredAudio:
    """An array-like source for a `Recording`. It stores no samples, so copies take no memory."""

    original: Recording
    rate: int
    alteration: Alteration
    noise_bank: NoiseBank | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        waveform = load_waveform(self.original, self.rate, trim_silence=True, normalize_level=True)
        return self.alter_waveform(waveform, self.rate).astype(dtype or np.float32, copy=False)

    def alter_waveform(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        """The copy of a preprocessed waveform of the original."""
        # Seeded by the audio, a recording has the same copies in every fold, and they are cached.
        change = self.alteration
        rng = np.random.default_rng([change.seed, zlib.crc32(waveform.data)])
        speed = rng.uniform(*change.speed) if isinstance(change.speed, tuple) else change.speed
        if speed != 1:
            waveform = soxr.resample(waveform, rate * speed, rate, "LQ")
        waveform = np.pad(waveform, (0, max(round(2 * FRAME_SECONDS * rate) - len(waveform), 0)))
        if rng.random() < change.reverberation:
            waveform = _add_reverberation(waveform, rate, rng)
        if rng.random() < change.noise:
            noise = self._make_noise(rng.choice(change.noise_kinds), waveform, rate, rng)
            gain = waveform.std() / (noise.std() + 1e-20) / 10 ** (rng.uniform(*change.snr) / 20)
            waveform = waveform + np.float32(gain) * noise
        if (is_telephone := rng.random() < change.telephone) or rng.random() < change.microphone:
            waveform = _apply_channel(waveform, rate, is_telephone, rng)
        return waveform.astype(np.float32)

    def _make_noise(
        self, kind: NoiseKind, speech: np.ndarray, rate: int, rng: np.random.Generator
    ) -> np.ndarray:
        size = len(speech)
        if kind == "recorded" and self.noise_bank is not None:
            samples = self.noise_bank.samples
            return samples.take(rng.integers(len(samples)) + np.arange(size), mode="wrap")
        if kind == "babble":  # from the recording itself, so that no other recording can leak in
            voices = (
                soxr.resample(speech[::-1], rate * s, rate, "QQ") for s in rng.uniform(0.7, 1.4, 4)
            )
            return np.sum([np.resize(np.roll(v, rng.integers(len(v))), size) for v in voices], 0)
        tilt = rng.uniform(0, 1)  # of the amplitude: 0 is white, 0.5 pink and 1 brown
        noise = _apply_filter(
            rng.standard_normal(size, np.float32),
            rate,
            lambda f: _sample_ripple(f, 6, rng) * (f + 50) ** -tilt,
        )
        return noise if kind == "stationary" else noise * _sample_envelope(size, rate, rng)


def _apply_filter(
    waveform: np.ndarray, rate: int, get_gain: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    size = fft.next_fast_len(len(waveform) + rate // 50, real=True)
    spectrum = fft.rfft(waveform, size)
    # The responses are smooth, so they are computed on a coarse grid.
    step = max(len(spectrum) // 1024, 1)
    gain = get_gain(np.arange(step / 2, len(spectrum) + step, step) * (rate / size))
    spectrum *= gain.astype(np.float32).repeat(step)[: len(spectrum)]
    return fft.irfft(spectrum, size)[: len(waveform)]


def _sample_ripple(frequency: np.ndarray, decibels: float, rng: np.random.Generator) -> np.ndarray:
    """A gain with one random value per octave."""
    knots = rng.normal(0, decibels, 8)
    return 10 ** (np.interp(np.log2(frequency + 50), np.arange(6, 14), knots) / 20)


def _sample_envelope(size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A gain that drifts, or that has bursts with exponential decays, in steps of 1 ms."""
    step = rate // 1000
    time = np.arange(size // step + 1) / 1000
    if rng.random() < 0.5:
        knots = np.arange(0, time[-1] + 1, np.exp(rng.uniform(-3.5, 0)))
        gain = np.exp(np.interp(time, knots, rng.normal(0, 1, len(knots))))
    else:
        onsets = (rng.random(len(time)) < np.exp(rng.uniform(-6.5, -4))) * rng.random(len(time))
        gain = 0.02 + np.convolve(onsets, np.exp(-np.arange(400) / np.exp(rng.uniform(0, 4.5))))
    return gain.astype(np.float32).repeat(step)[:size]


def _add_reverberation(waveform: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Convolve with the direct sound and an exponentially decaying tail of noise."""
    decay_seconds = rng.uniform(0.15, 0.7)  # to -60 dB
    time = np.arange(round(decay_seconds * rate * 0.7)) / rate
    response = rng.standard_normal(len(time)) * np.exp(-6.9 * time / decay_seconds)
    response *= rng.uniform(0.2, 0.9) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(waveform) + len(response), real=True)
    spectrum = fft.rfft(waveform, size) * fft.rfft(response.astype(np.float32), size)
    return fft.irfft(spectrum, size)[: len(waveform)]


def _apply_channel(
    waveform: np.ndarray, rate: int, is_telephone: bool, rng: np.random.Generator
) -> np.ndarray:
    """A random frequency response. A telephone also has a narrow band and a codec."""
    edges = ((150, 3200), (400, 4000)) if is_telephone else ((20, 5000), (150, 12000))
    low, high = rng.uniform(*edges)

    def get_gain(frequency: np.ndarray) -> np.ndarray:
        band = (1 + (low / (frequency + 1)) ** 8) * (1 + (frequency / high) ** 32)
        return _sample_ripple(frequency, 3, rng) / np.sqrt(band)

    waveform = _apply_filter(waveform, rate, get_gain)
    if not is_telephone:
        return waveform
    narrow = soxr.resample(waveform, rate, _TELEPHONE_RATE, "LQ")
    gain, file = np.float32(0.7 / (abs(narrow).max() + 1e-20)), io.BytesIO()
    soundfile.write(file, narrow * gain, _TELEPHONE_RATE, rng.choice(_CODECS), format="WAV")
    file.seek(0)
    decoded = soundfile.read(file, len(narrow), dtype="float32")[0] / gain
    return soxr.resample(decoded, _TELEPHONE_RATE, rate, "MQ")


def is_copy(item: object) -> bool:
    """Whether an item of X is an altered copy of another."""
    return isinstance(item, Recording) and isinstance(item.source, AlteredAudio)


def get_original(recording: Recording) -> Recording:
    """The recording that a copy is made from, or else the recording itself."""
    return recording.source.original if isinstance(recording.source, AlteredAudio) else recording


def find_originals(items: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are not copies of other rows, and for each item its original among those."""
    rows = {id(item): row for row, item in enumerate(items)}
    origins = [
        rows.get(id(get_original(item)), row)
        if isinstance(item, Recording) and is_copy(item)
        else row
        for row, item in enumerate(items)
    ]
    return np.unique(origins, return_inverse=True)
