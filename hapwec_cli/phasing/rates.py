"""How often calls are wrong, ties fail and sites are false: priors, and learning from the data."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import (
    CONTEXTS,
    JOINS,
    MAX_QUALITY,
    ReadMatrix,
)
from hapwec_cli.model.observations import ERROR_OF_QUALITY
from hapwec_cli.phasing.levels import PHRED_PER_NAT
from hapwec_cli.phasing.states import AS_PHASED, MEANS, MIRROR, PRIORS, REVERSED, SLOPES, STATES
from hapwec_cli.phasing.sweep import DROPPED, Beliefs, Chains, Haplotype
from hapwec_cli.runtime.kernels import helper, kernel, widen

# Errors that no quality shows, such as those of PCR and of placing a gap, by context.
_HIDDEN_ERROR = np.array([0.001, 0.003, 0.01, 0.03])
_ERROR_PER_GAP = np.array([0.1, 0.5, 1.5, 3.0])  # a read with many gaps has most in repeats
_STATED_ERROR = ERROR_OF_QUALITY / (1 + ERROR_OF_QUALITY)
_SCORE_BAND = np.searchsorted([4, 7, 11, 16, 22, 30], np.arange(MAX_QUALITY + 1), "right")
_SCORE_BANDS = int(_SCORE_BAND.max()) + 1
_NOISE_BAND = np.searchsorted(
    [14, 18, 24, 32], np.arange(256), "right"
)  # stands for the technology
_NOISE_BANDS = int(_NOISE_BAND.max()) + 1
_CALL_CLASSES = CONTEXTS * _NOISE_BANDS * _SCORE_BANDS * 2

_DISTANCE_BANDS = 16  # each four times as far as the last

_PRIOR_EVENTS = 3.0  # how many errors' worth of belief a prior rate carries
_PRIOR_SITES = 100
_CHECKED = 0.01  # the most doubt that other reads may leave, for a tie to be judged by them
_SETTLED = 1 - 1e-7  # so sure of a site that no one read matters
_WORST = 0.49


class Rates(NamedTuple):
    call_factors: np.ndarray  # by class, on the odds of an error that qualities state
    tie_failures: np.ndarray  # by kind of tie and distance
    site_priors: np.ndarray  # by context and state


PRIOR_RATES = Rates(np.ones(_CALL_CLASSES), np.ones(JOINS * _DISTANCE_BANDS), PRIORS)


class Model(NamedTuple):
    """Per entry: its signed bias, the bias that its tie holds, and the classes behind them."""

    biases: np.ndarray
    ties: np.ndarray
    call_classes: np.ndarray
    tie_classes: np.ndarray


def apply_rates(matrix: ReadMatrix, rates: Rates, trusted_rows: np.ndarray) -> Model:
    size = len(matrix.entries)
    model = Model(
        np.empty(size), np.empty(size), np.empty(size, np.int16), np.empty(size, np.int16)
    )
    _apply(matrix, rates, trusted_rows, model)
    return model


def learn_rates(
    matrix: ReadMatrix,
    model: Model,
    chains: Chains,
    haplotype: Haplotype,
    beliefs: Beliefs,
    rates: Rates,
) -> Rates:
    """One step towards the likeliest rates, drawn to the priors where data are few."""
    calls, ties = np.zeros((2, _CALL_CLASSES)), np.zeros((2, len(rates.tie_failures)))
    sites = _PRIOR_SITES * PRIORS
    _count(matrix, model, chains, haplotype, beliefs, calls, ties, sites)
    calls[1] /= rates.call_factors
    ties[1] /= rates.tie_failures
    sites = sites + sites[:, MIRROR]
    return Rates(
        _factors(calls.reshape(2, CONTEXTS * _NOISE_BANDS, -1)),
        _factors(ties.reshape(2, JOINS, -1)),
        sites / sites.sum(1, keepdims=True),
    )


def _factors(counts: np.ndarray) -> np.ndarray:
    """Failures found over those expected. A class with few leans on the others of its family."""
    found, expected = np.maximum(counts[0], 0), counts[1]
    family = (found.sum(1, keepdims=True) + _PRIOR_EVENTS) / (
        expected.sum(1, keepdims=True) + _PRIOR_EVENTS
    )
    return ((found + _PRIOR_EVENTS) / (expected + _PRIOR_EVENTS / family)).ravel()


@kernel
def _apply(matrix: ReadMatrix, rates: Rates, trusted_rows: np.ndarray, model: Model) -> None:
    entries = matrix.entries
    for index in range(len(entries)):
        entry = entries[index]
        score = widen(entry.quality)
        context = matrix.columns[entry.column].context
        kind = (context * _NOISE_BANDS + _NOISE_BAND[entry.gap_quality]) * _SCORE_BANDS
        kind = 2 * (kind + _SCORE_BAND[score]) + entry.allele
        error = (
            _STATED_ERROR[score]
            + _HIDDEN_ERROR[context]
            + ERROR_OF_QUALITY[entry.mapping_quality] / 2
        )
        error += _ERROR_PER_GAP[context] * ERROR_OF_QUALITY[entry.gap_quality]
        error, factor = error if error < _WORST else _WORST, rates.call_factors[kind]
        error *= factor / (1 + 2 * error * (factor - 1))  # a toss-up stays one
        bias = 1 - 2 * error if score and trusted_rows[entry.row] else 0.0
        model.biases[index], model.call_classes[index] = bias if entry.allele else -bias, kind
        band = 0
        if entry.previous >= 0:
            distance = (
                matrix.columns[entry.column].locus
                - matrix.columns[entries[entry.previous].column].locus
            )
            band = int(math.log2(distance | 1)) >> 1
        model.tie_classes[index] = entry.join * _DISTANCE_BANDS + band
        model.ties[index] = 1 - 2 * min(
            entry.switch_chance * rates.tie_failures[model.tie_classes[index]], _WORST
        )


@helper
def _tally(counts: np.ndarray, kind: int, rate: float, fit: float) -> None:
    """Add one event that fails at `rate`, and that all else expects to hold with the bias `fit`.

    Fisher scoring: disagreements beyond those that the doubt in `fit` explains, by their weight.
    """
    doubt = (1 - abs(fit)) / 2
    weight = abs(fit) * rate / (doubt + rate)
    counts[0, kind] += weight * ((fit < 0) - doubt)
    counts[1, kind] += weight * abs(fit) * rate


@helper
def _expected_without(states: np.ndarray, bias: float, side: float) -> float:
    """The bias of an entry's true allele, from its site's posterior with that entry taken out."""
    total = expected = 0.0
    for state in range(STATES):
        allele = MEANS[state] + SLOPES[state] * side
        weight = states[state] / (1 + bias * allele)
        total, expected = total + weight, expected + weight * allele
    return expected / total


@kernel
def _count(
    matrix: ReadMatrix,
    model: Model,
    chains: Chains,
    haplotype: Haplotype,
    beliefs: Beliefs,
    calls: np.ndarray,
    ties: np.ndarray,
    sites: np.ndarray,
) -> None:
    """Sum the failures found and those expected. A read that alone decides a phase always agrees
    with it, so each is judged by the other reads only."""
    entries, starts, verdicts = matrix.entries, matrix.column_starts, beliefs.verdicts
    for column in range(len(matrix.columns)):
        start, end, states = starts[column], starts[column + 1], beliefs.states[column]
        if haplotype.blocks[column] == DROPPED or start == end:
            continue
        for state in range(STATES):
            sites[matrix.columns[column].context, state] += states[state]
        settled = verdicts[column, AS_PHASED] > _SETTLED
        heterozygous = verdicts[column, AS_PHASED] + verdicts[column, REVERSED] > _SETTLED
        slope = haplotype.signs[column] * haplotype.slopes[column]
        doubt = math.exp(-beliefs.junctions[column] / PHRED_PER_NAT) + verdicts[column, REVERSED]
        for index in range(start, end):
            bias, side, earlier = chains.biases[index], beliefs.sides[index], chains.previous[index]
            if bias == 0 or (heterozygous and side == 0 and earlier < 0):  # nothing to judge it by
                continue
            expected = (
                haplotype.means[column] + slope * side
                if settled
                else _expected_without(states, bias, side)
            )
            _tally(
                calls,
                widen(model.call_classes[index]),
                (1 - abs(bias)) / 2,
                expected if bias > 0 else -expected,
            )
            if earlier >= 0 and earlier == entries[index].previous:
                agreement, tie = beliefs.agreements[index], chains.ties[index]
                others = doubt + verdicts[entries[earlier].column, REVERSED]
                if others * (1 + agreement) < _CHECKED * (1 - agreement):
                    _tally(ties, widen(model.tie_classes[index]), (1 - tie) / 2, agreement / tie)
