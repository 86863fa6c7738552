"""Joining beliefs about the words to acoustic features."""

from functools import partial
from typing import ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from .._core.atomic import restore_on_error
from .._core.base import RaggedInputMixin
from .._core.folds import check_partition, make_folds
from .._core.groups import encode_groups, route_metadata
from .._core.targets import get_hard_labels
from .._core.types import CrossValidation, FeatureNames, Folds, Groups, Items, Labels
from .._core.validation import as_items
from ..audio._alterations import find_originals
from ..audio._errors import RecordingError, remap_error_indices
from ..audio._recording import Recording, Recordings, get_speaker_codes
from ..binary._bits import is_binary
from ..binary._checks import to_dense
from ..linear._discriminative import DiscriminativeFingerprintClassifier
from ..persistence._versioning import VersionedEstimator, export
from ._augmentation import find_copies
from ._out_of_fold import predict_out_of_fold

_BELIEF_OFFSET = 0.05  # added before the logarithm, to bound the effect of a belief near 0
_BIT_VARIANCE_FRACTION = 0.2  # most of a fingerprint's variance is noise


def make_logistic_regression() -> LogisticRegression:
    """The strongly regularized classifier that fusion uses on standardized functionals."""
    return LogisticRegression(alpha=1 / 0.03, class_weight="balanced", max_iter=1000)


