"""The base of the linear models whose weights are stored as fingerprints."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.groups import encode_groups
from .._core.parallel import split_range
from .._core.protocols import LinearForm
from .._core.types import Groups, Matrix, TableLike
from .._core.validation import check_count, check_positive, check_weights, reject_frames
from ..binary._bits import PackedBits, count_set_bits, is_binary, pack, split_rows, unpack
from ..binary._checks import pack_fingerprints, to_dense
from ..binary._intersections import count_common_bits
from ..binary._thresholds import binarize, compute_column_medians, sample_median_rows
from ..persistence._versioning import VersionedEstimator
from ._calibration import Calibration
from ._training_set import TrainingSet
from ._tuning import ValidatedRidge

_FIT_METADATA = {"groups": True, "is_copy": True, "sample_weight": True}


class BitPlaneModel(VersionedEstimator):
    """Packs its input, quantizes ridge weights to bit planes, and scores by AND and popcount."""

    __metadata_request__fit: ClassVar = _FIT_METADATA
    __metadata_request__partial_fit: ClassVar = _FIT_METADATA
    rows_are_independent = True
    weight_bits: int
    alpha: float | None
    thresholds_: np.ndarray | None
    training_set_: dict[str, np.ndarray] | None
    base_coef_: np.ndarray | None

    @property
    def coef_(self) -> np.ndarray:
        planes = unpack(self.bit_planes_, self.n_features_in_)
        levels = np.einsum("cpb,p->cb", planes, 2.0 ** np.arange(planes.shape[1]))
        return self.low_[:, None] + self.step_[:, None] * levels

    @property
    def fingerprints_(self) -> np.ndarray:
        return (self.coef_ > self.step_[:, None] / 4).view(np.uint8)

    def get_bit_weights(self) -> np.ndarray:
        """Each output's weight for each bit, which is ``coef_``."""
        return self.coef_

    def compute_linear_form(self, X: TableLike) -> LinearForm:
        """The linear form of the scores of X's first row."""
        bits = unpack(self._pack_rows(np.asarray(X)), self.n_features_in_)[0].astype(float)
        return LinearForm(bits, self.coef_, self._get_intercept(), self.bit_means_)

    def drop_training_data(self) -> Self:
        """Remove the training fingerprints and their targets. Predictions do not change.

        `partial_fit` then fits a correction to the present weights, from the new recordings alone.
        """
        check_is_fitted(self, "bit_planes_")
        self.training_set_ = self.base_coef_ = None
        return self

    def count_training_recordings(self) -> int:
        """The number of recordings, without their copies, whose fingerprints are kept."""
        stored = getattr(self, "training_set_", None)
        return 0 if stored is None else int(np.count_nonzero(~stored["is_copy"]))

    def _get_intercept(self) -> np.ndarray:
        return self.intercept_

    def _make_training_set(
        self,
        X: TableLike,
        targets: np.ndarray,
        groups: Groups,
        is_copy: ArrayLike | None,
        sample_weight: ArrayLike | None,
        *,
        reset: bool,
    ) -> TrainingSet:
        check_count(self.weight_bits, "weight_bits", 1, 8)
        if self.alpha is not None:
            check_positive(self.alpha, "alpha")
        words, n_rows = self._pack_input(X, reset=reset), len(targets)
        is_copy = np.zeros(n_rows, bool) if is_copy is None else np.asarray(is_copy, bool)
        check_consistent_length(words, targets, is_copy)
        codes = encode_groups(groups, n_rows)
        has_speakers = codes is not None and np.bincount(codes[~is_copy]).max(initial=0) > 1
        codes = np.arange(n_rows) if codes is None else codes
        weights = check_weights(sample_weight, n_rows)
        return TrainingSet(words, targets, weights, codes, is_copy, np.full(n_rows, has_speakers))

    def _compute_base_scores(self, words: np.ndarray, n_outputs: int) -> np.ndarray:
        """The scores of ``base_coef_``, on which a fit without the earlier rows builds."""
        if self.base_coef_ is None:
            return np.zeros((len(words), n_outputs))
        parts = split_range(len(words), 256)
        return np.vstack([unpack(words[p], self.n_features_in_) @ self.base_coef_ for p in parts])

    def _compute_coefficients(
        self, ridge: ValidatedRidge, calibration: Calibration, scale: np.ndarray | float = 1
    ) -> np.ndarray:
        """The calibrated (n_outputs, n_bits) weights. The targets were divided by ``scale``."""
        coef = ridge.solver.compute_coefficients(self.alpha_)[: self.n_features_in_]
        return (
            (coef if self.base_coef_ is None else coef + self.base_coef_ / scale)
            @ calibration.matrix
        ).T

    def _store_weights(self, coef: np.ndarray, bias: np.ndarray, ridge: ValidatedRidge) -> None:
        self.bit_planes_, self.step_, self.low_ = _quantize(coef, self.weight_bits)
        self.bit_means_ = ridge.solver.mean[: self.n_features_in_].astype(np.float32)
        self.intercept_ = bias - self.coef_ @ self.bit_means_

    def _pack_input(self, X: TableLike, *, reset: bool) -> np.ndarray:
        if isinstance(X, PackedBits):
            validate_data(self, unpack(X.words[:1], X.n_bits), reset=reset)
            self.thresholds_ = None
            return X.words
        reject_frames(X, self)
        X = validate_data(self, X, accept_sparse="csr", reset=reset)
        if reset:
            has_bits = all(is_binary(to_dense(X[part])) for part in split_rows(X))
            self.thresholds_ = (
                None if has_bits else compute_column_medians(to_dense(sample_median_rows(X)))
            )
        return self._pack_rows(X)

    def _pack_rows(self, X: Matrix) -> np.ndarray:
        if self.thresholds_ is None:
            return pack_fingerprints(X, "X, unlike the training data,")[0]
        return np.concatenate(
            [pack(binarize(to_dense(X[part]), self.thresholds_)) for part in split_rows(X)]
        )

    def _compute_scores(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self, "bit_planes_")
        words = self._pack_input(X, reset=False)
        n_outputs, n_planes, n_words = self.bit_planes_.shape
        planes = np.require(self.bit_planes_.reshape(-1, n_words), requirements=["W", "E"])
        hits = count_common_bits(words, planes).reshape(len(words), n_outputs, n_planes)
        levels = hits @ (1 << np.arange(n_planes))
        return (
            self.step_ * levels + self.low_ * count_set_bits(words)[:, None] + self._get_intercept()
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _quantize(coef: np.ndarray, n_planes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bit planes, step and lowest value of each row, on the uniform grid with the least error."""
    max_level, planes, steps, lows = 2**n_planes - 1, [], [], []
    shifts = np.arange(n_planes, dtype=np.uint8)[:, None]
    for row in coef.astype(np.float32):
        rms, peak = max(np.sqrt(np.mean(row**2)), 1e-30), row[abs(row).argmax()]
        # With three or more planes, one level is exactly zero, for uninformative bits.
        zero_level = max_level / 2 if n_planes < 3 else max_level // 2 + float(peak < 0)
        candidate_steps = (
            np.geomspace(0.75 * rms, max(abs(peak), rms), 8, dtype="f4")[:, None] * 2 / max_level
        )
        levels = np.clip(np.round(row / candidate_steps + zero_level), 0, max_level)
        best = np.square((levels - zero_level) * candidate_steps - row).sum(axis=1).argmin()
        planes.append(pack(levels[best].astype(np.uint8) >> shifts & 1))
        steps.append(float(candidate_steps[best, 0]))
        lows.append(-zero_level * steps[-1])
    return np.array(planes), np.array(steps), np.array(lows)
