"""Decorators that compile kernels with numba, and their cache on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from .. import __version__
from .compiler import HelperCompiler, KernelCompiler

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _compute_source_digest() -> bytes:
    """A digest of every module that compiles code. numba checks only a kernel's own file."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        if b"jit import" in (source := path.read_bytes()) or b"numba" in source:
            digest.update(source)
    return digest.digest()


class _CacheFile(IndexDataCacheFile):
    def _load_index(self) -> dict[object, str]:
        try:
            return super()._load_index()
        except Exception:  # another release's index may name types that no longer exist
            return {}


class _KernelCache(FunctionCache):
    """A cache that is stale after any upgrade, and whose failures only cost a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFile(
            self._cache_path, self._impl.filename_base, _compute_source_digest()
        )

    def load_overload(self, sig: object, target_context: BaseContext) -> object:
        # The base class also imports all of numba's compiler, which machine code does not need.
        rtsys.initialize(target_context)
        with suppress(Exception):  # a truncated file raises any of pickle's errors
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``function`` at its first call, to run without the GIL."""
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    # With a read-only install and home there is no cache directory, and each process compiles.
    with suppress(RuntimeError):
        compiled._cache = _KernelCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, as a part of each of them.

    It counts no references, so it can neither allocate an array nor return one.
    """
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(pipeline_class=HelperCompiler, **options)(function)
