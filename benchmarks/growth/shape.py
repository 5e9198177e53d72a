"""What a module of shapes gives to the benchmark."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Shape(NamedTuple):
    name: str
    unit: str  # of its size
    usual_size: int
    write: Callable[[Path, int], None]  # fills an empty folder with inputs of that size
    commands: list[str]  # hapwec's arguments; outputs are named out.*
