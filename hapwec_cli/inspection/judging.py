"""Weighing what the reads and the VCF say of two variants."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.vcf.phased_calls import NOT_GIVEN
from hapwec_cli.inspection.answers import Inspection
from hapwec_cli.inspection.neighbourhood import Neighbourhood
from hapwec_cli.inspection.relation import CIS, TRANS, UNRESOLVED, relation_chances
from hapwec_cli.inspection.variants import Question, Variant
from hapwec_cli.model.matrix import MAX_QUALITY
from hapwec_cli.model.observations import ERROR_OF_QUALITY
from hapwec_cli.model.phase import Evidence, Reason
from hapwec_cli.phasing.error_model import either_fails

_MIN_QUALITY, _REFUTED = 13, 0.05  # both are 1 in 20
_SURELY_FILLS = 0.9
# With all the reads around it in view, the solver found such a call to be no plain heterozygote.
_DISTRUSTED = (
    *(Reason.LOOKS_HOMOZYGOUS, Reason.CONFLICTING_READS, Reason.THIRD_COPY),
    *(Reason.OVERLAP, Reason.WRONG_DOSAGE),
)
_PARENTS = ("paternal", "maternal")  # by haplotype


class _Verdict(NamedTuple):
    relation: str = UNRESOLVED
    quality: int | None = None
    evidence: tuple[str, ...] = ()


def judge(around: Neighbourhood, question: Question, sample: str) -> Inspection:
    first, second = pair = question.first, question.second
    answer = Inspection(sample, first.label, second.label, name=question.name)
    if first.row == second.row:  # two alleles of one call: no haplotype can have both
        return replace(answer, relation=TRANS, evidence=("genotype",))
    answer, chances = _count_reads(around, first, second, answer)
    calls = around.calls[[around.column_of(variant) for variant in pair]]
    if distrusted := [Reason(code) for code in calls["reason"].tolist() if code in _DISTRUSTED]:
        return replace(answer, reason=distrusted[0].name.lower())

    by_reads = _by_reads(chances)
    by_block, weakest_link = _by_block(around, first, second)
    origins = [_origin(call, variant) for call, variant in zip(calls, pair, strict=True)]
    by_vcf = _surer(by_block, _by_origins(*origins))
    verdict, reason = _combine(by_reads, by_vcf, chances)
    return replace(
        answer,
        relation=verdict.relation,
        quality=verdict.quality,
        evidence=verdict.evidence,
        reason=reason,
        read_relation=by_reads.relation,
        read_quality=by_reads.quality,
        block_relation=by_vcf.relation,
        block_quality=by_vcf.quality,
        weakest_link=weakest_link,
        first_origin=origins[0][0],
        first_origin_quality=origins[0][1],
        second_origin=origins[1][0],
        second_origin_quality=origins[1][1],
    )


def _count_reads(
    around: Neighbourhood, first: Variant, second: Variant, answer: Inspection
) -> tuple[Inspection, dict[str, float]]:
    """The answer with its counts of reads, and the chance of each relation if any covers both."""
    at_first, at_second, holds = around.covering(first, second)
    if not len(holds):
        return answer, {}
    reads = [around.carriers(first, at_first), around.carriers(second, at_second)]
    sites = [around.site_of(first), around.site_of(second)]
    cells = np.bincount(2 * reads[0].carries + reads[1].carries, minlength=4)
    neither, second_only, first_only, both = cells.tolist()
    rarer = int(sites[1].share < sites[0].share)
    chances = relation_chances(
        sites[rarer], sites[1 - rarer], reads[rarer], reads[1 - rarer], holds
    )
    # Only between two haplotypes does a read without one variant have to be of the other.
    all_tell = all(site.ploidy == 2 and site.fills_haplotypes > _SURELY_FILLS for site in sites)
    counted = replace(
        answer,
        both=both,
        first_only=first_only,
        second_only=second_only,
        neither=neither,
        reads_for_cis=both + neither if all_tell else both,
        reads_for_trans=first_only + second_only if all_tell else (first_only, second_only)[rarer],
    )
    return counted, chances


def _by_reads(chances: dict[str, float]) -> _Verdict:
    for relation in (CIS, TRANS) if chances else ():
        if (quality := _phred(1 - chances[relation])) >= _MIN_QUALITY:
            return _Verdict(relation, quality, (Evidence.READS.name.lower(),))
    return _Verdict()


def _by_block(
    around: Neighbourhood, first: Variant, second: Variant
) -> tuple[_Verdict, int | None]:
    """Also the fewest reads across any gap of the block between the two."""
    columns = [around.column_of(first), around.column_of(second)]
    block, other_block = around.blocks[columns].tolist()
    if block < 0 or block != other_block:
        return _Verdict(), None
    low, high = sorted(columns)
    ends = around.calls[columns]
    junctions = around.calls[low + 1 : high + 1][around.blocks[low + 1 : high + 1] == block]
    on_both = (ends["alleles"] == [[first.allele], [second.allele]]).all(0)
    relation, weakest_link = (
        CIS if on_both.any() else TRANS,
        int(around.reads_across(block)[low:high].min()),
    )
    sources = set(junctions["junction_evidence"].tolist())
    qualities = np.append(ends["site_quality"], junctions["junction_quality"])
    if NOT_GIVEN in qualities:
        return _Verdict(relation, None, _named(sources)), weakest_link
    errors = np.minimum(ERROR_OF_QUALITY[qualities], 0.5)
    # Between two haplotypes, an even number of switches does no harm.
    error = (1 - np.prod(1 - 2 * errors)) / 2 if ends["ploidy"][0] == 2 else 1 - np.prod(1 - errors)
    sources = {source or Evidence.READS for source in sources}  # only other joins are marked
    return _Verdict(relation, _phred(error), _named(sources)), weakest_link


def _origin(call: np.void, variant: Variant) -> tuple[str | None, int | None]:
    if not call["origin_quality"] or call["ploidy"] != 2:
        return None, None
    return _PARENTS[call["alleles"].tolist().index(variant.allele)], int(call["origin_quality"])


def _by_origins(*origins: tuple[str | None, int | None]) -> _Verdict:
    """Variants from one parent are in cis, in whatever blocks they lie."""
    (parent, quality), (other_parent, other_quality) = origins
    if quality is None or other_quality is None:
        return _Verdict()
    error = either_fails(ERROR_OF_QUALITY[quality], ERROR_OF_QUALITY[other_quality])
    return _Verdict(
        CIS if parent == other_parent else TRANS, _phred(error), _named({Evidence.RELATIVES})
    )


def _surer(one: _Verdict, other: _Verdict) -> _Verdict:
    return max(
        one, other, key=lambda verdict: (verdict.relation != UNRESOLVED, verdict.quality or 0)
    )


def _combine(
    by_reads: _Verdict, by_vcf: _Verdict, chances: dict[str, float]
) -> tuple[_Verdict, str | None]:
    """The answer, and why if there is none."""
    mixed = chances.get(UNRESOLVED, 0) > 0.5
    if by_vcf.relation != UNRESOLVED and chances.get(by_vcf.relation, 1) < _REFUTED:
        return _Verdict(), "mixed_reads" if mixed else "reads_against_vcf"
    # The VCF was phased with these very reads, so the two qualities must not be added.
    verdict = _surer(by_reads, by_vcf)
    if verdict.relation != UNRESOLVED and (
        verdict.quality is None or verdict.quality >= _MIN_QUALITY
    ):
        return verdict, None
    linked = chances or by_vcf.relation != UNRESOLVED
    return _Verdict(), "mixed_reads" if mixed else "weak_link" if linked else "no_link"


def _named(sources: set[int]) -> tuple[str, ...]:
    return tuple(Evidence(source).name.lower() for source in sorted(sources))


def _phred(error: float) -> int:
    return round(-10 * math.log10(max(error, ERROR_OF_QUALITY[MAX_QUALITY])))
