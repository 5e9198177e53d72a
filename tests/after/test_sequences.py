import random
from pathlib import Path

import pysam
import pysam.bcftools
import pytest
from phased_toys import write_calls
from running import refusal, succeed
from toy import REFERENCE

from hapwec_cli import HapwecError, sequences


def fasta(path):
    with pysam.FastxFile(str(path)) as records:
        return {record.name: (record.comment.split()[0], record.sequence) for record in records}


@pytest.mark.parametrize("seed", range(8))
def test_each_block_is_what_bcftools_consensus_gives(folder, seed):
    chance, rows = random.Random(seed), []
    for contig in "c", "d":
        for at in range(1, 5990, 8):
            ref = REFERENCE[at - 1 : at + chance.choice([0, 0, 0, 1, 4])]
            alts = {"".join(chance.choices("ACGT", k=len(ref))), ref[0], ref + "GAT"} - {ref}
            alts = chance.sample(sorted(alts), len(alts))
            genotype = "|".join(str(chance.randint(0, len(alts))) for _ in range(2))
            rows.append((contig, at, ref, ",".join(alts), f"{genotype}:{at // 2000}"))
    (folder / "ref.fa").write_text(f">c\n{REFERENCE}\n>d\n{REFERENCE}\n")
    pysam.tabix_index(write_calls("calls.vcf", rows, {"c": 6000, "d": 6000}), preset="vcf")
    assert sequences("calls.vcf.gz", "ref.fa", "out.fa.gz").blocks == 6
    for name, (region, bases) in fasta("out.fa.gz").items():
        pysam.faidx("ref.fa", region, "-o", "part.fa", catch_stdout=False)
        options = "-f", "part.fa", "-H", name[-1], "-s", "S", "-o", "theirs.fa"
        pysam.bcftools.consensus(*options, "calls.vcf.gz", catch_stdout=False)
        assert bases == "".join((folder / "theirs.fa").read_text().split()[1:])


def test_unrelated_calls_are_masked_and_impossible_ones_left_out(folder):
    (folder / "ref.fa").write_text(">chr1\nACGTACGTACGTACGTACGT\n")
    rows = [
        ("1", 2, "C", "CTT", "1|0:2"),
        ("1", 2, "C", "G", "1|0:2"),
        ("1", 4, "T", "A", "0/1"),
        ("1", 5, "A", "T", "0|1:5"),
        ("1", 6, "CGT", "C", "1|0:2"),
        ("1", 7, "G", "*,A", "1|2:2"),
        ("1", 8, "T", "C", "1/1"),
        ("1", 10, "C", "<INV>", "0|1:2"),
        ("1", 11, "G", "T", "0|1:2"),
        ("1", 13, "A", "G", "1|0:5"),
        ("1", 18, "C", "G", "1|0:18"),
    ]
    done = succeed("sequences", write_calls("calls.vcf", rows), "-r", "ref.fa")
    assert done.stdout.splitlines() == [
        *(">1_2_h1 1:2-11 sites=6", "GTTGNNCACG", ">1_2_h2 1:2-11 sites=6", "CGNNCACACT"),
        *(">1_5_h1 1:5-13 sites=2", "ANNCANNTG", ">1_5_h2 1:5-13 sites=2", "TNNCANNTA"),
    ]
    assert done.stderr.endswith("calls masked as N: 6; alleles left out: 2\n")


def spelled(rows, **options):
    """The sequences, in order, for calls on the toy's reference. A REF of None is looked up."""
    Path("ref.fa").write_text(f">c\n{REFERENCE}\n")
    rows = [("c", at, ref or REFERENCE[at - 1], *rest) for at, ref, *rest in rows]
    sequences(write_calls("calls.vcf", rows), "ref.fa", "out.fa", **options)
    return [bases for _, bases in fasta("out.fa").values()]


def changed(*edits, start=100, end=900):
    """The reference, with each range that is counted from 0 replaced."""
    bases = list(REFERENCE)
    for first, last, text in sorted(edits, reverse=True):
        bases[first:last] = [text, *[""] * (last - first - 1)] if last > first else []
        bases[first - 1] += text * (last == first)
    return "".join(bases[start:end])


