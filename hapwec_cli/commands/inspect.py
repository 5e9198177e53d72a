"""`inspect`: whether two variants lie on one chromosome, and what says so."""

import json as json_format
import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.job import Inputs, Selection, open_inputs
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.sites import HETEROZYGOUS
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.files.opening import several
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.plain import aligned, open_drafts, printable
from hapwec_cli.formats.vcf.call_sets import choose_sample
from hapwec_cli.formats.vcf.lines import ALT, REF
from hapwec_cli.formats.vcf.phased_calls import (
    CALL,
    NOT_GIVEN,
    PHASED,
    call_batches,
)
from hapwec_cli.inspection.picture import draw_reads
from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.model.observations import ERROR_OF_QUALITY, OBSERVATION
from hapwec_cli.runtime.plotting import new_figure
from hapwec_cli.runtime.workers import Workers
from hapwec_cli.tagging.votes import either_fails, error_rates

CIS, TRANS, UNRESOLVED = "cis", "trans", "unresolved"
_VARIANT = re.compile(r"(.+):(\d[\d,]{0,14})(?::([A-Za-z]+))?", re.ASCII)
_FLANK = 10_000  # sites this near are shown too, and help to sort the reads
_CHIMERIC = 0.01
_NEITHER = 0.01  # prior chance of a false, mosaic, duplicated or badly read site
_MIN_QUALITY, _MAX_QUALITY, _REFUTED = 13, 60, 0.05


@dataclass(frozen=True)
class Inspection:
    """A quality is the phred chance that the relation is wrong. Mates count as one read."""

    sample: str
    first: str
    second: str
    relation: str  # "cis", "trans" or "unresolved"
    quality: int | None
    both: int  # of the reads that cover the two sites, those with both variants
    first_only: int
    second_only: int
    neither: int
    read_relation: str  # by those reads alone
    read_quality: int | None
    block_relation: str  # by the VCF alone
    block_quality: int | None  # None if the VCF lacks PQ or JQ
    weakest_link: int | None  # the fewest reads across a gap between the block's sites on the way

    def lines(self) -> list[str]:
        cis, trans = self.both + self.neither, self.first_only + self.second_only
        pair = printable(f"{self.first} and {self.second}")
        lines = [f"{pair}: {_worded(self.relation, self.quality)}", ""]
        if cis + trans:
            verdict = _worded(self.read_relation, self.read_quality)
            lines += [f"Reads that cover both: {cis:,} for cis, {trans:,} for trans; {verdict}"]
            table: list[list[object]] = [
                ["", "with second", "without"],
                ["with first", self.both, self.first_only],
                ["without", self.second_only, self.neither],
            ]
            lines += [f"  {line}" for line in aligned(table)]
        else:
            lines += ["Reads that cover both: none"]
        if self.block_relation == UNRESOLVED:
            return [*lines, "The VCF: does not phase them in one block"]
        lines += [f"The VCF: one block; {_worded(self.block_relation, self.block_quality)}"]
        return [*lines, f"  reads across the weakest link between them: {self.weakest_link:,}"]


class _Variant(NamedTuple):
    label: str
    call: np.void
    allele: int


def inspect(
    reads: FilePath | Sequence[FilePath],
    phased: FilePath,
    first: str,
    second: str,
    *,
    reference: FilePath | None = None,
    sample: str | None = None,
    plot: FilePath | None = None,
    json: FilePath | None = None,
    min_mapq: int = Selection.min_mapq,
    ignore_read_groups: bool = False,
    ignore_barcodes: bool = False,
    threads: int | None = None,
) -> Inspection:
    """Whether the variants at `first` and `second`, such as "chr1:1001", are in cis or in trans.

    The other arguments are the options of `hapwec inspect`. Bad input raises `HapwecError`.
    """
    reads, wanted = several(reads), [_parse(first), _parse(second)]
    (contig, other), positions, _ = zip(*wanted, strict=True)
    if contig != other:
        raise HapwecError(f"{first} and {second}: only variants on one contig have a phase")
    region = f"{contig}:{max(min(positions) - _FLANK, 1)}-{max(positions) + _FLANK}"
    selection = Selection(
        several(sample or ()), [region], min_mapq, False, True, ignore_read_groups, ignore_barcodes
    )
    figure = new_figure() if plot else None
    with ExitStack() as outputs, ExitStack() as cleanup:
        plot_draft, json_draft = open_drafts([plot, json], [*reads, phased, reference], outputs)
        workers = Workers(threads)
        inputs = open_inputs(reads, phased, reference, selection, workers, cleanup)
        cleanup.enter_context(workers)  # last in, so that threads end before their files close
        column = choose_sample(inputs.vcf, inputs.samples[0] if len(inputs.samples) == 1 else None)
        calls, pair = _find_variants(inputs, column, wanted)
        matrix, calls = _read_matrix(inputs, calls)
        columns = np.searchsorted(calls["record"], [variant.call["record"] for variant in pair])
        result = _judge(inputs.samples[0], matrix, calls, pair, columns)
        if json_draft:
            json_draft.write_text(json_format.dumps(asdict(result), indent=2) + "\n")
        if plot_draft:
            alleles = [variant.allele for variant in pair]
            draw_reads(figure, plot_draft, matrix, calls, columns, alleles, result.lines()[0])
    return result


