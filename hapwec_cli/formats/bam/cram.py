"""CRAM, decoded a few containers at a time: from front to back, or where its index says."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.cram_containers import Container, read_container
from hapwec_cli.formats.bam.cram_ranges import hides_its_range, with_range
from hapwec_cli.formats.bam.cram_tags import keep_tags
from hapwec_cli.formats.bam.decoding import Decoder, DecodingError, part_size
from hapwec_cli.formats.bam.records import USED_TAGS
from hapwec_cli.formats.bam.stream import Piece, Records, whole_records
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.bgzf import OFFSET_BITS, ends_with, truncated
from hapwec_cli.formats.files.index import CHUNK, mismatch, spans
from hapwec_cli.formats.files.opening import resumed
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.model.loci import locus_at
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)
MAGIC = b"CRAM"
_DEFINITION_BYTES = 26
_ENDINGS = {  # by major version: an empty container that marks the end
    2: bytes.fromhex("0b000000ffffffff0fe0454f460000000001000001000606010001000100"),
    3: bytes.fromhex(
        "0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b"
    ),
}
_SAME_IN_ALL_ENDINGS = 21  # bytes; writers of version 2 spell the contig -1 in two ways
_USED_TAGS = {tag.encode() for tag in USED_TAGS}
_PART_BYTES = 1 << 19
_INDEX_COLUMNS = 6
_MAX_HEAD_BYTES = 4096  # of a container; more after the last listed one is another container
# Told any fields at all, htslib inflates only the blocks that they and the listed tags need.
_EVERY_FIELD = 0x1FFF


class Cram:
    def __init__(
        self,
        file: BinaryIO,
        name: str,
        start: bytes,
        reference: Reference | None,
        every_tag: bool,
        cleanup: ExitStack,
    ) -> None:
        """Unless `every_tag` is wanted, records have the `USED_TAGS`, and perhaps no others."""
        self._file, self._name, self._stream = file, name, resumed(start, file)
        definition = self._stream.read(_DEFINITION_BYTES)
        self.version = tuple(definition[len(MAGIC) : len(MAGIC) + 2])
        if len(definition) < _DEFINITION_BYTES:
            raise truncated(name)
        if self.version[0] not in _ENDINGS:
            raise HapwecError(
                f"{name}: this is CRAM {self.version[0]}, and hapwec reads versions 2 and 3;"
                " convert it with samtools view -C"
            )
        self._ending, self._checksums = _ENDINGS[self.version[0]], self.version[0] > 2
        self._needs_ending = self.version > (2, 0)
        self._drops_tags = self._checksums and not every_tag
        first = read_container(self._stream, name, self._checksums)
        if first is None:
            raise truncated(name)
        self._opening = definition + first.head + first.body
        # Reads that were stored without names are named after the file.
        settings = [f"name_prefix={Path(name).name}"]
        settings += [] if every_tag else ["decode_md=0", f"required_fields={_EVERY_FIELD}"]
        options = [word for setting in settings for word in ("--input-fmt-option", setting)]
        options += ["-T", reference.htslib_name] if reference else []
        self._decoder = Decoder(name, options, cleanup)
        self.header = self._decoder.header([self._opening, self._ending])
        self._part_bytes = part_size(_PART_BYTES, self.header)

    def check_ending(self) -> None:
        """Of a regular file. htslib only warns of one that is cut between two containers."""
        if self._needs_ending and not ends_with(self._file, self._ending[-_SAME_IN_ALL_ENDINGS:]):
            raise truncated(self._name)

    def records(self, workers: Workers) -> Iterator[Records]:
        decoded = workers.map(lambda part: list(self._decode(part)), self._parts())
        return self._checked(chain.from_iterable(decoded))

    def read_index(self, path: Path) -> np.ndarray | None:
        """A chunk for each slice and contig, as in a BAM's index. None if it is of no use."""
        with suppress(HapwecError, ValueError, OverflowError):
            text = b"".join(read_pieces(path, str(path)))
            contigs, starts, lengths, offsets, _, _ = _index_columns(text)
            bounds = self._bounds(np.unique(offsets))
            chunks = np.empty(len(offsets), CHUNK)
            chunks["contig"], chunks["low"], chunks["high"] = contigs, starts - 1, starts + lengths
            chunks["start"] = offsets << OFFSET_BITS
            chunks["end"] = bounds[np.searchsorted(bounds, offsets) + 1] << OFFSET_BITS
            chunks = chunks[contigs >= 0]
            if (np.diff(locus_at(chunks["contig"], chunks["low"])) < 0).any():
                return None  # reading it all will show whether the reads are out of order
            return chunks
        log.warning(f"{path}: does not fit {self._name} and is not used; make the index again")
        return None

    def pieces(self, chunks: np.ndarray, index: str) -> Iterator[Piece]:
        """`chunks` are in file order."""
        for first, start, end in spans(chunks, self._part_bytes):
            contig, low, *_ = chunks[first].tolist()
            load = partial(self._load, start >> OFFSET_BITS, end >> OFFSET_BITS, contig, low, index)
            yield Piece(contig, low, load)

    def _bounds(self, offsets: np.ndarray) -> np.ndarray:
        """`offsets` of containers and the end of the last, if they account for the whole file."""
        end = os.fstat(self._file.fileno()).st_size - len(self._ending) * self._needs_ending
        bounds = np.append(offsets, end)
        if bounds[0] != len(self._opening) or (np.diff(bounds) <= 0).any():
            raise ValueError
        if len(offsets):
            stored = os.pread(self._file.fileno(), 4, int(offsets[-1]))
            head_size = end - offsets[-1] - int.from_bytes(stored, "little")
            if not 0 < head_size < _MAX_HEAD_BYTES:
                raise ValueError
        return bounds

    def _load(self, start: int, end: int, contig: int, low: int, index: str) -> Iterator[Records]:
        """The first container is to hold a slice of `contig` from `low` on."""
        stored = BytesIO(os.pread(self._file.fileno(), end - start, start))
        try:
            part = list(self._containers(stored))
        except HapwecError as error:
            raise mismatch(index, self._name) from error
        if part[0].contig >= 0 and (part[0].contig != contig or part[0].start > low + 1):
            raise mismatch(index, self._name)
        return self._checked(self._decode(part))

    def _containers(self, file: BinaryIO) -> Iterator[Container]:
        return iter(partial(read_container, file, self._name, self._checksums), None)

    def _parts(self) -> Iterator[list[Container]]:
        part: list[Container] = []
        size, ended = 0, False
        for container in self._containers(self._stream):
            ended = not container.records
            if container.records:
                part.append(container)
                size += len(container.body)
            if size >= self._part_bytes:
                yield part
                part, size = [], 0
        if self._needs_ending and not ended:
            raise truncated(self._name)
        if part:
            yield part

    def _decode(self, containers: list[Container]) -> Iterator[np.ndarray]:
        parts = [self._opening]
        for head, body, *_ in map(self._with_known_range, containers):
            parts += [head, *keep_tags(body, _USED_TAGS)] if self._drops_tags else [head, body]
        try:
            yield from self._decoder.runs([*parts, self._ending], self.header.size)
        except DecodingError as error:
            if any(word in error.messages for word in ("reference", "MD5")):
                raise HapwecError(
                    f"{self._name}: the reference for this CRAM is missing or wrong"
                    f" ({error.cause}); give the FASTA that it was made with, using --reference"
                ) from error
            raise

    def _with_known_range(self, container: Container) -> Container:
        if not (self._checksums and hides_its_range(container)):
            return container
        index = self._decoder.index([self._opening, container.head, container.body, self._ending])
        if not index:
            return container
        contigs, starts, lengths, _, _, _ = _index_columns(index)
        start, end = int(starts.min()), int((starts + lengths).max())
        return with_range(container, int(contigs[0]), start, end - start)

    def _checked(self, runs: Iterable[np.ndarray]) -> Iterator[Records]:
        return whole_records(runs, len(self.header.contig_lengths), self._name)


def _index_columns(text: bytes) -> np.ndarray:
    """For each slice and contig: the contig, start, span, container, place in that, and size."""
    return np.array(text.split(), np.int64).reshape(-1, _INDEX_COLUMNS).T
