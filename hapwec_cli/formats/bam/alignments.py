"""The one way into reads: BAM, CRAM or SAM, indexed or not, always given as BAM records."""

import os
import struct
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.decoding import cram_index_fits, decode, is_plain_text
from hapwec_cli.formats.bam.header import MAGIC
from hapwec_cli.formats.bam.stream import BamStream, Records, check_records
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.bgzf import (
    EOF_BLOCK,
    MAX_BLOCK,
    OFFSET_BITS,
    corrupt,
    ends_with,
    is_bgzf,
    read_range,
    truncated,
)
from hapwec_cli.formats.files.index import Index, find_index, mismatch, read_index, spans
from hapwec_cli.formats.files.opening import display_name, open_input, own_path, scratch_folder
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.regions import Region
from hapwec_cli.formats.tables.fragments import Fragments, looks_like_fragments, read_fragments
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.runtime.workers import Workers

_SPAN_BYTES = 3 << 20
_POSITION_BITS = 32
_NEAR = 256  # a read this close to a place may still cover part of its allele


class Piece(NamedTuple):
    """Records that any thread can load, and about where they start."""

    contig: int
    position: int
    load: Callable[[], Records]


class Alignments:
    """An open file of reads."""

    def __init__(
        self,
        path: FilePath,
        file: BinaryIO,
        start: bytes,
        reference: Reference | None,
        cleanup: ExitStack,
        restore_md: bool = False,
    ) -> None:
        self.name = display_name(path)
        self._file, self._start, self._cleanup = file, start, cleanup
        self._path = own_path(path, file)
        self._decoder_options: list[object] = []
        self._index: Index | None = None
        self._records: Iterator[Records] | None = None
        self._ahead: Records | None = None
        if _content(start).startswith(MAGIC):
            if self._path and not ends_with(file, EOF_BLOCK):
                raise truncated(self.name)
            self._stream = BamStream(file, self.name, start)
            if self._path and (index_path := find_index(path, (".csi", ".bai"))):
                self._index = read_index(index_path)
        else:
            if is_plain_text(start):  # handed on as from a pipe, less what an editor may add
                self._path, self._start = None, start.removeprefix(BOM_UTF8)
            if start.startswith(b"CRAM"):
                self._decoder_options += ["--input-fmt-option", f"decode_md={restore_md:d}"]
                self._decoder_options += ["-T", reference.htslib_name] if reference else []
            self._stream = self._decode()
        self.header = self._stream.header
        if self._index:
            self._check_index(self._index)

    @property
    def indexed(self) -> bool:
        """Whether contigs can be read in any order."""
        return self._index is not None

    @property
    def cram_version(self) -> tuple[int, ...]:
        """Major and minor, or empty for another format."""
        return tuple(self._start[4:6]) if self._start.startswith(b"CRAM") else ()

    def narrow(self, regions: list[Region]) -> None:
        """Say that only these regions will be wanted. An indexed CRAM then decodes no others."""
        index = self._path and find_index(self._path, (".crai",))
        if not index or not regions or not self._start.startswith(b"CRAM"):
            return
        if not cram_index_fits(index, self._file):
            raise mismatch(index, self.name)
        bed = scratch_folder(self._cleanup) / "regions.bed"
        lines = (f"{r.contig}\t{max(r.start - _NEAR, 0)}\t{r.end + _NEAR}\n" for r in regions)
        bed.write_bytes(to_bytes("".join(lines)))
        self._decoder_options += ["-M", "-L", bed]
        self._stream = self._decode()

    def pieces(self, loci: np.ndarray, workers: Workers) -> Iterator[Piece]:
        """At least the records that cover `loci`, each (contig << 32) + position.

        Contigs come in the order of `loci`. Without an index that must be the file's order,
        from one call to the next too.
        """
        if not len(loci):
            return
        if self._index:
            yield from self._indexed_pieces(self._index, loci)
            return
        remaining = self.all_records(workers)
        last_contig = int(loci.max()) >> _POSITION_BITS
        while records := self._ahead or next(remaining, None):
            self._ahead = records if records.last >> _POSITION_BITS > last_contig else None
            yield Piece(
                *divmod(max(records.first, 0), 1 << _POSITION_BITS), partial(_same, records)
            )
            if self._ahead:
                return

    def all_records(self, workers: Workers) -> Iterator[Records]:
        """Every record not read so far, unmapped ones too, in file order."""
        self._records = self._records or self._stream.records(workers)
        return self._records

    def finish(self, workers: Workers) -> None:
        """Read a stream to its end, since damage or disorder there may have cost us reads."""
        if not self._index:
            for _ in self.all_records(workers):
                pass

    def _decode(self) -> BamStream:
        options = [*self._decoder_options, self._path or "-"]
        return decode(self._file, self.name, self._start, options, self._cleanup)

    def _indexed_pieces(self, index: Index, loci: np.ndarray) -> Iterator[Piece]:
        chunks, ordered = index.chunks, np.sort(loci)
        ends = np.searchsorted(chunks["contig"], (ordered[[0, -1]] >> _POSITION_BITS) + [0, 1])
        chunks = chunks[ends[0] : ends[1]]
        origin = chunks["contig"] << _POSITION_BITS
        before = np.searchsorted(ordered, origin + np.maximum(chunks["low"] - _NEAR, 0))
        after = np.searchsorted(ordered, origin + np.minimum(chunks["high"], 1 << _POSITION_BITS))
        chunks = chunks[after > before]
        contigs, first_place = np.unique(loci >> _POSITION_BITS, return_index=True)
        turn = first_place[np.searchsorted(contigs, chunks["contig"])]
        chunks = chunks[np.argsort(turn, kind="stable")]
        in_file_order = bool((np.diff(first_place) > 0).all())
        for chunk, start, end in spans(chunks, _SPAN_BYTES, bridge_contigs=in_file_order):
            contig, low, high, *_ = chunks[chunk].tolist()
            yield Piece(contig, low, partial(self._load, index, start, end, contig, low, high))

    def _load(
        self, index: Index, start: int, end: int, contig: int, low: int, high: int
    ) -> Records:
        """The first record is to start on `contig`, from `low` to `high`."""
        data = read_range(self._file, self.name, start, end)
        if data is None:
            raise index.mismatch(self.name)
        try:
            records = check_records(data, index.contig_count, self.name)
        except HapwecError as error:
            raise index.mismatch(self.name) from error
        if not len(data) or len(records.data) != len(data):
            raise index.mismatch(self.name)
        found, position = struct.unpack_from("<ii", data.data, 4)
        if found != contig or not low <= max(position, 0) < high:
            raise index.mismatch(self.name)
        return records

    def _check_index(self, index: Index) -> None:
        """An index of an earlier, shorter file would silently lose reads: see what follows it."""
        chunks, size = index.chunks, os.fstat(self._file.fileno()).st_size
        if index.contig_count != len(self.header.contig_lengths):
            raise index.mismatch(self.name)
        if not index.lists_everything() or (np.diff(chunks["contig"]) < 0).any():
            self._index = None
            return
        lengths = np.array(list(self.header.contig_lengths.values()))
        first = int(chunks["start"][0])
        if (chunks["low"] > lengths[chunks["contig"]]).any():
            self._index = None  # either it is damaged, or reads lie past their contig's end
            return
        if first >> OFFSET_BITS > 2 * self.header.size + MAX_BLOCK:
            raise index.mismatch(self.name)
        before = read_range(self._file, self.name, 0, first)
        block, skip = divmod(int(chunks["end"].max()), MAX_BLOCK)
        if before is None or len(before) != self.header.size or block > size:
            raise index.mismatch(self.name)
        stored = os.pread(self._file.fileno(), 3 * MAX_BLOCK, block)
        following = _content(stored, skip + 8)
        if (stored and not is_bgzf(stored)) or len(following) < skip:
            raise index.mismatch(self.name)
        if following[skip + 4 : skip + 8] not in (b"", b"\xff" * 4):
            raise index.mismatch(self.name)


