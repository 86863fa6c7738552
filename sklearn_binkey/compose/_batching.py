"""Running the leading steps of a pipeline on batches, so that frames never accumulate."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
lazy import pandas as pd

from .._core.base import RaggedInputMixin
from .._core.parallel import get_progress_label, stack_blocks, uses_threads
from .._core.types import TableLike
from ..audio._errors import Failure, RecordingError, combine_failures, remap_error_indices
from ..audio._executor import BATCH_SIZE, Batch, map_recordings
from ..audio._recording import Recording, get_speaker
from ..binary._checks import to_dense
from ..frames._base import AudioAnalyzerMixin
from ._parts import get_model_parts, get_row_independence

_PROBE_SIZE = 4


def is_table(X: object) -> bool:
    return len(getattr(X, "shape", ())) == 2


def count_batchable_steps(pipeline: Pipeline, items: Sequence[object]) -> int:
    """The number of leading steps that map each recording to one row independently, or 0.

    A step is trusted by its ``rows_are_independent`` tag. An untagged step that takes frames is
    tested on a few items. An untagged step that takes a table gets the whole table.
    """
    steps = [step for _, step in pipeline.steps]
    count, has_table = 0, False
    for index, step in enumerate(steps):
        if step is None or step == "passthrough":
            continue
        is_independent, returns_table = _get_chain_tags(step)
        if has_table or not hasattr(step, "transform"):
            returns_table = True
        elif is_independent is not False and returns_table is None:
            is_consistent, returns_table = _probe_step(steps[:index], step, items)
            is_independent = is_independent or is_consistent
        if not is_independent:
            break
        has_table = bool(returns_table)
        count = index + 1 if has_table else count
    return count


def reads_audio(step: BaseEstimator) -> bool:
    """Whether X holds recordings, and not, for example, a table for a ``ColumnTransformer``."""
    parts = get_model_parts(step)
    return (
        isinstance(parts.steps[0], RaggedInputMixin | AudioAnalyzerMixin)
        and parts.analyzer is not None
    )


def _get_chain_tags(step: BaseEstimator) -> tuple[bool | None, bool | None]:
    """Whether rows are independent, and whether the output is a table. None is undeclared."""
    parts = get_model_parts(step)
    if parts.depends_on_batch:
        return False, False
    if any(get_row_independence(member) is None for member in parts.steps):
        return None, None
    return True, getattr(parts.predictor, "returns_table", None)


def _probe_step(
    earlier: list[BaseEstimator], step: BaseEstimator, items: Sequence[object]
) -> tuple[bool, bool]:
    """`_get_chain_tags`, from comparing a few items' outputs alone and together."""
    X = items[:_PROBE_SIZE]
    try:
        for transformer in earlier:
            X = X if transformer in (None, "passthrough") else transformer.transform(X)
        alone = [_get_rows(step.transform(X[i : i + 1]))[0] for i in range(len(X))]
        together = step.transform(X)
    except RecordingError:
        return False, False  # the unbatched call reports all the bad items
    return all(map(_is_close, alone, _get_rows(together))), is_table(together)


def _get_rows(X: Sequence[object]) -> Sequence[object]:
    return list(np.asarray(to_dense(X))) if is_table(X) else X


def _is_close(left: object, right: object) -> bool:
    a, b = np.asarray(to_dense(left)), np.asarray(to_dense(right))
    if a.shape == b.shape and a.dtype.kind == "f":
        return np.allclose(a, b, rtol=1e-4, atol=1e-6)
    return np.array_equal(a, b)


def map_pipeline[T](
    function: Callable[[list[Recording]], T],
    pipeline: Pipeline,
    items: Sequence[object],
    *,
    indices: Sequence[int] | None = None,
    use_cache: bool = True,
    batch_size: int = BATCH_SIZE,
) -> Iterator[Batch[T]]:
    """`map_recordings` with the ``n_jobs`` and ``verbose`` of the pipeline's front end."""
    analyzer = get_model_parts(pipeline).analyzer
    assert analyzer is not None
    return map_recordings(
        function,
        items,
        indices=indices,
        use_cache=use_cache,
        n_jobs=analyzer.get_batch_options()[0],
        progress=get_progress_label(analyzer),
        # Worker processes receive the fitted steps with every batch.
        batch_size=batch_size if uses_threads() else 8 * batch_size,
    )


def strip_for_workers(named_step: tuple[str, Any]) -> tuple[str, Any]:
    """The step without its training rows, which worker processes would receive with every batch."""
    name, step = named_step
    if uses_threads() or not hasattr(step, "training_set_"):
        return named_step
    return name, copy(step).drop_training_data()


def split_by_speaker(pipeline: Pipeline, items: Sequence[object]) -> list[list[int]]:
    """Batches of whole speakers, if the first step needs those and the others take single rows."""
    first, *others = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
    needs_speakers = get_row_independence(first) is False and getattr(
        first, "speakers_are_independent", False
    )
    if not (needs_speakers and all(map(get_row_independence, others))):
        return []
    rows_by_speaker: dict[object, list[int]] = {}
    for row, item in enumerate(items):
        rows_by_speaker.setdefault(
            object() if (name := get_speaker(item)) is None else name, []
        ).append(row)
    batches: list[list[int]] = [[]]
    for rows in rows_by_speaker.values():
        if len(batches[-1]) >= 4 * BATCH_SIZE:
            batches.append([])
        batches[-1] += rows
    return batches


def call_on_groups(
    function: Callable[[list[object]], TableLike],
    items: Sequence[object],
    groups: list[list[int]],
    index: pd.Index | None,
) -> np.ndarray:
    """``function`` of each group of items, joined in the order of the items."""
    blocks = []
    failures: list[Failure] = []
    for rows in groups:
        try:
            blocks.append(function([items[row] for row in rows]))
        except RecordingError as error:
            failures += remap_error_indices(error, rows).failures
    if failures:
        raise combine_failures(failures)
    joined = _safe_indexing(
        concatenate_rows(iter(blocks), len(items), None), np.argsort(np.concatenate(groups))
    )
    return (
        joined.set_axis(range(len(items)) if index is None else index)
        if hasattr(joined, "iloc")
        else joined
    )


def take_leading_rows(X: np.ndarray, n_rows: int, index: pd.Index | None) -> np.ndarray:
    """The first rows of a table or a list. ``index`` labels the rows of a pandas table."""
    rows: Any = X[:n_rows]
    return rows.set_axis(index) if hasattr(rows, "iloc") and index is not None else rows


def concatenate_rows(blocks: Iterator[TableLike], n_rows: int, index: pd.Index | None) -> TableLike:
    """Join arrays, sparse matrices or data frames. ``index`` labels the rows of a pandas one."""
    first = next(blocks)
    blocks = chain([first], blocks)
    if sparse.issparse(first):
        return sparse.vstack(list(blocks))
    if hasattr(first, "iloc"):
        table = pd.concat(blocks, ignore_index=True)
        return table if index is None else table.set_axis(index)
    if hasattr(first, "vstack"):  # polars
        return reduce(type(first).vstack, blocks)  # type: ignore[union-attr]
    if isinstance(first, np.ndarray):
        return stack_blocks(map(np.asarray, blocks), n_rows)
    return list(chain.from_iterable(blocks))  # type: ignore[arg-type]
