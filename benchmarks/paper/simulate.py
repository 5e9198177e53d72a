"""Seeded read matrices like those of the paper's two experiments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import brentq

from hapwec_cli.completion.weights import expected_noise

READS, SITES, COVERAGE = 86, 100, 6
HOMOZYGOUS_SHARE = 0.3
SHORTEST_PIECE, LONGEST_PIECE, MOST_PIECES = 3, 7, 4


@dataclass(frozen=True)
class QualityModel:
    """Which phred scores occur at a noise level, and whether errors follow them."""

    levels: Callable[[float], range]
    informative: bool = True


def _near_the_mean(noise: float) -> range:
    middle = round(-10 * np.log10(noise))
    return range(middle - 3, middle + 4)


QUALITY_MODELS = {
    "wide": QualityModel(lambda noise: range(3, 41)),
    "narrow": QualityModel(_near_the_mean),
    "uninformative": QualityModel(lambda noise: range(3, 41), informative=False),
}


@dataclass(frozen=True)
class Sample:
    haplotypes: NDArray[np.int64]  # (2, sites)
    truth: NDArray[np.int64]  # (reads, sites): each read's whole haplotype
    reads: NDArray[np.int64]
    qualities: NDArray[np.int64]


def uniform_sample(
    random: Generator, size: int, sampling: float, noise: float, model: QualityModel
) -> Sample:
    """A square ±1 matrix of rank two, with entries observed independently."""
    haplotypes = random.choice([-1, 1], (2, size))
    origins = random.integers(2, size=size)
    seen = random.random((size, size)) < sampling
    return _observe(random, haplotypes, origins, seen, noise, model)


def read_sample(random: Generator, noise: float, model: QualityModel) -> Sample:
    """Cut three copies of each haplotype into pieces, and join pieces of a copy into reads."""
    first = random.choice([-1, 1], SITES)
    homozygous = random.permutation(SITES) < HOMOZYGOUS_SHARE * SITES
    haplotypes = np.array([first, np.where(homozygous, first, -first)])
    reads = [(copy, [piece]) for copy in range(COVERAGE) for piece in _cut(random)]
    while len(reads) > READS:
        one, other = random.choice(len(reads), 2, replace=False)
        (copy, pieces), (other_copy, other_pieces) = reads[one], reads[other]
        if copy == other_copy and len(pieces) + len(other_pieces) <= MOST_PIECES:
            pieces += other_pieces
            del reads[other]
    seen = np.zeros((len(reads), SITES), bool)
    for row, (_, pieces) in enumerate(reads):
        seen[row, np.concatenate(pieces)] = True
    origins = np.array([copy % 2 for copy, _ in reads])
    return _observe(random, haplotypes, origins, seen, noise, model)


def _cut(random: Generator) -> list[NDArray[np.int64]]:
    while True:
        ends = np.cumsum(random.integers(SHORTEST_PIECE, LONGEST_PIECE + 1, SITES))
        if SITES in ends:
            return np.split(np.arange(SITES), ends[ends < SITES])


def _observe(
    random: Generator,
    haplotypes: NDArray[np.int64],
    origins: NDArray[np.int64],
    seen: NDArray[np.bool_],
    noise: float,
    model: QualityModel,
) -> Sample:
    truth = haplotypes[origins]
    levels = model.levels(noise)
    qualities = random.choice(levels, truth.shape, p=_frequencies(levels, noise))
    wrong = random.random(truth.shape) < (_error_rate(qualities) if model.informative else noise)
    return Sample(haplotypes, truth, np.where(wrong, -truth, truth) * seen, qualities * seen)


def _error_rate(qualities: NDArray[np.int64]) -> NDArray[np.float64]:
    return expected_noise(qualities) / 4


@cache
def _frequencies(levels: range, noise: float) -> NDArray[np.float64]:
    """Shares of `levels` in a geometric series, whose ratio makes the mean error `noise`."""
    scores = np.array(levels)

    def tilted(slope: float) -> NDArray[np.float64]:
        shares = np.exp(slope * scores)
        return shares / shares.sum()

    return tilted(brentq(lambda slope: tilted(slope) @ _error_rate(scores) - noise, -5, 5))
