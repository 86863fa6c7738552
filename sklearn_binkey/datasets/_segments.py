"""A table's start, end and channel columns, checked against the audio files."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from ..audio._decode import AudioInfo, read_audio_info
from ..audio._errors import AudioError
from ..audio._recording import Recording
from ._numbers import infer_decimal_mark, parse_time

type RowErrors = dict[str, list[Hashable]]  # the rows of each error message
type TimeUnit = Literal["seconds", "milliseconds", "samples"]
# An end may be this far past the end of its file, as annotations are rounded and codecs pad.
_MAX_OVERRUN_SECONDS, _MAX_OVERRUN_FRACTION = 0.5, 0.1


def parse_segments(
    frame: pd.DataFrame, decimal: str | None, unit: TimeUnit, errors: RowErrors
) -> None:
    """Convert the columns to numbers in place, and add the bad rows to ``errors``."""
    roles = [role for role in ("start", "end") if role in frame]
    if not roles and "channel" not in frame:
        return
    infos = _read_infos(frame)
    decimal = decimal or infer_decimal_mark([cell for role in roles for cell in frame[role]])
    per_second = {"seconds": 1, "milliseconds": 1000, "samples": infos["rate"].to_numpy()}[unit]
    for role in roles:
        times = [parse_time(cell, decimal) for cell in frame[role]]
        errors[f"The {role} is not a time in {unit}, with {decimal!r} as the decimal mark,"] = [
            f"{row} ({cell})"
            for (row, cell), time in zip(frame[role].items(), times)
            if time is None
        ]
        frame[role] = np.array(times, float) / per_second
    if roles:
        _check_times(frame, infos, errors)
    if "channel" in frame:
        _parse_channels(frame, infos["n_channels"].to_numpy(), errors)


def _read_infos(frame: pd.DataFrame) -> pd.DataFrame:
    """Each row's `AudioInfo`, or NaN for an unreadable file, which the front end reports."""
    infos: dict[str, tuple[float | None, ...]] = dict.fromkeys(frame["path"], (np.nan,) * 3)
    for path in infos:
        with suppress(AudioError):
            infos[path] = read_audio_info(Recording(path))
    return pd.DataFrame(
        [infos[path] for path in frame["path"]], columns=AudioInfo._fields, dtype=float
    )


def _check_times(frame: pd.DataFrame, infos: pd.DataFrame, errors: RowErrors) -> None:
    start = frame["start"].fillna(0).to_numpy() if "start" in frame else np.zeros(len(frame))
    end = frame["end"].to_numpy() if "end" in frame else np.full(len(frame), np.nan)
    errors["The end is not after the start"] = frame.index[end <= start].tolist()
    seconds = infos["seconds"].to_numpy()
    overrun = np.maximum(_MAX_OVERRUN_SECONDS, _MAX_OVERRUN_FRACTION * (end - start))
    is_outside = (start >= seconds) | (end > seconds + overrun)
    message = (
        'The segment is outside its file (if times are not in seconds, pass time_unit="samples" or '
        '"milliseconds"; to ignore them, pass columns={"start": None, "end": None})'
    )
    errors[message] = [
        f"{row} (a file of {length:.2f} s)"
        for row, length in zip(frame.index[is_outside], seconds[is_outside])
    ]


def parse_channel_cells(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's channel (NaN if empty, -1 if unknown), and whether it was written as a number."""
    names = {"": np.nan, "left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}
    cells = column.str.casefold().str.replace(r"[.,]0+\Z", "", regex=True).tolist()
    channels = np.array([int(c) if c.isdecimal() else names.get(c, -1) for c in cells], float)
    return channels, np.array([cell.isdecimal() for cell in cells], bool)


def _parse_channels(frame: pd.DataFrame, n_channels: np.ndarray, errors: RowErrors) -> None:
    channels, is_number = parse_channel_cells(frame["channel"])
    # Tables count from 0 or from 1. A mono file has no other channel, whatever its number.
    is_mono = (n_channels == 1) & (channels <= 1)
    is_counted = is_number & (n_channels > 1)
    if (is_counted & (channels == n_channels)).any() and not (is_number & (channels == 0)).any():
        channels[is_number] -= 1
    elif is_counted.any() and not (is_number & (channels == 0)).any():
        message = (
            "No channel is 0, so they may count from 0 or from 1 (write left and right, or pass "
            'columns={"channel": None} to mix them down)'
        )
        errors[message] = frame.index[is_counted].tolist()
    is_invalid = (channels < 0) | (~is_mono & (channels >= n_channels))
    errors[
        'The file has no such channel (to ignore the column, pass columns={"channel": None})'
    ] = [f"{row} ({cell})" for row, cell in frame["channel"][is_invalid].items()]
    frame["channel"] = pd.array(np.where(is_mono | is_invalid, np.nan, channels), "Int64")
