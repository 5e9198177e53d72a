"""Weights, and Algorithm 1 on a whole matrix and on a window."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from hapwec_cli import HapwecError, hapwec, nuwec, quality_weights
from hapwec_cli.completion.haplotypes import orient_columns
from hapwec_cli.completion.weights import weights_by_quality


def window_contrast(reads, qualities):
    rows, columns = np.nonzero(reads)
    phreds = qualities[rows, columns].astype(np.uint8)
    contrast = np.full(reads.shape[1], np.nan)
    orient_columns(
        np.searchsorted(rows, np.arange(len(reads) + 1)),
        columns.astype(np.int32),
        reads[rows, columns].astype(np.int8),
        phreds,
        weights_by_quality(np.bincount(phreds)),
        reads.shape[1],
        contrast,
    )
    return contrast


def same_phase(contrast, haplotype):
    return abs(np.sign(contrast) @ haplotype) == len(haplotype)


def add_errors(random, truth, qualities):
    return np.where(random.random(truth.shape) < 10 ** (-qualities / 10), -truth, truth)


@pytest.mark.parametrize("seed", range(10))
def test_weights_are_equation_12_with_the_least_bound(seed):
    random = np.random.default_rng(seed)
    qualities = random.integers(random.integers(0, 15), random.integers(20, 60), 200)
    probabilities = 10 ** (-qualities / 10)
    bits = np.log2(probabilities / probabilities.min())

    def bound(weights):
        return np.sqrt(np.sum(4 * probabilities * weights**2) * np.sum(weights**-2.0))

    table = weights_by_quality(np.bincount(qualities, minlength=94))
    assert len(table) == 94 and table.min() > 0 and table.max() == 1
    weights = table[qualities]
    np.testing.assert_allclose(weights, 1 - (1 - weights.min()) / bits.max() * bits)
    slopes = np.linspace(0, 1 / bits.max(), 2000, endpoint=False)
    assert bound(weights) <= 1.002 * min(bound(1 - slope * bits) for slope in slopes)


@pytest.mark.parametrize("histogram", [[0, 0, 0], [0, 7, 0], [4]])
def test_weights_are_flat_without_two_qualities(histogram):
    assert weights_by_quality(np.array(histogram)).tolist() == [1] * len(histogram)


def test_delta_is_the_expected_weighted_noise():
    random = np.random.default_rng(0)
    qualities = random.integers(3, 30, (300, 300))
    reads = add_errors(random, np.ones((300, 300)), qualities)
    weights, delta = quality_weights(reads, qualities)
    assert delta == pytest.approx(np.linalg.norm(weights * (reads - 1)), rel=0.03)


@pytest.mark.parametrize("homozygous_share", [0, 0.3, 0.7])
@pytest.mark.parametrize("seed", range(4))
def test_both_haplotypes_are_recovered_from_noisy_reads(seed, homozygous_share):
    random = np.random.default_rng(seed)
    first = random.choice([-1, 1], 40)
    haplotypes = np.array([first, np.where(random.random(40) < homozygous_share, first, -first)])
    qualities = random.integers(5, 35, (80, 40))
    reads = add_errors(random, haplotypes[np.arange(80) % 2], qualities)
    reads *= random.random(reads.shape) < 0.5
    found = hapwec(reads, qualities)
    assert sorted(found.tolist()) == sorted(haplotypes.tolist())
    np.testing.assert_array_equal(hapwec(*map(sparse.csr_array, (reads, qualities))), found)


@pytest.mark.parametrize("quality", [0, 30])
def test_one_haplotype_is_given_twice_and_an_uncovered_site_is_zero(quality):
    reads = np.array([[1, -1, 0, 0], [0, -1, 0, 1], [0, 0, 0, 0], [1, -1, 0, 1]])
    assert hapwec(reads, np.full((4, 4), quality)).tolist() == [[1, -1, 0, 1]] * 2


@pytest.mark.parametrize(
    "reads, qualities, message",
    [
        ([[1, 2]], [[9, 9]], r"only 0, 1 and -1: entry \(0, 1\) is 2"),
        ([[1, np.nan]], [[9, 9]], "reads must be finite"),
        ([[0, 0]], [[9, 9]], "nothing is observed"),
        ([[1, 1]], [[9, -9]], "qualities must not be negative"),
        ([[1, 1]], [[9, np.inf]], "qualities must be finite"),
        ([[1, 1]], [[9], [9]], "shape"),
    ],
)
def test_bad_reads_are_named(reads, qualities, message):
    with pytest.raises(HapwecError, match=message):
        hapwec(reads, qualities)


@pytest.mark.parametrize("layout", ["chain", "tree", "band"])
def test_a_clean_connected_window_is_exact(layout):
    random = np.random.default_rng(0)
    for _ in range(500):
        count = random.integers(2, 25)
        seen = []
        for column in range(1, count):
            other = random.integers(column) if layout == "tree" else column - 1
            end = column + (random.integers(1, 7) if layout == "band" else 1)
            row = np.zeros(count, int)
            row[other] = row[column:end] = 1
            seen += [row] * random.choice([1, 1, 2, 40])
        haplotype = random.choice([-1, 1], count)
        sides = np.where(random.random((len(seen), 1)) < random.choice([0, 0.5]), -1, 1)
        reads = random.permutation(seen) * sides * haplotype
        qualities = random.integers(0, random.choice([1, 6, 41, 256]), reads.shape)
        assert same_phase(window_contrast(reads, qualities), haplotype)


@pytest.mark.parametrize("qualities, expected", [([40, 4, 4], [1, 1]), ([20, 20, 20], [1, -1])])
def test_one_good_read_outweighs_two_bad_ones(qualities, expected):
    reads = np.array([[1, 1], [1, -1], [-1, 1]])
    assert same_phase(window_contrast(reads, np.column_stack([qualities] * 2)), expected)


def test_a_window_has_signs_even_when_zero_is_feasible():
    random = np.random.default_rng(1)
    haplotype = random.choice([-1, 1], 12)
    qualities = np.full((150, 12), 6)  # 4·P is just over 1
    reads = add_errors(random, np.outer(random.choice([-1, 1], 150), haplotype), qualities)
    assert same_phase(window_contrast(reads, qualities), haplotype)


def test_noisy_windows_match_the_converged_solver_and_exhaustive_search():
    random = np.random.default_rng(2)
    candidates = np.array([(1, *rest) for rest in itertools.product([-1, 1], repeat=7)])
    as_solver = as_search = 0
    for _ in range(200):
        qualities = random.integers(4, 25, (24, 8))
        truth = np.outer(random.choice([-1, 1], 24), random.choice([-1, 1], 8))
        reads = add_errors(random, truth, qualities) * (random.random(truth.shape) < 0.6)
        contrast = window_contrast(reads, qualities)
        leading = nuwec(reads, *quality_weights(reads, qualities)).factors.right[0]
        as_solver += same_phase(contrast, np.sign(leading))
        evidence = reads * np.log(10 ** (qualities / 10) - 1) / 2
        likelihoods = np.log(np.cosh(evidence @ candidates.T)).sum(axis=0)
        as_search += same_phase(contrast, candidates[likelihoods.argmax()])
    assert min(as_solver, as_search) >= 190


def test_the_window_code_does_not_import_scipy_modules_that_slow_start_up():
    code = (
        "import sys, hapwec_cli.completion.haplotypes;"
        "sys.exit(bool({'scipy.sparse', 'scipy.linalg'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
