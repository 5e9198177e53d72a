"""A matrix of allele counts, from a VCF or from a table of samples by markers."""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.vcf_calls import read_calls
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.opening import NamedPath, display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.formats.tables.spreadsheets import MISSING, Numbers, Sheet
from hapwec_cli.formats.vcf.lines import MISSING_ALLELE
from hapwec_cli.formats.vcf.reader import open_vcf

MOST_GENOTYPES = 2 * 10**9
_LETTERS = re.compile(r"([A-Z])(?:[/|]?([A-Z]))?")
_PLACE = re.compile(r"([^:]+):(\d{1,10})(?:[:_].*)?")
_HETEROZYGOUS = ord("H")
_NOT_LETTERS = 255


class Marker(NamedTuple):
    name: str
    chromosome: str = ""
    position: float = np.nan
    allele: str = ""  # what is counted


@dataclass(frozen=True)
class Genotypes:
    source: str
    samples: list[str]
    markers: list[Marker]
    counts: np.ndarray  # float32, markers by samples; NaN is missing

    def mapped(self, path: FilePath) -> Self:
        """With the places in a table of marker, chromosome and position."""
        sheet = Sheet(path)
        if len(sheet.columns) < 2:
            sheet.refuse("expected the columns marker, chromosome and position")
        numbers, places = Numbers(sheet), {}
        for cells in sheet:
            (position,) = numbers.row(cells[1:2], sheet.rows[-1], sheet.columns[1:])
            if cells[0].strip().lower() not in MISSING and not np.isnan(position):
                places[sheet.rows[-1]] = cells[0].strip(), float(position)
        numbers.check_whole()
        if absent := [marker.name for marker in self.markers if marker.name not in places]:
            raise HapwecError(f"{sheet.name}: gives no place for {some_names(absent)}; add them")
        markers = [Marker(name, *places[name], allele) for name, _, _, allele in self.markers]
        return replace(self, markers=markers)


def read_genotypes(path: FilePath) -> Genotypes:
    name = display_name(path)
    with ExitStack() as cleanup:
        stored = rereadable(path, cleanup)
        with closing(read_pieces(stored, name, 64)) as pieces:
            start = next(pieces, b"").removeprefix(b"\xef\xbb\xbf").lstrip()
        read = _from_vcf if start.startswith((b"##", b"#CHROM", b"BCF\2")) else _from_table
        return read(NamedPath(stored, name))


def refuse_too_many(name: str, genotypes: int) -> None:
    if genotypes > MOST_GENOTYPES:
        raise HapwecError(
            f"{name}: over the limit of {MOST_GENOTYPES:,} genotypes; prune or split the markers"
        )


def _from_vcf(path: FilePath) -> Genotypes:
    """One marker for each alternative allele."""
    markers: list[Marker] = []
    with open_vcf(path) as vcf:
        parts = [np.zeros((0, len(vcf.samples)), np.int8)]
        for calls in read_calls(vcf):
            pairs = [
                (n, a) for n, site in enumerate(calls.sites) for a in range(1, len(site.alleles))
            ]
            for record, allele in pairs:
                site = calls.sites[record]
                markers.append(Marker(site.name, site.contig, site.position, site.alleles[allele]))
            refuse_too_many(vcf.name, len(markers) * len(vcf.samples))
            records, counted = np.array(pairs, dtype=int).reshape(-1, 2).T
            first, second = np.moveaxis(calls.alleles[records], 2, 0)
            copies = np.add(first == counted[:, None], second == counted[:, None], dtype=np.int8)
            copies[(first == MISSING_ALLELE) | (second == MISSING_ALLELE)] = -1
            parts.append(copies)
    counts = np.concatenate(parts, dtype=np.float32)
    counts[counts < 0] = np.nan
    return Genotypes(vcf.name, vcf.samples, markers, counts)


def _from_table(path: FilePath) -> Genotypes:
    sheet = Sheet(path)
    numbers, rows, top = Numbers(sheet), iter(sheet), []
    for cells in rows:  # up to the first call, which tells letters from numbers
        top.append(cells)
        if called := [value for value in map(numbers.parse, cells) if not np.isnan(value)]:
            break
    lettered = np.isinf(called).sum() > len(called) / 2
    parts: list[np.ndarray] = []
    for number, cells in enumerate(chain(top, rows)):
        refuse_too_many(sheet.name, (number + 1) * len(cells))
        if not lettered:
            parts.append(numbers.row(cells, sheet.rows[number], sheet.columns).astype(np.float32))
            continue
        parts.append(np.frombuffer(b"".join(map(_letters, cells)), np.uint8).reshape(-1, 2))
        for at in np.flatnonzero(parts[-1][:, 0] == _NOT_LETTERS)[:1]:
            raise HapwecError(
                f"{sheet.name}, row {sheet.rows[number]!r}, column {sheet.columns[at]!r}:"
                f" {cells[at][:40]!r} is not one or two letters like the other genotypes"
            )
    numbers.check_whole()
    counts, alleles = np.stack(parts, axis=1), [""] * len(sheet.columns)
    if lettered:
        counts, alleles = _count_letters(counts, sheet)
    markers = []
    for name, allele in zip(sheet.columns, alleles, strict=True):
        place = _PLACE.fullmatch(name)
        markers.append(
            Marker(name, place[1], int(place[2]), allele) if place else Marker(name, allele=allele)
        )
    return Genotypes(sheet.name, sheet.rows, markers, counts)


@cache
def _letters(cell: str) -> bytes:
    """Two bytes: a call's letters, with zero for each that it lacks."""
    cell = cell.strip().upper()
    if cell.lower() in MISSING or cell in ("N", "NN", "N/N", "00"):
        return bytes(2)
    found = _LETTERS.fullmatch(cell)
    return (found[1] + (found[2] or "\0")).encode() if found else bytes([_NOT_LETTERS] * 2)


def _count_letters(letters: np.ndarray, sheet: Sheet) -> tuple[np.ndarray, list[str]]:
    """Count each marker's later letter in the alphabet. `letters` is markers by samples by two."""
    first, second = letters[..., 0], letters[..., 1]
    single = (first > 0) & (second == 0)
    others = set(np.flatnonzero(np.bincount(first[single]))) - {_HETEROZYGOUS}
    mixed = single & (first == _HETEROZYGOUS) & (len(others) > 1)
    if mixed.any() or second.any():  # beside heterozygotes, a lone letter is a homozygote
        second[single] = first[single]
    letters[mixed] = 0
    counted = letters.max(axis=(1, 2))
    lowest = np.where(letters > 0, letters, _NOT_LETTERS).min(axis=(1, 2))
    third = (letters > lowest[:, None, None]) & (letters < counted[:, None, None])
    for marker in np.flatnonzero(third.any(axis=(1, 2)))[:1]:
        found = ", ".join(chr(letter) for letter in np.unique(letters[marker]) if letter)
        raise HapwecError(
            f"{sheet.name}, column {sheet.columns[marker]!r}: has the letters {found}, but a marker"
            " has two; write missing calls as NA, or code the genotypes as numbers"
        )
    counts = (letters == counted[:, None, None]).sum(axis=2, dtype=np.float32)
    counts[first == 0] = np.nan
    counts[mixed] = 1
    return counts, [chr(letter).strip("\0") for letter in counted]
