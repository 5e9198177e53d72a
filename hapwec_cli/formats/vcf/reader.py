"""The one way into variant calls: VCF or BCF, compressed or not, from a file or a pipe."""

import io
import logging
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import match_contigs, some_names
from hapwec_cli.formats.files.bgzf import (
    EOF_BLOCK,
    OFFSET_BITS,
    WrongOffset,
    inflate_range,
    read_range,
)
from hapwec_cli.formats.files.binary import as_array
from hapwec_cli.formats.files.htslib import STANDARD_OUTPUT, Tool
from hapwec_cli.formats.files.index import Index, find_index, read_index, spans
from hapwec_cli.formats.files.opening import (
    display_name,
    rereadable,
    scratch_folder,
    scratch_full,
    spool,
)
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import PIECE_BYTES, read_pieces, whole_lines
from hapwec_cli.formats.regions import MAX_POSITION, Region, RegionSet, parse_regions
from hapwec_cli.formats.vcf.header import VcfHeader, parse_header, to_text
from hapwec_cli.formats.vcf.lines import (
    BAD_POSITION,
    CHROM,
    FORMAT,
    HEADER_LINE,
    LINE_END,
    POS,
    SAMPLES,
    WRONG_COLUMNS,
    VcfBatch,
    split_lines,
)

log = logging.getLogger(__name__)
_FAULTS = {
    WRONG_COLUMNS: "not {} tab-separated columns, as in the header; is it truncated or edited?",
    BAD_POSITION: f"POS is not a whole number from 0 to {MAX_POSITION}; mend the record",
    HEADER_LINE: "a header line among the records; join VCFs with bcftools concat, not cat",
}
_HEADER_PIECE = 1 << 16
_BCF_MAGIC, _BCF_TEXT_OFFSET = b"BCF\2", 9  # the minor version and the header's size lie between


@dataclass(frozen=True)
class Vcf:
    name: str
    header: VcfHeader
    regions: RegionSet | None
    _text: Path
    _excerpt: bool = False  # whether the text holds only what an index gave for the regions

    @property
    def samples(self) -> list[str]:
        return self.header.samples

    def slots(self, columns: Sequence[int]) -> np.ndarray:
        """For each sample up to the last of `columns`, its index among them, or -1."""
        slot_of_column = np.full(max(columns, default=-1) + 1, -1)
        slots = [slot for slot, column in enumerate(columns) if column >= 0]
        slot_of_column[[columns[slot] for slot in slots]] = slots
        return slot_of_column

    def batches(self, pieces: Iterable[bytes] | None = None) -> Iterator[VcfBatch]:
        """The records in the regions, checked to be well formed and sorted. Can be called again.

        `pieces` of the file's text, if given, are read in place of its whole body.
        """
        line, ordinal = self.header.line_count + 1, 0
        order = _OrderCheck(self.name)
        for text in whole_lines(self._body() if pieces is None else pieces, self.name):
            batch, lines = self._split(text, line, ordinal)
            line, ordinal = line + lines, ordinal + len(batch.positions)
            if self.regions:
                batch = _within(batch, self.regions)
            if len(batch.positions):
                order.check(batch)
                yield batch

    def _body(self) -> Iterator[bytes]:
        skip = self.header.size
        for piece in read_pieces(self._text, self.name):
            yield piece[skip:]
            skip = max(skip - len(piece), 0)

    def _split(self, text: bytes, line: int, ordinal: int) -> tuple[VcfBatch, int]:
        room, columns = text.count(b"\n") + 1, len(self.header.columns)
        fields, positions = np.empty((room, LINE_END + 1), np.int64), np.empty(room, np.int64)
        new_contig = np.empty(room, bool)
        count, lines, fault = split_lines(as_array(text), columns, fields, positions, new_contig)
        if fault:
            where = "in the chosen regions" if self._excerpt else f"line {line + lines}"
            raise HapwecError(f"{self.name}, {where}: {_FAULTS[fault].format(columns)}")
        starts = np.flatnonzero(new_contig[:count])
        contigs = [to_text(text[a : b - 1]) for a, b in fields[starts, CHROM : POS + 1].tolist()]
        ordinals = np.arange(ordinal, ordinal + count)
        batch = VcfBatch(
            as_array(text),
            fields[:count],
            positions[:count],
            ordinals,
            contigs,
            np.append(starts, count),
        )
        if count and self.samples and not text.endswith(b"\n") and _looks_cut(batch):
            raise HapwecError(
                f"{self.name}: truncated in its last record; if it is whole, end it with a newline"
            )
        return batch, lines


