"""BAM read from front to back, as from a pipe, and the checks that all records go through."""

from collections.abc import Callable, Iterable, Iterator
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
# Free bytes before a run's content, where the end of the last run can go without a copy of both.
HEADROOM = 1 << 17


class Records(NamedTuple):
    """Whole, checked records. `first` and `last` are loci of POS; -1 if none is mapped."""

    data: np.ndarray
    first: int
    last: int


class Piece(NamedTuple):
    """Records that any thread can load, a few megabytes at a time, and about where they start."""

    contig: int
    position: int
    load: Callable[[], Iterable[Records]]


def whole_records(runs: Iterable[np.ndarray], contigs: int, name: str) -> Iterator[Records]:
    """The records in consecutive runs of bytes, each after its `HEADROOM`. They must be sorted."""
    rest, reached = np.empty(0, np.uint8), -1
    for run in runs:
        if len(rest) <= HEADROOM:
            run[HEADROOM - len(rest) : HEADROOM] = rest
            data = as_array(run[HEADROOM - len(rest) :].data)
        else:
            data = as_array(np.concatenate([rest, run[HEADROOM:]]).data)
        end, first, last, fault = scan_records(data, contigs)
        if fault == DAMAGED:
            raise corrupt(name, "a record is damaged, or over the limit of 512 MB")
        if fault == UNSORTED or 0 <= first < reached:
            raise HapwecError(f"{name}: not sorted by position; sort it with samtools sort")
        rest, reached = data[end:], max(reached, last)
        if end:
            yield Records(data[:end], first, last)
    if len(rest):
        raise truncated(name)


class BamStream:
    def __init__(self, file: BinaryIO, name: str, start: bytes) -> None:
        """`start` is what was read of `file` already."""
        self._name = name
        self._blocks = read_blocks(file, name, start, _STORED_BYTES)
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

    def records(self, workers: Workers) -> Iterator[Records]:
        first = np.frombuffer(bytearray(HEADROOM) + self._after_header, np.uint8)
        runs = workers.map(lambda blocks: inflate(blocks, self._name, HEADROOM), self._blocks)
        return whole_records(chain([first], runs), len(self.header.contig_lengths), self._name)
