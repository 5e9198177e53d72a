"""All sites of a run and their results, on disk, handed out a few whole contigs at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.sites import HETEROZYGOUS, HOMOZYGOUS, PROBE, SITE, Sites, parse_sites
from hapwec_cli.formats.files.disk_array import DiskArray
from hapwec_cli.formats.vcf.lines import VcfBatch
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.phase import NO_JUNCTION, PHASE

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


class SiteStore:
    def __init__(
        self, vcf: Vcf, columns: Sequence[int], use_filtered: bool, cleanup: ExitStack
    ) -> None:
        """Read the whole VCF, so that a fault in it is found before any read is touched."""
        self.last_position: dict[str, int] = {}  # of every contig with records
        self.record_count = self.heterozygous_count = 0
        self._sample_count = len(columns)
        self._table, self._phases = DiskArray(SITE, cleanup), DiskArray(PHASE, cleanup)
        self._pool = DiskArray(np.dtype(np.uint8), cleanup)
        self._runs: dict[str, list[_Run]] = defaultdict(list)
        self._batch_rows: list[tuple[int, int]] = []
        slot_of_column = vcf.slots(columns)
        for batch in vcf.batches():
            self._add(batch, *parse_sites(batch, slot_of_column, use_filtered, vcf.name))

    def groups(self, contigs: Sequence[str]) -> Iterator[Group]:
        """The sites of all contigs, which are numbered by their place in `contigs`."""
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
        phases.view(np.int64)[group._order] = group.phases.view(np.int64)
        self._phases.write(group._rows, phases)

    def results(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The sites and results of each batch of the VCF in turn."""
        for rows in self._batch_rows:
            yield self._table.read([rows]), self._phases.read([rows])

    def _add(self, batch: VcfBatch, sites: np.ndarray, pool: np.ndarray) -> None:
        sites["record"] = batch.ordinals[sites["record"]]
        sites["alleles"] += self._pool.size
        firsts = np.searchsorted(sites["record"], batch.ordinals[batch.contig_starts[:-1]])
        bounds = np.append(firsts, len(sites))
        rows = (bounds + self._table.size).tolist()
        offsets = np.append(sites["alleles"], self._pool.size + len(pool))[bounds].tolist()
        ends = np.maximum.reduceat(batch.positions, batch.contig_starts[:-1]).tolist()
        for k, contig in enumerate(batch.contigs):
            self.last_position[contig] = max(ends[k], self.last_position.get(contig, 0))
            if rows[k] < rows[k + 1]:
                self._runs[contig].append(_Run(rows[k], rows[k + 1], offsets[k], offsets[k + 1]))
        self.record_count += len(batch.ordinals)
        self.heterozygous_count += int((sites["role"] == HETEROZYGOUS).sum())
        self._batch_rows.append((rows[0], rows[-1]))
        self._table.append(sites)
        self._pool.append(pool)

    def _load(self, numbered_runs: list[tuple[int, _Run]]) -> Group:
        runs = np.array([run for _, run in numbered_runs])
        rows = _joined(runs[:, :2])
        table, pool = self._table.read(rows), self._pool.read(_joined(runs[:, 2:]))
        sizes, pool_sizes = runs[:, 1] - runs[:, 0], runs[:, 3] - runs[:, 2]
        table["contig"] = np.repeat([number for number, _ in numbered_runs], sizes)
        table["alleles"] += np.repeat(np.cumsum(pool_sizes) - runs[:, 3], sizes)
        order = np.argsort(table["sample"], kind="stable")
        table = table.take(order)
        sample_starts = np.searchsorted(table["sample"], np.arange(self._sample_count + 1))
        single_base = (table["ref_length"] == 1) & (table["higher_length"] == 1)
        candidates = np.flatnonzero((table["role"] == HOMOZYGOUS) & single_base)
        stride = 1 + len(candidates) // (_PROBES_PER_GROUP * self._sample_count)
        table["role"][candidates[::stride]] = PROBE
        loci = locus_at(table["contig"], np.maximum(table["position"], 0))
        phases = np.zeros(len(table), PHASE)
        phases["reason"], phases["junction_quality"] = table["reason"], NO_JUNCTION
        return Group(Sites(table, pool, loci, sample_starts), phases, rows, order)


def _joined(ranges: np.ndarray) -> list[tuple[int, int]]:
    """The same ranges, with those that touch made one."""
    firsts = np.flatnonzero(np.append(True, ranges[1:, 0] != ranges[:-1, 1]))
    lasts = np.append(firsts[1:], len(ranges)) - 1
    return list(zip(ranges[firsts, 0].tolist(), ranges[lasts, 1].tolist(), strict=True))
