"""Telling htslib where the reads of a CRAM container lie, so that it loads little of the reference.

samtools marks every second container of long reads as being on several contigs. For each of those
htslib would load the whole chromosome, which takes longer than decoding the reads.
"""

from contextlib import suppress
from itertools import accumulate, pairwise

from hapwec_cli.formats.bam.cram_containers import SEVERAL_CONTIGS, Container
from hapwec_cli.formats.bam.cram_fields import (
    Cursor,
    checksum,
    is_constant,
    itf8,
    preserved_settings,
    sized,
)


def hides_its_range(container: Container) -> bool:
    """Whether a version 3 container is on one contig, and can say so without harm."""
    if container.contig != SEVERAL_CONTIGS:
        return False
    with suppress(EOFError, KeyError, ValueError):
        content = Cursor(Cursor(container.body).raw_block()[1])
        if preserved_settings(content.sized())[b"AP"] != b"\0":
            return False  # positions count from the start that the slice states
        series = Cursor(content.sized())
        for _ in range(series.number()):
            key, codec, parameters = series.take(2), series.number(), Cursor(series.sized())
            if key == b"RI":  # each read's contig
                return is_constant(codec, parameters)
    return False


def with_range(container: Container, contig: int, start: int, span: int) -> Container:
    """What is unusual or damaged is left as it is, for htslib to judge."""
    if contig < 0 or start < 1 or span < 1:
        return container
    stated = itf8(contig) + itf8(start) + itf8(span)
    bounds = [0, *container.slice_starts, len(container.body)]
    parts = [container.body[low:high] for low, high in pairwise(bounds)]
    try:
        parts[1:] = [_slice_with_range(part, stated) for part in parts[1:]]
    except (EOFError, ValueError):
        return container
    *slice_starts, size = accumulate(map(len, parts))
    head = size.to_bytes(4, "little") + stated + container.counts
    head += b"".join(map(itf8, [len(slice_starts), *slice_starts]))
    return container._replace(
        head=head + checksum(head),
        body=b"".join(parts),
        contig=contig,
        start=start,
        slice_starts=slice_starts,
    )


def _slice_with_range(stored: bytes, stated: bytes) -> bytes:
    """A slice's first block is its header, which starts with its contig, start and span."""
    block = Cursor(stored)
    head, content = block.raw_block()
    old_range = Cursor(content)
    for _ in range(3):
        old_range.number()
    content = stated + content[len(old_range.seen) :]
    # The method and the type stay. Then come the block's number, and its size packed and unpacked.
    header = head[:2] + itf8(0) + itf8(len(content)) + sized(content)
    return header + checksum(header) + stored[len(block.seen) :]
