"""One pass of refinement under the likelihood of the reads.

Each row is a hidden Markov chain: a molecule stays on its haplotype from one entry to the next,
except with the small chance that its tie fails. Forward and backward messages then give the exact
odds of reversing one site, or everything to the right of a junction.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import RNA, ReadMatrix
from hapwec_cli.phasing.levels import PHRED_PER_NAT, combine
from hapwec_cli.phasing.states import AS_PHASED, KINDS, MEANS, REVERSED, SLOPES, STATES
from hapwec_cli.runtime.kernels import helper, kernel

DROPPED = -1  # in place of a block
_RISING, _FALLING = np.maximum(SLOPES, 0), np.minimum(SLOPES, 0)
_FLUSH_EVERY = 16
_MOST_SKIPPED = 64
_WORTH_A_FLIP = 1e-3
_DOUBTED = 1e-7
_PLAINLY_SEEN, _MOST_IMBALANCE = 3, 0.95


class Chains(NamedTuple):
    """Per entry: its bias, its neighbours in its row and block, and the tie to the earlier one."""

    biases: np.ndarray
    previous: np.ndarray
    following: np.ndarray
    ties: np.ndarray


class Haplotype(NamedTuple):
    """Per column: its sign on the first haplotype, its block, and its expected mean and slope."""

    signs: np.ndarray
    blocks: np.ndarray
    means: np.ndarray
    slopes: np.ndarray


class Beliefs(NamedTuple):
    """What a sweep leaves. Junction odds are in phred, for the cut just before a column."""

    backward: np.ndarray  # per entry: its haplotype's bias from the rest of the row
    forward: np.ndarray  # per entry: the same from the row so far, itself included
    sides: np.ndarray  # per entry: the same from all of the row but itself
    agreements: np.ndarray  # per entry: the bias that both sides of its tie are on one haplotype
    states: np.ndarray  # (columns, STATES) posterior
    verdicts: np.ndarray  # (columns, 4)
    junctions: np.ndarray
    bridges: np.ndarray  # the odds of the junction across a doubted column, if it were false


def chain_rows(
    matrix: ReadMatrix, biases: np.ndarray, ties: np.ndarray, blocks: np.ndarray
) -> Chains:
    size = len(biases)
    chains = Chains(biases, np.empty(size, np.int32), np.full(size, -1, np.int32), np.empty(size))
    _chain(matrix.entries, ties, blocks, chains)
    return chains


def sweep(
    matrix: ReadMatrix, chains: Chains, priors: np.ndarray, haplotype: Haplotype, move: bool
) -> Beliefs:
    """Weigh every site and junction from left to right, updating `haplotype`'s means and slopes.

    With `move`, its signs change wherever that raises the likelihood; without, `bridges` is found.
    """
    size, columns = len(chains.biases), len(matrix.columns)
    backward, forward, sides, agreements = np.zeros((4, size))
    states, verdicts = np.zeros((columns, STATES)), np.zeros((columns, 4))
    junctions, bridges = np.zeros((2, columns))
    beliefs = Beliefs(backward, forward, sides, agreements, states, verdicts, junctions, bridges)
    _pass_backward(matrix.entries, chains, haplotype, beliefs.backward)
    _pass_forward(
        matrix, chains, priors, haplotype, beliefs, np.zeros(columns), np.ones(columns), move
    )
    return beliefs


@helper
def evidence(bias: float, sign: int, mean: float, slope: float) -> float:
    """The bias of an entry's haplotype, from that entry alone."""
    return bias * sign * slope / (1 + bias * mean)


@kernel
def _chain(entries: np.ndarray, ties: np.ndarray, blocks: np.ndarray, chains: Chains) -> None:
    for index in range(len(entries)):
        block, tie, earlier = blocks[entries[index].column], ties[index], entries[index].previous
        chains.previous[index], chains.ties[index] = -1, 0.0
        for _ in range(_MOST_SKIPPED if block != DROPPED and chains.biases[index] != 0 else 0):
            if earlier < 0:
                break
            if blocks[entries[earlier].column] == block and chains.biases[earlier] != 0:
                chains.previous[index], chains.ties[index], chains.following[earlier] = (
                    earlier,
                    tie,
                    index,
                )
                break
            tie, earlier = tie * ties[earlier], entries[earlier].previous


@kernel
def _pass_backward(
    entries: np.ndarray, chains: Chains, haplotype: Haplotype, backward: np.ndarray
) -> None:
    signs, _, means, slopes = haplotype
    for back in range(len(entries)):
        index = len(entries) - 1 - back
        later, backward[index] = chains.following[index], 0.0
        if later >= 0:
            column = entries[later].column
            own = evidence(chains.biases[later], signs[column], means[column], slopes[column])
            backward[index] = chains.ties[later] * combine(own, backward[later])


