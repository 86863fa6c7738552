"""From a recording's binary frames to its fingerprint."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.atomic import restore_on_error
from .._core.base import RaggedInputMixin, keep_row_index
from .._core.parallel import map_batches, stack_blocks
from .._core.types import FeatureNames, FramesLike
from .._core.validation import check_choice, check_fraction, check_frames, check_width
from ..persistence._versioning import VersionedEstimator, export
from ._binary_frames import make_bit_names
from ._bits import select_top_bits
from ._subspace import LazyBinaryFrames
from ._thresholds import (
    binarize,
    compute_column_medians,
    move_center,
    sample_median_indices,
    select_rows,
)

type _Rule = Literal["top", "median", "counts", "rates"]
type _BinaryFrames = list[sparse.csr_array] | LazyBinaryFrames

_SAMPLE_ROWS = 512  # that sample's median is within about 2 percentiles
_DTYPES = {"top": np.uint8, "median": np.uint8, "counts": np.float32, "rates": np.float32}


@keep_row_index
@export
class FingerprintPooler(RaggedInputMixin, TransformerMixin, VersionedEstimator):
    """Count the hits of each bit over a recording's frames, and binarize the counts.

    Parameters
    ----------
    rule : {"top", "median", "counts", "rates"}, default="top"
        ``"top"`` is the paper's rule: it sets the ``density`` fraction of bits with the highest
        counts. A bit with no hit stays 0, and ties go to the lower index. ``"counts"`` gives the
        number of frames that set each bit, and ``"rates"`` their fraction of the frames.
        ``"median"`` sets a bit where its rate is above its median over the training recordings
        (over 512 of them, if there are more than 2,048).
    density : float, default=0.25
        The fraction of bits that ``"top"`` sets.

    Attributes
    ----------
    n_features_in_ : int
        The number of bits.
    thresholds_ : array of shape (n_bits,)
        The median rates, with ``rule="median"``.

    Examples
    --------
    >>> from sklearn_binkey import FingerprintPooler
    >>> frames = [[1, 0, 0, 1], [1, 1, 0, 0], [1, 0, 0, 1]]
    >>> FingerprintPooler(density=0.5).fit_transform([frames])
    array([[1, 0, 0, 1]], dtype=uint8)
    """

    rows_are_independent = True
    returns_table = True
    thresholds_: np.ndarray

    def __init__(self, rule: _Rule = "top", density: float = 0.25) -> None:
        self.rule = rule
        self.density = density

    @property
    def returns_bits(self) -> bool:
        """Whether the output is zeros and ones."""
        return self.rule in ("top", "median")

    @restore_on_error
    def fit(self, X: FramesLike, y: object = None) -> Self:
        """Learn any thresholds. X is a list of (n_frames, n_bits) binary arrays."""
        recordings = self._validate(X, reset=True)
        if self.rule == "median":
            self._fit_thresholds(recordings)
        return self

    @restore_on_error
    def fit_transform(self, X: FramesLike, y: object = None) -> np.ndarray:
        """`fit` and `transform`, without counting any recording twice."""
        recordings = self._validate(X, reset=True)
        if self.rule != "median":
            return self._pool(recordings, self.rule)
        bits = np.empty((len(recordings), self.n_features_in_), np.uint8)
        rows, rates = self._fit_thresholds(recordings)
        bits[rows] = binarize(rates, self.thresholds_)
        if len(others := np.setdiff1d(range(len(recordings)), rows)):
            blocks = self._iter_blocks(select_rows(recordings, others), self.rule)
            for block in blocks:
                bits[others[: len(block)]], others = block, others[len(block) :]
        return bits

    def transform(self, X: FramesLike) -> np.ndarray:
        """An (n_recordings, n_bits) array: uint8 for bits, float32 for counts and rates."""
        if self.rule == "median":
            check_is_fitted(self, "thresholds_")
        return self._pool(self._validate(X, reset=False), self.rule)

    @available_if(lambda self: self.rule == "median")
    def recenter(self, X: FramesLike) -> Self:
        """Move the thresholds to the medians of other recordings."""
        check_is_fitted(self, "thresholds_")
        rates = self._pool(self._validate(X, reset=False), "rates")
        self.thresholds_ = move_center(self.thresholds_, compute_column_medians(rates), len(rates))
        return self

    def _fit_thresholds(self, recordings: _BinaryFrames) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that were used, and their rates."""
        rows = sample_median_indices(len(recordings), _SAMPLE_ROWS)
        rates = self._pool(select_rows(recordings, rows), "rates")
        self.thresholds_ = compute_column_medians(rates)
        return rows, rates

    def _validate(self, X: FramesLike, *, reset: bool) -> _BinaryFrames:
        check_choice(self.rule, "rule", _DTYPES)
        check_fraction(self.density, "density")
        if not isinstance(X, LazyBinaryFrames):
            return check_frames(X, self, reset=reset, binary=True)
        if reset:
            self.n_features_in_ = X.n_bits
        check_width(X.n_bits, getattr(self, "n_features_in_", X.n_bits), self, 0)
        return X

    def _pool(self, recordings: _BinaryFrames, rule: _Rule) -> np.ndarray:
        return stack_blocks(self._iter_blocks(recordings, rule), len(recordings))

    def _iter_blocks(self, recordings: _BinaryFrames, rule: _Rule) -> Iterator[np.ndarray]:
        return map_batches(
            _pool_batch,
            recordings,
            rule,
            self.density,
            self.thresholds_ if rule == "median" else np.empty(0),
            n_jobs=getattr(recordings, "n_jobs", 1),
            progress=getattr(recordings, "progress", None),
        )

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """``bit0``, ``bit1`` and so on."""
        return make_bit_names(self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.rule == "median"
        return tags


def _pool_batch(
    recordings: _BinaryFrames, rule: _Rule, density: float, medians: np.ndarray
) -> np.ndarray:
    """Only the rule "top" uses ``density``, and only "median" uses ``medians``."""
    hit_counts: Iterator[tuple[np.ndarray, int]]
    if isinstance(recordings, LazyBinaryFrames):
        hit_counts = recordings.iter_counts()
    else:
        hit_counts = (
            (np.bincount(r.indices, minlength=r.shape[1]), r.shape[0]) for r in recordings
        )
    rows = []
    for counts, n_frames in hit_counts:
        row = counts.astype(np.float32)
        if rule in ("rates", "median"):
            row /= n_frames
        rows.append(binarize(row, medians) if rule == "median" else row)
    return (
        select_top_bits(np.array(rows), density) if rule == "top" else np.array(rows, _DTYPES[rule])
    )
