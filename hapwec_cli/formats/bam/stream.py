"""BAM read from front to back, as from a pipe."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.header import MAGIC, parse_bam_header
from hapwec_cli.formats.bam.records import DAMAGED, UNSORTED, scan_records
from hapwec_cli.formats.files.bgzf import corrupt, inflate, read_blocks, truncated
from hapwec_cli.formats.files.binary import as_array
from hapwec_cli.runtime.workers import Workers

_STORED_BYTES = 1 << 20
_HEADROOM = 1 << 17  # lets the end of the last piece go before the next without copying that


class Records(NamedTuple):
    """Whole, checked records. `first` and `last` are (contig << 32) + POS; -1 if none is mapped."""

    data: np.ndarray
    first: int
    last: int


def check_records(data: np.ndarray, contigs: int, name: str, after: int = -1) -> Records:
    """The whole records at the start of `data`, which must be sorted and not before `after`."""
    end, first, last, fault = scan_records(data, contigs)
    if fault == DAMAGED:
        raise corrupt(name, "a record is damaged, or over the limit of 512 MB")
    if fault == UNSORTED or 0 <= first < after:
        raise HapwecError(f"{name}: not sorted by position; sort it with samtools sort")
    return Records(data[:end], first, last)


class BamStream:
    def __init__(
        self, file: BinaryIO, name: str, start: bytes, at_end: Callable[[], None] = lambda: None
    ) -> None:
        """`start` is what was read of `file` already. `at_end` may raise a better error."""
        self._name, self._at_end = name, at_end
        self._blocks = self._read(file, start)
        content, header = b"", None
        for blocks in self._blocks:
            content += inflate(blocks, name).tobytes()
            if not MAGIC.startswith(content[: len(MAGIC)]):
                raise corrupt(name, "it is not a BAM")
            if header := parse_bam_header(content, name):
                break
        if header is None:
            raise truncated(name)
        self.header = header
        self._after_header = content[header.size :]

    def _read(self, file: BinaryIO, start: bytes) -> Iterator[np.ndarray]:
        try:
            yield from read_blocks(file, self._name, start, _STORED_BYTES)
        except HapwecError:
            self._at_end()
            raise
        self._at_end()

    def records(self, workers: Workers) -> Iterator[Records]:
        pieces = workers.map(lambda blocks: inflate(blocks, self._name, _HEADROOM), self._blocks)
        rest, place = as_array(self._after_header), -1
        for piece in chain([np.empty(_HEADROOM, np.uint8)], pieces):
            if len(rest) <= _HEADROOM:
                piece[_HEADROOM - len(rest) : _HEADROOM] = rest
                data = as_array(piece[_HEADROOM - len(rest) :].data)
            else:
                data = as_array(np.concatenate([rest, piece[_HEADROOM:]]).data)
            records = check_records(data, len(self.header.contig_lengths), self._name, place)
            rest, place = data[len(records.data) :], max(place, records.last)
            yield records
        if len(rest):
            raise truncated(self._name)
