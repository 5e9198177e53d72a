"""Learning a scaffold's errors from the pairs of its sites that other evidence phases surely.

A scaffold flips single sites, and switches at a rate for each step and a rate for each base.
Flips harm near and far pairs alike, and switches the far ones more, which tells them apart.
Scaffolds differ a thousandfold in all three, so each has a wide prior, on a grid.
"""

from typing import NamedTuple

import numpy as np

_RATES = np.geomspace(1e-5, 0.3, 24)
_USUAL_RATE, _DECADES = 2e-3, 1.0  # the prior's centre and standard deviation
# The bases that add as many switches as a step does. A statistical phaser has some hundreds, and
# Strand-seq no end. Short reads cannot tell which, and the prior then leans to the worse.
_LENGTHS, _LENGTH_PRIOR = np.array([500, 2e3, 1e4, 1e5, 1e9]), np.array([4, 2, 1, 1, 2])
_FARTHEST = 3  # steps between the sites of a pair
_DISTANCES = np.geomspace(1, 2**32, 65)  # to which distances are rounded
_MIDWAY = np.sqrt(_DISTANCES[:-1] * _DISTANCES[1:])
_FLIPS, _PER_STEP, _LENGTH = (
    axis.ravel() for axis in np.meshgrid(_RATES, _RATES, _LENGTHS, indexing="ij")
)


class ErrorRates(NamedTuple):
    flip: float
    switches: np.ndarray  # before each site


def learn_errors(positions: np.ndarray, units: np.ndarray, turned: np.ndarray) -> ErrorRates:
    """Within one of the `units`, a right scaffold is `turned` at all its sites or at none."""
    decades = np.log10(_FLIPS / _USUAL_RATE) ** 2 + np.log10(_PER_STEP / _USUAL_RATE) ** 2
    log_chances = np.log(np.resize(_LENGTH_PRIOR, len(_LENGTH))) - decades / (2 * _DECADES**2)
    for steps in range(1, _FARTHEST + 1):
        checked = units[steps:] == units[:-steps]
        bands = np.searchsorted(_MIDWAY, (positions[steps:] - positions[:-steps])[checked])
        differ = (turned[steps:] != turned[:-steps])[checked]
        wrong, right = (np.bincount(bands, count, len(_DISTANCES)) for count in (differ, ~differ))
        agreement = _holds(steps) * (1 - 2 * _FLIPS[:, None]) ** 2
        # The pairs overlap, so that each site is in several; together they count once.
        fit = np.log1p(-agreement) @ wrong + np.log1p(agreement) @ right
        log_chances += fit / _FARTHEST
    chances = np.exp(log_chances - log_chances.max())
    chances /= chances.sum()
    by_distance = chances @ (1 - _holds(1)) / 2
    distances = np.diff(positions, prepend=positions[:1])
    return ErrorRates(float(chances @ _FLIPS), np.interp(distances, _DISTANCES, by_distance))


def _holds(steps: int) -> np.ndarray:
    """By grid point and distance, the lean that switches are even in number (Haldane 1919)."""
    return np.exp(-2 * _PER_STEP[:, None] * (steps + _DISTANCES / _LENGTH[:, None]))
