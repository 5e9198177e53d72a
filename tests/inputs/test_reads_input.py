"""Every way in for reads, and every kind of record."""

import gzip
import os
import socket
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import pysam
import pytest
from files import edit, on_contigs, phased, recut, refused, to_cram
from running import succeed
from toy import REFERENCE, call_of, rows_of

from hapwec_cli import assemble


def reasons(text):
    return {call_of(row).get("UR") for row in rows_of(text)}


def test_bam_gives_the_same_with_any_index_or_none(whole):
    os.rename("reads.bam.bai", "reads.bai")
    assert phased() == whole
    os.remove("reads.bai")
    assert phased() == whole
    pysam.index("-c", "-m", "10", "reads.bam")
    assert phased() == whole


def test_records_may_span_blocks(whole):
    recut("reads.bam", 10_007)
    os.remove("reads.bam.bai")
    assert phased() == whole
    pysam.index("reads.bam")
    assert phased() == whole


def test_sam_and_cram_give_the_same_as_bam(whole):
    to_cram()
    assert phased("reads.sam") == whole
    assert phased("reads.cram", reference="ref.fa") == phased(reference="ref.fa")


@pytest.mark.parametrize("name", ["reads.bam", "reads.sam", "reads.cram"])
def test_reads_from_a_pipe(written, name):
    to_cram()
    command = "assemble", "-", "calls.vcf", "-r", "ref.fa"
    written.check(succeed(*command, input=Path(name).read_bytes(), text=False).stdout.decode())


def test_a_descriptor_of_a_regular_file_is_read(written):
    to_cram()
    with open("reads.cram", "rb") as reads, open("calls.vcf", "rb") as calls:
        names = (f"/dev/fd/{file.fileno()}" for file in (reads, calls))
        written.check(phased(*names, reference="ref.fa"))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.rstrip(),
        lambda text: text + b"\n \n\n",
        lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n"),
        gzip.compress,
    ],
    ids=["no final newline", "blank last lines", "windows", "gzip"],
)
def test_sam_as_people_save_it(written, change):
    edit("reads.sam", change)
    written.check(phased("reads.sam"))


@pytest.mark.parametrize("version", ["2.1", "3.0", "3.1"])
def test_each_version_of_cram_is_read_and_its_end_is_checked(written, version):
    to_cram("-O", f"cram,version={version}")
    written.check(phased("reads.cram", reference="ref.fa"))
    edit("reads.cram", lambda data: data[: -30 if version == "2.1" else -38])
    refused("reads.cram: truncated", "reads.cram", reference="ref.fa")


def test_cram_names_a_missing_or_wrong_reference(written):
    to_cram()
    for name in ("ref.fa", "ref.fa.fai"):
        os.remove(name)
    refused("reads.cram: the reference .* missing or wrong.*--reference", "reads.cram")
    Path("other.fa").write_text(f">chr1\n{REFERENCE[:700]}{'A' * 9}{REFERENCE[709:]}\n")
    refused("reads.cram: the reference .* missing or wrong", "reads.cram", reference="other.fa")


def test_cram_does_not_ask_a_server_for_its_reference(written, monkeypatch):
    to_cram()
    os.remove("ref.fa")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("REF_PATH", f"http://127.0.0.1:{server.getsockname()[1]}/%s")
        refused("the reference .* missing or wrong", "reads.cram")
        refused("never uses the network", f"http://127.0.0.1:{server.getsockname()[1]}/reads.bam")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_several_files_add_up_whatever_their_contig_order(toy, folder):
    on_contigs(toy, ["chr1", "chr2", "chr3"])
    toy.write(folder)
    for name, start, end in [("left.bam", 500, 3400), ("right.bam", 2600, 4500)]:
        toy.reads = [
            toy.read(f"{contig}r{k}", k % 2, start, end, contig=contig)
            for contig in toy.contigs
            for k in range(20)
        ]
        toy.write_reads(folder / name)
        toy.contigs.reverse()
    toy.check(phased(["left.bam", "right.bam"]))
    toy.check(phased(["left.bam", "right.sam"]))
    refused("another order.*indexed BAM", ["left.sam", "right.sam"])
    refused("given twice", ["left.bam", "./left.bam"])


def test_all_nine_cigar_operations(toy, folder):
    for read in toy.plain_reads():
        bases = read.bases
        read.bases = f"TTTTT{bases[:100]}GG{bases[100:200]}{bases[203:300]}{bases[350:]}CCC"
        read.cigar = "7H5S100M1P2I99=1X3D97M50N3650M3S"
    toy.write(folder)
    toy.check(phased())


