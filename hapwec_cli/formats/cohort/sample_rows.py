"""Tables with a row for each sample: plain ones, and the crosses that R/qtl reads."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import (
    Genotypes,
    marker_at,
    marker_named,
    refuse_too_many,
)
from hapwec_cli.formats.cohort.letters import NOT_LETTERS, count_letters, letters_of
from hapwec_cli.formats.cohort.measurements import SampleTable
from hapwec_cli.formats.cohort.missing_codes import CODES
from hapwec_cli.formats.tables.spreadsheets import (
    Numbers,
    Sheet,
    parse_number,
    refuse_repeats,
    tidy,
)

Rows = Iterator[list[str]]
_DESIGN = ("sex", "pgm")  # in a cross, these decide which genotypes the X chromosome can have
_MALE = ("m", "male", "1")


def read_table(sheet: Sheet) -> Genotypes:
    rows = iter(sheet)
    top = next(rows)
    refuse_repeats(sheet.name, "column", sheet.header)
    if not top[0].strip():
        return _read_cross(sheet, top, rows)
    key = int(sheet.header[:2] == ["FID", "IID"])
    leading, counts, alleles = _read_calls(sheet, chain([top], rows), key + 1, key)
    markers = list(map(marker_named, sheet.header[key + 1 :], alleles))
    return Genotypes(sheet.name, [tidy(cells[key]) for cells in leading], markers, counts)


def _read_cross(sheet: Sheet, chromosomes: list[str], rows: Rows) -> Genotypes:
    """Under the header come chromosomes and perhaps positions, left empty under the traits."""
    first = next(at for at, cell in enumerate(chromosomes) if cell.strip())
    names = sheet.header[first:]
    positions = np.full(len(names), np.nan)
    second = next(rows, None) or sheet.refuse("the first cell is empty; it should name a sample")
    if any(map(str.strip, second[:first])):
        rows = chain([second], rows)
    else:
        positions = Numbers(sheet.name, sheet.delimiter).read(second[first:], "positions", names)
    leading, counts, alleles = _read_calls(sheet, rows, first, named_by=0)
    markers = list(map(marker_at, names, chromosomes[first:], positions.tolist(), alleles))

    columns = {
        name: [tidy(row[at]) for row in leading] for at, name in enumerate(sheet.header[:first])
    }
    spelled = {name.lower(): name for name in columns}
    numbers = [str(number + 1) for number in range(len(leading))]
    samples = columns.pop(spelled["id"]) if "id" in spelled else numbers
    if "sex" in spelled:
        males = np.array([sex.lower() in _MALE for sex in columns[spelled["sex"]]])
        on_x = np.array([marker.chromosome.upper() == "X" for marker in markers])
        counts[np.outer(on_x, males) & (counts == 1)] = 2  # his one allele may be written as H
    design = [spelled[name] for name in _DESIGN if name in spelled]
    carried = SampleTable(sheet.name, samples, columns, sheet.delimiter, design=design)
    return Genotypes(sheet.name, samples, markers, counts, carried)


def _read_calls(
    sheet: Sheet, rows: Rows, first: int, named_by: int
) -> tuple[list[list[str]], np.ndarray, list[str]]:
    """Each row's cells before column `first`, the counts from there on, and what they count."""
    top, called = [], np.zeros(0)
    for cells in rows:  # up to the first call, which tells letters from numbers
        top.append(cells)
        values = np.array([parse_number(cell) for cell in cells[first:]])
        if len(called := values[~np.isnan(values)]):
            break
    if not top:
        raise HapwecError(f"{sheet.name}: has markers but no samples")
    rows = chain(top, rows)
    if np.isinf(called).sum() <= len(called) / 2:
        leading, counts = read_numbers(sheet, rows, first, named_by)
        return leading, counts, [""] * len(counts)
    leading, letters = [], []
    for cells in _within_limit(sheet, rows):
        leading.append(cells[:first])
        pairs = np.frombuffer(b"".join(map(letters_of, cells[first:])), np.uint8).reshape(-1, 2)
        for at in first + np.flatnonzero(pairs[:, 0] == NOT_LETTERS)[:1]:
            raise HapwecError(
                f"{sheet.name}, row {cells[named_by]!r}, column {sheet.header[at]!r}:"
                f" {cells[at][:40]!r} is not one or two letters like the other genotypes"
            )
        letters.append(pairs)
    return leading, *count_letters(np.stack(letters, axis=1), sheet.name, sheet.header[first:])


def read_numbers(
    sheet: Sheet, rows: Rows, first: int, named_by: int
) -> tuple[list[list[str]], np.ndarray]:
    """Each row's cells before column `first`, and the numbers from there on, markers by samples."""
    numbers, names = Numbers(sheet.name, sheet.delimiter), sheet.header[first:]
    leading, counts = [], []
    for cells in _within_limit(sheet, rows):
        leading.append(cells[:first])
        values = numbers.read(cells[first:], cells[named_by], names).astype(np.float32)
        counts.append(np.where(np.isin(values, CODES), np.nan, values))
    numbers.check_marks()
    return leading, np.stack(counts, axis=1)


def _within_limit(sheet: Sheet, rows: Rows) -> Rows:
    for number, cells in enumerate(rows, 1):
        refuse_too_many(sheet.name, number * len(cells))
        yield cells
