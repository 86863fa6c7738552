"""The exact k most likely Gaussians of each frame, without scoring all of them in full.

A component's cost, minus twice its log density, is a constant plus one non-negative term per
dimension. Once the partial sum exceeds the frame's k-th best cost, the component is pruned. The
search takes 16 neighboring components at a time, one per SIMD lane, adds the most
discriminative dimensions first, and drops a frame as soon as all 16 are pruned. Float sums of such
terms never decrease, so the result is exact, and independent of the other frames in the block.
"""

from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import aligned, load, peek, store, vectors
from .._core.simd import LANES, Vector, clear_lowest_bit, find_lowest_bit, fma, mask_bits

_BLOCK = 64  # frames searched together, one for each bit of a mask
_STAGES = (0.3, 0.5, 0.75, 1)  # fractions of the dimensions


class SearchTable(NamedTuple):
    """Gaussians in groups of 16, with dimensions in the order of the search."""

    terms: np.ndarray  # (n_groups, n_dims, 2, 16): 1 / sigma and -mean / sigma
    constants: np.ndarray  # (n_groups, 16): the log determinant, or infinity for padding
    group_order: np.ndarray  # the order of the groups
    dimensions: np.ndarray
    origin: np.ndarray  # subtracted from frames, so that large offsets do not cancel in float32
    stages: np.ndarray  # frames are dropped after this many dimensions


def build_search_table(
    means: np.ndarray, variances: np.ndarray, weights: np.ndarray | None = None
) -> SearchTable:
    """Pack Gaussians for `find_top_components`, ranked by density times any ``weights``."""
    n_components, n_dims = means.shape
    origin = means.mean(axis=0).astype(np.float32)
    means = means - origin
    inverse_std = 1 / np.sqrt(variances)
    dimensions = np.argsort(-means.var(axis=0) / variances.mean(axis=0), kind="stable")
    constants = np.log(variances).sum(axis=1) - (0 if weights is None else 2 * np.log(weights))
    padding = -n_components % LANES
    terms = np.zeros((n_components + padding, n_dims, 2), np.float32)
    terms[:n_components, :, 0] = inverse_std[:, dimensions]
    terms[:n_components, :, 1] = (-means * inverse_std)[:, dimensions]
    constants = np.pad(constants - constants.min(), (0, padding), constant_values=np.inf)
    n_groups = len(constants) // LANES
    # A golden-ratio order samples the whole model first, which tightens the bounds early.
    group_order = np.argsort(np.arange(n_groups) * 0.6180339887 % 1)
    stages = np.unique(np.ceil(n_dims * np.array(_STAGES)).astype(np.int64))
    return SearchTable(
        aligned(terms.reshape(n_groups, LANES, n_dims, 2).transpose(0, 2, 3, 1)),
        aligned(constants.reshape(n_groups, LANES)),
        group_order,
        dimensions,
        origin,
        stages,
    )


@kernel
def find_top_components(frames: np.ndarray, table: SearchTable, k: int) -> np.ndarray:
    """The (n_frames, k) indices of the most likely components, best first, ties by index."""
    n_dims = frames.shape[1]
    best = np.empty((len(frames), k), np.int32)
    costs = np.empty((_BLOCK, k), np.float32)
    # Row _BLOCK is a sentinel frame that pads the last tile; its bound rejects every component.
    block, sums = np.zeros((_BLOCK + 1, n_dims), np.float32), vectors(_BLOCK + 1)
    bounds = np.empty(_BLOCK + 1, np.float32)
    bounds[_BLOCK] = -np.inf
    for first in range(0, len(frames), _BLOCK):
        n_frames = min(_BLOCK, len(frames) - first)
        for f in range(n_frames):
            for d in range(n_dims):
                source = table.dimensions[d]
                block[f, d] = frames[first + f, source] - table.origin[source]
            bounds[f] = np.finfo(np.float32).max
            for rank in range(k):
                costs[f, rank], best[first + f, rank] = np.inf, rank
        for group in table.group_order:
            for f in range(n_frames):
                store(sums, f, load(table.constants, group))
            active, start = -1 if n_frames == _BLOCK else ~(-1 << n_frames), 0
            for stop in table.stages:
                active = _accumulate_and_prune(
                    table.terms, group, start, stop, block, sums, bounds, active
                )
                start = stop
            while active:
                _insert_candidates(sums, find_lowest_bit(active), group, bounds, costs, best, first)
                active = clear_lowest_bit(active)
    return best


@helper
def _accumulate_and_prune(
    terms: np.ndarray,
    group: int,
    start: int,
    stop: int,
    block: np.ndarray,
    sums: np.ndarray,
    bounds: np.ndarray,
    active: int,
) -> int:
    """Add dimensions ``start:stop`` to the active frames' sums; return those within their bounds.

    Three frames' sums are in registers at once. More would spill with AVX2.
    """
    n_dims, kept = block.shape[1], 0
    while active:
        f0, active = find_lowest_bit(active), clear_lowest_bit(active)
        f1, active = find_lowest_bit(active), clear_lowest_bit(active)
        f2, active = find_lowest_bit(active), clear_lowest_bit(active)
        s0, s1, s2 = load(sums, f0), load(sums, f1), load(sums, f2)
        for d in range(start, stop):
            row = 2 * (group * n_dims + d)
            scale, shift = load(terms, row), load(terms, row + 1)
            z0 = fma(peek(block, f0 * n_dims + d), scale, shift)
            z1 = fma(peek(block, f1 * n_dims + d), scale, shift)
            z2 = fma(peek(block, f2 * n_dims + d), scale, shift)
            s0, s1, s2 = fma(z0, z0, s0), fma(z1, z1, s1), fma(z2, z2, s2)
        kept |= _store_sum(f0, s0, sums, bounds) | _store_sum(f1, s1, sums, bounds)
        kept |= _store_sum(f2, s2, sums, bounds)
    return kept


@helper
def _store_sum(f: int, total: Vector, sums: np.ndarray, bounds: np.ndarray) -> int:
    """Return frame ``f``'s bit, if a component is within its bound."""
    store(sums, f, total)
    return (mask_bits(total <= peek(bounds, f)) != 0) << (f & _BLOCK - 1)


@helper
def _insert_candidates(
    sums: np.ndarray,
    f: int,
    group: int,
    bounds: np.ndarray,
    costs: np.ndarray,
    best: np.ndarray,
    first: int,
) -> None:
    """Insert the group's components that cost less than frame ``f``'s k-th best."""
    k, frame = costs.shape[1], first + f
    lanes = mask_bits(load(sums, f) <= bounds[f])
    while lanes:
        lane = find_lowest_bit(lanes)
        cost, component = sums[f, lane], group * LANES + lane
        rank = k
        while rank and (
            cost < costs[f, rank - 1]
            or (cost == costs[f, rank - 1] and component < best[frame, rank - 1])
        ):
            if rank < k:
                costs[f, rank], best[frame, rank] = costs[f, rank - 1], best[frame, rank - 1]
            rank -= 1
        if rank < k:
            costs[f, rank], best[frame, rank] = cost, component
            bounds[f] = min(bounds[f], costs[f, k - 1])
        lanes &= (lanes - 1) & mask_bits(load(sums, f) <= bounds[f])
