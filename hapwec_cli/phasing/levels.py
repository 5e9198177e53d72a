"""The read matrix with groups of columns collapsed into one, and the links between its columns.

Evidence is held as a lean: P(+1) - P(-1). Leans multiply along a chain of uncertain steps.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.runtime.kernels import helper, kernel, widen

SUREST = 1 - 1e-6
PHRED_PER_NAT = 10 / math.log(10)
_FLUSH_EVERY = 32  # factors that a product can take without leaving the range of a float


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
    """Make each group one column, in which a row's entry sums its evidence, turned by `signs`."""
    out = _empty_level(len(level.row_starts) - 1, len(level.columns), count)
    rows = _collapse(level, groups, signs, np.full(count, -1), out)
    size = out.row_starts[rows]
    return Level(
        out.row_starts[: rows + 1], out.columns[:size], out.leans[:size], out.holds[:size], count
    )


def find_links(level: Level) -> Links:
    """Strongest first."""
    size = len(level.columns)
    links = Links(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))
    table, recent = (
        np.full(2 << size.bit_length(), -1, np.int32),
        np.full(level.column_count, -1, np.int32),
    )
    count = _sum_links(level, table, recent, np.empty((size, 3)), links)
    order = np.argsort(-np.abs(links.odds[:count]), kind="stable")
    return Links(links.first[order], links.second[order], links.odds[order])


def number_groups(roots: np.ndarray) -> tuple[np.ndarray, int]:
    """Number groups from 0, in the order of their roots."""
    numbers = np.cumsum(roots == np.arange(len(roots)), dtype=np.int32)
    return numbers[roots] - 1, int(numbers[-1])


@helper
def find_root(parents: np.ndarray, column: int) -> int:
    while parents[column] != column:
        parents[column] = parents[parents[column]]
        column = widen(parents[column])
    return column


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
    ends = out.row_starts
    for index in range(len(entries)):
        ends[entries[index].row] += 1
    for row in range(1, len(ends)):
        ends[row] += ends[row - 1]
    for back in range(len(entries)):
        index = len(entries) - 1 - back
        ends[entries[index].row] -= 1
        at = ends[entries[index].row]
        out.columns[at], out.leans[at], out.holds[at] = (
            entries[index].column,
            leans[index],
            holds[index],
        )


@kernel
def _collapse(
    level: Level, groups: np.ndarray, signs: np.ndarray, slots: np.ndarray, out: Level
) -> int:
    rows = size = 0
    for row in range(len(level.row_starts) - 1):
        start, hold = size, 1.0
        for index in range(level.row_starts[row], level.row_starts[row + 1]):
            column = level.columns[index]
            group, lean = groups[column], level.leans[index] * signs[column]
            hold *= level.holds[index]
            if lean == 0:
                continue
            slot = slots[group]
            if start <= slot < size and out.columns[slot] == group:
                # After a doubtful hold, such as a Hi-C contact, an entry says less.
                lean = combine(out.leans[slot], lean * hold)
                out.leans[slot] = SUREST if lean > SUREST else -SUREST if lean < -SUREST else lean
            else:
                slots[group] = size
                out.columns[size], out.leans[size], out.holds[size] = (
                    group,
                    lean,
                    hold if size > start else 1.0,
                )
                size += 1
            hold = 1.0
        if size - start < 2:
            size = start
        else:
            rows += 1
            out.row_starts[rows] = size
    return rows


@kernel
def _sum_links(
    level: Level, table: np.ndarray, recent: np.ndarray, products: np.ndarray, links: Links
) -> int:
    """`table` hashes pairs to links, `recent` spares most look-ups, and products most logs."""
    count, mask = 0, len(table) - 1
    for row in range(len(level.row_starts) - 1):
        for index in range(level.row_starts[row] + 1, level.row_starts[row + 1]):
            first, second = widen(level.columns[index - 1]), widen(level.columns[index])
            if first > second:
                first, second = second, first
            link = widen(recent[first])
            if link < 0 or links.second[link] != second:
                slot = ((first << 32 | second) * 0x2545F4914F6CDD1D >> 32) & mask
                while table[slot] >= 0 and (
                    links.first[table[slot]] != first or links.second[table[slot]] != second
                ):
                    slot = (slot + 1) & mask
                if table[slot] < 0:
                    links.first[count], links.second[count], links.odds[count] = first, second, 0.0
                    products[count, 0], products[count, 1], products[count, 2] = 1.0, 1.0, 0.0
                    table[slot], count = count, count + 1
                link = widen(table[slot])
                recent[first] = link
            agreement = level.leans[index - 1] * level.leans[index] * level.holds[index]
            products[link, 0] *= 1 + agreement
            products[link, 1] *= 1 - agreement
            products[link, 2] += 1
            if products[link, 2] == _FLUSH_EVERY:
                links.odds[link] += PHRED_PER_NAT * math.log(products[link, 0] / products[link, 1])
                products[link, 0], products[link, 1], products[link, 2] = 1.0, 1.0, 0.0
    for link in range(count):
        links.odds[link] += PHRED_PER_NAT * math.log(products[link, 0] / products[link, 1])
    return count