@contextmanager
def open_vcf(
    path: FilePath,
    regions: Sequence[FilePath] | RegionSet = (),
    use_index: bool = True,
    genome: Collection[str] = (),
) -> Iterator[Vcf]:
    """Open calls for reading. With `regions`, only records whose POS is in one are given.

    A region on one of the `genome`'s contigs that the VCF never names is empty, and no mistake.
    Nor is one on any contig, if the regions are those of another file that is open already.
    """
    name = display_name(path)
    with ExitStack() as cleanup:
        stored = rereadable(path, cleanup)
        binary = is_bcf(stored, name)
        wanted, excerpt = None, False
        if regions:
            header = read_header(stored, name, binary)
            index = index_beside(stored) if use_index else None
            numbered = numbered_contigs(header, binary, index)
            unlisted = None if binary or index else Vcf(name, header, None, stored)
            listed = {*header.contig_lengths, *numbered.values()}
            wanted = _resolve(regions, listed, unlisted, genome, name)
            if index and is_usable(index, numbered, header):
                stored = _extract(stored, name, index, numbered, wanted, cleanup)
                excerpt = True
        if binary:
            stored = _decode(stored, name, cleanup)
        yield Vcf(name, read_header(stored, name), wanted, stored, excerpt)


def is_bcf(path: Path, name: str) -> bool:
    with closing(read_pieces(path, name, _HEADER_PIECE)) as pieces:
        return next(pieces, b"").startswith(_BCF_MAGIC)


def read_header(path: Path, name: str, binary: bool = False) -> VcfHeader:
    with closing(read_pieces(path, name, _HEADER_PIECE)) as pieces:
        start = next(pieces, b"")[_BCF_TEXT_OFFSET if binary else 0 :]
        return parse_header(whole_lines(chain([start], pieces), name), name)


def _decode(path: Path, name: str, cleanup: ExitStack) -> Path:
    command = ("bcftools", "view", "--no-version", "-o", STANDARD_OUTPUT, path)
    tool = Tool(cleanup, *command, stdout=subprocess.PIPE)
    text = spool(cast(BinaryIO, tool.process.stdout), b"", cleanup)
    if cause := tool.failure():
        raise HapwecError(f"{name}: cannot read this BCF ({cause}); copy or make it again")
    return text


def _resolve(
    texts: Sequence[FilePath] | RegionSet,
    contigs: set[str],
    unlisted: Vcf | None,
    genome: Collection[str],
    name: str,
) -> RegionSet:
    """`unlisted` is a file that may have records on other contigs than `contigs`."""
    if unlisted and not contigs:  # only its records can tell a name with a colon from a range
        contigs, unlisted = _contigs_with_records(unlisted), None
    if isinstance(texts, RegionSet):
        regions = [Region(c, start, end) for c in texts.edges for start, end in texts.ranges(c)]
        genome = texts.edges
    else:
        regions = parse_regions(texts, {*contigs, *genome})
    if unlisted and not contigs >= {region.contig for region in regions}:
        contigs = contigs | _contigs_with_records(unlisted)
    if not contigs:
        return RegionSet(regions)
    asked = dict.fromkeys(region.contig for region in regions)
    # Regions from two sources may spell one contig in two ways.
    spelling = match_contigs([contig for contig in asked if contig not in contigs], contigs)
    spelling |= {contig: contig for contig in asked if contig in contigs}
    spelling = match_contigs(asked, genome) | spelling
    if unknown := [contig for contig in asked if contig not in spelling]:
        problem = f"{name}: has no contig {some_names(unknown)}"
        if not spelling:
            raise HapwecError(f"{problem}; choose a region on {some_names(sorted(contigs))}")
        log.warning(f"{problem}; the other regions are used")
    return RegionSet(r._replace(contig=spelling[r.contig]) for r in regions if r.contig in spelling)


def _contigs_with_records(vcf: Vcf) -> set[str]:
    return {contig for batch in vcf.batches() for contig in batch.contigs}


def index_beside(path: Path) -> Index | None:
    found = find_index(path, (".csi", ".tbi"))
    return read_index(found) if found else None


