"""Leads: markers that a set of traits, or a set of markers, points to.

A trait needs less evidence of its own at a lead, as there are few of them. A lead's cost is the
number of false ones expected per trait at its evidence, over all the sets that were tested.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtr

from hapwec_cli.association.loci.mixed_model import Fit
from hapwec_cli.association.loci.panel import Panel
from hapwec_cli.association.loci.responses import Quantitative
from hapwec_cli.association.loci.search import sure_markers

MOST_COMPONENTS = 8  # of a set of traits; each costs a scan
_FAINT = 0.05  # a component with less variance than this share of one trait's is mostly rounding
DEAREST = 1.0  # a lead of a higher cost is not worth its place among the tests
_BISECTIONS = 50


def shared_markers(panel: Panel, traits: np.ndarray) -> dict[int, float]:
    """The markers that act on standardised `traits` together, with their expected false loci.

    The first principal component shows effects that go with the traits' correlations best.
    The joint test of all components shows any others.
    """
    variances, loadings = np.linalg.eigh(traits @ traits.T / traits.shape[1])
    strongest = np.flatnonzero(variances > _FAINT)[::-1][:MOST_COMPONENTS]
    responses = [Quantitative(panel, row).response for row in loadings.T[strongest] @ traits]
    tests = [responses[:1], responses][: len(responses)]
    found: dict[int, float] = {}
    for test in tests:
        for marker, false_loci in sure_markers(panel, test).items():
            number = int(panel.numbers[marker])
            found[number] = min(false_loci * len(tests), found.get(number, np.inf))
    return found


def members_of_strong_sets(fit: Fit, scores: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    """Each marker's cost as a lead. A set is tested by the sum of its markers' squared scores."""
    costs = np.full(len(scores), np.inf)
    kinship = fit.response.kinship
    roots = np.sqrt(fit.weights[: len(kinship.axes)])
    totals = np.array([scores[members] @ scores[members] for members in sets])
    # Linkage only lengthens the tail, so most sets are settled by the tail without it.
    hopeful = chdtrc([len(members) for members in sets], totals) * len(sets) <= DEAREST
    for number in np.flatnonzero(hopeful).tolist():
        members = sets[number]
        weighted = kinship.markers[members] * roots
        weighted /= np.linalg.norm(weighted, axis=1, keepdims=True)
        eigenvalues = np.linalg.svd(weighted, compute_uv=False) ** 2
        cost = quadratic_tail(totals[number], eigenvalues) * len(sets)
        if cost <= DEAREST:
            costs[members] = np.minimum(costs[members], cost)
    return costs


def quadratic_tail(total: float, eigenvalues: np.ndarray) -> float:
    """P(Σ eigenvalue · χ²₁ > total), by the saddlepoint approximation (Kuonen 1999)."""
    if total < 1.1 * eigenvalues.sum():  # near the mean the formula is 0 / 0, and of no interest
        return 1.0
    low, high = 0.0, 0.5 / eigenvalues.max()
    for _ in range(_BISECTIONS):
        tilt = (low + high) / 2
        tilted = eigenvalues / (1 - 2 * tilt * eigenvalues)
        low, high = (tilt, high) if tilted.sum() < total else (low, tilt)
    cumulant = -np.log1p(-2 * tilt * eigenvalues).sum() / 2
    root_deviance = np.sqrt(2 * (tilt * total - cumulant))
    standardised_tilt = tilt * np.sqrt(2 * tilted @ tilted)
    return float(ndtr(-root_deviance - np.log(standardised_tilt / root_deviance) / root_deviance))
