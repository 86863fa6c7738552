"""A corpus from a table of labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._core.types import FilePath
from .._core.validation import check_choice, format_truncated_list
from ._annotations import expand_regions
from ._bunch import make_bunch, merge_spellings, normalize_name
from ._cells import InvalidCell, Rows, find_headers, iter_table_candidates
from ._numbers import MISSING_CELLS, infer_decimal_mark, parse_numbers, parse_time
from ._paths import PathResolver
from ._segments import RowErrors, TimeUnit, parse_channel_cells, parse_segments

# The names under which each column is looked for, in order.
_COLUMN_ALIASES = {
    "path": (
        "path",
        "file",
        "filename",
        "file name",
        "filepath",
        "file path",
        "audio filepath",
        "audio path",
        "audio file",
        "wav",
        "audio",
    ),
    "label": ("label", "emotion", "emo"),
    "speaker": ("speaker", "speaker id", "spk id", "spk", "spkr id", "actor", "actor id"),
    "start": (
        "start",
        "start time",
        "start (s)",
        "start s",
        "start sec",
        "start seconds",
        "begin",
        "begin time",
        "onset",
    ),
    "end": ("end", "end time", "end (s)", "end s", "end sec", "end seconds", "stop", "stop time"),
    "channel": ("channel",),
    "text": ("text", "transcript"),
}


def load_table(
    table: FilePath | pd.DataFrame,
    root: FilePath | None = None,
    *,
    targets: str | Sequence[str] | None = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | int | None = None,
    time_unit: TimeUnit = "seconds",
    encoding: str = "utf-8",
    decimal: Literal[".", ","] | None = None,
) -> Bunch:
    """The recordings that a table lists.

    It reads CSV, TSV, xlsx, Parquet, JSON lines, a ``DataFrame``, Label Studio's regions, and the
    annotations of Audacity and Praat. The table needs the column ``path``, in any letter case. It
    may have ``label``, ``speaker``, ``start``, ``end``, ``channel`` and ``text``; the manual lists
    their other names. Times are seconds, or ``[h:]mm:ss``. Labels and speakers stay text, and those
    that differ only in letter case or spacing are one, under their most common spelling. All bad
    rows are reported in one error.

    Parameters
    ----------
    table : path or DataFrame
    root : path, optional
        Where relative paths start. By default the table's directory or, for a ``DataFrame``, the
        current one.
    targets : str or list of str, optional
        Numeric columns to return as ``target``, a ``Series`` or a ``DataFrame``: ratings, or votes.
    columns : dict, optional
        Your names for the columns, as in ``{"path": "clip", "speaker": "agent"}``. A name of None
        ignores that column.
    sheet : str or int, optional
        The sheet of a workbook or the tier of a TextGrid, if more than one fits.
    time_unit : {"seconds", "milliseconds", "samples"}, default="seconds"
    encoding : str, default="utf-8"
    decimal : {".", ","}, optional
        The decimal mark of times. It is needed only where times such as ``1,234`` are ambiguous.

    Returns
    -------
    Bunch
        ``data``, ``target`` (None without labels), ``groups`` (None without speakers), and
        ``frame`` with all columns. Further columns that hold only numbers are numeric.
    """
    check_choice(decimal, "decimal", (None, ".", ","))
    check_choice(time_unit, "time_unit", ("seconds", "milliseconds", "samples"))
    for role in columns or {}:
        check_choice(role, "each key of columns", _COLUMN_ALIASES)
    names: dict[str, tuple[str, ...]] = _COLUMN_ALIASES | {
        role: () if name is None else (name,) for role, name in (columns or {}).items()
    }
    source = table if isinstance(table, pd.DataFrame) else Path(table).expanduser()
    base_directory = "." if isinstance(source, pd.DataFrame) else source.parent
    required = {"path", *(role for role, name in (columns or {}).items() if name is not None)}
    # A header with labels comes first: without them, a title or another sheet could pass for one.
    found, widest_row = _find_tables(source, encoding, sheet, names, {*required, "label"})
    if not found:
        found, widest_row = _find_tables(source, encoding, sheet, names, required)
    if not found:
        raise ValueError(
            f"No row names the columns that are needed: "
            f"{', '.join(sorted(names[role][0] for role in required))}. "
            f"The widest row is {widest_row[:12]}. "
            'Add a header, or give your own names, as in columns={"path": "clip", "label": "mood"}.'
        )
    if len(found) > 1 and all(len(header) == 1 for header, _ in found):
        found = found[:1]  # a single column is the same with any delimiter
    if len(found) > 1:
        raise ValueError(f'{len(found)} sheets have these columns. Choose one with sheet="name".')
    errors: RowErrors = {}
    frame = expand_regions(_build_frame(*found[0], names, errors))
    _resolve_paths(
        frame, Path(base_directory if root is None else root).expanduser().absolute(), errors
    )
    parse_segments(frame, decimal, time_unit, errors)
    target_names = [targets] if isinstance(targets, str) else list(targets or ())
    target_columns = _parse_numeric_columns(frame, target_names, decimal, errors)
    if "label" in frame and not target_names:
        errors["The label is empty"] = frame.index[frame["label"] == ""].tolist()
    _raise_row_errors(errors)
    if {"confidence", "speaker"} <= set(frame) and frame["path"].nunique() > 1:
        # In rows from predict_utterances, "channel 0" is another person in each recording.
        is_numbered = frame["speaker"].str.fullmatch(r"(channel|speaker) \d+")
        frame["speaker"] = frame["speaker"].mask(
            is_numbered, frame["speaker"] + " of " + frame["path"]
        )
    for role in {"label", "speaker"} & set(frame):
        frame[role] = merge_spellings(frame[role].tolist())
    corpus = make_bunch(frame.reset_index(drop=True))
    if target_names:
        corpus.target = corpus.frame[target_columns].set_axis(target_names, axis=1)
        corpus.target = corpus.target[targets if isinstance(targets, str) else target_names]
    return corpus


def _parse_numeric_columns(
    frame: pd.DataFrame, targets: list[str], decimal: str | None, errors: RowErrors
) -> list[str]:
    """Convert the columns without a role in place, and return the titles of ``targets``."""
    titles = {_normalize_header(title): title for title in frame}
    if unknown := [name for name in targets if _normalize_header(name) not in titles]:
        raise ValueError(f"targets has {unknown[0]!r}, which is none of the columns {list(frame)}.")
    target_titles = [titles[_normalize_header(name)] for name in targets]
    for index, title in enumerate(frame):
        cells, is_target = frame.iloc[:, index], title in target_titles
        if title in _COLUMN_ALIASES and not is_target:
            continue
        numbers = parse_numbers(cells, decimal, is_required=is_target)
        if is_target:
            is_invalid = numbers.isna()
            errors[f"The {title} is not a number"] = [
                f"{row} ({cell or 'empty'})" for row, cell in cells[is_invalid].items()
            ]
        if is_target or (numbers.notna() | cells.str.casefold().isin(MISSING_CELLS)).all():
            frame.isetitem(index, numbers)
    return target_titles


def _find_tables(
    source: Path | pd.DataFrame,
    encoding: str,
    sheet: str | int | None,
    names: Mapping[str, tuple[str, ...]],
    roles: set[str],
) -> tuple[list[tuple[list[str], Rows]], list[str]]:
    return find_headers(
        iter_table_candidates(source, encoding, sheet),
        lambda cells: roles <= set(_find_column_indices(cells, names)),
    )


def _normalize_header(name: str) -> str:
    return normalize_name(str(name).replace("_", " ")).replace(" ", "")


def _find_column_indices(
    header: list[str], names: Mapping[str, tuple[str, ...]]
) -> dict[str, list[int]]:
    """For each role, the columns that have the first of its names that any has."""
    keys = [_normalize_header(cell) for cell in header]
    return {
        role: [index for index, key in enumerate(keys) if key == present[0]]
        for role, spellings in names.items()
        if (
            present := [
                _normalize_header(name) for name in spellings if _normalize_header(name) in keys
            ]
        )
    }


def _build_frame(
    header: list[str], rows: Rows, names: Mapping[str, tuple[str, ...]], errors: RowErrors
) -> pd.DataFrame:
    """The cells as text, with the recognized columns renamed to their roles."""
    # A column that is named like a role that another column fills must be renamed.
    titles = [f"{title} (unused)" if title in _COLUMN_ALIASES else title for title in header]
    for role, indices in _find_column_indices(header, names).items():
        if len(indices) > 1:
            raise ValueError(f"Two columns are called {header[indices[0]]!r}. Rename one.")
        titles[indices[0]] = role
    width, kept, index, overlong_rows = len(header), [], [], []
    for name, cells in rows:
        if cells is None or any(cells[width:]):
            overlong_rows.append(name)
        elif any(cells) and cells != header:  # joined files repeat their header
            for column, title in enumerate(titles[: len(cells)]):
                if title in _COLUMN_ALIASES and isinstance(cells[column], InvalidCell):
                    errors.setdefault(f"The {title} has no value", []).append(
                        f"{name} ({cells[column]})"
                    )
                    cells[column] = cells[column] if title in ("path", "label") else ""
            kept.append((cells + [""] * width)[:width])
            index.append(name)
    errors["There are more cells than columns, or a quotation mark is not closed,"] = overlong_rows
    if not kept and not overlong_rows:
        raise ValueError("The table has a header but no rows.")
    frame = pd.DataFrame(kept, index, titles, dtype=object)
    used = [title == "path" or any(cells) for title, cells in frame.items()]
    return frame.loc[:, used].copy()


def _resolve_paths(frame: pd.DataFrame, root: Path, errors: RowErrors) -> None:
    resolver = PathResolver(root)
    files = {cell: resolver.find_files(cell) for cell in set(frame["path"])}
    errors[f"The file does not exist (relative paths start at root={str(root)!r})"] = [
        f"{row} ({cell})" for row, cell in frame["path"].items() if not files[cell]
    ]
    errors["Several files fit the name"] = [
        f"{row} ({format_truncated_list(files[cell], 2)})"
        for row, cell in frame["path"].items()
        if len(files[cell]) > 1
    ]
    frame["path"] = [(files[cell] or [cell])[0] for cell in frame["path"]]


def read_turns(table: FilePath | pd.DataFrame) -> pd.DataFrame:
    """A table with ``start``, ``end`` and ``speaker``, under any of their names."""
    source = table if isinstance(table, pd.DataFrame) else Path(table).expanduser()
    found, widest_row = _find_tables(
        source, "utf-8", None, _COLUMN_ALIASES, {"start", "end", "speaker"}
    )
    if len(found) != 1:
        raise ValueError(
            f"The turns need one table with start, end and speaker. "
            f"The widest row is {widest_row[:12]}."
        )
    errors: RowErrors = {}
    frame = _build_frame(*found[0], _COLUMN_ALIASES, errors).reindex(
        columns=["path", "start", "end", "speaker", "channel"], fill_value=""
    )
    decimal = infer_decimal_mark([*frame["start"], *frame["end"]])
    for role in ("start", "end"):
        frame[role] = np.array([parse_time(cell, decimal) for cell in frame[role]], float)
    channels, is_number = parse_channel_cells(frame["channel"])
    if channels[is_number].min(initial=2) == 1 and (channels > 1).any():  # counted from 1
        channels[is_number] -= 1
    frame["channel"] = np.where(channels < 0, np.nan, channels)  # such as "voice" or "chat"
    is_valid = (frame["start"] < frame["end"]) & (frame["speaker"] != "")
    errors["A turn needs a speaker, a start and a later end"] = frame.index[~is_valid].tolist()
    _raise_row_errors(errors)
    return frame.assign(speaker=merge_spellings(frame["speaker"].tolist()))


def _raise_row_errors(errors: RowErrors) -> None:
    if lines := [
        f"{message} in row {format_truncated_list(rows)}."
        for message, rows in errors.items()
        if rows
    ]:
        raise ValueError("\n".join([*lines, "Fix or remove those rows."]))