def _parse(text: str) -> tuple[str, int, str | None]:
    if not (found := _VARIANT.fullmatch(text)):
        raise HapwecError(f"{text}: not a variant; write contig:position, or contig:position:ALT")
    return found[1], int(found[2].replace(",", "")), found[3]


def _find_variants(
    inputs: Inputs, column: int, wanted: list[tuple[str, int, str | None]]
) -> tuple[np.ndarray, list[_Variant]]:
    """The region's heterozygous calls, and the two that were asked for."""
    tables, found = [np.empty(0, CALL)], [list[_Variant]() for _ in wanted]
    for batch, calls in call_batches(inputs.vcf, [column], {}):
        calls = calls.compress(calls["ploidy"] == 2)
        tables.append(calls)
        rows = np.searchsorted(batch.ordinals, calls["record"])
        for options, (_, position, alt) in zip(found, wanted, strict=True):
            here = batch.positions[rows] == position
            for call, row in zip(calls[here], rows[here].tolist(), strict=True):
                texts = [batch.column(row, REF), *batch.column(row, ALT).split(",")]
                options += [
                    _Variant(f"{batch.place(row)} {texts[0]}>{texts[allele]}", call, allele)
                    for allele in sorted(call["alleles"][:2].tolist())
                    if allele and (alt or texts[allele]).upper() == texts[allele].upper()
                ]
    for options, (contig, position, alt) in zip(found, wanted, strict=True):
        place = f"{contig}:{position}"
        if not options:
            raise HapwecError(
                f"{inputs.vcf.name}: {inputs.samples[0]} has no heterozygous call at {place}"
                f"{f' with ALT {alt}' if alt else ''}; give a POS as it stands in the VCF"
            )
        if len(options) > 1:
            labels = " and ".join(variant.label for variant in options)
            raise HapwecError(f"{inputs.vcf.name}: has {labels}; choose one, as {place}:ALT")
    pair = [options[0] for options in found]
    if pair[0].call["record"] == pair[1].call["record"]:
        raise HapwecError(f"{pair[0].label} and {pair[1].label} are one call; name two")
    return np.concatenate(tables), pair


def _read_matrix(inputs: Inputs, calls: np.ndarray) -> tuple[ReadMatrix, np.ndarray]:
    """The matrix of the heterozygous sites, and the call of each of its columns."""
    steps = list(inputs.collector.steps(inputs.store.groups(inputs.collector.plan.names)))
    sites, seen = (
        steps[0].group.sites,
        join_rows((step.observations for step in steps), OBSERVATION),
    )
    chosen = np.isin(sites.table["record"], calls["record"])
    seen = seen.compress((chosen & (sites.table["role"] == HETEROZYGOUS))[seen["site"]])
    matrix = build_matrix(seen, np.flatnonzero(chosen), sites.loci)
    return matrix, calls.compress(np.isin(calls["record"], sites.table["record"]))


