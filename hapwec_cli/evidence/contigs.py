"""Matching the VCF's contigs to those of the reads and the reference, and ordering the work."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.alignments import Alignments
from hapwec_cli.formats.contig_names import match_contigs, some_names
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.vcf.reader import Vcf

log = logging.getLogger(__name__)
ABSENT = -1
_SAME_GENOME = "use files made from the same reference genome"


@dataclass(frozen=True)
class ContigPlan:
    names: list[str]  # the VCF's contigs in the order of work; a contig's number is its index here
    in_reads: dict[Alignments, np.ndarray]  # each contig's number in a file, or ABSENT
    in_reference: list[str | None]


def plan_contigs(
    vcf: Vcf,
    last_position: Mapping[str, int],
    files: Sequence[Alignments],
    reference: Reference | None,
) -> ContigPlan:
    """`last_position` has the contigs that hold records."""
    names = list(last_position)
    numbers = {}
    for file in files:
        if names and not file.header.contig_lengths:
            raise HapwecError(
                f"{file.name}: its header names no contigs; align the reads first, or keep their"
                " header with samtools view -h"
            )
        spelling = same_contigs(vcf, last_position, file.header.contig_lengths, file.name)
        number_of = {name: number for number, name in enumerate(file.header.contig_lengths)}
        numbers[file] = np.array(
            [number_of.get(spelling.get(n, ""), ABSENT) for n in names], np.int64
        )
        if reference:
            _check_lengths(file, reference)
    # A file without an index is read once, so it dictates the order.
    keys = [numbers[file].astype(np.uint64) for file in sorted(files, key=lambda f: f.indexed)]
    order = np.lexsort(keys[::-1]) if keys else np.arange(len(names))
    names = [names[k] for k in order]
    numbers = {file: values[order] for file, values in numbers.items()}
    for file, values in numbers.items():
        if not file.indexed and (np.diff(values[values != ABSENT]) < 0).any():
            raise HapwecError(
                f"{file.name}: its contigs are in another order than those of the other reads;"
                " give it as an indexed BAM"
            )
    covered = np.any([values != ABSENT for values in numbers.values()] or [np.ones(len(names))], 0)
    if names and not covered.any() and not vcf.regions:
        raise _nothing_in_common(vcf, names, files[0].name, files[0].header.contig_lengths)
    if not covered.all():
        missing = some_names(names[k] for k in np.flatnonzero(~covered))
        log.warning(f"the reads have no contig {missing}; calls there stay unphased")
    spelling = {}
    if reference:
        spelling = same_contigs(
            vcf, last_position, reference.contig_lengths, f"the reference {reference.name}"
        )
        if lacking := [
            n for n, used in zip(names, covered, strict=True) if used and n not in spelling
        ]:
            log.warning(
                f"the reference {reference.name} has no contig {some_names(lacking)};"
                " calls there are phased without it"
            )
    return ContigPlan(names, numbers, [spelling.get(name) for name in names])


def same_contigs(
    vcf: Vcf, last_position: Mapping[str, int], lengths: Mapping[str, int], other: str
) -> dict[str, str]:
    """The name that each of the VCF's contigs has in `other`, checked against its length there."""
    declared = vcf.header.contig_lengths
    spelling = match_contigs({**last_position, **declared}, lengths)
    if last_position and not spelling:
        raise _nothing_in_common(vcf, last_position, other, lengths)
    for name, last in last_position.items():
        if name in spelling:
            length = lengths[spelling[name]]
            if (declared.get(name) or length) != length:
                raise HapwecError(
                    f"contig {name} has length {declared[name]} in {vcf.name} but {length} in"
                    f" {other}; {_SAME_GENOME}"
                )
            if last > length + 1:
                raise HapwecError(
                    f"{vcf.name}: {name}:{last} lies past the contig's length of {length} in"
                    f" {other}; {_SAME_GENOME}"
                )
    return spelling


def _nothing_in_common(
    vcf: Vcf, contigs: Iterable[str], other: str, others: Iterable[str]
) -> HapwecError:
    return HapwecError(
        f"no contig in common: {vcf.name} has {some_names(contigs)}, and {other} has"
        f" {some_names(others)}; {_SAME_GENOME}"
    )


def _check_lengths(file: Alignments, reference: Reference) -> None:
    lengths = file.header.contig_lengths
    for name, length in lengths.items():
        if reference.contig_lengths.get(name, length) != length:
            raise HapwecError(
                f"contig {name} has length {length} in {file.name} but"
                f" {reference.contig_lengths[name]} in the reference {reference.name};"
                f" {_SAME_GENOME}"
            )
