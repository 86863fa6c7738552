"""Selecting a ridge penalty, and calibrating its scores, on held-out speakers."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .._core.folds import assign_folds
from .._core.groups import encode_groups
from ._calibration import Calibration, calibrate, match_moments
from ._ridge import select_solver
from ._training_set import TrainingSet
from ._voices import infer_speakers

_N_FOLDS = 20
_INITIAL_PENALTY, _PENALTY_STEP, _PENALTY_STEPS = 0.2, 4.0, range(-1, 6)
# Errors on one speaker's recordings of one class are correlated, which caps their sample size.
_EFFECTIVE_SAMPLES_PER_SPEAKER = 2
_MIN_SPEAKERS_PER_CLASS = 40


class ValidatedRidge:
    """A ridge problem with speaker-disjoint folds. Altered copies are trained on, but not scored.

    It fits ``targets - offsets``, where ``offsets`` are the scores of an earlier model, or 0.
    """

    def __init__(
        self, data: TrainingSet, targets: np.ndarray, offsets: np.ndarray, labels: np.ndarray
    ) -> None:
        self.data, self.labels = data, labels
        self.speakers = encode_groups(infer_speakers(data), len(labels))
        self.folds = assign_folds(_N_FOLDS, labels, self.speakers)
        if (
            len(set(labels)) > 1
            and _find_validated(np.eye(labels.max() + 1)[labels], self.folds).sum() < 2
        ):
            # The classes are the speakers.
            self.speakers, self.folds = None, assign_folds(_N_FOLDS, labels)
        solver = select_solver(*targets.shape)
        self.solver = solver(data.words, targets - offsets, data.weights, self.folds)
        self._offsets = offsets - np.average(offsets, 0, data.weights)
        self._held_out: dict[tuple[float, int], tuple[np.ndarray, np.ndarray]] = {}

    def predict_held_out(self, penalty: float, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Rows of originals, and their centered out-of-fold scores."""
        if (penalty, part) not in self._held_out:
            rows, scores = self.solver.predict_held_out(penalty, part)
            is_original = ~self.data.is_copy[rows] | self.data.is_copy[rows].all()
            self._held_out[penalty, part] = (
                rows[is_original],
                (scores + self._offsets[rows])[is_original],
            )
        return self._held_out[penalty, part]

    def collect_held_out(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """`predict_held_out` of as many parts as it takes to have enough speakers in each class."""
        rows, scores = self.predict_held_out(penalty)
        for part in range(1, self.solver.n_parts):
            if self.count_speakers(rows).min() < _MIN_SPEAKERS_PER_CLASS:
                part_rows, part_scores = self.predict_held_out(penalty, part)
                rows, scores = np.r_[rows, part_rows], np.r_[scores, part_scores]
        return rows, scores

    def count_speakers(self, rows: np.ndarray) -> np.ndarray:
        """For each class that occurs, the number of its speakers among ``rows``."""
        pairs = np.unique(
            [self.labels[rows], rows if self.speakers is None else self.speakers[rows]], axis=1
        )
        return np.bincount(pairs[0], minlength=self.labels.max() + 1)[np.unique(self.labels)]


def tune_classifier(ridge: ValidatedRidge, penalty: float | None) -> tuple[float, Calibration]:
    """The penalty with the least held-out log loss, unless one is given, and the calibration."""
    targets, weights, labels = ridge.data.targets, ridge.data.weights, ridge.labels
    is_validated = _find_validated(targets, ridge.folds)

    def compute_loss(penalty: float) -> float:
        rows, scores = ridge.predict_held_out(penalty)
        row_weights = _rescale_subset_weights(weights, labels, rows)
        return calibrate(scores, targets[rows], row_weights, is_validated, fit_mixing=False).loss

    penalty = penalty or _select_penalty(compute_loss)
    rows, scores = ridge.collect_held_out(penalty)
    row_weights = _rescale_subset_weights(weights, labels, rows)
    row_weights *= min(
        1, _EFFECTIVE_SAMPLES_PER_SPEAKER * ridge.count_speakers(rows).sum() / len(rows)
    )
    return penalty, calibrate(scores, targets[rows], row_weights, is_validated, fit_mixing=True)


def tune_regressor(ridge: ValidatedRidge, penalty: float | None) -> tuple[float, Calibration]:
    """The penalty with the best held-out concordance, unless one is given, and the rescaling."""
    targets, weights = ridge.data.targets, ridge.data.weights

    def fit_scale(rows: np.ndarray, scores: np.ndarray) -> Calibration:
        return match_moments(scores, targets[rows], weights[rows])

    penalty = penalty or _select_penalty(lambda p: fit_scale(*ridge.predict_held_out(p)).loss)
    calibration = fit_scale(*ridge.collect_held_out(penalty))
    return penalty, calibration._replace(bias=np.average(targets, 0, weights))


def _find_validated(targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A mask of the classes that are in every training split."""
    return np.array([len(np.unique(folds[shares > 0])) > 1 for shares in targets.T])


def _rescale_subset_weights(
    weights: np.ndarray, labels: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The weights of ``rows``, scaled to the class proportions of the full set."""
    subset_labels = labels[rows]
    scale = (
        np.bincount(labels, weights)[subset_labels]
        / np.bincount(subset_labels, weights[rows])[subset_labels]
    )
    return weights[rows] * scale * len(rows) / len(labels)


def _select_penalty(compute_loss: Callable[[float], float]) -> float:
    """Search the penalty grid from ``_INITIAL_PENALTY`` while the loss decreases."""
    get_loss, best = cache(lambda step: compute_loss(_INITIAL_PENALTY * _PENALTY_STEP**step)), 0
    for direction in (1, -1):
        while best + direction in _PENALTY_STEPS and get_loss(best) > get_loss(best + direction):
            best += direction
    return _INITIAL_PENALTY * _PENALTY_STEP**best
