"""Which parts of a molecule get which tags, at any ploidy and from any kind of call."""

from dataclasses import replace

import pysam
import pytest
from genomes import Genome
from running import succeed
from toy import Read, Record

from hapwec_cli import haplotag
from hapwec_cli.formats.vcf.reader import Vcf

UNTAGGED = (None, None)


def tag(genome, folder, **options):
    """The HP and PS of each name's records, in the order of the file."""
    genome.write(folder)
    haplotag("reads.bam", "calls.vcf", "out.bam", **options)
    found = {}
    with pysam.AlignmentFile("out.bam") as file:
        for read in file:
            tags = dict(read.get_tags())
            found.setdefault(read.query_name, []).append((tags.get("HP"), tags.get("PS")))
    return found


@pytest.fixture
def two_blocks():
    genome = Genome(90_000, [1000, 1400, 3000, 3600, 4000, 80_000, 81_000])
    genome.state_phase(lambda record: 1 + (record.position > 3500))
    return genome


def test_a_part_gets_only_the_tags_of_a_block_that_it_touches(two_blocks, folder):
    two_blocks.split_read("in both", (0, 900, 1500), (1, 3900, 4100))
    two_blocks.split_read("silent in its own", (0, 900, 1500), (0, 2000, 2500))
    two_blocks.split_read("silent in another", (0, 900, 1500), (0, 5000, 6000))
    two_blocks.split_read("silent in none", (0, 900, 1500), (0, 100, 700))
    two_blocks.reads = [replace(r, name=r.name.replace(" ", "_")) for r in two_blocks.reads]
    assert tag(two_blocks, folder) == {
        "in_both": [(1, 1), (2, 2)],
        "silent_in_its_own": [(1, 1), (1, 1)],
        "silent_in_another": [(1, 1), UNTAGGED],
        "silent_in_none": [UNTAGGED, (1, 1)],
    }


def test_a_mate_follows_the_other_unless_it_lies_in_another_block(two_blocks, folder):
    for name, start in ("beside", 3200), ("both", 3550), ("another", 3700), ("far", 60_000):
        two_blocks.pair(name, (1, 2950, 3050), (1, start, start + 100))
    two_blocks.pair("contact", (0, 3950, 4050), (0, 70_000, 70_100))
    two_blocks.pair("stale", (1, 2950, 3050), (1, 3200, 3300))
    two_blocks.reads[-1].mate -= 30
    assert tag(two_blocks, folder) == {
        "beside": [(2, 1), (2, 1)],
        "both": [(2, 1), (2, 2)],
        "another": [(2, 1), UNTAGGED],
        "far": [(2, 1), UNTAGGED],
        "contact": [(1, 2), (1, 2)],
        "stale": [(2, 1), (2, 1)],
    }


def test_a_part_of_a_chimera_keeps_its_own_haplotype_but_one_error_is_outvoted(folder):
    genome = Genome(9000, [1000, 1100, 1200, 1300, 6000, 6100, 6200])
    genome.state_phase()
    genome.split_read("chimera", (0, 900, 1400), (1, 5900, 6300))
    genome.split_read("error", (0, 900, 1400), (1, 5900, 6050))
    genome.reads[-1].qualities = "+" * 150
    assert tag(genome, folder) == {"chimera": [(1, 1), (2, 1)], "error": [(1, 1), (1, 1)]}


@pytest.mark.parametrize("barcodes", ["umi", "linked", "ignored"])
def test_only_the_barcode_of_a_long_molecule_tags_other_reads(folder, barcodes):
    genome = Genome(20_000, range(500, 20_000, 700))
    genome.state_phase()
    for side in 0, 1:
        first = side * 200 * (barcodes != "umi") + 1
        genome.shear(
            15, 150, side=side, tags=lambda n=first: f"BX:Z:{n + genome.chance.randrange(200)}_1"
        )
    sides = {read.name: 1 + (2 * k >= len(genome.reads)) for k, read in enumerate(genome.reads)}
    found = tag(genome, folder, ignore_barcodes=barcodes == "ignored")
    tagged = {name: own[0][0] for name, own in found.items() if own[0] != UNTAGGED}
    assert all(sides[name] == haplotype for name, haplotype in tagged.items())
    assert len(tagged) / len(found) == pytest.approx(
        0.85 if barcodes == "linked" else 0.21, abs=0.1
    )


