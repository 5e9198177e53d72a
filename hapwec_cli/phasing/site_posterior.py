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

_ROWS_IN_PRODUCT = 64  # factors that a product can take without leaving the range of a float
_TINY = 1e-300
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
    """Fill in the posteriors `states` and `shares`, which start at 0. `work` is (2, STATES)."""
    if not _looks_uneven(pileup):
        _weigh_states(pileup, 0.0, priors.states[prior_row], work[0], states)
        shares[0] = 1.0
        return
    log_total = -math.inf
    for share in range(len(SHARES)):
        state_priors = priors.states[prior_row if share < FIRST_LONE_SHARE else LONE_SEQUENCE]
        log_likelihood = _weigh_states(pileup, SHARES[share], state_priors, work[0], work[1])
        shares[share] = log_likelihood + math.log(priors.shares[share])
        log_total = np.logaddexp(log_total, shares[share])
        weight = math.exp(shares[share] - log_total)
        for state in range(STATES):
            states[state] = (1 - weight) * states[state] + weight * work[1, state]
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
def _weigh_states(
    pileup: Pileup, share: float, priors: np.ndarray, logs: np.ndarray, posterior: np.ndarray
) -> float:
    """Fill in the posterior at one share, and return the log likelihood of that share.

    Summed over its haplotype h = ±1, a row adds the factor
    Σ ½ (1 + share·h) (1 + side·h) (1 + lean·(mean + slope·h)).
    """
    for state in range(STATES):
        posterior[state] = priors[state]
        logs[state] = 0.0
    count = len(pileup.leans)
    for index in range(count):
        molecule = pileup.molecules[index]
        own_share = share if molecule else 0.0
        constant = 1 + own_share * pileup.sides[index]
        per_mean = pileup.leans[index] * constant if molecule else 0.0
        per_slope = pileup.leans[index] * (own_share + pileup.sides[index])
        for state in range(STATES):
            posterior[state] *= constant + per_mean * MEANS[state] + per_slope * SLOPES[state]
        if count > _ROWS_IN_PRODUCT and (count - 1 - index) % _ROWS_IN_PRODUCT == 0:
            for state in range(STATES):
                logs[state] += math.log(max(posterior[state], _TINY))
                posterior[state] = 1.0 if priors[state] else 0.0
    log_scale = _exponentiate(logs, posterior) if count > _ROWS_IN_PRODUCT else 0.0
    total = _TINY
    for state in range(STATES):
        total += posterior[state]
    for state in range(STATES):
        posterior[state] *= 1 / total
    return log_scale + math.log(total)


@helper
def _exponentiate(logs: np.ndarray, out: np.ndarray) -> float:
    """Where `out` is not 0, put each likelihood over the largest; return the log of that one."""
    largest = -math.inf
    for state in range(STATES):
        if out[state]:
            largest = max(largest, logs[state])
    for state in range(STATES):
        if out[state]:
            out[state] = max(math.exp(logs[state] - largest), _TINY)
    return largest
