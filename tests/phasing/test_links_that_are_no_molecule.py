"""Chimeras, barcodes and other reads that look joined, or apart, and are not."""

import uuid
from dataclasses import replace

import numpy as np
import pytest
from genomes import Genome
from running import succeed
from toy import Read, call_of, rows_of

from hapwec_cli import assemble
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.molecules.agreement import agreement
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import DNA, RNA
from hapwec_cli.model.observations import OBSERVATION, SECOND_READ, SPLICED

SEEDS = pytest.mark.parametrize("seed", range(2))


def amplicons(seed, depth, spacing=6000, count=4, ragged=0):
    spans = [(1000 + spacing * k, 1600 + spacing * k) for k in range(count)]
    sites = [start + offset for start, _ in spans for offset in (150, 300, 450)]
    genome = Genome(spans[-1][1] + 1000, sites, seed)
    for start, end in spans:
        for number in range(depth):
            left, right = (genome.chance.randint(0, ragged) for _ in "lr")
            name = f"a{start}_{number}"
            genome.reads.append(genome.read(name, genome.side(), start + left, end - right))
    return genome, spans


@SEEDS
@pytest.mark.parametrize(
    ("depth", "share", "ragged"), [(300, 0.02, 0), (40, 0.1, 20), (300, 0.3, 60)]
)
def test_ligated_amplicons_stay_apart(folder, seed, depth, share, ragged):
    genome, spans = amplicons(seed, depth, ragged=ragged)
    for number in range(int(share * depth * len(spans) / 2)):
        parts = [(genome.side(), *span) for span in genome.chance.sample(spans, 2)]
        genome.split_read(f"c{number}", *parts)
    assert genome.block_sizes(folder) == [3] * 4


@pytest.mark.parametrize("spacing", [500, 600])
def test_four_reads_through_neighbouring_amplicons_are_chimeras_and_thirty_are_not(folder, spacing):
    genome, ((start, _), (_, end)) = amplicons(0, 300, spacing, 2)
    genome.records = [r for r in genome.records if not start + spacing <= r.position <= start + 600]
    sizes = []
    for count in 4, 26:
        genome.reads += [genome.read(f"b{count}_{k}", k % 2, start, end) for k in range(count)]
        sizes.append(genome.block_sizes(folder))
    assert sizes == [[3, 3], [6]]


def test_two_reads_of_a_whole_genome_do_join_amplicons(folder):
    genome, _ = amplicons(0, 300, count=2)
    genome.reads += [genome.read(f"w{k}", k, 300 * k, 8000 + 300 * k) for k in range(2)]
    assert genome.block_sizes(folder) == [6]


@pytest.mark.parametrize(("depth", "blocks"), [(30, [4]), (400, [2, 2])])
def test_a_few_far_mates_join_a_genome_but_not_the_targets_of_a_panel(folder, depth, blocks):
    genome = Genome(12_000, [1000, 1060, 9000, 9060])
    for site in 1000, 9000:
        genome.shear(depth, 150, site - 100, site + 160)
    for k in range(3):
        genome.pair(f"p{k}", (k % 2, 930 + 20 * k, 1080 + 20 * k), (k % 2, 8950, 9100))
    assert genome.block_sizes(folder) == blocks


def test_split_reads_join_deep_targets_across_a_deletion(folder):
    genome = Genome(12_000, [1000, 1060, 9000, 9060])
    for site in 1000, 9000:
        genome.shear(200, 150, site - 100, site + 160)
    for k in range(25):
        genome.split_read(f"d{k}", (0, 900 + 3 * k, 1100), (0, 8950, 9070 + 3 * k))
    assert genome.block_sizes(folder) == [4]


def test_chimeras_in_a_fragment_file(folder):
    genome = Genome(12_000, [1000, 1060, 9000, 9060])
    sides = ["".join(record.truth[2 * side] for record in genome.records) for side in (0, 1)]
    lines = [f"1 r {at + 1} {side[at : at + 2]} II" for at in (0, 2) for side in sides] * 150
    (folder / "fragments").write_text("\n".join(lines + [f"1 c 1 {sides[0]} IIII"] * 3) + "\n")
    assert genome.block_sizes(folder, "fragments") == [2, 2]


def close_pairs(seed):
    return Genome(30_000, [at + gap for at in range(500, 29_000, 900) for gap in (0, 40)], seed)


