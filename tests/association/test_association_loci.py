"""The list of loci: its statistics against their definitions, and its errors on simulations."""

from dataclasses import replace

import numpy as np
import pytest
from association_problems import haplotypes, matched, simulate, standardised
from scipy import stats
from threadpoolctl import threadpool_limits

from hapwec_cli.association.loci.leads import quadratic_tail
from hapwec_cli.association.loci.listing import find_loci, q_values
from hapwec_cli.association.loci.mixed_model import Fit
from hapwec_cli.association.loci.multiplicity import Multiplicity
from hapwec_cli.association.loci.panel import panel_of
from hapwec_cli.association.loci.responses import Quantitative
from hapwec_cli.association.markers import MarkerFilter
from hapwec_cli.association.structures import Structure
from hapwec_cli.runtime.workers import Workers


@pytest.fixture
def random():
    with threadpool_limits(1):
        yield np.random.default_rng(0)


def loci_of(cohort, structure=None):
    with Workers(1) as workers:
        return find_loci(cohort, structure or Structure(["lasso"]), 0.1, workers).loci


def pairs(loci):
    return {(int(locus.trait), int(locus.marker.name)) for locus in loci}


def traits_with_a_locus(cohort):
    return len({locus.trait for locus in loci_of(cohort)})


def intercross(random, samples, chromosomes=8, markers=15):
    crossings = random.random((2, samples, chromosomes, markers)) < 0.05
    crossings[..., 0] = random.random((2, samples, chromosomes)) < 0.5
    counts = (crossings.cumsum(axis=3) % 2).sum(axis=0).reshape(samples, -1).T
    return counts, np.repeat(range(1, chromosomes + 1), markers)


@pytest.mark.parametrize("markers", [60, 300])
def test_scores_and_effects_are_those_of_generalised_least_squares(random, markers):
    counts = random.binomial(2, random.uniform(0.2, 0.8, (markers, 2))[:, np.arange(80) % 2])
    genotypes, covariate = standardised(counts), random.normal(size=80)
    values = 2 * (np.arange(80) % 2) + random.normal(size=80)
    cohort = matched(counts, values, covariates=[covariate])
    panel = panel_of(cohort, cohort.observed[0])
    trait = Quantitative(panel, values)
    fit = Fit(replace(trait.response, skewness=np.zeros(markers)), [3])
    assert fit.weights.min() < 0.9

    eigenvalues, axes = np.linalg.eigh(genotypes.T @ genotypes / markers)
    weights = np.r_[fit.weights[: min(markers, 79)], np.ones(80)][:80]
    whiten = axes[:, ::-1] * np.sqrt(weights)
    left = values - np.polyval(np.polyfit(covariate, values, 1), covariate)
    ranks = stats.norm.ppf((stats.rankdata(left) - 0.5) / 80)

    def regression(outcome, marker):
        design = whiten.T @ np.column_stack([genotypes[[marker, 3]].T, covariate, np.ones(80)])
        effects, (squares,), *_ = np.linalg.lstsq(design, outcome @ whiten)
        return effects[0], np.sqrt(squares / 76 * np.linalg.inv(design.T @ design)[0, 0])

    expected = [
        stats.norm.ppf(stats.t.cdf(np.divide(*regression(ranks, m)), 76)) for m in range(4, 30)
    ]
    np.testing.assert_allclose(fit.scores()[4:30], expected, atol=2e-3)
    np.testing.assert_allclose(trait.effect(fit, 7, [3]), regression(values, 7), 1e-3)


def test_expected_false_loci_match_a_simulation_and_ignore_copies(random):
    markers = standardised(intercross(random, 200)[0])
    passing = np.abs(markers @ random.normal(size=(200, 20_000))) / 200**0.5 > stats.norm.isf(5e-4)
    runs = (passing[1:] & ~passing[:-1]).sum(axis=0) + passing[0]
    expected = Multiplicity(markers).false_loci(1e-3)
    assert expected == pytest.approx(runs.mean(), rel=0.1)
    assert expected < 0.8 * 120e-3
    assert Multiplicity(markers.repeat(3, axis=0)).false_loci(1e-3) == pytest.approx(expected, 0.02)


def test_the_tail_of_a_sum_of_squares():
    assert quadratic_tail(40, np.ones(6)) == pytest.approx(stats.chi2.sf(40, 6), rel=0.02)
    exact = (3 * np.exp(-60 / 6) - np.exp(-60 / 2)) / 2  # two exponentials, of means 6 and 2
    assert quadratic_tail(60, np.array([3.0, 3, 1, 1])) == pytest.approx(exact, rel=0.1)


def test_q_values():
    np.testing.assert_allclose(q_values(np.array([0.9, 0.01, 0.3, 0.2])), [0.3, 0.01, 0.15, 0.15])


def test_rare_and_poorly_called_markers_fail():
    counts = np.zeros((5, 200), np.float32)
    counts[0, :5], counts[1, :3], counts[2, :2], counts[3:, :100] = 1, 1, 2, 2
    counts[3, 150:] = np.nan
    assert MarkerFilter.of(counts, 0.01, 0.2).passing(counts, np.arange(200)).tolist() == [0, 4]
    assert MarkerFilter.of(counts, 0, 0.3).passing(counts, np.arange(200)).tolist() == [0, 1, 3, 4]


