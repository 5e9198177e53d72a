"""The header of a VCF, kept as the lines that it was."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hapwec_cli.errors import HapwecError

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_DECLARATION = re.compile(r"##(\w+)=<(?:.*?,)??\s*ID=([^,>]+)")
_LENGTH = re.compile(r"[<,]\s*length=(\d{1,18})[,>]")
_BCF_NUMBER = re.compile(r",IDX=(\d{1,9})>$")


def to_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through `to_bytes`."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def declared(line: str) -> tuple[str, str] | None:
    """("FORMAT", "PS") for the line that declares that key, and so on."""
    found = _DECLARATION.match(line)
    return (found[1], found[2]) if found else None


@dataclass(frozen=True)
class VcfHeader:
    meta: list[str]
    columns: list[str]
    line_count: int
    size: int  # in bytes

    @property
    def samples(self) -> list[str]:
        return self.columns[len(FIXED_COLUMNS) + 1 :]

    @cached_property
    def declarations(self) -> dict[tuple[str, str], str]:
        return {key: line for line in self.meta if (key := declared(line))}

    @cached_property
    def contig_lengths(self) -> dict[str, int | None]:
        return {
            name: int(found[1]) if (found := _LENGTH.search(line)) else None
            for (kind, name), line in self.declarations.items()
            if kind == "contig"
        }

    def bcf_contigs(self) -> dict[int, str]:
        """By the number that a BCF's records and index give each: its IDX, or else the next."""
        numbered: dict[int, str] = {}
        following = 0
        for name in self.contig_lengths:
            given = _BCF_NUMBER.search(self.declarations["contig", name])
            number = int(given[1]) if given else following
            numbered[number] = name
            following = max(following, number + 1)
        return numbered


def parse_header(pieces: Iterable[bytes], name: str) -> VcfHeader:
    """Read up to the #CHROM line from pieces that are cut at line ends."""
    meta: list[str] = []
    size = 0
    for number, raw in enumerate((line for piece in pieces for line in piece.splitlines(True)), 1):
        size += len(raw)
        line = to_text(raw).removeprefix("\ufeff").rstrip("\r\n")
        if line.startswith("#CHROM") and raw.endswith(b"\r"):
            raise HapwecError(f"{name}: its lines end in CR alone; save it with Unix line ends")
        if line.startswith("#CHROM"):
            return VcfHeader(meta, _columns(line, name), number, size)
        if line.startswith("#"):
            meta.append(line.rstrip("\t"))
        elif line.strip():
            break
    if meta:
        raise HapwecError(
            f"{name}: the VCF header has no #CHROM line; is the file truncated or edited?"
        )
    raise HapwecError(
        f"{name}: {'not a VCF in UTF-8, nor a BCF' if size else 'is empty'};"
        " expected variant calls that start with ##fileformat=VCF"
    )


def _columns(line: str, name: str) -> list[str]:
    columns = line.rstrip("\t ").split("\t")
    if columns[:9] not in (FIXED_COLUMNS, [*FIXED_COLUMNS, "FORMAT"]):
        raise HapwecError(
            f"{name}: the #CHROM line must name the standard columns, with tabs between"
        )
    repeated = [sample for sample, count in Counter(columns[9:]).items() if count > 1]
    if repeated:
        raise HapwecError(
            f"{name}: sample {repeated[0]} appears twice; rename one with bcftools reheader"
        )
    return columns
