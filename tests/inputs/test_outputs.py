"""Output formats, the summary, and the Python call."""

import gzip
import json
import os
from dataclasses import asdict
from pathlib import Path

import pysam
import pytest
from files import phased, refused
from running import succeed
from toy import call_of, rows_of, snv

from hapwec_cli import __version__, assemble
from hapwec_cli.model.phase import DECLARATIONS, DECLARATIONS_BEYOND_READS, Reason


def genotypes(records):
    calls = ((record.pos, record.samples[0]) for record in records)
    return [(at, "/|"[call.phased].join(map(str, call["GT"]))) for at, call in calls]


@pytest.mark.parametrize(
    "name, format, index, magic",
    [
        ("out.vcf.gz", None, ".tbi", b"##f"),
        ("OUT.VCF.BGZ", None, ".tbi", b"##f"),
        ("out.bcf", None, ".csi", b"BCF"),
        ("out.vcf", "bcf", ".csi", b"BCF"),
    ],
)
def test_compressed_output_comes_with_a_working_index(whole, folder, name, format, index, magic):
    before = set(os.listdir())
    assemble("reads.bam", "calls.vcf", name, format=format)
    assert set(os.listdir()) - before == {name, name + index}
    content = gzip.decompress(Path(name).read_bytes())
    assert content.startswith(magic) and (magic == b"BCF" or content.decode() == whole)
    with pysam.VariantFile(name) as file:
        assert genotypes(file.fetch("chr2", 50_000, 90_000)) == [
            (int(row[1]), call_of(row)["GT"])
            for row in rows_of(whole)
            if row[0] == "chr2" and 50_000 < int(row[1]) <= 90_000
        ]


@pytest.mark.parametrize("name", ["out.vcf.gz", "out.bcf"])
@pytest.mark.parametrize("records", [0, 4])
def test_compressed_output_needs_no_complete_header(toy, folder, name, records):
    del toy.header[1:]
    toy.records[1].filter, toy.records[2].info = "q10", "DB;AF=0.123456789"
    del toy.records[records:]
    toy.write(folder)
    assemble("reads.bam", "calls.vcf", name)
    with pysam.VariantFile(name) as file:
        found = rows_of("".join(map(str, file)))
    assert [row[6:] for row in found] == [row[6:] for row in rows_of(phased())]


def test_unsorted_records_without_genotypes_can_be_copied_but_not_indexed(toy, folder):
    toy.records.append(snv(11, keys="XX", call="7"))
    toy.write(folder)
    assert rows_of(phased())[-1][1] == "11"
    refused("^sorted.vcf.gz: .*bcftools sort", output="sorted.vcf.gz")


def test_a_replaced_output_keeps_its_permissions_and_loses_its_old_index(written):
    for name in ("out.vcf.gz", "out.vcf.gz.csi"):
        Path(name).touch(0o600)
    assemble("reads.bam", "calls.vcf", "out.vcf.gz")
    assert os.stat("out.vcf.gz").st_mode & 0o777 == 0o600
    assert not os.path.exists("out.vcf.gz.csi")


def test_the_table_says_what_the_vcf_says(whole):
    expected = ["sample chromosome position haplotype1 haplotype2 phase_set".split()]
    expected[0] += ["phase_quality", "junction_quality", "unphased_reason"]
    for row in rows_of(whole):
        call = call_of(row)
        if call["GT"] != "1/1":
            alleles = [row[3 + int(digit)] for digit in call["GT"][::2]]
            ours = [call.get(key, ".") for key in ("PS", "PQ", "JQ", "UR")]
            expected.append(["S", *row[:2], *alleles, *ours])
    table = succeed("assemble", "reads.bam", "calls.vcf", "--format", "tsv").stdout
    assert rows_of(table) == expected
    assemble("reads.bam", "calls.vcf", "out.tsv.gz")
    assert gzip.decompress(Path("out.tsv.gz").read_bytes()).decode() == table


def test_the_summary_counts_what_was_written(toy, folder):
    halves = (500, 2400), (2600, 4500)
    toy.reads = [toy.read(f"r{k}", k % 2, *halves[k // 10]) for k in range(20)]
    toy.records += [snv(5001), snv(5101, call="1/1:7"), snv(5201, filter="LowQual")]
    toy.write(folder)
    done = succeed("assemble", "reads.bam", "calls.vcf", "--summary", "run.json", "-t", 2)
    summary = json.loads(Path("run.json").read_text())
    unphased = {reason.name.lower(): 0 for reason in Reason if reason} | {
        "no_reads": 1,
        "filtered": 1,
    }
    sample = {"heterozygous": 6, "phased": 4, "unphased": unphased, "blocks": 2, "block_n50": 1000}
    assert summary["samples"] == {"S": sample}
    assert (summary["version"], summary["records"], summary["threads"]) == (__version__, 7, 2)
    assert list(summary["seconds"]) == ["variants", "phasing", "writing", "total"]
    assert "S: 4 of 6 heterozygous sites phased, in 2 blocks with an N50 of 1,000" in done.stderr
    returned = assemble(folder / "reads.bam", folder / "calls.vcf", folder / "out.vcf")
    assert asdict(returned)["samples"] == summary["samples"]
    assert Path("out.vcf").read_text() == done.stdout


def test_quiet_prints_nothing(written):
    assert succeed("assemble", "reads.bam", "calls.vcf", "--quiet").stderr == ""


def test_the_python_call_writes_to_standard_output_by_default(written, capfd):
    assemble("reads.bam", "calls.vcf")
    written.check(capfd.readouterr().out)


@pytest.mark.parametrize(
    "option, value",
    [
        ("threads", 0),
        ("threads", 2.5),
        ("min_pq", -1),
        ("min_jq", 61),
        ("min_mapq", 256),
        ("min_mapq", "20"),
        ("format", "xlsx"),
    ],
)
def test_the_python_call_checks_its_arguments(written, option, value):
    refused(option, **{option: value})


def test_the_docs_name_every_field_and_reason():
    page = (Path(__file__).parents[2] / "docs" / "output.md").read_text()
    names = [
        *DECLARATIONS | DECLARATIONS_BEYOND_READS,
        *(reason.name.lower() for reason in Reason if reason),
    ]
    assert [name for name in names if f"`{name}`" not in page] == []
