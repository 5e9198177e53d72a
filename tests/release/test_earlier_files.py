"""Files as version 0.1.0 wrote them open whole in every command. Never write them again.

`assemble` made phased.vcf and phased.bcf from a toy that provokes each of its reasons, and
`haplotag` made tagged.bam from the same reads.
"""

import random
from pathlib import Path

import pysam
import pytest
from toy import call_of, rows_of

import hapwec_cli

HERE = Path(__file__).parent
READS, REFERENCE, TEXT = HERE / "tagged.bam", HERE / "ref.fa", HERE / "phased.vcf"
ROWS = rows_of(TEXT.read_text())
ONCE = "no_reads no_link looks_homozygous conflicting_reads overlap filtered unsupported_allele"
REASONS = dict.fromkeys([*ONCE.split(), "not_diploid"], 1) | {"weak_link": 2, "third_copy": 7}


@pytest.fixture(params=["phased.vcf", "phased.bcf"])
def calls(request, folder):
    return HERE / request.param


@pytest.mark.parametrize("regions", [(), "chr1"])
def test_stats(calls, regions):
    result = hapwec_cli.stats(calls, regions=regions)
    assert (result.totals.variants, result.totals.phased, result.reasons) == (38, 20, REASONS)


def test_the_report_explains_every_reason(folder):
    hapwec_cli.stats(TEXT, html="page.html")
    page = Path("page.html").read_text()
    assert all(f"<td>{reason}</td>" in page for reason in REASONS) and "<td></td>" not in page


def test_compare(calls):
    totals = hapwec_cli.compare(TEXT, calls).totals
    assert (totals.sites, totals.links, totals.errors) == (20, 19, 0)


def test_sequences(calls):
    hapwec_cli.sequences(calls, REFERENCE, "out.fa")
    with pysam.FastxFile("out.fa") as records:
        haplotypes = [record.sequence for record in records]
    for row in (row for row in ROWS if "|" in row[9] and row[1] != "791"):  # masked by its twin
        alleles = [row[3 + int(number)] for number in call_of(row)["GT"].split("|")]
        assert [bases[int(row[1]) - 601] for bases in haplotypes] == alleles


def test_assemble_replaces_the_old_phase(calls):
    hapwec_cli.assemble(READS, calls, "again.vcf", reference=REFERENCE)
    rows = rows_of(Path("again.vcf").read_text())
    assert [row[:5] for row in rows] == [row[:5] for row in ROWS]
    for row in rows:
        keys, call = row[8].split(":"), call_of(row)
        assert len(set(keys)) == len(keys) and call["XX"] == "7"
        assert call["GT"] == "1/1" or ("|" in call["GT"]) == (call.get("UR", ".") == ".")
    totals = hapwec_cli.compare(TEXT, "again.vcf").totals
    assert totals.links >= 18 and totals.errors == 0


def test_haplotag_replaces_the_old_tags(calls):
    hapwec_cli.haplotag(READS, calls, "again.bam", reference=REFERENCE)
    with pysam.AlignmentFile(str(READS)) as before, pysam.AlignmentFile("again.bam") as after:
        pairs = list(zip(before, after, strict=True))
    assert sum(old.has_tag("HP") for old, _ in pairs) == 36
    for old, new in pairs:
        assert sorted(key for key, _ in new.tags) == sorted(key for key, _ in old.tags)
        assert dict(new.tags) | {"PC": 0} == dict(old.tags) | {"PC": 0}


def test_inspect(calls):
    def relation(first, second):
        pair = f"chr1:{first}", f"chr1:{second}"
        return hapwec_cli.inspect(READS, calls, *pair, reference=REFERENCE).block_relation

    assert (relation(601, 981), relation(601, 1171)) == ("cis", "trans")
    for position in 1050, 1150, 2020, 3700, 4801, 5201, 5901:
        assert relation(601, position) == "unresolved"


def test_associate(folder):
    """A cohort in which each plant has the written call, or none of the variant, at random."""
    chance, names = random.Random(1), [f"plant{number}" for number in range(60)]
    carriers = [[chance.random() < 0.5 for _ in names] for _ in ROWS]
    lines = [line for line in TEXT.read_text().splitlines() if line.startswith("#")]
    lines[-1] = "\t".join([*lines[-1].split("\t")[:9], *names])
    for row, own in zip(ROWS, carriers, strict=True):
        lines.append("\t".join([*row[:9], *(row[9] if has else "0/0" for has in own)]))
    Path("cohort.vcf").write_text("\n".join(lines) + "\n")
    heights = [5 * has + chance.gauss(0, 0.3) for has in carriers[-1]]
    table = (f"{name},{height}\n" for name, height in zip(names, heights, strict=True))
    Path("traits.csv").write_text("sample,height\n" + "".join(table))
    result = hapwec_cli.associate("cohort.vcf", "traits.csv")
    assert result.markers[int(abs(result.effects).max(axis=1).argmax())].position == 5901
