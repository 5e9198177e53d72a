"""Indexes beside inputs and outputs, contig names in regions, and what messages call a pipe."""

import gzip
import os
import re
import struct
from pathlib import Path

import pysam
import pysam.bcftools
import pytest
from files import bgzf, on_contigs, phased, to_bcf, to_cram
from running import refusal
from toy import rows_of

from hapwec_cli import assemble, haplotag, sequences


def renumber_contigs(numbers):
    """Make calls.bcf, whose header lists its contigs in order but gives them these numbers."""
    to_bcf()
    data = gzip.decompress(Path("calls.bcf").read_bytes())
    end = 9 + struct.unpack_from("<I", data, 5)[0]
    renumbered = iter(numbers)
    text = re.sub(
        rb"(##contig=.*IDX=)\d+", lambda found: b"%b%d" % (found[1], next(renumbered)), data[9:end]
    )
    records, at = bytearray(data[end:]), 0
    while at < len(records):
        shared, individual, contig = struct.unpack_from("<IIi", records, at)
        struct.pack_into("<i", records, at + 8, numbers[contig])
        at += 8 + shared + individual
    header = data[:5] + struct.pack("<I", len(text)) + text
    Path("calls.bcf").write_bytes(bgzf(header + records, 100))
    pysam.bcftools.index("--force", "calls.bcf")


@pytest.mark.parametrize("numbers", [(1, 2, 3), (0, 4, 7), (2, 0, 1)])
def test_a_region_of_a_bcf_goes_by_its_contig_numbers(toy, folder, numbers):
    on_contigs(toy, "abc")
    toy.write(folder)
    renumber_contigs(numbers)
    for contig in "abc":
        rows = rows_of(phased(calls="calls.bcf", regions=contig))
        assert [(row[0], "|" in row[9]) for row in rows] == [(contig, True)] * 4


def test_a_contig_with_colons_may_be_known_to_the_reads_or_the_records_alone(toy, folder):
    on_contigs(toy, ["HLA-A*01:01", "HLA-B*07:02"])
    del toy.records[4:], toy.header[2]
    toy.write(folder)
    assert rows_of(phased(regions="HLA-B*07:02")) == []
    del toy.header[1]
    toy.write(folder)
    toy.check(phased(regions="HLA-A*01:01"))
    assert sequences("out.vcf", "ref.fa", "out.fa", regions="HLA-A*01:01").blocks == 1


def test_an_output_through_links_has_its_new_index_beside_each(written):
    os.mkdir("store"), os.mkdir("stage")
    os.symlink("../store/real.vcf.gz", "stage/staged.vcf.gz")
    os.symlink("stage/staged.vcf.gz", "out.vcf.gz")
    names = ["out.vcf.gz", "stage/staged.vcf.gz", "store/real.vcf.gz"]
    for name in names:
        Path(f"{name}.tbi").write_text("old"), Path(f"{name}.csi").write_text("old")
    assemble("reads.bam", "calls.vcf", "out.vcf.gz")
    for name in names:
        assert not os.path.lexists(f"{name}.csi")
        with pysam.TabixFile(name) as file:
            assert len(list(file.fetch("chr1"))) == 4


@pytest.mark.parametrize(
    "output, gone, kept",
    [
        ("out.vcf", "out.vcf.idx", "out.bai out.csi"),
        ("out.vcf.gz", "out.vcf.csi out.vcf.gz.gzi", "out.bai"),
        ("out.bam", "out.bai out.csi out.bam.csi out.bam.pbi", "out.crai"),
        ("shared.bam", "shared.bai", "shared.bcf shared.csi"),
        ("out.cram", "out.crai", "out.bai"),
        ("out.fa", "out.fa.fai out.dict", "out.bai"),
        ("out.fa.gz", "out.fa.gz.fai out.fa.gz.gzi out.dict", "out.fa.fai"),
    ],
)
def test_old_indexes_go_and_those_of_other_files_stay(written, output, gone, kept):
    assemble("reads.bam", "calls.vcf", "phased.vcf")
    for name in [*gone.split(), *kept.split()]:
        Path(name).touch()
    if ".vcf" in output:
        assemble("reads.bam", "calls.vcf", output)
    elif ".fa" in output:
        sequences("phased.vcf", "ref.fa", output)
    else:
        haplotag("reads.bam", "phased.vcf", output, reference="ref.fa")
    assert list(filter(os.path.exists, [*gone.split(), *kept.split()])) == kept.split()


@pytest.mark.parametrize("given, written_as", [(None, 0), ("2.1", 0), ("3.0", 0), ("3.1", 1)])
def test_cram_is_3_0_unless_the_input_was_newer(written, given, written_as):
    assemble("reads.bam", "calls.vcf", "phased.vcf")
    if given:
        to_cram("-O", f"cram,version={given}")
    reads, reference = ("reads.cram", "ref.fa") if given else ("reads.bam", None)
    haplotag(reads, "phased.vcf", "out.cram", reference=reference)
    assert Path("out.cram").read_bytes()[:6] == b"CRAM\3" + bytes([written_as])


def test_a_pipe_that_is_read_twice_keeps_its_name_in_messages(written):
    Path("cut.bam").write_bytes(Path("reads.bam").read_bytes()[:-28])
    with open("cut.bam") as reads:
        message = refusal("haplotag", "-", "calls.vcf", "-o", "out.bam", stdin=reads)
    assert message.startswith("hapwec: error: standard input: truncated")
