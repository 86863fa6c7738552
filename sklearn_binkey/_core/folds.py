"""Inner cross-validation with speaker-disjoint splits."""

import warnings
from numbers import Integral

import numpy as np
lazy from sklearn.model_selection import check_cv

from .groups import encode_groups
from .types import CrossValidation, Folds, Groups
from .validation import check_count


def make_folds(
    cv: CrossValidation, y: np.ndarray, groups: Groups = None, *, stratify: bool = True
) -> Folds:
    """The splits of ``cv``, as a list.

    An integer gives at most that many folds, speaker-disjoint if there are two or more groups and
    otherwise stratified. Anything else is a scikit-learn splitter or an iterable of splits.
    """
    if not isinstance(cv, Integral):
        splitter = check_cv(cv, y, classifier=stratify)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            return list(splitter.split(np.zeros(len(y)), y, groups))
    fold = assign_folds(int(cv), y if stratify else np.zeros(len(y)), groups)
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(fold.max() + 1)]


def check_partition(folds: Folds, n_samples: int) -> None:
    if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), range(n_samples)):
        raise ValueError("cv must put every sample in exactly one test fold.")


def assign_folds(max_folds: int, y: np.ndarray, groups: Groups = None) -> np.ndarray:
    """Each sample's fold index. It is deterministic, and accepts classes and groups of any size."""
    check_count(max_folds, "cv", 2)
    codes, labels = encode_groups(groups, len(y)), np.unique(y, return_inverse=True)[1]
    if codes is None:
        fold = np.empty(len(y), int)
        fold[np.argsort(labels, kind="stable")] = np.arange(len(y)) % max_folds
        return fold
    # Greedy: the largest group first, into the fold with the smallest fraction of its classes.
    class_fractions = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(class_fractions, (codes, labels), 1)
    class_fractions /= class_fractions.sum(axis=0)
    fold_fractions = np.zeros((min(max_folds, len(class_fractions)), class_fractions.shape[1]))
    fold = np.empty(len(class_fractions), int)
    for rank, group in enumerate(np.argsort(-class_fractions.sum(axis=1), kind="stable")):
        fold[group] = (
            rank
            if rank < len(fold_fractions)
            else np.argmin(fold_fractions @ class_fractions[group])
        )
        fold_fractions[fold[group]] += class_fractions[group]
    return fold[codes]
