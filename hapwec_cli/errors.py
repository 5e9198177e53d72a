"""The one exception that stands for bad input rather than a bug."""

from collections.abc import Iterator
from numbers import Integral


class HapwecError(Exception):
    """One line that names the file, the cause and what to do next."""


def with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """An exception, then the one that was being handled when it was raised, and so on."""
    while error is not None:
        yield error
        error = error.__context__


def require_range(name: str, value: int, lowest: int, highest: int) -> None:
    """For a Python caller, the check that click makes of an option."""
    if not isinstance(value, Integral) or not lowest <= value <= highest:
        raise HapwecError(f"{name} is {value!r}; give a whole number from {lowest} to {highest}")