@kernel
def _pass_forward(
    matrix: ReadMatrix,
    chains: Chains,
    priors: np.ndarray,
    haplotype: Haplotype,
    beliefs: Beliefs,
    open_odds: np.ndarray,
    turned: np.ndarray,
    move: bool,
) -> None:
    """Per block, `open_odds` sums the ties that cross the current place, and `turned` is -1 while
    the columns still to come are to be reversed. So a junction is flipped at no cost."""
    signs, blocks, means, slopes = haplotype
    forward, backward, agreements = beliefs.forward, beliefs.backward, beliefs.agreements
    for column in range(len(signs)):
        block, start, end = (
            blocks[column],
            matrix.column_starts[column],
            matrix.column_starts[column + 1],
        )
        if block == DROPPED or start == end:
            continue
        if move and open_odds[block] < -_WORTH_A_FLIP:
            open_odds[block], turned[block] = -open_odds[block], -turned[block]
        turn, beliefs.junctions[column] = turned[block], open_odds[block]
        for index in range(start, end):
            earlier, backward[index] = chains.previous[index], backward[index] * turn
            forward[index] = chains.ties[index] * forward[earlier] if earlier >= 0 else 0.0
            agreements[index] = agreements[index] * turn if earlier >= 0 else 0.0
            beliefs.sides[index] = combine(forward[index], backward[index])
        open_odds[block] -= _sum_odds(agreements, start, end)
        signs[column] *= np.int8(turn)
        states, verdict = beliefs.states[column], beliefs.verdicts[column]
        _weigh_states(
            matrix.entries[start:end],
            matrix.rows,
            chains.biases[start:end],
            beliefs.sides[start:end],
            priors[matrix.columns[column].context],
            states,
        )
        _judge(states, column, haplotype, verdict, move)
        beliefs.bridges[column] = np.inf
        if not move and verdict[AS_PHASED] < 1 - _DOUBTED:
            across = 0.0
            for index in range(start, end):
                both = forward[index] * backward[index]
                across += math.log((1 + both) / (1 - both))
            beliefs.bridges[column] = open_odds[block] + PHRED_PER_NAT * across
        for index in range(start, end):
            own = evidence(chains.biases[index], signs[column], means[column], slopes[column])
            forward[index] = combine(forward[index], own)
            backward[index] *= forward[index]  # from here on, the agreement across its next tie
            if chains.following[index] >= 0:
                agreements[chains.following[index]] = backward[index] * turn
        open_odds[block] += _sum_odds(backward, start, end)


@helper
def _sum_odds(biases: np.ndarray, start: int, end: int) -> float:
    total, above, below = 0.0, 1.0, 1.0
    for index in range(start, end):
        above, below = above * (1 + biases[index]), below * (1 - biases[index])
        if below * above < 1e-200 or below + above > 1e100:
            total, above, below = total + math.log(above / below), 1.0, 1.0
    return PHRED_PER_NAT * (total + math.log(above / below))


@helper
def _weigh_states(
    entries: np.ndarray,
    rows: np.ndarray,
    biases: np.ndarray,
    sides: np.ndarray,
    priors: np.ndarray,
    states: np.ndarray,
) -> None:
    """The posterior of one site's states, given which haplotype each of its rows is on."""
    imbalance = _expression_imbalance(entries, rows, biases)
    for state in range(STATES):
        states[state] = priors[state]
    for index in range(len(biases)):
        bias = biases[index]
        rising = falling = bias * sides[index]
        if imbalance:
            rising = bias * combine(sides[index], imbalance)
            falling = bias * combine(sides[index], -imbalance)
        for state in range(STATES):
            states[state] *= (
                1 + bias * MEANS[state] + rising * _RISING[state] + falling * _FALLING[state]
            )
        if index % _FLUSH_EVERY == _FLUSH_EVERY - 1 or index == len(biases) - 1:
            total = 0.0
            for state in range(STATES):
                total += states[state]
            for state in range(STATES):
                states[state] = states[state] * (1 / total) + 1e-150


@helper
def _expression_imbalance(entries: np.ndarray, rows: np.ndarray, biases: np.ndarray) -> float:
    """In RNA the haplotypes need not be equally common, so long as both alleles are seen."""
    flags = higher = lower = 0
    for index in range(len(entries)):
        flags |= rows[entries[index].row].source == RNA
    if not flags:
        return 0.0
    for bias in biases:
        higher, lower = higher + (bias > 0.9), lower + (bias < -0.9)
    if higher < _PLAINLY_SEEN or lower < _PLAINLY_SEEN:
        return 0.0
    return _MOST_IMBALANCE * (higher - lower) / (higher + lower)


@helper
def _judge(
    states: np.ndarray, column: int, haplotype: Haplotype, verdict: np.ndarray, move: bool
) -> None:
    mean = slope = 0.0
    for state in range(STATES):
        verdict[KINDS[state]] += states[state]
        mean += states[state] * MEANS[state]
        slope += states[state] * abs(SLOPES[state])
    haplotype.means[column], haplotype.slopes[column] = mean, slope
    if move and abs(verdict[AS_PHASED] - verdict[REVERSED]) > _WORTH_A_FLIP * verdict[REVERSED]:
        haplotype.signs[column] = 1 if verdict[AS_PHASED] > verdict[REVERSED] else -1
    if haplotype.signs[column] < 0:
        verdict[AS_PHASED], verdict[REVERSED] = verdict[REVERSED], verdict[AS_PHASED]
