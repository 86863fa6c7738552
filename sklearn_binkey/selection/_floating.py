"""Sequential floating forward selection."""

from collections.abc import Iterator
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.atomic import restore_on_error
from .._core.folds import make_folds
from .._core.groups import encode_groups
from .._core.parallel import get_progress_label, show_progress
from .._core.types import CrossValidation, Groups, Labels, Scoring
from .._core.validation import check_count, reject_frames
from ..binary._sampling import sample_indices
from ..persistence._versioning import VersionedEstimator, export
from ._criterion import Criterion, Subset


@export
class FloatingFeatureSelector(SelectorMixin, MetaEstimatorMixin, VersionedEstimator):
    """Sequential floating forward selection (SFFS), by a cross-validated score.

    Each step adds the most useful feature. It then removes the least useful one for as long as that
    beats the best subset seen of the smaller size.

    An ``SVC``, alone or after a ``StandardScaler`` and scored by accuracy or balanced accuracy,
    takes a much faster path, which scores the candidates in float32. The final ``scores_`` still
    come from the estimator itself.

    Parameters
    ----------
    estimator : estimator
    n_features_to_select : int, optional
        By default half of the features.
    cv : int, splitter or iterable of splits, default=5
        A number gives folds of whole speakers if ``fit`` is given ``groups``, or stratified ones.
    scoring : str or callable, optional
        By default the estimator's ``score``.
    max_samples : int, optional
        Search on a fixed random draw of this many rows, if there are more.
    max_candidates : int, optional
        In each step, try only a fixed random draw of this many features, if there are more.
    tol : float, default=0
        By how much a removal must beat the best subset of its size. Once the score has leveled off,
        most of the search is spent on smaller gains, which are due to chance.
    n_jobs : int, optional
        The number of candidates tried at once. -1 uses all cores.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    subsets_ : dict
        For each size from 1 up, the column indices of the best subset found.
    scores_ : dict
        Their scores. They guided the search, so they overstate the score on new data.
    support_ : bool array of shape (n_features,)

    References
    ----------
    Pudil, Novovičová and Kittler, "Floating search methods in feature selection".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.svm import SVC
    >>> from sklearn_binkey import FloatingFeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 8))
    >>> FloatingFeatureSelector(SVC(), 2).fit(X, X[:, 2] > X[:, 5]).subsets_[2]
    array([2, 5])
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: BaseEstimator,
        n_features_to_select: int | None = None,
        cv: CrossValidation = 5,
        *,
        scoring: Scoring = None,
        max_samples: int | None = None,
        max_candidates: int | None = None,
        tol: float = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.cv = cv
        self.scoring = scoring
        self.max_samples = max_samples
        self.max_candidates = max_candidates
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_error
    def fit(self, X: ArrayLike, y: Labels, groups: Groups = None) -> Self:
        """Search the columns of X. ``groups`` are the rows' speakers."""
        reject_frames(X, self)
        data, target = validate_data(self, X, y, ensure_min_samples=2)
        n_selected = self.n_features_to_select
        n_selected = max(1, data.shape[1] // 2) if n_selected is None else n_selected
        check_count(n_selected, "n_features_to_select")
        if n_selected > data.shape[1]:
            raise ValueError(
                f"n_features_to_select={n_selected}, but X has {data.shape[1]} feature(s)."
            )
        max_candidates = data.shape[1] if self.max_candidates is None else self.max_candidates
        check_count(max_candidates, "max_candidates")
        check_scalar(self.tol, "tol", Real, min_val=0)
        groups = encode_groups(groups, len(target))
        folds = make_folds(self.cv, target, groups, stratify=is_classifier(self.estimator))
        if self.max_samples is not None and self.max_samples < len(target):
            check_count(self.max_samples, "max_samples", 2)
            rows = sample_indices(len(target), self.max_samples, np.random.RandomState(0))
            data, target, groups = (
                data[rows],
                target[rows],
                None if groups is None else groups[rows],
            )
            folds = [
                (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b)))
                for a, b in folds
            ]
            folds = [(train, test) for train, test in folds if len(train) and len(test)]
        scoring = self.scoring
        if (
            scoring is None
            and getattr(type(self.estimator), "score", None) is ClassifierMixin.score
        ):
            scoring = "accuracy"
        criterion = Criterion(self.estimator, data, target, groups, folds, scoring, self.n_jobs)
        best: dict[int, tuple[Subset, float]] = {}
        for _ in show_progress(
            _search_subsets(criterion, data.shape[1], n_selected, max_candidates, self.tol, best),
            get_progress_label(self),
            n_selected,
        ):
            pass
        self.subsets_ = {size: np.array(sorted(subset)) for size, (subset, _) in best.items()}
        self.scores_ = {size: criterion.score(subset) for size, (subset, _) in best.items()}
        self.support_ = np.isin(np.arange(data.shape[1]), self.subsets_[n_selected])
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _search_subsets(
    criterion: Criterion,
    n_features: int,
    n_selected: int,
    max_candidates: int,
    tol: float,
    best: dict[int, tuple[Subset, float]],
) -> Iterator[None]:
    """Fill ``best`` by size, and yield whenever the search reaches a new size."""
    rng = np.random.RandomState(0)

    def draw_candidates(features: list[int]) -> list[int]:
        return [features[i] for i in sample_indices(len(features), max_candidates, rng)]

    current: Subset = frozenset()
    while len(current) < n_selected:
        if len(current) + 1 not in best:
            yield
        absent = [f for f in range(n_features) if f not in current]
        added = criterion.find_best_change(current, draw_candidates(absent))
        assert added is not None
        current |= {added[0]}
        if len(current) not in best or added[1] > best[len(current)][1] + 1e-12:
            best[len(current)] = current, added[1]
        while len(current) > 2 and (
            removed := criterion.find_best_change(
                current, draw_candidates(sorted(current)), best[len(current) - 1][1] + tol
            )
        ):
            current -= {removed[0]}
            best[len(current)] = current, removed[1]
