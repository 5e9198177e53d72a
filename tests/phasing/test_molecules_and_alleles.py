"""Each kind of molecule and of allele, through the command."""

import random

import pytest
from running import succeed
from toy import NEXT_BASE, REFERENCE, Read, Record, call_of, rows_of, snv

import hapwec_cli
from hapwec_cli.evidence import collecting, stretches
from hapwec_cli.formats.bam import indexed

WITH_AND_WITHOUT = pytest.mark.parametrize("reference", [[], ["-r", "ref.fa"]])


def assemble(toy, folder, *options):
    toy.write(folder)
    return succeed("assemble", "reads.bam", "calls.vcf", *options).stdout


def reasons(text):
    return [call_of(row).get("UR") for row in rows_of(text)]


def lengthen(toy, length):
    toy.reference = "".join(random.Random(5).choices("ACGT", k=length))
    toy.header[1] = f"##contig=<ID=chr1,length={length}>"
    toy.haplotypes, toy.records = [list(toy.reference), list(toy.reference)], []


def add_snv(toy, position, side):
    ref = toy.reference[position - 1]
    toy.haplotypes[side][position - 1] = NEXT_BASE[ref]
    toy.records.append(Record(position, ref, NEXT_BASE[ref], truth=("1|0", "0|1")[side]))


@WITH_AND_WITHOUT
@pytest.mark.parametrize("gap", ["deletion", "insertion"])
def test_a_gap_is_found_wherever_in_its_repeat_the_aligner_put_it(toy, folder, reference, gap):
    repeat = "G" + "CA" * 9 + "TG"
    toy.reference = REFERENCE[:2499] + repeat + REFERENCE[2499 + len(repeat) :]
    for haplotype in toy.haplotypes:
        haplotype[2499 : 2499 + len(repeat)] = repeat
    alleles = ("GCA", "G") if gap == "deletion" else ("G", "GCA")
    toy.records.insert(2, Record(2500, *alleles, truth="1|0"))
    for read in toy.plain_reads()[::2]:
        left = 2516 - read.start
        if gap == "deletion":
            read.bases = read.bases[:left] + read.bases[left + 2 :]
            read.cigar = f"{left}M2D{len(read.bases) - left}M"
        else:
            read.bases = read.bases[:left] + "CA" + read.bases[left:]
            read.cigar = f"{left}M2I{len(read.bases) - left - 2}M"
    toy.check(assemble(toy, folder, *reference))


@WITH_AND_WITHOUT
def test_an_mnp_and_crowded_neighbours_are_phased(toy, folder, reference):
    alt = "".join(NEXT_BASE[base] for base in REFERENCE[4100:4103])
    toy.haplotypes[1][4100:4103] = alt
    toy.records.append(Record(4101, REFERENCE[4100:4103], alt, truth="0|1"))
    for position, side in (4104, 0), (4105, 1), (4107, 1), (4108, 0):
        add_snv(toy, position, side)
    toy.haplotypes[0][4109] = toy.haplotypes[1][4109] = NEXT_BASE[REFERENCE[4109]]
    toy.records.append(snv(4110, call="1/1:7"))
    toy.check(assemble(toy, folder, *reference))


@pytest.mark.parametrize("options", [[], ["--no-refine"]])
def test_overlapping_alt_alleles_never_share_a_haplotype(toy, folder, options):
    toy.records.insert(2, snv(2001))
    toy.records[2].alt = NEXT_BASE[toy.records[2].alt]
    (folder / "fragments.txt").write_text("1 a 1 01110 IIIII\n1 b 1 10001 IIIII\n" * 5)
    toy.write(folder)
    text = succeed("assemble", "fragments.txt", "calls.vcf", *options).stdout
    assert reasons(text) == [None, None, "overlap", None, None]


def test_rna_with_one_allele_far_commoner_is_still_phased(toy, folder):
    toy.reads = []
    for number in range(400):
        # Most reads see one site alone, and so show nothing but the imbalance.
        read = toy.read(f"r{number}", number % 12 == 0, 500, 4500 if number < 40 else 1900)
        read.bases = read.bases[:600] + read.bases[1300:]
        read.cigar = f"600M700N{len(read.bases) - 600}M"
        toy.reads.append(read)
    toy.check(assemble(toy, folder))


def test_barcodes_link_nearby_reads_only(toy, folder):
    lengthen(toy, 200_000)
    for position, side in (1001, 0), (21001, 1), (41001, 1), (150001, 0), (170001, 1):
        add_snv(toy, position, side)
    toy.records[3].block = toy.records[4].block = 1
    toy.reads = [
        toy.read(
            f"r{k}_{r.position}", k % 2, r.position - 50, r.position + 50, tags=f"BX:Z:{code}-1"
        )
        for k, code in enumerate(["AAAC", "AAGT", "CCTA", "GGTC"])
        for r in toy.records
    ]
    toy.check(assemble(toy, folder))


