"""How much of a sample's calls is phased, and in what blocks."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from hapwec_cli.evaluation.contig_table import note_on_contigs, shown_contigs
from hapwec_cli.evaluation.grouped import Grouped, share
from hapwec_cli.formats.tables.plain import aligned, percent, printable
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.phase_sets import Blocks
from hapwec_cli.formats.vcf.phased_calls import UNPHASED
from hapwec_cli.model.loci import contig_of, locus_at
from hapwec_cli.model.phase import Evidence, Reason


@dataclass(frozen=True)
class Measures:
    """Named and defined as MultiQC expects. A block has two sites or more.

    `bp_per_block_*` and `block_n50` are of blocks cut so that none overlap.
    """

    variants: int
    phased: int
    unphased: int
    singletons: int
    blocks: int
    variant_per_block_median: float
    variant_per_block_avg: float
    variant_per_block_min: int
    variant_per_block_max: int
    variant_per_block_sum: int
    bp_per_block_median: float
    bp_per_block_avg: float
    bp_per_block_min: int
    bp_per_block_max: int
    bp_per_block_sum: int
    heterozygous_variants: int
    heterozygous_snvs: int
    phased_snvs: int
    phased_fraction: float
    phased_snvs_fraction: float
    block_n50: float  # against the contigs' length, so an NG50; NaN if the header gives none
    span_n50: int  # of whole blocks against their own sum, as `assemble` reports it
    span_max: int


@dataclass(frozen=True)
class Statistics:
    sample: str
    totals: Measures
    contigs: dict[str, Measures]
    reasons: dict[str, int]  # why heterozygous calls are in no block
    ploidies: dict[int, int]  # heterozygous calls of each ploidy
    structural: int  # heterozygous calls with a symbolic allele, or 50 bases gained or lost
    phased_structural: int
    with_origin: int  # phased calls whose left allele is stated to be the father's
    junctions: dict[str, int]  # by what they rest on, where the file says so

    def rows(self) -> list[list[object]]:
        head = ["contig", "heterozygous", "phased", "share", "blocks", "N50", "longest", "covered"]
        rows: list[list[object]] = [[*head]]
        for name, m in shown_contigs(self.contigs, self.totals, lambda m: m.heterozygous_variants):
            sites = [m.heterozygous_variants, m.phased, percent(m.phased, m.heterozygous_variants)]
            rows.append([name, *sites, m.blocks, m.span_n50, m.span_max, m.bp_per_block_sum])
        return rows

    def notes(self) -> list[str]:
        """What the table does not tell. Small variants of a diploid, phased by reads, need none."""
        notes = note_on_contigs(len(self.contigs))
        if self.ploidies.keys() - {2}:
            counts = (f"{count:,} of ploidy {ploidy}" for ploidy, count in self.ploidies.items())
            notes.append(f"heterozygous calls: {', '.join(counts)}")
        if self.structural:
            notes.append(f"structural: {self.phased_structural:,} of {self.structural:,} phased")
        if self.with_origin:
            notes.append(f"parent of origin: known for {self.with_origin:,} phased calls")
        if self.junctions:
            notes.append(f"junctions rest on: {_listed(self.junctions)}")
        return notes

    def lines(self) -> list[str]:
        head = f"{printable(self.sample)}: {self.totals.variants:,} records; lengths are in bases"
        return [head, *self.notes(), *aligned(self.rows()), f"unphased: {_listed(self.reasons)}"]

    def table(self, file_name: str) -> Iterator[list[object]]:
        yield ["#sample", "chromosome", "file_name", *(field.name for field in fields(Measures))]
        for name, measures in [*self.contigs.items(), ("ALL", self.totals)]:
            yield [self.sample, name, file_name, *vars(measures).values()]


def measure_phasing(calls: Calls, blocks: Blocks, lengths: np.ndarray) -> Statistics:
    """`lengths` are the contigs', or NaN."""
    table, count = calls.table, len(calls.contigs)
    in_block = np.append(blocks.sizes > 1, False)[blocks.of_call]
    pieces = _disjoint_spans(table["locus"], blocks)
    by_contig = _measure(calls, blocks, in_block, pieces, np.arange(count), lengths)
    covered_length = lengths[np.unique(pieces[0])].sum(keepdims=True)
    (totals,) = _measure(calls, blocks, in_block, pieces, np.zeros(count, int), covered_length)
    ploidies = np.bincount(table["ploidy"][table["state"] >= UNPHASED]).tolist()
    structural = table["structural"] & (table["state"] >= UNPHASED)
    junctions = np.bincount(table["junction_evidence"][in_block], minlength=len(Evidence)).tolist()
    return Statistics(
        calls.sample,
        totals,
        dict(zip(calls.contigs, by_contig, strict=True)),
        _reasons(table, totals),
        {ploidy: number for ploidy, number in enumerate(ploidies) if number},
        int(structural.sum()),
        int((structural & in_block).sum()),
        int(np.count_nonzero(table["origin_quality"][in_block])),
        {kind.name.lower(): junctions[kind] for kind in Evidence if kind and junctions[kind]},
    )


