"""CRAM and SAM are decoded in parts, by no more children than there are threads."""

import os
import shutil
import subprocess
import tracemalloc
from array import array
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import numpy as np
import pysam
import pytest
from files import edit, flip, phased, refused, to_cram
from toy import rows_of

from hapwec_cli.formats.bam.alignments import open_reads
from hapwec_cli.formats.bam.cram_containers import SEVERAL_CONTIGS, read_container
from hapwec_cli.formats.bam.cram_fields import Cursor, itf8
from hapwec_cli.formats.bam.decoding import Decoder
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.model.loci import locus_at
from hapwec_cli.runtime.workers import Workers


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("hapwec_cli.formats.bam.cram._PART_BYTES", 20_000)
    monkeypatch.setattr("hapwec_cli.formats.bam.sam._PART_BYTES", 300_000)


def retag(tags):
    with pysam.AlignmentFile("reads.bam") as reads:
        with pysam.AlignmentFile("tagged.bam", "wb", template=reads) as out:
            for number, read in enumerate(reads):
                for tag, value in tags(number).items():
                    read.set_tag(tag, value)
                out.write(read)
    os.replace("tagged.bam", "reads.bam")
    pysam.index("reads.bam")


def content(name, **options):
    with ExitStack() as cleanup:
        reads = open_reads(name, Reference("ref.fa", cleanup), cleanup, **options)
        return b"".join(records.data.tobytes() for records in reads.all_records(Workers(1)))


@pytest.mark.parametrize(
    "layout",
    ["seqs_per_slice=40", "seqs_per_slice=70,multi_seq_per_slice=1,slices_per_container=3"],
)
def test_a_cram_in_many_parts_gives_what_its_bam_gives(whole, small_parts, layout):
    to_cram("-O", f"cram,{layout}")
    assert phased("reads.cram", threads=2) == whole
    os.remove("reads.cram.crai")
    assert phased("reads.cram", threads=2) == whole


@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize("version", ["3.0", "3.1"])
def test_containers_of_one_contig_read_only_their_own_part_of_the_reference(
    whole, monkeypatch, slices, version
):
    layout = f"cram,version={version},seqs_per_slice=20,slices_per_container={slices}"
    to_cram("-O", f"{layout},multi_seq_per_slice=0")
    expected = content("reads.cram", every_tag=True)
    to_cram("-O", f"{layout},multi_seq_per_slice=1")
    stated, runs = [], Decoder.runs

    def note_containers(decoder, parts, header_size):
        stored = BytesIO(b"".join(parts)[26:])
        stated.extend(iter(lambda: read_container(stored, "part", True), None))
        return runs(decoder, parts, header_size)

    monkeypatch.setattr(Decoder, "runs", note_containers)
    assert content("reads.cram", every_tag=True) == expected
    with_reads = [container.contig for container in stated if container.records]
    assert len(with_reads) > 8 and with_reads.count(SEVERAL_CONTIGS) <= 2  # where contigs meet
    assert phased("reads.cram") == whole


def test_numbers_of_a_cram_header_are_read_as_they_were_written():
    for value in (base + step for base in 2 ** np.arange(31) for step in (-1, 0, 1)):
        assert Cursor(itf8(int(value))).number() == value
    assert itf8(0x12345678) == bytes.fromhex("f123456708")


def test_a_sam_in_many_parts_gives_what_its_bam_gives(whole, small_parts):
    assert os.path.getsize("reads.sam") > 1_000_000
    assert phased("reads.sam", threads=2) == whole
    pysam.tabix_compress("reads.sam", "reads.sam.gz")
    assert phased("reads.sam.gz") == whole


@pytest.mark.parametrize("version", ["3.0", "3.1"])
def test_tags_that_no_one_reads_are_not_decoded(written, version):
    retag(lambda number: {"BX": f"barcode{number}", "MI": number})
    to_cram("-O", f"cram,version={version}")
    needed = content("reads.cram")
    unread = {"fi": array("B", range(200)), "zz": "unread", "rq": 0.5}
    retag(lambda number: dict(list(unread.items())[number % 3 :]))
    to_cram("-O", f"cram,version={version}")
    assert content("reads.cram") == needed and b"barcode7" in needed
    assert b"zzZunread" in content("reads.cram", every_tag=True)


def test_a_region_decodes_only_its_own_containers(whole, small_parts):
    to_cram("-O", "cram,seqs_per_slice=40")
    edit("reads.cram", lambda data: flip(data, len(data) // 2))
    refused("reads.cram", "reads.cram")
    expected = [row for row in rows_of(whole) if row[0] == "chr3"]
    assert rows_of(phased("reads.cram", regions="chr3")) == expected


@pytest.mark.parametrize("threads", [1, 2])
def test_many_files_share_as_many_children_as_threads(written, monkeypatch, threads):
    to_cram()
    names = [
        shutil.copy(f"reads.{kind}", f"{k}.{kind}") for k in range(5) for kind in ("cram", "sam")
    ]
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or start(*a, **k))
    written.check(phased(names, reference="ref.fa", threads=threads))
    assert 1 <= len(started) <= threads


def test_a_tag_keeps_its_last_space_at_the_end_of_a_part(written):
    edit("reads.sam", lambda text: text.rstrip() + b"\tzz:Z:space \n\n")
    assert content("reads.sam").endswith(b"zzZspace \0")


def test_a_large_chunk_of_an_index_is_not_loaded_whole(written):
    retag(lambda number: {"zz": "x" * 2_000_000})
    with ExitStack() as cleanup:
        reads = open_reads("reads.bam", None, cleanup)
        (piece,) = reads.pieces(np.array([locus_at(0, 2000)]), Workers(1))
        next(iter(piece.load()))
        tracemalloc.start()
        cleanup.callback(tracemalloc.stop)
        size = sum(len(records.data) for records in piece.load())
        assert tracemalloc.get_traced_memory()[1] < 30_000_000 < 40_000_000 < size


def test_an_unknown_version_of_cram_is_named(written):
    to_cram()
    Path("reads.cram").write_bytes(b"CRAM\4" + Path("reads.cram").read_bytes()[5:])
    refused("this is CRAM 4", "reads.cram")
