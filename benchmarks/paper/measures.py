"""The paper's two measures, and the uncertainty of their means."""

import numpy as np
from numpy.typing import NDArray


def normalised_error(estimate: NDArray[np.number], truth: NDArray[np.number]) -> float:
    """Equation 14."""
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


def reconstruction_rate(estimate: NDArray[np.integer], truth: NDArray[np.integer]) -> float:
    """Equation 15 for the better of the two pairings. A 0 costs half of a wrong allele."""
    distance = min(np.abs(pairing - truth).sum() for pairing in (estimate, estimate[::-1]))
    return float(1 - distance / (2 * truth.size))


def standard_error(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the mean over the last axis."""
    return values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1])
