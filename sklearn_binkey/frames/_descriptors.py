"""Named descriptors of prosody, voice quality, spectrum and cepstrum."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from .._core.types import FeatureNames, FilePath
from .._core.validation import check_choice
from ..audio._spectrum import append_deltas
from ..audio._waveform import FRAME_SECONDS, HOP_SECONDS, SpeechOnly
from ..persistence._versioning import export
from ._base import FrontEnd
from .dsp import _pitch, _spectral
from .dsp._linear_prediction import (
    LSP_ORDER,
    N_FORMANTS,
    compute_formants,
    compute_line_spectral_frequencies,
)


class Preset(NamedTuple):
    descriptors: list[str]
    n_deltas: int = 0  # if nonzero, the descriptors are first smoothed over three frames

    @property
    def names(self) -> list[str]:
        suffixes = ("", "_delta", "_delta2")[: 1 + self.n_deltas]
        return [name + suffix for suffix in suffixes for name in self.descriptors]


def make_numbered_names(name: str, first: int, last: int) -> list[str]:
    return [f"{name}{i}" for i in range(first, last + 1)]


_ROLL_OFFS = ["rolloff25", "rolloff50", "rolloff75", "rolloff90"]
_MELS, _LSPS = make_numbered_names("mel", 1, 26), make_numbered_names("lsp", 1, LSP_ORDER)
_FORMANTS = [
    *make_numbered_names("formant", 1, N_FORMANTS),
    *make_numbered_names("bandwidth", 1, N_FORMANTS),
]
_COMMON = [*make_numbered_names("mfcc", 1, 12), "zero_crossings", "voicing", "f0"]
PRESETS: dict[str, Preset] = {
    "full": Preset(
        [
            *["log_energy", "loudness", "log_f0", "voiced", "voicing", "hnr", "cepstral_peak"],
            *["jitter", "shimmer", "h1_h2", "zero_crossings", "centroid", "spread", "entropy"],
            *["flatness", *_ROLL_OFFS, "flux", "level_flux", "alpha_ratio", "hammarberg"],
            *["slope0_500", "slope500_1500", *make_numbered_names("mfcc", 1, 14), *_MELS],
        ]
    ),
    # With one pitch track only, zeros in unvoiced frames would dominate its statistics.
    "is09": Preset(["rms", *_COMMON[:-1], "log_f0"], 1),
    "emobase": Preset(["intensity", "loudness", *_COMMON, "f0_envelope", *_LSPS], 1),
    "emolarge": Preset(
        [
            *["log_energy", "mfcc0", *_COMMON, "f0_envelope", *_MELS],
            *["band0_250", "band0_650", "band250_650", "band1000_4000", "band3000_8000"],
            *[*_ROLL_OFFS, "flux", "centroid", "peak_frequency"],
        ],
        2,
    ),
}
_DERIVED: dict[str, Callable[[dict[str, np.ndarray]], np.ndarray]] = {
    "alpha_ratio": lambda tracks: 4.343 * (tracks["band50_1000"] - tracks["band1000_5000"]),
    "intensity": lambda tracks: np.exp(tracks["log_energy"]),
    "rms": lambda tracks: np.exp(tracks["log_energy"] / 2),
}


def compute_descriptors(waveform: np.ndarray, rate: int, names: list[str]) -> np.ndarray:
    """The named descriptors of a waveform, as (len(names), n_frames) tracks."""
    length, hop = round(FRAME_SECONDS * rate), round(HOP_SECONDS * rate)
    with_lags = _LSPS[0] in names or _FORMANTS[0] in names
    spectral = _spectral.compute_spectral_tracks(waveform, rate, length, hop, with_lags=with_lags)
    voice = _pitch.track_voice(waveform, rate, length // 2, hop, spectral.shape[1])
    tracks = dict(zip(_spectral.NAMES, spectral)) | dict(zip(_pitch.NAMES, voice))
    lsp_ceiling, formant_ceiling = _spectral.get_frequency_ceilings(rate)
    if _LSPS[0] in names:
        tracks.update(
            zip(_LSPS, compute_line_spectral_frequencies(spectral[_spectral.LSP_LAGS], lsp_ceiling))
        )
    if _FORMANTS[0] in names:
        tracks.update(
            zip(_FORMANTS, compute_formants(spectral[_spectral.FORMANT_LAGS], formant_ceiling))
        )
    rows = [_DERIVED[name](tracks) if name in _DERIVED else tracks[name] for name in names]
    return np.array(rows, np.float32)


@export
class AcousticDescriptors(FrontEnd):
    """Descriptors of prosody, voice quality, spectrum and cepstrum, every 10 ms.

    Pitch is tracked from 60 to 700 Hz. `get_feature_names_out` names the columns, and the manual
    defines each and gives its unit.

    Parameters
    ----------
    preset : {"full", "is09", "emobase", "emolarge"}, default="full"
        ``"full"`` is the 65 descriptors of the fingerprint pipeline. The others follow openSMILE's
        sets: 16, 26 and 56 smoothed descriptors with their deltas, and for ``"emolarge"`` their
        double deltas, which makes 32, 52 and 168 columns.
    sample_rate, input_rate, speech_only, trim_silence, normalize_level, cache, n_jobs, verbose
        As in `FrontEnd`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_binkey import AcousticDescriptors
    >>> front_end = AcousticDescriptors(input_rate=16000)
    >>> frames = front_end.transform([np.sin(2 * np.pi * 220 * np.arange(8000) / 16000)])[0]
    >>> column = front_end.get_feature_names_out().tolist().index("log_f0")
    >>> round(np.exp(np.median(frames[:, column])))
    220
    """

    def __init__(
        self,
        preset: Literal["full", "is09", "emobase", "emolarge"] = "full",
        *,
        sample_rate: int | None = None,
        input_rate: float | None = None,
        speech_only: SpeechOnly = None,
        trim_silence: bool = True,
        normalize_level: bool = True,
        cache: bool | FilePath = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.sample_rate = sample_rate
        self.input_rate = input_rate
        self.speech_only = speech_only
        self.trim_silence = trim_silence
        self.normalize_level = normalize_level
        self.cache = cache
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.preset, "preset", PRESETS)

    def compute_frames(self, waveform: np.ndarray) -> np.ndarray:
        """The preset's (n_frames, n_dims) descriptors of a waveform."""
        preset, waveform = PRESETS[self.preset], np.ascontiguousarray(waveform, np.float32)
        tracks = compute_descriptors(waveform, self.sample_rate, preset.descriptors)
        if not preset.n_deltas:
            return np.ascontiguousarray(tracks.T)
        return append_deltas(
            correlate1d(tracks, np.full(3, 1 / 3), mode="nearest"), preset.n_deltas
        )

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """The names of a frame's values."""
        self._check_parameters()
        return np.array(PRESETS[self.preset].names, object)
