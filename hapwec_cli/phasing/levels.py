"""The read matrix with groups of columns collapsed into one, and the links between its columns.

Evidence is held as a lean: P(+1) - P(-1). Leans multiply along a chain of uncertain steps.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

SUREST = 1 - 1e-6  # no lean is firmer, so that two can always be combined
PHRED_PER_NAT = 10 / math.log(10)
_FLUSH_EVERY = 32  # factors that a product can take without leaving the range of a float
_UNSET = -1
_SCRAMBLERS = 0x2545F491, 0x4F6CDD1D  # odd, with mixed bits, to spread pairs over a table

# What the rows say of one link so far. The products save taking a logarithm for each row.
_TALLY = np.dtype([("if_same", np.float64), ("if_opposite", np.float64), ("factors", np.int64)])


class Level(NamedTuple):
    """Rows of two or more entries. `holds` is the lean that an entry and the one before it in its
    row come from the same haplotype."""

    row_starts: np.ndarray
    columns: np.ndarray
    leans: np.ndarray
    holds: np.ndarray
    column_count: int


class Links(NamedTuple):
    """Pairs of columns that are neighbours in some row, with the phred odds that they agree."""

    first: np.ndarray
    second: np.ndarray
    odds: np.ndarray


def first_level(matrix: ReadMatrix, leans: np.ndarray, holds: np.ndarray) -> Level:
    """The matrix row by row, without the entries whose lean is 0."""
    level = _empty_level(len(matrix.rows), len(leans), len(matrix.columns))
    _sort_by_row(matrix.entries, leans, holds, level)
    every = np.arange(level.column_count, dtype=np.int32)
    return collapse(level, every, np.ones(len(every), np.int8), len(every))


def collapse(level: Level, groups: np.ndarray, signs: np.ndarray, count: int) -> Level:
    """Make each group one column, in which a row's entry sums its evidence, turned by `signs`.

    A row that contradicts a sum which is already as sure as can be may have switched. It is cut
    there, so that the groups before hear how it began, and those after how it ends.
    """
    out = _empty_level(len(level.columns) // 2, len(level.columns), count)
    rows = _collapse(level, groups, signs, np.full(count, -1), out)
    size = out.row_starts[rows]
    return Level(
        out.row_starts[: rows + 1], out.columns[:size], out.leans[:size], out.holds[:size], count
    )


def find_links(level: Level) -> Links:
    """Strongest first."""
    size = len(level.columns)
    links = Links(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))
    table = np.full(2 << size.bit_length(), _UNSET, np.int32)  # at most half is ever used
    latest = np.full(level.column_count, _UNSET, np.int32)
    count = _sum_links(level, table, latest, np.empty(size, _TALLY), links)
    order = np.argsort(-np.abs(links.odds[:count]), kind="stable")
    return Links(links.first[order], links.second[order], links.odds[order])


def number_groups(roots: np.ndarray) -> tuple[np.ndarray, int]:
    """Number groups from 0, in the order of their roots."""
    numbers = np.cumsum(roots == np.arange(len(roots)), dtype=np.int32)
    return numbers[roots] - 1, int(numbers[-1])


@helper
def combine(one: float, other: float) -> float:
    """The lean from two independent pieces of evidence."""
    return (one + other) / (1 + one * other)


def _empty_level(rows: int, size: int, column_count: int) -> Level:
    return Level(
        np.zeros(rows + 1, np.int64),
        np.empty(size, np.int32),
        np.empty(size),
        np.empty(size),
        column_count,
    )


@kernel
def _sort_by_row(entries: np.ndarray, leans: np.ndarray, holds: np.ndarray, out: Level) -> None:
    """A counting sort. Each row is filled from its end, which leaves `row_starts` at its start."""
    for index in range(len(entries)):
        out.row_starts[entries[index].row] += 1
    for row in range(1, len(out.row_starts)):
        out.row_starts[row] += out.row_starts[row - 1]
    for index in range(len(entries) - 1, -1, -1):
        out.row_starts[entries[index].row] -= 1
        slot = out.row_starts[entries[index].row]
        out.columns[slot] = entries[index].column
        out.leans[slot] = leans[index]
        out.holds[slot] = holds[index]


@kernel
def _collapse(
    level: Level, groups: np.ndarray, signs: np.ndarray, slots: np.ndarray, out: Level
) -> int:
    """`slots` has each group's latest entry in `out`. Returns the number of rows."""
    rows = size = 0
    for row in range(len(level.row_starts) - 1):
        row_start = size
        hold = 1.0  # since the row's last entry that said anything
        for index in range(level.row_starts[row], level.row_starts[row + 1]):
            column = level.columns[index]
            lean = level.leans[index] * signs[column]
            hold *= level.holds[index]
            if lean == 0:
                continue
            group = groups[column]
            slot = slots[group]
            seen = row_start <= slot < size and out.columns[slot] == group
            if seen and abs(out.leans[slot]) == SUREST and out.leans[slot] * lean < 0:
                lean = combine(out.leans[slot] * hold, lean)
                rows, size = _end_row(out, rows, size)
                row_start, seen = size, False
            if seen:
                # After a doubtful join, such as a Hi-C contact, an entry says less.
                both = combine(out.leans[slot], lean * hold)
                out.leans[slot] = both if abs(both) < SUREST else math.copysign(SUREST, both)
            else:
                slots[group] = size
                out.columns[size] = group
                out.leans[size] = lean
                out.holds[size] = hold if size > row_start else 1.0
                size += 1
            hold = 1.0
        rows, size = _end_row(out, rows, size)
    return rows


