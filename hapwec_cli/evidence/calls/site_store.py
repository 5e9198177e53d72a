"""All sites of a run and their results, on disk, handed out a few whole contigs at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import (
    HETEROZYGOUS,
    HOMOZYGOUS,
    PROBE,
    RESIZED,
    SITE,
    SMALL,
    SMALLEST_ROUGH_CALL,
    Rules,
    Sites,
    parse_sites,
)
from hapwec_cli.evidence.reads.snippets import MARGIN
from hapwec_cli.evidence.structural.records import describe_structures
from hapwec_cli.formats.contig_names import match_contigs
from hapwec_cli.formats.files.disk_array import DiskArray
from hapwec_cli.formats.vcf.lines import VcfBatch
from hapwec_cli.formats.vcf.phased_output import CallFile
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.model.changes import STRUCTURAL_SIZE
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import Phasing
from hapwec_cli.model.phase import NO_JUNCTION, NOT_HETEROZYGOUS, PHASE, Reason

_GROUP_ROWS = 50_000
_PROBES_PER_GROUP = 500


class _Run(NamedTuple):
    """Consecutive rows, and their part of the pool."""

    start: int
    end: int
    pool_start: int
    pool_end: int


@dataclass(frozen=True)
class Group:
    """Some contigs' sites, and the results that phasing fills in."""

    sites: Sites
    phases: np.ndarray
    _rows: list[tuple[int, int]]
    _order: np.ndarray

    def record(self, chosen: np.ndarray, phasing: Phasing) -> None:
        """Take a solver's results for some sites of one ploidy."""
        phased = phasing.reasons == Reason.PHASED
        rows, firsts = chosen[phased], chosen[phasing.blocks[phased]]
        self.phases["reason"][chosen] = phasing.reasons
        self.phases["phase_set"][rows] = self.sites.table["position"][firsts] + 1
        self.phases["alleles"][rows, : phasing.alleles.shape[1]] = phasing.alleles[phased]
        self.phases["site_quality"][rows] = phasing.site_qualities[phased]
        self.phases["junction_quality"][rows] = phasing.junction_qualities[phased]


