"""Samples that are no even, clean diploid: false calls, uneven haplotypes, subclones and copies."""

import numpy as np
import pytest
from matrices import random_reads, switches

from benchmarks.dense import dense_matrix
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.solve import Settings, solve

SEEDS = range(3)


def phase(reads, rng, error=0.002, clipped=None):
    """Sites lie 500 bases apart. `clipped` rows are so at both ends."""
    reads = reads * np.where(rng.random(reads.shape) < error, -1, 1)
    matrix = dense_matrix(reads, np.full(reads.shape, -10 * np.log10(error)))
    matrix.columns["locus"] *= 500
    if clipped is not None:
        seen = reads.any(1)
        in_order = clipped[seen][np.argsort(np.argmax(reads[seen] != 0, 1), kind="stable")]
        matrix.rows["clipped_start"] = matrix.rows["clipped_end"] = in_order
    return solve(matrix, Settings(), reads.shape[1] >= 100)


def assert_one_right_block(phasing, haplotype, least=1.0):
    """A false call is 0 in `haplotype`."""
    phased = phasing.reasons == Reason.PHASED
    assert not phased[haplotype == 0].any()
    assert phased[haplotype != 0].mean() >= least
    assert len(set(phasing.blocks[phased])) == 1
    assert not switches(phasing, haplotype)[1].any()


