"""From a trait's values to what the mixed model tests, and back to effects in its units."""

import numpy as np
from scipy.special import expit, ndtri

from hapwec_cli.association.loci.kinship import Kinship
from hapwec_cli.association.loci.mixed_model import Fit, Response
from hapwec_cli.association.loci.panel import Panel
from hapwec_cli.association.markers import batches

RISK_AXES = 5  # of ancestry, along which the risk of a binary trait may change its variance
POLYGENIC_AXES = 50  # those of the random part that a logistic estimate takes along
_LEAST_VARIANCE = 0.1  # of the mean: one case against all odds must not set the noise for all
_WIDE_PRIOR = 0.1  # the precision on a log odds that keeps it finite if all carriers are cases
_NEWTON_STEPS, _LONGEST_STEP, _CONVERGED = 50, 2.0, 1e-6


class Quantitative:
    """Tested by its ranks, so that neither an outlier nor a long tail makes a locus."""

    def __init__(self, panel: Panel, values: np.ndarray) -> None:
        self._kinship = panel.kinship
        self._adjusted = values - (panel.covariates @ values) @ panel.covariates / len(values)
        normal = _normal_ranks(self._adjusted)
        normal = (normal - normal.mean()) / normal.std()
        skewness = panel.skewness * np.mean(normal**3) / np.sqrt(len(values))  # ties leave some
        rows = panel.kinship.coordinates(np.vstack([normal, panel.covariates]))
        self.response = Response(panel.kinship, rows[0], rows[1:], skewness)

    def effect(self, fit: Fit, marker: int, given: list[int]) -> tuple[float, float]:
        """Per standard deviation of the marker, with its standard error."""
        return fit.effect(self._kinship.coordinates(self._adjusted), marker, given)


class Binary:
    """A logistic mixed model, linearised at each sample's risk from covariates and ancestry."""

    def __init__(self, panel: Panel, cases: np.ndarray) -> None:
        self._panel, self._cases = panel, cases
        ancestry = panel.kinship.axes[:RISK_AXES] * np.sqrt(len(cases))
        predictors = np.vstack([panel.covariates, ancestry])
        log_odds = _logistic(predictors, cases, np.full(len(predictors), _WIDE_PRIOR))[0]
        log_odds = log_odds @ predictors
        risks = expit(log_odds)
        variances = risks * (1 - risks)
        variances = np.maximum(variances, _LEAST_VARIANCE * variances.mean())
        self._mean_variance = variances.mean()
        roots = np.sqrt(variances / self._mean_variance)
        working = (log_odds + (cases - risks) / variances) * np.sqrt(variances)

        weighted = np.empty((len(panel.numbers), len(cases)), np.float32)
        skewness = np.empty(len(weighted))
        for batch in batches(*weighted.shape):
            genotypes = panel.genotypes(batch)
            genotypes -= np.average(genotypes, axis=1, weights=variances)[:, None]
            weighted[batch] = genotypes * roots
            squares = np.square(genotypes)
            third_moments = (squares * genotypes) @ (variances * (1 - 2 * risks))
            skewness[batch] = third_moments / (squares @ variances) ** 1.5
        kinship = Kinship(weighted, lambda _: panel.kinship.shared)
        rows = kinship.coordinates(np.vstack([working, panel.covariates * roots]))
        # The linear model takes the noise from all samples alike, but a score weighs them.
        # A kinship of all markers weighs them too, and then its variance takes up the difference.
        squares = (cases - risks) ** 2
        scale = np.sqrt(np.mean(squares / variances) / (squares.sum() / variances.sum()))
        scale = 1.0 if kinship.shared is None else scale
        self.response = Response(kinship, rows[0], rows[1:], skewness, scale)
        self._roots = roots

    def effect(self, fit: Fit, marker: int, given: list[int]) -> tuple[float, float]:
        """The log odds ratio per standard deviation of the marker, with its standard error."""
        axes = self.response.kinship.axes[:POLYGENIC_AXES]
        spreads = np.sqrt((1 / fit.weights[: len(axes)] - 1) / self._mean_variance)
        fixed = np.vstack([self._panel.genotypes([marker, *given]), self._panel.covariates])
        predictors = np.vstack([fixed, axes / self._roots * spreads[:, None]])
        precisions = np.r_[np.full(len(fixed), _WIDE_PRIOR), np.ones(len(axes))]
        log_odds, covariance = _logistic(predictors, self._cases, precisions)
        return log_odds[0], np.sqrt(covariance[0, 0])


def _normal_ranks(values: np.ndarray) -> np.ndarray:
    rounded = (values / values.std()).round(9)  # ties stay ties, whatever the rounding
    _, rank_of, ties = np.unique(rounded, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(ties) - ties / 2) / len(values))[rank_of]


def _logistic(
    predictors: np.ndarray, cases: np.ndarray, precisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The most probable coefficients under normal priors, and their covariance."""
    coefficients = np.zeros(len(predictors))
    for _ in range(_NEWTON_STEPS):
        risks = expit(coefficients @ predictors)
        information = (predictors * (risks * (1 - risks))) @ predictors.T + np.diag(precisions)
        step = np.linalg.solve(
            information, predictors @ (cases - risks) - precisions * coefficients
        )
        length = np.abs(step).max()
        coefficients += step * _LONGEST_STEP / max(length, _LONGEST_STEP)
        if length < _CONVERGED:
            break
    return coefficients, np.linalg.inv(information)
