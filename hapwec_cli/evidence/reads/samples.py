"""Which reads belong to which sample of the VCF."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.alignments import Alignments
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.tables.fragments import Fragments
from hapwec_cli.formats.vcf.reader import Vcf

log = logging.getLogger(__name__)
NOBODY = -1


@dataclass(frozen=True)
class Ownership:
    """For one file, the sample of each read group, and of reads in none of those."""

    by_group: dict[str, int]
    default: int


@dataclass(frozen=True)
class SampleMatch:
    columns: list[int]  # of the samples to phase, which are numbered by their index here
    ownerships: list[Ownership]


def match_samples(
    vcf: Vcf,
    sources: Sequence[Alignments | Fragments],
    chosen: Sequence[str],
    ignore_read_groups: bool,
) -> SampleMatch:
    column_of = {name: column for column, name in enumerate(vcf.samples)}
    if unknown := [name for name in chosen if name not in column_of]:
        raise HapwecError(
            f"{vcf.name}: has no sample {some_names(unknown)};"
            f" choose from {some_names(vcf.samples)}"
        )
    if not vcf.samples:
        log.warning(f"{vcf.name} has no samples, so there is nothing to phase")
        return SampleMatch([], [Ownership({}, NOBODY)] * len(sources))
    wanted = set(chosen or vcf.samples)
    groups = [
        {} if ignore_read_groups or isinstance(source, Fragments) else source.header.sample_of_group
        for source in sources
    ]
    named = {name for group in groups for name in group.values() if name}
    if len(wanted) == 1 and (named <= wanted or (len(named) == 1 and not named & set(column_of))):
        (sample,) = wanted
        if named - wanted:
            log.info(f"taking reads of {some_names(named)} as those of the VCF's sample {sample}")
        return SampleMatch([column_of[sample]], [Ownership({}, 0)] * len(sources))

    def ambiguity(problem: str) -> HapwecError:
        return HapwecError(
            f"{problem}. The reads' samples: {some_names(sorted(named), 10)}; {vcf.name} has:"
            f" {some_names(vcf.samples, 10)}. To use all reads for one, add --sample NAME"
            + " --ignore-read-groups"
            * bool(named)
        )

    if lacking := [name for name in chosen if name not in named]:
        raise ambiguity(f"no read group belongs to sample {some_names(lacking)}")
    columns = sorted(column_of[name] for name in wanted & named)
    slot_of = {vcf.samples[column]: slot for slot, column in enumerate(columns)}
    ownerships = []
    for source, group in zip(sources, groups, strict=True):
        owners = set(group.values())
        if not owners & set(column_of) or None in owners:
            raise ambiguity(f"{source.name}: cannot tell whose reads these are")
        slots = {name: slot_of.get(owner or "", NOBODY) for name, owner in group.items()}
        single = len(owners) == 1
        ownerships.append(
            Ownership({}, max(slots.values())) if single else Ownership(slots, NOBODY)
        )
    if not columns:
        raise ambiguity("no sample to phase has reads")
    return SampleMatch(columns, ownerships)
