"""The kernels of refinement against the likelihood written out in full."""

from collections import defaultdict
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from matrices import random_reads
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.dense import dense_matrix
from hapwec_cli.phasing.chains import DROPPED, chain_rows
from hapwec_cli.phasing.evidence_model import stated_evidence
from hapwec_cli.phasing.forest import join_along_forest
from hapwec_cli.phasing.levels import Links, collapse, find_links, first_level
from hapwec_cli.phasing.states import (
    FIRST_LONE_SHARE,
    FIRST_PRIORS,
    LONE_SEQUENCE,
    LOWER_ALLELE_SLOPES,
    MEANS,
    SHARES,
    SLOPES,
    SitePriors,
)
from hapwec_cli.phasing.sweep import Haplotype, sweep

EVEN_ONLY = np.where(SHARES == 0, 1, 1e-200)
# Without the somatic states, whose messages are on purpose weaker than the likelihood's.
PRIORS = SitePriors(FIRST_PRIORS.states * (LOWER_ALLELE_SLOPES == np.abs(SLOPES)), EVEN_ONLY)
CLEAN_ONLY = SitePriors((np.abs(SLOPES) == 1) * np.full(PRIORS.states.shape, 0.5), EVEN_ONLY)


def problem(seed, sites=8):
    rng = np.random.default_rng(seed)
    _, reads = random_reads(rng, sites, 14, 4, error=0.1, holes=0.2)
    reads[0] = 1  # so that no column is empty
    matrix = dense_matrix(reads, np.full(reads.shape, 20))
    size = len(matrix.entries)
    leans = (2.0 * matrix.entries["allele"] - 1) * rng.uniform(0.3, 0.99, size)
    return matrix, leans, rng.uniform(0.7, 0.999, size), rng.choice([-1, 1], sites).astype(np.int8)


def log_likelihood(matrix, leans, holds, means, slopes):
    """Summed over every path of haplotypes that each row could take."""
    total = 0.0
    for row in range(len(matrix.rows)):
        at = np.flatnonzero(matrix.entries["row"] == row)
        columns = matrix.entries["column"][at]
        paths = np.array(list(product([-1, 1], repeat=len(at))))
        stays = (1 + holds[at[1:]] * paths[:, 1:] * paths[:, :-1]) / 2
        shows = (1 + leans[at] * (means[columns] + slopes[columns] * paths)) / 2
        total += np.log((stays.prod(1) * shows.prod(1)).sum() / 2)
    return total


def swept(matrix, leans, holds, signs, priors, move, blocks=None):
    blocks = np.zeros(len(signs), np.int32) if blocks is None else blocks
    haplotype = Haplotype(signs, blocks, np.zeros(len(signs)), np.ones((len(signs), 2)))
    evidence = stated_evidence(matrix)._replace(leans=leans, holds=holds)
    chains = chain_rows(matrix.entries, leans, holds, blocks)
    return sweep(matrix, evidence, chains, priors, haplotype, move)


@pytest.mark.parametrize("seed", range(8))
def test_junction_odds_are_those_of_reversing_all_to_the_right(seed):
    matrix, leans, holds, signs = problem(seed)
    blocks = np.zeros(len(signs), np.int32)
    blocks[3] = DROPPED
    beliefs = swept(matrix, leans, holds, signs, CLEAN_ONLY, False, blocks)
    slopes, means = signs * (blocks == 0), np.zeros(len(signs))
    for cut in (1, 2, 4, 5, 6, 7):
        other = slopes * np.where(np.arange(len(signs)) < cut, 1, -1)
        odds = [log_likelihood(matrix, leans, holds, means, s) for s in (slopes, other)]
        assert beliefs.junctions[cut] == pytest.approx((odds[0] - odds[1]) * 10 / np.log(10))


@pytest.mark.parametrize("seed", range(8))
def test_a_sites_posterior_is_prior_times_likelihood(seed):
    matrix, leans, holds, signs = problem(seed, sites=6)
    beliefs = swept(matrix, leans, holds, signs, PRIORS, False)
    means, slopes = np.zeros(len(signs)), signs.astype(float)
    for site in range(len(signs)):
        weights = []
        for state, prior in enumerate(PRIORS.states[0]):
            means[site], slopes[site] = MEANS[state], SLOPES[state]
            weights.append(prior * np.exp(log_likelihood(matrix, leans, holds, means, slopes)))
        posterior = np.array(weights) / sum(weights)
        assert beliefs.states[site] == pytest.approx(posterior)
        means[site], slopes[site] = posterior @ MEANS, signs[site] * posterior @ np.abs(SLOPES)
        slopes[site] *= 1e-4 if posterior[np.abs(MEANS) == 1].sum() > 0.5 else 1


