"""The polyploid solver on matrices whose truth is known, and its kernels against definitions."""

import itertools

import numpy as np
import pysam
import pytest
from running import succeed

from benchmarks.dense import allele_matrix
from benchmarks.simulation.polyploid import Plan, make_set
from hapwec_cli import assemble, compare
from hapwec_cli.evidence import stretches
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.polyploid.solve import _Solver, solve_polyploid
from hapwec_cli.phasing.polyploid.start import complete_calls
from hapwec_cli.phasing.solve import Settings

NO_CALL = -1


def random_haplotypes(rng, ploidy, sites, alleles=2):
    """Each site has all its alleles."""
    haplotypes = rng.integers(alleles, size=(ploidy, sites))
    haplotypes[:alleles] = np.arange(alleles)[:, None]
    return rng.permuted(haplotypes, axis=0)


def tile_reads(rng, haplotypes, length=12, depth=8, error=0.0):
    """`depth` reads of each haplotype at each site."""
    sites, reads = haplotypes.shape[1], []
    for haplotype in haplotypes.repeat(depth, axis=0):
        for start in range(-rng.integers(length), sites, length):
            inside = (np.arange(sites) >= start) & (np.arange(sites) < start + length)
            wrong = rng.random(sites) < error
            reads.append(np.where(inside, (haplotype + wrong) % (haplotypes.max() + 1), NO_CALL))
    return np.array(reads)


def phase(reads, called, quality=20, **settings):
    return solve_polyploid(allele_matrix(reads, quality, called), Settings(**settings), True)


def exact_blocks(phasing, haplotypes):
    """The sizes of the blocks, each of which must be right."""
    numbers, sizes = np.unique(phasing.blocks[phasing.reasons == 0], return_counts=True)
    for inside in phasing.blocks == numbers[:, None]:
        assert sorted(phasing.alleles[inside].T.tolist()) == sorted(haplotypes[:, inside].tolist())
    return sizes.tolist()


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("ploidy, alleles", [(3, 2), (3, 3), (4, 2), (5, 4), (6, 3), (8, 2)])
def test_perfect_reads_give_the_exact_haplotypes(ploidy, alleles, refine):
    rng = np.random.default_rng(ploidy)
    haplotypes = random_haplotypes(rng, ploidy, 100, alleles)
    phasing = phase(tile_reads(rng, haplotypes, 20), haplotypes, refine=refine)
    assert exact_blocks(phasing, haplotypes) == [100]


@pytest.mark.parametrize("seed", range(3))
def test_wrong_calls_are_left_out_with_their_reasons_and_harm_no_neighbour(seed):
    rng = np.random.default_rng(seed)
    haplotypes = random_haplotypes(rng, 4, 120)
    haplotypes[:, 20:23] = [[0], [0], [1], [1]]
    reads, called = tile_reads(rng, haplotypes, 20, 15, error=0.02), haplotypes.copy()
    called[0, 20:23] = 1
    seen = reads != NO_CALL
    reads[seen[:, 50], 50], reads[:, 100] = 0, NO_CALL
    reads[seen[:, 80], 80] = rng.integers(2, size=seen[:, 80].sum())
    phasing = phase(reads, called)
    assert {site: reason for site, reason in enumerate(phasing.reasons) if reason} == {
        **dict.fromkeys(range(20, 23), Reason.WRONG_DOSAGE),
        50: Reason.LOOKS_HOMOZYGOUS,
        80: Reason.CONFLICTING_READS,
        100: Reason.NO_READS,
    }
    assert exact_blocks(phasing, haplotypes) == [114]


@pytest.mark.parametrize("alike, blocks", [(range(40, 44), 1), (range(30, 70), 2), (range(70), 1)])
def test_a_block_is_cut_only_where_a_pair_is_alike_for_longer_than_the_reads(alike, blocks):
    rng = np.random.default_rng(1)
    haplotypes = random_haplotypes(rng, 4, 100)
    haplotypes[:, alike] = random_haplotypes(rng, 3, len(alike))[[0, 0, 1, 2]]
    sizes = exact_blocks(phase(tile_reads(rng, haplotypes, 16), haplotypes), haplotypes)
    assert (len(sizes), sum(sizes)) == (blocks, 100)


def test_groups_of_sites_that_interleave_but_share_no_read_share_no_block():
    rng = np.random.default_rng(2)
    haplotypes = random_haplotypes(rng, 4, 60)
    reads = tile_reads(rng, haplotypes, 20)
    inner = np.isin(np.arange(60), [30, 31])
    reads = np.vstack([np.where(part, reads, NO_CALL) for part in (inner, ~inner)])
    assert max(exact_blocks(phase(reads, haplotypes), haplotypes)) == 58


def test_refinement_mends_a_switch_and_a_flip():
    rng = np.random.default_rng(3)
    haplotypes = random_haplotypes(rng, 4, 60)
    solver = _Solver(allele_matrix(tile_reads(rng, haplotypes, 24), 20, haplotypes), False)
    solver.start(solver.priors)
    for values in solver.haplotypes.sites["alleles"][:, :4], solver.haplotypes.shown:
        values[30:] = np.roll(values[30:], 1, axis=-1)
        values[10] = np.roll(values[10], 1, axis=-1)
    solver.refine()
    assert exact_blocks(solver.cut(Settings()), haplotypes) == [60]