@SEEDS
@pytest.mark.parametrize(("length", "depth", "copies"), [(4, 6, 1), (6, 20, 1), (8, 30, 2)])
def test_reads_that_share_a_umi_by_chance_are_not_joined(folder, seed, length, depth, copies):
    genome = close_pairs(seed)
    genome.shear(
        depth, 150, tags=lambda: "BX:Z:" + "".join(genome.chance.choices("ACGT", k=length))
    )
    genome.reads = [replace(r, name=f"{r.name}_{k}") for r in genome.reads for k in range(copies)]
    assert set(genome.block_sizes(folder)) == {2}


def linked_reads(seed, molecules, reads_each, tag="BX:Z:{}_7_9".format):
    genome = close_pairs(seed)
    for molecule in range(molecules):
        side = genome.side()
        for record in genome.chance.sample(genome.records[::2], reads_each):
            name, at = (
                f"m{molecule}_{record.position}",
                record.position - genome.chance.randint(9, 90),
            )
            genome.reads.append(genome.read(name, side, at, at + 150, tags=tag(molecule + 1)))
    return genome


@SEEDS
@pytest.mark.parametrize(("molecules", "reads_each"), [(100, 6), (150, 2)])
def test_the_barcodes_of_long_molecules_join_their_reads(folder, seed, molecules, reads_each):
    assert max(linked_reads(seed, molecules, reads_each).block_sizes(folder)) >= 60


def test_the_reads_and_not_the_spelling_decide_what_a_barcode_is(folder):
    assert linked_reads(0, 100, 6, lambda number: f"BX:Z:{bases(number)}").block_sizes(folder) == [
        64
    ]
    genome = close_pairs(0)
    genome.shear(20, 150, tags=lambda: f"BX:Z:{bases(genome.chance.randrange(200))}ACGTACGT-1")
    assert set(genome.block_sizes(folder)) == {2}


def test_each_contig_decides_its_barcodes_alone(folder):
    genome, other = linked_reads(0, 100, 6), close_pairs(1)
    other.shear(20, 150, tags=lambda: f"BX:Z:{other.chance.randrange(1, 500)}_7_9")
    genome.contigs.append("chr2")
    genome.header.insert(2, genome.header[1].replace("chr1", "chr2"))
    genome.records += [replace(record, contig="chr2") for record in other.records]
    genome.reads += [replace(read, contig="chr2") for read in other.reads]
    genome.write(folder)
    assemble("reads.bam", "calls.vcf", "whole.vcf", threads=3)
    for contig in genome.contigs:
        assemble("reads.sam", "calls.vcf", f"{contig}.vcf", regions=contig, threads=1)
    whole, one, two = (
        rows_of((folder / f"{n}.vcf").read_text()) for n in ("whole", "chr1", "chr2")
    )
    assert whole == one + two
    assert [len({call_of(row)["PS"] for row in rows}) for rows in (one, two)] == [1, 32]


def test_barcodes_can_be_ignored(folder):
    linked_reads(0, 100, 6).write(folder)
    rows = rows_of(succeed("assemble", "reads.bam", "calls.vcf", "--ignore-barcodes").stdout)
    assert len({call_of(row)["PS"] for row in rows}) == 32


def bases(number):
    return "".join("ACGT"[number >> 2 * digit & 3] for digit in range(8))


@pytest.mark.parametrize(
    ("tag", "valid"),
    [
        (lambda number: f"BX:Z:{bases(number)}ACGT-1", True),
        (lambda number: f"BX:Z:{bases(number)}ACNT-1", False),
        (lambda number: f"BX:Z:LANE{number}", True),
        ("BX:Z:A{}C10B07D30".format, True),
        ("BX:Z:A{}C00B07D30".format, False),
        ("BX:Z:{}_20_0".format, False),
        ("VX:i:1 BX:Z:{}_1_1".format, True),
        ("VX:i:0 BX:Z:{}_1_1".format, False),
    ],
)
def test_only_a_barcode_that_was_read_whole_joins_reads(folder, tag, valid):
    assert len(linked_reads(0, 100, 6, tag).block_sizes(folder)) == (1 if valid else 32)


