"""The two decorators that all compiled code goes through."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types

from hapwec_cli.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call from Python, release the GIL, and keep the machine code on disk."""
    dispatcher = njit(**_OPTIONS, _nrt=True)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """A piece of a kernel: not callable from Python, and it neither makes nor returns arrays.

    It has no Python wrapper, which halves compile time, and counts no references, which
    would otherwise cost an atomic operation per array argument per call.
    """
    dispatcher = njit(**_OPTIONS, _nrt=False, no_cpython_wrapper=True, forceinline=True)(function)
    template_for = dispatcher.get_call_template
    # Left alone, numba compiles a fresh copy for each constant that it sees passed.
    dispatcher.get_call_template = lambda args, kws: template_for(
        [types.unliteral(arg) for arg in args], kws
    )
    return cast(Function, dispatcher)
