"""The nearest center of many small codebooks, with one frame per SIMD lane."""

from typing import NamedTuple

import numpy as np

from .._core.jit import helper, kernel
from .._core.memory import load, load_columns, peek, store, vectors
from .._core.simd import LANES, Vector, fma, minimum, splat, where

TILE = 4  # centers whose distances are in registers at once; more would spill with AVX2


class Codebooks(NamedTuple):
    """``|x - c|² / 2`` minus ``|x|² / 2``, as an affine function of x per center."""

    dimensions: np.ndarray  # (n_codebooks, n_dims)
    terms: np.ndarray  # (n_codebooks, n_tiles, n_dims + 1, 4): -c, then |c|² / 2
    size: int  # centers per codebook
    mean: np.ndarray  # of each value of a frame
    scale: np.ndarray

    def assign_frames(
        self, frames: np.ndarray, n_frames: int, counts: np.ndarray, bits: np.ndarray
    ) -> None:
        """Add the frames' nearest centers to ``counts``, and write them to ``bits`` if it has rows.

        ``frames`` has a multiple of 32 rows and of 4 columns. Ties go to the first center.
        """
        _assign_nearest_centers(frames, n_frames, *self, counts, bits)


def arrange_in_tiles(terms: np.ndarray, padding: float) -> np.ndarray:
    """(n_codebooks, size, n_terms) as (n_codebooks, n_tiles, n_terms, 4).

    The centers that fill the last tile have ``padding`` as their last term, and otherwise zeros.
    """
    n_codebooks, size, n_terms = terms.shape
    terms = np.pad(terms, ((0, 0), (0, -size % TILE), (0, 0)))
    terms[:, size:, -1] = padding
    return np.ascontiguousarray(terms.reshape(n_codebooks, -1, TILE, n_terms).transpose(0, 1, 3, 2))


def pack_codebooks(
    dimensions: np.ndarray, centers: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> Codebooks:
    """From (n_codebooks, n_components, n_dims) standardized centers."""
    terms = np.dstack([-centers, np.einsum("ijk,ijk->ij", centers, centers) / 2])
    return Codebooks(dimensions, arrange_in_tiles(terms, np.inf), centers.shape[1], mean, scale)


@kernel
def _assign_nearest_centers(
    frames: np.ndarray,
    n_frames: int,
    dimensions: np.ndarray,
    terms: np.ndarray,
    size: int,
    mean: np.ndarray,
    scale: np.ndarray,
    counts: np.ndarray,
    bits: np.ndarray,
) -> None:
    n_blocks, width = -(-n_frames // LANES), frames.shape[1]
    tracks, nearest = vectors(width * n_blocks), vectors(n_blocks)
    for block in range(n_blocks):
        for first in range(0, width, 4):
            columns = load_columns(frames, block * LANES * width + first, width)
            for d in range(first, first + 4):
                z_scores = (columns[d - first] - peek(mean, d)) / peek(scale, d)
                store(tracks, d * n_blocks + block, z_scores)
    for codebook in range(len(dimensions)):
        for block in range(n_blocks):
            indices = _find_nearest_center(tracks, block, n_blocks, dimensions, terms, codebook)
            store(nearest, block, indices)
        first = codebook * size
        for frame in range(n_frames):
            counts[np.uint64(first + np.int32(peek(nearest, frame)))] += 1
        for frame in range(len(bits)):
            bits[frame, codebook] = first + np.int32(peek(nearest, frame))


@helper
def _find_nearest_center(
    tracks: np.ndarray,
    block: int,
    n_blocks: int,
    dimensions: np.ndarray,
    terms: np.ndarray,
    codebook: int,
) -> Vector:
    n_tiles, n_dims = terms.shape[1], dimensions.shape[1]
    min_distance, nearest = splat(np.inf), splat(0)
    for tile in range(n_tiles):
        first = (codebook * n_tiles + tile) * (n_dims + 1) * TILE
        offset = first + n_dims * TILE
        s0, s1 = splat(peek(terms, offset)), splat(peek(terms, offset + 1))
        s2, s3 = splat(peek(terms, offset + 2)), splat(peek(terms, offset + 3))
        for d in range(n_dims):
            value = load(tracks, peek(dimensions, codebook * n_dims + d) * n_blocks + block)
            offset = first + d * TILE
            s0 = fma(value, peek(terms, offset), s0)
            s1 = fma(value, peek(terms, offset + 1), s1)
            s2 = fma(value, peek(terms, offset + 2), s2)
            s3 = fma(value, peek(terms, offset + 3), s3)
        # A tree reduction, which has shorter dependency chains than a running minimum.
        i0, i2 = where(s1 < s0, 1, 0), where(s3 < s2, 3, 2)
        s0, s2 = minimum(s1, s0), minimum(s3, s2)
        i0, s0 = where(s2 < s0, i2, i0), minimum(s2, s0)
        nearest, min_distance = (
            where(s0 < min_distance, i0 + tile * TILE, nearest),
            minimum(s0, min_distance),
        )
    return nearest