def between_two_sites(*rows, **options):
    """The second haplotype of a block from 101 to 900; the first has its two outer ALTs."""
    first, second = spelled([(101, None, "N", "1|0"), *rows, (900, None, "N", "1|0")], **options)
    return second


R = REFERENCE
NEW = "GATTACA" * 10
INVERTED = R[300:380][::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize(
    "ref, alt, info, edit",
    [
        (R[299:380], R[299], ".", (300, 380, "")),
        ("N" + R[300:380], "N", ".", (300, 380, "")),
        (R[299:380], "N", "SVLEN=-80", (300, 380, "")),
        (R[299:380], "N", "SVLEN=-81", (299, 380, "")),
        (R[299:380], "N", ".", (299, 380, "")),
        ("N", "<DEL>", "SVLEN=-80;END=380", (300, 380, "")),
        (None, "<DEL:ME>", "CIEND=-5,5;SVLEN=80", (300, 380, "")),
        (None, "<DEL>", "CIEND=0,9;END=380", (300, 380, "")),
        ("N", NEW, "SVLEN=70", (300, 300, NEW)),
        ("N", R[299] + NEW, "SVLEN=70", (300, 300, NEW)),
        ("N", "N" + NEW, ".", (300, 300, NEW)),
        (None, "N" + NEW, ".", (300, 300, NEW)),
        ("N", "<INS>", "SVLEN=70;END=300", (300, 300, "N" * 70)),
        ("N", "<DUP:TANDEM>", "END=380", (300, 380, R[300:380] * 2)),
        ("N", "<INV>", "END=380", (300, 380, INVERTED)),
        ("N", "N[c:2000[", ".", (300, 300, "")),
        ("N", "<INS>", "SVLEN=900000000", (300, 300, "")),
    ],
)
def test_structural_variants_as_callers_write_them(folder, ref, alt, info, edit):
    assert between_two_sites((300, ref, alt, "0|1", info)) == changed(edit)


def test_calls_inside_a_rearrangement_go_with_it(folder):
    inner = [(311, R[310:313], R[310], "0|1"), (380, None, "N", "1/1"), (381, None, "N", "0|1")]
    inside = changed((311, 313, ""), (379, 380, "N"), start=300, end=380)
    inverted = inside[::-1].translate(str.maketrans("ACGT", "TGCA"))
    for alt, text in ("<DUP>", inside * 2), ("<INV>", inverted):
        found = between_two_sites((300, "N", alt, "0|1", "END=380"), *inner)
        assert found == changed((300, 380, text), (380, 381, "N"))


@pytest.mark.parametrize("call, applied", [("0|1", False), ("1|0", True), ("1/1", True)])
def test_a_deletion_over_many_calls_of_its_own_haplotype_is_left_out(folder, call, applied):
    positions = range(310, 370, 5)
    inner = [(at, None, "N", call) for at in positions]
    found = between_two_sites((300, "N", "<DEL>", "0|1", "END=380"), *inner)
    edits = [(300, 380, "")] if applied else [(at - 1, at, "N") for at in positions]
    assert found == changed(*edits)


def test_padding_neither_hides_a_call_nor_is_masked(folder):
    padded, inner = (300, R[299:330], f"N{R[300:330]},{R[299]}"), (320, None, "N", "0|1")
    assert between_two_sites((*padded, "0|1"), inner) == changed((299, 300, "N"), (319, 320, "N"))
    assert between_two_sites((*padded, "0/1")) == changed((299, 300, "N"))


def test_filtered_calls_are_used_only_on_request(folder):
    rows = [(300, None, "N", "1/1", ".", "LowQual"), (400, None, "A", "0/1", ".", "LowQual")]
    assert between_two_sites(*rows) == changed()
    assert between_two_sites(*rows, include_filtered=True).count("N") == 2


@pytest.mark.parametrize("info", ["TRID=x;MOTIFS=CAG", "."])
@pytest.mark.parametrize("one_file", [True, False])
def test_a_repeat_and_its_small_calls_are_applied_once(folder, info, one_file):
    sequence = "GG" + "T" + "CAG" * 10 + "TTA"
    Path("ref.fa").write_text(f">c\n{sequence}\n")
    allele = "T" + "CAG" * 6 + "CTG" + "CAG" * 5
    small = [("c", 1, "G", "A", "1|0"), ("c", 3, "T", "TCAGCAG", "0|1"), ("c", 17, "A", "T", "0|1")]
    small += [("c", 36, "A", "C", "1|0")]
    repeat = [("c", 3, sequence[2:33], allele, "0|1", info)]
    write_calls("calls.vcf", sorted(small + repeat * one_file))
    also = [] if one_file else [write_calls("repeats.vcf", repeat)]
    sequences("calls.vcf", "ref.fa", "out.fa", also=also)
    assert fasta("out.fa")["c_1_h2"][1] == f"GG{allele}TTA"


def test_a_record_for_each_haplotype(folder):
    rows = [
        (101, None, "N", "1|0|0|1"),
        (200, None, "N", "1/1/1/1"),
        (900, None, "N,NN", "0|0|1|2"),
    ]
    first, shared = (100, 101, "N"), (199, 200, "N")
    assert spelled(rows) == [
        changed(first, shared),
        changed(shared),
        changed(shared, (899, 900, "N")),
        changed(first, shared, (900, 900, "N")),
    ]


def test_whole_regions(folder, caplog):
    rows = [(90, R[89:110], R[89], "1/1"), (300, None, "N", "0|1:7"), (400, None, "A", "0/1")]
    rows += [
        (500, None, "N", "1|0:7"),
        (1100, None, "N", "0/1"),
        (1190, "N", "<DEL>", "1/1", "END=1300"),
    ]
    rows += [(at, None, "N", f"0|1:{at // 100}") for at in (3001, 3002, 3101, 3102)]
    Path("amplicons.bed").write_text("c\t100\t900\nc\t1000\t1200\nc\t2000\t2100\nc\t2900\t3200\n")
    found = spelled(rows, regions="amplicons.bed", whole=True)
    assert found[:6] == [
        changed((100, 110, ""), (399, 400, "N"), (499, 500, "N")),
        changed((100, 110, ""), (299, 300, "N"), (399, 400, "N")),
        R[1000:1190],
        changed((1099, 1100, "N"), start=1000, end=1190),
        *[R[2000:2100]] * 2,
    ]
    names = [name[:-3] for name in fasta("out.fa")][::2]
    assert names == ["c_101-900", "c_1001-1200", "c_2001-2100", "c_30", "c_31"]
    assert "block by block: c:2901-3200" in caplog.text
    pysam.tabix_index("calls.vcf", preset="vcf")
    sequences("calls.vcf.gz", "ref.fa", "indexed.fa", regions="amplicons.bed", whole=True)
    assert fasta("indexed.fa") == fasta("out.fa")
    assert spelled(rows[1:2], whole=True) == [R, changed((299, 300, "N"), start=0, end=None)]
    with pytest.raises(HapwecError, match="only 6,000 bases"):
        spelled(rows, regions="c:7000-8000", whole=True)


def test_the_long_gaps_of_a_scattered_block_are_not_spelled(folder):
    Path("ref.fa").write_text(f">c\n{'A' * 100_000}\n")
    sets = {at: 1 for at in range(1000, 99_001, 7000)} | {2000: 2, 2100: 2, 90_000: 2}
    rows = [("c", at, "A", "C", f"0|1:{sets[at]}") for at in sorted(sets)]
    sequences(write_calls("calls.vcf", rows), "ref.fa", "out.fa")
    records = fasta("out.fa")
    assert len(records["c_1_h2"][1]) == 98_001
    bases = "C" + "A" * 99 + "C" + "A" * 500 + "N" * 100 + "A" * 500 + "C"
    assert records["c_2_h2"] == ("c:2000-2600,89500-90000", bases)


def test_bad_input_leaves_nothing(folder):
    (folder / "ref.fa").write_text(">c\nACGTACGT\n")
    write_calls("calls.vcf", [("c", 1, "A", "C", "0|1"), ("c", 3, "T", "C", "0|1")])
    assert "REF at c:3" in refusal("sequences", "calls.vcf", "-r", "ref.fa")
    with pytest.raises(HapwecError, match="between two regions"):
        sequences("calls.vcf", "ref.fa", "out.fa", regions=["c:1-1", "c:3-4"])
    with pytest.raises(HapwecError, match="is an input"):
        sequences("calls.vcf", "ref.fa", "ref.fa")
    assert len(list(folder.iterdir())) == 2
