"""Calling the allele that each alignment shows at a structural call.

An allele predicts a net length, and large ones also predict a clip at a breakpoint. Other large
calls nearby add to that length on their own haplotypes, and a caller's sizes may be exact or
rough. So each allele has several explanations, and the site's reads say how likely each is.
"""

from itertools import product

import numpy as np

from hapwec_cli.evidence.reads.snippets import load_number
from hapwec_cli.evidence.sites import DUPLICATED, REARRANGED, REPEAT, SKIPPED, Sites
from hapwec_cli.evidence.structural.gaps import NEAR, NO_GAIN, SMALLEST_PART, least_gap, reach
from hapwec_cli.evidence.structural.records import allele_gains
from hapwec_cli.model.changes import STRUCTURAL_SIZE
from hapwec_cli.model.matrix import INDEL, LONG_REPEAT
from hapwec_cli.model.observations import (
    CLIPPED_LEFT,
    CLIPPED_RIGHT,
    ERROR_OF_QUALITY,
    LONG_READ,
)
from hapwec_cli.runtime.kernels import Row

_NEIGHBOURS = 2  # large calls on each side that are looked at
_MOST_SHIFTS = 4  # of their alleles, in all
_NEIGHBOUR_PRIOR = 0.2  # below a half, so that a second record of one event explains nothing away
_SIZE_ERRORS = np.array([0.01, 0.04, 0.15])  # as shares of a size: from exact callers to rough
_VARIANCE_PER_GAP = 4  # gaps are longer than one base, and commoner in a repeat
_STRAY = 0.01  # the share of alignments whose net length no allele explains
_LONG_READ_SLACK, _SHORT_READ_SLACK = 100, 20  # the flank at which half of all reads show a change
_LEAST_VISIBILITY = 0.02
_CLIP_ODDS, _CLIP_SPREAD = 100, 50  # for a large allele at a breakpoint, and how that fades
_LEARNING_STEPS = 4
_BEST_QUALITY = 25  # misalignment, and not chance, limits the surest call


def call_structures(
    observations: np.ndarray, starts: np.ndarray, pool: np.ndarray, sites: Sites, chosen: np.ndarray
) -> None:
    """Call those of the observations that are at structural sites. `starts` are by `chosen`."""
    table = sites.table
    slots = np.flatnonzero((table["structure"][chosen] > 0) & (np.diff(starts) > 0))
    if not len(slots):
        return
    large = np.flatnonzero((np.abs(table["gain"]) >= SMALLEST_PART) & (table["role"] != SKIPPED))
    for slot, index in zip(slots.tolist(), chosen[slots].tolist(), strict=True):
        site, rows = table[index], np.arange(starts[slot], starts[slot + 1])
        observations["context"][rows] = LONG_REPEAT if site["structure"] == REPEAT else INDEL
        rows = rows[observations["length"][rows] > 0]  # the others came ready called
        seen = observations.take(rows)
        nets = load_number((pool[seen["snippet"]], pool[seen["snippet"] + 1]), 0) - NO_GAIN
        shifts, priors = _shifts(sites, index, large)
        chances = _explanations(site, allele_gains(sites, index), shifts, seen, nets)
        likelihoods = _weigh(chances, priors, site["copies"][: site["allele_count"]])
        runner_up, best = np.sort(likelihoods, 1)[:, -2:].T
        observations["allele"][rows] = likelihoods.argmax(1)
        observations["quality"][rows] = np.minimum(
            np.rint(10 * np.log10(best / runner_up)), _BEST_QUALITY
        )


