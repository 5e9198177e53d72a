"""A digest of all that a kernel's machine code depends on in our sources, and of nothing else.

numba freezes each global that a kernel names, so the digest follows those names: to helpers,
constants and tables, in whatever module. Editing other code, or a comment, recompiles nothing.
"""

import hashlib
import inspect
from collections.abc import Iterator
from enum import EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_known: dict[FunctionType, str] = {}


def fingerprint(function: Any) -> str:
    return _fingerprint(function, ())


def _fingerprint(function: FunctionType, callers: tuple[FunctionType, ...]) -> str:
    if function in callers:
        return function.__qualname__
    if function not in _known:
        codes = list(_with_inner(function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        values = [function.__globals__[name] for name in names if name in function.__globals__]
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        described = _describe((*values, function.__defaults__), names, (*callers, function))
        whole = function.__module__, function.__qualname__, list(map(_content, codes)), described
        _known[function] = hashlib.sha256(repr(whole).encode()).hexdigest()
    return _known[function]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _content(code: CodeType) -> tuple[object, ...]:
    constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    return code.co_code, code.co_names, code.co_varnames, constants


def _describe(value: Any, names: list[str], callers: tuple[FunctionType, ...]) -> object:
    """`names` are those that the code uses, which may be attributes of a module or a class."""
    if isinstance(value, np.ndarray | np.floating) and value.dtype == np.float64:
        # The last bits of numpy's powers and logarithms differ from one processor to the next.
        fractions, exponents = np.frexp(np.atleast_1d(value))
        return _describe((fractions.astype(np.float32), exponents), names, callers)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", ())
        return fields, [_describe(item, names, callers) for item in value]
    if isinstance(value, EnumType):
        return value.__module__, repr(value.__members__)
    if isinstance(value, type) and issubclass(value, tuple):
        return value, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
    if isinstance(value, ModuleType):
        if not value.__name__.startswith("hapwec_cli"):
            return value.__name__
        members = tuple(vars(value)[name] for name in names if name in vars(value))
        return _describe(members, names, callers)
    if callable(value) and hasattr(value, "__qualname__"):
        plain = inspect.unwrap(value)
        if isinstance(plain, FunctionType) and not plain.__module__.startswith(("numba", "numpy")):
            liberties = getattr(value, "targetoptions", {}).get("fastmath", ())
            return " ".join([_fingerprint(plain, callers), *sorted(liberties)])
        return value.__qualname__
    return repr(value)
