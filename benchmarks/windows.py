"""Does the solver decide? Compare each window's signs with those of a solve to full tolerance.

The full solve is `nuwec` itself: from the zero matrix, at any rank, to a proven gap of 1e-6.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from scipy import sparse

from benchmarks.cases import Case, add_folders
from benchmarks.paper.markdown import table
from benchmarks.tools import assemble_case
from hapwec_cli import nuwec
from hapwec_cli.completion.windows import (
    Windows,
    complete_windows,
    effort_for,
    guess_signs,
    orient_windows,
    round_windows,
    window_problem,
)


def from_a_blind_start(windows: Windows) -> np.ndarray:
    signs = np.random.default_rng(1).choice(np.int8([-1, 1]), windows.column_starts[-1])
    no_firmness = np.zeros(len(windows.entry_starts) - 1)
    return round_windows(windows, complete_windows(windows, signs, effort_for(no_firmness)))[0]


def solved_in_full(windows: Windows, chosen: np.ndarray) -> np.ndarray:
    """The signs of the `chosen` windows; those of the others mean nothing."""
    completed = np.zeros(len(windows.values))
    for window in chosen:
        problem = window_problem(windows, window)
        entries = problem.rows, problem.columns
        observed = sparse.coo_array((problem.values, entries)).toarray()
        weights = sparse.coo_array((np.sqrt(problem.squared_weights), entries)).toarray()
        start, end = windows.entry_starts[window : window + 2]
        completed[start:end] = nuwec(observed, weights, problem.delta, tolerance=1e-6).estimate[
            entries
        ]
    return round_windows(windows, completed)[0]


WAYS = {
    "the start alone": lambda windows: guess_signs(windows)[0],
    "as `assemble` solves": orient_windows,
    "from a blind start": from_a_blind_start,
}


def count_differences(windows: Windows, chosen: np.ndarray) -> Counter[str]:
    """How many signs the chosen windows have, and how many of them each way changes."""
    full, starts = solved_in_full(windows, chosen), windows.column_starts
    widths = np.diff(starts)[chosen]
    counts = Counter(signs=int(widths.sum()))
    for name, way in WAYS.items():
        changed = np.add.reduceat(way(windows) != full, starts[:-1], dtype=int)[chosen]
        counts[name] = int(np.minimum(changed, widths - changed).sum())  # h and −h are one answer
    return counts


def measure(case: Case, most_windows: int) -> list[str]:
    target = "hapwec_cli.phasing.multilevel.orient_windows"
    with TemporaryDirectory() as folder, patch(target, wraps=orient_windows) as solver:
        assemble_case(case, Path(folder, "phased.vcf"))
    levels = [call.args[0] for call in solver.call_args_list]
    filled = [np.flatnonzero(np.diff(windows.entry_starts)) for windows in levels]
    share, random = most_windows / sum(map(len, filled)), np.random.default_rng(1)
    counts: Counter[str] = Counter()
    for windows, numbers in zip(levels, filled, strict=True):
        counts.update(count_differences(windows, numbers[random.random(len(numbers)) < share]))
    cells = [f"{1 - counts[name] / counts['signs']:.2%} ({counts[name]})" for name in WAYS]
    return [case.name, f"{counts['signs']:,}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.windows", description=__doc__)
    add_folders(parser)
    parser.add_argument("--windows", type=int, default=1500, help="about the most of each set")
    given = parser.parse_args()
    rows = [measure(case, given.windows) for case in given.cases]
    print(table(["set", "signs", *WAYS], rows))


if __name__ == "__main__":
    main()
