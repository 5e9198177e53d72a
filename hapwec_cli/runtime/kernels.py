"""The decorators that all compiled code goes through."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import register_jitable

from hapwec_cli.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Row = Any  # one record of a structured array, whose fields kernels reach as attributes
# numba's `int` keeps a narrow type narrow, and each type costs a compilation.
widen = cast(Callable[[Any], int], np.int64)
_compile = partial(cast(Any, njit), nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Function) -> Function:
    """Compile on first call from Python, release the GIL, and keep the machine code on disk."""
    dispatcher: Any = _compile(_nrt=True)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """A piece of a kernel: not callable from Python, and it neither makes nor returns arrays.

    It has no Python wrapper, which halves compile time, and counts no references, which
    would otherwise cost an atomic operation per array argument per call. It is always inlined.
    """
    dispatcher: Any = _compile(_nrt=False, no_cpython_wrapper=True, forceinline=True)(function)
    template_for = dispatcher.get_call_template
    # Left alone, numba compiles a fresh copy for each constant that it sees passed.
    dispatcher.get_call_template = lambda args, kws: template_for(
        [types.unliteral(arg) for arg in args], kws
    )
    return cast(Function, dispatcher)


def formula(function: Function) -> Function:
    """Arithmetic that Python calls as it stands, on whole arrays, and that kernels inline."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))
