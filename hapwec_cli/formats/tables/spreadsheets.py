"""Tables as people, spreadsheets, R and PLINK save them: a header, then a row per line."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from statistics import median_high
from typing import NoReturn

import clevercsv
import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import text_lines

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", ".", "-", "--", "?", "./.", ".|."}
LARGEST = 1e15
_DELIMITERS = "\t;, "
_TOP_ROWS, _TOP_CELLS, _TOP_CHARACTERS = 30, 30, 5000  # the corner of a table that shows its layout
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!
_FORMULA = re.compile(r"[=+\-@]")


class Sheet:
    """Read once, row by row. Each row has a cell for each name in `header`."""

    def __init__(self, path: FilePath) -> None:
        self.name = display_name(path)
        self._line = 0
        lines = self._lines(path)
        top = list(islice(lines, _TOP_ROWS))
        self.delimiter = _delimiter([line for _, line in top if not _is_comment(line)])
        records = self._records(chain(top, lines))
        first = list(islice(records, _TOP_ROWS))
        self._margin = min((_filled(cells)[0] for _, cells in first), default=0)
        first = [(line, cells) for line, cells in first if self._holds_values(cells)]
        rows = [cells[self._margin :] for _, cells in first]
        if all(_is_comment(cells[0]) for cells in rows):
            raise HapwecError(
                f"{self.name}: holds no table; expected a header and rows,"
                " with commas, semicolons, tabs or spaces between the cells"
            )
        start, header = _find_header(rows, row_names=self.delimiter.isspace())
        self.header = [tidy(cell) for cell in header[: _filled(header)[-1] + 1]]
        self._body = chain(first[start + 1 :], records)

    def __iter__(self) -> Iterator[list[str]]:
        width, empty = len(self.header), True
        for line, cells in self._body:
            self._line = line
            if self._holds_values(cells) and not _is_comment(cells[self._margin]):
                cells = cells[self._margin :]
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    self.refuse("the cells do not line up with the header; name every column")
                empty = False
                yield cells[:width]
        if empty:
            raise HapwecError(f"{self.name}: has a header but no values")

    def refuse(self, problem: str) -> NoReturn:
        raise HapwecError(f"{self.name}, line {self._line}: {problem}")

    @staticmethod
    def _lines(path: FilePath) -> Iterator[tuple[int, str]]:
        """With their numbers. Of a run of comments, only the last can be the header."""
        comment = []
        for number, line in enumerate(text_lines(path), 1):
            if _is_comment(line):
                comment = [(number, line)]
            elif line.strip():
                yield from [*comment, (number, line)]
                comment = []

    def _records(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        def texts() -> Iterator[str]:
            for number, line in lines:
                self._line = number
                if _is_comment(line):
                    line = line.replace('"', "")
                yield " ".join(line.split()) if self.delimiter == " " else line

        try:
            for cells in csv.reader(texts(), delimiter=self.delimiter, skipinitialspace=True):
                if any(map(str.strip, cells)):
                    yield self._line, cells
        except csv.Error as error:
            self.refuse(f"{error}; is a quotation mark left open?")

    def _holds_values(self, cells: list[str]) -> bool:
        """Titles and notes have nothing beyond their first cell."""
        return any(map(str.strip, islice(cells, self._margin + 1, None)))


def _delimiter(lines: list[str]) -> str:
    """Wide lines are cut at the commonest mark, so that they keep equal numbers of cells."""
    lines = [re.sub(" +", " ", line[:_TOP_CHARACTERS]).strip(" \n") for line in lines]
    mark = max(_DELIMITERS, key=lambda mark: sum(line.count(mark) for line in lines))
    corner = "".join(mark.join(line.split(mark)[:_TOP_CELLS]) + "\n" for line in lines)
    dialect = clevercsv.Detector().detect(
        corner, delimiters=list(_DELIMITERS), method="consistency"
    )
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _find_header(rows: list[list[str]], row_names: bool) -> tuple[int, list[str]]:
    """The header's number and cells. With `row_names` it may lack the first, as R writes it."""
    widths = {at: _filled(row)[-1] + 1 for at, row in enumerate(rows) if not _is_comment(row[0])}
    width = median_high(widths.values())
    full = next(at for at in widths if widths[at] >= width)  # narrower rows above it are titles
    if full == 0:
        return full, rows[full]
    above = rows[full - 1]
    has_values = any(_NUMBER.fullmatch(cell) or cell.lower() in MISSING for cell in rows[full][1:])
    if _is_comment(above[0]):
        above = [cell for cell in [above[0].lstrip("# "), *above[1:]] if cell]
        is_header = has_values and len(above) == len(rows[full])
        return (full - 1, above) if is_header else (full, rows[full])
    if not has_values:
        return full, rows[full]
    return full - 1, [""] * (row_names and len(above) == width - 1) + above


def _filled(cells: list[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip()]


def _is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text))


def tidy(cell: str) -> str:
    return " ".join(cell.split())


def refuse_repeats(source: str, kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise HapwecError(f"{source}: {count} {kind}s are named {name!r}; keep one")


class Numbers:
    """Reads the cells of one table, which must agree on their decimal mark."""

    def __init__(self, source: str, delimiter: str) -> None:
        self._source, self._delimiter = source, delimiter
        self._marked: dict[str, str] = {}  # for each mark, a cell that has it
        self._sure = False  # that the mark is not a thousands separator
        self._parse = lru_cache(maxsize=2**16)(self._noted)  # genotypes repeat a few spellings

    def _noted(self, cell: str) -> float:
        if math.isfinite(value := parse_number(cell)):
            for mark in ".,":
                if mark in cell:
                    self._marked.setdefault(mark, cell)
                    self._sure |= not _THOUSANDS.fullmatch(_plain(cell))
        return value

    def read(self, cells: list[str], rows: str | list[str], columns: str | list[str]) -> np.ndarray:
        """The cells of one row, or of one column; the other names are a list."""
        values = np.fromiter(map(self._parse, cells), float, len(cells))
        for at in np.flatnonzero(np.isinf(values))[:1]:
            row, column = (name if isinstance(name, str) else name[at] for name in (rows, columns))
            raise HapwecError(
                f"{self._source}, row {row!r}, column {column!r}: {cells[at][:40]!r} is"
                f" not a number; write a plain one below {LARGEST:.0e}, or NA if it is missing"
            )
        return values

    def check_marks(self) -> None:
        """Once all cells are read. Beside semicolons, a point often marks thousands."""
        for mark in ",." if self._delimiter == ";" else ",":
            if mark in self._marked and (len(self._marked) > 1 or not self._sure):
                raise HapwecError(
                    f"{self._source}: the {mark!r} in {self._marked[mark]!r} may mark"
                    " decimals or thousands; save with commas between the cells, a decimal point"
                    " and no thousands separator"
                )


def parse_number(cell: str) -> float:
    """NaN if missing, and infinite if not a number."""
    cell = _plain(cell)
    if cell.lower() in MISSING:
        return math.nan
    if len(cell) > 400 or not _NUMBER.fullmatch(cell):
        return math.inf
    value = float(cell.replace(",", "."))
    return value if abs(value) <= LARGEST else math.inf


def _plain(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")


def write_sheet(path: FilePath, rows: Iterable[Iterable[str | float]]) -> None:
    """TSV in which no name can be taken for a formula by a spreadsheet."""

    def spell(cell: str | float) -> str:
        if not isinstance(cell, str):
            return "NA" if math.isnan(cell) else f"{cell:.12g}"
        return f"'{cell}" if _FORMULA.match(cell) else cell

    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
            map(spell, row) for row in rows
        )
