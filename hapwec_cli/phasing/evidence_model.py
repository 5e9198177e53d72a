"""The read matrix in the solver's terms: a lean for each entry, and a hold for each join.

A lean is P(+1) - P(-1). The sources state their chances of error, and learned factors scale them.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import (
    CONTEXTS,
    JOINS,
    MAX_QUALITY,
    NO_ENTRY,
    PANEL,
    RELATIVE,
    SAME_PANEL_PATH,
    SAME_RELATIVE,
    SAME_SCAFFOLD,
    SCAFFOLD,
    ReadMatrix,
)
from hapwec_cli.phasing.error_model import call_error, stated_error
from hapwec_cli.phasing.states import FIRST_PRIORS, SitePriors
from hapwec_cli.runtime.kernels import helper, kernel, widen

# Factors are learned for classes, which come in families. A family of calls has one context and one
# band of gap rates, which stands for the technology; its classes differ in quality and allele.
_QUALITY_BAND = np.searchsorted([4, 7, 11, 16, 22, 30], np.arange(MAX_QUALITY + 1), "right")
_QUALITY_BANDS = int(_QUALITY_BAND.max()) + 1
_GAP_BAND = np.searchsorted([14, 18, 24, 32], np.arange(256), "right")
_GAP_BANDS = int(_GAP_BAND.max()) + 1
_MOLECULE_FAMILIES = CONTEXTS * _GAP_BANDS
_CALL_FAMILIES = _MOLECULE_FAMILIES + 1 + PANEL - RELATIVE  # and one for each other source
_CALLS_IN_FAMILY = 2 * _QUALITY_BANDS
# A family of joins is of one kind; each of its classes is four times as long as the last.
_DISTANCE_BANDS = 16
# Their sources give these their chances. Learned here, they would be judged by a phase that they
# alone decide between read blocks, and would seem never to fail.
UNLEARNED_CALLS = [_MOLECULE_FAMILIES + source - RELATIVE for source in (SCAFFOLD, PANEL)]
UNLEARNED_JOINS = [SAME_RELATIVE, SAME_SCAFFOLD, SAME_PANEL_PATH]
_SUREST_HOLD = 1 - 1e-9  # keeps the messages of a row that never switches short of certainty


class Rates(NamedTuple):
    call_factors: np.ndarray  # (family, class): on the stated odds of a wrong allele
    join_factors: np.ndarray  # (family, class): on the stated odds of a switch
    site_priors: SitePriors


FIRST_RATES = Rates(
    np.ones((_CALL_FAMILIES, _CALLS_IN_FAMILY)), np.ones((JOINS, _DISTANCE_BANDS)), FIRST_PRIORS
)


class Evidence(NamedTuple):
    """Per entry, but for `prior_rows`."""

    leans: np.ndarray  # towards the higher allele; 0 if the entry is set aside
    holds: np.ndarray  # the lean that its row has not switched since the entry before
    molecules: np.ndarray  # whether it is drawn from the haplotypes' local shares
    call_classes: np.ndarray  # as flat indices
    join_classes: np.ndarray
    prior_rows: np.ndarray  # per column: its row of the priors of states


def stated_evidence(matrix: ReadMatrix) -> Evidence:
    """At the chances that the sources state."""
    size = len(matrix.entries)
    leans, holds = np.empty((2, size))
    call_classes, join_classes = np.empty((2, size), np.int16)
    prior_rows = matrix.columns["context"].copy()
    evidence = Evidence(leans, holds, np.empty(size, bool), call_classes, join_classes, prior_rows)
    _state(matrix, evidence)
    return evidence


def scaled_evidence(stated: Evidence, rates: Rates) -> Evidence:
    return stated._replace(
        leans=_scaled(stated.leans, stated.call_classes, rates.call_factors),
        holds=_scaled(stated.holds, stated.join_classes, rates.join_factors),
    )


def _scaled(leans: np.ndarray, classes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = np.empty(len(leans))
    _scale(leans, classes, factors.ravel(), scaled)
    return scaled


@kernel
def _scale(leans: np.ndarray, classes: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """A factor works on the odds that an event is a toss-up, so a toss-up stays one."""
    for index in range(len(leans)):
        toss_up = 1 - abs(leans[index])
        out[index] = leans[index] / (1 + toss_up * (factors[classes[index]] - 1))


@kernel
def _state(matrix: ReadMatrix, evidence: Evidence) -> None:
    columns, rows, entries, _ = matrix
    for index in range(len(entries)):
        entry = entries[index]
        column = columns[entry.column]
        source = widen(rows[entry.row].source)
        if source < RELATIVE:
            error = call_error(
                entry.quality, column.context, entry.gap_quality, entry.mapping_quality
            )
            family = column.context * _GAP_BANDS + _GAP_BAND[entry.gap_quality]
        else:
            error = stated_error(entry.quality)
            family = _MOLECULE_FAMILIES + source - RELATIVE
        strength = 1 - 2 * error if entry.quality else 0.0
        distance = 0
        if entry.previous != NO_ENTRY:
            distance = column.locus - columns[entries[entry.previous].column].locus
        evidence.leans[index] = strength if entry.allele else -strength
        evidence.holds[index] = min(max(1 - 2 * np.float64(entry.switch_chance), 0.0), _SUREST_HOLD)
        evidence.molecules[index] = source < RELATIVE and entry.quality > 0
        evidence.call_classes[index] = (
            family * _CALLS_IN_FAMILY + 2 * _QUALITY_BAND[entry.quality] + (entry.allele > 0)
        )
        evidence.join_classes[index] = entry.join * _DISTANCE_BANDS + _distance_band(distance)


@helper
def _distance_band(distance: int) -> int:
    band = 0
    while distance >> 2 * (band + 1):
        band += 1
    return band
