"""Growing and pruning a C4.5 tree, by the rules of Weka's J48."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, xlogy

from .._core.jit import helper, kernel
from .._core.memory import peek

_EPSILON = 1e-6  # J48's tolerance in comparing weights and gains


class Tree(NamedTuple):
    """Nodes in depth-first order, so that a node's left child is the next node."""

    feature: np.ndarray  # -1 at a leaf
    threshold: np.ndarray  # values up to it go left
    right: np.ndarray
    counts: np.ndarray  # (n_nodes, n_classes) training weight


def grow_tree(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    min_leaf: float,
    max_depth: float,
) -> Tree:
    columns = np.array(X.T, np.float64, order="C")
    # Each feature's samples are sorted once. A node owns the same span in every row of `order`.
    order = np.argsort(columns, axis=1).astype(np.int32)
    integer_weights = np.arange(weights.sum() + 2 if (weights % 1 == 0).all() else 0)
    xlogx_table = xlogy(integer_weights, integer_weights) / np.log(2)
    nodes: list[list] = []
    pending = [(0, len(labels), 0, -1)]
    while pending:
        start, stop, depth, parent = pending.pop()
        if parent >= 0:
            nodes[parent][2] = len(nodes)
        rows = order[0, start:stop]
        counts = np.bincount(labels[rows], weights[rows], n_classes)
        nodes.append([-1, 0.0, -1, counts])
        total = counts.sum()
        min_weight = max(min(0.1 * total / n_classes, 25), min_leaf)
        if (
            depth >= max_depth
            or total - counts.max() < _EPSILON
            or len(rows) < 2 * min_weight - _EPSILON
        ):
            continue
        gains, ratios, cuts = _find_best_cuts(
            columns, order, start, stop, labels, weights, counts, float(min_weight), xlogx_table
        )
        feature = _select_feature(gains, ratios)
        if feature < 0:
            continue
        values, cut = columns[feature], cuts[feature]
        below, above = values[order[feature, cut - 1 : cut + 1]]
        # C4.5 reports a value from the training data: the largest that is not above the midpoint.
        midpoint = min(below / 2 + above / 2 + 1e-9 * (above - below), np.nextafter(above, below))
        nodes[-1][:2] = feature, values.max(where=values <= midpoint, initial=below)
        _partition_samples(order, start, stop, feature, cut)
        pending += [(cut, stop, depth + 1, len(nodes) - 1), (start, cut, depth + 1, -1)]
    return Tree(*map(np.array, zip(*nodes)))


def _select_feature(gains: np.ndarray, ratios: np.ndarray) -> int:
    """The first feature with the best gain ratio among those with at least average gain."""
    valid = gains >= _EPSILON
    if not valid.any():
        return -1
    ratios = np.where(valid & (gains >= gains[valid].mean() - 1e-3), ratios, 0)
    return int(np.argmax(ratios >= ratios.max() - _EPSILON)) if ratios.max() > _EPSILON else -1


@helper
def _xlogx(x: float, xlogx_table: np.ndarray) -> float:
    if len(xlogx_table):
        return peek(xlogx_table, np.int64(x))
    return x * np.log2(x) if x > 1e-12 else 0.0


