"""Learning how often calls are wrong, rows switch, sites are false and haplotypes are uneven."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import CONTEXTS, NO_ENTRY, ReadMatrix
from hapwec_cli.phasing.chains import DROPPED, Chains
from hapwec_cli.phasing.evidence_model import (
    UNLEARNED_CALLS,
    UNLEARNED_JOINS,
    Evidence,
    Rates,
)
from hapwec_cli.phasing.levels import PHRED_PER_NAT
from hapwec_cli.phasing.states import (
    FIRST_PRIORS,
    HOMOZYGOUS,
    MEANS,
    MIRRORED_SHARE,
    MIRRORED_STATE,
    NOISE,
    SLOPES,
    STATES,
    SitePriors,
)
from hapwec_cli.phasing.sweep import AS_PHASED, REVERSED, Beliefs, Haplotype
from hapwec_cli.runtime.kernels import helper, kernel, widen

_PRIOR_FAILURES = 3.0  # how many failures' worth of belief a stated rate carries
_PRIOR_SITES = 30  # and how many sites' worth the first priors do
_MOST_DOUBT = 0.01  # that other rows may leave of a junction, for a join to be judged by them
_SETTLED = 1 - 1e-7  # so sure of a site that no one row matters


class Failures(NamedTuple):
    """By class."""

    found: np.ndarray
    expected: np.ndarray


def learn_factors(
    matrix: ReadMatrix,
    evidence: Evidence,
    chains: Chains,
    haplotype: Haplotype,
    beliefs: Beliefs,
    rates: Rates,
) -> tuple[Rates, np.ndarray]:
    """One step towards the likeliest rates, drawn to the stated ones where data are few.

    Also returns the lean that each entry's allele is the true one, by all other entries.
    """
    fits = np.zeros(len(matrix.entries))
    calls = Failures(*np.zeros((2, rates.call_factors.size)))
    joins = Failures(*np.zeros((2, rates.join_factors.size)))
    _count_failures(matrix, evidence, chains, haplotype, beliefs, fits, calls, joins)
    call_factors = next_factors(calls, rates.call_factors)
    join_factors = next_factors(joins, rates.join_factors)
    call_factors[UNLEARNED_CALLS] = join_factors[UNLEARNED_JOINS] = 1
    return Rates(call_factors, join_factors, rates.site_priors), fits


def learn_site_priors(evidence: Evidence, beliefs: Beliefs) -> SitePriors:
    """One step of expectation maximisation. Which haplotype is first is arbitrary."""
    # False calls come in runs, and a run says no more than one call of the sites elsewhere.
    false = beliefs.verdicts[:, HOMOZYGOUS] + beliefs.verdicts[:, NOISE]
    weights = 1 - false * np.append(0, false[:-1])
    states = _PRIOR_SITES * FIRST_PRIORS.states
    for context in range(CONTEXTS):
        states[context] += (weights * (evidence.prior_rows == context)) @ beliefs.states
    states = states + states[:, MIRRORED_STATE]
    shares = _PRIOR_SITES * FIRST_PRIORS.shares + beliefs.shares.sum(0)
    shares = shares + shares[MIRRORED_SHARE]
    return SitePriors(states / states.sum(1, keepdims=True), shares / shares.sum())


def next_factors(failures: Failures, factors: np.ndarray) -> np.ndarray:
    """Failures found over those stated. A class with few leans on the others of its family."""
    found = np.maximum(failures.found, 0).reshape(factors.shape)
    stated = failures.expected.reshape(factors.shape) / factors
    of_family = (found.sum(1) + _PRIOR_FAILURES) / (stated.sum(1) + _PRIOR_FAILURES)
    return (found + _PRIOR_FAILURES) / (stated + _PRIOR_FAILURES / of_family[:, None])


@kernel
def _count_failures(
    matrix: ReadMatrix,
    evidence: Evidence,
    chains: Chains,
    haplotype: Haplotype,
    beliefs: Beliefs,
    fits: np.ndarray,
    calls: Failures,
    joins: Failures,
) -> None:
    """A row that alone decides a phase always agrees with it, so only other rows judge it."""
    entries, verdicts = matrix.entries, beliefs.verdicts
    for column in range(len(matrix.columns)):
        # Homozygous sites can only find fault with one allele, which would discredit it everywhere.
        if haplotype.blocks[column] == DROPPED or verdicts[column, HOMOZYGOUS] > 0.5:
            continue
        settled = verdicts[column, AS_PHASED] > _SETTLED
        heterozygous = verdicts[column, AS_PHASED] + verdicts[column, REVERSED] > _SETTLED
        slope = haplotype.signs[column] * haplotype.slopes[column, 1]
        doubt = math.exp(-beliefs.junctions[column] / PHRED_PER_NAT) + verdicts[column, REVERSED]
        for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
            lean, side = evidence.leans[index], beliefs.sides[index]
            earlier = chains.previous[index]
            if lean == 0 or (heterozygous and side == 0 and earlier == NO_ENTRY):
                continue  # nothing to judge it by
            if settled:
                true_allele = haplotype.means[column] + slope * side
            else:
                true_allele = _allele_without(beliefs.states[column], lean, side)
            fits[index] = true_allele if lean > 0 else -true_allele
            tally_failure(calls, widen(evidence.call_classes[index]), abs(lean), fits[index])

            if earlier != NO_ENTRY and earlier == entries[index].previous:
                agreement, hold = beliefs.agreements[index], chains.holds[index]
                both_doubts = doubt + verdicts[entries[earlier].column, REVERSED]
                # The join's own odds, (1 + agreement) / (1 - agreement), are taken out again.
                if both_doubts * (1 + agreement) < _MOST_DOUBT * (1 - agreement):
                    tally_failure(
                        joins, widen(evidence.join_classes[index]), hold, agreement / hold
                    )


@helper
def tally_failure(failures: Failures, of_class: int, claimed: float, fit: float) -> None:
    """Add one event that holds with the lean `claimed`, and with `fit` by all other evidence.

    Fisher scoring: disagreements beyond those that the doubt in `fit` explains, by their weight.
    """
    rate, doubt = (1 - claimed) / 2, (1 - abs(fit)) / 2
    weight = abs(fit) * rate / (doubt + rate)
    failures.found[of_class] += weight * ((fit < 0) - doubt)
    failures.expected[of_class] += weight * abs(fit) * rate


@helper
def _allele_without(states: np.ndarray, lean: float, side: float) -> float:
    """The lean of an entry's true allele, from its site's posterior with that entry taken out."""
    total = expected = 0.0
    for state in range(STATES):
        allele = MEANS[state] + SLOPES[state] * side
        weight = states[state] / (1 + lean * allele)
        total += weight
        expected += weight * allele
    return expected / total