@pytest.mark.parametrize(
    ("top", "bottom"),
    [
        ("XR:Z:GA XG:Z:CT", "XG:Z:GA XR:Z:CT"),
        ("YD:Z:f", "YD:Z:r"),
        ("YD:A:f", "YD:A:r"),
        ("ZS:Z:+-", "ZS:Z:--"),
        ("XB:A:C", "XB:A:G"),
        ("XO:Z:+FW", "XO:Z:-FW"),
        ("YZ:A:+", "YZ:A:-"),
        ("CV:A:T", "CV:A:A"),
    ],
)
def test_converted_reads_say_nothing_where_conversion_mimics_an_allele(folder, top, bottom):
    genome, expected = Genome(4000, []), {}
    for number, (ref, alt) in enumerate(["CT", "GA", "TC", "CA", "GT"]):
        at = genome.reference.index(ref, 500 + 600 * number)
        genome.haplotypes[1][at] = alt
        genome.records.append(Record(at + 1, ref, alt, truth="0|1"))
        for tags, change in (top, "CT"), (bottom, "GA"):
            for side in 0, 1:
                read = genome.read(f"{ref}{alt}_{change}_{side}", side, at - 50, at + 50, tags=tags)
                genome.reads.append(replace(read, bases=read.bases.replace(*change)))
                expected[read.name] = [UNTAGGED if {ref, alt} == set(change) else (side + 1, 1)]
    genome.state_phase()
    assert tag(genome, folder) == expected


def test_qualities_that_are_all_zero_are_none(folder):
    genome = Genome(3000, [1000])
    genome.state_phase()
    genome.reads = [genome.read(f"r{k}", k % 2, 500, 1500, qualities="!" * 1000) for k in range(4)]
    genome.reads.append(genome.read("poor", 0, 500, 1500, qualities="!" * 999 + "I"))
    expected = {f"r{k}": [(1 + k % 2, 1)] for k in range(4)}
    assert tag(genome, folder, min_quality=15) == expected | {"poor": [UNTAGGED]}


@pytest.mark.parametrize("ploidy", [3, 4, 8])
def test_a_read_of_a_polyploid_is_tagged_if_it_fits_one_haplotype_alone(folder, ploidy):
    genome = Genome(9000, range(200, 9000, 150), ploidy, ploidy)
    genome.state_phase()
    expected = {}
    for number in range(200):
        side, start = genome.side(), 100 + 150 * genome.chance.randrange(50)
        span = slice(start, start + 150 * genome.chance.randint(1, 6))
        genome.reads.append(genome.read(f"r{number}", side, span.start, span.stop))
        alike = [other[span] for other in genome.haplotypes].count(genome.haplotypes[side][span])
        expected[f"r{number}"] = [(side + 1, 1) if alike == 1 else UNTAGGED]
    assert tag(genome, folder) == expected
    counts = haplotag("reads.bam", "calls.vcf", read_list="list.tsv", split="part")
    listed = [line.split("\t")[1] for line in (folder / "list.tsv").read_text().splitlines()]
    for haplotype, count in enumerate(counts.by_haplotype, 1):
        in_part = int(pysam.view("-c", f"part.h{haplotype}.bam"))
        assert 0 < count == in_part == listed.count(f"H{haplotype}")
    assert len(counts.by_haplotype) == ploidy


def test_a_structural_variant_of_another_file_tags_the_reads_that_show_it(folder):
    genome = Genome(9000, [500, 8500])
    genome.state_phase()
    small = genome.records
    info = "SVTYPE=DEL;SVLEN=-600;END=4600"
    genome.records = [Record(4000, "N", "<DEL>", "0|1:1", keys="GT:PS", info=info)]
    genome.write(folder)
    (folder / "calls.vcf").rename(folder / "sv.vcf")
    bases = genome.reference[2500:4000] + genome.reference[4600:6000]
    genome.records, genome.reads = small, [genome.read("whole", 0, 2500, 6000)]
    genome.reads.append(Read("deleted", 2500, "1500M600D1400M", bases))
    assert tag(genome, folder) == {"whole": [UNTAGGED], "deleted": [UNTAGGED]}
    assert tag(genome, folder, also="sv.vcf") == {"whole": [(1, 1)], "deleted": [(2, 1)]}
    once = pysam.view("out.bam").splitlines()[0]
    (folder / "again.vcf").write_text((folder / "sv.vcf").read_text().replace("4000", "4003"))
    succeed(
        "haplotag",
        "reads.bam",
        "calls.vcf",
        "--also",
        "sv.vcf",
        "--also",
        "again.vcf",
        "-o",
        "out.bam",
    )
    assert pysam.view("out.bam").splitlines()[0] == once  # with the same PC


def test_the_calls_are_read_as_often_for_many_samples_as_for_one(folder, monkeypatch):
    passes, batches = [], Vcf.batches
    monkeypatch.setattr(Vcf, "batches", lambda vcf: passes.append(count) or batches(vcf))
    for count in 1, 6:
        genome = Genome(3000, [1000, 2000])
        genome.state_phase()
        genome.samples = [f"S{k}" for k in range(count)]
        genome.read_groups = [f"@RG\tID:{name}\tSM:{name}" for name in genome.samples]
        for record in genome.records:
            record.call = "\t".join(f"{record.truth}:{k + 1}" for k in range(count))
        genome.reads = [genome.read(s, 0, 500, 2500, tags=f"RG:Z:{s}") for s in genome.samples]
        assert tag(genome, folder) == {f"S{k}": [(1, k + 1)] for k in range(count)}
    assert passes.count(1) == passes.count(6)