@helper
def _end_row(out: Level, rows: int, size: int) -> tuple[int, int]:
    """The new counts of rows and entries. A row of one entry links nothing, and is dropped."""
    if size - out.row_starts[rows] < 2:
        return rows, out.row_starts[rows]
    out.row_starts[rows + 1] = size
    return rows + 1, size


@kernel
def _sum_links(
    level: Level, table: np.ndarray, latest: np.ndarray, tallies: np.ndarray, links: Links
) -> int:
    """Returns the number of links. `table` hashes pairs of columns to their links, and `latest`
    has the last link from each column, which spares most look-ups."""
    count = 0
    for row in range(len(level.row_starts) - 1):
        for index in range(level.row_starts[row] + 1, level.row_starts[row + 1]):
            first, second = widen(level.columns[index - 1]), widen(level.columns[index])
            if first > second:
                first, second = second, first
            if latest[first] == _UNSET or links.second[latest[first]] != second:
                slot = _find_slot(table, links, first, second)
                if table[slot] == _UNSET:
                    table[slot] = count
                    links.first[count], links.second[count] = first, second
                    links.odds[count] = 0.0
                    _clear(tallies[count])
                    count += 1
                latest[first] = table[slot]
            tally = tallies[latest[first]]
            agreement = level.leans[index - 1] * level.leans[index] * level.holds[index]
            tally.if_same *= 1 + agreement
            tally.if_opposite *= 1 - agreement
            tally.factors += 1
            if tally.factors == _FLUSH_EVERY:
                links.odds[latest[first]] += _phred_odds(tally)
                _clear(tally)
    for link in range(count):
        links.odds[link] += _phred_odds(tallies[link])
    return count


@helper
def _find_slot(table: np.ndarray, links: Links, first: int, second: int) -> int:
    """Where the table has this pair's link, or else the free slot for it."""
    mask = len(table) - 1
    slot = (first * _SCRAMBLERS[0] + second * _SCRAMBLERS[1]) & mask
    while table[slot] != _UNSET:
        if links.first[table[slot]] == first and links.second[table[slot]] == second:
            break
        slot = (slot + 1) & mask
    return slot


@helper
def _phred_odds(tally: Row) -> float:
    return PHRED_PER_NAT * math.log(tally.if_same / tally.if_opposite)


@helper
def _clear(tally: Row) -> None:
    tally.if_same = tally.if_opposite = 1.0
    tally.factors = 0
