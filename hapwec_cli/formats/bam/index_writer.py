"""Making a BAI while its BAM is written, which saves inflating the whole file again.

pysam's `index` inflates with zlib, and would add a tenth to `haplotag` on real HiFi reads.
"""

import struct
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.files.bgzf import OFFSET_BITS
from hapwec_cli.model.loci import locus_at, position_of

BAI_LIMIT = 1 << 29
_WINDOW_BITS, _DEPTH, _COUNTS_BIN = 14, 5, 37450
_KEY, _START, _END, _MAPPED, _UNMAPPED = range(5)  # of a chunk; its key is locus_at(contig, bin)


class IndexPart(NamedTuple):
    """What some consecutive records add to an index."""

    chunks: np.ndarray
    windows: np.ndarray  # locus_at(contig, window), wherever a record reaches a new one
    window_starts: np.ndarray  # and that record's virtual offset

    def moved(self, shift: int) -> "IndexPart":
        chunks = self.chunks + [0, shift, shift, 0, 0]
        return IndexPart(chunks, self.windows, self.window_starts + shift)


_NOTHING = IndexPart(np.empty((0, 5), np.int64), np.empty(0, np.int64), np.empty(0, np.int64))


def index_part(spans: np.ndarray, offsets: np.ndarray) -> IndexPart:
    """`spans` gives each record's `contig`, `start`, `end` and whether it is `mapped`."""
    origins, mapped = locus_at(spans["contig"], 0), spans["mapped"]
    first = np.clip(spans["start"], 0, BAI_LIMIT - 1) >> _WINDOW_BITS
    last = np.maximum(np.minimum(spans["end"] - 1, BAI_LIMIT - 1) >> _WINDOW_BITS, first)
    shifts = (np.frexp(first ^ last)[1] + 2) // 3 * 3  # of the smallest bin that holds both
    bins = ((1 << 3 * _DEPTH - shifts) - 1) // 7 + (first >> shifts)
    chunks = np.column_stack([origins + bins, offsets[:-1], offsets[1:], mapped, ~mapped])
    return IndexPart(_merged(chunks), *_advances(origins + last, offsets[:-1]))


def bai_bytes(parts: Sequence[IndexPart], contigs: int) -> bytes:
    chunks, windows, starts = map(np.concatenate, zip(_NOTHING, *parts, strict=True))
    chunks, (windows, starts) = _merged(chunks), _advances(windows, starts)
    origins = locus_at(np.arange(contigs + 1), 0)
    bounds, reached = np.searchsorted(chunks[:, _KEY], origins), np.searchsorted(windows, origins)
    content = [b"BAI\1", struct.pack("<i", contigs)]
    for contig in range(contigs):
        own = chunks[bounds[contig] : bounds[contig + 1]]
        content.append(_bins(own.tolist()) if len(own) else struct.pack("<i", 0))
        last = windows[reached[contig + 1] - 1] if len(own) else -1
        linear = starts[np.searchsorted(windows, np.arange(origins[contig], last + 1))]
        content += [struct.pack("<i", len(linear)), linear.tobytes()]
    return b"".join([*content, struct.pack("<Q", chunks[: bounds[0], _MAPPED:].sum())])


def _merged(chunks: np.ndarray) -> np.ndarray:
    """Sorted by bin, with those of a bin that meet in one compressed block made one."""
    if not len(chunks):
        return chunks
    chunks = chunks[np.argsort(chunks[:, _KEY], kind="stable")]
    apart = chunks[1:, _START] >> OFFSET_BITS > chunks[:-1, _END] >> OFFSET_BITS
    firsts = np.flatnonzero(np.append(True, apart | (np.diff(chunks[:, _KEY]) != 0)))
    merged = chunks[firsts]
    merged[:, _END] = np.maximum.reduceat(chunks[:, _END], firsts)
    merged[:, _MAPPED:] = np.add.reduceat(chunks[:, _MAPPED:], firsts)
    return merged


def _advances(windows: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    further = np.diff(np.maximum.accumulate(np.append(-1, windows))) > 0
    return windows[further], starts[further]


def _bins(chunks: list[list[int]]) -> bytes:
    """Of one contig. Most have few chunks, for which lists are quicker than arrays."""
    bins = []
    for key, run in groupby(chunks, itemgetter(_KEY)):
        offsets = [offset for chunk in run for offset in (chunk[_START], chunk[_END])]
        bins.append(
            struct.pack(f"<II{len(offsets)}Q", position_of(key), len(offsets) // 2, *offsets)
        )
    _, starts, ends, mapped, unmapped = zip(*chunks, strict=True)
    totals = min(starts), max(ends), sum(mapped), sum(unmapped)
    bins.append(struct.pack("<II4Q", _COUNTS_BIN, 2, *totals))
    return struct.pack("<i", len(bins)) + b"".join(bins)
