"""How often calls are wrong, ties fail and sites are false: priors, and learning from the data."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.matrix import (
    HI_C_CONTACT,
    SAME_ALIGNMENT,
    SAME_BARCODE,
    SAME_TEMPLATE,
    TIES,
    ReadMatrix,
)
from hapwec_cli.evidence.observations import CONTEXTS, ERROR_OF_QUALITY, MAX_SCORE
from hapwec_cli.kernels import helper, kernel
from hapwec_cli.phasing.levels import PHRED_PER_NAT
from hapwec_cli.phasing.states import AS_PHASED, MIRROR, PRIORS, REVERSED
from hapwec_cli.phasing.sweep import Beliefs, Chains, Haplotype

# Errors that no quality shows, such as those of PCR and of placing a gap, by context.
_HIDDEN_ERROR = np.array([0.001, 0.003, 0.01, 0.03])
_STATED_ERROR = ERROR_OF_QUALITY / (1 + ERROR_OF_QUALITY)
_SCORE_BAND = np.searchsorted([4, 7, 11, 16, 22, 30], np.arange(MAX_SCORE + 1), "right")
_SCORE_BANDS = int(_SCORE_BAND.max()) + 1
_NOISE_BAND = np.searchsorted(
    [14, 18, 24, 32], np.arange(256), "right"
)  # stands for the technology
_NOISE_BANDS = int(_NOISE_BAND.max()) + 1
_CALL_CLASSES = CONTEXTS * _NOISE_BANDS * _SCORE_BANDS * 2

_DISTANCE_BANDS = 16  # each four times as far as the last
_DISTANCES = 2 * 4.0 ** np.arange(_DISTANCE_BANDS)
_PRIOR_FAILURES = np.empty((TIES, _DISTANCE_BANDS))
_PRIOR_FAILURES[SAME_ALIGNMENT] = np.minimum(1e-4 + 5e-8 * _DISTANCES, 0.01)
_PRIOR_FAILURES[SAME_TEMPLATE] = np.minimum(1e-3 + 1e-6 * _DISTANCES, 0.05)
_PRIOR_FAILURES[SAME_BARCODE] = np.minimum(3e-3 + 3e-7 * _DISTANCES, 0.05)
_PRIOR_FAILURES[HI_C_CONTACT] = np.minimum(0.01 + 2e-5 * np.sqrt(_DISTANCES), 0.4)

_PRIOR_EVENTS = 3.0  # how many errors' worth of belief a prior rate carries
_PRIOR_SITES = 100
_CHECKED = 20.0  # phred odds with which other reads must fix a phase, for a read to be judged by it
_WORST = 0.49


class Rates(NamedTuple):
    call_factors: np.ndarray  # by class, on the odds of an error that qualities state
    tie_failures: np.ndarray  # by kind of tie and distance
    site_priors: np.ndarray  # by context and state


PRIOR_RATES = Rates(np.ones(_CALL_CLASSES), _PRIOR_FAILURES.ravel(), PRIORS)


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
    """One step of expectation-maximisation, drawn towards the priors where data are few."""
    calls, ties = np.zeros((2, _CALL_CLASSES)), np.zeros((2, len(rates.tie_failures)))
    sites = _PRIOR_SITES * PRIORS
    _count(
        matrix, model, chains, haplotype, beliefs, np.zeros(len(matrix.places)), calls, ties, sites
    )
    prior = PRIOR_RATES.tie_failures
    sites = sites + sites[:, MIRROR]
    return Rates(
        (calls[0] + _PRIOR_EVENTS) / (calls[1] / rates.call_factors + _PRIOR_EVENTS),
        np.minimum((ties[0] + _PRIOR_EVENTS) / (ties[1] + _PRIOR_EVENTS / prior), _WORST),
        sites / sites.sum(1, keepdims=True),
    )


@kernel
def _apply(matrix: ReadMatrix, rates: Rates, trusted_rows: np.ndarray, model: Model) -> None:
    entries = matrix.entries
    for index in range(len(entries)):
        entry = entries[index]
        score = abs(np.int64(entry.score))
        kind = (entry.context * _NOISE_BANDS + _NOISE_BAND[entry.gap_quality]) * _SCORE_BANDS
        kind = 2 * (kind + _SCORE_BAND[score]) + (entry.score > 0)
        error = (
            _STATED_ERROR[score]
            + _HIDDEN_ERROR[entry.context]
            + ERROR_OF_QUALITY[entry.mapping_quality] / 2
        )
        error *= rates.call_factors[kind]
        bias = (
            1 - 2 * (error if error < _WORST else _WORST)
            if score and trusted_rows[entry.row]
            else 0.0
        )
        model.biases[index], model.call_classes[index] = bias if entry.score > 0 else -bias, kind
        band = 0
        if entry.previous >= 0:
            distance = matrix.places[entry.column] - matrix.places[entries[entry.previous].column]
            for power in range(1, _DISTANCE_BANDS):
                band += distance >= 1 << 2 * power
        model.tie_classes[index] = entry.tie * _DISTANCE_BANDS + band
        model.ties[index] = 1 - 2 * rates.tie_failures[model.tie_classes[index]]


@helper
def _odds_against(agreement: float) -> float:
    return (1 - agreement) / (1 + agreement)


@kernel
def _count(
    matrix: ReadMatrix,
    model: Model,
    chains: Chains,
    haplotype: Haplotype,
    beliefs: Beliefs,
    doubts: np.ndarray,
    calls: np.ndarray,
    ties: np.ndarray,
    sites: np.ndarray,
) -> None:
    """Sum the errors found and those expected. A read that alone decides a phase always agrees
    with it, so only reads that others check are counted."""
    entries, limit = matrix.entries, 10 ** (-_CHECKED / 10)
    for column in range(len(matrix.places)):
        start, end, verdict = (
            matrix.column_starts[column],
            matrix.column_starts[column + 1],
            beliefs.verdicts[column],
        )
        for state in range(sites.shape[1] if start < end else 0):
            sites[entries[start].context, state] += beliefs.states[column, state]
        doubts[column] = (
            verdict[REVERSED] / verdict[AS_PHASED] if verdict[AS_PHASED] > 0.9 else np.inf
        )
        junction_doubt = math.exp(-beliefs.junctions[column] / PHRED_PER_NAT)
        for index in range(start, end if verdict[AS_PHASED] > 0.9 else start):
            bias = chains.biases[index]
            expected = (
                haplotype.means[column]
                + haplotype.signs[column] * haplotype.slopes[column] * beliefs.sides[index]
            )
            fit = expected if bias > 0 else -expected
            if bias == 0 or doubts[column] > limit * _odds_against(fit * abs(bias)):
                continue
            error = (1 - abs(bias)) / 2
            calls[0, model.call_classes[index]] += error * (1 - fit) / (1 + abs(bias) * fit)
            calls[1, model.call_classes[index]] += error
            earlier = chains.previous[index]
            if earlier < 0 or earlier != entries[index].previous:
                continue
            agreement, tie = beliefs.agreements[index], chains.ties[index]
            if junction_doubt + doubts[entries[earlier].column] < limit * _odds_against(agreement):
                ties[0, model.tie_classes[index]] += (
                    (1 - tie) / 2 * (1 - agreement / tie) / (1 + agreement)
                )
                ties[1, model.tie_classes[index]] += 1
