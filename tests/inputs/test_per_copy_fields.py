"""FORMAT fields that follow the order of GT, or that hold older phase."""

import pytest
from toy import COLUMNS, call_of, rows_of

import hapwec_cli
from hapwec_cli.formats.vcf.per_copy import follow_genotypes, per_copy_keys
from hapwec_cli.formats.vcf.reader import open_vcf

HEADER = [
    '##INFO=<ID=TRID,Number=1,Type=String,Description="Repeat">',
    '##FORMAT=<ID=XP,Number=P,Type=String,Description="For each copy">',
    '##FORMAT=<ID=M5mC,Number=M,Type=Float,Description="For each C of either DNA strand">',
]


@pytest.mark.parametrize(
    "key, old, new_genotype, expected",
    [
        ("XP", "0/1:a,b", "1|0", "b,a"),
        ("XP", "1/0:a,b", "1|0", "a,b"),
        ("XP", "0/0/1/2:a,b,c,d", "2|0|1|0", "d,a,c,b"),
        ("XP", "0/1:.", "1|0", "."),
        ("AD", "0/1:3,4", "1|0", "3,4"),
        ("MS", "1/2:0(0-4),0(0-9)", "2|1", "0(0-9),0(0-4)"),
        ("M5mC", "0/1:1,2,3", "1|0", "2,3,1"),
        ("M5mC", "0/2:1", "2|0", "1"),
        ("M5mC", "0/0/1:1,2,3", "1|0|0", "2,3,1,."),
    ],
)
def test_values_move_with_their_alleles(folder, key, old, new_genotype, expected):
    fixed = f"chr1\t5\t.\tCA\tCG,TA\t.\t.\t.\tGT:{key}\t"
    (folder / "calls.vcf").write_text("\n".join([*HEADER, COLUMNS + "\tS", fixed + old, ""]))
    rewritten = f"{fixed}{new_genotype}:{old.partition(':')[2]}\n"
    with open_vcf("calls.vcf") as vcf:
        (batch,) = vcf.batches()
        text = follow_genotypes(batch, rewritten.encode(), per_copy_keys(vcf.header))
    assert text.decode() == f"{fixed}{new_genotype}:{expected}\n"


def test_assemble_reorders_them_and_clears_older_phase(toy, folder):
    toy.header += HEADER
    for record in toy.records:
        record.keys, record.call = "GT:XP:PGT:PID", "0/1:0,1:0|1:7_A_C"
    toy.write(folder)
    hapwec_cli.assemble("reads.bam", "calls.vcf", "out.vcf")
    calls = list(map(call_of, rows_of((folder / "out.vcf").read_text())))
    assert [call["XP"] for call in calls] == ["0,1", "1,0", "0,1", "1,0"]
    assert all(call["GT"] == call["XP"].replace(",", "|") for call in calls)
    assert {call[key] for call in calls for key in ("PGT", "PID")} == {"."}
