"""Each sample's expected copies of a region's haplotypes, where its phase sets leave a choice.

Every way to join a sample's phase sets, and to fill its missing calls, is a candidate, as likely
as the product of its haplotypes' frequencies. Expectation maximisation learns those from all
samples (Excoffier and Slatkin 1995). Sites are added one by one, and unlikely candidates dropped.
"""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from hapwec_cli.formats.vcf.lines import MISSING_ALLELE

NO_SET = -1  # the phase set of a call that is not phased
LEAST_CALLED = 0.5  # of a region's sites; a sample with fewer is missing
MOST_CANDIDATES = 32  # for each sample
MOST_FILLERS = 3  # a missing call is filled from this many of its site's commonest alleles
UNLIKELY = 1e-6
ROUNDS_PER_SITE, LAST_ROUNDS = 3, 50
_OPEN = -1  # the order of a phase set that a candidate has not met yet


class _Candidates(NamedTuple):
    """Sorted by sample."""

    samples: np.ndarray
    haplotypes: np.ndarray  # by copies: numbers of the haplotypes so far
    orders: np.ndarray  # by the sample's phase sets: the order in which their copies are taken
    chances: np.ndarray

    def take(self, rows: np.ndarray) -> "_Candidates":
        return _Candidates(*(array[rows] for array in self))


def expected_copies(alleles: np.ndarray, phase_sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Haplotypes by sites, and their copies by samples. `alleles` is sites by samples by copies."""
    called = (alleles != MISSING_ALLELE).all(axis=2)
    known = np.flatnonzero(called.mean(axis=0) >= LEAST_CALLED)
    if not len(known):
        return np.zeros((0, len(alleles)), int), np.zeros((0, alleles.shape[1]))
    slots = _slots(alleles[:, known], phase_sets[:, known])
    orders = np.full((len(known), slots.max() + 2), _OPEN, np.int8)
    orders[:, 0] = 0  # copies have no order, so a sample's first phase set is taken as written
    empty = np.zeros((len(known), alleles.shape[2]), int)
    candidates = _Candidates(np.arange(len(known)), empty, orders, np.ones(len(known)))
    haplotypes = np.zeros((1, 0), alleles.dtype)
    for calls, site_slots in zip(alleles[:, known], slots, strict=True):
        candidates, added = _branch(candidates, calls, site_slots)
        kinds = int(added.max()) + 1
        longer, numbers = np.unique(candidates.haplotypes * kinds + added, return_inverse=True)
        haplotypes = np.column_stack(
            [haplotypes[longer // kinds], (longer % kinds).astype(np.int16)]
        )
        candidates = candidates._replace(haplotypes=numbers.reshape(added.shape))
        candidates = _likeliest(_reweighed(candidates, ROUNDS_PER_SITE))
    candidates = _reweighed(candidates, LAST_ROUNDS)
    used, numbers = np.unique(candidates.haplotypes, return_inverse=True)
    copies = np.full((len(used), alleles.shape[1]), np.nan, np.float32)
    copies[:, known] = 0
    for copy in numbers.reshape(candidates.haplotypes.shape).T:
        np.add.at(copies, (copy, known[candidates.samples]), candidates.chances)
    return haplotypes[used], copies


def _slots(alleles: np.ndarray, phase_sets: np.ndarray) -> np.ndarray:
    """Each sample's phase sets, numbered from zero, at its heterozygous calls; elsewhere NO_SET.

    A sample with none has its first heterozygous call as one.
    """
    mixed = (alleles != alleles[..., :1]).any(axis=2) & (alleles != MISSING_ALLELE).all(axis=2)
    slots = np.full(mixed.shape, NO_SET)
    for sample in np.flatnonzero(mixed.any(axis=0)):
        sites = np.flatnonzero(mixed[:, sample] & (phase_sets[:, sample] != NO_SET))
        if len(sites):
            slots[sites, sample] = np.unique(phase_sets[sites, sample], return_inverse=True)[1]
        else:
            slots[mixed[:, sample].argmax(), sample] = 0
    return slots


def _branch(
    candidates: _Candidates, calls: np.ndarray, slots: np.ndarray
) -> tuple[_Candidates, np.ndarray]:
    """One candidate for each way to go on at this site, and the alleles that each adds."""
    ploidy = calls.shape[1]
    orders = np.array(list(permutations(range(ploidy))))
    counts = np.bincount(calls[calls != MISSING_ALLELE], minlength=1)
    commonest = np.argsort(-counts)[: np.count_nonzero(counts) or 1][:MOST_FILLERS]
    fillings = np.array(list(product(commonest, repeat=ploidy)))

    own_calls, own_slots = calls[candidates.samples], slots[candidates.samples]
    missing = (own_calls == MISSING_ALLELE).any(axis=1)
    mixed = (own_calls != own_calls[:, :1]).any(axis=1) & ~missing
    # NO_SET reads the last column, which stays open.
    settled = np.where(mixed, candidates.orders[np.arange(len(mixed)), own_slots], 0)
    ways = np.where(missing, len(fillings), np.where(settled == _OPEN, len(orders), 1))

    parents = np.repeat(np.arange(len(ways)), ways)
    way = np.arange(len(parents)) - (np.cumsum(ways) - ways)[parents]
    children, filled = candidates.take(parents), missing[parents]
    order = np.where(settled[parents] == _OPEN, way, settled[parents])
    in_set = np.flatnonzero(own_slots[parents] != NO_SET)
    children.orders[in_set, own_slots[parents[in_set]]] = order[in_set]
    added = np.take_along_axis(own_calls[parents], orders[order], axis=1)
    added[filled] = fillings[way[filled]]
    return children._replace(chances=children.chances / ways[parents]), added


def _reweighed(candidates: _Candidates, rounds: int) -> _Candidates:
    samples, haplotypes, _, chances = candidates
    for _ in range(rounds if len(samples) > samples[-1] + 1 else 1):
        frequencies = np.bincount(haplotypes.ravel(), np.repeat(chances, haplotypes.shape[1]))
        chances = frequencies[haplotypes].prod(axis=1)
        chances /= np.bincount(samples, chances)[samples]
    return candidates._replace(chances=chances)


def _likeliest(candidates: _Candidates) -> _Candidates:
    ranked = np.lexsort((-candidates.chances, candidates.samples))
    ranks = np.arange(len(ranked)) - np.searchsorted(candidates.samples, candidates.samples)
    kept = (ranks < MOST_CANDIDATES) & (candidates.chances[ranked] > UNLIKELY)
    return candidates.take(ranked[kept])
