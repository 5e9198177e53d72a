"""A panel's haplotypes at the variants that the samples have, and whether the panel fits them."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.formats.contig_names import bare_name, some_names
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.panel.bcf import HIGHEST_ALLELE, RESERVED_CODES
from hapwec_cli.formats.panel.file import PanelFile, PanelRecords
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.model.alleles import contradicts
from hapwec_cli.runtime.kernels import kernel, widen
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)
_MOST_UNUSABLE = 0.1  # of a variant's heterozygous calls unphased, or of all its calls missing
_ENOUGH_TO_JUDGE = 10
_MOST_OTHER_REF = 1 / 3  # at positions that two builds share by chance, it is three quarters
_SAME_BUILD = "give a panel of the genome build that the calls were made on"
_LEAST_SHARED = 0.05  # even an array has a tenth of a person's variants


class Haplotypes(NamedTuple):
    """Variants of one contig that some of the panel's haplotypes have, and others lack."""

    keys: np.ndarray
    frequencies: np.ndarray
    carriers: np.ndarray  # (variants, bytes): one bit for each haplotype, the lowest first
    size: int  # in haplotypes


class Panel:
    def __init__(
        self, paths: Sequence[FilePath], vcf: Vcf, workers: Workers, cleanup: ExitStack
    ) -> None:
        self._files = [PanelFile(path, cleanup) for path in paths]
        self._vcf, self._workers = vcf, workers
        self._totals: Counter[str] = Counter()
        self._lacking: list[str] = []

    def read(self, genotypes: Genotypes, people: Sequence[int]) -> Haplotypes | None:
        """Those at the variants of `people`, or None if the panel lacks the contig."""
        contig = bare_name(genotypes.contig)
        files = self._files_with(contig)
        if not files:
            self._lacking.append(genotypes.contig)
            return None
        keys = genotypes.keys[people, 1]
        records = np.flatnonzero((keys < 0).any(0))
        wanted = _Wanted(
            np.unique(keys[keys < 0]), genotypes.positions[records], genotypes.ref_bases[records]
        )
        gathered = _Gathered(wanted, 2 * len(files[0].header.samples))
        for file in files if len(records) else ():
            for found in file.read(contig, wanted.positions, self._workers):
                gathered.add(found)
            gathered.refuse_misfit(file.name, genotypes.contig, self._vcf.name)
        within = (gathered.first <= wanted.positions) & (wanted.positions <= gathered.last)
        shared = gathered.counts["shared"]
        self._totals.update(calls=len(records), within=int(within.sum()), shared=shared)
        return gathered.haplotypes()

    def finish(self) -> None:
        """A job that was given regions may well get only contigs that no panel has."""
        name, totals = some_names(file.name for file in self._files), self._totals
        shared, problem = totals["shared"], ""
        # A panel of one gene is no misfit, so long as it fits within its own span.
        expected = totals["within"] if shared >= _ENOUGH_TO_JUDGE else totals["calls"]
        if self._lacking and not totals:
            contigs = sorted(set().union(*(file.contigs for file in self._files)))
            problem = f"has no contig {some_names(self._lacking)}, but {some_names(contigs)}"
        elif shared < _LEAST_SHARED * expected:
            problem = f"shares almost no sites with {self._vcf.name} ({shared} of {expected})"
        if problem and not self._vcf.regions:
            raise HapwecError(f"{name}: the panel {problem}; {_SAME_BUILD}")
        if problem:
            log.warning(f"{name}: the panel {problem}")
        elif self._lacking:
            log.warning(f"the panel has no contig {some_names(self._lacking)}, and is unused there")

    def _files_with(self, contig: str) -> list[PanelFile]:
        files = [file for file in self._files if contig in file.contigs]
        files = files or [file for file in self._files if file.find(contig)]
        for file in files[1:]:
            if file.header.samples != files[0].header.samples:
                raise HapwecError(
                    f"{file.name}: has contig {contig} as {files[0].name} has, but other samples;"
                    " join them with bcftools merge, or give one"
                )
        return files


class _Wanted(NamedTuple):
    keys: np.ndarray
    positions: np.ndarray  # of the records
    ref_bases: np.ndarray


