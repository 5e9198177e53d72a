import random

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


def test_bad_input_leaves_nothing(folder):
    (folder / "ref.fa").write_text(">c\nACGTACGT\n")
    write_calls("calls.vcf", [("c", 1, "A", "C", "0|1"), ("c", 3, "T", "C", "0|1")])
    assert "REF at c:3" in refusal("sequences", "calls.vcf", "-r", "ref.fa")
    with pytest.raises(HapwecError, match="between two regions"):
        sequences("calls.vcf", "ref.fa", "out.fa", regions=["c:1-1", "c:3-4"])
    with pytest.raises(HapwecError, match="is an input"):
        sequences("calls.vcf", "ref.fa", "ref.fa")
    assert len(list(folder.iterdir())) == 2
