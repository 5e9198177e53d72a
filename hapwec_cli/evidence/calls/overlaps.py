"""Heterozygous calls that lie on the same bases.

Two ALT alleles cannot change the same bases of one haplotype. Where the reads put them there,
either the two records describe one event, or they clash and one of them is wrong. Of twins that
describe one event, the leader is phased and the other follows it, so that a read counts once.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import (
    REARRANGED,
    REPEAT,
    SMALLEST_ROUGH_CALL,
    Edit,
    Sites,
    allele_edit,
    is_compound,
)
from hapwec_cli.formats.files.binary import same_bytes
from hapwec_cli.model.alleles import overlap
from hapwec_cli.model.changes import BREAKPOINT_DISTANCE, SIZE_RATIO
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.runtime.kernels import helper, kernel

_LEAST_AGREEMENT = 0.75  # of the reads at twins; one event read two ways still differs by noise
_CLEAR_QUALITY = 10
_SMALL_CALL_FAVOUR = 1.25  # so that a further file leaves the results of the first as they were
_MOST_PARTNERS = 64  # following calls that each one is compared with
_ODD = 0x2545F4914F6CDD1D


class Twins(NamedTuple):
    """Sites that follow another, which may in turn follow a third."""

    followers: np.ndarray
    leaders: np.ndarray
    alleles: np.ndarray  # the follower's allele for each of the leader's


class Clashes(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    alleles: np.ndarray  # by pair, the first's allele and the second's: whether they clash


def find_overlaps(sites: Sites, chosen: np.ndarray, seen: np.ndarray) -> tuple[Twins, Clashes]:
    """Among the `chosen` heterozygous sites, whose observations are `seen` in order of site."""
    first, second = _candidates(sites, chosen)
    clashing = np.zeros((len(first), MAX_PLOIDY, MAX_PLOIDY), bool)
    if not len(first):
        return Twins(first, second, clashing[:, 0].astype(int)), Clashes(first, second, clashing)
    _find_clashes(sites.table, sites.pool, first, second, clashing)
    any_clash = clashing.any((1, 2))
    clashes = Clashes(first[any_clash], second[any_clash], clashing[any_clash])
    return _find_twins(sites.table, Clashes(first, second, clashing), seen), clashes


def _candidates(sites: Sites, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of sites that may describe one event, or clash."""
    table, loci = sites.table.take(chosen), sites.loci[chosen]
    structure, gains = table["structure"], table["gain"].astype(np.int64)
    # A record's bases, less an anchor. An insertion takes the base after it.
    starts = loci + ((table["prefix"] > 0) | (structure > 0))
    spans = np.where(structure == REPEAT, table["end"] - table["position"], table["ref_length"])
    ends = np.maximum(loci + spans, starts + 1)
    one, other = _pairs_within(loci, ends)
    meeting = overlap(starts[one], ends[one], starts[other], ends[other])
    pairs = [np.array([one, other])[:, meeting]]
    if structure.any():
        # Callers disagree on a large change's position, and put a copy at either end of its source.
        rough = np.flatnonzero(
            (structure > 0) | (np.abs(gains) >= SIZE_RATIO * SMALLEST_ROUGH_CALL)
        )
        furthest = loci + np.maximum(gains, 0) + BREAKPOINT_DISTANCE
        one, other = rough[_pairs_within(loci[rough], furthest[rough])]
        smaller, larger = np.sort(np.abs([gains[one], gains[other]]), 0)
        alike = (gains[one] * gains[other] > 0) & (smaller >= SIZE_RATIO * larger)
        alike &= (structure[one] > 0) | (structure[other] > 0)
        alike |= (structure[one] == REARRANGED) & (structure[other] == REARRANGED)
        pairs.append(np.array([one, other])[:, alike])
    first, second = chosen[np.concatenate(pairs, 1)]
    return first, second