def block_rows(blocks: Blocks, contigs: list[str]) -> Iterator[tuple[object, ...]]:
    starts = np.maximum(blocks.firsts - 1, 0)
    columns = np.column_stack(
        [blocks.contigs, starts, blocks.lasts, blocks.phase_sets, blocks.sizes]
    )
    return ((contigs[contig], *rest) for contig, *rest in columns[blocks.sizes > 1].tolist())


def _measure(
    calls: Calls,
    blocks: Blocks,
    in_block: np.ndarray,
    disjoint: tuple[np.ndarray, np.ndarray],
    group_of_contig: np.ndarray,
    lengths: np.ndarray,
) -> list[Measures]:
    """Of each group of contigs, given the group's length."""
    table, count, real = calls.table, len(lengths), blocks.sizes > 1
    groups, is_snv = group_of_contig[contig_of(table["locus"])], table["substitution"]
    is_heterozygous = table["state"] >= UNPHASED
    unphased, heterozygous, snvs, phased_snvs = (
        np.bincount(groups[chosen], minlength=count)
        for chosen in (
            table["state"] == UNPHASED,
            is_heterozygous,
            is_heterozygous & is_snv,
            in_block & is_snv,
        )
    )
    block_groups = group_of_contig[blocks.contigs[real]]
    sizes = Grouped(blocks.sizes[real], block_groups, count)
    spans = Grouped((blocks.lasts - blocks.firsts)[real], block_groups, count)
    pieces = Grouped(disjoint[1], group_of_contig[disjoint[0]], count)
    ng50s = pieces.n50s(lengths).astype(object)  # whole numbers beside NaN
    ng50s[~(lengths > 0) | (sizes.counts == 0)] = np.nan
    columns = [
        np.bincount(group_of_contig, calls.record_counts, count).astype(int),
        sizes.sums,
        unphased,
        heterozygous - unphased - sizes.sums,
        sizes.counts,
        *_describe(sizes),
        *_describe(pieces),
        heterozygous,
        snvs,
        phased_snvs,
        share(sizes.sums, heterozygous),
        share(phased_snvs, snvs),
        ng50s,
        spans.n50s(spans.sums),
        spans.largest(),
    ]
    return list(map(Measures, *(column.tolist() for column in columns)))


def _describe(values: Grouped) -> list[np.ndarray]:
    return [values.medians(), values.means(), values.smallest(), values.largest(), values.sums]


def _disjoint_spans(loci: np.ndarray, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Contigs and spans, after each block has given way to any that starts inside it."""
    real = np.flatnonzero(blocks.sizes > 1)
    firsts = locus_at(blocks.contigs[real], blocks.firsts[real])
    lasts = locus_at(blocks.contigs[real], blocks.lasts[real])
    inside = firsts < np.maximum.accumulate(np.append(0, lasts))[:-1]
    tangled = inside | np.roll(inside, -1)
    rows, _ = blocks.members()
    rows = rows[np.isin(blocks.of_call[rows], real[tangled])]
    cut = _untangle(
        loci[rows].tolist(), np.append(0, blocks.sizes[real[tangled]].cumsum()).tolist()
    )
    whole = np.column_stack([firsts, lasts])[~tangled]
    starts, ends = np.concatenate([whole, np.array(list(cut), np.int64).reshape(-1, 2)]).T
    return contig_of(starts), ends - starts


def _untangle(sites: list[int], bounds: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last site of each piece. A block is a range of `sites`, and is never copied."""
    waiting = [(*sites[low : low + 2], low, high) for low, high in pairwise(bounds)]
    heapq.heapify(waiting)
    while waiting:
        *_, low, high = heapq.heappop(waiting)
        if waiting and sites[high - 1] > waiting[0][0]:
            inner_first, *_, inner_high = waiting[0]
            rest = bisect_right(sites, sites[inner_high - 1], low, high)
            if high - rest > 1:
                heapq.heappush(waiting, (*sites[rest : rest + 2], rest, high))
            high = bisect_left(sites, inner_first, low, high)
        if high - low > 1:
            yield sites[low], sites[high - 1]


def _reasons(calls: np.ndarray, totals: Measures) -> dict[str, int]:
    counts = np.bincount(calls["reason"][calls["state"] == UNPHASED], minlength=len(Reason))
    names = [reason.name.lower() if reason else "no_reason_given" for reason in Reason]
    named = [*zip(names, counts.tolist(), strict=True), ("alone_in_its_set", totals.singletons)]
    return {why: count for why, count in sorted(named, key=lambda pair: -pair[1]) if count}


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"
