"""NuWeC on many small matrices of ±1, and Algorithm 1 where each row is a copy of h or of −h."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.completion.descent import (
    PROGRESS,
    blank_iterate,
    descend,
    first_threshold,
)
from hapwec_cli.completion.steps import GENERATIONS, Floats, Iterate, Problem, evaluate
from hapwec_cli.completion.weights import noise_budget
from hapwec_cli.runtime.kernels import formula, helper, kernel, widen

# A solve needs to be only as accurate as its signs are in doubt. `benchmarks.windows` measures
# how often these settings leave a sign other than the optimum's.
_FIRM = 0.65  # from here on the solve is at rank one, and short
_FIRM_STEPS = 2
_RANK = 2  # otherwise; the second vector lets a part of the window turn over
_LEAST_TOLERANCE = 0.003  # to which the fifth power of the firmness is added
_MOST_STEPS = 300
# Some rows mix two haplotypes or belong to neither, however sure their entries are. So δ allows
# for one more wrong entry in eighty, or the optimum would spend components on fitting those rows.
_STRAY_NOISE = 0.05


class Windows(NamedTuple):
    """Matrices laid end to end. Each is stored row by row."""

    entry_starts: NDArray[np.int64]
    column_starts: NDArray[np.int64]
    rows: NDArray[np.uint32]  # per entry, counted within its window
    columns: NDArray[np.uint32]
    values: Floats
    squared_weights: Floats
    noise: Floats  # the expected square of the entry's error


class Effort(NamedTuple):
    """Per window, what the driver is given."""

    ranks: NDArray[np.int64]
    tolerances: Floats
    most_steps: NDArray[np.int64]


def orient_windows(windows: Windows) -> NDArray[np.int8]:
    """The sign of each column in h, as NuWeC's completion of its connected window has it."""
    start, firmness = guess_signs(windows)
    return round_windows(windows, complete_windows(windows, start, effort_for(firmness)))[0]


def effort_for(firmness: Floats) -> Effort:
    firm = firmness >= _FIRM
    tolerances = _LEAST_TOLERANCE + firmness**5
    return Effort(np.where(firm, 1, _RANK), tolerances, np.where(firm, _FIRM_STEPS, _MOST_STEPS))


def guess_signs(windows: Windows) -> tuple[NDArray[np.int8], Floats]:
    """A start, and its firmness. The problem is convex, so a start can only save steps."""
    return round_windows(windows, windows.values)


def complete_windows(windows: Windows, start: NDArray[np.int8], effort: Effort) -> Floats:
    """The completed matrices on their observed entries, solved from the signs of `start`."""
    completed = np.empty(len(windows.values))
    _complete_each(windows, start, effort, np.zeros(len(effort.ranks), PROGRESS), completed)
    return completed


def round_windows(windows: Windows, values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """The signs that the entries' weighted `values` give the columns, and each window's firmness.

    Columns are signed one by one, always that on which those before it vote most strongly.
    Firmness is the least of those votes as a share of all that were cast: 1 if none dissents.
    The leading singular vector would not do: along a chain of short rows it fades to nothing.
    """
    signs = np.zeros(windows.column_starts[-1], np.int8)
    firmness = np.empty(len(windows.entry_starts) - 1)
    widest = np.diff(windows.column_starts).max()
    net, gross = np.empty((2, widest + 1, widest))
    _round_each(windows, values * np.sqrt(windows.squared_weights), net, gross, signs, firmness)
    return signs, firmness


@formula
def window_problem(windows: Windows, window: int) -> Problem:
    start, end = windows.entry_starts[window], windows.entry_starts[window + 1]
    noise = total = 0.0
    for entry in range(start, end):
        noise += windows.squared_weights[entry] * windows.noise[entry]
        total += windows.squared_weights[entry]
    return Problem(
        windows.rows[start:end],
        windows.columns[start:end],
        windows.values[start:end],
        windows.squared_weights[start:end],
        noise_budget(noise + _STRAY_NOISE * total, total),
    )


@kernel
def _complete_each(
    windows: Windows,
    start: NDArray[np.int8],
    effort: Effort,
    progress: np.ndarray,
    completed: Floats,
) -> None:
    for window in range(len(progress)):
        problem = window_problem(windows, window)
        size = len(problem.values)
        if size == 0:
            continue
        first_column = windows.column_starts[window]
        columns = windows.column_starts[window + 1] - first_column
        rows = widen(problem.rows[size - 1]) + 1
        iterate = blank_iterate(effort.ranks[window], rows, columns, size)
        _start_from(problem, start, first_column, iterate)
        progress[window].threshold = first_threshold(1.0, rows, columns)
        tolerance, most_steps = effort.tolerances[window], effort.most_steps[window]
        descend(problem, iterate, progress[window], tolerance, most_steps, True)
        evaluate(problem, iterate, iterate.fitted)
        for entry in range(size):
            completed[windows.entry_starts[window] + entry] = iterate.fitted[entry]


@helper
def _start_from(
    problem: Problem, signs: NDArray[np.int8], first_column: int, iterate: Iterate
) -> None:
    """Set a blank L to the ±1 matrix that gives each row the nearer of h and −h."""
    left, singular, right = iterate.left, iterate.singular, iterate.right
    rows, columns = left.shape[1], right.shape[1]
    for entry in range(len(problem.values)):
        agreement = problem.values[entry] * signs[first_column + problem.columns[entry]]
        left[0, problem.rows[entry]] += problem.squared_weights[entry] * agreement
    for row in range(rows):
        left[0, row] = (-1.0 if left[0, row] < 0.0 else 1.0) / math.sqrt(rows)
    singular[0] = math.sqrt(rows * columns)
    for column in range(columns):
        right[0, column] = signs[first_column + column] / math.sqrt(columns)
        # The likeliest mistakes are switches, so the other vectors start as soft ones.
        for spare in range(1, len(singular) // GENERATIONS):
            wave = math.cos(math.pi * spare * (column + 0.5) / columns)
            right[spare, column] = right[0, column] * wave


@kernel
def _round_each(
    windows: Windows,
    values: Floats,
    net: Floats,
    gross: Floats,
    signs: NDArray[np.int8],
    firmness: Floats,
) -> None:
    """`net` and `gross` are room for the votes of each column, and of all so far, on another."""
    for window in range(len(firmness)):
        first = windows.column_starts[window]
        count = windows.column_starts[window + 1] - first
        tally = count  # the row that sums the votes of the columns signed so far
        for one in range(count + 1):
            for other in range(count):
                net[one, other] = gross[one, other] = 0.0
        end = windows.entry_starts[window + 1]
        for entry in range(windows.entry_starts[window], end):
            for later in range(entry + 1, end):
                if windows.rows[later] != windows.rows[entry]:
                    break
                vote = values[entry] * values[later]
                net[windows.columns[entry], windows.columns[later]] += vote
                gross[windows.columns[entry], windows.columns[later]] += abs(vote)

        firmness[window] = 1.0
        for _ in range(count):
            chosen, strongest = 0, -1.0
            for column in range(count):
                if signs[first + column] == 0 and abs(net[tally, column]) > strongest:
                    chosen, strongest = column, abs(net[tally, column])
            sign = -1 if net[tally, chosen] < 0.0 else 1
            signs[first + chosen] = sign
            if strongest < firmness[window] * gross[tally, chosen]:
                firmness[window] = strongest / gross[tally, chosen]
            for column in range(count):
                net[tally, column] += sign * (net[chosen, column] + net[column, chosen])
                gross[tally, column] += gross[chosen, column] + gross[column, chosen]
