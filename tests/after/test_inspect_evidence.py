"""`inspect` on rare variants, polyploids, structural variants and families, and in batches."""

import gzip
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from genomes import Genome
from phased_toys import read_table
from running import refusal, succeed
from toy import NEXT_BASE, Read, Record

from hapwec_cli import HapwecError, inspect, inspect_pairs
from hapwec_cli.inspection.picture import _Cells, _chosen_reads
from hapwec_cli.inspection.relation import Carriers, describe_site, relation_chances


def ask(genome, folder, first="chr1:1000", second="chr1:1200", **options):
    genome.write(folder)
    return inspect("reads.bam", "calls.vcf", first, second, **options)


def with_reads(both, first_only, second_only, neither):
    genome = Genome(3000, [], ploidy=4)  # one "haplotype" for each kind of read
    genome.add(1000, [0, 1])
    genome.add(1200, [0, 2])
    genome.records = [replace(record, call="0/1:7") for record in genome.records]
    for kind, count in enumerate([both, first_only, second_only, neither]):
        genome.reads += [genome.read(f"r{kind}_{k}", kind, 900, 1300) for k in range(count)]
    return genome


@pytest.mark.parametrize(
    ("counts", "relation", "for_cis", "for_trans"),
    [
        ((0, 20, 25, 451), "unresolved", 0, 20),  # two subclones, on either haplotype
        ((20, 0, 0, 451), "cis", 20, 0),
        ((9, 0, 41, 50), "cis", 9, 0),  # somatic, beside a germline variant
        ((0, 9, 50, 41), "trans", 0, 9),
        ((0, 24, 576, 0), "trans", 0, 24),  # a haplotype that amplified badly
        ((10, 10, 240, 240), "unresolved", 10, 10),  # errors, which fall on both haplotypes
        ((230, 20, 20, 230), "cis", 460, 40),  # templates that switched in PCR
    ],
)
def test_the_reads_of_the_rarer_variant_decide(folder, counts, relation, for_cis, for_trans):
    answer = ask(with_reads(*counts), folder)
    assert (answer.relation, answer.reads_for_cis, answer.reads_for_trans) == (
        relation,
        for_cis,
        for_trans,
    )
    assert f"{for_cis} for cis, {for_trans} for trans" in "\n".join(answer.lines())


def test_qualities_from_reads_are_not_too_high():
    rng, wrong, expected = np.random.default_rng(0), 0, 0
    for _ in range(600):
        cis, sides = rng.random() < 0.5, rng.random(rng.integers(1, 6)) < 0.5
        errors = rng.choice([0.003, 0.03, 0.2], (2, len(sides)))
        shown = np.array([sides, sides == cis]) ^ (rng.random(errors.shape) < errors)
        reads = [Carriers(*own) for own in zip(shown, errors, strict=True)]
        sites = [describe_site(own, 1, 2) for own in reads]
        chances = relation_chances(*sites, *reads, np.ones(len(sides)))
        wrong += (chances["cis"] > chances["trans"]) != cis
        expected += 1 - max(chances["cis"], chances["trans"])
    assert 0.5 * expected < wrong < 1.3 * expected


@pytest.mark.parametrize("reason", ["third_copy", "conflicting_reads", "weak_link"])
def test_a_call_that_the_solver_distrusts_gives_no_answer(folder, reason):
    genome = with_reads(15, 0, 0, 15)
    genome.records[1].keys, genome.records[1].call = "GT:UR", f"0/1:{reason}"
    answer = ask(genome, folder)
    assert (answer.relation, answer.reason) == (
        ("cis", None) if reason == "weak_link" else ("unresolved", reason)
    )


def test_chimeras_between_amplicons_are_no_evidence(folder):
    genome = Genome(9000, [1000, 7000])
    spans = (700, 1300), (6700, 7300)
    genome.reads = [genome.read(f"r{k}_{a}", k % 2, a, b) for a, b in spans for k in range(300)]
    for k in range(4):
        genome.split_read(f"c{k}", *((k % 2, *span) for span in spans))
    answer = ask(genome, folder, second="chr1:7000")
    assert (answer.relation, answer.reason) == ("unresolved", "no_link")


