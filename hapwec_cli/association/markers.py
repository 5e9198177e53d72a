"""Which markers are fit to be tested, and their genotypes on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

CELLS_PER_BATCH = 2**18  # a batch of markers stays in the processor's cache
FEWEST_CARRIERS = 3  # whatever the frequency: fewer cannot be told from outliers


def batches(markers: int, samples: int) -> Iterator[slice]:
    size = max(CELLS_PER_BATCH // samples, 64)
    return (slice(start, min(start + size, markers)) for start in range(0, markers, size))


@dataclass(frozen=True)
class MarkerFilter:
    min_maf: float
    max_missing: float
    lowest: float  # the count of a sample with no copy of the allele
    highest: float  # and of one with nothing else

    @classmethod
    def of(cls, counts: np.ndarray, min_maf: float, max_missing: float) -> Self:
        lowest = float(np.fmin.reduce(counts, axis=None, initial=np.inf))
        highest = float(np.fmax.reduce(counts, axis=None, initial=-np.inf))
        return cls(min_maf, max_missing, *((lowest, highest) if lowest < highest else (0, 1)))

    def passing(self, counts: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The numbers of the markers that pass in the `samples`, which are columns."""
        passes = np.zeros(len(counts), bool)
        for batch in batches(*counts.shape):
            passes[batch] = self._passes(counts[batch].take(samples, axis=1))
        return np.flatnonzero(passes)

    def _passes(self, counts: np.ndarray) -> np.ndarray:
        missing = np.isnan(counts).sum(axis=1)
        called = counts.shape[1] - missing
        means = np.nansum(counts, axis=1, dtype=float) / np.maximum(called, 1)
        frequencies = (means - self.lowest) / (self.highest - self.lowest)
        # A carrier differs from what most samples have, be that a heterozygote.
        off_lowest = (counts > np.fmin.reduce(counts, axis=1, keepdims=True)).sum(axis=1)
        off_highest = (counts < np.fmax.reduce(counts, axis=1, keepdims=True)).sum(axis=1)
        return (
            (missing / counts.shape[1] <= self.max_missing)
            & (np.minimum(frequencies, 1 - frequencies).round(9) >= self.min_maf)
            & (np.minimum(off_lowest, off_highest) >= FEWEST_CARRIERS)
        )


def standardise(counts: np.ndarray) -> np.ndarray:
    """Give each row mean 0 and variance 1 in place, with NaN at 0. Returns the deviations."""
    missing = np.isnan(counts)
    counts[missing] = 0
    counts -= (counts.sum(axis=1, dtype=float) / (~missing).sum(axis=1))[:, None]
    counts[missing] = 0
    deviations = np.sqrt(np.square(counts).mean(axis=1, dtype=float))
    counts /= deviations[:, None].astype(counts.dtype)
    return deviations
