"""`inspect`: whether two variants lie on one chromosome, and what says so."""

import json as json_format
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.job import Selection, open_inputs
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath, open_drafts
from hapwec_cli.formats.regions import Region, read_bed
from hapwec_cli.formats.tables.plain import write_rows
from hapwec_cli.inspection.answers import Inspection, table_rows
from hapwec_cli.inspection.inquiry import (
    Inquiry,
    group_genes,
    region_of_gene,
    regions_of_pairs,
)
from hapwec_cli.inspection.picture import draw_reads
from hapwec_cli.inspection.questions import (
    parse_pair,
    read_candidates,
    read_pairs,
)
from hapwec_cli.runtime.plotting import new_figure
from hapwec_cli.runtime.workers import Workers


def inspect(
    reads: FilePath | Sequence[FilePath],
    phased: FilePath,
    first: str,
    second: str,
    *,
    also: FilePath | Sequence[FilePath] = (),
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
    pair = parse_pair((first, second))
    if bare_name(pair.first.contig) != bare_name(pair.second.contig):
        raise HapwecError(f"{first} and {second}: only variants on one contig have a phase")
    selection = _selection(sample, also, min_mapq, ignore_read_groups, ignore_barcodes)
    figure = new_figure() if plot else None
    with ExitStack() as outputs, ExitStack() as cleanup:
        given = [*several(reads), phased, reference, *selection.files]
        plot_draft, json_draft = open_drafts([plot, json], given, outputs)
        inquiry = _open(
            reads, phased, reference, selection, regions_of_pairs([pair]), threads, cleanup
        )
        answer, question, around = inquiry.ask(pair)
        if json_draft:
            json_draft.write_text(json_format.dumps(asdict(answer), indent=2) + "\n")
        if plot_draft:
            draw_reads(figure, plot_draft, around, question, answer.lines()[0])
    return answer


def inspect_pairs(
    reads: FilePath | Sequence[FilePath],
    phased: FilePath,
    pairs: FilePath | Iterable[Sequence[str]] | None = None,
    *,
    genes: FilePath | None = None,
    candidates: FilePath | Iterable[str] | None = None,
    output: FilePath | None = None,
    also: FilePath | Sequence[FilePath] = (),
    reference: FilePath | None = None,
    sample: str | None = None,
    json: FilePath | None = None,
    min_mapq: int = Selection.min_mapq,
    ignore_read_groups: bool = False,
    ignore_barcodes: bool = False,
    threads: int | None = None,
) -> list[Inspection]:
    """`inspect` for each of `pairs`, or for all pairs of `candidates` within each of `genes`.

    `pairs` and `candidates` are files, or hold texts such as ("chr1:1001", "chr1:3001") and
    "chr1:1001". `genes` is a BED file. `output` gets the answers as a table.
    """
    if (pairs is None) == (genes is None):
        raise HapwecError("give either --pairs or --genes")
    if candidates is not None and genes is None:
        raise HapwecError("--candidates serves only --genes; with --pairs, drop it")
    selection = _selection(sample, also, min_mapq, ignore_read_groups, ignore_barcodes)
    lists = [one for one in (pairs, genes, candidates) if isinstance(one, str | os.PathLike)]
    given = [*several(reads), phased, reference, *selection.files, *lists]
    refuse_sharing_standard_input(*given)
    with ExitStack() as outputs, ExitStack() as cleanup:
        draft, json_draft = open_drafts([output, json], given, outputs)
        wanted_pairs = read_pairs(pairs) if pairs is not None else []
        exons = group_genes(read_bed(genes)) if genes is not None else {}
        wanted = read_candidates(candidates) if candidates is not None else None
        regions = [*regions_of_pairs(wanted_pairs), *map(region_of_gene, exons.values())]
        inquiry = _open(reads, phased, reference, selection, regions, threads, cleanup)
        answers = inquiry.ask_genes(exons, wanted) if exons else inquiry.ask_pairs(wanted_pairs)
        if draft:
            write_rows(draft, table_rows(answers))
        if json_draft:
            json_draft.write_text(json_format.dumps([*map(asdict, answers)], indent=2) + "\n")
    return answers


def _selection(
    sample: str | None,
    also: FilePath | Sequence[FilePath],
    min_mapq: int,
    ignore_read_groups: bool,
    ignore_barcodes: bool,
) -> Selection:
    return Selection(
        samples=several(sample or ()),
        min_mapq=min_mapq,
        include_filtered=True,
        ignore_read_groups=ignore_read_groups,
        ignore_barcodes=ignore_barcodes,
        also=several(also),
    )


def _open(
    reads: FilePath | Sequence[FilePath],
    phased: FilePath,
    reference: FilePath | None,
    selection: Selection,
    regions: Sequence[Region],
    threads: int | None,
    cleanup: ExitStack,
) -> Inquiry:
    texts = [f"{region.contig}:{region.start + 1}-{region.end}" for region in regions]
    workers, selection = Workers(threads), replace(selection, regions=texts)
    inputs = open_inputs(several(reads), phased, reference, selection, workers, cleanup)
    cleanup.enter_context(workers)  # last in, so that threads end before their files close
    return Inquiry(inputs)