@kernel
def _find_best_cuts(
    columns: np.ndarray,
    order: np.ndarray,
    start: int,
    stop: int,
    labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    min_weight: float,
    xlogx_table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's corrected gain, gain ratio and index of its best cut."""
    n_features, n = columns.shape
    gains, ratios, cuts = np.zeros(n_features), np.zeros(n_features), np.zeros(n_features, np.int64)
    left, terms, total = np.empty(len(counts)), np.empty(len(counts)), counts.sum()
    for f in range(n_features):
        for k in range(len(counts)):
            left[k], terms[k] = 0, _xlogx(counts[k], xlogx_table)
        purity = left_weight = best = best_entropy = 0.0
        n_cuts = 0
        for i in range(start + 1, stop):
            row = np.int64(peek(order, f * n + i - 1))
            c, weight = np.uint64(peek(labels, row)), peek(weights, row)
            left[c] += weight
            term = _xlogx(left[c], xlogx_table) + _xlogx(counts[c] - left[c], xlogx_table)
            purity, terms[c], left_weight = purity + term - terms[c], term, left_weight + weight
            differs = peek(columns, f * n + row) < peek(columns, f * n + peek(order, f * n + i))
            if differs and min(left_weight, total - left_weight) > min_weight - _EPSILON:
                n_cuts += 1
                entropy = (
                    _xlogx(total, xlogx_table)
                    - _xlogx(left_weight, xlogx_table)
                    - _xlogx(total - left_weight, xlogx_table)
                )
                if purity + entropy > best + _EPSILON * total:
                    best, best_entropy, cuts[f] = purity + entropy, entropy, i
        if best > 0:
            gains[f] = (best - np.log2(n_cuts)) / total
            ratios[f] = gains[f] * total / best_entropy
    return gains, ratios, cuts


@kernel
def _partition_samples(order: np.ndarray, start: int, stop: int, feature: int, cut: int) -> None:
    """Move the samples before ``cut`` in the feature's order to the front of every row's span."""
    goes_left, right_buffer = np.zeros(order.shape[1], np.uint8), np.empty(stop - cut + 1, np.int32)
    for i in range(start, cut):
        goes_left[order[feature, i]] = 1
    for f in range(len(order)):
        n_left, n_right = start, 0
        for i in range(start, stop):
            row = order[f, np.uint64(i)]
            order[f, np.uint64(n_left)] = right_buffer[np.uint64(n_right)] = row
            n_left, n_right = n_left + peek(goes_left, row), n_right + 1 - peek(goes_left, row)
        for i in range(n_right):
            order[f, np.uint64(cut + i)] = right_buffer[i]


def count_training_errors(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=1) - counts.max(axis=1)


def estimate_pessimistic_errors(counts: np.ndarray, confidence: float) -> np.ndarray:
    """The upper confidence limit of each node's errors, were it a leaf."""
    n, errors, z = counts.sum(axis=1), count_training_errors(counts), ndtri(1 - confidence)

    def compute_upper_limit(e: np.ndarray) -> np.ndarray:
        f = np.minimum((e + 0.5) / n, 1)
        upper = (f + z * z / (2 * n) + z * np.sqrt(f * (1 - f) / n + (z / n) ** 2 / 4)) / (
            1 + z * z / n
        )
        return np.where(e + 0.5 >= n, np.maximum(n, e), upper * n)

    # With no error the limit is exact. Up to one error it is interpolated.
    zero_error_limit = n * (1 - confidence ** (1 / n))
    return np.where(
        errors < 1,
        zero_error_limit + errors * (compute_upper_limit(np.ones_like(n)) - zero_error_limit),
        compute_upper_limit(errors),
    )


def collapse_subtrees(tree: Tree, errors: np.ndarray, margin: float) -> Tree:
    """Make a leaf of every subtree that does not lower ``errors`` by more than ``margin``."""
    feature, below, ends = tree.feature.copy(), errors.copy(), np.arange(1, len(errors) + 1)
    keep = np.ones(len(errors), bool)
    for node in np.flatnonzero(feature >= 0)[::-1]:
        ends[node], split = ends[tree.right[node]], below[node + 1] + below[tree.right[node]]
        if split < errors[node] - margin:
            below[node] = split
        else:
            feature[node], keep[node + 1 : ends[node]] = -1, False
    right = np.where(feature >= 0, (np.cumsum(keep) - 1)[tree.right], -1)
    return Tree(feature[keep], tree.threshold[keep], right[keep], tree.counts[keep])


def find_leaves(tree: Tree, X: np.ndarray) -> np.ndarray:
    """The leaf that each row reaches."""
    node = np.zeros(len(X), int)
    active = np.flatnonzero(tree.feature[node] >= 0)
    while len(active):
        current = node[active]
        node[active] = np.where(
            X[active, tree.feature[current]] <= tree.threshold[current],
            current + 1,
            tree.right[current],
        )
        active = active[tree.feature[node[active]] >= 0]
    return node
