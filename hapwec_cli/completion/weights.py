"""Weights from phred qualities: equations 12 and 13 of the paper."""

import math

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.runtime.kernels import formula

# Candidates for the weight of the worst quality, which fixes the slope a, flattest first.
_LOWEST_WEIGHTS = np.geomspace(1.0, 0.002, 48)

# The most that δ² may be, as a share of Σ W². From 1 upwards the optimum for ±1 entries is X = 0.
_MOST_NOISE_SHARE = 0.9


def expected_noise(qualities: NDArray[np.number]) -> NDArray[np.float64]:
    """The mean of Z² at each entry: a wrong ±1 is off by 2, with probability 10^(−Q/10)."""
    return 4.0 * 10.0 ** (qualities.astype(np.float64) / -10.0)


NOISE_BY_QUALITY = expected_noise(np.arange(256))


@formula
def noise_budget(weighted_noise: float, total_weight: float) -> float:
    """δ, from Σ W²·(the expected noise) and Σ W²."""
    most = _MOST_NOISE_SHARE * total_weight
    return math.sqrt(weighted_noise if weighted_noise < most else most)


def weights_by_quality(histogram: NDArray[np.integer]) -> NDArray[np.float64]:
    """The weight of each integer quality, given how many entries have it.

    A quality outside the range that occurs gets the weight of the nearest one that does.
    """
    levels = np.flatnonzero(histogram)
    if len(levels) == 0:
        return np.ones(len(histogram))
    return np.interp(np.arange(len(histogram)), levels, search_weights(levels, histogram[levels]))


def search_weights(levels: NDArray[np.number], counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """The weights, linear in quality and at most 1, with the least error bound.

    `levels` are distinct qualities in rising order. The bound is proportional to
    δ·sqrt(Σ 1/W²). Equation 13 treats δ as a constant, and so always picks flat weights;
    here δ² = Σ 4·P·W² varies with them.
    """
    if len(levels) == 1:
        return np.ones(1)
    shortfall = (levels[-1] - levels) / (levels[-1] - levels[0])
    candidates = 1.0 - np.outer(1.0 - _LOWEST_WEIGHTS, shortfall)
    squares = candidates * candidates
    bounds = (squares @ (counts * expected_noise(levels))) * ((1.0 / squares) @ counts)
    return candidates[np.argmin(bounds)]
