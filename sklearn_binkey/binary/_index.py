"""Exact nearest-neighbor search over packed fingerprints."""

import os
import threading
from collections.abc import Iterable
from copy import deepcopy
from typing import Any, Literal, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._core.files import open_atomic_write
from .._core.parallel import count_workers, run_tasks, split_range
from .._core.types import FilePath, Items, TableLike
from .._core.validation import check_choice, check_count, reject_frames
from ..persistence._versioning import Versioned, export
from ._bits import compute_jaccard_from_counts, count_set_bits
from ._checks import pack_fingerprints
from ._intersections import count_common_bits

_BLOCK_BYTES = 1 << 25  # blocks are merged up to this size, so adding never copies the whole index
_MAX_QUERIES, _MAX_PAIRS = 256, 1 << 17  # compared at once
_WRITE_LOCK = threading.Lock()

_Block = tuple[np.ndarray, np.ndarray, np.ndarray]  # words, numbers of set bits, ids
_Matches = tuple[np.ndarray, np.ndarray]  # similarities and rows, each (n_queries, k)


@export
class FingerprintIndex(Versioned):
    """Find the recordings whose fingerprints are most similar to a query's. The search is exact.

    Parameters
    ----------
    metric : {"jaccard", "hamming"}, default="jaccard"
        Hamming similarity is the fraction of bits that are equal.
    encoder : fitted pipeline, optional
        A model, or its steps from recordings to bits. The index keeps and saves its own copy of
        those steps, so a refit of the model cannot invalidate it, and `add` and `search` then take
        recordings.
    n_jobs : int, optional
        The number of threads. -1 uses all cores.

    Attributes
    ----------
    n_bits : int or None
        The length of the fingerprints, once there are any.

    Examples
    --------
    >>> from sklearn_binkey import FingerprintIndex
    >>> index = FingerprintIndex().add([[1, 1, 0, 0], [0, 1, 1, 1]], ids=["a.wav", "b.wav"])
    >>> similarities, ids = index.search([[0, 0, 1, 1]], k=1)
    >>> similarities.round(2).tolist(), ids.tolist()
    ([[0.67]], [['b.wav']])
    """

    def __init__(
        self,
        metric: Literal["jaccard", "hamming"] = "jaccard",
        *,
        encoder: BaseEstimator | None = None,
        n_jobs: int | None = None,
    ) -> None:
        check_choice(metric, "metric", ("jaccard", "hamming"))
        self.metric = metric
        if encoder is not None:
            check_is_fitted(encoder)
            encoder = deepcopy(encoder if hasattr(encoder, "transform") else encoder[:-1])
        self.encoder = encoder
        self.n_jobs = n_jobs
        self.n_bits: int | None = None
        self._blocks: list[_Block] = []

    def __len__(self) -> int:
        return sum(len(ids) for _, _, ids in self._blocks)

    def __repr__(self) -> str:
        return f"<FingerprintIndex of {len(self)} fingerprints, by {self.metric} similarity>"

    def add(self, X: TableLike | Items, ids: Iterable[object] | None = None) -> Self:
        """Add recordings or, without an encoder, (n, n_bits) zeros and ones. It is thread-safe.

        ``ids`` are what `search` returns. By default they are the row numbers.
        """
        words, n_bits = self._pack_items(X)
        with _WRITE_LOCK:
            self._append_words(words, n_bits, ids)
        return self

    def _append_words(self, words: np.ndarray, n_bits: int, ids: Iterable[object] | None) -> None:
        self._check_width(n_bits)
        if ids is None:
            block_ids = np.arange(len(self), len(self) + len(words))
        else:
            block_ids = np.fromiter([ids] if isinstance(ids, str) else ids, object)
            if len(block_ids) != len(words):
                raise ValueError(f"X has {len(words)} rows, but ids has {len(block_ids)} entries.")
        blocks = [*self._blocks, (words, count_set_bits(words), block_ids)]
        while len(blocks) > 1 and blocks[-2][0].nbytes <= min(
            2 * blocks[-1][0].nbytes, _BLOCK_BYTES - blocks[-1][0].nbytes
        ):
            words, sizes, block_ids = map(np.concatenate, zip(*blocks[-2:]))
            blocks[-2:] = [(words, sizes, block_ids)]
        self.n_bits, self._blocks = n_bits, blocks

    def search(self, X: TableLike | Items, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The similarities and the ids of each query's ``k`` nearest, or of all if there are fewer.

        Both have shape (n_queries, k), with the most similar first. Ties go to the first added.
        """
        check_count(k, "k")
        if not self._blocks:
            raise ValueError("The index is empty. Add fingerprints first.")
        (queries, width), blocks = self._pack_items(X), self._blocks
        self._check_width(width)
        starts = np.cumsum([0, *(len(ids) for _, _, ids in blocks)])
        parts = [
            (words[part], sizes[part], start + part.start)
            for (words, sizes, _), start in zip(blocks, starts)
            for part in split_range(len(words), _MAX_PAIRS // min(len(queries), _MAX_QUERIES))
        ]
        shards = split_range(len(parts), -(-len(parts) // count_workers(self.n_jobs)))
        n_bits = self.n_bits if self.metric == "hamming" else None
        matches = []
        for query_slice in split_range(len(queries), _MAX_QUERIES):
            tasks = [(queries[query_slice], parts[shard], k, n_bits) for shard in shards]
            matches.append(_merge_top_matches(list(run_tasks(_scan_blocks, tasks, self.n_jobs)), k))
        similarities, rows = map(np.vstack, zip(*matches))
        ids = np.empty(rows.shape, np.result_type(*(block[2] for block in blocks)))
        for (_, _, block_ids), start in zip(blocks, starts):
            in_block = (start <= rows) & (rows < start + len(block_ids))
            ids[in_block] = block_ids[rows[in_block] - start]
        return similarities, ids

    def save(self, path: FilePath) -> None:
        """Write the index to ``path`` atomically."""
        with open_atomic_write(path) as file:
            joblib.dump(self, file)

    @classmethod
    def load(cls, path: FilePath, *, mmap: bool = True) -> Self:
        """Open a saved index, which can still grow. Like any joblib file, it must be trusted.

        With ``mmap`` the fingerprints stay on disk, and are read as they are needed.
        """
        index = joblib.load(os.path.expanduser(path), mmap_mode="r" if mmap else None)
        if not isinstance(index, cls):
            raise ValueError(f"{path} holds a {type(index).__name__}, not a FingerprintIndex.")
        return index

    def _pack_items(self, X: Any) -> tuple[np.ndarray, int]:
        if self.encoder is not None:
            return pack_fingerprints(self.encoder.transform(X), "the encoder's output")
        reject_frames(X, self)
        return pack_fingerprints(X, "X")

    def _check_width(self, n_bits: int) -> None:
        if self.n_bits not in (None, n_bits):
            raise ValueError(
                f"X has {n_bits} bits and the index has {self.n_bits}. "
                "Compute all fingerprints with the same fitted steps."
            )


def _scan_blocks(
    queries: np.ndarray,
    parts: list[tuple[np.ndarray, np.ndarray, int]],
    k: int,
    hamming_bits: int | None,
) -> _Matches:
    query_sizes, thresholds = count_set_bits(queries), np.full((len(queries), 1), -1.0)
    candidates: list[_Matches] = []
    for words, sizes, start in parts:
        intersections = count_common_bits(queries, np.asarray(words))
        if hamming_bits:
            similarity = 1 - (query_sizes[:, None] + sizes - 2 * intersections) / hamming_bits
        else:
            similarity = compute_jaccard_from_counts(intersections, query_sizes, sizes)
        if not candidates and len(words) > k:
            thresholds = np.nextafter(np.partition(similarity, -k, axis=1)[:, [-k]], -1)
        candidates.append(_select_matches_above(similarity, thresholds, start))
        if sum(values.shape[1] for values, _ in candidates) >= k:
            candidates = [_merge_top_matches(candidates, k)]
            thresholds = candidates[0][0][:, -1:]
    return _merge_top_matches(candidates, k)


def _select_matches_above(similarity: np.ndarray, thresholds: np.ndarray, start: int) -> _Matches:
    """Each query's similarities over ``thresholds``, and their rows, padded with -1."""
    query, row = np.divmod(np.flatnonzero(similarity > thresholds), similarity.shape[1])
    rank = np.arange(len(query)) - np.searchsorted(query, query)
    values = np.full((len(similarity), rank.max(initial=0) + 1), -1.0)
    rows = np.zeros(values.shape, np.int64)
    values[query, rank], rows[query, rank] = similarity[query, row], start + row
    return values, rows


def _merge_top_matches(matches: list[_Matches], k: int) -> _Matches:
    values, rows = map(np.hstack, zip(*matches))
    order = np.argsort(-values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)