def _shifts(sites: Sites, index: int, large: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each combination of the neighbours' alleles adds to a net length, and its prior."""
    site, at = sites.table[index], int(np.searchsorted(large, index))
    furthest, least = max(reach(int(site["gain"])), NEAR), least_gap(int(site["gain"]))
    gains: list[int] = []
    nearby = large[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1].tolist()
    for other_index in sorted(nearby, key=lambda other: abs(other - index)):
        other = sites.table[other_index]
        together = other["contig"] == site["contig"] and other["sample"] == site["sample"]
        distance = max(site["position"] - other["end"], other["position"] - site["end"])
        if other_index != index and together and distance <= furthest:
            gains += [gain for gain in allele_gains(sites, other_index) if abs(gain) >= least]
    gains = gains[:_MOST_SHIFTS]
    combinations = np.array(list(product((0, 1), repeat=len(gains))))
    return combinations @ np.array(gains), _NEIGHBOUR_PRIOR ** combinations.sum(1)


def _explanations(
    site: Row, gains: np.ndarray, shifts: np.ndarray, seen: np.ndarray, nets: np.ndarray
) -> np.ndarray:
    """The chance of what each alignment shows, by alignment, allele, shift and error of size."""
    per_read = np.s_[:, None, None, None]
    gains, shifts = gains[:, None, None], shifts[:, None]
    sizes = np.abs(gains) + np.abs(shifts)
    gap_rate = (
        ERROR_OF_QUALITY[seen["insertion_quality"]] + ERROR_OF_QUALITY[seen["deletion_quality"]]
    )
    width = 2 * NEAR + np.maximum(np.minimum(seen["end"], site["end"]) - site["position"], 0)
    noise = np.sqrt(1 + _VARIANCE_PER_GAP * gap_rate * width)[per_read]
    shown = _student(nets[per_read] - gains - shifts, np.hypot(noise, _SIZE_ERRORS * sizes))
    hidden = _student(nets[per_read], noise)
    breaks = sizes >= STRUCTURAL_SIZE
    if site["structure"] == REARRANGED:  # no alignment of ALT runs through the breakpoint
        rearranged = site["numbers"][: len(gains), None, None] > 0
        shown, breaks = shown * ~rearranged, breaks | rearranged
    visibility = _visibility(site, seen)[per_read]
    stray = _STRAY / (abs(int(site["gain"])) + 2 * NEAR)
    lengths = visibility * shown + (1 - visibility) * hidden + stray
    return lengths * np.where(breaks, _clip_odds(site, seen)[per_read], 1)


def _student(errors: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The density of Student's t with three degrees of freedom."""
    return 2 / (np.pi * np.sqrt(3) * spreads * (1 + (errors / spreads) ** 2 / 3) ** 2)


def _visibility(site: Row, seen: np.ndarray) -> np.ndarray:
    """The chance that an alignment would show a change, given how far past it it reaches."""
    slack = np.where(seen["flags"] & LONG_READ, _LONG_READ_SLACK, _SHORT_READ_SLACK)

    def past(end: int, slack: np.ndarray) -> np.ndarray:
        flank = np.minimum(site["position"] - seen["start"], seen["end"] - end).clip(0) ** 2.0
        return flank / (flank + slack**2)

    if site["structure"] == REPEAT:
        chance = past(site["end"], slack / 2)  # the record takes in the whole repeat
    elif site["structure"] == DUPLICATED:  # one of its two copies starts as REF does
        chance = (past(site["position"], slack) + past(site["end"], slack)) / 2
    else:  # an insertion may be a tandem copy, in which a read aligns as if there were none
        chance = past(site["position"], slack + max(site["gain"], 0) / 4)
    return np.maximum(chance, _LEAST_VISIBILITY)


def _clip_odds(site: Row, seen: np.ndarray) -> np.ndarray:
    """How much likelier each alignment's clips are if a large change lies here."""
    odds = np.ones(len(seen))
    for flag, clips in (CLIPPED_LEFT, seen["start"]), (CLIPPED_RIGHT, seen["end"]):
        after_start, before_end = clips - site["position"], site["end"] - clips
        distances = np.minimum(np.abs(after_start), np.abs(before_end))
        if site["structure"] == REPEAT:
            distances[(after_start > 0) & (before_end > 0)] = 0
        odds += (seen["flags"] & flag > 0) * _CLIP_ODDS / (1 + (distances / _CLIP_SPREAD) ** 2)
    return odds


def _weigh(chances: np.ndarray, shift_priors: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Each alignment's likelihood under each allele, by expectation maximisation.

    Alleles keep the shares of reads that the genotype gives them, so that REF cannot take over
    the reads of ALT by way of a neighbour.
    """
    priors = shift_priors[:, None] / (shift_priors.sum() * len(_SIZE_ERRORS))
    weights = priors
    for _ in range(_LEARNING_STEPS):
        shares = chances * weights * copies[:, None, None]
        counts = (shares / shares.sum((1, 2, 3), keepdims=True)).sum(0) + priors
        weights = counts / counts.sum((1, 2), keepdims=True)
    return (chances * weights).sum((2, 3))
