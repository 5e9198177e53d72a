"""`stats`: how much of a VCF is phased, and in what blocks."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from hapwec_cli.evaluation.report import Report
from hapwec_cli.evaluation.statistics import Statistics, block_rows, measure_phasing
from hapwec_cli.formats.files.opening import several
from hapwec_cli.formats.files.output import FilePath, open_drafts
from hapwec_cli.formats.tables.plain import printable, write_rows
from hapwec_cli.formats.vcf.call_sets import (
    choose_sample,
    count_events_once,
    open_call_files,
    read_samples,
)
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.formats.vcf.phased_calls import HOMOZYGOUS, UNPHASED


def stats(
    phased: FilePath,
    *,
    also: FilePath | Sequence[FilePath] = (),
    sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
    tsv: FilePath | None = None,
    bed: FilePath | None = None,
    html: FilePath | None = None,
) -> Statistics:
    """Measure the phase of one sample in a VCF or BCF, and in any others that are `also` given.

    `tsv` gets the measures, `bed` the blocks and `html` a report. Bad input raises `HapwecError`.
    """
    paths, regions = [phased, *several(also)], several(regions)
    report = Report() if html else None
    with ExitStack() as cleanup:
        tsv_draft, bed_draft, page = open_drafts([tsv, bed, html], [*paths, *regions], cleanup)
        files = open_call_files(paths, regions, cleanup)
        # Only to find the events that two files share are alleles and homozygous calls needed.
        merging, column = len(files) > 1, choose_sample(files[0], sample)
        (calls,) = read_samples(files, [column], HOMOZYGOUS if merging else UNPHASED, merging)
        calls = count_events_once(calls)
        blocks = find_blocks(calls.table)
        declared = {
            n: size for vcf in files for n, size in vcf.header.contig_lengths.items() if size
        }
        lengths = np.array([declared.get(name, np.nan) for name in calls.contigs], float)
        result = measure_phasing(calls, blocks, lengths)
        if tsv_draft:
            write_rows(tsv_draft, result.table(printable(files[0].name)))
        if bed_draft:
            write_rows(bed_draft, block_rows(blocks, calls.contigs))
        if report and page:
            names = ", ".join(vcf.name for vcf in files)
            page.write_text(report.page(names, calls, blocks, lengths, result), "utf-8")
    return result