def test_barcodes_answer_unless_they_are_ignored(folder):
    genome = Genome(9000, [1000, 7000])
    for k in range(8):
        genome.reads += [
            genome.read(f"r{k}_{at}", k % 2, at - 50, at + 50, tags=f"BX:Z:{k + 1}_1")
            for at in (1000, 7000)
        ]
    assert ask(genome, folder, second="chr1:7000").relation != "unresolved"
    assert ask(genome, folder, second="chr1:7000", ignore_barcodes=True).relation == "unresolved"


def test_the_picture_always_has_the_rare_allele(folder):
    alleles = np.zeros((600, 2), int)
    alleles[-3:], alleles[-5:-3] = (1, 0), (-1, 1)
    chosen = _chosen_reads(_Cells(alleles, 30 * (alleles >= 0)), np.arange(2))
    assert Counter(map(tuple, alleles[chosen].tolist())) == {(0, 0): 115, (1, 0): 3, (-1, 1): 2}
    ask(with_reads(0, 590, 6, 0), folder, plot="pair.svg")
    assert "haplotype 1 (6)" in (folder / "pair.svg").read_text()


@pytest.mark.parametrize("phased", [False, True])
def test_in_a_polyploid_cis_is_that_some_haplotype_has_both(folder, phased):
    genome = Genome(3000, [], ploidy=4)
    carriers = {1000: {0}, 1200: {0, 1}, 1400: {1}, 1600: {2, 3}, 1800: {1, 2}}
    for position, sides in carriers.items():
        genome.add(position, sides)
    genome.reads = [genome.read(f"r{k}", k % 4, 900, 1900) for k in range(60)]
    if phased:
        genome.state_phase()
    assert ask(genome, folder, plot="pair.svg").relation == "cis"
    assert ("haplotype 1 (15)" in (folder / "pair.svg").read_text()) == phased
    pairs = [(a, b) for a in carriers for b in carriers if a < b]
    answers = inspect_pairs(
        "reads.bam", "calls.vcf", [(f"chr1:{a}", f"chr1:{b}") for a, b in pairs]
    )
    expected = ["cis" if carriers[a] & carriers[b] else "trans" for a, b in pairs]
    assert [answer.read_relation for answer in answers] == expected
    assert [answer.block_relation for answer in answers] == (
        expected if phased else ["unresolved"] * 10
    )


def test_a_long_insertion_in_another_file_is_judged_and_shortened(folder):
    genome, added = Genome(6000, []), "".join(random.Random(2).choices("ACGT", k=400))
    anchor = genome.reference[2999]
    genome.records = [Record(3000, anchor, anchor + added)]
    genome.write(folder)
    (folder / "calls.vcf").rename(folder / "sv.vcf")
    genome.records = []
    genome.add(1000, [0])
    for k in range(8):
        bases = "".join(genome.haplotypes[1][500:3000]) + added + genome.reference[3000:5000]
        genome.reads += [
            Read(f"i{k}", 500, "2500M400I2000M", bases),
            genome.read(f"r{k}", 0, 500, 5000),
        ]
    answer = ask(genome, folder, second="chr1:3000", also="sv.vcf", plot="pair.png")
    assert (answer.relation, answer.first_only, answer.second_only) == ("trans", 8, 8)
    assert answer.second == f"chr1:3000 {anchor}>{(anchor + added)[:10]}...(401bp)"


@pytest.fixture
def child():
    """No reads. One block that relatives and a panel have joined, and a second block."""
    genome = Genome(9000, [])
    fields = [
        "1:40:.:.:30",
        "1:40:40:reads:.",
        "1:40:30:panel:.",
        "1:40:40:relatives:.",
        "9:40:.:.:20",
    ]
    for number, own in enumerate(fields):
        genome.add(1000 * (number + 1), [number % 2])
        genome.records[-1].keys = "GT:PS:PQ:JQ:JE:OQ"
        genome.records[-1].call = f"{genome.records[-1].truth}:{own}"
    return genome


def test_an_answer_says_what_it_rests_on(child, folder):
    answers = [ask(child, folder, second=f"chr1:{at}") for at in (2000, 4000, 5000)]
    assert [(answer.relation, answer.quality, answer.evidence) for answer in answers] == [
        ("trans", 35, ("reads",)),
        ("trans", 29, ("reads", "relatives", "panel")),
        ("cis", 20, ("relatives",)),
    ]
    assert [answer.second_origin for answer in answers] == [None, None, "paternal"]
    assert "  the first is paternal, quality 30" in answers[0].lines()


