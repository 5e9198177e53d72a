"""`haplotag`: one pass over the reads decides each molecule, and a second writes the tags.

Two passes let a record take its tag from a mate or a supplementary part however far on.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from xopen import xopen

from hapwec_cli.errors import HapwecError, require_range
from hapwec_cli.evidence.identity import IdentityCheck
from hapwec_cli.evidence.job import Inputs, Selection, open_inputs
from hapwec_cli.evidence.reads.walking import ReadFilter
from hapwec_cli.formats.bam.alignments import Alignments, open_reads
from hapwec_cli.formats.bam.records import SECONDARY, UNMAPPED
from hapwec_cli.formats.bam.stream import Records
from hapwec_cli.formats.bam.writer import BamWriter, Packed, open_output
from hapwec_cli.formats.files.binary import as_array
from hapwec_cli.formats.files.opening import (
    kept_input,
    refuse_sharing_standard_input,
    scratch_folder,
    several,
)
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.plain import open_drafts, percent
from hapwec_cli.formats.vcf.call_sets import read_samples
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.runtime.progress import progress_bar
from hapwec_cli.runtime.workers import Workers
from hapwec_cli.tagging.records import LIST_HEADER, label_records, list_lines, retag
from hapwec_cli.tagging.votes import VOTE, PhasedSites, decide

log = logging.getLogger(__name__)
_PARTS = ("untagged", "h1", "h2")  # by haplotype


@dataclass(frozen=True)
class TagCounts:
    """Of records, so a pair of mates counts twice."""

    untagged: int
    haplotype_1: int
    haplotype_2: int

    def line(self) -> str:
        tagged = self.haplotype_1 + self.haplotype_2
        total = tagged + self.untagged
        return (
            f"tagged {tagged:,} of {total:,} records ({percent(tagged, total)}):"
            f" {self.haplotype_1:,} as haplotype 1 and {self.haplotype_2:,} as haplotype 2"
        )


def haplotag(
    reads: FilePath,
    phased: FilePath,
    output: FilePath | None = None,
    *,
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
    parts = [split and f"{split}.{part}.bam" for part in _PARTS]
    # As with Hi-C, mates are joined at any distance, so that they always agree.
    selection = Selection(
        several(samples), (), min_mapq, True, True, ignore_read_groups, ignore_barcodes
    )
    with ExitStack() as outputs, ExitStack() as cleanup:
        list_draft, *drafts = open_drafts(
            [read_list, output, *parts], [reads, phased, reference], outputs
        )
        refuse_sharing_standard_input(reads, phased, reference)
        stored = kept_input(reads, cleanup)
        workers = Workers(threads)
        inputs = open_inputs([stored], phased, reference, selection, workers, cleanup)
        collector = replace(inputs.collector, ignored_flags=UNMAPPED | SECONDARY)
        (first,), genome = collector.sources, collector.reference
        again = open_reads(stored, genome, cleanup, every_tag=True)
        if not (isinstance(first, Alignments) and isinstance(again, Alignments)):
            raise HapwecError(f"{first.name}: fragments cannot be tagged; give BAM, CRAM or SAM")
        writers = {
            haplotype: cleanup.enter_context(
                open_output(draft, again.header, level, genome, again.cram_version)
            )
            for haplotype, draft in zip((None, 0, 1, 2), drafts, strict=True)
            if draft
        }
        listing = cleanup.enter_context(xopen(list_draft, "wb", threads=0)) if list_draft else None
        decisions = scratch_folder(cleanup) / "decisions"
        cleanup.enter_context(workers)  # last in, so that threads end before their files close
        _decide(replace(inputs, collector=collector), min_quality, identity_check, decisions)
        tagger = _Tagger(again, collector.read_filter(first), decisions, writers)
        with progress_bar(0, " records", progress) as advance:
            return tagger.run(workers, listing.write if listing else None, advance)


def _decide(inputs: Inputs, min_quality: int, identity_check: bool, path: Path) -> None:
    """The decisions go to disk: a genome of short reads has tens of millions."""
    phased = PhasedSites(calls.table for calls in read_samples([inputs.vcf], inputs.columns))
    if not phased.count:
        log.warning(f"{inputs.vcf.name} has no phased calls; run hapwec assemble first")
    identity = IdentityCheck(inputs.samples, inputs.vcf.name)
    steps = inputs.collector.steps(inputs.store.groups(inputs.collector.plan.names))
    with path.open("wb") as file:
        file.write(np.full(1, -2, VOTE).data)  # on no contig; an empty file cannot be mapped
        for votes in decide(
            map(identity.add, steps) if identity_check else steps, phased, min_quality
        ):
            file.write(votes.data)
    identity.finish()


class _Tagger:
    """`writers` are keyed by the haplotype that they take, or by None if they take all."""

    def __init__(
        self,
        file: Alignments,
        reads: ReadFilter,
        decisions: Path,
        writers: dict[int | None, BamWriter],
    ) -> None:
        self._file, self._reads, self._writers = file, reads, writers
        self._decisions = np.asarray(np.memmap(decisions, VOTE, "r"))
        names = [b"*", *map(to_bytes, file.header.contig_lengths)]
        self._names = as_array(b"".join(names)), np.cumsum([0, *map(len, names)])

    def run(
        self,
        workers: Workers,
        write_list: Callable[[bytes], object] | None,
        advance: Callable[[int], object],
    ) -> TagCounts:
        def encode(records: Records) -> tuple[np.ndarray, list[Packed], bytes]:
            rows = label_records(records.data, self._reads, self._decisions, self._file.name)
            packed = []
            for haplotype, writer in self._writers.items():
                own = rows if haplotype is None else rows.compress(rows["haplotype"] == haplotype)
                packed.append(writer.pack(*retag(records.data, own), own))
            lines = list_lines(records.data, rows, *self._names) if write_list else b""
            return np.bincount(rows["haplotype"], minlength=3), packed, lines

        totals = np.zeros(3, np.int64)
        if write_list:
            write_list(LIST_HEADER)
        for counts, packed, lines in workers.map(encode, self._file.all_records(workers)):
            for writer, piece in zip(self._writers.values(), packed, strict=True):
                writer.write(piece)
            if write_list:
                write_list(lines)
            totals += counts
            advance(int(counts.sum()))
        return TagCounts(*totals.tolist())
