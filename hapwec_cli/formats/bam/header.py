"""The header at the start of a BAM."""

import struct
from dataclasses import dataclass

from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.formats.vcf.header import to_text

MAGIC = b"BAM\1"
MAX_HEADER_BYTES = 1 << 30
_NUMBER = struct.Struct("<I")


@dataclass(frozen=True)
class BamHeader:
    text: str
    contig_lengths: dict[str, int]  # in the order that records count them
    size: int

    @property
    def sample_of_group(self) -> dict[str, str | None]:
        groups = (
            dict(field.split(":", 1) for field in line.split("\t") if ":" in field)
            for line in self.text.splitlines()
            if line.startswith("@RG\t")
        )
        return {group["ID"]: group.get("SM") for group in groups if "ID" in group}


def parse_bam_header(data: bytes, name: str) -> BamHeader | None:
    """None if `data` does not hold all of it yet."""
    if max(len(data), int.from_bytes(data[4:8], "little")) > MAX_HEADER_BYTES:
        raise corrupt(name, "its header is over the limit of 1 GB")
    lengths = {}
    try:
        text_end = 8 + _NUMBER.unpack_from(data, 4)[0]
        (count,), at = _NUMBER.unpack_from(data, text_end), text_end + 4
        for _ in range(count):
            name_end = at + 4 + _NUMBER.unpack_from(data, at)[0]
            (lengths[to_text(data[at + 4 : name_end - 1])],) = _NUMBER.unpack_from(data, name_end)
            at = name_end + 4
    except struct.error:
        return None
    if len(lengths) != count:
        raise corrupt(name, "its header names a contig twice")
    return BamHeader(to_text(data[8:text_end]).rstrip("\0"), lengths, at)
