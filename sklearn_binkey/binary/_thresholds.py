"""Median thresholds for binarization."""

import numpy as np

from .._core.parallel import split_range
from ._sampling import sample_indices

_MEDIAN_ROWS = 2048


def sample_median_rows[T](X: T) -> T:
    """The rows of X to take medians over: all of them, or a fixed random subset."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)  # type: ignore[arg-type]
    return select_rows(X, sample_median_indices(n_rows))


def sample_median_indices(n_rows: int, sample_size: int = _MEDIAN_ROWS) -> np.ndarray:
    """All the indices if there are at most 2,048, and otherwise a fixed random sample."""
    max_count = n_rows if n_rows <= _MEDIAN_ROWS else sample_size
    return sample_indices(n_rows, max_count, np.random.RandomState(0))


def select_rows[T](X: T, rows: np.ndarray) -> T:
    return [X[row] for row in rows] if isinstance(X, list) else X[rows]  # type: ignore[index, return-value]


def binarize(values: np.ndarray, medians: np.ndarray) -> np.ndarray:
    """1 where a value is above its column's median, and 0 elsewhere."""
    return (values > medians).view(np.uint8)


def compute_column_medians(values: np.ndarray) -> np.ndarray:
    """``np.median(values, axis=0)``, several times as fast: NumPy's sort of rows is vectorized."""
    n_rows, n_columns = values.shape
    medians = np.empty(n_columns, np.result_type(values, np.float32))
    for part in split_range(n_columns, max(16, 2**16 // n_rows)):
        # Transposing a copy avoids strides that map all the rows to one set of the cache.
        columns = values[:, part].astype(medians.dtype).T.copy()
        columns.sort(axis=1)
        medians[part] = (columns[:, (n_rows - 1) // 2] + columns[:, n_rows // 2]) / 2
    return medians


def move_center(center: np.ndarray, target: np.ndarray, n_recordings: int) -> np.ndarray:
    """``center`` moved toward ``target``, and only a little if that is from a few recordings."""
    return (center + (target - center) * n_recordings**2 / (n_recordings**2 + 100)).astype(
        center.dtype
    )
