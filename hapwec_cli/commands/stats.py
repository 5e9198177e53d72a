"""`stats`: how much of a VCF is phased, and in what blocks."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, fields

import numpy as np

from hapwec_cli.evaluation.blocks import Blocks, by_contig, find_blocks
from hapwec_cli.evaluation.report import Report
from hapwec_cli.evaluation.summary import n50
from hapwec_cli.formats.files.opening import several
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.plain import aligned, open_drafts, percent, printable, write_rows
from hapwec_cli.formats.vcf.phased_calls import UNPHASED, Calls, choose_sample, read_calls
from hapwec_cli.formats.vcf.reader import open_vcf
from hapwec_cli.model.phase import Reason

_UNKNOWN = float("nan")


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

    def rows(self) -> list[list[object]]:
        head = ["contig", "heterozygous", "phased", "share", "blocks", "N50", "longest", "covered"]
        rows: list[list[object]] = [[*head]]
        for name, m in [*self.contigs.items(), ("ALL", self.totals)]:
            sites = [m.heterozygous_variants, m.phased, percent(m.phased, m.heterozygous_variants)]
            rows.append([name, *sites, m.blocks, m.span_n50, m.span_max, m.bp_per_block_sum])
        return rows

    def lines(self) -> list[str]:
        reasons = ", ".join(f"{count:,} {why}" for why, count in self.reasons.items())
        head = f"{printable(self.sample)}: {self.totals.variants:,} records; lengths are in bases"
        return [head, *aligned(self.rows()), f"unphased: {reasons or 'none'}"]


def stats(
    phased: FilePath,
    *,
    sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
    tsv: FilePath | None = None,
    bed: FilePath | None = None,
    html: FilePath | None = None,
) -> Statistics:
    """Measure the phase of one sample in a VCF or BCF.

    `tsv` gets the measures, `bed` the blocks and `html` a report. Bad input raises `HapwecError`.
    """
    regions, report = several(regions), Report() if html else None
    with ExitStack() as cleanup:
        tsv_draft, bed_draft, page = open_drafts([tsv, bed, html], [phased, *regions], cleanup)
        vcf = cleanup.enter_context(open_vcf(phased, regions))
        calls = read_calls(vcf, choose_sample(vcf, sample))
        blocks = find_blocks(calls.table)
        lengths = [vcf.header.contig_lengths.get(name) or _UNKNOWN for name in calls.contigs]
        *measures, totals = _measure_contigs(calls, blocks, np.array(lengths))
        contigs = dict(zip(calls.contigs, measures, strict=True))
        result = Statistics(calls.sample, totals, contigs, _reasons(calls.table, totals))
        if tsv_draft:
            head = ["#sample", "chromosome", "file_name", *(f.name for f in fields(Measures))]
            named, file = [*contigs.items(), ("ALL", totals)], printable(vcf.name)
            write_rows(tsv_draft, [head, *([calls.sample, n, file, *astuple(m)] for n, m in named)])
        if bed_draft:
            write_rows(bed_draft, _block_rows(blocks, calls.contigs))
        if report and page:
            text = report.page(vcf.name, calls, blocks, lengths, result.rows(), result.reasons)
            page.write_text(text, "utf-8")
    return result


def _measure_contigs(calls: Calls, blocks: Blocks, lengths: np.ndarray) -> Iterator[Measures]:
    """Of each contig, and last of them all."""
    table, count, real = calls.table, len(calls.contigs), blocks.sizes > 1
    contigs, states, snv = table["locus"] >> 32, table["state"], table["substitution"]
    heterozygous, in_block = states >= UNPHASED, np.append(real, False)[blocks.of_call]
    masks = (slice(None), states == UNPHASED, heterozygous, heterozygous & snv, in_block & snv)
    tallies = np.array([np.bincount(contigs[mask], minlength=count) for mask in masks]).T
    piece_contigs, pieces = _disjoint_spans(table["locus"], blocks)
    spans, sizes = (blocks.lasts - blocks.firsts)[real], blocks.sizes[real]
    for own, cut, length, (records, unphased, hets, snvs, phased_snvs) in zip(
        by_contig(blocks.contigs[real], count),
        by_contig(piece_contigs, count),
        [*lengths, lengths[np.unique(piece_contigs)].sum()],
        [*tallies.tolist(), tallies.sum(0).tolist()],
        strict=True,
    ):
        phased = int(sizes[own].sum())
        yield Measures(
            records,
            phased,
            unphased,
            hets - unphased - phased,
            len(sizes[own]),
            *_describe(sizes[own]),
            *_describe(pieces[cut]),
            hets,
            snvs,
            phased_snvs,
            phased / hets if hets else _UNKNOWN,
            phased_snvs / snvs if snvs else _UNKNOWN,
            n50(pieces[cut], int(length)) if length > 0 and phased else _UNKNOWN,
            n50(spans[own], int(spans[own].sum())),
            int(spans[own].max(initial=0)),
        )


def _describe(values: np.ndarray) -> tuple[float, float, int, int, int]:
    if not len(values):
        return _UNKNOWN, _UNKNOWN, 0, 0, 0
    middle, mean = float(np.median(values)), float(values.mean())
    return middle, mean, int(values.min()), int(values.max()), int(values.sum())


def _disjoint_spans(loci: np.ndarray, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Contigs and spans, after each block has given way to any that starts inside it."""
    real = np.flatnonzero(blocks.sizes > 1)
    origins = blocks.contigs[real] << 32
    firsts, lasts = origins + blocks.firsts[real], origins + blocks.lasts[real]
    inside = firsts < np.maximum.accumulate(np.append(0, lasts))[:-1]
    tangled = inside | np.roll(inside, -1)
    rows = np.flatnonzero(np.isin(blocks.of_call, real[tangled]))
    rows = rows[np.argsort(blocks.of_call[rows], kind="stable")]
    members = np.split(loci[rows], np.cumsum(blocks.sizes[real[tangled]]))[:-1]
    waiting, pieces = [sites.tolist() for sites in members], []
    heapq.heapify(waiting)
    while waiting:
        sites = heapq.heappop(waiting)
        if waiting and sites[-1] > waiting[0][0]:
            rest = sites[bisect_right(sites, waiting[0][-1]) :]
            sites = sites[: bisect_left(sites, waiting[0][0])]
            if len(rest) > 1:
                heapq.heappush(waiting, rest)
        if len(sites) > 1:
            pieces.append((sites[0], sites[-1]))
    whole = np.column_stack([firsts, lasts])[~tangled]
    starts, ends = np.sort(np.concatenate([whole, np.array(pieces, np.int64).reshape(-1, 2)]), 0).T
    return starts >> 32, ends - starts


def _reasons(calls: np.ndarray, totals: Measures) -> dict[str, int]:
    counts = np.bincount(calls["reason"][calls["state"] == UNPHASED], minlength=len(Reason))
    names = [reason.name.lower() if reason else "no_reason_given" for reason in Reason]
    named = [*zip(names, counts.tolist(), strict=True), ("alone_in_its_set", totals.singletons)]
    return {why: count for why, count in sorted(named, key=lambda pair: -pair[1]) if count}


def _block_rows(blocks: Blocks, contigs: list[str]) -> Iterator[tuple[object, ...]]:
    starts = np.maximum(blocks.firsts - 1, 0)
    columns = np.column_stack(
        [blocks.contigs, starts, blocks.lasts, blocks.phase_sets, blocks.sizes]
    )
    return ((contigs[contig], *rest) for contig, *rest in columns[blocks.sizes > 1].tolist())
