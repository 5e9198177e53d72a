"""One pass of refinement under the likelihood of the rows.

Each row is a hidden Markov chain: it stays on its haplotype from one entry to the next, except with
the small chance of a switch. Forward and backward messages then give the odds of reversing one
site, or everything to the right of a junction. A message is a lean towards the first haplotype.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hapwec_cli.model.matrix import NO_ENTRY, ReadMatrix
from hapwec_cli.phasing.chains import DROPPED, Chains
from hapwec_cli.phasing.evidence_model import Evidence
from hapwec_cli.phasing.levels import PHRED_PER_NAT, combine
from hapwec_cli.phasing.site_posterior import Pileup, weigh_site
from hapwec_cli.phasing.states import (
    HIGHER_FIRST,
    HOMOZYGOUS,
    KIND_COUNT,
    KINDS,
    LOWER_ALLELE_SLOPES,
    LOWER_FIRST,
    MEANS,
    SHARES,
    SLOPES,
    STATES,
    SitePriors,
)
from hapwec_cli.runtime.kernels import formula, helper, kernel, widen

# Columns of `Beliefs.verdicts`. Those for states that are not heterozygous are as in `states`.
AS_PHASED, REVERSED = HIGHER_FIRST, LOWER_FIRST
_WORTH_A_MOVE = 1e-3  # a smaller gain is rounding, and would flip an even choice to and fro
_BEYOND_DOUBT = 1 - 1e-7  # no junction can hang on the falseness of a site as sure as this
# False calls come in runs, whose small chances of being real must not add up to a haplotype. So a
# call that looks homozygous is muted: it keeps just enough of a say to stay in its component.
_MOST_HOMOZYGOUS, _MUTED = 0.5, 1e-4
_SMALLEST_PRODUCT, _LARGEST_PRODUCT = 1e-100, 1e100


class Haplotype(NamedTuple):
    """Per column. `means` and `slopes` are those of its states, averaged over its posterior."""

    signs: np.ndarray  # 1 if the first haplotype has the higher allele, else -1
    blocks: np.ndarray
    means: np.ndarray
    slopes: np.ndarray  # (columns, 2): as heard by rows with the lower allele, and the higher


class Beliefs(NamedTuple):
    """What a sweep leaves. The odds of a junction are in phred, for the cut before a column."""

    sides: np.ndarray  # per entry: the message from all of its row but itself
    agreements: np.ndarray  # per entry: the lean that its join fits the phase on both sides
    states: np.ndarray  # (columns, STATES) posterior
    shares: np.ndarray  # (columns, SHARES) posterior
    verdicts: np.ndarray  # (columns, KIND_COUNT) posterior
    junctions: np.ndarray
    bridges: np.ndarray  # the odds of the junction across a doubted column, were that false


class _Messages(NamedTuple):
    backward: np.ndarray  # per entry: from the later entries of its row
    forward: np.ndarray  # per entry: from the earlier ones and itself
    arriving: np.ndarray  # per entry of the current column: from the earlier ones alone
    leaving: np.ndarray  # the same: the agreement of the join that follows it
    crossing_odds: np.ndarray  # per block: of all joins that cross the current junction
    turns: np.ndarray  # per block: -1 while its columns still to come are to be reversed
    work: np.ndarray


def sweep(
    matrix: ReadMatrix,
    evidence: Evidence,
    chains: Chains,
    priors: SitePriors,
    haplotype: Haplotype,
    move: bool,
) -> Beliefs:
    """Weigh every site and junction from left to right, updating `haplotype`'s means and slopes.

    With `move`, its signs change wherever that raises the likelihood; without, `bridges` is found.
    """
    size, count = len(matrix.entries), len(matrix.columns)
    depth = np.diff(matrix.column_starts).max(initial=0)
    sides, agreements, backward, forward = np.zeros((4, size))
    arriving, leaving = np.empty((2, depth))
    beliefs = Beliefs(
        sides,
        agreements,
        states=np.zeros((count, STATES)),
        shares=np.zeros((count, len(SHARES))),
        verdicts=np.zeros((count, KIND_COUNT)),
        junctions=np.zeros(count),
        bridges=np.full(count, np.inf),
    )
    messages = _Messages(
        backward, forward, arriving, leaving, np.zeros(count), np.ones(count), np.empty((2, STATES))
    )
    _pass_backward(matrix.entries, evidence, chains, haplotype, backward)
    _pass_forward(
        matrix.column_starts, evidence, chains, priors, haplotype, messages, beliefs, move
    )
    return beliefs


@formula
def own_message(lean: Any, molecule: Any, sign: Any, mean: Any, slope: Any) -> Any:
    """What an entry alone says of its row's haplotype: Bayes' rule on 1 + lean·(mean + slope·h)."""
    return lean * sign * slope / (1 + lean * mean * molecule)


@kernel
def _pass_backward(
    entries: np.ndarray,
    evidence: Evidence,
    chains: Chains,
    haplotype: Haplotype,
    backward: np.ndarray,
) -> None:
    signs, _, means, slopes = haplotype
    for index in range(len(entries) - 1, -1, -1):
        later = chains.following[index]
        if later != NO_ENTRY:
            column = entries[later].column
            lean, molecule = evidence.leans[later], evidence.molecules[later]
            own = own_message(
                lean, molecule, signs[column], means[column], slopes[column, int(lean > 0)]
            )
            backward[index] = chains.holds[later] * combine(own, backward[later])


@kernel
def _pass_forward(
    column_starts: np.ndarray,
    evidence: Evidence,
    chains: Chains,
    priors: SitePriors,
    haplotype: Haplotype,
    messages: _Messages,
    beliefs: Beliefs,
    move: bool,
) -> None:
    """Flipping a junction only notes a turn, which later columns apply as they are reached."""
    crossing_odds, turns = messages.crossing_odds, messages.turns
    for column in range(len(haplotype.signs)):
        block = haplotype.blocks[column]
        start, end = column_starts[column], column_starts[column + 1]
        if block == DROPPED or start == end:
            continue
        if move and crossing_odds[block] < -_WORTH_A_MOVE:
            crossing_odds[block] = -crossing_odds[block]
            turns[block] = -turns[block]
        beliefs.junctions[column] = crossing_odds[block]
        haplotype.signs[column] *= np.int8(turns[block])

        _receive(start, end, turns[block], chains, messages, beliefs)
        crossing_odds[block] -= _summed_odds(beliefs.agreements[start:end])

        pileup = Pileup(
            evidence.leans[start:end], beliefs.sides[start:end], evidence.molecules[start:end]
        )
        prior_row, states = widen(evidence.prior_rows[column]), beliefs.states[column]
        weigh_site(pileup, priors, prior_row, messages.work, states, beliefs.shares[column])
        _judge(states, column, haplotype, beliefs.verdicts[column], move)
        if not move and beliefs.verdicts[column, AS_PHASED] < _BEYOND_DOUBT:
            beliefs.bridges[column] = crossing_odds[block] + _odds_over(start, end, messages)

        _send(start, end, column, evidence, chains, haplotype, messages, beliefs)
        crossing_odds[block] += _summed_odds(messages.leaving[: end - start])


@helper
def _receive(
    start: int, end: int, turn: float, chains: Chains, messages: _Messages, beliefs: Beliefs
) -> None:
    """Gather the messages at a column, turning what was worked out before the block turned."""
    for index in range(start, end):
        earlier = chains.previous[index]
        arriving = 0.0 if earlier == NO_ENTRY else chains.holds[index] * messages.forward[earlier]
        messages.arriving[index - start] = arriving
        messages.backward[index] *= turn
        beliefs.agreements[index] *= turn
        beliefs.sides[index] = combine(arriving, messages.backward[index])


@helper
def _send(
    start: int,
    end: int,
    column: int,
    evidence: Evidence,
    chains: Chains,
    haplotype: Haplotype,
    messages: _Messages,
    beliefs: Beliefs,
) -> None:
    """Add the column to the forward messages, and weigh the joins that leave it."""
    sign, mean = haplotype.signs[column], haplotype.means[column]
    turn = messages.turns[haplotype.blocks[column]]
    for index in range(start, end):
        lean = evidence.leans[index]
        slope = haplotype.slopes[column, int(lean > 0)]
        own = own_message(lean, evidence.molecules[index], sign, mean, slope)
        messages.forward[index] = combine(messages.arriving[index - start], own)
        agreement = messages.forward[index] * messages.backward[index]
        messages.leaving[index - start] = agreement
        if chains.following[index] != NO_ENTRY:
            # Stored as if unturned, since `_receive` applies the turn that holds by then.
            beliefs.agreements[chains.following[index]] = agreement * turn


@helper
def _odds_over(start: int, end: int, messages: _Messages) -> float:
    """What the rows of a column say of the junction across it, if the column says nothing."""
    nats = 0.0
    for index in range(start, end):
        agreement = messages.arriving[index - start] * messages.backward[index]
        nats += math.log((1 + agreement) / (1 - agreement))
    return PHRED_PER_NAT * nats


@helper
def _summed_odds(leans: np.ndarray) -> float:
    """The sum of each lean's phred odds, by products, which spare most logarithms."""
    nats, pro, contra = 0.0, 1.0, 1.0
    for lean in leans:
        pro *= 1 + lean
        contra *= 1 - lean
        if pro * contra < _SMALLEST_PRODUCT or pro + contra > _LARGEST_PRODUCT:
            nats += math.log(pro / contra)
            pro = contra = 1.0
    return PHRED_PER_NAT * (nats + math.log(pro / contra))


@helper
def _judge(
    states: np.ndarray, column: int, haplotype: Haplotype, verdict: np.ndarray, move: bool
) -> None:
    """Sum a column's posterior by kind, and with `move` take the likelier order."""
    mean = lower_slope = higher_slope = 0.0
    for state in range(STATES):
        verdict[KINDS[state]] += states[state]
        mean += states[state] * MEANS[state]
        lower_slope += states[state] * LOWER_ALLELE_SLOPES[state]
        higher_slope += states[state] * abs(SLOPES[state])
    haplotype.means[column] = mean
    volume = _MUTED if verdict[HOMOZYGOUS] > _MOST_HOMOZYGOUS else 1.0
    haplotype.slopes[column, 0] = volume * lower_slope
    haplotype.slopes[column, 1] = volume * higher_slope
    higher_first, lower_first = verdict[HIGHER_FIRST], verdict[LOWER_FIRST]
    if move and abs(higher_first - lower_first) > _WORTH_A_MOVE * lower_first:
        haplotype.signs[column] = 1 if higher_first > lower_first else -1
    verdict[AS_PHASED] = higher_first if haplotype.signs[column] > 0 else lower_first
    verdict[REVERSED] = lower_first if haplotype.signs[column] > 0 else higher_first
