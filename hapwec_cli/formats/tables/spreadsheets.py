"""CSV and TSV as people and spreadsheets save them: a header, then a named row per line."""

import csv
import io
import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from statistics import median
from typing import NoReturn

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.opening import display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces, whole_lines

log = logging.getLogger(__name__)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", ".", "-", "--", "?", "./.", ".|."}
LARGEST = 1e15
_MISSING_CODES = {-9, -99, -999, -9999}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA = re.compile(r"[=+\-@]")


def text_lines(path: FilePath) -> Iterator[str]:
    name = display_name(path)
    with ExitStack() as cleanup:
        for piece in whole_lines(read_pieces(rereadable(path, cleanup), name), name):
            try:
                text = piece.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise HapwecError(f"{name}: not UTF-8 text; save it as CSV UTF-8") from error
            yield from io.StringIO(text, newline=None)


class Sheet:
    """Read once, row by row. The first column names the rows, and is not among `columns`."""

    def __init__(self, path: FilePath) -> None:
        self.name = display_name(path)
        self.rows: list[str] = []  # the names of those read so far
        lines = text_lines(path)
        top = list(islice(lines, 30))
        filled = [line for line in top if line.strip()] or [""]
        self.delimiter = max("\t;,", key=lambda mark: median(mark in line for line in filled))
        self._reader = csv.reader(
            chain(top, lines), delimiter=self.delimiter, skipinitialspace=True
        )
        self._records = self._read_records()
        header = [" ".join(cell.split()) for cell in next(self._records, [])]
        if not header:
            raise HapwecError(
                f"{self.name}: holds no table; expected a header and rows,"
                " with commas, semicolons or tabs between the cells"
            )
        # The names come second in PLINK's files, and after an empty margin in a spreadsheet.
        margin = all(line.startswith(self.delimiter) for line in filled)
        self._first = int(margin or (header[0].lstrip("#"), header[1]) == ("FID", "IID"))
        self.corner = header[self._first]
        self._named = [at for at in range(self._first + 1, len(header)) if header[at]]
        self._unnamed = [at for at in range(self._first + 1, len(header)) if not header[at]]
        self._width = len(header)
        self.columns = [header[at] for at in self._named]
        self._refuse_repeats("column", self.columns)

    def _read_records(self) -> Iterator[list[str]]:
        """Titles, notes and blank lines have nothing beyond their first cell."""
        try:
            yield from (cells for cells in self._reader if any(map(str.strip, cells[1:])))
        except csv.Error as error:
            self.refuse(f"{error}; is a quotation mark left open?")

    def __iter__(self) -> Iterator[list[str]]:
        for cells in self._records:
            if cells[0].startswith("#"):
                continue
            spare = [*self._unnamed, *range(self._width, len(cells))]
            if len(cells) <= max(self._named, default=0) or any(
                cells[at].strip() for at in spare if at < len(cells)
            ):
                self.refuse("the cells do not line up with the header; name every column")
            self.rows.append(" ".join(cells[self._first].split()))
            if not self.rows[-1]:
                self.refuse("the first cell is empty; it should name the row")
            yield [cells[at] for at in self._named]
        if not self.rows or not self.columns:
            raise HapwecError(f"{self.name}: has a header but no values")
        self._refuse_repeats("row", self.rows)

    def refuse(self, problem: str) -> NoReturn:
        raise HapwecError(f"{self.name}, line {self._reader.line_num}: {problem}")

    def _refuse_repeats(self, kind: str, names: list[str]) -> None:
        for name, count in Counter(names).most_common(1):
            if count > 1:
                advice = "the first column must name each row once" if kind == "row" else "keep one"
                raise HapwecError(f"{self.name}: {count} {kind}s are named {name!r}; {advice}")


class Numbers:
    """Reads the cells of one table, which must agree on their decimal mark."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._marked: dict[str, str] = {}  # for each mark, a cell that has it
        self._sure = False  # that the mark is not a thousands separator
        self._negatives: set[float] = set()  # the first two
        self.parse = lru_cache(maxsize=2**16)(self._parse)  # genotypes repeat a few spellings

    def _parse(self, cell: str) -> float:
        """NaN if missing, and infinite if not a number."""
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if cell.lower() in MISSING:
            return math.nan
        if len(cell) > 400 or not _NUMBER.fullmatch(cell):
            return math.inf
        for mark in ".,":
            if mark in cell:
                self._marked.setdefault(mark, cell)
                self._sure |= not _THOUSANDS.fullmatch(cell)
        value = float(cell.replace(",", "."))
        if value < 0 and len(self._negatives) < 2:
            self._negatives.add(value)
        return value if abs(value) <= LARGEST else math.inf

    def row(self, cells: list[str], row: str, columns: list[str]) -> np.ndarray:
        values = np.fromiter(map(self.parse, cells), float, len(cells))
        for at in np.flatnonzero(np.isinf(values))[:1]:
            raise HapwecError(
                f"{self._sheet.name}, row {row!r}, column {columns[at]!r}: {cells[at][:40]!r} is"
                f" not a number; write a plain one below {LARGEST:.0e}, or NA if it is missing"
            )
        return values

    def check_whole(self) -> None:
        """Look for what only shows once all cells are read."""
        if len(self._negatives) == 1 and self._negatives <= _MISSING_CODES:
            log.warning(
                f"{self._sheet.name}: {min(self._negatives):g} is its only negative value and"
                " counts as a number; if it means missing, write NA"
            )
        # Where cells are separated by semicolons, a point often marks thousands.
        for mark in ",." if self._sheet.delimiter == ";" else ",":
            if mark in self._marked and (len(self._marked) > 1 or not self._sure):
                raise HapwecError(
                    f"{self._sheet.name}: the {mark!r} in {self._marked[mark]!r} may mark"
                    " decimals or thousands; save with commas between the cells, a decimal point"
                    " and no thousands separator"
                )


@dataclass(frozen=True)
class Measurements:
    source: str
    corner: str  # the header of the sample column
    samples: list[str]
    names: list[str]
    values: np.ndarray  # names by samples; NaN is missing


def read_measurements(path: FilePath, categories: bool = False) -> Measurements:
    """With `categories`, a column that holds no number becomes one 0/1 column per word."""
    sheet = Sheet(path)
    numbers, rows = Numbers(sheet), list(sheet)
    names, indicators = [], []
    numeric = list(range(len(sheet.columns)))
    for at, cells in enumerate(zip(*rows, strict=True) if categories else ()):
        parsed = np.array([numbers.parse(cell) for cell in cells])
        words = np.array([unicodedata.normalize("NFKC", c).strip(" .").casefold() for c in cells])
        if not np.isfinite(parsed).any() and any(map(str.isalpha, "".join(words))):
            numeric.remove(at)
            levels = np.unique(words[np.isinf(parsed)])
            if len(levels) > len(cells) / 2:
                raise HapwecError(
                    f"{sheet.name}, column {sheet.columns[at]!r}: holds neither numbers nor"
                    " categories that samples share; remove it"
                )
            log.info(f"{sheet.columns[at]} has {len(levels)} categories: {some_names(levels)}")
            names += [f"{sheet.columns[at]}={level}" for level in levels]
            indicators += [np.where(np.isnan(parsed), np.nan, words == level) for level in levels]
    columns = [sheet.columns[at] for at in numeric]
    values = [
        numbers.row([cells[at] for at in numeric], sample, columns)
        for sample, cells in zip(sheet.rows, rows, strict=True)
    ]
    numbers.check_whole()
    table = np.vstack([np.transpose(values), *indicators])
    return Measurements(sheet.name, sheet.corner, sheet.rows, columns + names, table)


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
