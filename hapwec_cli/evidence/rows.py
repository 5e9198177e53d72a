"""Rows that are no molecules, and adding them to a read matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.model.matrix import (
    ENTRY,
    MAX_QUALITY,
    NO_ENTRY,
    PANEL,
    RELATIVE,
    ROW,
    SAME_PANEL_PATH,
    SAME_RELATIVE,
    SAME_SCAFFOLD,
    SCAFFOLD,
    ReadMatrix,
)
from hapwec_cli.runtime.kernels import kernel

_JOINS = {RELATIVE: SAME_RELATIVE, SCAFFOLD: SAME_SCAFFOLD, PANEL: SAME_PANEL_PATH}


class Rows(NamedTuple):
    """Entries from one source, row after row, and by column within a row."""

    source: int
    columns: np.ndarray
    odds: np.ndarray  # phred odds that the row has the higher allele
    switch_chances: np.ndarray  # since the entry before
    starts: np.ndarray  # whether an entry is its row's first


def with_rows(matrix: ReadMatrix, added: Sequence[Rows]) -> ReadMatrix:
    entries, rows = [], [matrix.rows]
    entry_count, row_count = 0, len(matrix.rows)
    for some in added:
        entries.append(_entries(some, entry_count, row_count))
        rows.append(np.zeros(np.count_nonzero(some.starts), ROW))
        rows[-1]["source"] = some.source
        entry_count, row_count = entry_count + len(entries[-1]), row_count + len(rows[-1])
    if not entry_count:
        return matrix
    new = join_rows(entries, ENTRY)
    counts = np.bincount(new["column"], minlength=len(matrix.columns))
    shifts = np.append(0, np.cumsum(counts))
    merged = np.empty(len(matrix.entries) + len(new), ENTRY)
    _spread(matrix.entries, shifts, merged)
    # In each column the new entries follow the old.
    order = np.argsort(new["column"], kind="stable")
    targets = np.empty(len(new), np.int64)
    targets[order] = matrix.column_starts[new["column"][order] + 1] + np.arange(len(new))
    new["previous"] = np.where(new["previous"] == NO_ENTRY, NO_ENTRY, targets[new["previous"]])
    merged.put(targets, new)
    return ReadMatrix(matrix.columns, join_rows(rows, ROW), merged, matrix.column_starts + shifts)


def _entries(rows: Rows, first_entry: int, first_row: int) -> np.ndarray:
    entries = np.zeros(len(rows.columns), ENTRY)
    entries["column"] = rows.columns
    entries["row"] = first_row + np.cumsum(rows.starts) - 1
    entries["previous"] = np.where(rows.starts, NO_ENTRY, first_entry + np.arange(len(entries)) - 1)
    entries["switch_chance"] = np.where(rows.starts, 0, rows.switch_chances)
    entries["join"] = _JOINS[rows.source]
    entries["allele"] = rows.odds > 0
    entries["quality"] = np.abs(rows.odds).clip(0, MAX_QUALITY).round()
    entries["gap_quality"] = entries["mapping_quality"] = MAX_QUALITY
    return entries


@kernel
def _spread(entries: np.ndarray, shifts: np.ndarray, merged: np.ndarray) -> None:
    """Move the entries of each column up by its shift."""
    for index in range(len(entries)):
        entry = entries[index]
        target = index + shifts[entry.column]
        merged[target] = entry
        if entry.previous != NO_ENTRY:
            merged[target].previous = entry.previous + shifts[entries[entry.previous].column]
