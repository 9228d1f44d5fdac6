"""Compile a kernel once per version of its sources."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def jitable(function: Function) -> Function:
    """Mark a helper of a kernel. It stays plain Python, and compiles when a kernel calls it."""
    register_jitable(error_model="numpy")(function)
    return function


def compile_kernel(entry: Callable[..., Any], sources: Path) -> Callable[..., Any]:
    """Compile the jitable `entry`, cached on disk until a Python file in the folder `sources` changes."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources.glob("*.py")))).hexdigest()

    # Numba's cache misses edits to helpers in other files, but it does key on a closure's values.
    def kernel(*arguments: Any) -> Any:
        digest  # noqa: B018
        return entry(*arguments)

    kernel.__qualname__ = f"{entry.__module__}.{entry.__name__}"
    try:
        compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True)(kernel)
    except RuntimeError:  # No folder for the cache is writable.
        compiled = numba.njit(nogil=True)(kernel)
    return compiled