class SiteStore:
    """Each VCF is read whole, so that a fault in it is found before any read is touched."""

    def __init__(
        self, vcf: Vcf, columns: Sequence[int], use_filtered: bool, cleanup: ExitStack
    ) -> None:
        self.files: list[CallFile] = []
        self.last_position: dict[str, int] = {}  # in any file, spelled as in the first that has it
        self.record_count = self.heterozygous_count = 0
        self._sample_count, self._use_filtered = len(columns), use_filtered
        self._table, self._phases = DiskArray(SITE, cleanup), DiskArray(PHASE, cleanup)
        self._pool = DiskArray(np.dtype(np.uint8), cleanup)
        self._runs: dict[str, list[_Run]] = defaultdict(list)
        self.add_file(vcf, columns)

    def add_file(self, vcf: Vcf, columns: Sequence[int]) -> None:
        file = CallFile(vcf, columns)
        runs: dict[str, list[_Run]] = defaultdict(list)
        slot_of_column = vcf.slots(columns)
        # Callers of structural variants give even their smaller calls only roughly.
        rough = ("INFO", "SVTYPE") in vcf.header.declarations
        rules = Rules(self._use_filtered, SMALLEST_ROUGH_CALL if rough else STRUCTURAL_SIZE)
        for batch in vcf.batches():
            sites, pool = parse_sites(batch, slot_of_column, rules, vcf.name)
            describe_structures(batch, sites, pool)
            self._add(file, runs, batch, sites, pool)
        known = [other.vcf.header.contig_lengths for other in self.files]
        spelling = match_contigs(file.last_position, set(self.last_position).union(*known))
        for own_name, last in file.last_position.items():
            contig = spelling.get(own_name, own_name)
            self.last_position[contig] = max(last, self.last_position.get(contig, 0))
            self._runs[contig] += runs[own_name]
        self.files.append(file)

    def groups(self, contigs: Sequence[str]) -> Iterator[Group]:
        """The sites of all contigs, which are numbered by their index in `contigs`."""
        runs: list[tuple[int, _Run]] = []
        rows = 0
        for number, contig in enumerate(contigs):
            for run in self._runs.get(contig, ()):
                runs.append((number, run))
                rows += run.end - run.start
            if rows >= _GROUP_ROWS or (rows and number == len(contigs) - 1):
                yield self._load(runs)
                runs, rows = [], 0

    def keep(self, group: Group) -> None:
        phases = np.empty_like(group.phases)
        phases.put(group._order, group.phases)
        self._phases.write(group._rows, phases)

    def results(self, file: CallFile) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The sites and results of each batch of one VCF in turn."""
        for rows in file.batch_rows:
            yield self._table.read([rows]), self._phases.read([rows])

    def _add(
        self,
        file: CallFile,
        runs: dict[str, list[_Run]],
        batch: VcfBatch,
        sites: np.ndarray,
        pool: np.ndarray,
    ) -> None:
        sites["file"] = len(self.files)
        sites["record"] = batch.ordinals[sites["record"]]
        sites["bases"] += self._pool.size
        firsts = np.searchsorted(sites["record"], batch.ordinals[batch.contig_starts[:-1]])
        bounds = np.append(firsts, len(sites))
        rows = (bounds + self._table.size).tolist()
        offsets = np.append(sites["bases"], self._pool.size + len(pool))[bounds].tolist()
        ends = np.maximum.reduceat(batch.positions, batch.contig_starts[:-1]).tolist()
        for k, contig in enumerate(batch.contigs):
            file.last_position[contig] = max(ends[k], file.last_position.get(contig, 0))
            if rows[k] < rows[k + 1]:
                runs[contig].append(_Run(rows[k], rows[k + 1], offsets[k], offsets[k + 1]))
        self.record_count += len(batch.ordinals)
        self.heterozygous_count += int((sites["role"] == HETEROZYGOUS).sum())
        ploidies = sites["ploidy"][sites["reason"] != NOT_HETEROZYGOUS]
        file.highest_ploidy = int(ploidies.max(initial=file.highest_ploidy))
        file.batch_rows.append((rows[0], rows[-1]))
        self._table.append(sites)
        self._pool.append(pool)

    def _load(self, numbered_runs: list[tuple[int, _Run]]) -> Group:
        runs = np.array([run for _, run in numbered_runs])
        rows = _joined(runs[:, :2])
        table, pool = self._table.read(rows), self._pool.read(_joined(runs[:, 2:]))
        sizes, pool_sizes = runs[:, 1] - runs[:, 0], runs[:, 3] - runs[:, 2]
        table["contig"] = np.repeat([number for number, _ in numbered_runs], sizes)
        table["bases"] += np.repeat(np.cumsum(pool_sizes) - runs[:, 3], sizes)
        keys = ["position", "contig", "sample"] if len(self.files) > 1 else ["sample"]
        order = np.lexsort([table[key] for key in keys])
        table = table.take(order)
        sample_starts = np.searchsorted(table["sample"], np.arange(self._sample_count + 1))
        single_base = (table["ref_length"] == 1) & (table["gain"] == 0)
        candidates = np.flatnonzero((table["role"] == HOMOZYGOUS) & single_base)
        stride = 1 + len(candidates) // (_PROBES_PER_GROUP * self._sample_count)
        table["role"][candidates[::stride]] = PROBE
        loci = locus_at(table["contig"], np.maximum(table["position"], 0))
        for start, end in pairwise(sample_starts):
            _note_neighbouring_gaps(table[start:end], loci[start:end])
        return Group(Sites(table, pool, loci, sample_starts), unphased(table), rows, order)


def _note_neighbouring_gaps(table: np.ndarray, loci: np.ndarray) -> None:
    """Mark one sample's small calls that lie beside a heterozygous gap, or under a deletion."""
    gaps = np.flatnonzero((table["gain"] != 0) & (table["role"] == HETEROZYGOUS))
    own, starts = table.take(gaps), loci[gaps]
    small = own["structure"] == SMALL
    near = _within(loci, starts[small] - MARGIN, starts[small] + MARGIN)
    table["near_gap"] |= near
    # A deletion's record covers the deleted bases and an anchor, and no others.
    spans = own["end"] - own["position"]
    deletion = (own["structure"] <= RESIZED) & (own["gain"] < -MARGIN) & (spans <= 1 - own["gain"])
    under = _within(loci, starts[deletion] + 1, (starts + spans)[deletion])
    table["deletable"] |= under & (table["numbers"][:, 0] == 0) & (table["role"] == HETEROZYGOUS)


def _within(loci: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each of the sorted loci lies in any of some ranges."""
    opened, closed = (
        np.bincount(np.searchsorted(loci, bounds), minlength=len(loci) + 1)
        for bounds in (starts, ends)
    )
    return np.cumsum(opened - closed)[:-1] > 0


def unphased(table: np.ndarray) -> np.ndarray:
    """The results of some sites before any read is seen."""
    phases = np.zeros(len(table), PHASE)
    phases["reason"], phases["junction_quality"] = table["reason"], NO_JUNCTION
    ploidy = int(table["ploidy"].max(initial=0))
    filled = np.cumsum(table["copies"][:, :ploidy], 1, np.uint8)
    for haplotype in range(ploidy):
        phases["alleles"][:, haplotype] = (filled <= haplotype).sum(1) * (haplotype < filled[:, -1])
    return phases


def _joined(ranges: np.ndarray) -> list[tuple[int, int]]:
    """The same ranges, with those that touch made one."""
    firsts = np.flatnonzero(np.append(True, ranges[1:, 0] != ranges[:-1, 1]))
    lasts = np.append(firsts[1:], len(ranges)) - 1
    return list(zip(ranges[firsts, 0].tolist(), ranges[lasts, 1].tolist(), strict=True))
