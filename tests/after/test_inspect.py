import json

import pytest
from phased_toys import phase
from running import refusal, succeed
from toy import NEXT_BASE, Read

from hapwec_cli import HapwecError, inspect


def ask(toy, folder, first="chr1:1001", second="chr1:3001", **options):
    toy.write(folder)
    return inspect("reads.bam", "calls.vcf", first, second, **options)


def test_cis_and_trans_with_their_reads(toy, folder):
    del phase(toy).plain_reads()[:6:2]
    toy.write(folder)
    options = "--json", "answer.json", "--plot", "pair.svg"
    done = succeed("inspect", "reads.bam", "calls.vcf", "chr1:1,001", "chr1:3001", *options)
    assert "in cis, quality" in done.stdout.splitlines()[0]
    assert "17 for cis, 0 for trans" in done.stdout
    answer = json.loads((folder / "answer.json").read_text())
    assert [answer[key] for key in ("both", "neither", "weakest_link")] == [7, 10, 17]
    picture = (folder / "pair.svg").read_text()
    assert "haplotype 1 (7)" in picture and "haplotype 2 (10)" in picture
    other = ask(toy, folder, "1:4001", "1:1001")
    assert (other.relation, other.first_only, other.second_only) == ("trans", 10, 7)


def test_more_reads_are_surer_and_need_no_phased_calls(toy, folder):
    reads, qualities = toy.plain_reads(), []
    for count in 1, 3, 8:
        toy.reads = reads[:count]
        answer = ask(toy, folder)
        assert (answer.relation, answer.block_relation) == ("cis", "unresolved")
        qualities.append(answer.quality)
    assert qualities[0] < 20 < qualities[1] < qualities[2]


def test_a_chain_of_reads_answers_only_within_a_block(toy, folder):
    toy.reads = [
        toy.read(f"r{start}_{k}", k % 2, start, start + 1200)
        for start, count in ((900, 6), (1900, 2), (2900, 6))
        for k in range(count)
    ]
    answer = ask(phase(toy), folder, second="chr1:4001")
    assert (answer.relation, answer.quality, answer.weakest_link) == ("trans", None, 2)
    for record, junction in zip(toy.records, (".", 60, 20, 60), strict=True):
        record.keys, record.call = "GT:PS:PQ:JQ", f"{record.call}:60:{junction}"
    assert ask(toy, folder, second="chr1:4001").quality == 20
    toy.records[3].call = "0|1:4001"
    assert ask(toy, folder, second="chr1:4001", plot="pair.png").relation == "unresolved"
    toy.reads = []
    assert ask(toy, folder, plot="pair.png").weakest_link == 0


def test_reads_that_contradict_the_calls_or_each_other_give_no_answer(toy, folder):
    phase(toy).records[2].call = "0|1:1001"
    answer = ask(toy, folder)
    assert (answer.relation, answer.read_relation) == ("unresolved", "cis")
    toy.records[2].call = "1|0:1001"
    for k in range(15):
        mixed = "".join(toy.haplotypes[k % 2][900:2500] + toy.haplotypes[1 - k % 2][2500:3100])
        toy.reads.append(Read(f"mixed{k}", 900, "2200M", mixed))
    answer = ask(toy, folder)
    assert (answer.relation, answer.read_relation) == ("unresolved", "unresolved")


def test_a_site_that_nearly_always_reads_one_way_gives_no_answer(toy, folder):
    toy.haplotypes[1][3000] = toy.haplotypes[0][3000]
    toy.reads = [toy.read(f"r{k}", k % 4 == 0, 900, 3100, qualities="(" * 2200) for k in range(20)]
    answer = ask(toy, folder)
    assert (answer.both, answer.second_only, answer.relation) == (15, 5, "unresolved")


def test_one_of_two_alternative_alleles_is_named(toy, folder):
    record = phase(toy).records[2]
    one, other = record.alt, NEXT_BASE[record.alt]
    record.alt, record.call, toy.haplotypes[1][3000] = f"{one},{other}", "1|2:1001", other
    assert ask(toy, folder, second=f"chr1:3001:{one}").relation == "cis"
    assert ask(toy, folder, second=f"chr1:3001:{other}").relation == "trans"
    assert "choose one" in refusal("inspect", "reads.bam", "calls.vcf", "chr1:1001", "chr1:3001")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("chr1:3002", "no heterozygous call at chr1:3002"),
        ("chr1:2001", "no heterozygous call at chr1:2001"),
        ("chr1:1001", "are one call"),
        ("chr2:1001", "one contig"),
        ("3001", "not a variant"),
    ],
)
def test_bad_variants_are_refused(toy, folder, second, expected):
    toy.records[1].call = "1/1"
    with pytest.raises(HapwecError, match=expected):
        ask(toy, folder, second=second, plot="pair.png")
    assert not (folder / "pair.png").exists()
