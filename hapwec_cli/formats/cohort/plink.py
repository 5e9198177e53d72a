"""PLINK's binary files (.bed with .bim and .fam), and its text export (.raw)."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import (
    Genotypes,
    Marker,
    marker_at,
    marker_named,
    refuse_too_many,
)
from hapwec_cli.formats.cohort.measurements import SampleTable, joined_names
from hapwec_cli.formats.cohort.sample_rows import read_numbers
from hapwec_cli.formats.files.opening import open_input
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import text_lines
from hapwec_cli.formats.tables.spreadsheets import Sheet, parse_number

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_FAMILY, _SAMPLE, _, _, _SEX, _PHENOTYPE = range(6)
_SUFFIXES = (".bed", ".bim", ".fam")
_MAGIC = b"\x6c\x1b"
_COUNTED = re.compile(r"(.+)_([^_(]+)(?:\(/.*\))?")  # rs7_A, or rs7_A(/G) with the other allele


def bed_of(path: FilePath) -> Path | None:
    """The .bed file that is meant by any file of its set, or by their common prefix."""
    if Path(path).suffix in _SUFFIXES:
        return Path(path).with_suffix(".bed")
    bed = Path(f"{os.fspath(path)}.bed")
    return bed if not os.path.exists(path) and bed.is_file() else None


def files_of(path: FilePath) -> list[FilePath]:
    bed = bed_of(path)
    return [bed.with_suffix(suffix) for suffix in _SUFFIXES] if bed else [path]


def refuse_stray_bed(start: bytes, name: str) -> None:
    if start.startswith(_MAGIC):
        raise HapwecError(
            f"{name}: give PLINK's files as NAME.bed, uncompressed and beside NAME.bim and NAME.fam"
        )


def read_bed(bed: Path) -> Genotypes:
    """Counts the first allele of the .bim, as PLINK does."""
    from bed_reader import open_bed

    with open_input(bed) as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise HapwecError(f"{bed}: not PLINK's genotypes; write them with plink --make-bed")
    fam = bed.with_suffix(".fam")
    samples, carried = _people(str(fam), _rows(fam), " ")
    markers = [_marker(*row[:5]) for row in _rows(bed.with_suffix(".bim"))]
    refuse_too_many(str(bed), len(samples) * len(markers))
    try:
        with open_bed(bed.absolute(), len(samples), len(markers), num_threads=1) as reader:
            counts = reader.read(dtype="float32", order="F").T
    except ValueError as error:
        raise HapwecError(
            f"{bed}: does not hold the {len(markers):,} markers and {len(samples):,} samples of its"
            " .bim and .fam; is one of them cut short, or from another set?"
        ) from error
    return Genotypes(str(bed), samples, markers, counts, carried)


def _rows(path: Path) -> list[list[str]]:
    rows: list[list[str]] = []
    for number, line in enumerate(text_lines(path), 1):
        if (cells := line.split()) and not line.startswith("#"):
            rows.append(cells)
            if len(cells) != max(len(rows[0]), len(_FAM_COLUMNS)):
                raise HapwecError(f"{path}, line {number}: expected PLINK's six columns")
    if not rows:
        raise HapwecError(f"{path}: is empty; write it again with plink --make-bed")
    return rows


def _marker(chromosome: str, name: str, centimorgans: str, base_pair: str, allele: str) -> Marker:
    position = parse_number(base_pair)
    name = f"{chromosome}:{base_pair}" if name == "." else name
    chromosome = "" if chromosome == "0" else chromosome
    return marker_at(name, chromosome, position if 0 < position < math.inf else math.nan, allele)


def _people(
    source: str, rows: Sequence[list[str]], delimiter: str
) -> tuple[list[str], SampleTable]:
    """The samples and their traits. GEMMA adds further traits after the sixth column."""
    columns = [list(column) for column in zip(*rows, strict=True)]
    samples = columns[_SAMPLE]
    if len(set(samples)) < len(samples):
        samples = joined_names(columns[_FAMILY], samples)
    named = {"SEX": [sex if sex in ("1", "2") else "" for sex in columns[_SEX]]}
    for number, column in enumerate(columns[_PHENOTYPE:], 1):
        named["PHENOTYPE" if number == 1 else f"PHENOTYPE{number}"] = column
    return samples, SampleTable(source, samples, named, delimiter, plink=True)


def is_raw(sheet: Sheet) -> bool:
    return sheet.header[: len(_FAM_COLUMNS)] == _FAM_COLUMNS


def read_raw(sheet: Sheet) -> Genotypes:
    first = len(_FAM_COLUMNS)
    people, counts = read_numbers(sheet, iter(sheet), first, named_by=_SAMPLE)
    samples, carried = _people(sheet.name, people, sheet.delimiter)
    markers = [
        marker_named(*parts.groups()) if (parts := _COUNTED.fullmatch(name)) else marker_named(name)
        for name in sheet.header[first:]
    ]
    additive = np.flatnonzero([marker.allele != "HET" for marker in markers])  # from --recode AD
    markers = [markers[at] for at in additive]
    return Genotypes(sheet.name, samples, markers, counts[additive], carried)
