"""Decoding with libsndfile, for the files whose length it knows exactly."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

import numpy as np
import soundfile

from ._recording import ENCODINGS, Recording
from ._stream import (
    BLOCK_VALUES,
    END,
    AudioStream,
    check_complete,
    check_limits,
    make_damage_error,
    slice_blocks,
)

_MAX_TRAILING_BYTES = 1024  # after the declared end of a file, such as an ID3v1 tag
# Programs that write to a pipe declare about 2 or 4 GiB.
_PLACEHOLDER_SIZES = range(2**31 - 2**24, 2**31 + 2**16), range(2**32 - 2**24, 2**32 + 2**16)
# Lines of libsndfile's log of the header.
_DECLARED_SIZE = re.compile(
    r"^ *(?:RIFF|RIFX|FORM|riff|Riff size|Data Size) *: (\d+)", re.MULTILINE
)
_OVERSTATED_SIZE = re.compile(
    r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)


def open_with_libsndfile(
    file: BinaryIO, recording: Recording, stack: ExitStack
) -> AudioStream | None:
    """The stream, or None if libsndfile does not know the format or the true length."""
    options = {}
    if recording.encoding is not None:
        options = {"format": "RAW", "subtype": ENCODINGS[recording.encoding], "endian": "LITTLE"}
        options |= {"samplerate": round(recording.rate or 0), "channels": 1}  # type: ignore[dict-item]
        check_limits(recording.rate or 0, 1, 0)
    try:  # libsndfile closes a descriptor that it rejects, so it gets its own
        source = file if isinstance(file, io.BytesIO) else os.dup(file.fileno())
        sound = stack.enter_context(soundfile.SoundFile(source, **options))
    except soundfile.LibsndfileError:
        return None
    # In MP3 and Ogg, libsndfile estimates the length, or stops after the first of joined streams.
    if sound.format in ("MP3", "OGG") or sound.subtype.startswith("MPEG") or sound.frames == END:
        return None
    seconds = sound.frames / sound.samplerate
    check_limits(
        sound.samplerate, sound.channels, 0 if recording.end else seconds - (recording.start or 0)
    )
    if not _is_length_exact(sound, file):
        return None
    return AudioStream(
        sound.samplerate, sound.channels, seconds, sound.seekable(), partial(_iter_blocks, sound)
    )


def _is_length_exact(sound: soundfile.SoundFile, file: BinaryIO) -> bool:
    """False if audio follows the declared end. An error if much declared audio is missing."""
    size = (
        len(file.getbuffer()) if isinstance(file, io.BytesIO) else os.fstat(file.fileno()).st_size
    )
    if sound.format == "FLAC":
        try:
            sound.seek(max(sound.frames - 1, 0))
            sound.read(1)
        except soundfile.LibsndfileError:
            return False
        return size - file.tell() <= _MAX_TRAILING_BYTES
    log = sound.extra_info
    if overstated := _OVERSTATED_SIZE.search(log):
        declared, found = map(int, overstated.groups())
        if not any(declared in sizes for sizes in _PLACEHOLDER_SIZES):
            seconds = sound.frames / sound.samplerate
            check_complete(seconds, seconds * declared / max(found, 1))
        return True
    if not sound.frames and size > _MAX_TRAILING_BYTES:
        return False
    declared_size = _DECLARED_SIZE.search(log)
    return declared_size is None or size - int(declared_size[1]) <= _MAX_TRAILING_BYTES


def _iter_blocks(sound: soundfile.SoundFile, first: int, last: int) -> Iterator[np.ndarray]:
    last = min(last, sound.frames)
    if first >= last:
        return
    start = first if sound.seekable() else 0
    try:
        if sound.seekable():
            sound.seek(start)
        yield from slice_blocks(_read_blocks(sound, start, last), first - start, last - start)
    except soundfile.LibsndfileError as error:
        raise make_damage_error(error.error_string.rstrip(".")) from None


def _read_blocks(sound: soundfile.SoundFile, position: int, last: int) -> Iterator[np.ndarray]:
    step = BLOCK_VALUES // sound.channels
    # NumPy converts 16-bit samples several times as fast as libsndfile, to the same values.
    dtype = "int16" if sound.subtype == "PCM_16" else "float32"
    while position < last:
        block = sound.read(min(step, last - position), dtype, always_2d=True)
        if not len(block):
            check_complete(position / sound.samplerate, sound.frames / sound.samplerate)
            return
        position += len(block)
        yield block * np.float32(2**-15) if dtype == "int16" else block
