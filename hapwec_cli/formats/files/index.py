"""BAI, TBI and CSI indexes: which ranges of a BGZF file hold which parts of the genome."""

import logging
import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.bgzf import MAX_BLOCK, OFFSET_BITS
from hapwec_cli.formats.files.binary import as_array, load_int32, load_int64, load_uint32
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.model.loci import locus_at
from hapwec_cli.runtime.kernels import kernel

log = logging.getLogger(__name__)
# A chunk's records lie within [low, high) of the contig, and within [start, end) of the file.
CHUNK = np.dtype([(field, np.int64) for field in ("contig", "low", "high", "start", "end")])
_CHUNK_BYTES, _TABIX_HEADER = 16, 28
_BAI_SHIFT, _BAI_DEPTH = 14, 5


@dataclass(frozen=True)
class Index:
    name: str
    contig_count: int
    contig_names: list[str]  # of a text file only
    chunks: np.ndarray  # in file order

    def mismatch(self, indexed: str) -> HapwecError:
        return mismatch(self.name, indexed)

    def lists_everything(self) -> bool:
        """Whether the chunks leave no gap. BAI has no checksum, and a lost chunk is lost reads."""
        starts, ends = self.chunks["start"][1:], np.maximum.accumulate(self.chunks["end"])[:-1]
        # The end of one block and the start of the next are the same place.
        next_block = (starts % MAX_BLOCK == 0) & (ends % MAX_BLOCK > 0)
        next_block &= (starts >> OFFSET_BITS) - (ends >> OFFSET_BITS) <= MAX_BLOCK
        if ((starts > ends) & ~next_block).any():
            log.warning(f"{self.name}: this index has gaps and is not used; make it again")
            return False
        return len(self.chunks) > 0


def mismatch(index: FilePath, indexed: str) -> HapwecError:
    return HapwecError(
        f"{index}: does not fit {indexed}; the index is stale or another file's,"
        " or the file is corrupt. Make the index again"
    )


def find_index(path: FilePath, suffixes: Sequence[str]) -> Path | None:
    stems = (os.fspath(path), os.path.splitext(path)[0])
    found = (Path(stem + suffix) for stem in stems for suffix in suffixes)
    return next((index for index in found if index.is_file()), None)


def read_index(path: Path) -> Index:
    data = b"".join(read_pieces(path, str(path)))
    damaged = HapwecError(f"{path}: the index is truncated or corrupt; make it again")
    shift, depth, tabix = _BAI_SHIFT, _BAI_DEPTH, b""
    try:
        if data.startswith(b"BAI\1"):
            (count,), at = struct.unpack_from("<i", data, 4), 8
        elif data.startswith(b"TBI\1"):
            count, size = struct.unpack_from("<i24xI", data, 4)
            tabix, at = data[8 : 8 + _TABIX_HEADER + size], 8 + _TABIX_HEADER + size
        elif data.startswith(b"CSI\1"):
            shift, depth, size = struct.unpack_from("<III", data, 4)
            (count,), at = struct.unpack_from("<i", data, 16 + size), 20 + size
            tabix = data[16 : 16 + size]
        else:
            raise damaged
    except struct.error as error:
        raise damaged from error
    if count < 0 or shift + 3 * depth > 60:
        raise damaged
    chunks = np.empty(len(data) // _CHUNK_BYTES, CHUNK)
    found = _parse_chunks(as_array(data), at, count, shift, depth, data[:3] == b"CSI", chunks)
    if found < 0:
        raise damaged
    chunks = chunks[np.argsort(chunks["start"][:found])]
    # In a sorted file, no chunk lies wholly before one that precedes it on its contig.
    run = np.cumsum(np.diff(chunks["contig"], prepend=0) != 0)
    low, high = (locus_at(run, np.minimum(chunks[edge], 1 << 31)) for edge in ("low", "high"))
    if (np.maximum.accumulate(low) >= high).any():
        raise damaged
    names = tabix[_TABIX_HEADER:].decode("utf-8", "surrogateescape").split("\0")[:-1]
    return Index(str(path), count, names, chunks)


def spans(
    chunks: np.ndarray, size: int, bridge_contigs: bool = True
) -> Iterator[tuple[int, int, int]]:
    """Cover `chunks` with disjoint ranges of about `size` stored bytes: (first chunk, start, end).

    Chunks are in file order within a contig. Those that share a block share a range, so that the
    block is inflated once, unless that would take in another contig against `bridge_contigs`.
    """
    if not len(chunks):
        return
    starts, ends = chunks["start"], chunks["end"].copy()
    breaks = np.zeros(len(chunks), bool)
    if not bridge_contigs:
        breaks[1:] = np.diff(chunks["contig"]) != 0
    for part in np.split(ends, np.flatnonzero(breaks)):
        np.maximum.accumulate(part, out=part)
    breaks[1:] |= starts[1:] >> OFFSET_BITS > ends[:-1] >> OFFSET_BITS
    splits = breaks.copy()
    splits[1:] |= np.diff((starts >> OFFSET_BITS) // size) != 0
    firsts = np.flatnonzero(splits)
    # Every chunk starts on a record, so a run of chunks can be split at any start.
    span_ends = np.append(
        np.where(breaks, 2**63 - 1, starts)[firsts].clip(0, ends[firsts - 1]), ends[-1]
    )
    firsts = np.append(0, firsts)
    yield from zip(firsts.tolist(), starts[firsts].tolist(), span_ends.tolist(), strict=True)


@kernel
def _parse_chunks(
    data: np.ndarray, at: int, contigs: int, shift: int, depth: int, csi: bool, chunks: np.ndarray
) -> int:
    """Fill `chunks` and return their number, or -1 if the index is damaged."""
    found, bin_header = 0, 16 if csi else 8
    for contig in range(contigs):
        if at + 4 > len(data):
            return -1
        bins, at = load_uint32(data, at), at + 4
        for _ in range(bins):
            if at + bin_header > len(data):
                return -1
            number, count = load_uint32(data, at), load_uint32(data, at + bin_header - 4)
            at += bin_header
            if at + count * _CHUNK_BYTES > len(data):
                return -1
            level = 0
            while level <= depth and number >= 1 << 3 * level:
                number, level = number - (1 << 3 * level), level + 1
            if level > depth and number != 1:  # only the bin of statistics lies past the tree
                return -1
            for offset in range(
                at, at + count * _CHUNK_BYTES if level <= depth else at, _CHUNK_BYTES
            ):
                chunk, width = chunks[found], 1 << shift + 3 * (depth - level)
                chunk.contig, chunk.low, chunk.high = contig, number * width, (number + 1) * width
                chunk.start, chunk.end = load_int64(data, offset), load_int64(data, offset + 8)
                if not 0 <= chunk.start <= chunk.end:
                    return -1
                found += 1
            at += count * _CHUNK_BYTES
        if not csi:
            if at + 4 > len(data) or load_int32(data, at) < 0:
                return -1
            at += 4 + 8 * load_int32(data, at)
    return found if at <= len(data) else -1