@export
class FeatureFusion(RaggedInputMixin, MetaEstimatorMixin, TransformerMixin, VersionedEstimator):
    """A recording's acoustic features, followed by a spotter's beliefs about its words.

    Unscaled, a few beliefs would be negligible among thousands of features, or add noise. So
    their total variance is set to ``weight_`` times that of the acoustic features, where
    ``weight_`` is the share of the labels' variance that they explain in cross-validation. After a
    fingerprint they get a fifth of that, as runs of bits, which keeps the output binary.

    If a recording has no words, or its beliefs are far flatter than those in training, its beliefs
    are imputed from its acoustic features.

    As with ``TargetEncoder``, `fit_transform` differs from `fit` and `transform`: its beliefs come
    from spotters that did not see the row, so that the next step does not trust them too much.

    Parameters
    ----------
    acoustic : transformer
        The steps from recordings to vectors.
    spotter : classifier
        Such as `PhraseSpotter`. One in a ``FrozenEstimator`` is not trained again, and may have
        other classes.
    transcriber : transformer, optional
        It transcribes the recordings that have no ``text``.
    cv : int, splitter or iterable of splits, default=10
        A number gives folds of whole speakers if they are known, or else stratified ones.

    Attributes
    ----------
    acoustic_, spotter_, transcriber_ : estimators
    weight_ : float
        From 0, for words that are independent of the labels, to 1.
    centre_ : array of shape (n_beliefs,)
    scale_ : float
        Beliefs are written as ``(log(belief + 0.05) - centre_) * scale_``, or as bits.
    thresholds_ : array of shape (n_beliefs, n_bits_each), or None unless the features are bits
    least_contrast_ : float
        Words are uninformative if their highest and lowest log-beliefs differ by less than this.
    stand_in_ : classifier
    class_beliefs_ : array of shape (n_classes, n_beliefs)
        For such words, the acoustic ``stand_in_`` weighs these mean log-beliefs of the classes.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    thresholds_: np.ndarray | None

    def __init__(
        self,
        acoustic: BaseEstimator,
        spotter: BaseEstimator,
        transcriber: BaseEstimator | None = None,
        cv: CrossValidation = 10,
    ) -> None:
        self.acoustic = acoustic
        self.spotter = spotter
        self.transcriber = transcriber
        self.cv = cv

    def fit(self, X: Recordings, y: Labels, groups: Groups = None) -> Self:
        """Fit both sides and weigh them. ``groups`` overrides the speakers of X."""
        self.fit_transform(X, y, groups)
        return self

    @restore_on_error
    def fit_transform(self, X: Recordings, y: Labels, groups: Groups = None) -> np.ndarray:
        """`fit`, and the training rows with out-of-fold beliefs."""
        items, y = as_items(X), get_hard_labels(y)
        groups = encode_groups(get_speaker_codes(items) if groups is None else groups, len(y))
        rows, origins = find_originals(items)  # altered copies repeat their original's words
        row_groups = None if groups is None else groups[rows]
        beliefs = self._fit_words([items[row] for row in rows], y[rows], row_groups)[origins]
        self.acoustic_ = clone(self.acoustic)
        params = route_metadata(self.acoustic_, groups=groups)
        features = np.asarray(to_dense(self.acoustic_.fit_transform(items, y, **params)))
        if is_binary(features):
            means = features.mean(axis=0)
            target_variance = _BIT_VARIANCE_FRACTION * self.weight_ * means @ (1 - means)
            self.scale_, self.thresholds_ = (
                1.0,
                _compute_thresholds(beliefs - self.centre_, target_variance),
            )
            fallback: BaseEstimator = DiscriminativeFingerprintClassifier()
        else:
            target_variance = self.weight_ * features.var(axis=0).sum()
            self.scale_ = float(np.sqrt(target_variance / max(beliefs.var(axis=0).sum(), 1e-12)))
            self.thresholds_ = None
            fallback = make_pipeline(StandardScaler(), make_logistic_regression())
        metadata = route_metadata(fallback, groups=groups, is_copy=find_copies(items))
        self.stand_in_ = fallback.fit(features, y, **metadata)
        return self._join_features(features, beliefs)

    def transform(self, X: Recordings) -> np.ndarray:
        """The joined (n_recordings, n_features) array."""
        check_is_fitted(self, "stand_in_")
        items = as_items(X)
        features = np.asarray(to_dense(self.acoustic_.transform(items)))
        beliefs = np.log(self.spotter_.predict_proba(self._get_texts(items)) + _BELIEF_OFFSET)
        if (is_uninformative := np.ptp(beliefs, axis=1) < self.least_contrast_).any():
            beliefs[is_uninformative] = (
                self.stand_in_.predict_proba(features[is_uninformative]) @ self.class_beliefs_
            )
        return self._join_features(features, beliefs)

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """The acoustic names, then ``belief_anger`` and so on, numbered if they are bits."""
        names = [f"belief_{label}" for label in self.spotter_.classes_]
        if self.thresholds_ is not None:
            names = [f"{name}{i}" for name in names for i in range(self.thresholds_.shape[1])]
        return np.array([*self.acoustic_.get_feature_names_out(), *names], object)

    def _fit_words(self, items: list[object], y: np.ndarray, groups: Groups) -> np.ndarray:
        """Fit the transcriber, the spotter and the weight, and return out-of-fold log-beliefs."""
        folds = make_folds(self.cv, y, groups)
        check_partition(folds, len(y))
        self.transcriber_ = None if self.transcriber is None else clone(self.transcriber).fit(items)
        texts = self._get_texts(items)
        if all(text is None for text in texts):
            raise ValueError(
                "No item of X has text. Pass Recording(source, text=...) items, or a transcriber "
                "such as WhisperTranscriber()."
            )
        self.spotter_ = clone(self.spotter).fit(texts, y)
        beliefs = np.log(self._predict_out_of_fold(texts, y, folds) + _BELIEF_OFFSET)
        self._impute_training_beliefs(beliefs, y)
        self.weight_ = _compute_explained_variance(beliefs, y, folds)
        return beliefs

    def _impute_training_beliefs(self, beliefs: np.ndarray, y: np.ndarray) -> None:
        """Impute uninformative rows with the mean: ``stand_in_`` would leak y on its own rows."""
        contrast = np.ptp(beliefs, axis=1)
        nonzero_contrast = contrast[contrast > 1e-6]
        self.least_contrast_ = (
            np.percentile(nonzero_contrast, 5).item() / 2 if len(nonzero_contrast) else 0.0
        )
        is_informative = contrast >= self.least_contrast_
        beliefs[~is_informative] = self.centre_ = beliefs[is_informative].mean(axis=0)
        members = (is_informative & (y == label) for label in np.unique(y))
        self.class_beliefs_ = np.array(
            [beliefs[rows].mean(axis=0) if rows.any() else self.centre_ for rows in members]
        )

    def _get_texts(self, items: list[object]) -> list[object]:
        texts: list[object] = [item.text if isinstance(item, Recording) else None for item in items]
        unknown = [i for i, text in enumerate(texts) if text is None]
        if self.transcriber_ is None or not unknown:
            return texts
        try:
            transcripts = iter(self.transcriber_.transform([items[i] for i in unknown]))
        except RecordingError as error:
            raise remap_error_indices(error, unknown) from None
        return [next(transcripts) if text is None else text for text in texts]

    def _predict_out_of_fold(self, texts: list[object], y: np.ndarray, folds: Folds) -> np.ndarray:
        if isinstance(self.spotter, FrozenEstimator):
            return self.spotter_.predict_proba(texts)
        return predict_out_of_fold(partial(_fit_spotter, self.spotter), texts, y, None, folds)

    def _join_features(self, features: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        values = (beliefs - self.centre_) * self.scale_
        if self.thresholds_ is not None:
            values = (values[:, :, None] > self.thresholds_).reshape(len(values), -1)
        return np.hstack([features, values])


def _fit_spotter(
    spotter: BaseEstimator, texts: Items, y: np.ndarray, _: object
) -> BaseEstimator | None:
    has_words = any(getattr(text, "text", text) for text in texts)
    return clone(spotter).fit(texts, y) if has_words else None


def _compute_explained_variance(beliefs: np.ndarray, y: np.ndarray, folds: Folds) -> float:
    """The held-out R² of a linear map from the beliefs to the classes, with balanced weights."""
    targets, weights = (y[:, None] == np.unique(y)) * 1.0, compute_sample_weight("balanced", y)
    with config_context(enable_metadata_routing=False):
        params = {"sample_weight": weights}
        predicted = cross_val_predict(Ridge(), beliefs, targets, cv=folds, params=params)
    error = weights @ np.square(targets - predicted.reshape(targets.shape)).sum(axis=1)
    return max(0.0, 1 - error / (1e-12 + weights.sum() * (1 - 1 / targets.shape[1])))


def _compute_thresholds(values: np.ndarray, variance: float) -> np.ndarray:
    """Even steps over each column's range, as many as give the bits that total variance."""

    def make_thresholds(n: int) -> np.ndarray:
        return np.linspace(values.min(axis=0), values.max(axis=0), n + 2)[1:-1].T

    variance_per_bit = (values[:, :, None] > make_thresholds(16)).var(axis=0).sum() / 16
    return make_thresholds(int(variance / max(variance_per_bit, 0.01 * values.shape[1])))
