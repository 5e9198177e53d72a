"""HapMap's text format, as TASSEL and GAPIT write it: a row for each marker."""

import math
from functools import cache

import numpy as np

from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker, marker_at, refuse_too_many
from hapwec_cli.formats.tables.spreadsheets import MISSING, Sheet, parse_number, tidy

_NAME, _ALLELES, _CHROMOSOME, _POSITION = range(4)
_FIRST_SAMPLE = 11
_BASES = "ACGT+-DI"  # an indel's alleles are + and -, or I and D
_AMBIGUOUS = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}


def is_hapmap(sheet: Sheet) -> bool:
    names = [name.lower() for name in sheet.header[:_FIRST_SAMPLE]]
    return len(sheet.header) > _FIRST_SAMPLE and names[0].startswith("rs") and names[1] == "alleles"


def read_hapmap(sheet: Sheet) -> Genotypes:
    """One marker for each allele but the first."""
    samples = sheet.header[_FIRST_SAMPLE:]
    markers: list[Marker] = []
    rows = []
    for cells in sheet:
        listed = [base for base in cells[_ALLELES].upper() if base in _BASES]
        calls = {cell: _bases(cell, "-" in listed) for cell in set(cells[_FIRST_SAMPLE:])}
        if faulty := [cell for cell, bases in calls.items() if bases.strip(_BASES)]:
            sheet.refuse(f"{min(faulty)[:40]!r} is not a genotype such as AG, R or NN")
        seen = sorted(set("".join(calls.values())))
        alleles = [base for base in dict.fromkeys(listed + seen) if base in seen]
        position = parse_number(cells[_POSITION])
        chromosome = "" if tidy(cells[_CHROMOSOME]) == "0" else cells[_CHROMOSOME]
        locus = chromosome, position if math.isfinite(position) else math.nan
        for allele in alleles[1:] or listed[-1:]:
            copies = {
                cell: bases.count(allele) if bases else np.nan for cell, bases in calls.items()
            }
            rows.append(np.fromiter(map(copies.get, cells[_FIRST_SAMPLE:]), np.float32))
            markers.append(marker_at(tidy(cells[_NAME]), *locus, allele))
        refuse_too_many(sheet.name, len(markers) * len(samples))
    return Genotypes(sheet.name, samples, markers, np.reshape(rows, (len(rows), len(samples))))


@cache
def _bases(cell: str, has_deletion: bool) -> str:
    """A call's two alleles, or none if it is missing."""
    call = cell.strip().upper().replace("/", "")
    if has_deletion and call in ("-", "--"):
        return "--"
    if call.lower() in MISSING or (len(call) <= 2 and "N" in call) or call in ("..", "00"):
        return ""
    return _AMBIGUOUS.get(call, call * 2) if len(call) == 1 else call if len(call) == 2 else "?"