class _Gathered:
    """The wanted variants of one contig, as the panel's records go by."""

    def __init__(self, wanted: _Wanted, haplotypes: int) -> None:
        self._wanted, self._haplotypes = wanted, haplotypes
        self._rows = 0
        self._keys, self._carried = np.zeros((2, len(wanted.keys)), np.int64)
        self._carriers = np.zeros((len(wanted.keys), -(-haplotypes // 8)), np.uint8)
        self._seen = np.zeros(len(wanted.keys), bool)
        self.first, self.last = np.inf, -np.inf
        self.counts: Counter[str] = Counter()

    def add(self, found: PanelRecords) -> None:
        self.first, self.last = min(self.first, found.first), max(self.last, found.last)
        wanted, variants = self._wanted, found.variants
        own_bases = wanted.ref_bases[np.searchsorted(wanted.positions, variants["position"])]
        other_ref = contradicts(variants["ref_base"], own_bases)
        self.counts.update(positions=len(variants), other_ref=int(other_ref.sum()))
        variants = variants.take(self._first_sightings(variants["key"]))
        marks = np.empty((len(variants), self._haplotypes // 2), np.uint16)
        tallies = np.zeros((4, len(variants)), np.int64)
        _mark_carriers(variants, found.calls, marks, tallies)
        carriers = np.packbits(marks.view(np.uint8), 1, "little")
        carried, heterozygous, unphased, missing = tallies
        not_phased = unphased > _MOST_UNUSABLE * heterozygous
        self.counts.update(
            shared=len(variants),
            heterozygous=int(np.count_nonzero(heterozygous)),
            unphased=int(not_phased.sum()),
        )
        usable = ~not_phased & (2 * missing <= _MOST_UNUSABLE * self._haplotypes)
        usable &= (carried > 0) & (carried < self._haplotypes)
        usable &= variants["allele"] <= HIGHEST_ALLELE
        rows = slice(self._rows, self._rows + int(usable.sum()))
        self._keys[rows], self._carried[rows] = variants["key"][usable], carried[usable]
        self._carriers[rows], self._rows = carriers[usable], rows.stop

    def refuse_misfit(self, name: str, contig: str, vcf_name: str) -> None:
        counts = self.counts
        if counts["other_ref"] > max(_MOST_OTHER_REF * counts["positions"], _ENOUGH_TO_JUDGE):
            raise HapwecError(
                f"{name}: the panel is of another genome build: its REF differs from that of"
                f" {vcf_name} at {counts['other_ref'] / counts['positions']:.0%} of the positions"
                f" that they share on {contig}; {_SAME_BUILD}"
            )
        if 2 * counts["unphased"] > counts["heterozygous"] > 0:
            raise HapwecError(
                f"{name}: the panel is unphased, with / between the alleles of its genotypes on"
                f" {contig}; give a phased one"
            )

    def haplotypes(self) -> Haplotypes:
        rows, count = slice(self._rows), self._haplotypes
        return Haplotypes(
            self._keys[rows], self._carried[rows] / count, self._carriers[rows], count
        )

    def _first_sightings(self, keys: np.ndarray) -> np.ndarray:
        """Which of these variants are wanted, and no repeats."""
        wanted = self._wanted.keys
        slots = np.minimum(wanted.searchsorted(keys), len(wanted) - 1)
        new = np.flatnonzero((wanted[slots] == keys) & ~self._seen[slots])
        self._seen[slots[new]] = True
        return new[np.unique(slots[new], return_index=True)[1]]


@kernel
def _mark_carriers(
    variants: np.ndarray, calls: np.ndarray, carriers: np.ndarray, tallies: np.ndarray
) -> None:
    """Both `calls` and `carriers` have two bytes for each sample, one for each haplotype.

    Tallies are of haplotypes that carry a variant, and of heterozygous, unphased and missing
    calls. A haploid call, as of a man's X, stands for both haplotypes.
    """
    for row in range(len(variants)):
        record, marks = calls[variants[row].record], carriers[row]
        wanted = variants[row].allele + 1
        carried = heterozygous = unphased = missing = 0
        for sample in range(len(record)):
            one, other = widen(record[sample]) & 0xFF, widen(record[sample]) >> 8
            first = widen(one >> 1 == wanted)
            second = widen(other >> 1 == wanted) if 2 <= other < RESERVED_CODES else first
            marks[sample] = first | second << 8
            carried += first + second
            heterozygous += first ^ second
            unphased += (first ^ second) & ~other
            missing += widen(not 2 <= one < RESERVED_CODES)
        tallies[0, row], tallies[1, row] = carried, heterozygous
        tallies[2, row], tallies[3, row] = unphased, missing
