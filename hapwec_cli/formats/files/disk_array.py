"""An array in a temporary file, for what would otherwise make memory grow with the genome."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.files.opening import scratch_full


class DiskArray:
    def __init__(self, dtype: np.dtype, cleanup: ExitStack) -> None:
        self.dtype, self.size = dtype, 0
        self._file = cleanup.enter_context(tempfile.TemporaryFile(prefix="hapwec-", buffering=0))

    def append(self, values: np.ndarray) -> None:
        self.write([(self.size, self.size + len(values))], values)

    def write(self, ranges: Iterable[tuple[int, int]], values: np.ndarray) -> None:
        data = np.ascontiguousarray(values).view(np.uint8)
        for start, end in ranges:
            self._file.seek(start * self.dtype.itemsize)
            part, data = np.split(data, [(end - start) * self.dtype.itemsize])
            try:
                while len(part):
                    part = part[self._file.write(part.data) :]
            except OSError as error:
                raise scratch_full(error) from error
            self.size = max(self.size, end)

    def read(self, ranges: Iterable[tuple[int, int]]) -> np.ndarray:
        parts = []
        for start, end in ranges:
            self._file.seek(start * self.dtype.itemsize)
            parts.append(np.fromfile(self._file, np.uint8, (end - start) * self.dtype.itemsize))
        return join_rows(parts, self.dtype)
