"""Whether samples, contigs, reference and individual belong together."""

import gzip
import os
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import pytest
from files import bgzf, edit, noisy_genome, on_contigs, phased, refused
from toy import REFERENCE, call_of, rows_of

from hapwec_cli.formats.contig_names import match_contigs


@pytest.fixture
def trio(toy, folder):
    """S and T have reads and opposite phase at the second site; U has none, and an old phase."""
    toy.samples = ["S", "T", "U"]
    toy.read_groups += ["@RG\tID:t\tSM:T", "@RG\tID:x\tSM:stranger"]
    for record in toy.records:
        record.call += "\t0/1:8\t1|0"
    reads, at = toy.plain_reads(), toy.records[1].position - 1
    first, second = toy.haplotypes
    first[at], second[at] = second[at], first[at]
    others = toy.plain_reads()
    toy.reads = reads + [replace(r, tags=f"RG:Z:{group}") for r in others for group in "tx"]
    toy.write(folder)
    return toy


def genotypes(text, sample):
    found = [call_of(row, sample)["GT"] for row in rows_of(text)]
    return [genotype == found[0] if "|" in genotype else None for genotype in found]


def test_each_sample_is_phased_by_its_own_reads_and_others_are_copied(trio):
    text = phased()
    assert genotypes(text, 0) == [True, False, True, False]
    assert genotypes(text, 1) == [True, True, True, False]
    assert [row[11] for row in rows_of(text)] == ["1|0"] * 4


def test_one_sample_can_be_picked(trio):
    trio.check(phased(samples="S"))
    assert genotypes(text := phased(samples=["T"]), 1) == [True, True, True, False]
    assert [row[9] for row in rows_of(text)] == ["0/1:7"] * 4
    refused("has no sample V; choose from S, T, U", samples="V")
    refused("no read group belongs to sample U", samples="U")


def test_one_sample_on_each_side_is_matched_with_a_note(toy, folder, caplog):
    caplog.set_level("INFO")
    toy.read_groups = ["@RG\tID:g\tSM:other"]
    toy.write(folder)
    toy.check(phased())
    assert "reads of other as those of the VCF's sample S" in caplog.text


@pytest.mark.parametrize("groups, named", [([], "none"), (["g\tSM:A", "h\tSM:B"], "A, B")])
def test_ambiguous_samples_are_listed(toy, folder, groups, named):
    toy.samples, toy.read_groups = ["S", "T"], [f"@RG\tID:{group}" for group in groups]
    for record in toy.records:
        record.call += "\t0/1:8"
    toy.write(folder)
    refused(f"reads' samples: {named}; calls.vcf has: S, T.*--sample")
    toy.check(phased(samples="S", ignore_read_groups=True))


def test_another_individuals_reads_stop_the_run(whole, folder):
    noisy_genome(2).write_reads(folder / "other.bam")
    refused("contradict .* sample S.*--no-identity-check", "other.bam")
    assert len(rows_of(phased("other.bam", identity_check=False))) == len(rows_of(whole))


@pytest.mark.parametrize(
    "names, others, matched",
    [
        (["1", "MT"], ["chr1", "chrM"], {"1": "chr1", "MT": "chrM"}),
        (["chr1", "2"], ["chr1", "chr2"], {"chr1": "chr1", "2": "chr2"}),
        (["1", "chr1"], ["chr1", "x"], {"chr1": "chr1"}),
        (["1"], ["chr1", "Chr1"], {}),
    ],
)
def test_contig_names_match_only_without_ambiguity(names, others, matched):
    assert match_contigs(names, others) == matched


@pytest.mark.parametrize(
    "old, new, message",
    [
        (
            b"chr1",
            b"scaffold_9",
            "no contig in common: calls.vcf has scaffold_9.*reads.bam has chr1",
        ),
        (b"\nchr1", b"\nscaffold_9", "no contig in common: calls.vcf has scaffold_9"),
        (b"length=6000", b"length=6001", "length 6001 in calls.vcf but 6000 in reads.bam"),
        (b"\t4001", b"\t7001", "chr1:7001 lies past the contig's length"),
    ],
)
def test_calls_on_another_genome_are_refused(written, old, new, message):
    edit("calls.vcf", lambda text: text.replace(old, new))
    refused(message)


@pytest.mark.parametrize(
    "fasta, message",
    [
        (f">chr1\n{REFERENCE[1:]}A\n", "disagrees with the VCF's REF at chr1:"),
        (f">chr1\n{REFERENCE[:5000]}\n", "6000 in reads.bam but 5000 in the reference"),
        (f">other\n{REFERENCE}\n", "no contig in common.*reference other.fa has other"),
        (f"{REFERENCE}\n", "other.fa: not a FASTA"),
        ("", "other.fa: not a FASTA"),
    ],
    ids=["shifted", "short", "renamed", "untitled", "empty"],
)
def test_a_wrong_reference_is_refused(written, fasta, message):
    Path("other.fa").write_text(fasta)
    refused(message, reference="other.fa")


def test_a_reference_cut_after_it_was_indexed_is_refused(written):
    edit("ref.fa", lambda text: text[:3000])
    refused("ref.fa: the reference is truncated", reference="ref.fa")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"chr1", b"1 a description"),
        lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"GAT", b"GA\nT").rstrip(),
        gzip.compress,
        bgzf,
    ],
    ids=["renamed", "windows", "ragged", "gzip", "bgzip"],
)
def test_references_as_people_save_them_get_no_file_beside_them(written, folder, change):
    os.remove("ref.fa.fai")
    edit("ref.fa", change)
    written.check(phased(reference="ref.fa"))
    assert [path.name for path in folder.glob("ref*")] == ["ref.fa"]


def test_contigs_that_the_reference_or_the_reads_lack_are_named(toy, folder, caplog):
    on_contigs(toy, ["chr1", "chr2"])
    toy.records.append(replace(toy.records[0], contig="chrUn", truth=None))
    toy.write(folder)
    Path("part.fa").write_text(f">chr1\n{REFERENCE}\n")
    toy.check(phased(reference="part.fa"))
    assert "the reference part.fa has no contig chr2;" in caplog.text
    assert "the reads have no contig chrUn;" in caplog.text
