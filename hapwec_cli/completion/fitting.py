"""Fitting a few rows of ±1 to a matrix whose rows are noisy, partial copies of them.

From as few entries as reads give, the matrix of least nuclear norm is near the truth but is not
the truth. `evidence` is that matrix's entries times their odds; a haplotype has 0 where unknown.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Haplotypes = NDArray[np.int8]

_MOST_REFITS = 50
_SURE_SHARE = 0.5  # of the surest read's margin, which others need to be assigned along with it


def misfit(evidence: sparse.csr_array, haplotypes: Haplotypes) -> float:
    """The odds of the calls that must be wrong, if each read is of its nearest haplotype."""
    return float(_conflicts(evidence, haplotypes).min(axis=1).sum())


def refit(evidence: sparse.csr_array, haplotypes: Haplotypes) -> Haplotypes:
    """Give each read to its nearest haplotype, and each haplotype its reads' votes, in turn."""
    for _ in range(_MOST_REFITS):
        previous = haplotypes
        haplotypes = _vote(evidence, _nearest(evidence, previous), len(previous))
        if np.array_equal(haplotypes, previous):
            break
    return haplotypes


def grow_haplotypes(evidence: sparse.csr_array, count: int) -> Haplotypes:
    """Assign first the reads that conflict with all haplotypes but one, as those stand so far.

    Between two haplotypes, that makes no mistake on reads without errors.
    """
    origins = np.full(evidence.shape[0], -1)
    waiting = np.flatnonzero(np.diff(evidence.indptr))
    haplotypes = np.zeros((count, evidence.shape[1]), np.int8)
    while len(waiting):
        reads = evidence[waiting]
        conflicts = np.sort(_conflicts(reads, haplotypes), axis=1)
        margins = conflicts[:, 1] - conflicts[:, 0]
        if margins.max() > 0:
            chosen = np.flatnonzero(margins >= _SURE_SHARE * margins.max())
        else:  # guess for the read with the fewest haplotypes left, and the most to go by
            agreements = (reads @ haplotypes.T).max(axis=1)
            chosen = np.lexsort((agreements, np.count_nonzero(conflicts, axis=1)))[-1:]
        origins[waiting[chosen]] = _nearest(reads[chosen], haplotypes)
        waiting = np.delete(waiting, chosen)
        haplotypes = _vote(evidence, origins, count)
    return haplotypes


def determined_part(evidence: sparse.csr_array, haplotypes: Haplotypes) -> Haplotypes:
    """With 0 for each allele that could be changed at no cost.

    An allele is known from reads that fit its haplotype alone. Two haplotypes can trade
    whatever such reads do not connect, so only the largest connected part of each pair stays.
    Where fewer haplotypes explain the reads, the commonest are repeated.
    """
    distinct = _merge_compatible(haplotypes)
    conflicts = _conflicts(evidence, distinct)
    best = conflicts == conflicts.min(axis=1, keepdims=True)
    origins = np.where(best.sum(axis=1) == 1, best.argmax(axis=1), -1)
    known = _vote(evidence, origins, len(distinct))
    connected = origins.copy()
    for one, other in combinations(range(len(distinct)), 2):
        reads = np.flatnonzero((origins == one) | (origins == other))
        telling = abs(evidence[reads][:, known[one] * known[other] < 0])
        graph = sparse.bmat([[None, telling], [telling.T, None]])
        parts = connected_components(graph, directed=False)[1]
        largest = np.bincount(parts[len(reads) :], minlength=1).argmax()
        connected[reads[parts[: len(reads)] != largest]] = -1
    shared = (known == known[0]).all(axis=0)  # the same however the haplotypes are traded
    result = np.where(shared, known, known * abs(_vote(evidence, connected, len(distinct))))

    support, copies = best.sum(axis=0), np.ones(len(distinct), int)
    while copies.sum() < len(haplotypes):
        copies[np.argmax(support / (copies + 0.5))] += 1  # Webster's rounding of shares
    return result.repeat(copies, axis=0)


def _merge_compatible(haplotypes: Haplotypes) -> Haplotypes:
    merged: list[Haplotypes] = []
    for haplotype in haplotypes:
        twin = next((other for other in merged if (other * haplotype >= 0).all()), None)
        if twin is None:
            merged.append(haplotype.copy())
        else:
            twin[:] = np.sign(twin + haplotype)
    return np.array(merged)


def _conflicts(evidence: sparse.csr_array, haplotypes: Haplotypes) -> NDArray[np.float64]:
    """(reads, haplotypes): the summed odds of the calls that contradict the haplotype."""
    return evidence.maximum(0) @ (haplotypes.T < 0) - evidence.minimum(0) @ (haplotypes.T > 0)


def _nearest(evidence: sparse.csr_array, haplotypes: Haplotypes) -> NDArray[np.intp]:
    """For each read the haplotype with the least conflict, and of those the most agreement."""
    return np.lexsort((-(evidence @ haplotypes.T), _conflicts(evidence, haplotypes)))[:, 0]


def _vote(evidence: sparse.csr_array, origins: NDArray[np.intp], count: int) -> Haplotypes:
    """`origins` has each read's haplotype, or -1."""
    return np.sign((origins == np.arange(count)[:, None]) @ evidence).astype(np.int8)