def test_distant_mates_are_joined_with_hic_only_and_outvote_a_trans_contact(toy, folder):
    lengthen(toy, 400_000)
    for position, side in (1001, 0), (1501, 1), (390001, 1), (390501, 1):
        add_snv(toy, position, side)
    toy.reads = [
        toy.read(f"l{k}_{at}", k % 2, at, at + 2000) for k in range(8) for at in (500, 389500)
    ]
    for k in range(6):
        toy.reads += [
            toy.read(f"p{k}", k % 2, 950, 1050, flag=65, mate=389950),
            toy.read(f"p{k}", (k + (k == 0)) % 2, 389950, 390050, flag=129, mate=950),
        ]
    toy.check(assemble(toy, folder, "--hic"))
    toy.records[2].block = toy.records[3].block = 1
    toy.check(assemble(toy, folder))


def test_a_chimera_does_not_break_a_block(toy, folder):
    left, right = toy.read("c", 0, 500, 2500), toy.read("c", 1, 2500, 4500)
    toy.plain_reads().append(Read("c", 500, "4000M", left.bases + right.bases))
    toy.check(assemble(toy, folder))


def test_each_threshold_leaves_out_what_falls_below_it(toy, folder):
    toy.reads = [toy.read(f"r{k}", k % 2, *((500, 2400), (2600, 4500))[k // 10]) for k in range(20)]
    toy.reads.append(toy.read("bridge", 0, 1900, 3100, qualities="+" * 1200))
    text = assemble(toy, folder)
    toy.check(text)
    weak = int(call_of(rows_of(text)[2])["JQ"])
    assert weak < 20 < int(call_of(rows_of(text)[1])["JQ"])
    toy.records[2].block = toy.records[3].block = 1
    toy.check(assemble(toy, folder, "--min-jq", weak + 1))
    assert all(reasons(assemble(toy, folder, "--min-pq", 39)))


def test_a_long_contig_comes_out_the_same_however_it_is_streamed(toy, folder, monkeypatch):
    rng = random.Random(3)
    lengthen(toy, 4_000_000)
    toy.reads = []
    for island in range(1000, 3_990_000, 40_000):
        for position in sorted(rng.sample(range(island, island + 3000, 20), 30)):
            add_snv(toy, position, rng.randrange(2))
        for number in range(40):
            start = island + rng.randrange(-500, 3000)
            read = toy.read(
                f"r{island}_{number}", number % 2, start, start + 600, qualities="5" * 600
            )
            read.bases = "".join(NEXT_BASE[b] if rng.random() < 0.02 else b for b in read.bases)
            toy.reads.append(read)
    toy.write(folder)
    monkeypatch.setattr(stretches, "STRETCH_SITES", 200)
    summary = hapwec_cli.assemble("reads.bam", "calls.vcf", "whole.vcf", threads=1)
    assert summary.samples["S"].phased > 2800
    monkeypatch.setattr(stretches, "_HELD_OBSERVATIONS", 300)
    monkeypatch.setattr(collecting, "_STEP_OBSERVATIONS", 100)
    monkeypatch.setattr(indexed, "_SPAN_BYTES", 5_000)
    for reads in ("reads.bam", "reads.sam"):
        hapwec_cli.assemble(reads, "calls.vcf", "pieces.vcf", threads=3)
        assert (folder / "pieces.vcf").read_bytes() == (folder / "whole.vcf").read_bytes()


def test_a_long_run_of_false_calls_looks_homozygous(toy, folder):
    toy.records = [snv(position) for position in range(1001, 4001, 100)]
    toy.haplotypes = [list(REFERENCE), list(REFERENCE)]
    text = assemble(toy, folder, "--no-identity-check")
    assert reasons(text) == ["looks_homozygous"] * 30


def test_two_blocks_never_share_a_phase_set(toy, folder):
    ref = toy.records[0].ref
    toy.records.insert(1, Record(1001, ref, ref + "TTG"))
    (folder / "fragments.txt").write_text(
        "2 a 1 0 3 0 II\n2 b 1 1 3 1 II\n2 c 2 0 4 00 III\n2 d 2 1 4 11 III\n" * 4
    )
    toy.write(folder)
    rows = rows_of(succeed("assemble", "fragments.txt", "calls.vcf").stdout)
    assert [call_of(row).get("PS") for row in rows] == ["1001", None, "1001", "3001", "3001"]


def test_a_region_on_a_contig_that_only_the_reads_have_is_empty(toy, folder):
    toy.contigs.append("decoy")
    assert rows_of(assemble(toy, folder, "--region", "decoy")) == []
