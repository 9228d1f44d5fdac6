"""Compile a kernel once per version of its sources."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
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
    event.register("numba:compile", _Notice(compiled))
    return compiled


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait when a kernel is not in the cache."""

    def __init__(self, kernel: object) -> None:
        self._kernel = kernel

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] is self._kernel:
            logging.getLogger(__name__).info(
                "Compiling, which takes up to half a minute the first time only…"
            )

    def on_end(self, compiling: Any) -> None:
        """Numba requires it, but the result speaks for itself."""
