"""A damaged file of reads, or a wrong index, never gives a partial result."""

import gzip
import os
import shutil
import struct
from pathlib import Path

import pysam
import pytest
from files import bgzf, edit, flip, noisy_genome, phased, refused, to_cram
from running import run


def block_starts(data):
    at = 0
    while at < len(data):
        yield at
        at += struct.unpack_from("<H", data, at + 16)[0] + 1


def middle_block(data):
    starts = list(block_starts(data))
    return starts[len(starts) // 2]


DAMAGE = {
    "cut between blocks": (lambda data: data[: middle_block(data)], "truncated"),
    "cut in a block": (lambda data: data[: middle_block(data) + 99], "truncated"),
    "content": (lambda data: flip(data, middle_block(data) + 99), "corrupt"),
    "checksum": (lambda data: flip(data, middle_block(data) - 8), "corrupt"),
    "block header": (lambda data: flip(data, middle_block(data)), "corrupt"),
}


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bam_is_blamed_and_not_its_index(whole, damage, indexed):
    change, cause = DAMAGE[damage]
    edit("reads.bam", change)
    if not indexed:
        os.remove("reads.bam.bai")
    refused(f"^reads.bam: {cause}", threads=2)


def test_a_bam_cut_in_a_record_and_closed_again(whole):
    edit("reads.bam", lambda data: bgzf(gzip.decompress(data)[:-100]))
    refused("reads.bam.bai: does not fit reads.bam")
    os.remove("reads.bam.bai")
    refused("^reads.bam: truncated")


@pytest.mark.parametrize("name, cut", [("reads.bam", 28), ("reads.cram", 38), ("reads.sam", 2)])
def test_a_cut_pipe_writes_nothing(written, name, cut):
    to_cram()
    done = run("assemble", "-", "calls.vcf", input=Path(name).read_bytes()[:-cut], text=False)
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr.splitlines()[-1].startswith(b"hapwec: error: standard input: truncated")


@pytest.mark.parametrize("cut", [2, 8, 500, 6_000])
def test_a_sam_cut_anywhere_in_its_last_record(written, cut):
    edit("reads.sam", lambda text: text[:-cut])
    refused("^reads.sam: truncated", "reads.sam")


def test_sizes_past_the_limits_are_refused_before_they_are_read(written):
    content, huge = gzip.decompress(Path("reads.bam").read_bytes()), struct.pack("<I", 2**31)
    record = content.index(b"r0\0") - 36
    for at, message in [(4, "header is over the limit"), (record, "over the limit of 512 MB")]:
        Path("huge.bam").write_bytes(bgzf(content[:at] + huge + content[at + 4 :]))
        refused(message, "huge.bam")


def test_a_corrupt_cram(whole):
    to_cram()
    edit("reads.cram", lambda data: flip(data, len(data) // 2))
    refused("^reads.cram: truncated or corrupt", "reads.cram", reference="ref.fa")


@pytest.mark.parametrize(
    "change", [lambda data: b"", lambda data: data[:99], lambda data: flip(data, 0)]
)
def test_a_damaged_index_is_blamed_and_not_its_bam(whole, change):
    edit("reads.bam.bai", change)
    refused("^reads.bam.bai: the index is truncated or corrupt")


@pytest.mark.parametrize("seed, reads", [(1, 900), (2, None)], ids=["earlier", "another file's"])
def test_an_index_that_does_not_fit(whole, folder, seed, reads):
    other = noisy_genome(seed)
    other.reads = other.reads[:reads]
    other.write_reads(folder / "other.bam")
    shutil.copy("other.bam.bai", "reads.bam.bai")
    refused("^reads.bam.bai: does not fit reads.bam")


def test_an_index_that_has_lost_a_bin_loses_no_reads(whole, caplog):
    def without_a_bin(data):
        (bins,), at = struct.unpack_from("<i", data, 8), 12
        while (header := struct.unpack_from("<Ii", data, at))[0] != 4681 + 3:
            at += 8 + 16 * header[1]
        return (
            data[:8] + struct.pack("<i", bins - 1) + data[12:at] + data[at + 8 + 16 * header[1] :]
        )

    pysam.view("-u", "-o", "stored.bam", "reads.bam", catch_stdout=False)
    pysam.index("stored.bam")
    edit("stored.bam.bai", without_a_bin)
    assert phased("stored.bam") == whole
    assert "stored.bam.bai: this index has gaps" in caplog.text