def _pairs_within(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each of some sorted ranges, with each later one that starts inside it."""
    own = np.arange(len(starts))
    counts = np.minimum(np.searchsorted(starts, ends) - own - 1, _MOST_PARTNERS)
    firsts = np.repeat(own, counts)
    return np.array([firsts, _runs(own + 1, counts)])


def _runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of these starts and lengths, one after another."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


@kernel
def _find_clashes(
    table: np.ndarray, pool: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(first)):
        one, other = table[first[pair]], table[second[pair]]
        if one.structure or other.structure:
            continue
        for allele, other_allele in np.ndindex(one.allele_count, other.allele_count):
            alts = one.numbers[allele] and other.numbers[other_allele]
            if alts and one.lengths[allele] and other.lengths[other_allele]:
                edit = allele_edit(one, pool, allele)
                other_edit = allele_edit(other, pool, other_allele)
                shift = other.position - one.position
                out[pair, allele, other_allele] = _clash(edit, other_edit, shift, pool)


@helper
def _clash(edit: Edit, other: Edit, shift: int, pool: np.ndarray) -> bool:
    """The other edit's record starts `shift` bases later."""
    other_start, other_end = other.start + shift, other.end + shift
    if not overlap(edit.start, edit.end, other_start, other_end):
        return False
    if edit.size == edit.end - edit.start and other.size == other_end - other_start:
        start, end = max(edit.start, other_start), min(edit.end, other_end)
        source, other_source = edit.source + start - edit.start, other.source + start - other_start
        return not same_bytes(pool, source, pool, other_source, end - start)
    if edit.start == other_start and edit.end == other_end and edit.size == other.size:
        return not same_bytes(pool, edit.source, pool, other.source, edit.size)
    return not (is_compound(edit) or is_compound(other))  # a compound edit may hold the other


def _find_twins(table: np.ndarray, pairs: Clashes, seen: np.ndarray) -> Twins:
    """The pairs at which each read's allele of one site names its allele of the other."""
    first, second, clashing = pairs
    together, clear = _count_together(first, second, seen)
    match = together.argmax(2)
    one, other = table.take(first), table.take(second)
    exists = np.arange(MAX_PLOIDY) < one["allele_count"][:, None]
    agreeing = together.max(2)
    twin = agreeing.sum(1) >= _LEAST_AGREEMENT * together.sum((1, 2))
    # Each allele is seen, is its partner's partner, has as many copies, and does not clash with it.
    fits = (agreeing > 0) & (np.take_along_axis(together.argmax(1), match, 1) == range(MAX_PLOIDY))
    fits &= np.take_along_axis(other["copies"], match, 1) == one["copies"]
    fits &= ~np.take_along_axis(clashing, match[:, :, None], 2)[:, :, 0]
    twin &= (fits | ~exists).all(1) & (one["ploidy"] == other["ploidy"])
    twin &= (is_alt(one) & np.take_along_axis(is_alt(other), match, 1)).any(1)
    merits = [
        count * np.where((site["file"] == 0) & (site["structure"] == 0), _SMALL_CALL_FAVOUR, 1)
        for count, site in zip(clear, (one, other), strict=True)
    ]
    first_leads = merits[0] >= merits[1]
    followers, leaders = np.where(first_leads, [second, first], [first, second])
    alleles = np.where(first_leads[:, None], match, together.argmax(1))
    followers, unique = np.unique(followers[twin], return_index=True)
    return Twins(followers, leaders[twin][unique], alleles[twin][unique])


def is_alt(table: np.ndarray | np.void) -> np.ndarray:
    """For each allele of each site, whether it is neither REF nor `*`."""
    return (table["numbers"] > 0) & (table["lengths"] > 0)


def _count_together(
    first: np.ndarray, second: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The molecules by pair and allele at each site, and the clear calls at each site."""
    observed, sides, clear = seen["site"].copy(), [], []
    for sites in first, second:
        starts = np.searchsorted(observed, sites)
        counts = np.searchsorted(observed, sites, "right") - starts
        pairs = np.repeat(np.arange(len(sites)), counts)
        own = seen.take(_runs(starts, counts))
        sides.append((own["molecule"] + pairs * _ODD, pairs, own["allele"]))
        clear.append(np.bincount(pairs, own["quality"] >= _CLEAR_QUALITY, len(sites)))
    (keys, pairs, alleles), (other_keys, _, other_alleles) = sides
    _, rows, other_rows = np.intersect1d(keys, other_keys, return_indices=True)
    together = np.zeros((len(first), MAX_PLOIDY, MAX_PLOIDY), np.int32)
    np.add.at(together, (pairs[rows], alleles[rows], other_alleles[other_rows]), 1)
    return together, clear
