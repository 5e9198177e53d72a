"""The kernels of the sources beyond reads, each against its literal definition."""

from itertools import product

import numpy as np
import pytest

from hapwec_cli.evidence.genetics.markov import posterior
from hapwec_cli.evidence.panel.copying import (
    HOMOZYGOUS,
    NEW_UNIT,
    STEP,
    most_copied,
    reversal_chances,
)
from hapwec_cli.evidence.rows import Rows, with_rows
from hapwec_cli.evidence.scaffold.error_rates import learn_errors
from hapwec_cli.model.matrix import COLUMN, ENTRY, NO_ENTRY, PANEL, RELATIVE, ROW, ReadMatrix
from hapwec_cli.phasing.levels import Level, collapse, find_links


@pytest.mark.parametrize("seed", range(5))
def test_the_posterior_is_the_sum_over_all_paths(seed):
    random = np.random.default_rng(seed)
    likelihoods, redraws, prior = random.random((5, 3)), random.random(5), random.dirichlet([1] * 3)
    expected = np.zeros((5, 3))
    for path in product(range(3), repeat=5):
        chance = prior[path[0]] * likelihoods[range(5), path].prod()
        for step in range(1, 5):
            stays = path[step] == path[step - 1]
            chance *= (1 - redraws[step]) * stays + redraws[step] * prior[path[step]]
        expected[range(5), path] += chance
    assert np.allclose(posterior(likelihoods, redraws, prior), expected / expected[0].sum())


def copying_likelihood(alleles, steps, carriers):
    message = np.full(carriers.shape[1], 1 / carriers.shape[1])
    for allele, step in zip(alleles, steps, strict=True):
        message = (1 - step["jump"]) * message + step["jump"] * message.mean()
        message = message * np.where(carriers[step["row"]] == allele, 1, step["mismatch"][allele])
    return message.sum()


def random_steps(random, count):
    steps = np.zeros(count, STEP)
    steps["row"], steps["allele"] = random.permutation(count), random.integers(2, size=count)
    steps["jump"] = random.uniform(0.01, 0.3, count)
    steps["mismatch"] = random.uniform(0.1, 0.4, (count, 2))
    return steps


@pytest.mark.parametrize("seed", range(20))
def test_the_beams_give_the_chances_over_all_phasings_when_units_interleave(seed):
    random = np.random.default_rng(seed)
    steps, carriers = random_steps(random, 14), random.integers(2, size=(14, 7), dtype=np.uint8)
    heterozygous = np.sort(random.choice(14, 10, replace=False))
    units = random.integers(4, size=10)
    lags = [
        next((lag for lag in range(1, site + 1) if units[site - lag] == units[site]), NEW_UNIT)
        for site in range(10)
    ]
    steps["lag"] = HOMOZYGOUS
    steps["lag"][heterozygous] = lags
    turns, weights = np.array(list(product((0, 1), repeat=4)))[:, units], []
    for turned in turns:
        first, second = steps["allele"].astype(int), steps["allele"].astype(int)
        first[heterozygous] ^= turned
        second[heterozygous] ^= 1 - turned
        weights.append(np.prod([copying_likelihood(h, steps, carriers) for h in (first, second)]))
    chances = reversal_chances(steps, carriers)
    for site in np.flatnonzero(np.array(lags) == NEW_UNIT)[1:]:
        expected = np.average(turns[:, site - 1 :: -1] != turns[:, [site]], 0, weights)
        assert np.allclose(chances[site, :site], expected, atol=1e-4)


def test_merged_and_narrowed_beams_still_find_a_phase_that_the_panel_has():
    random = np.random.default_rng(1)
    steps, carriers = random_steps(random, 300), random.integers(2, size=(300, 12), dtype=np.uint8)
    steps["jump"], steps["mismatch"] = 0.01, 0.01
    carriers[:, 9] = 1 - carriers[:, 2]
    turned = carriers[steps["row"], 2] != steps["allele"]
    assert (reversal_chances(steps, carriers)[1:, 0].round() == np.diff(turned)).all()
    steps["allele"], steps["lag"][1:] = carriers[steps["row"], 2], 1
    assert most_copied(steps, carriers, 2).tolist() == [2, 9]


def chains_of(matrix):
    """Each row's source and (column, allele) pairs, found by following `previous`."""
    entries, chains = matrix.entries, []
    for index in set(range(len(entries))) - set(entries["previous"]):
        row, chain = entries[index]["row"], []
        while index != NO_ENTRY:
            assert entries[index]["row"] == row
            chain.insert(0, (entries[index]["column"], entries[index]["allele"]))
            index = entries[index]["previous"]
        chains.append((matrix.rows[row]["source"], chain))
    return sorted(chains)


@pytest.mark.parametrize("seed", range(5))
def test_added_rows_keep_every_chain(seed):
    random, expected = np.random.default_rng(seed), []
    matrix = ReadMatrix(
        np.zeros(9, COLUMN), np.zeros(0, ROW), np.zeros(0, ENTRY), np.zeros(10, int)
    )
    for _ in range(3):
        added = []
        for source in RELATIVE, PANEL:
            columns = np.sort([random.choice(9, 3, replace=False) for _ in range(2)])
            alleles = random.integers(2, size=(2, 3))
            starts = np.arange(6) % 3 == 0
            added.append(
                Rows(source, columns.ravel(), alleles.ravel() * 40 - 20, np.zeros(6), starts)
            )
            expected += [(source, list(map(tuple, row))) for row in np.dstack([columns, alleles])]
        matrix = with_rows(matrix, added)
    assert chains_of(matrix) == sorted(expected)
    columns = np.repeat(range(9), np.diff(matrix.column_starts))
    assert matrix.entries["column"].tolist() == columns.tolist()


def test_a_long_row_that_switches_late_in_a_group_still_links_both_its_neighbours():
    leans = np.array([0.999] * 12 + [-0.999] * 5)
    row = Level(np.array([0, 17]), np.arange(17, dtype=np.int32), leans, np.full(17, 0.99), 17)
    groups = np.array([0] * 2 + [1] * 13 + [2] * 2, np.int32)
    links = find_links(collapse(row, groups, np.ones(17, np.int8), 3))
    assert len(links.odds) == 2 and (links.odds > 20).all()


@pytest.mark.parametrize(("flip", "per_step", "per_base"), [(0.02, 2e-4, 0), (1e-3, 3e-3, 6e-6)])
def test_a_scaffolds_flips_and_switches_are_told_apart(flip, per_step, per_base):
    random = np.random.default_rng(1)
    distances = random.exponential(1500, 60_000).astype(int)
    switches = per_step + per_base * distances
    turned = np.cumsum(random.random(len(distances)) < switches) % 2
    turned ^= random.random(len(distances)) < flip
    learned = learn_errors(np.cumsum(distances), np.arange(len(distances)) // 8, turned)
    assert learned.flip == pytest.approx(flip, abs=1.5e-3, rel=0.25)
    for chosen in distances < 500, distances > 5000:
        expected = pytest.approx(switches[chosen].mean(), abs=1.5e-3, rel=0.3)
        assert learned.switches[chosen].mean() == expected
