"""CRAM's containers, each of which htslib can decode alone: section 7 of its spec."""

from typing import BinaryIO, NamedTuple

from hapwec_cli.formats.bam.cram_fields import CHECKSUM_BYTES, Cursor, checksum
from hapwec_cli.formats.files.bgzf import corrupt, truncated

SEVERAL_CONTIGS = -2
_MAX_CONTAINER_BYTES, _MAX_SLICES = 1 << 30, 1 << 20


class Container(NamedTuple):
    head: bytes
    body: bytes
    contig: int  # -1 if its reads are unplaced, or SEVERAL_CONTIGS
    start: int  # counted from 1
    records: int
    counts: bytes  # the part of the head that counts its records, bases and blocks
    slice_starts: list[int]  # in the body


def read_container(file: BinaryIO, name: str, checksums: bool) -> Container | None:
    """The next one, or None at the end of the file."""
    head = Cursor(file)
    try:
        size = int.from_bytes(head.take(1) + head.take(3), "little")
        contig, start, _ = (head.number() for _ in range(3))
        counts_at, records = len(head.seen), head.number()
        head.skip_long_number()  # the records before it
        head.skip_long_number()  # its bases
        head.number()  # its blocks
        counts = bytes(head.seen[counts_at:])
        slice_starts = [head.number() for _ in range(min(head.number(), _MAX_SLICES))]
        intact = not checksums or checksum(head.seen) == head.take(CHECKSUM_BYTES)
    except EOFError as error:
        if head.seen:
            raise truncated(name) from error
        return None
    if not intact or size > _MAX_CONTAINER_BYTES:
        raise corrupt(name, "a container is damaged, or over the limit of 1 GB")
    body = file.read(size)
    if len(body) < size:
        raise truncated(name)
    return Container(bytes(head.seen), body, contig, start, records, counts, slice_starts)
