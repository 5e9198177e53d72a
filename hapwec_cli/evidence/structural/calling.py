"""Calling the allele that each alignment shows at a structural call.

An allele predicts a net length, and large ones also predict a clip at a breakpoint. Other large
calls nearby add to that length on their own haplotypes, and a caller's sizes may be exact or
rough. So each allele has several explanations, and the site's reads say how likely each is.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import DUPLICATED, REARRANGED, REPEAT, SKIPPED, Sites
from hapwec_cli.evidence.reads.snippets import load_number
from hapwec_cli.evidence.structural.gaps import NEAR, NO_GAIN, SMALLEST_PART, least_gap, reach
from hapwec_cli.evidence.structural.records import allele_gain
from hapwec_cli.model.changes import SIZE_RATIO, STRUCTURAL_SIZE
from hapwec_cli.model.matrix import INDEL, LONG_REPEAT, MAX_PLOIDY
from hapwec_cli.model.observations import (
    CLIPPED_LEFT,
    CLIPPED_RIGHT,
    ERROR_OF_QUALITY,
    LONG_READ,
    likeliest,
)
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

_NEIGHBOURS = 2  # large calls on each side that are looked at
_MOST_COMBINATIONS = 16  # of their alleles
_NEIGHBOUR_PRIOR = 0.2  # low, since its gap may well be aligned out of reach
_PRESENT = 0.25  # of the reads expected of an allele: fewer may be misaligned
_SIZE_ERRORS = np.array([0.01, 0.04, 0.15])  # as shares of a size: from exact callers to rough
_NOISE_FACTORS = np.array([0.5, 1, 2])  # and with them, from plain sequence to slippery repeats
_VARIANCE_PER_GAP = 4  # gaps are longer than one base, and commoner in a repeat
_FURTHEST_DRIFT = 3  # times the noise
_STRAY = 0.01  # the share of alignments whose net length no allele explains
_LONG_READ_SLACK, _SHORT_READ_SLACK = 100, 20  # the flank at which half of all reads show a change
_TANDEM_SHARE = 0.25  # of insertions: a read that ends in a tandem copy aligns as if it were REF
_LEAST_VISIBILITY = 0.02
_CLIP_ODDS, _CLIP_SPREAD = 100, 50  # for a large allele at a breakpoint, and how that fades
_LEARNING_STEPS = 4
_BEST_QUALITY = 25  # misalignment, and not chance, limits the surest call


class _Work(NamedTuple):
    """For one site. An explanation is an allele, a combination of neighbours and a roughness."""

    shifts: np.ndarray  # what each combination adds to a net length
    priors: np.ndarray  # by allele and combination
    chances: np.ndarray  # by alignment and explanation
    weights: np.ndarray  # by explanation; those of one allele sum to 1
    counts: np.ndarray
    likelihoods: np.ndarray  # by allele


def call_structures(
    observations: np.ndarray, starts: np.ndarray, pool: np.ndarray, sites: Sites, chosen: np.ndarray
) -> None:
    """Call those of the observations that are at structural sites. `starts` are by `chosen`."""
    table, depths = sites.table, np.diff(starts)
    slots = np.flatnonzero((table["structure"][chosen] > 0) & (depths > 0))
    if not len(slots):
        return
    large = np.flatnonzero((np.abs(table["gain"]) >= SMALLEST_PART) & (table["role"] != SKIPPED))
    shape = int(table["allele_count"][chosen[slots]].max()), _MOST_COMBINATIONS, len(_SIZE_ERRORS)
    work = _Work(
        np.empty(_MOST_COMBINATIONS, np.int64),
        np.empty(shape[:2]),
        np.empty((depths[slots].max(), *shape)),
        np.empty(shape),
        np.empty(shape),
        np.empty(MAX_PLOIDY),
    )
    _call_all(observations, starts, pool, table, sites.pool, chosen, slots, large, work)


@kernel
def _call_all(
    observations: np.ndarray,
    starts: np.ndarray,
    pool: np.ndarray,
    table: np.ndarray,
    alleles: np.ndarray,
    chosen: np.ndarray,
    slots: np.ndarray,
    large: np.ndarray,
    work: _Work,
) -> None:
    for slot in slots:
        site, seen = table[chosen[slot]], observations[starts[slot] : starts[slot + 1]]
        combinations = _combine_neighbours(table, alleles, chosen[slot], large, work)
        shape = widen(site.allele_count), combinations, len(_SIZE_ERRORS)
        for allele, combination in np.ndindex(shape[:2]):
            if _is_mimic(site, alleles, allele, work.shifts[combination], seen, pool):
                work.priors[allele, combination] = 0.0
        drift = _drift(site, alleles, seen, pool) if site.structure == REPEAT else 0.0
        for row, observation in enumerate(seen):
            net = _net(observation, pool) - drift if observation.length else 0.0
            _explain(site, alleles, observation, net, work.shifts, shape, work.chances[row])
        _learn_weights(site, seen, shape, work)
        likelihoods = work.likelihoods[: site.allele_count]
        for row, observation in enumerate(seen):
            observation.context = LONG_REPEAT if site.structure == REPEAT else INDEL
            if observation.length:  # the others came ready called
                likelihoods[:] = 0.0
                for each in np.ndindex(shape):
                    likelihoods[each[0]] += work.chances[row][each] * work.weights[each]
                observation.allele, quality = likeliest(likelihoods)
                observation.quality = min(quality, _BEST_QUALITY)


@helper
def _net(observation: Row, pool: np.ndarray) -> int:
    return load_number(pool[observation.snippet :], 0) - NO_GAIN


@helper
def _combine_neighbours(
    table: np.ndarray, alleles: np.ndarray, index: int, large: np.ndarray, work: _Work
) -> int:
    """Fill in `shifts` and `priors` for the large calls around a site; return their number."""
    site, middle = table[index], np.searchsorted(large, index)
    furthest, least = max(reach(widen(site.gain)), NEAR), least_gap(widen(site.gain))
    work.shifts[0] = 0
    work.priors[:, 0] = 1.0
    count = 1
    for other_index in large[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS + 1]:
        other = table[other_index]
        if other_index == index or other.contig != site.contig or other.sample != site.sample:
            continue
        if max(site.position - other.end, other.position - site.end) > furthest:
            continue
        for allele in range(other.allele_count):
            gain = allele_gain(other, alleles, allele)
            if abs(gain) >= least and count < _MOST_COMBINATIONS:
                for without in range(count):
                    work.shifts[count + without] = work.shifts[without] + gain
                    work.priors[:, count + without] = work.priors[0, without] * _NEIGHBOUR_PRIOR
                count *= 2
    return count


@helper
def _is_mimic(
    site: Row, alleles: np.ndarray, allele: int, shift: int, seen: np.ndarray, pool: np.ndarray
) -> bool:
    """Whether a neighbour that would make this allele look like another is that other allele.

    Two records of like size are one event, unless they lie on opposite haplotypes. Then no reads
    show the allele as it stands.
    """
    gain, alike = allele_gain(site, alleles, allele), False
    for other in range(site.allele_count):
        difference = allele_gain(site, alleles, other) - gain
        smaller, larger = min(abs(difference), abs(shift)), max(abs(difference), abs(shift))
        alike |= difference * shift > 0 and smaller >= SIZE_RATIO * larger
    if not alike:
        return False
    plain = visible = 0.0
    for observation in seen:
        if observation.length:
            visibility = _visibility(site, observation)
            visible += visibility
            plain += visibility * (2 * abs(_net(observation, pool) - gain) < abs(shift))
    return plain > _PRESENT * visible * site.copies[allele] / site.ploidy


@helper
def _noise(site: Row, observation: Row) -> float:
    """The spread that an alignment's own gaps give to its net length."""
    gap_rate = (
        ERROR_OF_QUALITY[observation.insertion_quality]
        + ERROR_OF_QUALITY[observation.deletion_quality]
    )
    width = 2 * NEAR + max(min(observation.end, site.end) - site.position, 0)
    return math.sqrt(1 + _VARIANCE_PER_GAP * gap_rate * width)


