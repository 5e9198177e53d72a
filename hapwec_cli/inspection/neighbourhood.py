"""The reads and calls around some variants, as the solver would see them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from hapwec_cli.evidence.calls.sites import HETEROZYGOUS, Sites
from hapwec_cli.evidence.collecting import END
from hapwec_cli.evidence.job import Inputs
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.inspection.relation import Carriers, Site, describe_site
from hapwec_cli.inspection.variants import Variant
from hapwec_cli.model.observations import OBSERVATION
from hapwec_cli.phasing.error_model import call_error

_LEAST_HOLD = 1e-9  # stands for none, whose logarithm could not be summed


class Neighbourhood:
    """A matrix, with the call, the site and the VCF's block of each of its columns."""

    def __init__(
        self, sites: Sites, chosen: np.ndarray, seen: np.ndarray, calls: Calls, rows: np.ndarray
    ) -> None:
        """`rows` are the calls of the `chosen` sites."""
        self.sites, self.calls = sites.table.take(chosen), calls.table.take(rows)
        self.matrix = build_matrix(seen, chosen, sites.loci, self.sites["copies"])
        self.blocks = find_blocks(self.calls).of_call
        self._columns = dict(zip(rows.tolist(), range(len(rows)), strict=True))
        self._described: dict[Variant, Site] = {}
        self._crossing: dict[int, np.ndarray] = {}
        entries = self.matrix.entries
        self.errors = call_error(
            entries["quality"],
            self.matrix.columns["context"][entries["column"]],
            entries["gap_quality"],
            entries["mapping_quality"],
        )
        self.alleles = self.sites["numbers"][entries["column"], entries["allele"]]  # as in the VCF

    def column_of(self, variant: Variant) -> int:
        return self._columns[variant.row]

    def entries_at(self, variant: Variant) -> np.ndarray:
        """Those that favour an allele."""
        start, end = self.matrix.column_starts[self.column_of(variant) :][:2]
        return start + np.flatnonzero(self.matrix.entries["quality"][start:end])

    def carriers(self, variant: Variant, entries: np.ndarray) -> Carriers:
        return Carriers(self.alleles[entries] == variant.allele, self.errors[entries])

    def site_of(self, variant: Variant) -> Site:
        if variant not in self._described:
            call = self.calls[self.column_of(variant)]
            genotype = call["alleles"][: call["ploidy"]].tolist()
            reads = self.carriers(variant, self.entries_at(variant))
            self._described[variant] = describe_site(
                reads, genotype.count(variant.allele), len(genotype)
            )
        return self._described[variant]

    def covering(self, one: Variant, other: Variant) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two entries of each molecule that covers both, and the lean that it has not switched.

        Chimeras, which say nothing, are left out.
        """
        at_one, at_other = self.entries_at(one), self.entries_at(other)
        rows = self.matrix.entries["row"]
        _, in_one, in_other = np.intersect1d(rows[at_one], rows[at_other], True, True)
        at_one, at_other = at_one[in_one], at_other[in_other]
        holds = np.exp(-np.abs(self._log_holds[at_one] - self._log_holds[at_other]))
        real = holds > 2 * _LEAST_HOLD
        return at_one[real], at_other[real], holds[real]

    def reads_across(self, block: int) -> np.ndarray:
        """For each column, the molecules that join a block's sites up to it to later ones."""
        if block not in self._crossing:
            entries = self.matrix.entries[self._by_row]
            telling = (self.blocks[entries["column"]] == block) & (entries["quality"] > 0)
            rows, columns = entries["row"][telling], entries["column"][telling]
            lost = -np.diff(self._log_holds[self._by_row][telling])
            joined = (np.diff(rows) == 0) & (lost < -np.log(2 * _LEAST_HOLD))
            opened = np.bincount(columns[:-1][joined], minlength=len(self.calls))
            closed = np.bincount(columns[1:][joined], minlength=len(self.calls))
            self._crossing[block] = np.cumsum(opened - closed)
        return self._crossing[block]

    @cached_property
    def _by_row(self) -> np.ndarray:
        return np.argsort(self.matrix.entries["row"], kind="stable")

    @cached_property
    def _log_holds(self) -> np.ndarray:
        """Between two entries of a row, this falls by the log of the lean that they hold."""
        holds = 1 - 2 * self.matrix.entries["switch_chance"][self._by_row].astype(float)
        sums = np.empty(len(holds))
        sums[self._by_row] = np.cumsum(np.log(np.maximum(holds, _LEAST_HOLD)))
        return sums


def read_neighbourhoods(
    inputs: Inputs, calls: Calls, wanted: Iterable[range]
) -> Iterator[tuple[range, Neighbourhood]]:
    """One for each range of calls on one contig, from a single pass over the reads."""
    waiting, held = set(wanted), []
    for group, seen, reached in inputs.collector.steps(
        inputs.store.groups(inputs.collector.plan.names)
    ):
        table = group.sites.table
        held.append(seen.compress(table["role"][seen["site"]] == HETEROZYGOUS))
        if reached != END:
            continue
        seen, held = join_rows(held, OBSERVATION), []
        seen_sites, call_of_site = seen["site"].copy(), np.full(len(table), -1)
        for file in np.unique(table["file"]).tolist():
            own = table["file"] == file
            call_of_site[own] = calls.rows_of(file, table["record"][own])
        site_of_call = np.full(len(calls.table) + 1, -1)  # the last is for sites without a call
        site_of_call[call_of_site] = np.arange(len(table))
        for rows in [rows for rows in waiting if site_of_call[rows.start : rows.stop].max() >= 0]:
            chosen = np.sort(site_of_call[rows.start : rows.stop])
            chosen = chosen[chosen >= 0]
            near = seen[slice(*np.searchsorted(seen_sites, [chosen[0], chosen[-1] + 1]))]
            near = near.compress(np.isin(near["site"], chosen))
            waiting.remove(rows)
            yield rows, Neighbourhood(group.sites, chosen, near, calls, call_of_site[chosen])
