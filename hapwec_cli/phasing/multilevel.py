"""Multilevel NuWeC: solve small groups of columns, collapse each to one column, and repeat."""

import numpy as np

from hapwec_cli.completion.weights import NOISE_BY_QUALITY, weights_by_quality
from hapwec_cli.completion.windows import Windows, orient_windows
from hapwec_cli.model.matrix import MAX_QUALITY
from hapwec_cli.model.union_find import find_root
from hapwec_cli.phasing.levels import Level, Links, collapse, find_links, number_groups
from hapwec_cli.runtime.kernels import kernel, widen

WINDOW = 16  # columns; the cost of a window grows faster than its width
_LARGEST_WINDOW = 64  # with the lone columns that join it last
_WEAKEST_SHARE = 0.5  # of a link that a group was refused, which another link must reach
_COIN_TOSS = 3  # the phred quality of an even chance, below which no entry lies
_EVEN_HISTOGRAM = (np.arange(MAX_QUALITY + 1) >= _COIN_TOSS).astype(int)


def solve_multilevel(level: Level, learn: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sign of each column on the first haplotype, and the number of its connected component.

    Without `learn` the weights are fixed, so that components do not affect each other.
    """
    signs = np.ones(level.column_count, np.int8)
    groups = np.arange(level.column_count, dtype=np.int32)
    while len(level.columns):
        window_of, count = _group_columns(find_links(level), level.column_count)
        members = np.argsort(window_of, kind="stable")
        turns = np.empty(level.column_count, np.int8)
        turns[members] = orient_windows(_cut_into_windows(level, window_of, members, learn))
        signs *= turns[groups]
        groups = window_of[groups]
        level = collapse(level, window_of, turns, count)
    return signs, groups


def entry_qualities(errors: np.ndarray) -> np.ndarray:
    """Chances of error as whole phred scores."""
    return np.minimum(0.5 - 10 * np.log10(errors, dtype=np.float32), MAX_QUALITY).astype(np.uint8)


def squared_weights(qualities: np.ndarray, learn: bool) -> np.ndarray:
    """NuWeC's W² for each quality, fitted to those that occur or, without `learn`, to all."""
    histogram = np.bincount(qualities, minlength=MAX_QUALITY + 1) if learn else _EVEN_HISTOGRAM
    return weights_by_quality(histogram) ** 2


def _group_columns(links: Links, count: int) -> tuple[np.ndarray, int]:
    """The window of each column, and the number of windows."""
    roots = np.arange(count, dtype=np.int32)
    _join_columns(links, roots, np.ones(count, np.int32), np.zeros(count))
    return number_groups(roots)


def _cut_into_windows(
    level: Level, window_of: np.ndarray, members: np.ndarray, learn: bool
) -> Windows:
    """`members` lists the columns window by window."""
    column_starts = np.append(0, np.cumsum(np.bincount(window_of)))
    numbers = np.empty(level.column_count, np.uint32)
    numbers[members] = np.arange(level.column_count) - column_starts[window_of[members]]
    entry_starts = np.zeros(len(column_starts), np.int64)
    rows, order = np.empty(len(level.columns), np.uint32), np.empty(len(level.columns), np.int64)
    size = _sort_by_window(level, window_of, entry_starts, rows, order)
    order = order[:size]

    qualities = entry_qualities((1 - np.abs(level.leans * level.holds)) / 2)
    kept_qualities = qualities.take(order)
    return Windows(
        entry_starts,
        column_starts,
        rows[:size],
        numbers.take(level.columns.take(order)),
        np.copysign(1.0, level.leans.take(order)),
        squared_weights(qualities, learn).take(kept_qualities),
        NOISE_BY_QUALITY.take(kept_qualities),
    )


@kernel
def _join_columns(
    links: Links, parents: np.ndarray, sizes: np.ndarray, refused: np.ndarray
) -> None:
    """Join along the strongest links until windows are full, and leave each column's root.

    A group that was refused a strong link takes no much weaker one: the next level will see more.
    Lone columns then join a full window, so that a hub does not need a level for every few.
    """
    for only_lone in range(2):
        most_columns = _LARGEST_WINDOW if only_lone else WINDOW
        for link in range(len(links.odds)):
            one = find_root(parents, widen(links.first[link]))
            other = find_root(parents, widen(links.second[link]))
            if one == other or (only_lone and sizes[one] > 1 and sizes[other] > 1):
                continue
            strength = abs(links.odds[link])
            best_refused = refused[one] if refused[one] > refused[other] else refused[other]
            if sizes[one] + sizes[other] > most_columns:
                for root in (one, other):
                    if refused[root] == 0:  # links come strongest first
                        refused[root] = strength
            elif only_lone or strength >= _WEAKEST_SHARE * best_refused:
                parents[other] = one
                sizes[one] += sizes[other]
                refused[one] = best_refused
    for column in range(len(parents)):
        parents[column] = find_root(parents, column)


@kernel
def _sort_by_window(
    level: Level, window_of: np.ndarray, starts: np.ndarray, rows: np.ndarray, order: np.ndarray
) -> int:
    """List the level's entries in `order` window by window, each row's together.

    An entry that is its row's only one in a window links nothing there, and is left out.
    `rows` numbers the others' rows within each window. Returns how many entries are listed.
    """
    for entry in range(len(level.columns)):
        starts[window_of[level.columns[entry]]] += 1
    for window in range(1, len(starts)):
        starts[window] += starts[window - 1]
    for row in range(len(level.row_starts) - 2, -1, -1):
        for entry in range(level.row_starts[row + 1] - 1, level.row_starts[row] - 1, -1):
            window = window_of[level.columns[entry]]
            starts[window] -= 1
            rows[starts[window]] = row
            order[starts[window]] = entry

    size = 0
    for window in range(len(starts) - 1):
        first, end = starts[window], starts[window + 1]
        starts[window] = size
        row_number = 0
        while first < end:
            row_end = first + 1
            while row_end < end and rows[row_end] == rows[first]:
                row_end += 1
            if row_end - first > 1:
                for index in range(first, row_end):
                    rows[size] = row_number
                    order[size] = order[index]
                    size += 1
                row_number += 1
            first = row_end
    starts[len(starts) - 1] = size
    return size
