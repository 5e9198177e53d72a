"""The loss on a set of training samples, with covariates and missing values taken out.

All folds share one genotype matrix. A fold is a mask over the samples, and every mean, scale and
covariate effect comes from the samples under that mask.
"""

from copy import copy
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from hapwec_cli.association.cohort import is_binary

CELLS_PER_BATCH = 2**20
MOST_REWEIGHINGS = 300
SETTLED = 1e-6  # a change of the standardised log odds that ends the covariates' own fit
CONSTANT = 1e-10  # a variance this far below the mean square is rounding error


class Design:
    """Genotypes (markers by samples), traits and covariates (both rows by samples); NaN is missing.

    Takes over `genotypes`, a float32 array, to avoid a second copy of the largest input.
    """

    def __init__(
        self, genotypes: np.ndarray, traits: np.ndarray, covariates: np.ndarray | None = None
    ) -> None:
        self.genotypes, self.traits = genotypes, traits
        self.binary = is_binary(traits)
        self.covariates = np.ones((1, traits.shape[1]))
        if covariates is not None:
            centred = covariates - covariates[:, :1]
            reach = np.abs(centred).max(axis=1, keepdims=True)
            self.covariates = np.vstack([self.covariates, centred / np.where(reach, reach, 1)])
        gaps = []
        for batch in self.batches():
            missing = np.isnan(batch)
            # Shifting by a call of the same marker changes no fit, and keeps float32 sums exact.
            batch -= np.take_along_axis(batch, missing.argmin(axis=1)[:, None], axis=1)
            batch[missing] = 0
            gaps.append(sparse.csr_array(missing) if missing.any() else None)
        self.missing = sparse.vstack(
            [
                sparse.csr_array(batch.shape, dtype=bool) if gap is None else gap
                for gap, batch in zip(gaps, self.batches(), strict=True)
            ],
            format="csr",
            dtype=np.float32,
        )

    def batches(self) -> list[np.ndarray]:
        return np.array_split(self.genotypes, self.genotypes.size // CELLS_PER_BATCH + 1)


class Loss:
    """Half the mean squared residual of standardised traits on standardised markers.

    A binary trait has the logistic loss. It is met as a series of weighted squares that lie
    above it and touch it at the last fit (Jaakkola and Jordan 2000): see `reweighed`.
    """

    def __init__(self, design: Design, training: np.ndarray) -> None:
        self.design, self.training = design, training
        self.samples = int(training.sum())
        self.observed = (training & ~np.isnan(design.traits)).astype(float)
        self._standardise_markers(training)
        self._weigh(self.observed)

        counts = np.maximum(self.observed.sum(axis=1), 1)
        traits = np.nan_to_num(design.traits)
        means = (traits * self.observed).sum(axis=1) / counts
        traits -= means[:, None]
        adjusted = self.adjust(traits)
        variances = (adjusted**2 * self.observed).sum(axis=1) / counts
        varies = variances > CONSTANT * (traits**2 * self.observed).sum(axis=1) / counts
        self.trait_scales = np.where(varies, np.sqrt(variances), 1)
        self.standardised = adjusted / self.trait_scales[:, None]  # held-out samples included
        self.traits = self.standardised  # what the squares are taken of
        if design.binary.any():
            self._start_logistic(means.clip(0.5 / counts, 1 - 0.5 / counts)[design.binary])

    def _start_logistic(self, risks: np.ndarray) -> None:
        """Fit the covariates alone. The scale keeps gradients at the size of correlations."""
        binary = self.design.binary
        self.trait_scales[binary] = 1 / np.sqrt(risks * (1 - risks))
        self._touch(np.repeat(logit(risks)[:, None], len(self.training), axis=1))
        for _ in range(MOST_REWEIGHINGS):
            self._touch(self._log_odds(self.traits))
            if self.slack(self.traits) < SETTLED:
                break

    def reweighed(self, residuals: np.ndarray) -> Self:
        """The loss whose squares touch the logistic loss at the fit that left `residuals`."""
        loss = copy(self)
        loss._touch(self._log_odds(residuals))
        return loss

    def slack(self, residuals: np.ndarray) -> float:
        """How far that fit is from where the squares touch, in standardised units."""
        binary = self.design.binary
        moves = (self._log_odds(residuals) - self._touched) / self.trait_scales[binary, None]
        return np.sqrt((moves**2 * self.observed[binary]).sum(axis=1) / self.samples).max()

    def squared_errors(self, residuals: np.ndarray) -> np.ndarray:
        """In each trait's units. For a binary trait, those of the predicted risks."""
        errors, binary = residuals * self.trait_scales[:, None], self.design.binary
        if binary.any():
            errors[binary] = self._cases - expit(self._log_odds(residuals))
        return errors**2

    @property
    def _cases(self) -> np.ndarray:
        return np.nan_to_num(self.design.traits[self.design.binary])

    def _log_odds(self, residuals: np.ndarray) -> np.ndarray:
        binary = self.design.binary
        return self._working - residuals[binary] * self.trait_scales[binary, None]

    def _touch(self, log_odds: np.ndarray) -> None:
        binary = self.design.binary
        scales, sizes = self.trait_scales[binary, None], np.maximum(np.abs(log_odds), CONSTANT)
        curvatures = np.tanh(sizes / 2) / (2 * sizes)
        self._touched, self._working = log_odds, (self._cases - 0.5) / curvatures
        weights, traits = self.observed.copy(), self.standardised.copy()
        weights[binary] *= curvatures * scales**2
        traits[binary] = self._working / scales
        self._weigh(weights)
        self.traits = self.adjust(traits)

    def _weigh(self, weights: np.ndarray) -> None:
        self.weights, covariates = weights, self.design.covariates
        products = np.array([(covariates * row) @ covariates.T for row in weights])
        self._inverses = np.linalg.pinv(products, rcond=CONSTANT, hermitian=True)

    def _standardise_markers(self, training: np.ndarray) -> None:
        mask = training.astype(np.float32)
        sums, squares = np.hstack(
            [(batch @ mask, np.square(batch) @ mask) for batch in self.design.batches()],
            dtype=float,
        )
        self._means = sums / np.maximum(self.samples - self.design.missing @ mask, 1)
        spread = squares - sums * self._means
        varies = spread > 1e-5 * squares  # beyond the rounding of float32 sums
        self.marker_factors = varies * np.sqrt(self.samples / np.where(varies, spread, 1))

    def adjust(self, values: np.ndarray) -> np.ndarray:
        """Subtract from each trait's row its fit on the covariates in the training samples."""
        covariates = self.design.covariates
        fitted = self._inverses @ ((values * self.weights) @ covariates.T)[:, :, None]
        return values - np.dot(fitted[:, :, 0], covariates)

    def columns(self, markers: np.ndarray) -> np.ndarray:
        """Standardised genotypes, markers by samples, with a missing call at the mean."""
        columns = self.design.genotypes[markers]
        columns -= self._means[markers, None].astype(np.float32)
        columns *= self.marker_factors[markers, None].astype(np.float32)
        if self.design.missing.nnz:
            columns[self.design.missing[markers].nonzero()] = 0
        return columns

    def pull(self, residuals: np.ndarray) -> np.ndarray:
        """The negative gradient for all markers. Residuals sum to zero, so none needs centring."""
        by_sample = np.ascontiguousarray((residuals * self.weights).T, dtype=np.float32)
        products = self.design.genotypes @ by_sample
        if self.design.missing.nnz:
            products += self._means[:, None] * (self.design.missing @ by_sample)
        return np.multiply(products.T, self.marker_factors / self.samples, order="C")