def test_a_list_of_pairs_gives_one_table(child, folder):
    child.write(folder)
    pairs = [
        "chr1:1,000\t1:2000\tmy gene",
        "chr1:3000,chr1:1000",
        "chr1:2000 chr1:5000",
        "chr1:1000 chr1:77",
    ]
    (folder / "pairs.csv").write_text("\ufefffirst,second\r\n" + "\r\n".join(pairs))
    done = succeed("inspect", "reads.bam", "calls.vcf", "--pairs", "pairs.csv")
    heading, *rows = (line.split("\t") for line in done.stdout.splitlines())
    wanted = [heading.index(name) for name in ("#name", "relation", "reason", "second_origin")]
    assert [[row[column] for column in wanted] for row in rows] == [
        ["my gene", "trans", ".", "."],
        [".", "cis", ".", "paternal"],
        [".", "unresolved", "no_link", "paternal"],
        [".", "unresolved", "not_heterozygous", "."],
    ]
    alone = inspect("reads.bam", "calls.vcf", "chr1:3000", "chr1:1000")
    assert inspect_pairs("reads.bam", "calls.vcf", "pairs.csv")[1] == alone


def test_all_pairs_of_candidates_within_each_gene(child, folder):
    child.records[1].filter = "LowQual"
    child.write(folder)
    (folder / "genes.bed").write_text("chr1\t999\t2000\tA\n1\t3500\t6000\tB\nchr1\t2500\t3000\tA\n")

    def asked(**options):
        answers = inspect_pairs("reads.bam", "calls.vcf", genes="genes.bed", **options)
        return [(a.name, int(a.first[5:9]), int(a.second[5:9])) for a in answers]

    assert asked(output="out.tsv") == [("A", 1000, 3000), ("B", 4000, 5000)]
    assert len(read_table("out.tsv")) == 3
    assert asked(candidates=["chr1:2000", "chr1:3000", "chr1:4000", "chr1:9"]) == [
        ("A", 2000, 3000)
    ]
    child.records[0].alt = NEXT_BASE[child.records[0].alt]  # not the sample's allele
    lines = "".join(record.line() + "\n" for record in child.records)
    (folder / "rare.vcf.gz").write_bytes(gzip.compress(f"##fileformat=VCFv4.2\n{lines}".encode()))
    assert asked(candidates="rare.vcf.gz") == [("A", 2000, 3000), ("B", 4000, 5000)]


@pytest.mark.parametrize("in_genes", [("chr1", "chr1"), ("1", "1"), ("1", "chr1")])
@pytest.mark.parametrize("in_candidates", [("chr1", "chr1"), ("1", "1"), ("CHR1", "1")])
def test_genes_and_candidates_may_each_spell_a_contig_their_way(
    child, folder, in_genes, in_candidates
):
    child.write(folder)
    (folder / "genes.bed").write_text("{}\t999\t2000\tA\n{}\t2500\t3000\tA\n".format(*in_genes))
    candidates = "{}:1000 {}:3000".format(*in_candidates).split()
    (answer,) = inspect_pairs("reads.bam", "calls.vcf", genes="genes.bed", candidates=candidates)
    assert answer.first.startswith("chr1:1000") and answer.second.startswith("chr1:3000")


def test_bad_batches_are_refused(child, folder):
    child.write(folder)
    (folder / "pairs").write_text("chr1:1000 chr1:2000\nchr1:1000\n")
    message = refusal("inspect", "reads.bam", "calls.vcf", "--pairs", "pairs", "-o", "out.tsv")
    assert "pairs, line 2: expected two variants" in message
    assert not (folder / "out.tsv").exists()
    for options, expected in [
        ({}, "either --pairs or --genes"),
        ({"pairs": []}, "holds no pair"),
        ({"pairs": "pairs", "output": "pairs"}, "is an input"),
        ({"pairs": "pairs", "candidates": "pairs"}, "serves only --genes"),
    ]:
        with pytest.raises(HapwecError, match=expected):
            inspect_pairs("reads.bam", "calls.vcf", **options)
