"""A one-against-one SVM for screening features: libsvm's algorithm on a kernel matrix in cache.

Training rows are sorted by class, and each class is padded to whole vectors. The two classes of a
pair are then two runs of vectors in every row of the kernel matrix.
"""

from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, peek, poke, store, vectors, zeros
from .._core.simd import (
    LANES,
    exp,
    find_lowest_bit,
    fma,
    lane_at,
    lane_max,
    mask_bits,
    maximum,
    splat,
    where,
)

_MAX_ITERATIONS = 100_000


class SVMProblem(NamedTuple):
    starts: np.ndarray  # (n_classes + 1,) each class's first vector
    costs: np.ndarray  # (n_train,) C of each training row, and 0 for padding
    radial: bool  # exp(-gamma * distance²), or else (gamma * product + coef0) ** degree
    degree: int
    coef0: float
    tolerance: float


@kernel
def count_votes(
    base: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    gammas: np.ndarray,
    problem: SVMProblem,
) -> np.ndarray:
    """The pairwise votes with each of ``columns`` added to ``base``, or taken from it.

    Their layout is (n_columns, n_classes, n_test), and n_test is a multiple of 16.
    ``base`` is (n_train, n_train + n_test): products, or squared distances for a radial kernel.
    """
    n_train, stride = len(base), base.shape[1] // LANES
    n_classes, width = len(problem.starts) - 1, n_train // LANES
    n_tests = stride - width  # in vectors
    gram, diagonal = vectors(n_train * stride), vectors(width)
    work, active_vectors = vectors(4 * width), zeros((width,), np.int64)
    decisions, votes = vectors(n_tests), vectors(len(columns) * n_classes * n_tests)
    for candidate in range(len(columns)):
        _update_kernel(base, columns[candidate], signs[candidate], gammas[candidate], problem, gram)
        for row in range(n_train):
            poke(diagonal, row, peek(gram, row * stride * LANES + row))
        for a in range(n_classes):
            for b in range(a + 1, n_classes):
                n = 0
                for c in (a, b):
                    for v in range(problem.starts[c], problem.starts[c + 1]):
                        side, cost = 1.0 if c == a else -1.0, load(problem.costs, v)
                        store(work, v, splat(0))
                        store(work, width + v, splat(side))
                        store(work, 2 * width + v, cost * min(side, 0.0))
                        store(work, 3 * width + v, cost * max(side, 0.0))
                        active_vectors[n], n = v, n + 1
                bias = _solve_smo(
                    gram, stride, diagonal, work, active_vectors, n, problem.tolerance
                )
                for v in range(n_tests):
                    store(decisions, v, splat(bias))
                for k in range(n):
                    lanes = mask_bits(
                        load(work, active_vectors[k]) * load(work, active_vectors[k]) > 0
                    )
                    while lanes:  # over the support vectors
                        row = active_vectors[k] * LANES + find_lowest_bit(lanes)
                        weight, lanes = peek(work, row), lanes & (lanes - 1)
                        for v in range(n_tests):
                            similarity = load(gram, row * stride + width + v)
                            store(decisions, v, fma(similarity, weight, load(decisions, v)))
                for v in range(n_tests):
                    vote = where(load(decisions, v) > 0, 1, 0)
                    first = candidate * n_classes * n_tests + v
                    store(votes, first + a * n_tests, load(votes, first + a * n_tests) + vote)
                    store(votes, first + b * n_tests, load(votes, first + b * n_tests) + 1 - vote)
    return votes


@helper
def _update_kernel(
    base: np.ndarray,
    x: np.ndarray,
    sign: float,
    gamma: float,
    problem: SVMProblem,
    gram: np.ndarray,
) -> None:
    stride = base.shape[1] // LANES
    for row in range(len(base)):
        value, first = x[row], row * stride
        if problem.radial:
            for v in range(stride):
                gap = load(x, v) - value
                distance = fma(gap * sign, gap, load(base, first + v))
                store(gram, first + v, exp(maximum(distance * -gamma, -40)))
        else:
            for v in range(stride):
                product = fma(load(x, v), sign * value, load(base, first + v))
                power = inner = fma(product, gamma, problem.coef0)
                if problem.degree > 1:
                    power *= inner
                for _ in range(2, problem.degree):
                    power *= inner
                store(gram, first + v, power)


@helper
def _find_argmax(values: object, vector_indices: object) -> tuple[float, int]:
    """The largest lane of ``values``, and its index, given the vector that each lane came from."""
    best = lane_max(values)
    lanes = mask_bits(values >= best)
    lane = find_lowest_bit(lanes) % LANES
    return best, np.int64(lane_at(vector_indices, lane)) * LANES + lane


@helper
def _solve_smo(
    gram: np.ndarray,
    stride: int,
    diagonal: np.ndarray,
    work: np.ndarray,
    active_vectors: np.ndarray,
    n: int,
    tolerance: float,
) -> float:
    """Sequential minimal optimization over the vectors ``active_vectors[:n]``. Returns the bias.

    ``work`` holds four arrays: signed weights, gradients, and the weights' lower and upper limits.
    """
    width = len(work) // 4
    size = width * LANES
    i = j = 0
    step = top = bottom = np.float32(0)
    for _ in range(_MAX_ITERATIONS):
        # Apply the last step, and find i, the largest gradient of a weight that can increase.
        highest, lowest, vector_indices = splat(-np.inf), splat(-np.inf), splat(0)
        for k in range(n):
            v = peek(active_vectors, k)
            change = load(gram, j * stride + v) - load(gram, i * stride + v)
            gradient, weight = fma(change, step, load(work, width + v)), load(work, v)
            store(work, width + v, gradient)
            # Masks are not combined, which is slow with AVX2.
            eligible = where(weight < load(work, 3 * width + v), gradient, -np.inf)
            vector_indices = where(eligible > highest, v, vector_indices)
            highest = maximum(eligible, highest)
            lowest = maximum(
                where(weight > load(work, 2 * width + v), 0 - gradient, -np.inf), lowest
            )
        (top, i), bottom = _find_argmax(highest, vector_indices), -lane_max(lowest)
        if not top - bottom >= tolerance:
            break
        # Select j by the second-order gain of decreasing its weight.
        highest = splat(-1)
        for k in range(n):
            v = peek(active_vectors, k)
            gap = top - load(work, width + v)
            curvature = maximum(
                fma(load(gram, i * stride + v), -2, load(diagonal, v) + peek(diagonal, i)), 1e-12
            )
            gain = maximum(gap, 0) * gap / curvature
            gain = where(load(work, v) > load(work, 2 * width + v), gain, -1)
            highest, vector_indices = (
                maximum(gain, highest),
                where(gain > highest, v, vector_indices),
            )
        j = _find_argmax(highest, vector_indices)[1]
        curvature = max(
            peek(diagonal, i)
            + peek(diagonal, j)
            - np.float32(2) * peek(gram, i * stride * LANES + j),
            np.float32(1e-12),
        )
        max_step_i, max_step_j = (
            peek(work, 3 * size + i) - peek(work, i),
            peek(work, j) - peek(work, 2 * size + j),
        )
        step = min((top - peek(work, size + j)) / curvature, max_step_i, max_step_j)
        poke(work, i, peek(work, 3 * size + i) if step == max_step_i else peek(work, i) + step)
        poke(work, j, peek(work, 2 * size + j) if step == max_step_j else peek(work, j) - step)
    return float(top + bottom) / 2