def sides(depth, share=0.5):
    return np.where(np.arange(depth) < share * depth, 1, -1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("allele", [-1, 1])
@pytest.mark.parametrize("depth", [8, 30])
@pytest.mark.parametrize("run", [5, 20, 200])
def test_a_run_of_false_calls_does_not_disturb_the_true_ones(run, depth, allele, seed):
    rng = np.random.default_rng(seed)
    haplotype = np.insert(rng.choice([-1, 1], 4), 2, np.zeros(run, int))
    reads = np.where(haplotype == 0, allele, np.outer(sides(depth), haplotype))
    assert_one_right_block(phase(reads, rng), haplotype)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sites", [2, 5])
@pytest.mark.parametrize(("depth", "share"), [(100, 0.1), (600, 0.04), (4000, 0.02), (4000, 0.2)])
def test_a_rare_haplotype_is_phased(depth, share, sites, seed):
    rng = np.random.default_rng(seed)
    haplotype = rng.choice([-1, 1], sites)
    assert_one_right_block(phase(np.outer(sides(depth, share), haplotype), rng), haplotype)


@pytest.mark.parametrize("seed", SEEDS)
def test_reads_that_cover_one_site_do_not_hide_an_uneven_pair(seed):
    rng = np.random.default_rng(seed)
    haplotype = rng.choice([-1, 1], 2)
    reads = np.outer(rng.permutation(sides(1000, 0.1)), haplotype)
    reads[100:550, 0] = reads[550:, 1] = 0
    assert_one_right_block(phase(reads, rng), haplotype)


@pytest.mark.parametrize("depth", [20, 100, 1000])
@pytest.mark.parametrize("sites", [2, 30])
def test_reads_of_one_sequence_phase_nothing(sites, depth):
    rng = np.random.default_rng(depth)
    phasing = phase(np.tile(rng.choice([-1, 1], sites), (depth, 1)), rng)
    assert (phasing.reasons != Reason.PHASED).all()
    assert np.median(phasing.reasons) == Reason.LOOKS_HOMOZYGOUS


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("calls", [1, 4, 12])
@pytest.mark.parametrize(("depth", "fraction"), [(60, 0.4), (60, 0.7), (500, 0.1)])
def test_a_subclones_calls_are_phased_onto_its_haplotype(depth, fraction, calls, seed):
    rng = np.random.default_rng(seed)
    somatic = rng.permutation(np.arange(6 + calls) < calls)
    haplotype = np.where(somatic, 1, rng.choice([-1, 1], len(somatic)))
    reads = np.outer(sides(depth), haplotype)
    reads[round(fraction * depth / 2) :, somatic] = -1
    assert_one_right_block(phase(reads, rng), haplotype)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_subclones_of_one_haplotype_are_not_put_in_trans(seed):
    rng = np.random.default_rng(seed)
    haplotype = np.r_[1, 1, rng.choice([-1, 1], 2)]
    reads = np.outer(sides(200), haplotype)
    reads[30:, 0] = reads[:70, 1] = -1
    assert_one_right_block(phase(reads, rng), haplotype)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_subclone_does_not_stand_in_for_a_lost_haplotype(seed):
    rng = np.random.default_rng(seed)
    haplotype, reads = random_reads(rng, 300, 700, 15)
    first = reads @ haplotype > 0
    somatic = np.isin(np.arange(300), range(140, 160, 2))
    subclone = first & (rng.random(len(reads)) < 0.35)
    reads[:, somatic] = np.abs(reads[:, somatic]) * np.where(subclone, 1, -1)[:, None]
    haplotype[somatic] = 1
    phasing = phase(reads[first | ~reads[:, 135:165].any(1)], rng)
    assert not switches(phasing, haplotype)[1].any()
    assert (phasing.reasons == Reason.PHASED).mean() > 0.85


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", ["clipped", "shared flanks", "tandem"])
@pytest.mark.parametrize("private_share", [0.6, 0.95])
def test_a_third_copy_is_set_aside(private_share, layout, seed):
    rng = np.random.default_rng(seed)
    inside = (np.arange(700) >= 200) & (np.arange(700) < 200 + 14 / (1 - private_share))
    false = inside & (rng.random(700) < private_share)
    bases = np.cumsum(np.where(inside, 1 - private_share, 1))  # a true site in each unit
    haplotype = rng.choice([-1, 1], 700) * ~false

    def reads_of(sequence):
        starts = np.arange(-15, bases[-1], 1.7)[:, None] + rng.random()
        return sequence * ((starts <= bases) & (bases < starts + 15))

    ours = [reads_of(np.where(false, -1, side * haplotype)) for side in (1, -1)]
    if layout == "tandem":  # its haplotype's reads of the first copy run into the second
        ours[0][np.ix_(ours[0][:, inside].any(1), ~inside & (np.arange(700) > 200))] = 0
    near = np.abs(bases - bases[inside].mean()) < 20
    beyond = {
        "clipped": 0,
        "shared flanks": -1 * near,
        "tandem": haplotype * near * (np.arange(700) > 200),
    }
    copy = reads_of(np.where(inside, np.where(false, 1, -1), beyond[layout]))
    reads = np.vstack([*ours, copy])
    clipped = (np.arange(len(reads)) >= len(reads) - len(copy)) & (layout == "clipped")
    phasing = phase(reads, rng, 0.01, clipped)
    assert_one_right_block(phasing, haplotype, least=0.99)
    assert (phasing.reasons[false] == Reason.THIRD_COPY).mean() > 0.6


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("extra", [(2, 2), (3, 0)])
def test_depth_alone_unphases_nothing(extra, seed):
    rng = np.random.default_rng(seed)
    haplotype, reads = random_reads(rng, 300, 1800, 4)
    target = reads[reads[:, 100:130].any(1)]
    first = target @ haplotype > 0
    reads = np.vstack([reads, *[target[first]] * extra[0], *[target[~first]] * extra[1]])
    assert_one_right_block(phase(reads, rng), haplotype)


def test_molecules_that_mix_both_haplotypes_do_little_harm():
    rng = np.random.default_rng(0)
    haplotype, reads = random_reads(rng, 3000, 900, 15)
    mixed = rng.random(len(reads)) < 0.15
    reads[mixed] *= rng.choice([-1, 1], reads[mixed].shape, p=[0.3, 0.7])
    later, wrong = switches(phase(reads, rng), haplotype)
    assert len(later) > 2910 and wrong.sum() <= 7


@pytest.mark.parametrize("seed", SEEDS)
def test_a_haplotype_whose_reads_are_all_clipped_is_no_copy(seed):
    rng = np.random.default_rng(seed)
    haplotype, reads = random_reads(rng, 300, 600, 15)
    phasing = phase(reads, rng, clipped=reads @ haplotype > 0)
    assert_one_right_block(phasing, haplotype)
