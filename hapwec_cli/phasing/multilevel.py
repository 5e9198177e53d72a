"""Multilevel NuWeC: solve small groups of columns, collapse each to one column, and repeat."""

import numpy as np

from hapwec_cli.completion.haplotypes import orient_columns
from hapwec_cli.completion.weights import weights_by_quality
from hapwec_cli.phasing.levels import Level, Links, collapse, find_links, find_root, number_groups
from hapwec_cli.runtime.kernels import kernel, widen

WINDOW = 16
_LARGEST_WINDOW = 64
_QUALITIES = 61
_TYPICAL_QUALITIES = np.append([0, 0, 0], np.ones(_QUALITIES - 3, int))


def solve_multilevel(level: Level, learn: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sign of each column on the first haplotype, and the number of its connected component.

    Without `learn` the weights are fixed, so that components do not affect each other.
    """
    signs = np.ones(level.column_count, np.int8)
    groups = np.arange(level.column_count, dtype=np.int32)
    while len(level.columns):
        roots = np.arange(level.column_count, dtype=np.int32)
        _group_columns(
            find_links(level), roots, np.ones(len(roots), np.int32), np.zeros(len(roots))
        )
        windows, count = number_groups(roots)
        solved = _solve_windows(level, windows, count, learn)
        signs *= solved[groups]
        groups = windows[groups]
        level = collapse(level, windows, solved, count)
    return signs, groups


def _solve_windows(level: Level, windows: np.ndarray, count: int, learn: bool) -> np.ndarray:
    errors = (1 - np.abs(level.leans * level.holds)).astype(np.float32) / 2
    qualities = np.minimum(0.5 - 10 * np.log10(errors), _QUALITIES - 1).astype(np.uint8)
    histogram = np.bincount(qualities, minlength=_QUALITIES) if learn else _TYPICAL_QUALITIES
    members = np.argsort(windows, kind="stable")
    member_starts = np.append(0, np.cumsum(np.bincount(windows, minlength=count)))
    place_in_window = np.empty(len(windows), np.int32)
    place_in_window[members] = np.arange(len(windows)) - member_starts[windows[members]]
    size = len(qualities)
    starts, rows = np.zeros(count + 1, np.int64), np.empty(size, np.int32)
    columns, alleles, sorted_qualities = (
        np.empty(size, np.int32),
        np.empty(size, np.int8),
        np.empty(size, np.uint8),
    )
    contrast = np.ones(len(windows))
    _split_by_window(
        level, qualities, windows, place_in_window, starts, rows, columns, alleles, sorted_qualities
    )
    _orient_windows(
        starts,
        rows,
        columns,
        alleles,
        sorted_qualities,
        weights_by_quality(histogram),
        member_starts,
        np.empty(size + 1, np.int64),
        contrast,
    )
    signs = np.empty(len(windows), np.int8)
    signs[members] = np.where(contrast < 0, -1, 1)
    return signs


@kernel
def _group_columns(
    links: Links, parents: np.ndarray, sizes: np.ndarray, refused: np.ndarray
) -> None:
    """Join along the strongest links until windows are full, and leave each column's root.

    A group that was refused a strong link takes no much weaker one: the next level will see more.
    Lone columns then join a full window, so that a hub does not need a level for every few.
    """
    for only_lone in range(2):
        for link in range(len(links.odds)):
            one = find_root(parents, widen(links.first[link]))
            other = find_root(parents, widen(links.second[link]))
            strength, size = abs(links.odds[link]), sizes[one] + sizes[other]
            if one == other or (only_lone and sizes[one] > 1 and sizes[other] > 1):
                continue
            best_refused = refused[one] if refused[one] > refused[other] else refused[other]
            if size > (_LARGEST_WINDOW if only_lone else WINDOW):
                refused[one] = strength if refused[one] == 0 else refused[one]
                refused[other] = strength if refused[other] == 0 else refused[other]
            elif only_lone or 2 * strength >= best_refused:
                parents[other], sizes[one], refused[one] = one, size, best_refused
    for column in range(len(parents)):
        parents[column] = find_root(parents, column)


@kernel
def _split_by_window(
    level: Level,
    qualities: np.ndarray,
    windows: np.ndarray,
    place_in_window: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    alleles: np.ndarray,
    sorted_qualities: np.ndarray,
) -> None:
    """A counting sort of the entries by window, which keeps each row's together."""
    for index in range(len(level.columns)):
        starts[windows[level.columns[index]]] += 1
    for window in range(1, len(starts)):
        starts[window] += starts[window - 1]
    row = len(level.row_starts) - 2
    for back in range(len(level.columns)):
        index = len(level.columns) - 1 - back
        row -= index < level.row_starts[row]
        column = level.columns[index]
        starts[windows[column]] -= 1
        at = starts[windows[column]]
        rows[at], columns[at], sorted_qualities[at] = row, place_in_window[column], qualities[index]
        alleles[at] = 1 if level.leans[index] > 0 else -1


@kernel
def _orient_windows(
    starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    alleles: np.ndarray,
    qualities: np.ndarray,
    weights: np.ndarray,
    member_starts: np.ndarray,
    row_starts: np.ndarray,
    contrast: np.ndarray,
) -> None:
    for window in range(len(starts) - 1):
        start, end = starts[window], starts[window + 1]
        size = count = 0
        for index in range(start, end):
            continues = index > start and rows[index - 1] == rows[index]
            if continues or (index + 1 < end and rows[index + 1] == rows[index]):
                if not continues:
                    row_starts[count], count = size, count + 1
                # Moved to the front of the arrays, without the rows that link nothing here.
                columns[size], alleles[size], qualities[size] = (
                    columns[index],
                    alleles[index],
                    qualities[index],
                )
                size += 1
        if count:
            row_starts[count] = size
            first, last = member_starts[window], member_starts[window + 1]
            orient_columns(
                row_starts[: count + 1],
                columns,
                alleles,
                qualities,
                weights,
                last - first,
                contrast[first:last],
            )
