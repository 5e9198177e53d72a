"""Splitting a run, by region or over threads, changes nothing."""

import gzip
import os
from pathlib import Path

import pysam
import pysam.bcftools
import pytest
from files import edit, flip, noisy_genome, on_contigs, phased, refused, to_bcf, to_cram, to_tabix
from running import succeed
from toy import rows_of

from hapwec_cli import assemble
from hapwec_cli.evidence import collecting
from hapwec_cli.evidence.calls import site_store
from hapwec_cli.formats.bam import stream as bam_stream


def places(text):
    return [(row[0], int(row[1])) for row in rows_of(text)]


def test_any_number_of_threads_gives_the_same_bytes(whole):
    for threads in (2, 5):
        assert succeed("assemble", "reads.bam", "calls.vcf", "-t", threads).stdout == whole


@pytest.mark.parametrize("indexed", [True, False])
def test_the_size_of_the_pieces_of_work_changes_nothing(whole, monkeypatch, indexed):
    monkeypatch.setattr("hapwec_cli.formats.bam.indexed._SPAN_BYTES", 20_000)
    monkeypatch.setattr(bam_stream, "_STORED_BYTES", 20_000)
    monkeypatch.setattr(collecting, "_STEP_OBSERVATIONS", 300)
    monkeypatch.setattr(site_store, "_GROUP_ROWS", 100)
    if not indexed:
        os.remove("reads.bam.bai")
    assert phased(threads=3) == whole


def test_outputs_for_each_contig_join_into_the_whole(whole):
    to_tabix()
    parts = [f"chr{number}.vcf.gz" for number in (1, 2, 3)]
    for part in parts:
        succeed("assemble", "reads.bam", "calls.vcf.gz", "--region", part[:4], "-o", part)
    assert rows_of(
        "".join(gzip.decompress(Path(p).read_bytes()).decode() for p in parts)
    ) == rows_of(whole)
    joined, single = (pysam.bcftools.concat(*names) for names in (parts, ["whole.vcf"]))
    assert rows_of(joined) == rows_of(single)


@pytest.mark.parametrize("reads", ["reads.bam", "reads.cram", "reads.sam"])
def test_ranges_give_the_same_from_every_kind_of_file(whole, reads):
    to_tabix(), to_bcf(), to_cram("-O", "cram,seqs_per_slice=50")
    options = {
        "regions": ["chr3:100000-", "chr1:20,001-50,000", "1:40000-70000"],
        "reference": "ref.fa",
    }
    expected = phased(**options)
    assert places(expected) == [
        (contig, at)
        for contig, at in places(whole)
        if (contig == "chr1" and 20_001 <= at <= 70_000) or (contig == "chr3" and at >= 100_000)
    ]
    assert phased(reads, "calls.vcf.gz", **options) == expected
    from_bcf = rows_of(phased(reads, "calls.bcf", **options))
    assert [row[8:] for row in from_bcf] == [row[8:] for row in rows_of(expected)]


@pytest.mark.parametrize(
    "region, positions",
    [
        ("chr1:2001-3001", [2001, 3001]),
        ("chr1:2002-3000", []),
        ("chr1:2001", [2001]),
        ("chr1:3001-", [3001, 4001]),
        ("chr1:9000-99999999999", []),
    ],
)
def test_ranges_count_from_one_and_include_both_ends(written, region, positions):
    assert [at for _, at in places(phased(regions=region))] == positions


@pytest.mark.parametrize(
    "bed",
    [
        b"chr1\t1001\t2001\nchr1\t3000\t4000\n",
        b"track name=x\r\n#genes\r\n1 3000 4000 b\r\n1 1001 2001 a\r\n\r\n",
        gzip.compress(b"chr1\t1001\t2001\nchr1\t1500\t3001\nchr9\t0\t5\n"),
    ],
)
def test_bed_counts_from_zero_and_leaves_out_its_end(written, bed):
    Path("genes.bed").write_bytes(bed)
    written.records = written.records[1:3]
    written.check(phased(regions=Path("genes.bed")))


def test_a_contig_name_may_look_like_a_range(toy, folder):
    on_contigs(toy, ["HLA-A*01:01", "HLA-A*01:01:02"])
    toy.write(folder)
    del toy.records[4:]
    toy.check(phased(regions="HLA-A*01:01"))


def test_a_region_is_matched_to_the_records_if_the_header_has_no_contigs(toy, folder):
    del toy.header[1]
    toy.write(folder)
    toy.check(phased(regions="1"))
    refused("has no contig chr9; choose a region on chr1", regions="chr9")


def test_bad_regions_are_refused(written):
    Path("bad.bed").write_text("chr1\t5\n")
    Path("empty.bed").touch()
    refused("has no contig chr9", regions="chr9:1-5")
    refused("ends before it starts", regions="chr1:9-5")
    refused("bad.bed, line 1: not BED", regions="bad.bed")
    refused("empty.bed: holds no regions", regions="empty.bed")
    refused("missing.bed: cannot open", regions="missing.bed")


def test_a_region_reads_only_its_own_part_of_indexed_files(whole):
    to_tabix()
    edit("reads.bam", lambda data: flip(data, len(data) // 2))
    refused("reads.bam: corrupt")
    expected = [row for row in rows_of(whole) if row[0] == "chr3"]
    assert rows_of(phased(calls="calls.vcf.gz", regions="chr3")) == expected


def test_an_index_of_an_earlier_vcf_or_cram_is_not_believed(whole, folder, caplog):
    Path("all.vcf").write_bytes(Path("calls.vcf").read_bytes())
    to_tabix(), to_cram()
    calls, reads = Path("calls.vcf.gz").read_bytes(), Path("reads.cram").read_bytes()
    shorter = noisy_genome(1)
    del shorter.records[900:], shorter.reads[900:]
    shorter.write(folder)
    to_tabix(), to_cram()
    Path("calls.vcf.gz").write_bytes(calls)
    Path("reads.cram").write_bytes(reads)
    refused("calls.vcf.gz.tbi: does not fit calls.vcf.gz", calls="calls.vcf.gz", regions="chr3")
    found = phased("reads.cram", "all.vcf", regions="chr3")
    assert rows_of(found) == [row for row in rows_of(whole) if row[0] == "chr3"]
    assert "crai: does not fit reads.cram and is not used" in caplog.text


def test_many_small_contigs(toy, folder):
    on_contigs(toy, [f"scaffold{number}" for number in range(150)])
    toy.write(folder)
    toy.check(phased())
    assert assemble("reads.bam", "calls.vcf", "part.vcf", regions="scaffold77").records == 4