@helper
def _drift(site: Row, alleles: np.ndarray, seen: np.ndarray, pool: np.ndarray) -> float:
    """What all reads gain by error, which in a long repeat can match the alleles' difference.

    It is their mean's distance from that of the genotype, shrunk as under a normal prior as wide
    as the noise. The mean says little where the alleles differ much.
    """
    lowest = highest = allele_gain(site, alleles, 0)
    mean = mean_square = 0.0
    for allele in range(site.allele_count):
        gain, share = allele_gain(site, alleles, allele), site.copies[allele] / site.ploidy
        lowest, highest = min(lowest, gain), max(highest, gain)
        mean += share * gain
        mean_square += share * gain**2
    excess, precision = 0.0, 1.0
    for observation in seen:
        if observation.length and _visibility(site, observation) > _LEAST_VISIBILITY:
            noise = _noise(site, observation)
            limit = _FURTHEST_DRIFT * noise
            net = min(max(float(_net(observation, pool)), lowest - limit), highest + limit)
            weight = noise**2 / (noise**2 + mean_square - mean**2)
            excess += weight * (net - mean)
            precision += weight
    return excess / precision


@helper
def _explain(
    site: Row,
    alleles: np.ndarray,
    observation: Row,
    net: float,
    shifts: np.ndarray,
    shape: tuple[int, int, int],
    chances: np.ndarray,
) -> None:
    """Fill in the chance of what one alignment shows, under each explanation."""
    own_noise, clip_odds = _noise(site, observation), _clip_odds(site, observation)
    visibility = _visibility(site, observation)
    stray = _STRAY / (abs(widen(site.gain)) + 2 * NEAR)
    for allele, combination, roughness in np.ndindex(shape):
        gain, shift = allele_gain(site, alleles, allele), shifts[combination]
        size, noise = abs(gain) + abs(shift), own_noise * _NOISE_FACTORS[roughness]
        spread = math.sqrt(noise**2 + (_SIZE_ERRORS[roughness] * size) ** 2)
        # No alignment of a rearranged allele runs through its breakpoint.
        rearranged = site.structure == REARRANGED and site.numbers[allele] > 0
        shown = 0.0 if rearranged else _student(net - gain - shift, spread)
        chance = visibility * shown + (1 - visibility) * _student(net, noise) + stray
        may_clip = rearranged or size >= STRUCTURAL_SIZE
        chances[allele, combination, roughness] = chance * clip_odds if may_clip else chance