def open_reads(
    path: FilePath, reference: Reference | None, cleanup: ExitStack, restore_md: bool = False
) -> Alignments | Fragments:
    """Alignments or a fragment file, told apart by their content.

    CRAM leaves out MD and NM tags, which take time to restore.
    """
    name, file = display_name(path), cleanup.enter_context(open_input(path))
    start = b""
    # Unbuffered, so that the rest of a pipe can be handed on by its descriptor.
    while len(start) < MAX_BLOCK and (more := os.read(file.fileno(), MAX_BLOCK)):
        start += more
    content = _content(start).removeprefix(BOM_UTF8)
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
    if is_sam or content.startswith((MAGIC, b"CRAM")):
        return Alignments(path, file, start, reference, cleanup, restore_md)
    if is_bgzf(start) and not content:
        raise corrupt(name)
    raise HapwecError(f"{name}: not BAM, CRAM, SAM or a fragment file; give aligned, sorted reads")


def _content(start: bytes, size: int = 4096) -> bytes:
    """About the first `size` bytes of what a file holds, given its first bytes as stored."""
    if not start.startswith(b"\x1f\x8b"):
        return start
    content = b""
    with suppress(zlib.error):
        while start and len(content) < size:
            member = zlib.decompressobj(wbits=31)
            content += member.decompress(start, size)
            start = member.unused_data
    return content


def _same(records: Records) -> Records:
    return records
