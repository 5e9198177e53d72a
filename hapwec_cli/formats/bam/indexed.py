"""Ranges of a BAM, read where its index says, which is first checked against the file."""

import os
import struct
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.header import BamHeader
from hapwec_cli.formats.bam.stream import HEADROOM, Piece, Records, whole_records
from hapwec_cli.formats.files.bgzf import (
    MAX_BLOCK,
    OFFSET_BITS,
    DamagedBlock,
    first_content,
    inflate_range,
    is_bgzf,
    read_range,
)
from hapwec_cli.formats.files.index import Index, spans

_SPAN_BYTES = 3 << 20


def can_be_used(index: Index, file: BinaryIO, name: str, header: BamHeader) -> bool:
    """An index of an earlier, shorter file would silently lose reads: see what follows it."""
    chunks, size = index.chunks, os.fstat(file.fileno()).st_size
    if index.contig_count != len(header.contig_lengths):
        raise index.mismatch(name)
    if not index.lists_everything() or (np.diff(chunks["contig"]) < 0).any():
        return False
    lengths = np.array(list(header.contig_lengths.values()))
    if (chunks["low"] > lengths[chunks["contig"]]).any():
        return False  # either it is damaged, or reads lie past their contig's end
    first = int(chunks["start"][0])
    if first >> OFFSET_BITS > 2 * header.size + MAX_BLOCK:
        raise index.mismatch(name)
    before = read_range(file, name, 0, first)
    block, skip = divmod(int(chunks["end"].max()), MAX_BLOCK)
    if before is None or len(before) != header.size or block > size:
        raise index.mismatch(name)
    stored = os.pread(file.fileno(), 3 * MAX_BLOCK, block)
    following = first_content(stored, skip + 8)
    if (stored and not is_bgzf(stored)) or len(following) < skip:
        raise index.mismatch(name)
    if following[skip + 4 : skip + 8] not in (b"", b"\xff" * 4):  # no record, or an unplaced one
        raise index.mismatch(name)
    return True


def indexed_pieces(
    index: Index, file: BinaryIO, name: str, chunks: np.ndarray, in_file_order: bool
) -> Iterator[Piece]:
    for first, start, end in spans(chunks, _SPAN_BYTES, bridge_contigs=in_file_order):
        chunk = chunks[first]
        load = partial(_load, index, file, name, start, end, chunk)
        yield Piece(int(chunk["contig"]), int(chunk["low"]), load)


def _load(
    index: Index, file: BinaryIO, name: str, start: int, end: int, chunk: np.void
) -> Iterator[Records]:
    """The first record is to lie where `chunk` says."""
    loaded = whole_records(
        inflate_range(file, name, start, end, HEADROOM), index.contig_count, name
    )
    try:
        records = next(loaded, None)
        if records is None or not _starts_in(records, chunk):
            raise index.mismatch(name)
        yield records
        yield from loaded
    except DamagedBlock:
        raise
    except HapwecError as error:
        raise index.mismatch(name) from error


def _starts_in(records: Records, chunk: np.void) -> bool:
    contig, position = struct.unpack_from("<ii", records.data.data, 4)
    return contig == chunk["contig"] and chunk["low"] <= max(position, 0) < chunk["high"]
