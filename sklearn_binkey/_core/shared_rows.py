"""Repeated work on the rows of one array, which a Dask cluster receives only once."""

from collections.abc import Callable
from functools import partial

import numpy as np
from joblib.parallel import get_active_backend

from .parallel import count_workers, run_tasks


class SharedRows:
    """Interleaved shards, one per worker, so that any leading rows are spread over all of them."""

    def __init__(self, rows: np.ndarray, n_jobs: int | None) -> None:
        self._n_jobs, n_shards = n_jobs, count_workers(n_jobs)
        self._shards = [rows[first::n_shards] for first in range(n_shards)]
        self._client = getattr(get_active_backend()[0], "client", None) if n_shards > 1 else None
        if self._client is not None:
            # Unlike scattered data, a task's result is restored when its worker is lost.
            self._shards = self._client.map(np.ascontiguousarray, self._shards, pure=False)

    def map_rows(
        self, function: Callable[..., np.ndarray], n_rows: int, *arguments: object
    ) -> np.ndarray:
        """``function(rows[:n_rows], *arguments)``, which must treat each row on its own."""
        n_shards = len(self._shards)
        sizes = [len(range(first, n_rows, n_shards)) for first in range(n_shards)]
        call = partial(_call_on_leading_rows, function, arguments)
        if self._client is None:
            tasks = [(shard[:size], size) for shard, size in zip(self._shards, sizes)]
            blocks = list(run_tasks(call, tasks, self._n_jobs))
        else:
            futures = self._client.map(call, self._shards, sizes, pure=False)
            # A worker that waits inside a task must free its thread for these tasks.
            with get_active_backend()[0].retrieval_context():
                blocks = self._client.gather(futures)
        joined = np.empty((n_rows, *blocks[0].shape[1:]), blocks[0].dtype)
        for first, block in enumerate(blocks):
            joined[first::n_shards] = block
        return joined


def _call_on_leading_rows(
    function: Callable[..., np.ndarray],
    arguments: tuple[object, ...],
    shard: np.ndarray,
    n_rows: int,
) -> np.ndarray:
    return function(np.ascontiguousarray(shard[:n_rows]), *arguments)
