"""What the reads that cover two variants say of them.

The question is put to the reads of the rarer variant: do they carry the other? Reads without it
count only as far as both variants seem to fill their haplotypes. Two variants that are each on a
few reads are mostly absent together, whichever chromosomes they lie on.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

CIS, TRANS, UNRESOLVED = "cis", "trans", "unresolved"

_SHARES = np.linspace(0, 1, 201)  # the grid for every share of reads
_ANY_SHARE = np.full(len(_SHARES), 1 / len(_SHARES))
# A false call is often on no read or on all.
_UNLINKED_SHARE = _ANY_SHARE / 2 + np.isin(_SHARES, (0, 1)) / 4

_NEITHER = 0.01  # the prior chance of a false, duplicated or badly read site
_PARTIAL = 0.01  # that a variant is on only a part of its haplotype's reads: somatic or mosaic
# A haplotype has about its due share of the reads, but in tumours, amplicons and RNA any share.
_SHARE_SPREAD, _UNBALANCED = 0.08, 0.05
# PCR and slippage make more reads disagree at some pairs than their qualities admit.
_LEAKY, _MEAN_LEAK = 0.1, 0.04


class Carriers(NamedTuple):
    """What some reads show of one variant."""

    carries: np.ndarray
    errors: np.ndarray


class Site(NamedTuple):
    """A variant's genotype, and all the reads at its site, whether or not they cover the other."""

    copies: int
    ploidy: int
    share: float
    fills_haplotypes: float  # the chance that all reads of its haplotypes have it


def describe_site(reads: Carriers, copies: int, ploidy: int) -> Site:
    due = copies / ploidy
    likelihood = _likelihood(reads, _SHARES[:, None])
    partial = np.maximum(due - _SHARES, 0)
    if_whole = (1 - _PARTIAL) * likelihood @ _haplotype_shares(due)
    if_partial = _PARTIAL * likelihood @ partial / partial.sum()
    share = (reads.carries.sum() + due) / (len(reads.carries) + 1)
    return Site(copies, ploidy, share, if_whole / (if_whole + if_partial))


def relation_chances(
    rarer: Site, other: Site, at_rarer: Carriers, at_other: Carriers, holds: np.ndarray
) -> dict[str, float]:
    """The chances of cis, of trans and of neither, from the reads that cover both sites.

    Cis is that some haplotype has both. `holds` is the lean that a read has not switched.
    """
    with_rarer, without = _profiles(rarer, other, at_rarer, at_other, holds)
    both_fill = rarer.fills_haplotypes * other.fills_haplotypes
    # Variants that share no read may be two subclones of one haplotype, if it has room for both.
    room = _haplotype_shares(1 / rarer.ploidy)[_SHARES >= rarer.share + other.share].sum()
    subclones = (1 - other.fills_haplotypes) * room
    if_partial = without @ _ANY_SHARE
    weights: dict[str, float] = defaultdict(float)
    for shared, prior in _shared_haplotypes(rarer, other).items():
        # Each of these is first for a pair that does not leak, and then for one that does.
        priors = (1 - _NEITHER) * prior * np.array([1 - _LEAKY, _LEAKY])
        fits = priors * (_near(shared / rarer.copies) @ with_rarer)
        if_filled = _near((other.copies - shared) / (rarer.ploidy - rarer.copies)) @ without
        undecided = 0 if shared else subclones
        weights[CIS if shared else TRANS] += fits @ (
            both_fill * if_filled + (1 - both_fill - undecided) * if_partial
        )
        weights[UNRESOLVED] += fits.sum() * undecided * if_partial
    unlinked = (with_rarer * without) @ _UNLINKED_SHARE
    mixed = (with_rarer @ _ANY_SHARE) * if_partial
    weights[UNRESOLVED] += _NEITHER * (unlinked + mixed) / 2
    total = sum(weights.values())
    return {relation: weights[relation] / total for relation in (CIS, TRANS, UNRESOLVED)}


def _profiles(
    rarer: Site, other: Site, at_rarer: Carriers, at_other: Carriers, holds: np.ndarray
) -> list[np.ndarray]:
    """For reads with the rarer variant, and then without: how well each share of the other fits."""
    shares = np.where(at_rarer.carries, rarer.share, 1 - rarer.share)
    misread = at_rarer.errors * (1 - shares)
    misread /= misread + (1 - at_rarer.errors) * shares
    # A read that is misread or has switched shows the other variant as any read does.
    leans = holds * np.maximum(1 - 2 * misread, 0)
    profiles = []
    for own in at_rarer.carries, ~at_rarer.carries:
        expected = leans[own] * _SHARES[:, None] + (1 - leans[own]) * other.share
        profiles.append(
            _likelihood(Carriers(at_other.carries[own], at_other.errors[own]), expected)
        )
    return profiles


def _likelihood(reads: Carriers, expected: np.ndarray) -> np.ndarray:
    """Of each row of chances that a read truly has the variant, scaled so that the best is 1."""
    shown = expected * (1 - reads.errors) + (1 - expected) * reads.errors
    logs = np.log(np.where(reads.carries, shown, 1 - shown)).sum(1)
    return np.exp(logs - logs.max())


def _haplotype_shares(due: float) -> np.ndarray:
    """The prior of the share of reads on haplotypes whose copies make up `due` of the genotype."""
    balanced = np.exp(-0.5 * ((_SHARES - due) / _SHARE_SPREAD) ** 2)
    return (1 - _UNBALANCED) * balanced / balanced.sum() + _UNBALANCED * _ANY_SHARE


def _near(share: float) -> np.ndarray:
    """The prior of a share of reads that the haplotypes fix: without a leak, and with one."""
    distances = np.abs(_SHARES - share)
    leaking = np.exp(-distances / _MEAN_LEAK)
    return np.array([np.arange(len(_SHARES)) == distances.argmin(), leaking / leaking.sum()])


def _shared_haplotypes(rarer: Site, other: Site) -> dict[int, float]:
    """How many haplotypes may have both variants, each number with its hypergeometric chance."""
    ploidy, copies = rarer.ploidy, min(other.copies, rarer.ploidy - 1)
    return {
        shared: math.comb(rarer.copies, shared)
        * math.comb(ploidy - rarer.copies, copies - shared)
        / math.comb(ploidy, copies)
        for shared in range(max(rarer.copies + copies - ploidy, 0), min(rarer.copies, copies) + 1)
    }
