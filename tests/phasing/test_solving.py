"""What the solver makes of matrices whose truth is known."""

import numpy as np
import pytest
from matrices import random_reads, switches
from scipy.sparse.csgraph import connected_components

from benchmarks.dense import dense_matrix, solve_dense
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.solve import Settings, solve


def phase(reads, quality=30, **settings):
    return solve_dense(reads, np.full(reads.shape, quality), Settings(**settings))


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_perfect_reads_give_the_exact_answer_even_where_blocks_interleave(seed, refine):
    rng = np.random.default_rng(seed)
    haplotype, reads = random_reads(rng, 400, 350, rng.integers(2, 5))
    reads = np.vstack([reads, -reads])
    shuffle = np.argsort(np.arange(400) + rng.normal(0, 8 * (seed % 3), 400))
    haplotype, reads = haplotype[shuffle], reads[:, shuffle]
    phasing = phase(reads, refine=refine)
    _, components = connected_components(np.abs(reads).T @ np.abs(reads))
    linked = np.bincount(components)[components] > 1
    assert ((phasing.reasons == Reason.PHASED) == linked).all()
    first_of = np.unique(components, return_index=True)[1][components]
    assert (phasing.blocks == first_of)[linked].all()
    assert not switches(phasing, haplotype)[1].any()


def test_one_site_linked_to_thousands_is_solved():
    haplotype = np.random.default_rng(0).choice([-1, 1], 1500)
    reads = np.diag(haplotype)[1:]
    reads[:, 0] = haplotype[0]
    later, wrong = switches(phase(reads, refine=False), haplotype)
    assert len(later) == 1499 and not wrong.any()


@pytest.mark.parametrize("seed", range(4))
def test_false_calls_are_left_out_with_their_reasons(seed):
    rng = np.random.default_rng(seed)
    haplotype, reads = random_reads(rng, 300, 900, 12, error=0.01)
    reads[:, 50], reads[:, 100] = -np.abs(reads[:, 50]), np.abs(reads[:, 100])
    reads[:, 150] *= rng.choice([-1, 1], len(reads))
    reads[:, 200] = 0
    phasing = phase(reads, 20)
    assert {site: reason for site, reason in enumerate(phasing.reasons) if reason} == {
        50: Reason.LOOKS_HOMOZYGOUS,
        100: Reason.LOOKS_HOMOZYGOUS,
        150: Reason.CONFLICTING_READS,
        200: Reason.NO_READS,
    }
    assert not switches(phasing, haplotype)[1].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_haplotype_that_has_every_alt_is_not_taken_for_a_copy(seed):
    haplotype, reads = random_reads(np.random.default_rng(seed), 400, 400, 25, error=0.03)
    assert (phase(reads * haplotype, 15).reasons == Reason.PHASED).all()


@pytest.mark.parametrize("stated", [13, 40])
def test_junction_qualities_hold_whatever_the_reads_claim(stated):
    haplotype, reads = random_reads(np.random.default_rng(1), 4000, 6000, 3, error=0.05)
    phasing = phase(reads, stated)
    later, wrong = switches(phasing, haplotype)
    qualities = phasing.junction_qualities[later].astype(int)
    assert len(later) > 2800
    for band in np.unique(qualities // 10):
        inside = qualities // 10 == band
        assert wrong[inside].sum() <= 3 * (10 ** (qualities[inside] / -10)).sum() + 1


def test_higher_thresholds_phase_less_and_err_less():
    haplotype, reads = random_reads(np.random.default_rng(2), 2000, 3000, 3, error=0.05)
    strict = phase(reads, 13, min_site_quality=15, min_junction_quality=22)
    later, wrong = switches(strict, haplotype)
    all_later, all_wrong = switches(phase(reads, 13), haplotype)
    assert 0 < len(later) < len(all_later) and wrong.sum() < all_wrong.sum()
    assert strict.junction_qualities[later].min() >= 22
    assert strict.site_qualities[strict.reasons == Reason.PHASED].min() >= 15


@pytest.mark.parametrize("seed", range(10))
def test_small_contigs_solved_together_come_out_as_they_do_alone(seed):
    rng = np.random.default_rng(seed)
    parts = [random_reads(rng, 60, 70, 4, error=0.08, holes=0.1)[1] for _ in range(3)]

    def solved(reads):
        matrix = dense_matrix(reads, np.full(reads.shape, 15))
        phasing = solve(matrix, Settings(), False)
        shown = [phasing.alleles[:, 0], phasing.site_qualities, phasing.junction_qualities]
        return np.array([phasing.reasons, *(np.array(shown) * (phasing.reasons == Reason.PHASED))])

    together = np.zeros((210, 180), int)
    for k, part in enumerate(parts):
        together[70 * k : 70 * (k + 1), 60 * k : 60 * (k + 1)] = part
    assert (solved(together) == np.hstack([solved(part) for part in parts])).all()