def _judge(
    sample: str, matrix: ReadMatrix, calls: np.ndarray, pair: list[_Variant], columns: np.ndarray
) -> Inspection:
    carries, errors = np.zeros((2, len(matrix.rows)), np.int64), np.zeros((2, len(matrix.rows)))
    for side, (_, call, allele) in enumerate(pair):
        own = matrix.entries[matrix.entries["column"] == columns[side]]
        is_higher = allele == call["alleles"].max()
        carries[side, own["row"]] = (
            (2 * own["allele"].astype(int) - 1) * (own["quality"] > 0) * (1 if is_higher else -1)
        )
        errors[side, own["row"]] = error_rates(
            {"quality": own["quality"], "context": matrix.columns["context"][own["column"]]}
        )
    spanning = carries.all(0)
    carries, error = carries[:, spanning], either_fails(either_fails(*errors), _CHIMERIC)[spanning]
    chances = _chances(carries, error)
    best = max(chances, key=chances.__getitem__)
    by_reads = _stated(best, _phred(1 - chances[best]))
    by_block, weakest = _by_block(calls, pair, columns), None
    relation, quality = by_reads
    if by_block[0] != UNRESOLVED:
        weakest = _weakest_link(matrix, calls, columns)
        # The block was made from these very reads, so the two qualities must not be added.
        known = [q for r, q in (by_reads, by_block) if r == by_block[0] and q is not None]
        relation, quality = _stated(by_block[0], max(known, default=None))
        if chances[by_block[0]] < _REFUTED:
            relation, quality = UNRESOLVED, None
    counts = np.bincount(2 * (carries[0] < 0) + (carries[1] < 0), minlength=4).tolist()
    both, first_only, second_only, neither = counts
    answer = sample, pair[0].label, pair[1].label, relation, quality
    return Inspection(
        *answer, both, first_only, second_only, neither, *by_reads, *by_block, weakest
    )


def _chances(carries: np.ndarray, errors: np.ndarray) -> dict[str, float]:
    """Of cis and of trans, from each read's signs at the two sites. The rest is for neither.

    In that case one site's alleles come in any proportion, whatever the other site shows. A site
    that nearly always reads one way would otherwise echo the other's majority, and look linked.
    """
    if_cis, reads = np.where(carries[0] == carries[1], 1 - errors, errors), len(errors)
    unlinked = [-math.log((reads + 1) * math.comb(reads, n)) for n in (carries > 0).sum(1).tolist()]
    logs = np.array([np.log(if_cis).sum(), np.log1p(-if_cis).sum(), *unlinked])
    weights = np.exp(logs - logs.max()) * np.repeat([1 - _NEITHER, _NEITHER], 2)
    return {CIS: weights[0] / weights.sum(), TRANS: weights[1] / weights.sum()}


def _in_block(calls: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns from one variant to the other that are in the first one's block."""
    between = np.arange(columns.min(), columns.max() + 1)
    same_set = calls["phase_set"][between] == calls["phase_set"][columns[0]]
    return between[same_set & (calls["state"][between] == PHASED)]


def _by_block(
    calls: np.ndarray, pair: list[_Variant], columns: np.ndarray
) -> tuple[str, int | None]:
    path = _in_block(calls, columns)
    if not np.isin(columns, path).all():
        return UNRESOLVED, None
    sides = {call["alleles"][0] == allele for _, call, allele in pair}
    qualities = np.append(calls["site_quality"][columns], calls["junction_quality"][path[1:]])
    # An even number of switches does no harm.
    error = (1 - np.prod(1 - 2 * np.minimum(ERROR_OF_QUALITY[qualities], 0.5))) / 2
    return CIS if len(sides) == 1 else TRANS, None if NOT_GIVEN in qualities else _phred(error)


def _weakest_link(matrix: ReadMatrix, calls: np.ndarray, columns: np.ndarray) -> int:
    member = (calls["state"] == PHASED) & (calls["phase_set"] == calls["phase_set"][columns[0]])
    entries = matrix.entries[member[matrix.entries["column"]] & (matrix.entries["quality"] != 0)]
    opened, closed = (
        np.bincount(
            order["column"][np.unique(order["row"], return_index=True)[1]], None, len(calls)
        )
        for order in (entries, entries[::-1])
    )
    return int(np.cumsum(opened - closed)[columns.min() : columns.max()].min())


def _phred(error: float) -> int:
    return min(round(-10 * math.log10(max(error, 1e-9))), _MAX_QUALITY)


def _stated(relation: str, quality: int | None) -> tuple[str, int | None]:
    return (relation, quality) if quality is None or quality >= _MIN_QUALITY else (UNRESOLVED, None)


def _worded(relation: str, quality: int | None) -> str:
    if relation == UNRESOLVED:
        return relation
    if quality is None:
        return f"in {relation}, with no stated quality"
    odds = float(f"{10 ** (quality / 10):.1g}")
    return f"in {relation}, quality {quality} (wrong about 1 time in {odds:,.0f})"
