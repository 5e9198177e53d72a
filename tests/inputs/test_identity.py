"""Runs stop on another individual's reads, and only on those."""

import pytest
from genomes import Genome

from hapwec_cli import HapwecError, assemble, haplotag

LENGTH = 60_000
POSITIONS = range(300, LENGTH, 600)
BOTH_COMMANDS = pytest.mark.parametrize(
    "command",
    [
        lambda **options: assemble("reads.bam", "calls.vcf", "out.vcf", **options),
        lambda **options: haplotag("reads.bam", "calls.vcf", read_list="out.tsv", **options),
    ],
    ids=["assemble", "haplotag"],
)


def person(seed, homozygous, ploidy=2):
    """Any genotype at each position. The calls have the homozygous ones only if asked to."""
    genome = Genome(LENGTH, [], seed, ploidy)
    for position in POSITIONS:
        share = position % 7 / 7 + 0.1
        genome.add(position, [side for side in range(ploidy) if genome.chance.random() < share])
    genome.records = [
        r for r in genome.records if "1" in r.truth and (homozygous or "0" in r.truth)
    ]
    genome.state_phase()
    return genome


def goes_on(genome, folder, command, **options):
    genome.write(folder)
    try:
        command(**options)
    except HapwecError as error:
        assert "seem to be another individual's" in str(error)
        assert not list(folder.glob("out.*"))
        return False
    return True


@BOTH_COMMANDS
@pytest.mark.parametrize(("homozygous", "ploidy"), [(True, 2), (False, 2), (True, 4)])
def test_a_mix_up_stops_the_run(folder, command, homozygous, ploidy):
    called, other = person(1, homozygous, ploidy), person(2, homozygous, ploidy)
    other.shear(10 * ploidy, 3000)
    called.reads = other.reads
    assert not goes_on(called, folder, command)
    assert goes_on(called, folder, command, identity_check=False)
    assert goes_on(other, folder, command)


@BOTH_COMMANDS
@pytest.mark.parametrize("fault", ["cluster", "lost haplotype", "one haplotype", "impure tumour"])
def test_the_right_person_goes_on(folder, command, fault):
    genome = person(1, homozygous=False)
    genome.shear(20, 3000, side=0)
    if fault == "cluster":
        genome.shear(20, 3000, side=1)
        for position in range(20_001, 23_000, 10):
            genome.add(position, [1])
            genome.records[[r.position for r in genome.records].index(position)].keys = "GT:PS"
    elif fault == "lost haplotype":
        genome.shear(20, 3000, end=LENGTH // 4, side=1)
    elif fault == "impure tumour":
        genome.shear(2, 3000, side=1)
    assert goes_on(genome, folder, command)


def test_reads_without_any_alt_are_of_the_sample_only_if_a_haplotype_has_none(folder):
    genome = Genome(LENGTH, [])
    for position in POSITIONS:
        genome.add(position, [1])
    genome.shear(20, 3000, side=0)
    genome.state_phase()
    genome.write(folder)
    with pytest.raises(HapwecError, match="contradict 100%"):
        assemble("reads.bam", "calls.vcf", "out.vcf")
    assemble("reads.bam", "calls.vcf", "out.vcf", regions="chr1")  # as a contig of false calls
    assert haplotag("reads.bam", "calls.vcf", read_list="out.tsv").haplotype_1 > 300
