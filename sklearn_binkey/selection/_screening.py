"""Scoring an SVC on many neighboring feature subsets without refitting it through scikit-learn."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from .._core.memory import aligned, pad_to_lanes
from .._core.parallel import map_batches
from .._core.simd import LANES
from .._core.types import Folds, Scoring
from ._smo import SVMProblem, count_votes

_MAX_ROWS = 6000  # a kernel matrix of 140 MB
_MAX_KERNEL = 3e4  # times C; beyond it float32 gradients are too coarse for the tolerance


class SVCScreen:
    """One fold's data, laid out for `count_votes`."""

    @classmethod
    def build_for_folds(
        cls, estimator: BaseEstimator, X: np.ndarray, y: np.ndarray, folds: Folds, scoring: Scoring
    ) -> list[Self]:
        """A screen per fold, or none unless this is an SVC, scaled or not, scored by its labels."""
        *scalers, svc = (
            [step for _, step in estimator.steps]
            if isinstance(estimator, Pipeline)
            else [estimator]
        )
        is_supported = (
            type(svc) is SVC
            and svc.kernel in ("linear", "poly", "rbf")
            and svc.degree > 0
            and not svc.break_ties
            and svc.max_iter == -1
            and [type(scaler) for scaler in scalers] in ([], [StandardScaler])
            and scoring in (None, "accuracy", "balanced_accuracy")
            and len(X) <= _MAX_ROWS
        )
        return [cls(svc, scalers, X, y, *fold, scoring) for fold in folds] if is_supported else []

    def __init__(
        self,
        svc: SVC,
        scalers: list[StandardScaler],
        X: np.ndarray,
        y: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        scoring: Scoring,
    ) -> None:
        for scaler in scalers:
            X = np.asarray(clone(scaler).fit(X[train]).transform(X))
        self.svc, self.y_test = svc, y[test]
        self.classes, labels = np.unique(y[train], return_inverse=True)
        self.means, self.variances = (
            X[train].mean(axis=0, dtype="f8"),
            X[train].var(axis=0, dtype="f8"),
        )
        members = [np.flatnonzero(labels == c) for c in range(len(self.classes))]
        padded = [np.pad(rows, (0, -len(rows) % LANES), constant_values=-1) for rows in members]
        rows = np.concatenate(padded)
        costs = svc.C * compute_sample_weight(svc.class_weight, y[train])[rows] * (rows >= 0)
        polynomial, radial = svc.kernel == "poly", svc.kernel == "rbf"
        self.problem = SVMProblem(
            np.cumsum([0, *(len(part) // LANES for part in padded)]),
            aligned(costs),
            radial,
            int(svc.degree) if polynomial else 1,
            float(svc.coef0) if polynomial else 0.0,
            float(svc.tol),
        )
        # Only a polynomial kernel changes when the features are centered.
        self.columns = pad_to_lanes(
            (X[np.r_[train[rows], test]] - (0 if polynomial else self.means)).T
        )
        balanced = "balanced" if scoring == "balanced_accuracy" else None
        self.test_weights = compute_sample_weight(balanced, self.y_test) / len(test)

    def _compute_gammas(
        self, subset: frozenset[int], features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sign of each change, and the kernel's gamma after it."""
        kept = sorted(subset)
        signs = np.array([-1.0 if feature in subset else 1.0 for feature in features.tolist()])
        sizes, gamma = len(kept) + signs, 1.0 if self.svc.kernel == "linear" else self.svc.gamma
        if gamma == "scale":
            moments = self.means, self.variances + self.means**2
            mean, square = ((m[kept].sum() + signs * m[features]) / sizes for m in moments)
            variance = square - mean**2
            return signs, 1 / np.where(variance > 1e-12 * square, sizes * variance, 1)
        return signs, 1 / sizes if gamma == "auto" else np.full(len(features), gamma)

    def is_accurate_for(self, subset: frozenset[int], features: np.ndarray) -> bool:
        """Whether float32 is precise enough. It is not for features of very different scales."""
        kept = self.columns[sorted(subset)]
        squared_norms = np.square(kept).sum(axis=0).mean() + np.square(self.columns[features]).mean(
            axis=1
        )
        scaled = self._compute_gammas(subset, features)[1] * squared_norms + abs(self.problem.coef0)
        return bool((scaled**self.problem.degree * self.problem.costs.max() < _MAX_KERNEL).all())

    def score_changes(
        self, subset: frozenset[int], features: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """This fold's score with each of ``features`` added, or removed if it is in ``subset``."""
        kept, n_train = self.columns[sorted(subset)], len(self.problem.costs)
        base = kept[:, :n_train].T @ kept
        if self.problem.radial:
            lengths = np.square(kept).sum(axis=0)
            base *= -2
            base += lengths[:n_train, None]
            base += lengths
        changes = np.column_stack([features, *self._compute_gammas(subset, features)])
        shared = aligned(base), self.columns, self.problem
        predicted = np.vstack(
            list(map_batches(_predict, changes, *shared, n_jobs=n_jobs, batch_size=256))
        )
        return np.einsum(
            "ct,t->c",
            self.classes[predicted[:, : len(self.y_test)]] == self.y_test,
            self.test_weights,
        )


def _predict(
    changes: np.ndarray, base: np.ndarray, columns: np.ndarray, problem: SVMProblem
) -> np.ndarray:
    features, signs, gammas = changes.T
    votes = count_votes(
        base, columns[features.astype(int)], signs.astype("f4"), gammas.astype("f4"), problem
    )
    return votes.reshape(len(changes), len(problem.starts) - 1, -1).argmax(axis=1)
