"""The two passes over the reads: one decides each molecule, and a second writes the tags.

Two passes let a record take its tag from a mate or a supplementary part however far on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hapwec_cli.evidence.job import Inputs
from hapwec_cli.evidence.reads.identity import IdentityCheck
from hapwec_cli.evidence.reads.walking import ReadFilter
from hapwec_cli.formats.bam.alignments import Alignments
from hapwec_cli.formats.bam.stream import Records
from hapwec_cli.formats.bam.writer import BamWriter, Packed
from hapwec_cli.formats.files.binary import as_array
from hapwec_cli.formats.tables.plain import percent
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.runtime.workers import Workers
from hapwec_cli.tagging.known_phase import KnownPhase
from hapwec_cli.tagging.labels import Decisions, label_records
from hapwec_cli.tagging.records import LIST_HEADER, list_lines, retag
from hapwec_cli.tagging.votes import VOTE, decide

_BEFORE_ALL_CONTIGS = -2


@dataclass(frozen=True)
class TagCounts:
    """Of records, so a pair of mates counts twice."""

    untagged: int
    haplotype_1: int
    haplotype_2: int
    by_haplotype: tuple[int, ...]  # from the first, up to the highest ploidy

    def line(self) -> str:
        tagged = sum(self.by_haplotype)
        total = tagged + self.untagged
        *earlier, last = (
            f"{count:,} as haplotype {number}" for number, count in enumerate(self.by_haplotype, 1)
        )
        return (
            f"tagged {tagged:,} of {total:,} records ({percent(tagged, total)}):"
            f" {', '.join(earlier)} and {last}"
        )


def decide_molecules(
    inputs: Inputs, known: KnownPhase, min_quality: int, identity_check: bool, path: Path
) -> Decisions:
    """The votes go to `path`: a genome of short reads has tens of millions."""
    collector = inputs.collector
    identity = IdentityCheck(inputs.samples, inputs.vcf.name, False, known.reference_shares)
    steps = collector.steps(inputs.store.groups(collector.plan.names))
    steps = map(identity.add, steps) if identity_check else steps
    first = np.zeros(1, VOTE)  # an empty file cannot be mapped
    first["contig"] = _BEFORE_ALL_CONTIGS
    with path.open("wb") as file:
        file.write(first.data)
        for votes in decide(steps, known, min_quality, collector.workers):
            file.write(votes.data)
    identity.finish()
    return Decisions(np.asarray(np.memmap(path, VOTE, "r")), known.blocks)


@dataclass(frozen=True)
class Tagger:
    file: Alignments
    reads: ReadFilter
    decisions: Decisions
    highest_ploidy: int
    writers: Mapping[int | None, BamWriter]  # by the haplotype that they take; None takes all
    write_list: Callable[[bytes], object] | None

    def run(self, workers: Workers, advance: Callable[[int], object]) -> TagCounts:
        names = [b"*", *map(to_bytes, self.file.header.contig_lengths)]
        spelled, name_starts = as_array(b"".join(names)), np.cumsum([0, *map(len, names)])
        totals = np.zeros(self.highest_ploidy + 1, np.int64)

        def encode(records: Records) -> tuple[np.ndarray, list[Packed], bytes]:
            labels = label_records(records.data, self.reads, self.decisions, self.file.name)
            haplotypes, packed = labels["haplotype"], []
            for haplotype, writer in self.writers.items():
                own = labels if haplotype is None else labels.compress(haplotypes == haplotype)
                packed.append(writer.pack(*retag(records.data, own), own))
            lines = (
                list_lines(records.data, labels, spelled, name_starts) if self.write_list else b""
            )
            return np.bincount(haplotypes, minlength=len(totals)), packed, lines

        if self.write_list:
            self.write_list(LIST_HEADER)
        for counts, packed, lines in workers.map(encode, self.file.all_records(workers)):
            for writer, piece in zip(self.writers.values(), packed, strict=True):
                writer.write(piece)
            if self.write_list:
                self.write_list(lines)
            totals += counts
            advance(int(counts.sum()))
        untagged, *tagged = totals.tolist()
        return TagCounts(untagged, tagged[0], tagged[1], tuple(tagged))
