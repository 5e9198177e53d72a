"""How many false loci a scan of linked markers is expected to give at a p-value."""

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

NEIGHBOURS = 128  # how far back a marker's closest partner is looked for
_SCORES = np.linspace(0, 10, 41)  # beyond, the effective number of tests hardly changes
_CORRELATION_STEPS = 500


class Multiplicity:
    """A false locus has a first marker past the threshold, whose earlier partner is not past it.

    So the expected number of false loci is at most the sum of those chances (Hunter 1976).
    """

    def __init__(self, standardised: np.ndarray) -> None:
        correlations = closest_correlations(standardised)
        # Tests are told apart by the half angle between them: tan = sqrt((1 - r) / (1 + r)).
        tangents = np.sqrt((1 - correlations) / (1 + correlations))
        steps, markers = np.unique(np.ceil(tangents * _CORRELATION_STEPS), return_counts=True)
        tangents, scores = np.maximum(steps / _CORRELATION_STEPS, 1e-9), _SCORES[:, None]
        # P(|Z| > score and |partner's Z| <= score), from Owen's form of the bivariate normal.
        alone = 4 * (owens_t(scores, tangents) + owens_t(scores, 1 / tangents)) - 2 * ndtr(-scores)
        self._tests = np.maximum(alone @ markers / (2 * ndtr(-_SCORES)), 1)

    def false_loci(self, p_values: np.ndarray) -> np.ndarray:
        return p_values * np.interp(-ndtri(p_values / 2), _SCORES, self._tests)


def closest_correlations(standardised: np.ndarray) -> np.ndarray:
    """Each marker's greatest absolute correlation with one of the markers just before it."""
    markers, samples = standardised.shape
    closest = np.zeros(markers)
    for start in range(0, markers, NEIGHBOURS):
        stop, first = start + NEIGHBOURS, max(start - NEIGHBOURS, 0)
        products = standardised[start:stop] @ standardised[first:stop].T
        closest[start:stop] = np.abs(np.tril(products, start - first - 1)).max(axis=1) / samples
    return np.minimum(closest, 1)
