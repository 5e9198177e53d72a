"""Running a kernel as Python, under NUMBA_DISABLE_JIT=1, to debug it or measure its coverage.

Compiled code computes integers in 64 bits, wraps around in silence, and reads a record's fields
as attributes. numpy does none of that, so a kernel gets its arrays in a form that does.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        named = {name: _as_compiled(value) for name, value in named.items()}
        with np.errstate(all="ignore"):
            return _as_python(function(*map(_as_compiled, arguments), **named))

    return run


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return _as_compiled(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value._row if isinstance(value, _Row) else np.asarray(value))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class _Row:
    __slots__ = ("_row",)
    _row: np.void

    def __init__(self, row: np.void) -> None:
        object.__setattr__(self, "_row", row)

    def __getitem__(self, field: str) -> Any:
        return _as_compiled(self._row[field])

    def __setitem__(self, field: str, value: Any) -> None:
        self._row[field] = np.asarray(value).astype(self._row[field].dtype)

    __getattr__ = __getitem__
    __setattr__ = __setitem__


def _as_compiled(value: Any) -> Any:
    if isinstance(value, np.integer) and value.itemsize < 8:
        return np.int64(value)
    if isinstance(value, np.void):
        return _Row(value)
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    return _each(_as_compiled, value) if isinstance(value, tuple) else value


def _as_python(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(np.ndarray)
    if isinstance(value, np.generic):
        return value.item()
    return _each(_as_python, value) if isinstance(value, tuple) else value


def _each(convert: Callable[[Any], Any], values: tuple[Any, ...]) -> tuple[Any, ...]:
    return getattr(values, "_make", tuple)(map(convert, values))
