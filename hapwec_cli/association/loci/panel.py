"""The markers of one set of samples, with all that traits measured on those samples share."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from hapwec_cli.association.cohort import Cohort, covariate_basis
from hapwec_cli.association.loci.few_segments import parts_if_few_segments, shared_axes
from hapwec_cli.association.loci.kinship import Kinship
from hapwec_cli.association.loci.multiplicity import Multiplicity
from hapwec_cli.association.markers import batches, standardise

SAME_LOCUS = 0.2  # the r² from which two markers of a chromosome stand for one locus


class Panel:
    """Its markers are those that pass the filter in these samples, numbered from zero."""

    def __init__(self, cohort: Cohort, samples: np.ndarray, numbers: np.ndarray) -> None:
        self._counts, self.samples = cohort.counts, samples
        self.numbers = numbers  # of its markers, in the cohort
        self._own = np.full(len(cohort.markers), -1)
        self._own[numbers] = range(len(numbers))
        self.chromosomes = cohort.chromosomes[numbers]
        self._positions = cohort.positions[numbers]
        self.covariates = covariate_basis(cohort.covariates[:, samples])
        standardised = np.empty((len(numbers), samples.sum()), np.float32)
        self.deviations, self.skewness = np.empty((2, len(numbers)))
        for batch in batches(*standardised.shape):
            counts = self._counts[numbers[batch]].compress(samples, axis=1)
            self.deviations[batch] = standardise(counts)
            self.skewness[batch] = (counts * counts * counts).mean(axis=1)
            standardised[batch] = counts
        self.multiplicity = Multiplicity(standardised)
        parts = parts_if_few_segments(standardised, self.chromosomes)
        self.kinship = Kinship(standardised, partial(shared_axes, parts=parts))

    def genotypes(self, markers: list[int] | np.ndarray | slice) -> np.ndarray:
        """Standardised, markers by samples."""
        counts = self._counts[self.numbers[markers]].compress(self.samples, axis=1)
        standardise(counts)
        return counts

    def linked(self, marker: int, others: list[int] | slice = slice(None)) -> np.ndarray:
        """Which of `others`, or of all markers, stand for the same locus as `marker`."""
        products = self.kinship.markers[others] @ self.kinship.markers[marker]
        close = (products / self.kinship.samples) ** 2 >= SAME_LOCUS
        close |= self._positions[others] == self._positions[marker]  # a region's haplotypes
        own, theirs = self.chromosomes[marker], self.chromosomes[others]
        return close & ((own == theirs) | (own < 0) | (theirs < 0))

    def renumbered(self, values: Mapping[int, float]) -> dict[int, float]:
        """Values of the cohort's markers as values of the panel's."""
        return {int(self._own[at]): value for at, value in values.items() if self._own[at] >= 0}

    def sets_of(self, sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Sets of the cohort's markers as sets of two or more of the panel's."""
        own = (self._own[markers] for markers in sets)
        return [kept for markers in own if len(kept := markers[markers >= 0]) > 1]


def panel_of(cohort: Cohort, samples: np.ndarray) -> Panel | None:
    """None if no marker passes in the samples under this mask."""
    numbers = cohort.marker_filter.passing(cohort.counts, np.flatnonzero(samples))
    return Panel(cohort, samples, numbers) if len(numbers) else None
