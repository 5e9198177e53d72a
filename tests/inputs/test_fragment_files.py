"""HapCUT2's fragment files."""

import gzip
from codecs import BOM_UTF8
from pathlib import Path

import pytest
from files import edit, phased, refused
from running import succeed
from toy import snv

# Records 1, 2, 4 and 5 are the toy's sites; record 3 is homozygous.
FORMS = {
    "default": "2 r{k} 1 {a}{b} 4 {a}{b} IIII",
    "new": "2 r{k} 0 -1 -1 1 {a}{b} 4 {a}{b} IIII",
    "hi-c": "2 r{k}_MP 1 4 2000 1 {a}{b} 4 {a}{b} IIII",
    "linked": "1 l{k} 2 BC{k} -1 1 {a}{b} II\n1 r{k} 2 BC{k} -1 4 {a}{b} II",
    "qualities past the tilde": "2 r{k} 1 {a}{b} 4 {a}{b} \x7f\x85\xa0\xff",
}


@pytest.fixture(autouse=True)
def calls(toy, folder):
    toy.records.insert(2, snv(2501, call="1/1:7"))
    toy.write(folder)
    write_fragments(FORMS["default"])


def write_fragments(form):
    lines = (form.format(k=k, a=k % 2, b=1 - k % 2) + "\n" for k in range(20))
    Path("fragments").write_bytes("".join(lines).encode("latin-1"))


@pytest.mark.parametrize("form", FORMS)
def test_each_format(toy, form):
    write_fragments(FORMS[form])
    toy.check(phased("fragments"))


def test_reads_without_a_barcode_are_not_linked(toy):
    write_fragments(FORMS["linked"].replace("BC{k}", "NULL"))
    toy.records[3].block = toy.records[4].block = 1
    toy.check(phased("fragments"))


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        bytes.rstrip,
        lambda text: text.replace(b" ", b"\t"),
        lambda text: BOM_UTF8 + text.replace(b"\n", b" \r\n\r\n"),
    ],
)
def test_as_people_save_them(toy, change):
    edit("fragments", change)
    toy.check(phased("fragments"))


def test_from_a_pipe_and_together_with_a_bam(toy):
    command = "assemble", "-", "reads.bam", "calls.vcf"
    toy.check(succeed(*command, input=Path("fragments").read_text()).stdout)


def test_a_region_keeps_the_numbering_of_records(toy):
    del toy.records[:1]
    toy.check(phased("fragments", regions="chr1:2000-"))


@pytest.mark.parametrize(
    "line", ["2 r 1 01 II", "1 r 1 01 I", "1 r 1 01 III", "1 r 0 01 II", "1 r 1 0x II", "1 r 1"]
)
def test_a_bad_line_is_named(line):
    edit("fragments", lambda text: text + line.encode())
    refused("fragments, line 21: not a whole fragment", "fragments")


@pytest.mark.parametrize("regions", [[], ["chr1"]])
def test_fragments_made_from_another_vcf_are_refused(regions):
    write_fragments("1 r{k} 5 {a}{b} II")
    refused("names variant 6, but calls.vcf has 5", "fragments", regions=regions)
    write_fragments("1 r{k} 1 {a}{b}{a}{b} IIII")
    refused("contradict calls that are not heterozygous", "fragments", regions=regions)
