"""The nearest centers of frames that are rounded to bytes, by 16-bit arithmetic."""

from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load_columns, peek, poke, store_bytes, zeros
from .._core.simd import LANES, Vector, count_ones, find_lowest_bit, fma, maximum, minimum
from .._core.simd_integers import (
    SHORT_LANES,
    add_pair_products,
    find_equal_lanes,
    load_byte_pairs,
    load_shorts,
    make_zero_shorts,
    minimum_shorts,
    splat_short,
    store_shorts,
)
from ._codebooks import TILE, arrange_in_tiles

MAX_INT8_DIMS = 64  # beyond it, 16 bits leave too few levels
_MAX_Z_SCORE = 4


class Int8Codebooks(NamedTuple):
    """`Codebooks` of integers from ``-limit`` to ``limit``. A frame's are offset by ``limit``."""

    dimensions: np.ndarray  # (n_codebooks, 2 * n_pairs)
    terms: np.ndarray  # (n_codebooks, n_tiles, n_pairs + 1, 4, 2): each term twice
    size: int
    gain: np.ndarray
    offset: np.ndarray
    limit: int
    pair_indices: tuple[int, ...]  # a tuple's length is a constant, so loops over it are unrolled

    def assign_frames(
        self, frames: np.ndarray, n_frames: int, counts: np.ndarray, bits: np.ndarray
    ) -> None:
        """As `Codebooks.assign_frames`."""
        _assign_nearest_centers(frames, n_frames, *self, counts, bits)


def pack_int8_codebooks(
    dimensions: np.ndarray, centers: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> Int8Codebooks:
    """As `pack_codebooks`. Values are clipped at 4 standard deviations."""
    n_dims = centers.shape[2]
    # The largest limit at which |c|² / 2 - x · c, up to 1.5 * n_dims * limit², fits 16 bits.
    limit = min(int((32766 / 1.5 / n_dims) ** 0.5), 63)
    levels = np.rint(centers * (limit / _MAX_Z_SCORE)).clip(-limit, limit).astype(np.int8, "C")
    biases = (levels * (levels + np.int32(2 * limit))).sum(axis=2) // 2
    pairs = np.pad(-levels, ((0, 0), (0, 0), (0, n_dims % 2))).view(np.int16)
    terms = arrange_in_tiles(np.dstack([pairs, biases.astype(np.int16)]), 32767)
    gain = limit / _MAX_Z_SCORE / scale
    return Int8Codebooks(
        np.pad(dimensions, ((0, 0), (0, n_dims % 2))),
        np.stack([terms, terms], axis=-1),
        centers.shape[1],
        gain,
        limit + 0.5 - mean * gain,
        limit,
        tuple(range(pairs.shape[2])),
    )


@kernel
def _assign_nearest_centers(
    frames: np.ndarray,
    n_frames: int,
    dimensions: np.ndarray,
    terms: np.ndarray,
    size: int,
    gain: np.ndarray,
    offset: np.ndarray,
    limit: int,
    pair_indices: tuple[int, ...],
    counts: np.ndarray,
    bits: np.ndarray,
) -> None:
    n_blocks, width, n_pairs = -(-n_frames // SHORT_LANES), frames.shape[1], len(pair_indices)
    tracks = zeros((n_blocks, width, SHORT_LANES), np.uint8)
    for half in range(2 * n_blocks):
        for first in range(0, width, 4):
            columns = load_columns(frames, half * LANES * width + first, width)
            for d in range(first, first + 4):
                levels = fma(columns[d - first], peek(gain, d), peek(offset, d))
                row = ((half >> 1) * width + d) * 2 + (half & 1)
                store_bytes(tracks, row, minimum(maximum(levels, 0), 2 * limit))
    pairs = zeros((n_pairs, SHORT_LANES), np.int16)
    hits = zeros((size,), np.int64)
    distances = zeros((TILE * terms.shape[1], SHORT_LANES), np.int16)
    for codebook in range(len(dimensions)):
        for block in range(n_blocks):
            for pair in range(n_pairs):
                index = 2 * (codebook * n_pairs + pair)
                low, high = peek(dimensions, index), peek(dimensions, index + 1)
                store_shorts(pairs, pair, load_byte_pairs(tracks, block * width + low, high - low))
            least = _compute_distances(pairs, pair_indices, terms, codebook, distances)
            unassigned = (1 << min(n_frames - block * SHORT_LANES, SHORT_LANES)) - 1
            for center in range(size):
                lanes = find_equal_lanes(load_shorts(distances, center), least) & unassigned
                unassigned ^= lanes
                bit = codebook * size + center
                poke(counts, bit, peek(counts, bit) + count_ones(lanes))
                poke(hits, center, lanes)
            for center in range(size if len(bits) else 0):
                lanes, bit = peek(hits, center), codebook * size + center
                while lanes:
                    frame = block * SHORT_LANES + find_lowest_bit(lanes)
                    poke(bits, frame * len(dimensions) + codebook, bit)
                    lanes &= lanes - 1


@helper
def _compute_distances(
    pairs: np.ndarray,
    pair_indices: tuple[int, ...],
    terms: np.ndarray,
    codebook: int,
    distances: np.ndarray,
) -> Vector:
    """Fill a row of ``distances`` for each center, and return their minimum."""
    n_tiles, n_pairs = terms.shape[1], len(pair_indices)
    least = make_zero_shorts()
    for tile in range(n_tiles):
        first = (codebook * n_tiles + tile) * (n_pairs + 1) * TILE
        index = first + n_pairs * TILE
        s0, s1 = splat_short(terms, index), splat_short(terms, index + 1)
        s2, s3 = splat_short(terms, index + 2), splat_short(terms, index + 3)
        for pair in range(n_pairs):
            x, index = load_shorts(pairs, pair), first + pair * TILE
            s0 = add_pair_products(x, splat_short(terms, index), s0)
            s1 = add_pair_products(x, splat_short(terms, index + 1), s1)
            s2 = add_pair_products(x, splat_short(terms, index + 2), s2)
            s3 = add_pair_products(x, splat_short(terms, index + 3), s3)
        store_shorts(distances, TILE * tile, s0)
        store_shorts(distances, TILE * tile + 1, s1)
        store_shorts(distances, TILE * tile + 2, s2)
        store_shorts(distances, TILE * tile + 3, s3)
        s0 = minimum_shorts(minimum_shorts(s0, s1), minimum_shorts(s2, s3))
        least = minimum_shorts(least, s0) if tile else s0
    return least
