"""The Monte Carlo trials. Every method sees the same samples."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import linalg

from benchmarks.dense import phase_dense
from benchmarks.paper.alternating import alternating_minimisation
from benchmarks.paper.measures import normalised_error, reconstruction_rate
from benchmarks.paper.simulate import (
    QUALITY_MODELS,
    QualityModel,
    Sample,
    read_sample,
    uniform_sample,
)
from hapwec_cli.completion.algorithm import extract_haplotypes, hapwec, quality_weights
from hapwec_cli.completion.bounds import error_bound
from hapwec_cli.completion.solver import Completion, nuwec
from hapwec_cli.completion.weights import expected_noise

SAMPLING_RATES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
NOISE_LEVELS = (0.01, 0.05, 0.1, 0.15, 0.2)
SQUARE_SIZE, SQUARE_NOISE, SQUARE_TRIALS = 40, 0.1, 20
READ_TRIALS = 50

PLAIN, NUWEC, HAPWEC = "nuclear minimisation", "NuWeC", "HapWeC"
SINGLE_ROWS, REFITTED = "HapWeC from single rows", "`hapwec()`"
ALTERNATING, PIPELINE = "alternating minimisation", "default pipeline"
PAPER_METHODS = (PLAIN, NUWEC, HAPWEC, ALTERNATING)

Key = tuple[str, str]  # measure, method
Trial = dict[Key, float]
Results = dict[str, dict[Key, NDArray[np.float64]]]  # by quality model; arrays (settings, trials)


def square_experiment() -> Results:
    """Figure 2."""

    def trial(random: Generator, sampling: float, model: QualityModel) -> Trial:
        sample = uniform_sample(random, SQUARE_SIZE, sampling, SQUARE_NOISE, model)
        return _complete(sample)[1]

    return _repeat(trial, SAMPLING_RATES, SQUARE_TRIALS)


def read_experiment() -> Results:
    """Figures 3 and 4."""
    return _repeat(_read_trial, NOISE_LEVELS, READ_TRIALS)


def _repeat(
    trial: Callable[[Generator, float, QualityModel], Trial], settings: Sequence[float], trials: int
) -> Results:
    results: Results = {}
    for name, model in QUALITY_MODELS.items():
        results[name] = defaultdict(lambda: np.full((len(settings), trials), np.nan))
        for setting, number in np.ndindex(len(settings), trials):
            random = np.random.default_rng([setting, number])
            for key, value in trial(random, settings[setting], model).items():
                results[name][key][setting, number] = value
    return results


def _read_trial(random: Generator, noise: float, model: QualityModel) -> Trial:
    sample = read_sample(random, noise, model)
    completions, measured = _complete(sample)
    found = {name: extract_haplotypes(result.factors) for name, result in completions.items()}
    found[HAPWEC] = extract_haplotypes(completions[NUWEC].factors.leading(2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the matrix is not determined")
        found[REFITTED] = hapwec(sample.reads, sample.qualities)
    found[SINGLE_ROWS] = _single_rows(completions[NUWEC])
    found[ALTERNATING] = alternating_minimisation(sample.reads)
    found[PIPELINE] = phase_dense(sample.reads, sample.qualities)
    for name, haplotypes in found.items():
        measured["rate", name] = reconstruction_rate(haplotypes, sample.haplotypes)
    measured["unphased", PIPELINE] = np.mean(found[PIPELINE] == 0)
    return measured


def _complete(sample: Sample) -> tuple[dict[str, Completion], Trial]:
    """Solve problems (2) and (3), each with δ² the noise that the qualities predict."""
    seen = sample.reads != 0
    weights, delta = quality_weights(sample.reads, sample.qualities)
    flat_delta = math.sqrt(expected_noise(sample.qualities[seen]).sum())
    completions = {
        PLAIN: nuwec(sample.reads, seen, flat_delta),
        NUWEC: nuwec(sample.reads, weights, delta),
    }
    measured: Trial = {}
    for name, result in completions.items():
        measured["error", name] = normalised_error(result.estimate, sample.truth)
        measured["converged", name] = result.converged
    measured["bound", NUWEC] = error_bound(weights, delta) / np.linalg.norm(sample.truth)
    measured["feasible", NUWEC] = np.linalg.norm(weights * (sample.truth - sample.reads)) <= delta
    return completions, measured


def _single_rows(result: Completion) -> NDArray[np.int64]:
    """Step 7 read literally: the two most independent rows, by pivoted QR."""
    truncated = result.factors.leading(2).dense()
    _, pivots = linalg.qr(truncated.T, mode="r", pivoting=True)
    return np.where(truncated[pivots[:2]] < 0, -1, 1)
