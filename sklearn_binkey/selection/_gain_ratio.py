"""Gain ratio after Fayyad and Irani's discretization."""

import numpy as np
from scipy.special import xlogy
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from .._core.jit import helper, kernel
from .._core.parallel import run_tasks, split_range
from .._core.types import Labels, Matrix, TableLike
from ..binary._checks import to_dense
from ..persistence._versioning import export

# n log2 n is held in fixed point, so that running sums are exact and equally good cuts tie.
_FIXED_POINT_SCALE = 2.0**30


@export
def gain_ratio(X: TableLike, y: Labels, *, n_jobs: int | None = None) -> np.ndarray:
    """Each feature's information gain about the class, over its own entropy.

    A feature is first cut into intervals by Fayyad and Irani's minimum description length rule.
    One with no accepted cut scores 0. This is a score function for ``SelectKBest``.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    n_jobs : int, optional
        The number of threads. -1 uses all cores.

    Returns
    -------
    array of shape (n_features,), from 0 to 1

    Examples
    --------
    >>> from sklearn_binkey import gain_ratio
    >>> gain_ratio([[i, i % 2] for i in range(8)], [0, 0, 0, 0, 1, 1, 1, 1])
    array([1., 0.])
    """
    data, target = check_X_y(X, y, accept_sparse="csc")
    check_classification_targets(target)
    labels, counts = np.unique(target, return_inverse=True)[1], np.arange(len(target) + 1)
    table = np.round(xlogy(counts, counts) / np.log(2) * _FIXED_POINT_SCALE).astype(np.int64)
    parts = split_range(data.shape[1], max(8, 2**17 // len(target)))
    blocks = run_tasks(_score_block, [(data[:, part], labels, table) for part in parts], n_jobs)
    return np.concatenate(list(blocks))


def _score_block(X: Matrix, labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    columns = np.array(to_dense(X).T, np.float64, order="C")
    order = np.argsort(columns, axis=1)
    return _compute_gain_ratios(
        np.take_along_axis(columns, order, 1), labels[order], labels.max() + 1, table
    )


@helper
def _compute_information(counts: np.ndarray, table: np.ndarray) -> tuple[float, int]:
    """Entropy times the number of samples, in bits, and the number of classes present."""
    n = terms = present = 0
    for count in counts:
        n, terms, present = n + count, terms + table[count], present + (count > 0)
    return (table[n] - terms) / _FIXED_POINT_SCALE, present


@helper
def _measure_interval(
    labels: np.ndarray, start: int, stop: int, counts: np.ndarray, table: np.ndarray
) -> tuple[float, int]:
    """Fill ``counts`` from ``labels[start:stop]``, and return `_compute_information` of them."""
    counts[:] = 0
    for i in range(start, stop):
        counts[labels[i]] += 1
    return _compute_information(counts, table)


@helper
def _find_mdl_cut(
    values: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
    counts: np.ndarray,
    table: np.ndarray,
) -> int:
    """The best cut of the sorted samples ``start:stop``, or 0 if the MDL criterion rejects it."""
    left, right, n = counts[0], counts[1], stop - start
    total_information, k = _measure_interval(labels, start, stop, right, table)
    left[:] = 0
    change = min_change = cut = n_cuts = 0
    for i in range(start + 1, stop):
        c = labels[i - 1]
        change += table[i - start] - table[i - start - 1] + table[stop - i] - table[stop - i + 1]
        change -= table[left[c] + 1] - table[left[c]] + table[right[c] - 1] - table[right[c]]
        left[c] += 1
        right[c] -= 1
        if values[i - 1] < values[i]:
            n_cuts += 1
            if change < min_change:
                min_change, cut = change, i
    if not cut:
        return 0
    below, k1 = _measure_interval(labels, start, cut, left, table)
    above, k2 = _measure_interval(labels, cut, stop, right, table)
    codes = k * np.log2(3.0) + np.log2(1 - 2 * 3.0**-k)  # log2(3**k - 2), for any k
    delta = codes - (
        k * total_information / n - k1 * below / (cut - start) - k2 * above / (stop - cut)
    )
    return cut if total_information - below - above > np.log2(n_cuts) + delta else 0


@kernel
def _compute_gain_ratios(
    values: np.ndarray, labels: np.ndarray, n_classes: int, table: np.ndarray
) -> np.ndarray:
    n = values.shape[1]
    ratios, counts = np.zeros(len(values)), np.zeros((2, n_classes), np.int64)
    stops = np.empty(n + 1, np.int64)  # a stack of the ends of the intervals still to be cut
    for f in range(len(values)):
        gain = _measure_interval(labels[f], np.int64(0), n, counts[0], table)[0]
        split_information, start, depth, stops[0] = table[n], np.int64(0), 0, n
        while depth >= 0:
            cut = _find_mdl_cut(values[f], labels[f], start, stops[depth], counts, table)
            if cut:
                depth += 1
                stops[depth] = cut
            else:
                gain -= _measure_interval(labels[f], start, stops[depth], counts[0], table)[0]
                split_information -= table[stops[depth] - start]
                start, depth = stops[depth], depth - 1
        ratios[f] = gain * _FIXED_POINT_SCALE / split_information if split_information else 0
    return ratios