@pytest.mark.parametrize("seed", range(8))
def test_at_an_uneven_site_states_and_shares_are_summed_over_each_rows_haplotype(seed):
    rng = np.random.default_rng(seed)
    depth = 45 + 100 * (seed % 2)
    reads = np.outer(np.where(np.arange(depth) < seed, 1, -1), [1, -1])
    reads[rng.random(depth) < 0.4, 1] = 0
    matrix = dense_matrix(reads, np.full(reads.shape, 20))
    leans = (2.0 * matrix.entries["allele"] - 1) * rng.uniform(0.6, 0.99, len(matrix.entries))
    signs = np.array([1, -1], np.int8)
    beliefs = swept(matrix, leans, np.full(len(leans), 0.9), signs, FIRST_PRIORS, False)
    joint = np.ones((len(SHARES), len(MEANS))) * FIRST_PRIORS.states[0]
    joint[FIRST_LONE_SHARE:] = FIRST_PRIORS.states[LONE_SEQUENCE]
    joint *= FIRST_PRIORS.shares[:, None]
    for lean, side in zip(leans[:depth], beliefs.sides[:depth], strict=True):
        joint *= sum(
            (1 + SHARES[:, None] * h) * (1 + side * h) * (1 + lean * (MEANS + SLOPES * h))
            for h in (-1, 1)
        )
    assert beliefs.states[0] == pytest.approx(joint.sum(0) / joint.sum())
    assert beliefs.shares[0] == pytest.approx(joint.sum(1) / joint.sum())


@pytest.mark.parametrize("seed", range(12))
def test_sweeps_climb_until_no_site_or_junction_would_gain(seed):
    matrix, leans, holds, signs = problem(seed)

    def height(slopes):
        return log_likelihood(matrix, leans, holds, np.zeros(len(slopes)), slopes)

    for _ in range(6):
        before = height(signs)
        swept(matrix, leans, holds, signs, CLEAN_ONLY, True)
        assert height(signs) >= before - 1e-9
    loci = np.arange(len(signs))
    for site in loci:
        for changed in (loci == site, loci >= site):
            assert height(np.where(changed, -signs, signs)) <= height(signs) + 1e-2


@pytest.mark.parametrize("seed", range(8))
def test_collapsed_links_sum_each_rows_odds(seed):
    matrix, leans, holds, signs = problem(seed)
    groups = np.random.default_rng(seed).integers(0, 4, len(signs)).astype(np.int32)
    level = collapse(first_level(matrix, leans, np.ones(len(holds))), groups, signs, 4)
    expected = defaultdict(float)
    for row in range(len(matrix.rows)):
        evidence = defaultdict(float)
        for entry, lean in zip(matrix.entries, leans, strict=True):
            if entry["row"] == row:
                evidence[groups[entry["column"]]] += np.arctanh(lean * signs[entry["column"]])
        for one, other in pairwise(evidence):
            agreement = np.tanh(evidence[one]) * np.tanh(evidence[other])
            expected[min(one, other), max(one, other)] += 20 / np.log(10) * np.arctanh(agreement)
    links = find_links(level)
    found = {(first, second): odds for first, second, odds in zip(*links, strict=True)}
    assert found == pytest.approx(dict(expected), rel=1e-3)
    assert (np.diff(np.abs(links.odds)) <= 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_forest_joins_where_the_whole_cut_has_enough_support(seed):
    rng = np.random.default_rng(seed)
    pairs = np.array([p for p in combinations(range(25), 2) if rng.random() < 0.5 ** (p[1] - p[0])])
    odds = np.sort(rng.uniform(0, 40, len(pairs)))[::-1] * rng.choice([1, 1, 1, -1], len(pairs))
    first, second = rng.permutation(pairs).T.astype(np.int32).copy()
    roots, signs = join_along_forest(Links(first, second, odds), np.full(len(odds), 15.0), 25)

    def components(links):
        graph = coo_array((np.ones(len(links)), (first[links], second[links])), (25, 25))
        return connected_components(graph, directed=False)[1]

    tree = []
    for link in np.flatnonzero(np.abs(odds) >= 15):
        tree += [link] * bool(np.ptp(components(tree)[[first[link], second[link]]]))
    support = odds * signs[first] * signs[second]
    assert (support[tree] > 0).all()
    inside = components(tree)[first] == components(tree)[second]
    joined = []
    for link in tree:
        sides = components([other for other in tree if other != link])
        joined += [link] * bool(support[inside & (sides[first] != sides[second])].sum() >= 15)
    assert ((roots[:, None] == roots) == (components(joined)[:, None] == components(joined))).all()
