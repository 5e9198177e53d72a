"""The linear mixed model, in the kinship's coordinates, where it is weighted least squares.

trait = covariates + the markers that are given + a polygenic part + noise
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from hapwec_cli.association.loci.kinship import Kinship
from hapwec_cli.association.markers import batches

_COLLINEAR = 1e-4  # a marker of which the given ones leave this share has nothing to add
_PERFECT = 1e-10  # the share of a trait's squares that rounding leaves of a perfect fit


@dataclass(frozen=True)
class Response:
    """A trait that is ready to be tested, in the kinship's coordinates."""

    kinship: Kinship
    values: np.ndarray
    covariates: np.ndarray
    skewness: np.ndarray  # of each marker's score, where the marker has no effect
    score_scale: float = 1.0  # for values whose mean square is not the variance of their scores

    def calibrated(self, scores: np.ndarray, markers: list[int] | np.ndarray | slice) -> np.ndarray:
        return _without_skew(self.score_scale * scores, self.skewness[markers])

    def fixed(self, given: list[int]) -> np.ndarray:
        return np.vstack([self.covariates, self.kinship.marker_coordinates(given)])


class _Regressions:
    """The least squares fit under each candidate of the variances. Arrays have a row for each."""

    def __init__(self, response: Response, markers: list[int]) -> None:
        kinship, rows = response.kinship, np.vstack([response.fixed(markers), response.values])
        products = _weighted_products(kinship, rows)
        among_fixed, with_trait = products[:, :-1, :-1], products[:, :-1, -1]
        inverses = np.linalg.inv(among_fixed)
        effects = np.vecdot(inverses, with_trait[:, None])
        total = products[:, -1, -1]
        self.squares = np.maximum(total - np.vecdot(effects, with_trait), _PERFECT * total)
        self.freedom = kinship.samples - effects.shape[1]
        self._determinants = kinship.log_determinants + np.linalg.slogdet(among_fixed).logabsdet

        of_markers = slice(len(response.covariates), None)
        self.effects = effects[:, of_markers]
        self._variances = inverses.diagonal(axis1=1, axis2=2)[:, of_markers]
        # The logarithm of the factor by which the squares grow if a marker is left out.
        self.growths = np.log1p(self.effects**2 / self._variances / self.squares[:, None])

    def likeliest(self) -> int:
        """The candidate of greatest restricted likelihood (Patterson and Thompson 1971)."""
        return int((self.freedom * np.log(self.squares) + self._determinants).argmin())

    def refitted_growths(self) -> np.ndarray:
        """Each marker's growth by the likelihood ratio: variances are chosen again without it."""
        freedom = self.freedom + 1  # both likelihoods are restricted by the other effects only
        common = freedom * np.log(self.squares) + self._determinants
        deviances = common[:, None] + np.log(self._variances)
        without = deviances + freedom * self.growths
        return (without.min(axis=0) - deviances.min(axis=0)) / freedom