@helper
def _student(error: float, spread: float) -> float:
    """The density of Student's t with three degrees of freedom."""
    return 2 / (math.pi * math.sqrt(3) * spread * (1 + (error / spread) ** 2 / 3) ** 2)


@helper
def _visibility(site: Row, observation: Row) -> float:
    """The chance that an alignment would show a change, given how far past it it reaches."""
    slack = _LONG_READ_SLACK if observation.flags & LONG_READ else _SHORT_READ_SLACK
    before = site.position - observation.start
    past_start = min(before, observation.end - site.position)
    past_end = min(before, observation.end - site.end)
    if site.structure == REPEAT:  # the record takes in the whole repeat, so less flank will do
        chance = _anchored(past_end, slack / 2)
    elif site.structure == DUPLICATED:  # one of its two copies starts as REF does
        chance = (_anchored(past_start, slack) + _anchored(past_end, slack)) / 2
    else:
        chance = _anchored(past_start, slack + _TANDEM_SHARE * max(site.gain, 0))
    return max(chance, _LEAST_VISIBILITY)


@helper
def _anchored(flank: int, slack: float) -> float:
    return 1 - 1 / (1 + (max(flank, 0) / slack) ** 2)


@helper
def _clip_odds(site: Row, observation: Row) -> float:
    """How much likelier an alignment's clips are if a large change lies here."""
    odds = 1.0
    for flag, clip in (CLIPPED_LEFT, observation.start), (CLIPPED_RIGHT, observation.end):
        distance = min(abs(clip - site.position), abs(clip - site.end))
        if site.structure == REPEAT and site.position < clip < site.end:
            distance = 0
        if observation.flags & flag:
            odds += _CLIP_ODDS / (1 + (distance / _CLIP_SPREAD) ** 2)
    return odds


@helper
def _learn_weights(site: Row, seen: np.ndarray, shape: tuple[int, int, int], work: _Work) -> None:
    """Weigh each allele's explanations by expectation maximisation, from a prior of one read.

    Alleles keep the shares of reads that the genotype gives them, so that REF cannot take over
    the reads of ALT by way of a neighbour.
    """
    weights, counts = work.weights, work.counts
    for step in range(_LEARNING_STEPS + 1):
        for each in np.ndindex(shape):
            counts[each] = work.priors[each[:2]] / len(_SIZE_ERRORS)
        for row in range(len(seen) if step else 0):
            if not seen[row].length:
                continue
            chances, total = work.chances[row], 0.0
            for each in np.ndindex(shape):
                total += chances[each] * weights[each] * site.copies[each[0]]
            for each in np.ndindex(shape):
                counts[each] += chances[each] * weights[each] * site.copies[each[0]] / total
        for allele in range(shape[0]):
            total = 0.0
            for own in np.ndindex(shape[1:]):
                total += counts[allele][own]
            for own in np.ndindex(shape[1:]):
                weights[allele][own] = counts[allele][own] / total
