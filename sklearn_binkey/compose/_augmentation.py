"""Adding altered copies to a training set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from sklearn.utils import _safe_indexing, check_random_state

from .._core.groups import encode_groups
from .._core.types import Groups, Items, Seed
from .._core.validation import as_items, check_count
from ..audio._alterations import Alteration, AlteredAudio, NoiseBank, NoiseKind, is_copy
from ..audio._digest import compute_digest
from ..audio._errors import AudioError, RecordingError, remap_error_indices
from ..audio._executor import map_each
from ..audio._recording import Recording, Recordings, as_recording, get_speaker_codes
from ..audio._waveform import load_waveform
from ..persistence._versioning import VersionedEstimator, export

_MAX_COPIES, _COPY_BUDGET = 4, 6000
_NOISE_KINDS: tuple[NoiseKind, ...] = ("stationary", "fluctuating", "fluctuating", "babble")
# The first copy mixes all changes at random, so that one copy per recording still covers them.
_MIXED = Alteration(0, (0.9, 1.1), 0.2, 0.6, (5, 20), _NOISE_KINDS, 0.35, 0.3)
_PROFILES = (
    _MIXED,
    replace(_MIXED, noise=0, telephone=1),
    replace(_MIXED, noise=1, telephone=0),
    replace(_MIXED, noise=0, telephone=0, microphone=0.5),
)


@export
class Augmentation(VersionedEstimator):
    """The settings of ``SpeechPipeline(augment=...)``.

    Each copy has a random speed, and some of: reverberation; stationary, fluctuating or babble
    noise; a microphone's response; a telephone's band and codec.

    Parameters
    ----------
    n_copies : int or "auto", default="auto"
        Copies per recording. ``"auto"`` is 4 for up to 1,500 recordings, and falls to 1 above
        3,000.
    noise : list of recordings, optional
        Noise from where the model will run, without speech. Half of the noisy copies use it. As a
        parameter it is saved with the model: to drop it, set ``augment=True`` after ``fit``.
    random_state : int, RandomState or None, default=0
        With an integer, a recording's copies are the same in every fold, and are analyzed once.

    Examples
    --------
    >>> from sklearn_binkey import Augmentation, make_fingerprint_pipeline
    >>> model = make_fingerprint_pipeline(augment=Augmentation(noise=["office.wav"]))
    >>> model.set_params(augment__n_copies=2).augment.n_copies
    2
    """

    def __init__(
        self,
        n_copies: int | Literal["auto"] = "auto",
        *,
        noise: Recordings | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_copies = n_copies
        self.noise = noise
        self.random_state = random_state

    def augment_items(
        self, items: Sequence[object], groups: Groups, rate: int, n_earlier: int = 0
    ) -> AugmentedSet:
        """The items and their copies. ``n_earlier`` recordings are in the model already."""
        alterations = self._make_alterations(len(items) + n_earlier)
        return add_copies(items, groups, rate, alterations, self._load_noise(rate))

    def _make_alterations(self, n_recordings: int) -> list[Alteration]:
        n_copies = self.n_copies
        if n_copies == "auto":
            n_copies = min(max(_COPY_BUDGET // n_recordings, 1), _MAX_COPIES)
        check_count(n_copies, "n_copies", 0)
        rng = check_random_state(self.random_state)
        kinds = _NOISE_KINDS if self.noise is None else _NOISE_KINDS + ("recorded",) * 4
        return [
            replace(_PROFILES[i % len(_PROFILES)], seed=int(seed), noise_kinds=kinds)
            for i, seed in enumerate(rng.randint(2**31 - 1, size=n_copies))
        ]

    def _load_noise(self, rate: int) -> NoiseBank | None:
        """The noise recordings at one level, joined."""
        if self.noise is None:
            return None
        load = partial(load_waveform, sample_rate=rate, trim_silence=True, normalize_level=True)
        try:
            samples = np.concatenate(map_each(load, as_items(self.noise)))
        except RecordingError as error:
            raise ValueError(str(error).replace(" of X", " of noise")) from None
        return NoiseBank(samples, compute_digest(Recording(samples, rate), rate))


@dataclass(frozen=True)
class AugmentedSet:
    """The original items, followed by their copies."""

    items: list[object]
    origins: np.ndarray  # for each item, the index of its original
    groups: np.ndarray  # a copy is in its original's group
    n_originals: int

    @property
    def is_copy(self) -> np.ndarray:
        return np.arange(len(self.items)) >= self.n_originals

    def repeat_rows(self, values: object) -> object:
        """Labels or weights for all the items, if ``values`` has one per original."""
        has_rows = hasattr(values, "__len__") and not isinstance(values, str | dict)
        if has_rows and len(values) == self.n_originals:  # type: ignore[arg-type]
            return _safe_indexing(values, self.origins)
        return values

    @contextmanager
    def report_originals(self) -> Iterator[None]:
        """Report a bad copy under the index of its original."""
        try:
            yield
        except RecordingError as error:
            raise remap_error_indices(error, self.origins.tolist()) from None


def add_copies(
    items: Sequence[object],
    groups: Groups,
    rate: int,
    alterations: Sequence[Alteration],
    noise_bank: NoiseBank | None = None,
) -> AugmentedSet:
    """One copy of each item per alteration. Copies keep the speaker and the text."""
    codes = encode_groups(get_speaker_codes(items) if groups is None else groups, len(items))
    originals = dict(_iter_valid_recordings(items if alterations else ()))
    copies = [
        Recording(AlteredAudio(r, rate, alteration, noise_bank), rate, r.speaker, text=r.text)
        for alteration in alterations
        for r in originals.values()
    ]
    origins = np.array([*range(len(items)), *list(originals) * len(alterations)])
    codes = origins if codes is None else codes[origins]
    items = [originals.get(index, item) for index, item in enumerate(items)]
    return AugmentedSet([*items, *copies], origins, codes, len(items))


def find_copies(X: Items) -> np.ndarray | None:
    """A mask of the altered copies in X, or None if it has none."""
    mask = [is_copy(item) for item in X] if isinstance(X, list) else []
    return np.array(mask) if any(mask) else None


def _iter_valid_recordings(items: Sequence[object]) -> Iterator[tuple[int, Recording]]:
    for index, item in enumerate(items):
        # The front end reports a malformed item, together with all other bad items.
        with suppress(AudioError):
            yield index, as_recording(item)
