"""The cross-validated score of a feature subset, and the best one-feature change to it."""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import chain

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import check_scoring

from .._core.groups import fit_with_groups
from .._core.parallel import map_batches, uses_threads
from .._core.types import Fold, Folds, Scoring
from ._screening import SVCScreen

type Subset = frozenset[int]
# Scorers that cannot exceed 1, so that a candidate can be pruned before the last fold.
_BOUNDED_SCORERS = ("accuracy", "balanced_accuracy", "f1", "precision", "recall", "roc_auc", "r2")


class Criterion:
    def __init__(
        self,
        estimator: BaseEstimator,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        folds: Folds,
        scoring: Scoring,
        n_jobs: int | None,
    ) -> None:
        self.estimator, self.X, self.y, self.groups = estimator, X, y, groups
        self.folds, self.n_jobs = folds, n_jobs
        self.scorer = check_scoring(estimator, scoring)
        self.max_score = (
            1.0 if isinstance(scoring, str) and scoring.startswith(_BOUNDED_SCORERS) else np.inf
        )
        self.screens = SVCScreen.build_for_folds(estimator, X, y, folds, scoring)
        self.score_cache: dict[tuple[Subset, int], float] = {}

    def score(self, subset: Subset) -> float:
        """The mean over the folds, always from the estimator itself."""
        return float(
            np.mean([self._score_subsets([subset], fold)[0] for fold in range(len(self.folds))])
        )

    def find_best_change(
        self, subset: Subset, features: list[int], min_score: float = -np.inf
    ) -> tuple[int, float] | None:
        """Which of ``features`` is best added, or removed if it is in ``subset``; its score.

        Ties go to the first. None means that no change scores above ``min_score``.
        """
        n_folds, candidates = len(self.folds), np.array(features)
        totals, score_threshold = np.zeros(len(features)), n_folds * min_score + 1e-9
        for fold in range(n_folds):
            totals += self._score_changes(subset, candidates, fold)
            n_remaining = n_folds - fold - 1
            if n_remaining and not fold and np.isfinite(self.max_score) and not self.screens:
                # The full score of the first fold's best candidate is a lower bound.
                best_candidate = candidates[[totals.argmax()]]
                remaining_total = sum(
                    self._score_changes(subset, best_candidate, later)[0]
                    for later in range(1, n_folds)
                )
                score_threshold = max(score_threshold, totals.max() + remaining_total - 1e-9)
            is_viable = (
                totals + (n_remaining * self.max_score if n_remaining else 0) > score_threshold
            )
            candidates, totals = candidates[is_viable], totals[is_viable]
            if not len(candidates):
                return None
        best = np.argmax(totals > totals.max() - 1e-10)
        return int(candidates[best]), totals[best] / n_folds

    def _score_changes(self, subset: Subset, features: np.ndarray, fold: int) -> np.ndarray:
        if self.screens and self.screens[fold].is_accurate_for(subset, features):
            return self.screens[fold].score_changes(subset, features, self.n_jobs)
        return self._score_subsets([subset ^ {int(feature)} for feature in features], fold)

    def _score_subsets(self, subsets: list[Subset], fold: int) -> np.ndarray:
        uncached = [subset for subset in subsets if (subset, fold) not in self.score_cache]
        shared = self.estimator, self.scorer, self.X, self.y, self.groups, self.folds[fold]
        # Fitting small models is mostly Python, so threads would contend for the GIL.
        with parallel_config("loky") if uses_threads() and len(uncached) > 1 else nullcontext():
            batches = list(map_batches(_fit_and_score, uncached, *shared, n_jobs=self.n_jobs))
        self.score_cache.update(
            zip(((subset, fold) for subset in uncached), chain.from_iterable(batches))
        )
        return np.array([self.score_cache[subset, fold] for subset in subsets])


def _fit_and_score(
    subsets: list[Subset],
    estimator: BaseEstimator,
    scorer: Callable[..., float],
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
    fold: Fold,
) -> list[float]:
    (train, test), scores = fold, []
    with config_context(assume_finite=True):
        for subset in subsets:
            columns = X[:, sorted(subset)]
            model = fit_with_groups(
                clone(estimator),
                columns[train],
                y[train],
                None if groups is None else groups[train],
            )
            scores.append(scorer(model, columns[test], y[test]))
    if not np.isfinite(scores).all():
        raise ValueError(
            "The scorer gave NaN or infinity on a fold. Use fewer folds or another scorer."
        )
    return scores