class Fit:
    """A response with some markers as fixed effects, at its likeliest variances."""

    def __init__(self, response: Response, markers: list[int]) -> None:
        self.response, self.markers = response, list(markers)
        regressions, kinship = _Regressions(response, markers), response.kinship
        best = regressions.likeliest()
        self.weights = np.r_[kinship.weights[best], np.ones(kinship.samples)]
        self._squares, self._freedom = regressions.squares[best], regressions.freedom

        growths = regressions.refitted_growths()
        scores = np.sign(regressions.effects[best]) * _score_sizes(growths, self._freedom)
        self.own_scores = response.calibrated(scores, markers)
        # Variances that were fitted with a marker overstate its evidence by this much.
        overstated = np.maximum(regressions.growths[best], _PERFECT)
        self._discounts = np.sqrt(np.minimum(growths / overstated, 1))

    def scores(self, also: Sequence[int] = ()) -> np.ndarray:
        """A standard normal score for adding each marker to those of the fit, and `also` those."""
        basis, residuals = self._project([*self.markers, *also])
        correlations = self._explained(basis, residuals, slice(None)) / np.sqrt(self._squares)
        return self.response.calibrated(
            _normal_scores(correlations, self._freedom - 1), slice(None)
        )

    def scores_in_place_of(self, marker: int, given: list[int], among: np.ndarray) -> np.ndarray:
        """The scores `among` the markers of one of the fit's loci, with only the others `given`."""
        basis, residuals = self._project(given)
        squares = max(residuals @ residuals, self._squares)
        correlations = self._explained(basis, residuals, among) / np.sqrt(squares)
        discount = self._discounts[self.markers.index(marker)]
        scores = discount * _normal_scores(correlations, self._freedom)
        return self.response.calibrated(scores, among)

    def effect(self, values: np.ndarray, marker: int, given: list[int]) -> tuple[float, float]:
        """The generalised least squares effect on other `values`, and its standard error."""
        rows = np.vstack([self.response.fixed([*given, marker]), values]) * np.sqrt(self.weights)
        triangle = np.linalg.qr(rows.T).R
        length, along, left = triangle[-2, -2], triangle[-2, -1], triangle[-1, -1]
        freedom = self.response.kinship.samples - len(rows) + 1
        return along / length, abs(left / length) / np.sqrt(freedom)

    def _project(self, given: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis of the weighted fixed effects, and what they leave of the trait."""
        roots = np.sqrt(self.weights)
        basis = np.linalg.qr((self.response.fixed(given) * roots).T).Q.T
        values = self.response.values * roots
        return basis, values - (basis @ values) @ basis

    def _explained(
        self, basis: np.ndarray, residuals: np.ndarray, among: np.ndarray | slice
    ) -> np.ndarray:
        """The length of the `residuals` along what the `basis` leaves of each weighted marker."""
        markers = self.response.kinship.markers[among]
        axes = markers.shape[1]
        probes = (np.vstack([residuals, basis]) * np.sqrt(self.weights))[:, :axes]
        probes, weights = probes.T.astype(np.float32), self.weights[:axes].astype(np.float32)
        products, squares = np.empty((len(markers), probes.shape[1])), np.empty(len(markers))
        for batch in batches(*markers.shape):
            products[batch] = markers[batch] @ probes
            squares[batch] = np.square(markers[batch]) @ weights
        left = squares - np.vecdot(products[:, 1:], products[:, 1:])
        left[left < _COLLINEAR * squares] = np.inf
        return products[:, 0] / np.sqrt(left)


def _weighted_products(kinship: Kinship, rows: np.ndarray) -> np.ndarray:
    """The product of each pair of rows, under each candidate of the variances."""
    on_axes, rest = np.hsplit(rows, [len(kinship.axes)])
    products = np.empty((len(kinship.weights), len(rows), len(rows)))
    for at, row in enumerate(on_axes):
        products[:, at, at:] = products[:, at:, at] = kinship.weights @ (row * on_axes[at:]).T
    products += rest @ rest.T
    return products + _PERFECT * products * np.eye(len(rows))  # keeps them invertible


def _normal_scores(correlations: np.ndarray, freedom: int) -> np.ndarray:
    growths = -np.log(np.maximum(1 - correlations**2, _PERFECT))
    return np.sign(correlations) * _score_sizes(growths, freedom)


def _score_sizes(growths: np.ndarray, freedom: int) -> np.ndarray:
    """The normal score with the tail of Student's t, from log(1 + t² / freedom) (Wallace 1959)."""
    return np.sqrt((freedom - 0.5) * growths)


def _without_skew(scores: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Shrink the scores in the long tail, as when a rare allele meets a rare disease.

    There a score is like a Poisson count of the same skewness, whose deviance is nearly normal.
    """
    long_tail = scores * skewness > 1e-4
    expected = 1 / skewness[long_tail] ** 2
    count = expected + np.abs(scores[long_tail]) * np.sqrt(expected)
    deviances = 2 * (xlogy(count, count / expected) - (count - expected))
    shrunk = scores.copy()
    shrunk[long_tail] = np.sign(scores[long_tail]) * np.sqrt(np.maximum(deviances, 0))
    return shrunk
