"""Weighted ridge regression from packed bits to classes, with scores for held-out folds.

A penalty is relative to the summed variance of the bits. All solvers work in the dual, where a Gram
matrix is popcounts. Small sets are solved exactly, and others a block of rows at a time.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve, lapack

from .._core.parallel import split_range
from .._core.simd import LANES
from ..binary._intersections import count_common_bits
from ._products import BitMatrix, from_lanes, to_lanes

MAX_EXACT_ROWS = 2500  # its held-out scores calibrate best, and up to here it costs about double
_MAX_GRAM_ROWS = 6000  # for one vector of outputs; beyond it, table lookups are faster
_BLOCK_ROWS, _N_PARTS = 512, 5
# Relative residuals, which are also about the weights' relative error. Comparing penalties needs
# less precision than the final model.
_VALIDATION_TOLERANCE, _FINAL_TOLERANCE, _MAX_PASSES = 0.03, 0.015, 25


class Block(NamedTuple):
    rows: np.ndarray
    bits: BitMatrix


class Ridge:
    """The base class of the solvers. Centering replaces the intercept.

    The product of two centered rows is that of the rows themselves, minus the ``offsets`` of both.
    """

    n_parts = 1

    def __init__(
        self, words: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> None:
        self.words, self.weights, self.folds = words, weights, folds
        normalized_weights = weights / weights.sum()
        self.targets = targets - normalized_weights @ targets
        self.blocks = [Block(rows, BitMatrix(words[rows])) for rows in self._partition()]
        mean = self._sum_rows(self.blocks, normalized_weights[:, None])
        self.mean = from_lanes(mean, 1)[:, 0]
        self.variance = max(self.mean @ (1 - self.mean), 1e-3)
        self.offsets = np.empty((len(words), 1))
        for rows, bits in self.blocks:
            self.offsets[rows] = bits.multiply(mean, 1) - self.mean @ self.mean / 2

    def _partition(self) -> list[np.ndarray]:
        raise NotImplementedError

    def _sum_rows(self, blocks: list[Block], values: np.ndarray) -> np.ndarray:
        """The blocks' rows of bits, summed with the weights in each column of ``values``."""
        total = to_lanes(np.zeros((64 * self.words.shape[1], values.shape[1]), np.float32))
        for rows, bits in blocks:
            bits.add_transposed_product(values[rows], total)
        return total

    def _compute_gram(self, rows: np.ndarray, constant: float = 0) -> np.ndarray:
        """Products of the centered rows, in the upper triangle, which is all that LAPACK reads."""
        words, gram = self.words[rows], np.zeros((len(rows), len(rows)), np.float32)
        for part in split_range(len(rows), 128):
            products = count_common_bits(words[part], words[part.start :])
            row_offsets, column_offsets = self.offsets[rows[part]], self.offsets[rows[part.start :]]
            gram[part, part.start :] = products - (row_offsets - constant) - column_offsets.T
        return gram

    def _factorize(self, gram: np.ndarray, rows: np.ndarray, penalty: float) -> np.ndarray:
        """The lower Cholesky factor of the penalized Gram matrix."""
        system = gram.copy().T  # LAPACK expects column-major order
        system[np.diag_indices(len(rows))] += penalty * self.variance / self.weights[rows]
        factor, status = lapack.spotrf(system, lower=True, overwrite_a=True)
        # A penalty below the rounding error of float32 leaves duplicate rows singular.
        return self._factorize(gram, rows, 10 * penalty) if status else factor

    def _compute_primal(self, dual: np.ndarray) -> np.ndarray:
        sums = from_lanes(self._sum_rows(self.blocks, dual), dual.shape[1])
        return sums - np.outer(self.mean, dual.sum(axis=0))

    def predict_held_out(self, penalty: float, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The rows of one of ``n_parts``, and their out-of-fold scores."""
        raise NotImplementedError

    def compute_coefficients(self, penalty: float) -> np.ndarray:
        """The (64 * n_words, n_classes) weights of the centered bits, fitted on all rows."""
        raise NotImplementedError


class ExactRidge(Ridge):
    def __init__(self, *problem: np.ndarray) -> None:
        super().__init__(*problem)
        # A constant feature lets each fold fit its own intercept.
        self.gram = self._compute_gram(self.blocks[0].rows, self.variance)
        self.duals: dict[float, np.ndarray] = {}

    def _partition(self) -> list[np.ndarray]:
        return [np.argsort(self.folds, kind="stable")]

    def predict_held_out(self, penalty: float, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
        order = self.blocks[0].rows
        factor = self._factorize(self.gram, order, penalty)
        root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        # The inverse of the system is root.T @ root.
        dual = self.duals[penalty] = np.empty_like(self.targets)
        dual[order] = blas.strmm(
            1, root, blas.strmm(1, root, self.targets[order], lower=True), lower=True, trans_a=True
        )
        scores = self.targets.copy()
        for start, stop in pairwise(np.cumsum([0, *np.unique(self.folds, return_counts=True)[1]])):
            rows, columns = order[start:stop], root[start:, start:stop]
            # Leaving rows out has a closed form.
            scores[rows] -= lapack.sposv(columns.T @ columns, dual[rows])[1]
        return np.arange(len(scores)), scores

    def compute_coefficients(self, penalty: float) -> np.ndarray:
        if penalty not in self.duals:
            self.predict_held_out(penalty)
        return self._compute_primal(self.duals[penalty])


class BlockRidge(Ridge):
    """Block coordinate ascent. It needs about 1 / penalty passes, whatever the number of rows."""

    def __init__(self, *problem: np.ndarray) -> None:
        super().__init__(*problem)
        self.grams = self._build_grams()
        self.dual = np.zeros_like(self.targets)

    def _build_grams(self) -> list[np.ndarray]:
        """Each block's Gram matrix."""
        return [self._compute_gram(rows) for rows, _ in self.blocks]

    def _partition(self) -> list[np.ndarray]:
        shuffled = np.random.default_rng(0).permutation(len(self.words))
        self.n_parts = min(_N_PARTS, self.folds.max() + 1)
        parts = (shuffled[self.folds[shuffled] % _N_PARTS == i] for i in range(self.n_parts))
        return [
            rows for part in parts for rows in np.array_split(part, len(part) // _BLOCK_ROWS + 1)
        ]

    def predict_held_out(self, penalty: float, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
        is_held_out = np.array([self.folds[rows[0]] % _N_PARTS == part for rows, _ in self.blocks])
        test_blocks = np.flatnonzero(is_held_out)
        rows = np.concatenate([self.blocks[i].rows for i in test_blocks])
        self.dual[rows] = 0
        self._solve(penalty, np.flatnonzero(~is_held_out), _VALIDATION_TOLERANCE)
        return rows, np.vstack([self._compute_scores(i) for i in test_blocks.tolist()])

    def compute_coefficients(self, penalty: float) -> np.ndarray:
        self._solve(penalty, np.arange(len(self.blocks)), _FINAL_TOLERANCE)
        return self._compute_primal(self.dual)

    def _solve(self, penalty: float, block_indices: np.ndarray, tolerance: float) -> None:
        """Update ``dual``, which is the warm start."""
        factors = {
            i: self._factorize(self.grams[i], self.blocks[i].rows, penalty) for i in block_indices
        }
        dual, rng = self.dual, np.random.default_rng(0)
        self._reset_model(block_indices)
        for _ in range(_MAX_PASSES):
            error = 0.0
            for i in rng.permutation(block_indices):
                rows = self.blocks[i].rows
                residual = self.targets[rows] - self._compute_scores(i)
                residual -= penalty * self.variance * dual[rows] / self.weights[rows, None]
                step = cho_solve((factors[i], True), residual.astype("f4"), check_finite=False)
                dual[rows] += step
                self._add_to_model(i, step)
                error += np.square(residual).sum()
            if error < tolerance**2 * np.square(self.targets).sum():
                break

    def _reset_model(self, block_indices: np.ndarray) -> None:
        """Represent ``dual``, which is 0 outside these blocks, for `_compute_scores`."""
        self.sums = self._sum_rows([self.blocks[i] for i in block_indices], self.dual)
        self.moments = self._compute_moments(slice(None), self.dual)

    def _add_to_model(self, block: int, step: np.ndarray) -> None:
        rows, bits = self.blocks[block]
        bits.add_transposed_product(step, self.sums)
        self.moments += self._compute_moments(rows, step.astype(np.float64))

    def _compute_moments(self, rows: np.ndarray | slice, dual: np.ndarray) -> np.ndarray:
        return np.array([dual.sum(axis=0), self.offsets[rows, 0] @ dual])

    def _compute_scores(self, block: int) -> np.ndarray:
        rows, bits = self.blocks[block]
        products = bits.multiply(self.sums, self.dual.shape[1])
        return products - self.offsets[rows] * self.moments[0] - self.moments[1]


class GramBlockRidge(BlockRidge):
    """The same steps, with scores from the whole Gram matrix. Its memory is quadratic."""

    def _build_grams(self) -> list[np.ndarray]:
        self.order = np.concatenate([rows for rows, _ in self.blocks])
        ends = np.cumsum([0, *(len(rows) for rows, _ in self.blocks)])
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.gram = self._compute_gram(self.order)
        grams = [self.gram[span, span] for span in self.spans]
        for span, block_gram in zip(self.spans, grams):  # fill the lower triangle
            block_gram[:] = np.triu(block_gram) + np.triu(block_gram, 1).T
            self.gram[span.stop :, span] = self.gram[span, span.stop :].T
        return grams

    def _reset_model(self, block_indices: np.ndarray) -> None:
        self.ordered_dual = self.dual[self.order].astype(np.float32)

    def _add_to_model(self, block: int, step: np.ndarray) -> None:
        self.ordered_dual[self.spans[block]] += step

    def _compute_scores(self, block: int) -> np.ndarray:
        return (self.gram[self.spans[block]] @ self.ordered_dual).astype(np.float64)


def select_solver(n_rows: int, n_outputs: int) -> type[Ridge]:
    if n_rows <= MAX_EXACT_ROWS:
        return ExactRidge
    # Lookups cost in proportion to the vectors of outputs. The largest Gram matrix takes 576 MB.
    max_rows = _MAX_GRAM_ROWS if n_outputs <= LANES else 2 * _MAX_GRAM_ROWS
    return GramBlockRidge if n_rows <= max_rows else BlockRidge