def test_ancestry_and_families_make_no_loci(random):
    family = np.arange(150) // 15
    counts = random.binomial(2, random.beta(3, 3, (600, 10))[:, family])
    values = 2 * random.normal(size=(40, 10))[:, family] + random.normal(size=(40, 150))
    assert traits_with_a_locus(matched(counts, values)) <= 8


def test_rare_alleles_make_no_loci_of_outliers_or_few_cases(random):
    counts = random.binomial(2, 0.02, (600, 200))
    assert traits_with_a_locus(matched(counts, random.standard_cauchy((40, 200)))) <= 8
    assert traits_with_a_locus(matched(counts, random.random((30, 200)) < 0.08)) <= 6


def test_a_binary_trait_has_log_odds(random):
    counts = random.binomial(2, 0.4, (50, 1500))
    age = random.normal(size=1500)
    cases = random.logistic(size=1500) < 0.7 * counts[5] + 2 * age - 2
    best = loci_of(matched(counts, cases, covariates=[age]))[0]
    assert best.marker.name == "5"
    assert best.effect == pytest.approx(0.7, abs=0.2)
    assert abs(stats.norm.ppf(best.p_value / 2)) == pytest.approx(
        best.effect / best.standard_error, rel=0.2
    )


@pytest.mark.parametrize("markers", [240, 1000])
def test_scores_of_binary_traits_have_variance_one_beside_a_strong_covariate(random, markers):
    counts, age = random.binomial(2, 0.4, (markers, 200)), random.normal(size=200)
    cohort = matched(counts, random.logistic(size=(6, 200)) < 4 * age - 3, covariates=[age])
    with Workers(1) as workers:
        p_values = find_loci(cohort, Structure(["lasso"]), 0.1, workers).p_values
    assert stats.chi2.isf(p_values, 1).mean() == pytest.approx(1, abs=0.15)


def test_a_cross_keeps_its_loci_and_lists_each_once(random):
    counts, chromosomes = intercross(random, 120)
    causes = [7, 37, 67, 97]
    values = 0.45 * standardised(counts[causes]).sum(axis=0) + random.normal(size=(20, 120))
    loci = loci_of(matched(counts, values, chromosomes))
    found = [(locus.trait, locus.marker.chromosome) for locus in loci]
    true = {pair for pair in found if pair[1] in "1357"}
    assert len(true) >= 70 and len(found) - len(true) <= 12
    covered = [any(locus.start <= cause <= locus.end for cause in causes) for locus in loci]
    assert sum(covered) >= 0.9 * len(true)


@pytest.mark.parametrize("markers", [1, 4, 20])
def test_a_few_linked_markers_do_not_hide_their_locus(random, markers):
    alleles = haplotypes(random, markers, 400, linkage=0.98)
    counts = alleles[:, ::2] + alleles[:, 1::2]
    values = 0.5 * standardised(counts)[0] + random.normal(size=200)
    assert loci_of(matched(counts, values, [1] * markers))[0].p_value < 1e-7


def test_families_of_crosses_make_no_loci(random):
    counts, chromosomes = intercross(random, 200, chromosomes=5)
    family = np.arange(200) % 2
    counts = counts * (random.random((len(counts), 2)) < 0.7)[:, family]
    values = 3 * family + random.normal(size=(40, 200))
    assert traits_with_a_locus(matched(counts, values, chromosomes)) <= 8


@pytest.mark.parametrize(
    ("kind", "penalty"), [("modules", "graph"), ("modules", "tree"), ("curves", "temporal")]
)
def test_related_traits_lend_each_other_evidence(random, kind, penalty):
    cohort = simulate(kind, 150, 400, 10, seed=0, heritability=0.3)
    own, truth = (
        matched(cohort.genotypes, cohort.traits),
        set(zip(*cohort.effects.nonzero(), strict=True)),
    )
    structure = replace(cohort.structure([penalty]), min_correlation=0.2)
    alone, together = pairs(loci_of(own)), pairs(loci_of(own, structure))
    assert len(together & truth) >= 1.5 * len(alone & truth)
    assert len(together - truth) <= 0.15 * len(together)


def test_a_locus_is_not_lent_to_traits_that_only_share_noise(random):
    cohort = simulate("scattered", 200, 300, 8, seed=0, heritability=0.5, shared_noise=0.9)
    found = pairs(loci_of(matched(cohort.genotypes, cohort.traits), cohort.structure(["tree"])))
    truth = set(zip(*cohort.effects.nonzero(), strict=True))
    assert len(found & truth) >= 30 and len(found - truth) <= 0.15 * len(found)


@pytest.mark.parametrize("penalty", ["group", "fused"])
def test_neighbours_lend_each_other_evidence_whichever_allele_is_counted(random, penalty):
    alleles = haplotypes(random, 1000, 400, linkage=0.3)
    counts, causes = alleles[:, ::2] + alleles[:, 1::2], [100, 102, 104, 106, 108]
    values = 0.22 * standardised(counts[causes]).sum(axis=0) + random.normal(size=(15, 200))
    structure = Structure([penalty], 0.3, np.zeros(1000), np.split(np.arange(1000), 100))
    alone, together = (pairs(loci_of(matched(counts, values), s)) for s in (None, structure))
    true_alone, true = (sum(marker in causes for _, marker in found) for found in (alone, together))
    assert true >= 1.5 * true_alone and len(together) - true <= 0.2 * len(together)
    flipped = np.where(random.random((1000, 1)) < 0.5, 2 - counts, counts)
    assert pairs(loci_of(matched(flipped, values), structure)) == together
