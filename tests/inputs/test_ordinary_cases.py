"""Calls and reads of the kinds that trip phasers up, each with its right result."""

from dataclasses import replace

import pytest
from running import succeed
from toy import NEXT_BASE, Read, snv

from hapwec_cli import assemble

CASES = []


def case(change):
    CASES.append(change)
    return change


@case
def clean(toy):
    pass


@case
def contig_without_chr_prefix(toy):
    toy.header[1] = "##contig=<ID=1,length=6000>"
    for record in toy.records:
        record.contig = "1"


@case
def one_sample_under_two_names(toy):
    toy.read_groups = ["@RG\tID:g\tSM:other"]


@case
def bare_header(toy):
    del toy.header[1:]


@case
def gvcf_symbolic_allele(toy):
    for record in toy.records:
        record.alt += ",<NON_REF>"


@case
def two_alt_alleles(toy):
    record = toy.records[1]
    toy.haplotypes[0][record.position - 1] = other = NEXT_BASE[record.alt]
    toy.records[1] = replace(record, alt=f"{record.alt},{other}", call="1/2:7", truth="2|1")


@case
def two_alt_alleles_on_two_lines(toy):
    record = toy.records[1]
    toy.haplotypes[0][record.position - 1] = other = NEXT_BASE[record.alt]
    toy.records.insert(2, replace(record, alt=other, truth="1|0"))


@case
def homozygous_record_at_same_position(toy):
    record = toy.records[1]
    toy.records.insert(1, replace(record, alt=NEXT_BASE[record.alt], call="0/0:7", truth=None))


@case
def haploid_and_missing_calls(toy):
    toy.records += [snv(4101, call="1:7"), snv(4201, call="./.:7"), snv(4301, call="./1:7")]


@case
def filtered_call(toy):
    toy.records[1].filter, toy.records[1].truth = "LowQual", None


@case
def old_phase_in_text_phase_sets(toy):
    toy.header.append('##FORMAT=<ID=PS,Number=1,Type=String,Description="Phase set">')
    toy.records.append(snv(5801))
    for record in toy.records:
        record.keys, record.call = "GT:XX:PS", "0|1:7:PATMAT"


@case
def false_heterozygote(toy):
    toy.records.insert(2, snv(2501))


@case
def no_records(toy):
    toy.records = []


@case
def lower_case_reference(toy):
    toy.reference = toy.reference.lower()


@case
def reads_without_qualities_or_bases(toy):
    for read in toy.plain_reads():
        read.qualities = "*"
    toy.reads[5].bases = "*"


@case
def hard_clips_and_explicit_matches(toy):
    for read in toy.plain_reads():
        read.cigar = f"50H100={len(read.bases) - 100}M50H"


@case
def variants_at_exon_edges(toy):
    for read in toy.plain_reads():
        head, tail = read.bases[: 1003 - read.start], read.bases[1998 - read.start :]
        read.bases, read.cigar = head + tail, f"{len(head)}M995N{len(tail)}M"


@case
def one_variant_per_mate(toy):
    toy.reads = []
    for k in range(36):
        a, b = (toy.records[site].position - 60 - k for site in ((0, 2), (1, 3), (1, 2))[k % 3])
        toy.reads += [
            toy.read(f"p{k}", k % 2, a, a + 150, flag=99, mate=b),
            toy.read(f"p{k}", k % 2, b, b + 150, flag=147, mate=a),
        ]


@case
def split_reads(toy):
    toy.reads = []
    for k in range(20):
        left, right = toy.read(f"r{k}", k % 2, 500, 2400), toy.read(f"r{k}", k % 2, 2600, 4500)
        first = Read(left.name, 500, "1900M1900S", left.bases + right.bases)
        second = Read(left.name, 2600, "1900H1900M", right.bases, flag=2048)
        first.tags += " SA:Z:chr1,2601,+,1900S1900M,60,1;"
        second.tags += " SA:Z:chr1,501,+,1900M1900S,60,1;"
        toy.reads += [first, second]


@case
def two_unlinked_blocks(toy):
    halves = (500, 2400), (2600, 4500)
    toy.reads = [toy.read(f"r{k}", k % 2, *halves[k // 10]) for k in range(20)]
    toy.records[2].block = toy.records[3].block = 1


@pytest.mark.parametrize("change", CASES)
def test_case(change, toy, folder):
    change(toy)
    toy.write(folder)
    toy.check(succeed("assemble", "reads.bam", "calls.vcf").stdout)
    assemble("reads.bam", "calls.vcf", "out.vcf", reference="ref.fa")
    toy.check((folder / "out.vcf").read_text())
