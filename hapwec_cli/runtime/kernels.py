"""The decorators that all compiled code goes through.

There are three ways to run a kernel, with the same results: tuned and cached through
`numba_internals`, compiled by plain `njit` where that module does not fit the installed numba,
and as Python under NUMBA_DISABLE_JIT=1.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from hapwec_cli.errors import HapwecError
from hapwec_cli.runtime.interpreted import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])
Row = Any  # one record of a structured array, whose fields kernels reach as attributes
# numba's `int` keeps a narrow type narrow, and each type costs a compilation.
widen = cast(Callable[[Any], int], np.int64)
KERNELS: list[Any] = []  # of the modules imported so far
_njit = partial(cast(Any, numba.njit), nogil=True, error_model="numpy")
_INTERPRETING = cast(Any, numba.config).DISABLE_JIT

_internals: Any = None
with suppress(ImportError, AttributeError):
    _internals = import_module("hapwec_cli.runtime.numba_internals")
if not (_internals or _INTERPRETING):
    logging.getLogger(__name__).warning(
        f"numba {numba.__version__} is not the tested release, so every run compiles anew;"
        " install hapwec again with its dependencies"
    )


def portable_settings() -> dict[str, str]:
    """The environment in which a process compiles for a whole family of processors."""
    if not _internals:
        raise HapwecError(
            "compiled code cannot be kept with NUMBA_DISABLE_JIT set, or with this release of numba"
        )
    model, features = _internals.portable_processor()
    return {"NUMBA_CPU_NAME": model, "NUMBA_CPU_FEATURES": features}


def kernel(function: Function) -> Function:
    """Compile on first call from Python, release the GIL, and keep the machine code on disk."""
    if _INTERPRETING:
        return cast(Function, interpreted(function))
    KERNELS.append(_internals.cached_kernel(_njit, function) if _internals else _njit(function))
    return cast(Function, KERNELS[-1])


def helper(function: Function, **options: Any) -> Function:
    """A piece of a kernel, always inlined: not callable from Python, and it makes no arrays."""
    njit = partial(_njit, **options)
    return _internals.inlined_helper(njit, function) if _internals else njit(function)


def summing_helper(function: Function) -> Function:
    """A helper whose sums may be taken in any order, so that they are vectorised."""
    return helper(function, fastmath={"reassoc"})


def formula(function: Function) -> Function:
    """Arithmetic that Python calls as it stands, on whole arrays, and that kernels inline."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


def integer_loader(dtype: type) -> Callable[[np.ndarray, int], int]:
    """`load(data, offset)`: one unaligned little-endian integer out of bytes, widened to int64."""
    if _internals:
        return _internals.integer_loader(dtype)
    size = np.dtype(dtype).itemsize

    def load(data: np.ndarray, offset: int) -> int:
        value = widen(0)
        for index in range(size):
            value |= widen(data[widen(offset) + index]) << 8 * index
        return widen(dtype(value))

    return helper(load)


def _ignore(data: np.ndarray, offset: int) -> None:
    pass


# Start loading a byte into the processor's cache. It is only a hint, safe at any offset.
prefetch: Callable[[np.ndarray, int], None] = _internals.prefetch if _internals else helper(_ignore)


def external_function(library: str, name: str, result: type, arguments: int) -> Any:
    """A C function of integers and addresses for kernels to call, or None if they cannot."""
    with suppress(OSError, AttributeError):
        return _internals.external_function(library, name, result, arguments)
    return None
