"""The one way into reads: BAM, CRAM or SAM, indexed or not, always given as BAM records."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam import cram
from hapwec_cli.formats.bam.header import MAGIC
from hapwec_cli.formats.bam.indexed import can_be_used, indexed_pieces
from hapwec_cli.formats.bam.sam import Sam
from hapwec_cli.formats.bam.stream import BamStream, Piece, Records
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.bgzf import (
    EOF_BLOCK,
    MAX_BLOCK,
    corrupt,
    ends_with,
    first_content,
    is_bgzf,
    truncated,
)
from hapwec_cli.formats.files.index import find_index, read_index
from hapwec_cli.formats.files.opening import display_name, open_input, own_path
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.fragments import Fragments, looks_like_fragments, read_fragments
from hapwec_cli.model.loci import contig_of, locus_at, position_of
from hapwec_cli.runtime.workers import Workers

_NEAR = 256  # a read this close to a place may still cover part of its allele
_PAST_ANY_POSITION = 1 << 31


class Alignments:
    """An open file of reads."""

    def __init__(
        self,
        path: FilePath,
        file: BinaryIO,
        start: bytes,
        reference: Reference | None,
        cleanup: ExitStack,
        every_tag: bool = False,
    ) -> None:
        self.name = display_name(path)
        self.indexed = False  # whether contigs can be read in any order
        self.cram_version: tuple[int, ...] = ()  # major and minor
        self._chunks: np.ndarray | None = None
        self._read_chunks: Callable[[np.ndarray, bool], Iterator[Piece]]
        self._records: Iterator[Records] | None = None
        self._ahead: Records | None = None
        regular = path if own_path(path, file) else None
        self._source: BamStream | cram.Cram | Sam
        if first_content(start).startswith(MAGIC):
            self._source = self._open_bam(regular, file, start)
        elif start.startswith(cram.MAGIC):
            self._source = cram.Cram(file, self.name, start, reference, every_tag, cleanup)
            self._prepare_cram(regular, self._source)
        else:
            self._source = Sam(file, self.name, start, cleanup)
        self.header = self._source.header

    def _open_bam(self, path: FilePath | None, file: BinaryIO, start: bytes) -> BamStream:
        if path and not ends_with(file, EOF_BLOCK):
            raise truncated(self.name)
        stream = BamStream(file, self.name, start)
        if path and (index_path := find_index(path, (".csi", ".bai"))):
            index = read_index(index_path)
            if can_be_used(index, file, self.name, stream.header):
                self.indexed, self._chunks = True, index.chunks
                self._read_chunks = partial(indexed_pieces, index, file, self.name)
        return stream

    def _prepare_cram(self, path: FilePath | None, source: cram.Cram) -> None:
        """Contigs share containers, so even with an index they are read in the file's order."""
        self.cram_version = source.version
        if path:
            source.check_ending()
        if path and (index_path := find_index(path, (".crai",))):
            self._chunks = source.read_index(index_path)
            self._read_chunks = lambda chunks, _: source.pieces(chunks, str(index_path))

    def pieces(self, loci: np.ndarray, workers: Workers) -> Iterator[Piece]:
        """At least the records that cover `loci`, whose contigs are numbered as in this file.

        Contigs come in the order of `loci`. Unless `indexed`, that must be the file's order,
        from one call to the next too.
        """
        if not len(loci):
            return
        if self._chunks is not None:
            yield from self._read_chunks(*_chunks_at(self._chunks, loci))
            return
        remaining = self.all_records(workers)
        last_contig = contig_of(int(loci.max()))
        while records := self._ahead or next(remaining, None):
            self._ahead = records if contig_of(records.last) > last_contig else None
            first = max(records.first, 0)
            yield Piece(contig_of(first), position_of(first), partial(_alone, records))
            if self._ahead:
                return

    def all_records(self, workers: Workers) -> Iterator[Records]:
        """Every record not read so far, unmapped ones too, in file order."""
        self._records = self._records or self._source.records(workers)
        return self._records

    def finish(self, workers: Workers) -> None:
        """Read a stream to its end, since damage or disorder there may have cost us reads."""
        if self._chunks is None:
            for _ in self.all_records(workers):
                pass


def open_reads(
    path: FilePath, reference: Reference | None, cleanup: ExitStack, every_tag: bool = False
) -> Alignments | Fragments:
    """Alignments or a fragment file, told apart by their content.

    Without `every_tag`, a CRAM gives only the tags that evidence needs, which is faster.
    """
    name, file = display_name(path), cleanup.enter_context(open_input(path))
    start = b""
    # Unbuffered, so that the rest of a pipe can be handed on by its descriptor.
    while len(start) < MAX_BLOCK and (more := os.read(file.fileno(), MAX_BLOCK)):
        start += more
    content = first_content(start).removeprefix(BOM_UTF8)
    if not start.strip():
        raise HapwecError(f"{name}: is empty; check the step that was to write reads to it")
    if looks_like_fragments(content):
        return read_fragments(path, file, start, cleanup)
    if content.startswith((b"##fileformat", b"BCF\2")):
        raise HapwecError(
            f"{name}: holds variants, where reads belong; name the reads first and the variants"
            " last, and give a reference with -r"
        )
    first_line = content.partition(b"\n")[0]
    is_sam = first_line[:1] + first_line[3:4] == b"@\t" or first_line.count(b"\t") >= 5
    if is_sam or content.startswith((MAGIC, cram.MAGIC)):
        return Alignments(path, file, start, reference, cleanup, every_tag)
    if is_bgzf(start) and not content:
        raise corrupt(name)
    raise HapwecError(f"{name}: not BAM, CRAM, SAM or a fragment file; give aligned, sorted reads")


def _chunks_at(chunks: np.ndarray, loci: np.ndarray) -> tuple[np.ndarray, bool]:
    """Those near `loci`, with contigs in the order of `loci`, and whether that is the file's."""
    ordered = np.sort(loci)
    first, last = np.searchsorted(chunks["contig"], contig_of(ordered[[0, -1]]) + [0, 1])
    chunks = chunks[first:last]
    lows = locus_at(chunks["contig"], np.maximum(chunks["low"] - _NEAR, 0))
    highs = locus_at(chunks["contig"], np.minimum(chunks["high"], _PAST_ANY_POSITION))
    chunks = chunks[np.searchsorted(ordered, highs) > np.searchsorted(ordered, lows)]
    contigs, first_mention = np.unique(contig_of(loci), return_index=True)
    turn = first_mention[np.searchsorted(contigs, chunks["contig"])]
    return chunks[np.argsort(turn, kind="stable")], bool((np.diff(first_mention) > 0).all())


def _alone(records: Records) -> list[Records]:
    return [records]
