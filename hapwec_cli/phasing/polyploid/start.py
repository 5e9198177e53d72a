"""NuWeC at the rank of the ploidy, window by window: each call as its neighbours correct it."""

import numpy as np

from hapwec_cli.completion.weights import NOISE_BY_QUALITY
from hapwec_cli.completion.windows import Effort, Windows, complete_windows
from hapwec_cli.model.matrix import NO_ENTRY, ReadMatrix
from hapwec_cli.phasing.multilevel import entry_qualities, squared_weights

_WINDOW = 32  # sites: enough for most haplotypes to differ, and few for most reads to span
_TOLERANCE = 0.1
_MOST_STEPS = 16


def complete_calls(matrix: ReadMatrix, leans: np.ndarray, ploidy: int, learn: bool) -> np.ndarray:
    """Each entry's lean towards its own allele, lowered or reversed where the completion differs.

    In the completed matrix a site of two alleles is one column of ±1, and a site of more has a
    column for each. Only a value of the other sign counts against a call: the nuclear norm also
    shrinks the true differences between two haplotypes that are nearly alike.
    """
    window_of = _number_windows(matrix)
    order, rows = _sort_by_window(matrix.entries, np.flatnonzero(leans), window_of)
    completed = leans.copy()
    if not len(order):
        return completed

    allele_counts = np.count_nonzero(matrix.columns["copies"], axis=1)
    widths = np.where(allele_counts > 2, allele_counts, 1)
    column_starts = np.append(0, np.cumsum(np.bincount(window_of, widths))).astype(np.int64)
    first_columns = np.cumsum(widths) - widths - column_starts[window_of]

    cell_counts = widths[matrix.entries["column"][order]]
    cells = np.repeat(order, cell_counts)  # the entry that each observed cell comes from
    offsets = np.arange(len(cells)) - np.repeat(np.cumsum(cell_counts) - cell_counts, cell_counts)
    sites, alleles = matrix.entries["column"][cells], matrix.entries["allele"][cells]
    values = np.where(alleles == offsets, 1.0, -1.0)
    qualities = entry_qualities((1 - leans[cells]) / 2)
    windows = Windows(
        np.searchsorted(window_of[sites], np.arange(len(column_starts))),
        column_starts,
        np.repeat(rows, cell_counts),
        (first_columns[sites] + offsets).astype(np.uint32),
        values,
        squared_weights(qualities, learn)[qualities],
        NOISE_BY_QUALITY[qualities],
    )
    # The start is the matrix in which every row has the commonest alleles.
    commonest = np.bincount(column_starts[window_of[sites]] + windows.columns, values, widths.sum())
    effort = Effort(
        *(np.full(len(column_starts) - 1, x) for x in (ploidy, _TOLERANCE, _MOST_STEPS))
    )
    fitted = complete_windows(windows, np.where(commonest < 0, -1, 1).astype(np.int8), effort)
    own = (widths[sites] == 1) | (alleles == offsets)
    completed[order] *= np.clip(1 + 2 * (fitted * values)[own], -1, 1)
    return completed


def _number_windows(matrix: ReadMatrix) -> np.ndarray:
    """Runs of neighbouring columns, which also end wherever no row crosses."""
    entries, numbers = matrix.entries, np.arange(len(matrix.columns))
    joined = entries[entries["previous"] != NO_ENTRY]
    opened = np.bincount(entries["column"][joined["previous"]] + 1, minlength=len(numbers))
    crossing = np.cumsum(
        opened - np.bincount(joined["column"] + 1, minlength=len(numbers) + 1)[:-1]
    )
    since_gap = numbers - np.maximum.accumulate(np.where(crossing == 0, numbers, 0))
    return np.cumsum(since_gap % _WINDOW == 0) - 1


def _sort_by_window(
    entries: np.ndarray, chosen: np.ndarray, window_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen entries that share a row and a window, by both; and their rows' numbers there."""
    windows, rows = window_of[entries["column"][chosen]], entries["row"][chosen]
    order = np.argsort(windows * (rows.max(initial=0) + 1) + rows, kind="stable")
    windows, rows = windows[order], rows[order]
    continues = (np.diff(windows, prepend=-1) == 0) & (np.diff(rows, prepend=-1) == 0)
    shared = continues | np.roll(continues, -1)
    windows, numbers = windows[shared], np.cumsum(~continues[shared])
    firsts = np.maximum.accumulate(np.where(np.diff(windows, prepend=-1), numbers, 0))
    return chosen[order[shared]], (numbers - firsts).astype(np.uint32)