def numbered_contigs(header: VcfHeader, binary: bool, index: Index | None) -> dict[int, str]:
    """The contigs by their number in the index."""
    if binary:
        return header.bcf_contigs()
    return dict(enumerate(index.contig_names)) if index else {}


def is_usable(index: Index, numbered: dict[int, str], header: VcfHeader) -> bool:
    return _names_agree(index, numbered, header) and index.lists_everything()


def refuse_unindexed_end(file: BinaryIO, name: str, index: Index) -> None:
    """Records past the index's last chunk show that the index is stale."""
    last, size = int(index.chunks["end"].max()), file.seek(0, io.SEEK_END)
    if size - (last >> OFFSET_BITS) > (1 << OFFSET_BITS) + len(EOF_BLOCK):
        raise index.mismatch(name)
    unindexed = read_range(file, name, last, size << OFFSET_BITS)
    if unindexed is None or unindexed.tobytes().strip():
        raise index.mismatch(name)


def _names_agree(index: Index, numbered: dict[int, str], header: VcfHeader) -> bool:
    """If not, the index may file a contig's records under another name; all is then read."""
    names = set(numbered.values())
    if len(names) < len(numbered) or not names <= (header.contig_lengths.keys() or names):
        return False
    if index.contig_names and len(index.contig_names) != index.contig_count:
        return False
    return bool(np.isin(index.chunks["contig"], list(numbered)).all())


def _extract(
    path: Path,
    name: str,
    index: Index,
    numbered: dict[int, str],
    wanted: RegionSet,
    cleanup: ExitStack,
) -> Path:
    """An uncompressed copy of the header and of the ranges that the index gives for `wanted`."""
    chunks = index.chunks
    keep = np.zeros(len(chunks), bool)
    by_contig = np.argsort(chunks["contig"], kind="stable")
    numbers = chunks["contig"][by_contig]
    for number, contig in numbered.items():
        if contig in wanted.edges:
            rows = by_contig[slice(*np.searchsorted(numbers, [number, number + 1]))]
            keep[rows] = wanted.touches(contig, chunks["low"][rows], chunks["high"][rows])
    ranges = [
        (0, int(chunks["start"][0])),
        *(span[1:] for span in spans(chunks[keep], PIECE_BYTES)),
    ]
    subset = scratch_folder(cleanup) / "subset"
    with path.open("rb") as file:
        refuse_unindexed_end(file, name, index)
        try:
            with subset.open("wb") as out:
                for start, end in ranges:
                    out.writelines(run.data for run in inflate_range(file, name, start, end))
        except WrongOffset as error:
            raise index.mismatch(name) from error
        except OSError as error:
            raise scratch_full(error) from error
    return subset


def _within(batch: VcfBatch, regions: RegionSet) -> VcfBatch:
    keep = np.zeros(len(batch.positions), bool)
    for contig, start, end in zip(
        batch.contigs, batch.contig_starts, batch.contig_starts[1:], strict=False
    ):
        if contig in regions.edges:
            keep[start:end] = regions.holds(contig, batch.positions[start:end] - 1)
    return batch.select(keep)


def _looks_cut(batch: VcfBatch) -> bool:
    """Without a final newline, a short last call is more likely cut than written so."""
    keys, call = batch.column(-1, FORMAT), batch.column(-1, SAMPLES).rpartition("\t")[2]
    return call.count(":") < keys.count(":") or (keys == "GT" and not set(call) & set("/|"))


class _OrderCheck:
    def __init__(self, name: str) -> None:
        self._name, self._contig, self._position = name, "", 0
        self._seen: set[str] = set()

    def check(self, batch: VcfBatch) -> None:
        """Only calls need to be in order, and `<name>` is an assembly's contig, off the genome."""
        on_genome = [not contig.startswith("<") for contig in batch.contigs]
        batch = batch.select(
            batch.has_genotype() & np.repeat(on_genome, np.diff(batch.contig_starts))
        )
        if not len(batch.positions):
            return
        backwards = np.diff(batch.positions, prepend=self._position) < 0
        for contig, start in zip(batch.contigs, batch.contig_starts.tolist(), strict=False):
            if contig != self._contig:
                backwards[start] = contig in self._seen
                self._seen.add(contig)
                self._contig = contig
        if backwards.any():
            locus = batch.locus_text(int(backwards.argmax()))
            raise HapwecError(f"{self._name}: not sorted at {locus}; sort it with bcftools sort")
        self._position = batch.positions[-1]
