"""Writing BAM records as indexed BAM, CRAM or SAM."""

import struct
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from hapwec_cli import __version__
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.header import MAGIC, BamHeader
from hapwec_cli.formats.bam.index_writer import BAI_LIMIT, IndexPart, bai_bytes, index_part
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.bgzf import (
    BLOCK_HEADER,
    EOF_BLOCK,
    MAX_PAYLOAD,
    OFFSET_BITS,
    compress,
)
from hapwec_cli.formats.files.htslib import Tool
from hapwec_cli.formats.vcf.header import to_bytes

# libdeflate counts to 12. With this, a level means what it does to samtools.
_DEFLATE_LEVELS = (0, 1, 2, 3, 5, 6, 7, 8, 10, 12)
# htslib would choose 3.1, which Java tools in wide use cannot read.
_PORTABLE_CRAM, _NEWEST_CRAM = (3, 0), (3, 1)


class Packed(NamedTuple):
    blocks: bytes
    part: IndexPart


class BamWriter:
    """Any thread may `pack` records; `write` takes the results in order."""

    def __init__(self, file: BinaryIO, header: BamHeader, level: int) -> None:
        self._file, self._level = file, _DEFLATE_LEVELS[level]
        self._size = file.write(
            compress(_header_bytes(_with_program(header.text), header.contig_lengths), self._level)
        )
        self.parts: list[IndexPart] = []

    def pack(self, records: np.ndarray, offsets: np.ndarray, spans: np.ndarray) -> Packed:
        """`offsets` has each record's start and last their end; `spans` is as in `index_part`."""
        blocks, starts = compress(records, self._level), [0]
        while starts[-1] < len(blocks):
            (size,) = struct.unpack_from("<H", blocks, starts[-1] + len(BLOCK_HEADER))
            starts.append(starts[-1] + size + 1)
        virtual = (np.array(starts)[offsets // MAX_PAYLOAD] << OFFSET_BITS) + offsets % MAX_PAYLOAD
        virtual[-1] = len(blocks) << OFFSET_BITS
        return Packed(blocks, index_part(spans, virtual))

    def write(self, packed: Packed) -> None:
        self.parts.append(packed.part.moved(self._size << OFFSET_BITS))
        self._size += self._file.write(packed.blocks)


@contextmanager
def open_output(
    draft: Path,
    header: BamHeader,
    level: int,
    reference: Reference | None,
    input_cram: tuple[int, ...] = (),
) -> Iterator[BamWriter]:
    """In the format that the name says, or BAM. The index is written beside it.

    `input_cram` is the version of the CRAM that the records came from, if they did.
    """
    kind = draft.suffix.lower()
    if kind in (".cram", ".sam"):
        with _converter(draft, kind, reference, input_cram) as pipe:
            yield BamWriter(pipe, header, 0)
            pipe.write(EOF_BLOCK)
        return
    with draft.open("wb") as file:
        writer = BamWriter(file, header, level)
        yield writer
        file.write(EOF_BLOCK)
    if max(header.contig_lengths.values(), default=0) < BAI_LIMIT:
        Path(f"{draft}.bai").write_bytes(bai_bytes(writer.parts, len(header.contig_lengths)))
    else:
        with ExitStack() as cleanup:
            _check(
                Tool(cleanup, "samtools", "index", "-c", f"./{draft.name}", cwd=draft.parent), draft
            )


@contextmanager
def _converter(
    draft: Path, kind: str, reference: Reference | None, input_cram: tuple[int, ...]
) -> Iterator[BinaryIO]:
    options = ["-h", "-O", "sam"]
    if kind == ".cram":
        major, minor = _NEWEST_CRAM if input_cram > _PORTABLE_CRAM else _PORTABLE_CRAM
        options = ["-C", "--write-index", "--output-fmt-option", f"version={major}.{minor}"]
        options += ["-T", reference.htslib_name] if reference else ["--output-fmt-option", "no_ref"]
    with ExitStack() as cleanup:
        command = ("samtools", "view", "--no-PG", *options, "-o", f"./{draft.name}", "-")
        tool = Tool(cleanup, *command, stdin=subprocess.PIPE, cwd=draft.parent)
        # If it stops reading, its own complaint says why.
        with suppress(BrokenPipeError), cast(BinaryIO, tool.process.stdin) as pipe:
            yield pipe
        _check(tool, draft)


def _check(tool: Tool, draft: Path) -> None:
    if cause := tool.failure():
        raise HapwecError(f"{draft.name}: cannot write ({cause}); check the free space")


def _with_program(text: str) -> str:
    lines = text.rstrip("\n").split("\n") if text else []
    programs = [
        field.removeprefix("ID:")
        for line in lines
        for field in line.split("\t")
        if line.startswith("@PG\t") and field.startswith("ID:")
    ]
    names = ("hapwec" + f".{count}" * bool(count) for count in range(len(programs) + 1))
    name = next(name for name in names if name not in programs)
    previous = f"\tPP:{programs[-1]}" if programs else ""
    return "\n".join([*lines, f"@PG\tID:{name}\tPN:hapwec{previous}\tVN:{__version__}", ""])


def _header_bytes(text: str, lengths: Mapping[str, int]) -> bytes:
    def counted(content: str) -> bytes:
        return struct.pack("<I", len(to_bytes(content))) + to_bytes(content)

    contigs = (counted(f"{name}\0") + struct.pack("<I", size) for name, size in lengths.items())
    return b"".join([MAGIC, counted(text), struct.pack("<I", len(lengths)), *contigs])
