"""The base classes of estimators that analyze audio."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Number, Real
from os import PathLike
from pathlib import Path
from types import FunctionType
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_scalar

from .. import __version__
from .._core.base import EXECUTION_PARAMETERS, ItemList, RaggedTransformerMixin, get_row_index
from .._core.parallel import get_progress_label
from .._core.types import FeatureNames, FilePath
from .._core.validation import as_items, check_choice, check_count, materialize_iterator
from ..audio._alterations import AlteredAudio, find_originals, get_original, is_copy
from ..audio._decode import DEFAULT_RATE
from ..audio._digest import compute_digest, derive_copy_digest
from ..audio._executor import BATCH_SIZE, check_recordings, is_cache_enabled, map_recordings
from ..audio._recording import Recording, Recordings
from ..audio._stream import MAX_RATE, MIN_RATE
from ..audio._waveform import (
    SpeechOnly,
    convert_to_source_times,
    load_waveform,
    scale_to_speech_level,
)
from ..persistence._versioning import VersionedEstimator, export
from ._cache import CACHE
from ._disk_cache import DiskCache, get_worker_cache


class AudioAnalyzerMixin[T]:
    """Stateless analysis of each recording, in parallel and through the cache.

    A subclass defines `_analyze`. The class attributes are the defaults for a subclass whose
    constructor lacks those parameters.
    """

    rows_are_independent = True
    input_rate: float | None = None
    speech_only: SpeechOnly = None
    trim_silence: bool = True
    normalize_level: bool = True
    cache: bool | FilePath = True
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def sample_rate(self) -> int:
        """The rate of the analysis: the constructor's parameter, or 16,000 if that is None."""
        return DEFAULT_RATE if (rate := vars(self).get("sample_rate")) is None else rate

    @sample_rate.setter
    def sample_rate(self, value: int | None) -> None:
        vars(self)["sample_rate"] = value

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The parameters as they were given."""
        params = super().get_params(deep)  # type: ignore[misc]
        return params | {name: vars(self).get(name) for name in {"sample_rate"} & params.keys()}

    def get_input_rate(self) -> float | None:
        """The rate that the user has stated for bare waveforms, if any."""
        return self.input_rate or vars(self).get("sample_rate")

    def assign_rate(self, recording: Recording) -> Recording:
        """The recording, with `get_input_rate` if it is a waveform without a rate."""
        if isinstance(source := recording.source, AlteredAudio) and source.original.rate is None:
            original = self.assign_rate(source.original)
            return replace(recording, source=replace(source, original=original))
        if recording.rate is None and not recording.is_encoded:
            return replace(recording, rate=self.get_input_rate())
        return recording

    def fit(self, X: Recordings, y: object = None) -> Self:
        """Check the parameters and the types of X's items. Nothing is learned."""
        self._prepare_fit()
        check_recordings(as_items(X))
        return self

    def get_cache_key(self) -> Hashable:
        """What determines the output besides the audio: the class and its public attributes."""
        attributes = sorted(
            (name, _get_value_key(value))
            for name, value in vars(self).items()
            if name not in {*EXECUTION_PARAMETERS, "input_rate"} and not name.startswith("_")
        )
        key: tuple[object, ...] = type(self), tuple(attributes)
        return key

    def get_batch_options(self) -> tuple[int | None, int]:
        """The number of jobs, and the maximum number of recordings in one."""
        return self.n_jobs, BATCH_SIZE

    def load_waveform(self, recording: Recording) -> np.ndarray:
        """The mono float32 samples that are analyzed, at ``sample_rate``."""
        if isinstance(source := recording.source, AlteredAudio):
            return self._alter_waveform(source, self.load_waveform(source.original))
        return load_waveform(
            self.assign_rate(recording),
            self.sample_rate,
            trim_silence=self.trim_silence,
            normalize_level=self.normalize_level,
            speech_only=self.speech_only,
        )

    def _alter_waveform(self, source: AlteredAudio, original: np.ndarray) -> np.ndarray:
        """Speech is detected in the original, so added noise cannot invalidate a copy."""
        waveform = source.alter_waveform(original, self.sample_rate)
        return (
            scale_to_speech_level(waveform, self.sample_rate) if self.normalize_level else waveform
        )

    def _prepare_fit(self) -> None:
        self._check_parameters()

    def _check_parameters(self) -> None:
        check_count(self.sample_rate, "sample_rate", 8000, MAX_RATE)
        if self.input_rate is not None:
            check_scalar(self.input_rate, "input_rate", Real, min_val=MIN_RATE, max_val=MAX_RATE)
        check_choice(self.speech_only, "speech_only", (True, False, "trim", None))

    def _analyze(self, waveform: np.ndarray) -> T:
        raise NotImplementedError

    def _get_disk_cache(self) -> DiskCache | None:
        return None

    def _analyze_recordings(self, X: Recordings) -> list[T]:
        self._check_parameters()
        n_jobs, batch_size = self.get_batch_options()
        items = as_items(X)
        # Copies follow their original, which is then read once.
        order = np.argsort(find_originals(items)[1], kind="stable")
        batches = map_recordings(
            partial(_analyze_batch, self),
            items,
            indices=order.tolist(),
            use_cache=bool(self.cache),
            n_jobs=n_jobs,
            progress=get_progress_label(self),
            batch_size=batch_size,
        )
        results = [result for batch in batches for result in batch.result]
        return [results[position] for position in np.argsort(order)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.requires_fit = False
        tags.input_tags.string = True
        return tags


def _get_value_key(value: object) -> Hashable:
    is_immutable = isinstance(value, str | Number | PathLike | FunctionType | None)
    return value if is_immutable else joblib.hash(value)


def _make_loader(
    analyzer: AudioAnalyzerMixin[Any], batch: list[Recording]
) -> Callable[[Recording], np.ndarray]:
    """`load_waveform`, with one decoding for consecutive copies of an original."""
    is_overridden = type(analyzer).load_waveform is not AudioAnalyzerMixin.load_waveform
    if is_overridden or not any(map(is_copy, batch)):
        return analyzer.load_waveform
    last_original, waveform = None, np.empty(0)

    def load(recording: Recording) -> np.ndarray:
        nonlocal last_original, waveform
        if (original := get_original(recording)) is not last_original:
            last_original, waveform = original, analyzer.load_waveform(original)
        if isinstance(recording.source, AlteredAudio):
            return analyzer._alter_waveform(recording.source, waveform)
        return waveform.copy()

    return load


def _iter_digests(analyzer: AudioAnalyzerMixin[Any], batch: list[Recording]) -> Iterator[bytes]:
    """`compute_digest` of each recording, with one for all the copies of an original."""
    last_original, digest = None, b""
    for recording in batch:
        if (original := get_original(recording)) is not last_original:
            digest = compute_digest(analyzer.assign_rate(original), analyzer.sample_rate)
        last_original = original
        yield digest if original is recording else derive_copy_digest(recording, digest)


def _analyze_batch[T](analyzer: AudioAnalyzerMixin[T], batch: list[Recording]) -> list[T]:
    load = _make_loader(analyzer, batch)
    if not is_cache_enabled():
        return [analyzer._analyze(load(recording)) for recording in batch]
    prefix = analyzer.get_cache_key()
    keys = [(prefix, digest) for digest in _iter_digests(analyzer, batch)]
    results = [CACHE.get(key) for key in keys]
    missing = [index for index, result in enumerate(results) if result is None]

    def analyze_missing(position: int) -> Any:
        return analyzer._analyze(load(batch[missing[position]]))

    computed: Iterable[Any] = map(analyze_missing, range(len(missing)))
    if missing and (disk_cache := analyzer._get_disk_cache()):
        settings = f"{__version__} {prefix!r}"
        computed = disk_cache.fetch_arrays(settings, [keys[i][1] for i in missing], analyze_missing)
    for index, result in zip(missing, computed):
        results[index] = result
        CACHE.put(keys[index], result)
    return results


@export
class FrontEnd(AudioAnalyzerMixin[np.ndarray], RaggedTransformerMixin, VersionedEstimator):
    """The base class of transformers from recordings to frames.

    Subclass it and define `compute_frames`. Decoding, caching, threads, batching and error reports
    are inherited. A subclass with its own constructor may omit any of these parameters.

    Parameters
    ----------
    sample_rate : int, optional
        The rate of the analysis, to which audio is resampled. By default 16,000.
    input_rate : int, optional
        The rate of bare waveforms in X. By default ``sample_rate``, if that is given. With neither,
        a waveform must be passed as ``Recording(samples, rate)``.
    speech_only : bool or "trim", optional
        True analyzes only what `detect_speech` finds, joined end to end. ``"trim"`` also keeps the
        pauses between. With either, a recording without speech is a `RecordingError`. False
        analyzes any sound. None is False, except that `make_fingerprint_pipeline` sets it to True.
    trim_silence : bool, default=True
        Drop leading and trailing sound that is more than 35 dB below the rest.
    normalize_level : bool, default=True
        Scale each recording to one speech level, so that the microphone's gain does not matter.
    cache : bool or path, default=True
        Keep results in a bounded in-memory cache that all clones share. With a directory, also keep
        them there, for other processes and later runs. Both are keyed on the audio's content.
    n_jobs : int, optional
        The number of threads. -1 uses all cores.
    verbose : bool, default=False
        Show a progress bar.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_binkey import FrontEnd, datasets
    >>> class LogSpectrum(FrontEnd):
    ...     def compute_frames(self, waveform):
    ...         windows = np.lib.stride_tricks.sliding_window_view(waveform, 64)[::160]
    ...         return np.log(abs(np.fft.rfft(windows)) + 1e-4)
    >>> LogSpectrum().transform(datasets.make_emotional_speech(1, 1).data)[0].shape[1]
    33
    """

    is_pooled = False  # whether each recording gives a single frame
    shares_cache_with_workers = False  # for frames that cost more to compute than to read from disk

    def __init__(
        self,
        sample_rate: int | None = None,
        *,
        input_rate: float | None = None,
        speech_only: SpeechOnly = None,
        trim_silence: bool = True,
        normalize_level: bool = True,
        cache: bool | FilePath = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.sample_rate = sample_rate
        self.input_rate = input_rate
        self.speech_only = speech_only
        self.trim_silence = trim_silence
        self.normalize_level = normalize_level
        self.cache = cache
        self.n_jobs = n_jobs
        self.verbose = verbose

    def compute_frames(self, waveform: np.ndarray) -> ArrayLike:
        """The (n_frames, n_dims) frames of a waveform from `load_waveform`, which it may modify."""
        raise NotImplementedError(f"{type(self).__name__} must define compute_frames(waveform).")

    def compute_unpooled_frames(self, recording: Recording) -> np.ndarray:
        """One recording's frames at full time resolution, for explanations."""
        return self.transform([recording])[0]

    def get_frame_times(self, recording: Recording, n_frames: int) -> np.ndarray:
        """The center of each frame, in seconds from the start of the source.

        By default the frames are evenly spaced over the analyzed samples.
        """
        return convert_to_source_times(
            (np.arange(n_frames) + 0.5) / n_frames,
            self.assign_rate(recording),
            self.sample_rate,
            trim_silence=self.trim_silence,
            speech_only=self.speech_only,
        )

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """The names of a frame's values. By default ``x0``, ``x1`` and so on."""
        noise = np.random.default_rng(0).standard_normal(self.sample_rate, np.float32) / 10
        return np.array([f"x{i}" for i in range(self._analyze(noise).shape[1])], object)

    def transform(self, X: Recordings) -> list[np.ndarray]:
        """Analyze each recording.

        Parameters
        ----------
        X : list of paths, `Recording` objects or 1-D waveforms

        Returns
        -------
        list of float32 arrays of shape (n_frames, n_dims)
        """
        return ItemList(self._analyze_recordings(X), get_row_index(X), self.get_feature_names_out)

    def fit_transform(self, X: Recordings, y: object = None) -> list[np.ndarray]:
        """The same as `fit` and `transform`."""
        if type(self).fit is not AudioAnalyzerMixin.fit:
            X = materialize_iterator(X)
            return self.fit(X, y).transform(X)
        self._prepare_fit()  # `transform` checks the items, and reports all invalid ones
        return self.transform(X)

    def _get_disk_cache(self) -> DiskCache | None:
        if isinstance(self.cache, str | PathLike):
            return DiskCache(Path(self.cache).expanduser())
        return get_worker_cache() if self.shares_cache_with_workers else None

    def _analyze(self, waveform: np.ndarray) -> np.ndarray:
        frames = np.ascontiguousarray(self.compute_frames(waveform), np.float32)
        if frames.ndim != 2:
            raise ValueError(
                f"{type(self).__name__}.compute_frames must return an (n_frames, n_dims) array, "
                f"got shape {frames.shape}."
            )
        return frames
