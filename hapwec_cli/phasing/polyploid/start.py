"""NuWeC at the rank of the ploidy, window by window: each call as its neighbours correct it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hapwec_cli.completion.weights import NOISE_BY_QUALITY
from hapwec_cli.completion.windows import Effort, Windows, complete_windows
from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.multilevel import entry_qualities, squared_weights

_WINDOW = 32  # sites: enough for most haplotypes to differ, and few for most reads to span
_TOLERANCE = 0.1
_MOST_STEPS = 12  # more change the calls' signs very little
_BATCH = 50_000  # entries whose windows are solved together, which bounds the memory


class _Calls(NamedTuple):
    sites: np.ndarray
    rows: np.ndarray
    alleles: np.ndarray
    qualities: np.ndarray


def complete_calls(matrix: ReadMatrix, leans: np.ndarray, learn: bool) -> np.ndarray:
    """Each entry's lean towards its own allele, lowered or reversed where the completion differs.

    In the completed matrix a site of two alleles is one column of ±1, and a site of more has a
    column for each. Only a value of the other sign counts against a call: the nuclear norm also
    shrinks the true differences between two haplotypes that are nearly alike.
    """
    window_of = _number_windows(matrix)
    qualities = entry_qualities((1 - leans) / 2)
    weights = squared_weights(qualities[leans != 0], learn)
    window_starts = np.flatnonzero(np.diff(window_of, prepend=-1))
    batch_numbers = matrix.column_starts[window_starts] // _BATCH
    batch_starts = window_starts[np.diff(batch_numbers, prepend=-1) > 0]
    completed = leans.copy()
    for first, end in pairwise([*batch_starts, len(window_of)]):
        span = slice(matrix.column_starts[first], matrix.column_starts[end])
        entries = matrix.entries[span]
        calls = _Calls(
            entries["column"] - first, entries["row"], entries["allele"], qualities[span]
        )
        windows = window_of[first:end] - window_of[first]
        order, rows = _sort_by_window(calls, np.flatnonzero(leans[span]), windows)
        if len(order):
            calls = _Calls(calls.sites[order], rows, calls.alleles[order], calls.qualities[order])
            support = _complete(calls, matrix.columns["copies"][first:end], windows, weights)
            completed[span][order] *= np.clip(1 + 2 * support, -1, 1)
    return completed


def _complete(
    calls: _Calls, copies: np.ndarray, window_of: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The completed value of each call's allele. The calls are in order of window and row."""
    allele_counts = np.count_nonzero(copies, axis=1)
    widths = np.where(allele_counts > 2, allele_counts, 1)
    column_starts = np.append(0, np.cumsum(np.bincount(window_of, widths))).astype(np.int64)

    cell_counts = widths[calls.sites]
    sites, rows, alleles, qualities = (field.repeat(cell_counts) for field in calls)
    offsets = np.arange(len(sites)) - (np.cumsum(cell_counts) - cell_counts).repeat(cell_counts)
    columns = (np.cumsum(widths) - widths)[sites] + offsets
    values = np.where(alleles == offsets, 1.0, -1.0)
    windows = Windows(
        np.searchsorted(window_of[sites], np.arange(len(column_starts))),
        column_starts,
        rows,
        (columns - column_starts[window_of[sites]]).astype(np.uint32),
        values,
        weights[qualities],
        NOISE_BY_QUALITY[qualities],
    )
    commonest = np.where(np.bincount(columns, values, widths.sum()) < 0, -1, 1).astype(np.int8)
    settings = int(copies[0].sum()), _TOLERANCE, _MOST_STEPS
    effort = Effort(*(np.full(len(column_starts) - 1, setting) for setting in settings))
    own = (widths[sites] == 1) | (alleles == offsets)
    return (complete_windows(windows, commonest, effort) * values)[own]


def _number_windows(matrix: ReadMatrix) -> np.ndarray:
    """Runs of neighbouring columns, which also end wherever no row crosses."""
    rows, numbers = matrix.entries["row"], np.arange(len(matrix.columns))
    last_columns = np.zeros(len(matrix.rows), np.int32)
    np.maximum.at(last_columns, rows, matrix.entries["column"])
    reach = np.append(-1, np.maximum.accumulate(last_columns[rows]))[matrix.column_starts[:-1]]
    since_gap = numbers - np.maximum.accumulate(np.where(reach < numbers, numbers, 0))
    return np.cumsum(since_gap % _WINDOW == 0) - 1


def _sort_by_window(
    calls: _Calls, chosen: np.ndarray, window_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen calls that share a row and a window, by both; and their rows' numbers there."""
    windows, rows = window_of[calls.sites[chosen]], calls.rows[chosen]
    order = np.argsort(windows * (rows.max(initial=0) + 1) + rows, kind="stable")
    windows, rows = windows[order], rows[order]
    continues = (np.diff(windows, prepend=-1) == 0) & (np.diff(rows, prepend=-1) == 0)
    shared = continues | np.roll(continues, -1)
    windows, numbers = windows[shared], np.cumsum(~continues[shared])
    firsts = np.maximum.accumulate(np.where(np.diff(windows, prepend=-1), numbers, 0))
    return chosen[order[shared]], (numbers - firsts).astype(np.uint32)
