"""Weights, and Algorithm 1 on a whole matrix."""

import itertools
import warnings

import numpy as np
import pytest
from scipy import sparse

from benchmarks.paper.simulate import QUALITY_MODELS, read_sample
from hapwec_cli import HapwecError, hapwec, quality_weights
from hapwec_cli.completion.weights import weights_by_quality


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


@pytest.mark.parametrize("ploidy", [1, 9, 2.0, None])
def test_a_bad_ploidy_is_named(ploidy):
    with pytest.raises(HapwecError, match="ploidy must be an integer from 2 to 8"):
        hapwec([[1, 1]], [[9, 9]], ploidy)


def solve_clean(reads, ploidy=2):
    """The haplotypes, and whether they came with the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "the matrix is not determined")
        return hapwec(reads, np.full(reads.shape, 30), ploidy), bool(caught)


def fits(found, haplotypes):
    orders = itertools.permutations(haplotypes)
    return any((found * np.array(order) >= 0).all() for order in orders)


def test_clean_reads_of_the_papers_size_give_the_exact_haplotypes():
    exact = 0
    for seed in range(10):
        sample = read_sample(np.random.default_rng(seed), 0.01, QUALITY_MODELS["wide"])
        found, warned = solve_clean(sample.truth * (sample.reads != 0))
        assert fits(found, sample.haplotypes) and warned == (not found.all())
        exact += not warned
    assert exact >= 9


def test_an_allele_is_given_just_when_every_exact_fit_has_it():
    random = np.random.default_rng(3)
    for _ in range(40):
        truth = random.choice([-1, 1], (2, 8))[random.integers(2, size=9)]
        reads = truth * (random.random(truth.shape) < 0.35)
        found, warned = solve_clean(reads)
        assert warned == (not found[:, reads.any(0)].all())
        if not ((reads > 0).any(0) & (reads < 0).any(0)).any():
            continue  # one haplotype explains them
        for origins in map(np.array, itertools.product([False, True], repeat=9)):
            groups = reads[origins], reads[~origins]
            if not any(((group > 0).any(0) & (group < 0).any(0)).any() for group in groups):
                seen = np.sign([group.sum(0) for group in groups])
                assert any((found * order == abs(found)).all() for order in (seen, seen[::-1]))


def test_blocks_that_only_a_homozygous_site_joins_are_not_guessed():
    reads = np.array([[1, 1, 1, 0], [-1, -1, 1, 0], [0, 0, 1, 1], [0, 0, 1, -1]])
    found, warned = solve_clean(reads)
    assert warned and sorted(found.tolist()) == [[-1, -1, 1, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize("ploidy", [3, 4, 6])
def test_polyploid_haplotypes_are_recovered_from_noisy_reads(ploidy):
    random = np.random.default_rng(ploidy)
    haplotypes = random.choice([-1, 1], (ploidy, 50))
    qualities = random.integers(8, 35, (30 * ploidy, 50))
    reads = add_errors(random, np.tile(haplotypes, (30, 1)), qualities)
    found = hapwec(reads * (random.random(reads.shape) < 0.4), qualities, ploidy=ploidy)
    assert sorted(found.tolist()) == sorted(haplotypes.tolist())


def test_a_haplotype_with_two_copies_is_given_twice():
    random = np.random.default_rng(0)
    haplotypes = random.choice([-1, 1], (3, 30))[[0, 1, 1, 2]]
    reads = np.tile(haplotypes, (20, 1)) * (random.random((80, 30)) < 0.5)
    assert sorted(solve_clean(reads, 4)[0].tolist()) == sorted(haplotypes.tolist())


def test_a_masked_call_or_quality_is_no_call():
    reads, qualities = np.array([[1, -1, 7], [-1, 1, 7]]), np.full((2, 3), 30)
    for arguments in [
        (np.ma.masked_equal(reads, 7), qualities),
        (sparse.csr_array(reads), np.ma.masked_where(reads == 7, qualities)),
    ]:
        assert sorted(hapwec(*arguments).tolist()) == [[-1, 1, 0], [1, -1, 0]]
