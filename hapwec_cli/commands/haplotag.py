"""`haplotag`: reads and phased calls in, reads with their haplotypes out."""

import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from xopen import xopen

from hapwec_cli.errors import HapwecError, require_range
from hapwec_cli.evidence.job import Inputs, Selection, open_inputs
from hapwec_cli.formats.bam.alignments import Alignments, open_reads
from hapwec_cli.formats.bam.records import SECONDARY, UNMAPPED
from hapwec_cli.formats.bam.writer import open_output
from hapwec_cli.formats.files.opening import (
    kept_input,
    refuse_sharing_standard_input,
    scratch_folder,
    several,
)
from hapwec_cli.formats.files.output import FilePath, open_drafts, refuse_overwriting
from hapwec_cli.formats.vcf.call_sets import read_samples
from hapwec_cli.formats.vcf.phased_calls import PHASED
from hapwec_cli.runtime.progress import progress_bar
from hapwec_cli.runtime.workers import Workers
from hapwec_cli.tagging.known_phase import KnownPhase
from hapwec_cli.tagging.tagger import TagCounts, Tagger, decide_molecules

log = logging.getLogger(__name__)


def haplotag(
    reads: FilePath,
    phased: FilePath,
    output: FilePath | None = None,
    *,
    also: FilePath | Sequence[FilePath] = (),
    reference: FilePath | None = None,
    samples: str | Sequence[str] = (),
    read_list: FilePath | None = None,
    split: FilePath | None = None,
    min_quality: int = 5,
    min_mapq: int = Selection.min_mapq,
    level: int = 6,
    threads: int | None = None,
    ignore_read_groups: bool = False,
    ignore_barcodes: bool = False,
    identity_check: bool = True,
    progress: bool = False,
) -> TagCounts:
    """Copy `reads` to `output`, with the haplotype and block that `phased` implies for each.

    The other arguments are the options of `hapwec haplotag`. If nothing is named to write, BAM
    goes to standard output. Bad input raises `HapwecError`, and leaves no output.
    """
    require_range("min_quality", min_quality, 1, 1000)
    require_range("level", level, 0, 9)
    if not (output or read_list or split):
        if sys.stdout and sys.stdout.isatty():
            raise HapwecError("BAM is not for a terminal; give --output, or redirect it")
        output = "-"
    selection = Selection(
        samples=several(samples),
        min_mapq=min_mapq,
        include_filtered=True,
        ignore_read_groups=ignore_read_groups,
        ignore_barcodes=ignore_barcodes,
        also=several(also),
    )
    given = [reads, phased, reference, *selection.files]
    with ExitStack() as outputs, ExitStack() as cleanup:
        split_outputs = outputs.enter_context(ExitStack())  # first in, so that they appear last
        list_draft, draft = open_drafts([read_list, output], given, outputs)
        refuse_sharing_standard_input(*given)
        stored, workers = kept_input(reads, cleanup), Workers(threads)
        inputs = open_inputs([stored], phased, reference, selection, workers, cleanup)
        collector = replace(inputs.collector, ignored_flags=UNMAPPED | SECONDARY)
        (first,), genome = collector.sources, collector.reference
        again = open_reads(stored, genome, cleanup, every_tag=True)
        if not (isinstance(first, Alignments) and isinstance(again, Alignments)):
            raise HapwecError(f"{first.name}: fragments cannot be tagged; give BAM, CRAM or SAM")
        known = _read_phase(inputs)
        parts = _part_names(split, known.highest_ploidy)
        refuse_overwriting([read_list, output, *parts], given)
        drafts = [(None, draft), *enumerate(open_drafts(parts, given, split_outputs))]
        writers = {
            haplotype: cleanup.enter_context(
                open_output(path, again.header, level, genome, again.cram_version)
            )
            for haplotype, path in drafts
            if path
        }
        listing = cleanup.enter_context(xopen(list_draft, "wb", threads=0)) if list_draft else None
        votes = scratch_folder(cleanup) / "votes"
        cleanup.enter_context(workers)  # last in, so that threads end before their files close
        inputs = replace(inputs, collector=collector)
        decisions = decide_molecules(inputs, known, min_quality, identity_check, votes)
        write_list, reads_filter = listing.write if listing else None, collector.read_filter(first)
        tagger = Tagger(again, reads_filter, decisions, known.highest_ploidy, writers, write_list)
        with progress_bar(0, " records", progress) as advance:
            return tagger.run(workers, advance)


def _read_phase(inputs: Inputs) -> KnownPhase:
    files = [file.vcf for file in inputs.store.files]
    known = KnownPhase(read_samples(files, inputs.columns, PHASED))
    if not len(known.blocks):
        log.warning(f"{inputs.vcf.name} has no phased calls; run hapwec assemble first")
    return known


def _part_names(prefix: FilePath | None, ploidy: int) -> list[str]:
    """By haplotype, and first for the reads without one."""
    parts = ["untagged", *(f"h{haplotype + 1}" for haplotype in range(ploidy))]
    return [f"{prefix}.{part}.bam" for part in parts] if prefix else []
