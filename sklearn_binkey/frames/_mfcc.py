"""MFCC-39 frames."""

from functools import cache

import numpy as np
from python_speech_features import get_filterbanks, lifter
from scipy.fft import dct

from .._core.jit import kernel
from .._core.memory import vectors
from .._core.simd import LANES
from .._core.types import FeatureNames, FilePath
from ..audio._spectrum import (
    FFTPlan,
    Projection,
    apply_floored_log,
    compute_power_spectrum,
    count_frames,
    cut_frames,
    get_fft_size,
    make_fft_plan,
    make_projection,
    pre_emphasize,
    project,
    write_deltas,
    write_frames,
)
from ..audio._waveform import FRAME_SECONDS, HOP_SECONDS, SpeechOnly
from ..persistence._versioning import export
from ._base import FrontEnd

N_MELS = 26
PRE_EMPHASIS = 0.97
_N_STATIC = 13
_FLOOR = 1e-12  # below 16-bit quantization noise, so only digital silence reaches it


@export
class MFCC(FrontEnd):
    """Twelve mel cepstra and the log energy, with their deltas and double deltas.

    Frames are 25 ms long, Hamming-windowed and 10 ms apart. The values are those of
    ``python_speech_features.mfcc`` and ``delta(..., 2)``, except that any DC offset is removed,
    energies are floored at 1e-12, and ``trim_silence``, ``normalize_level`` and ``subtract_mean``
    are on by default.

    Parameters
    ----------
    subtract_mean : bool, default=True
        Subtract the recording's mean from the twelve cepstra. That removes the microphone's
        response and much of the speaker's. Disable it to identify speakers or to average frames.
    sample_rate, input_rate, speech_only, trim_silence, normalize_level, cache, n_jobs, verbose
        As in `FrontEnd`.

    Examples
    --------
    >>> from sklearn_binkey import MFCC, datasets
    >>> speech = datasets.make_emotional_speech(n_speakers=1, n_repeats=1)
    >>> MFCC().transform(speech.data)[0].shape[1]
    39
    """

    def __init__(
        self,
        sample_rate: int | None = None,
        *,
        input_rate: float | None = None,
        speech_only: SpeechOnly = None,
        trim_silence: bool = True,
        normalize_level: bool = True,
        subtract_mean: bool = True,
        cache: bool | FilePath = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.sample_rate = sample_rate
        self.input_rate = input_rate
        self.speech_only = speech_only
        self.trim_silence = trim_silence
        self.normalize_level = normalize_level
        self.subtract_mean = subtract_mean
        self.cache = cache
        self.n_jobs = n_jobs
        self.verbose = verbose

    def compute_frames(self, waveform: np.ndarray) -> np.ndarray:
        """The (n_frames, 39) frames of a waveform, which is modified."""
        waveform = np.ascontiguousarray(waveform, np.float32)
        hop, window, *tables = _make_tables(self.sample_rate)
        frames = np.empty((count_frames(len(waveform), len(window), hop), 3 * _N_STATIC), "f4")
        _compute_mfcc(waveform, frames, bool(self.subtract_mean), hop, window, *tables)
        return frames

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """The names of a frame's 39 values."""
        static = ["log_energy", *(f"mfcc{i}" for i in range(1, _N_STATIC))]
        return np.array(
            [name + suffix for suffix in ("", "_delta", "_delta2") for name in static], object
        )


def make_cepstrum_matrix(n_cepstra: int) -> np.ndarray:
    """From log mel bands to liftered cepstra, from the zeroth on."""
    return lifter(dct(np.eye(N_MELS), norm="ortho")[:, :n_cepstra], 22).T


@cache
def _make_tables(sample_rate: int) -> tuple[int, np.ndarray, FFTPlan, Projection, Projection]:
    length, hop = (int(s * sample_rate + 0.5) for s in (FRAME_SECONDS, HOP_SECONDS))
    size = get_fft_size(length)
    bands = np.vstack([get_filterbanks(N_MELS, size, sample_rate), np.ones(size // 2 + 1)]) / size
    cepstra = np.pad(make_cepstrum_matrix(_N_STATIC), ((0, 0), (0, 1)))
    cepstra[0] = np.arange(N_MELS + 1) == N_MELS  # the log energy replaces cepstrum 0
    window = np.hamming(length).astype(np.float32)
    return hop, window, make_fft_plan(size), make_projection(bands), make_projection(cepstra)


@kernel
def _compute_mfcc(
    waveform: np.ndarray,
    frames: np.ndarray,
    subtract_mean: bool,
    hop: int,
    window: np.ndarray,
    plan: FFTPlan,
    to_bands: Projection,
    to_cepstra: Projection,
) -> None:
    n_bins = len(plan.cos)
    samples, scratch, power = vectors(len(window)), vectors(2 * n_bins - 2), vectors(n_bins)
    bands, cepstra = vectors(len(to_bands.first)), vectors(len(to_cepstra.first))
    pre_emphasize(waveform, PRE_EMPHASIS)
    for first in range(0, len(frames), LANES):
        cut_frames(waveform, first * hop, hop, samples)
        compute_power_spectrum(samples, window, plan, scratch, power)
        project(to_bands, power, bands)
        apply_floored_log(bands, _FLOOR)
        project(to_cepstra, bands, cepstra)
        write_frames(cepstra, frames, first)
    for order in range(2):
        write_deltas(frames, order * len(cepstra), len(cepstra))
    if subtract_mean:
        for d in range(1, _N_STATIC):
            total = 0.0
            for t in range(len(frames)):
                total += frames[t, d]
            for t in range(len(frames)):
                frames[t, d] -= np.float32(total / len(frames))
