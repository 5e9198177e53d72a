"""Small tables, for programs and for people."""

from collections.abc import Iterable
from pathlib import Path

from xopen import xopen

from hapwec_cli.formats.vcf.header import to_bytes


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Tab-separated, and compressed if the name says so."""
    with xopen(path, "wb", threads=0) as file:
        file.writelines(to_bytes("\t".join(map(str, row)) + "\n") for row in rows)


def printable(text: str) -> str:
    """A user's name with nothing in it that a terminal would obey or an encoder refuse."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def readable(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def percent(part: float, whole: float, digits: int = 1) -> str:
    return f"{part / whole:.{digits}%}" if whole else "-"


def aligned(rows: Iterable[Iterable[object]]) -> list[str]:
    """Lines with the first column to the left and the others to the right."""
    cells = [list(map(readable, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]
