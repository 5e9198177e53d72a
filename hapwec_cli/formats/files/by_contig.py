"""Rows in a temporary file, to be read back one contig at a time."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise

import numpy as np

from hapwec_cli.formats.files.disk_array import DiskArray


class ByContig:
    def __init__(self, dtype: np.dtype, cleanup: ExitStack) -> None:
        self._rows = DiskArray(dtype, cleanup)
        self.ranges: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def append(self, rows: np.ndarray, contigs: Sequence[str], starts: np.ndarray) -> None:
        """The rows of `contigs[k]` are those from `starts[k]` to `starts[k + 1]`."""
        bounds = pairwise((starts + self._rows.size).tolist())
        for contig, (start, end) in zip(contigs, bounds, strict=True):
            if start < end:
                self.ranges[contig].append((start, end))
        self._rows.append(rows)

    def read(self, contig: str) -> np.ndarray:
        return self._rows.read(self.ranges.get(contig, ()))