def test_a_cigar_too_long_for_the_record_is_read_from_its_tag(toy, folder):
    toy.reference += "A" * 70_000
    toy.header[1] = "##contig=<ID=chr1>"
    for read in toy.plain_reads():
        read.cigar += "1M1D" * 33_000
        read.bases += "A" * 33_000
    toy.write(folder)
    assert b"CGBI" in gzip.decompress(Path("reads.bam").read_bytes())
    toy.check(phased())


@pytest.mark.parametrize("reference", [None, "ref.fa"])
def test_bases_written_as_equals_signs(toy, folder, reference):
    for read in toy.plain_reads():
        pairs = zip(read.bases, REFERENCE[read.start :], strict=False)
        read.bases = "".join("=" if base == known else base for base, known in pairs)
    toy.write(folder)
    toy.check(phased(reference=reference))


@pytest.mark.parametrize(
    "fields",
    [{"flag": 4}, {"flag": 256}, {"flag": 512}, {"flag": 1024}, {"mapping_quality": 19}],
    ids=["unmapped", "secondary", "failed", "duplicate", "badly mapped"],
)
def test_ignored_reads_and_the_warning_that_nothing_was_phased(toy, folder, fields, caplog):
    toy.reads = [replace(read, **fields) for read in toy.plain_reads()]
    toy.write(folder)
    assert reasons(phased()) == {"no_reads"}
    assert "nothing was phased for S: no usable read" in caplog.text


@pytest.mark.parametrize("quality, least", [(255, 20), (20, 20), (15, 15)])
def test_mapping_qualities_that_pass(toy, folder, quality, least):
    toy.reads = [replace(read, mapping_quality=quality) for read in toy.plain_reads()]
    toy.write(folder)
    toy.check(phased(min_mapq=least))


def test_reads_that_only_share_a_name_are_not_joined(toy, folder):
    toy.reads = [toy.read(f"r{k}", k % 2, 500, 2400) for k in range(20)]
    toy.reads += [toy.read(f"r{k}", 1 - k % 2, 2600, 4500) for k in range(20)]
    toy.records[2].block = toy.records[3].block = 1
    toy.write(folder)
    toy.check(phased())


def test_overlapping_mates_count_once(toy, folder):
    def quality(flags, name="p{k}"):
        toy.reads = [
            toy.read(name.format(k=k, flag=flag), k % 2, 900, 2100, flag=flag, mate=900)
            for k in range(2)
            for flag in flags
        ]
        toy.write(folder)
        return int(call_of(rows_of(phased())[0])["PQ"])

    assert quality([99, 147]) == quality([99]) < quality([99, 147], name="p{k}.{flag}")


def test_a_chromosome_past_the_reach_of_bai(toy, folder):
    toy.write(folder)
    shift, length = 2**31 - 10_000, 2**31 - 1
    toy.header[1] = f"##contig=<ID=chr1,length={length}>"
    toy.records = [replace(r, position=r.position + shift) for r in toy.records]
    sam = [
        f"@SQ\tSN:chr1\tLN:{length}",
        *(replace(r, start=r.start + shift).line() for r in toy.reads),
    ]
    toy.write(folder)
    Path("far.sam").write_text("\n".join(sam) + "\n")
    pysam.view("-b", "-o", "far.bam", "far.sam", catch_stdout=False)
    pysam.index("-c", "far.bam")
    assemble("far.bam", "calls.vcf", "far.vcf.gz")
    assert sorted(path.name for path in folder.glob("far.vcf*")) == ["far.vcf.gz", "far.vcf.gz.csi"]
    toy.check(phased("far.bam", "far.vcf.gz", regions=f"chr1:{shift}-"))


def test_files_that_are_not_aligned_reads_are_named_as_such(written):
    Path("empty.txt").touch()
    Path("reads.fq").write_text("@r1\nACGT\n+\nIIII\n")
    Path("headless.sam").write_text("".join(read.line() + "\n" for read in written.reads))
    Path("unaligned.sam").write_text("@HD\tVN:1.6\nr\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII\n")
    refused("empty.txt: is empty", "empty.txt")
    refused("reads.fq: not BAM, CRAM, SAM", "reads.fq")
    refused("headless.sam: .*samtools view -h", "headless.sam")
    refused("unaligned.sam: .*align the reads", "unaligned.sam")
    refused("calls.vcf: holds variants.*name the reads first", "calls.vcf", "reads.bam")
    refused("missing.bam: cannot open", "missing.bam")
    refused("only one input", "-", "-")


def test_unsorted_reads_are_refused(whole):
    pysam.sort("-n", "-o", "by_name.bam", "reads.bam")
    refused("by_name.bam: not sorted.*samtools sort", "by_name.bam")
