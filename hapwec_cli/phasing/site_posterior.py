"""What one site really is, given what the rest of each row says of that row's haplotype."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.phasing.states import (
    FIRST_LONE_SHARE,
    LONE_SEQUENCE,
    MEANS,
    SHARES,
    SLOPES,
    STATES,
    SitePriors,
)
from hapwec_cli.runtime.kernels import helper

_RESCALE_EVERY = 32  # factors that a product can take without leaving the range of a float
_LEAST_SHARE_OF_TOTAL = 1e-120  # so that a state can recover, in whatever order the rows come
# Within two standard deviations of an even split, uneven shares change too little to be weighed.
_EVEN_DEVIATIONS = 2


class Pileup(NamedTuple):
    """The entries of one column."""

    leans: np.ndarray  # towards the higher allele
    sides: np.ndarray  # of the row towards the first haplotype, by its other entries
    molecules: np.ndarray  # other rows have no share, and do not show whether a call is real


@helper
def weigh_site(
    pileup: Pileup,
    priors: SitePriors,
    prior_row: int,
    work: np.ndarray,
    states: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill in the posteriors `states` and `shares`, which start at 0. `work` has STATES numbers."""
    if not _looks_uneven(pileup):
        _weigh_states(pileup, 0.0, priors.states[prior_row], states)
        shares[0] = 1.0
        return
    log_total = -math.inf
    for share in range(len(SHARES)):
        state_priors = priors.states[prior_row if share < FIRST_LONE_SHARE else LONE_SEQUENCE]
        log_likelihood = _weigh_states(pileup, SHARES[share], state_priors, work)
        shares[share] = log_likelihood + math.log(priors.shares[share])
        log_total = np.logaddexp(log_total, shares[share])
        weight = math.exp(shares[share] - log_total)
        for state in range(STATES):
            states[state] = (1 - weight) * states[state] + weight * work[state]
    for share in range(len(SHARES)):
        shares[share] = math.exp(shares[share] - log_total)


@helper
def _looks_uneven(pileup: Pileup) -> bool:
    count, alleles, sides = 0, 0.0, 0.0
    for index in range(len(pileup.leans)):
        if pileup.molecules[index]:
            count += 1
            alleles += pileup.leans[index]
            sides += pileup.sides[index]
    limit = _EVEN_DEVIATIONS**2 * count
    return alleles * alleles > limit or sides * sides > limit


@helper
def _weigh_states(pileup: Pileup, share: float, priors: np.ndarray, posterior: np.ndarray) -> float:
    """Fill in the posterior at one share, and return the log likelihood of that share.

    Summed over its haplotype h = ±1, a row adds the factor
    Σ ½ (1 + share·h) (1 + side·h) (1 + lean·(mean + slope·h)).
    """
    for state in range(STATES):
        posterior[state] = priors[state]
    log_likelihood, count = 0.0, len(pileup.leans)
    for index in range(count):
        molecule = pileup.molecules[index]
        own_share = share if molecule else 0.0
        constant = 1 + own_share * pileup.sides[index]
        per_mean = pileup.leans[index] * constant if molecule else 0.0
        per_slope = pileup.leans[index] * (own_share + pileup.sides[index])
        for state in range(STATES):
            posterior[state] *= constant + per_mean * MEANS[state] + per_slope * SLOPES[state]
        if (index + 1) % _RESCALE_EVERY == 0 or index + 1 == count:
            log_likelihood += math.log(_normalise(posterior, priors))
    return log_likelihood


@helper
def _normalise(posterior: np.ndarray, priors: np.ndarray) -> float:
    total = 0.0
    for state in range(STATES):
        total += posterior[state]
    for state in range(STATES):
        posterior[state] = posterior[state] * (1 / total) + _LEAST_SHARE_OF_TOTAL * priors[state]
    return total