@pytest.mark.parametrize(("barcode", "blocks"), [("{}_4_4", [4]), ("{}_0_0", [2, 2])])
def test_the_barcodes_of_a_fragment_file(folder, barcode, blocks):
    genome = Genome(12_000, [1000, 1060, 9000, 9060])
    lines = [
        f"1 r 2 {barcode.format(k + 1)} -1 {at + 1} "
        + "".join(record.truth[k % 2 * 2] for record in genome.records[at : at + 2])
        + " II\n"
        for k in range(8)
        for at in (0, 2)
    ]
    (folder / "fragments").write_text("".join(lines))
    assert genome.block_sizes(folder, "fragments") == blocks


def test_the_parents_of_a_duplex_read_do_not_outvote_other_molecules(folder):
    genome = Genome(3000, [1000, 2000])
    genome.reads = [genome.read(f"r{k}", k % 2, 500, 2500, tags="dx:i:0") for k in range(6)]
    left, right = genome.read("", 0, 500, 1500), genome.read("", 1, 1500, 2500)
    wrong = Read("", 500, "2000M", left.bases + right.bases)
    genome.reads += [replace(wrong, name=f"p{k}", tags="dx:i:-1") for k in range(20)]
    assert genome.block_sizes(folder) == [2]


def test_mates_are_one_molecule_with_a_stale_pnext_but_not_by_name_alone(folder):
    genome = Genome(6000, [1080, 1420, 4080, 4420])
    for k in range(10):
        genome.pair(f"p{k}", (k % 2, 1000, 1150), (k % 2, 1350, 1500))
        genome.reads[-2:] = [replace(read, mate=read.mate - 25) for read in genome.reads[-2:]]
        genome.reads[-1].mate -= 20
        genome.pair(f"p{k}", (k // 5, 4000, 4150), (k // 5, 4350, 4500))
    assert genome.block_sizes(folder) == [2, 2]


@pytest.mark.parametrize("written", ["split", "with MI", "by name"])
def test_the_parts_of_a_pore_c_read_are_contacts(folder, written):
    genome = Genome(400_000, [1000, 1100, 390_000, 390_100])
    for k in range(10):
        parts = [(k % 2, at - 100 - k, at + 200) for at in (1000, 390_000)]
        if written == "split":
            genome.split_read(f"r{k}", *parts)
        elif written == "with MI":
            genome.reads += [genome.read(f"r{k}{p[1]}", *p, tags=f"MI:Z:r{k}") for p in parts]
        else:
            genome.reads += [genome.read(f"{uuid.UUID(int=k)}:{p[1]}:9", *p) for p in parts]
    assert genome.block_sizes(folder, hic=True) == [4]
    assert genome.block_sizes(folder) == [2, 2]


def test_all_reads_of_a_library_with_spliced_ones_are_rna():
    seen = np.zeros(80, OBSERVATION)
    seen["molecule"], seen["site"], seen["library"] = (
        np.arange(80),
        np.arange(80) // 40,
        [1, 2] * 40,
    )
    seen["flags"][0] = SPLICED
    sources = build_matrix(seen, np.arange(2), locus_at(np.arange(2), 5)).rows["source"]
    assert sources.tolist() == [RNA, DNA] * 20 + [DNA] * 40


def test_parts_that_overlap_on_the_reference_are_rows_of_their_own_but_mates_are_one():
    seen = np.zeros(4, OBSERVATION)
    seen["site"], seen["start"], seen["end"] = [0, 0, 1, 1], [0, 300] * 2, [900, 1200] * 2
    assert (
        build_matrix(seen, np.arange(2), np.array([400, 500])).entries["row"].tolist() == [0, 1] * 2
    )
    seen["flags"] = [0, SECOND_READ] * 2
    assert build_matrix(seen, np.arange(2), np.array([400, 500])).entries["row"].tolist() == [0, 0]


def test_agreement_is_the_odds_of_an_urn_against_chance():
    rng = np.random.default_rng(1)
    seen = np.zeros(120, OBSERVATION)
    seen["site"], seen["allele"] = np.arange(120) // 30, rng.integers(0, 3, 120)
    earlier, later = rng.integers(0, 60, 50), rng.integers(60, 120, 50)
    urns, expected = {}, []
    for one, other in zip(seen[earlier], seen[later], strict=True):
        urn = urns.setdefault((one["site"], other["site"], one["allele"]), [])
        chance = np.mean(seen["allele"][seen["site"] == other["site"]] == other["allele"])
        expected.append((urn.count(other["allele"]) + chance / 4) / (len(urn) + 1 / 4) / chance)
        urn.append(other["allele"])
    assert np.exp(agreement(seen, earlier, later)) == pytest.approx(expected)