def test_the_completion_takes_weight_from_wrong_calls():
    rng = np.random.default_rng(4)
    haplotypes = random_haplotypes(rng, 4, 64, 3)
    matrix = allele_matrix(tile_reads(rng, haplotypes, 40, 10, error=0.1), 10, haplotypes)
    origins = matrix.entries["allele"] == haplotypes[:, matrix.entries["column"]]
    votes = np.array([np.bincount(matrix.entries["row"], fits) for fits in origins])
    right = origins[votes.argmax(0)[matrix.entries["row"]], np.arange(origins.shape[1])]
    leans = complete_calls(matrix, np.full(len(right), 0.8), True)
    assert leans[right].mean() > 0.78 and leans[~right].mean() < 0.6


def test_the_odds_of_a_junction_are_those_of_the_likelihood():
    rng = np.random.default_rng(5)
    haplotypes = random_haplotypes(rng, 3, 7)
    reads = tile_reads(rng, haplotypes, 4, 8, error=0.05)
    reads[rng.random(reads.shape) < 0.2] = NO_CALL
    solver = _Solver(matrix := allele_matrix(reads, 10, haplotypes), False)
    solver.start(solver.priors)
    for _ in range(12):  # until each site's states have settled
        solver._sweep(solver.priors, move=False)

    def log_likelihood(shown):
        chances = np.full((len(matrix.rows), 3), 1 / 3)
        for entry, lean, hold in zip(
            matrix.entries, solver.leans, solver.stated.holds, strict=True
        ):
            row = chances[entry["row"]]
            row[:] = hold * row + (1 - hold) * row.mean()
            row *= 1 + lean * (2 * shown[entry["column"], entry["allele"]] - 1)
        return np.log(chances.sum(axis=1)).sum()

    shown = solver.haplotypes.shown
    for column, pair in itertools.product(range(7), itertools.combinations(range(3), 2)):
        traded = shown.copy()
        traded[column:, :, pair] = shown[column:, :, pair[::-1]]
        expected = log_likelihood(shown) - log_likelihood(traded)
        assert solver.haplotypes.junctions[column][pair] == pytest.approx(expected, abs=1e-3)


def test_higher_thresholds_phase_less_and_are_met():
    rng = np.random.default_rng(6)
    haplotypes = random_haplotypes(rng, 4, 300)
    reads = tile_reads(rng, haplotypes, 6, 5, error=0.04)
    usual = phase(reads, haplotypes, 14)
    strict = phase(reads, haplotypes, 14, min_site_quality=15, min_junction_quality=20)
    phased = strict.reasons == Reason.PHASED
    assert 0 < phased.sum() < (usual.reasons == Reason.PHASED).sum()
    assert strict.site_qualities[phased].min() >= 15
    assert strict.junction_qualities[phased].min() >= 20
    exact_blocks(strict, haplotypes)


@pytest.fixture(scope="module")
def pentaploid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pentaploid")
    make_set(folder, Plan(ploidy=5, depth=100, length=25_000, contigs=1, seed=3), compress=False)
    return folder


def test_the_command_phases_a_polyploid_with_no_flag(pentaploid, tmp_path):
    succeed(
        "assemble", pentaploid / "reads.bam", pentaploid / "variants.vcf", "-o", tmp_path / "a.vcf"
    )
    totals = compare(pentaploid / "truth.vcf", tmp_path / "a.vcf").totals
    assert totals.errors == 0 and totals.links > 200 and totals.false_heterozygotes < 10


def test_two_haplotypes_do_not_end_up_on_the_same_reads(folder):
    """Here a start that ignores the called dosages loses more than half of the sites."""
    make_set(folder, Plan(ploidy=6, depth=72, length=30_000, contigs=1, seed=8), compress=False)
    assemble("reads.bam", "variants.vcf", "a.vcf", threads=1)
    assert compare("truth.vcf", "a.vcf").totals.links > 280


def phase_sets(path):
    with pysam.VariantFile(str(path)) as records:
        calls = [record.samples[0] for record in records]
        return {(call["PS"], len(call["GT"])) for call in calls if call.phased}


def test_sites_of_two_ploidies_never_share_a_phase_set(pentaploid, tmp_path):
    lines = []
    for number, line in enumerate((pentaploid / "variants.vcf").read_text().splitlines()):
        lines += [line] if line[0] == "#" or number % 2 else [line.rsplit("\t", 1)[0] + "\t0/0/1"]
    (tmp_path / "mixed.vcf").write_text("\n".join(lines) + "\n")
    assemble(pentaploid / "reads.bam", tmp_path / "mixed.vcf", tmp_path / "a.vcf", threads=1)
    names, ploidies = zip(*phase_sets(tmp_path / "a.vcf"), strict=True)
    assert set(ploidies) == {3, 5} and len(set(names)) == len(names)


def test_a_stretch_without_gaps_is_ended_to_bound_memory(pentaploid, tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "MOST_POLYPLOID_OBSERVATIONS", 5_000)
    assemble(pentaploid / "reads.bam", pentaploid / "variants.vcf", tmp_path / "a.vcf", threads=1)
    assert len(phase_sets(tmp_path / "a.vcf")) > 1
    assert compare(pentaploid / "truth.vcf", tmp_path / "a.vcf").totals.errors == 0
