"""A matrix of allele counts, whatever file it came from."""

import logging
import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.measurements import SampleTable
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.spreadsheets import MISSING, Numbers, Sheet, refuse_repeats, tidy

log = logging.getLogger(__name__)
MOST_GENOTYPES = 2 * 10**9
_LOCUS = re.compile(r"([^:]+):(\d{1,10})(?:[:_].*)?")
_NOWHERE = MISSING | {"un", "unk", "unknown"}  # as a chromosome


class Marker(NamedTuple):
    name: str
    chromosome: str = ""
    position: float = math.nan
    allele: str = ""  # what is counted


def marker_at(name: str, chromosome: str, position: float, allele: str = "") -> Marker:
    """With no locus, if the chromosome is a code for an unknown one."""
    if tidy(chromosome).lower() in _NOWHERE:
        return Marker(name, allele=allele)
    return Marker(name, tidy(chromosome), position, allele)


def marker_named(name: str, allele: str = "") -> Marker:
    """With a locus, if the name is like chr2:1500."""
    locus = _LOCUS.fullmatch(name)
    return Marker(name, locus[1], int(locus[2]), allele) if locus else Marker(name, allele=allele)


@dataclass(frozen=True)
class Genotypes:
    source: str
    samples: list[str]
    markers: list[Marker]
    counts: np.ndarray  # float32, markers by samples; NaN is missing
    carried: SampleTable | None = None  # the traits that the file has beside them

    def __post_init__(self) -> None:
        if "" in self.samples:
            raise HapwecError(f"{self.source}: a sample has no name; name it, or remove its row")
        refuse_repeats(self.source, "sample", self.samples)

    def mapped(self, path: FilePath) -> Self:
        """With the loci in a table of marker, chromosome and position."""
        sheet = Sheet(path)
        if len(sheet.header) < 3:
            raise HapwecError(f"{sheet.name}: expected the columns marker, chromosome and position")
        names = {marker.name for marker in self.markers}
        rows = [sheet.header] * (sheet.header[0] in names) + list(sheet)  # it may have no header
        listed = [tidy(cells[0]) for cells in rows]
        refuse_repeats(sheet.name, "marker", listed)
        if names.isdisjoint(listed):
            raise HapwecError(
                f"{sheet.name}: its first column names {some_names(listed, 3)}, and the genotypes"
                f" have {some_names((marker.name for marker in self.markers), 3)}"
            )
        numbers = Numbers(sheet.name, sheet.delimiter)
        positions = numbers.read([cells[2] for cells in rows], listed, sheet.header[2]).tolist()
        numbers.check_marks()
        loci = {name: (rows[at][1], positions[at]) for at, name in enumerate(listed)}
        markers = [
            marker_at(name, *loci.get(name, ("", math.nan)), allele)
            for name, _, _, allele in self.markers
        ]
        if unplaced := [marker.name for marker in markers if not marker.chromosome]:
            log.warning(f"{sheet.name}: gives no position for {some_names(unplaced)}")
        return replace(self, markers=markers)


def refuse_too_many(name: str, genotypes: int) -> None:
    if genotypes > MOST_GENOTYPES:
        raise HapwecError(
            f"{name}: over the limit of {MOST_GENOTYPES:,} genotypes; prune or split the markers"
        )
