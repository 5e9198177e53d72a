"""Every way in for calls, and what becomes of each kind of record."""

import bz2
import gzip
import lzma
from codecs import BOM_UTF8
from pathlib import Path

import pytest
from files import bgzf, edit, phased, refused, to_bcf
from running import succeed
from toy import call_of, rows_of, snv

SAVED = {
    "windows": lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n") + b"\r\n",
    "no final newline": bytes.rstrip,
    "blank lines": lambda text: text.replace(b"\n", b"\n\n") + b"  \n",
    "spreadsheet's tabs": lambda text: text.replace(b"\n", b"\t\t\n"),
    "gzip under a plain name": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "lines across blocks": lambda text: bgzf(text, 37),
}


@pytest.mark.parametrize("form", SAVED)
def test_calls_as_people_save_them(written, form):
    clean = phased()
    edit("calls.vcf", SAVED[form])
    assert phased() == clean


@pytest.mark.parametrize("version", ["4.0", "4.1", "4.3", "4.4", "4.5"])
def test_each_version_keeps_its_header_and_gets_plain_genotypes(toy, folder, version):
    toy.header[0] = f"##fileformat=VCFv{version}"
    toy.write(folder)
    toy.check(text := phased())
    assert text.splitlines()[: len(toy.header)] == toy.header


def test_bytes_that_are_not_utf8_survive(written):
    edit("calls.vcf", lambda text: text.replace(b"Frequency", b"Fr\xe9q").replace(b"AF=", b"\xff="))
    phased()
    assert b"Fr\xe9q" in Path("out.vcf").read_bytes()
    assert Path("out.vcf").read_bytes().count(b"\t\xff=0.123456789\t") == 4


@pytest.mark.parametrize("name", ["calls.vcf", "calls.bcf"])
def test_calls_from_a_pipe(written, name):
    to_bcf()
    done = succeed("assemble", "reads.bam", "-", input=Path(name).read_bytes(), text=False)
    assert [row[9] for row in rows_of(done.stdout.decode())] == [r[9] for r in rows_of(phased())]


@pytest.mark.parametrize(
    "alt, keys, call, new_keys, new_call",
    [
        ("C", "GT", "1", "GT", "1"),
        ("C", "GT:XX", ".", "GT:XX", "."),
        ("C", "GT:XX", ".|1:007", "GT:XX", "./1:007"),
        ("C", "GT:XX:PS", "1|1:30.00:5", "GT:XX:PS", "1/1:30.00:."),
        ("C", "GT:XX:YY", "0/0::30", "GT:XX:YY", "0/0::30"),
        ("C", "XX", "3000000000", "XX", "3000000000"),
        ("C", "GT:XX:YY", "0/1", "GT:XX:YY:UR", "0/1:.:.:no_reads"),
        ("C", "XX:GT", "7:1|0", "XX:GT:UR", "7:1/0:no_reads"),
        ("C", "GT:PSL:PSO:PSQ", "|0|1:a,a:1,1:9,9", "GT:PSL:PSO:PSQ:UR", "/0/1:.:.:.:no_reads"),
        ("C", "GT:HP", "0/1:3", "GT:HP:UR", "0/1:3:no_reads"),
        ("C", "GT", "0|0|1", "GT:UR", "0/0/1:no_reads"),
        ("C", "GT", "0|" * 8 + "1", "GT:UR", "0/" * 8 + "1:high_ploidy"),
        ("C", "GT", "0/2", "GT:UR", "0/2:unsupported_allele"),
        ("<DEL>", "GT", "0/1", "GT:UR", "0/1:unsupported_allele"),
        ("C,*", "GT", "1/2", "GT:UR", "1/2:no_reads"),
        ("A[chr2:5[", "GT", "0/1", "GT:UR", "0/1:no_reads"),
        ("A" * 201, "GT", "0/1", "GT:UR", "0/1:no_reads"),
        ("<NON_REF>", "GT:MIN_DP", "0/0:9", "GT:MIN_DP", "0/0:9"),
    ],
)
def test_any_call_passes_through(toy, folder, alt, keys, call, new_keys, new_call):
    toy.records.append(record := snv(5801, keys=keys, call=call))
    record.alt = alt
    toy.write(folder)
    assert rows_of(phased())[-1] == [*record.line().split("\t")[:8], new_keys, new_call]


def test_positions_at_the_telomeres(toy, folder):
    toy.records = [snv(1), *toy.records, snv(6000)]
    toy.records[0].position, toy.records[-1].position = 0, 6001
    toy.write(folder)
    toy.check(phased(reference="ref.fa"))


def test_filtered_calls_are_phased_on_request(toy, folder, caplog):
    for record in toy.records:
        record.filter = "LowQual"
    toy.write(folder)
    assert {call_of(row)["UR"] for row in rows_of(phased())} == {"filtered"}
    assert "--include-filtered" in caplog.text
    toy.check(phased(include_filtered=True))


def test_other_tools_phase_is_replaced(toy, folder):
    toy.header += [
        '##FORMAT=<ID=HP,Number=.,Type=String,Description="Phasing haplotype identifier">',
        '##FORMAT=<ID=JQ,Number=1,Type=Integer,Description="Phred odds of a switch in the gap">',
        '##FORMAT=<ID=PS,Number=1,Type=String,Description="Phase set">',
    ]
    for record in toy.records:
        record.keys, record.call = "GT:HP:JQ:XX:PS", "0|1:5-1,5-2:255:7:PATMAT"
    toy.write(folder)
    toy.check(text := phased())
    assert "5-1" not in text and ":255:" not in text and text.count("<ID=PS,") == 1
    assert "<ID=PS,Number=1,Type=Integer" in text


def test_a_field_of_ours_that_means_something_else_is_not_overwritten(toy, folder):
    toy.header.append('##FORMAT=<ID=UR,Number=1,Type=Integer,Description="Unique reads">')
    toy.write(folder)
    refused("FORMAT/UR means something else")


def test_phasing_the_output_again_changes_nothing(whole):
    assert phased(calls="whole.vcf") == whole


def test_a_file_without_samples_is_copied(written, caplog):
    edit(
        "calls.vcf",
        lambda text: b"".join(
            b"\t".join(line.split(b"\t")[:8]) + b"\n" for line in text.splitlines()
        ),
    )
    assert rows_of(phased()) == rows_of(Path("calls.vcf").read_text())
    assert "no samples" in caplog.text


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: b"", "is empty"),
        (lambda text: text.decode().encode("utf-16"), "not a VCF in UTF-8"),
        (lambda text: text.replace(b"\n", b"\r"), "CR alone"),
        (lambda text: text[:100], "no #CHROM line"),
        (lambda text: text[:-5], "truncated in its last record"),
        (lambda text: text[:-20], "line 11: not 10 tab-separated columns"),
        (lambda text: text.replace(b"\t", b" "), "with tabs between"),
        (lambda text: text.replace(b"\tS\n", b"\tS\tS\n"), "sample S appears twice"),
        (lambda text: text.replace(b"2001", b"2e3"), "line 9: POS is not a whole number"),
        (lambda text: text.replace(b"4001", b"2147483648"), "line 11: POS .* to 2147483647"),
        (lambda text: text.replace(b"0/1", b"0-1"), "genotype at chr1:1001 is malformed"),
        (lambda text: text.replace(b"3001", b"1500"), "not sorted at chr1:1500.*bcftools sort"),
        (lambda text: text.replace(b"1\t2001", b"2\t2001"), "not sorted at chr1:3001"),
        (lambda text: text + text, "line 12: a header line.*bcftools concat"),
        (lambda text: gzip.compress(text)[:-9], "truncated"),
        (lambda text: bgzf(text)[:-28], "truncated"),
        (lambda text: bgzf(text).replace(b"\0\0\x1f\x8b", b"\0\1\x1f\x8b"), "corrupt"),
    ],
)
def test_bad_calls_are_refused_by_name(written, change, message):
    edit("calls.vcf", change)
    refused(f"^calls.vcf.*{message}")


@pytest.mark.parametrize(
    "change", [lambda data: data[:-28], lambda d: bgzf(gzip.decompress(d)[:-9])]
)
def test_a_cut_bcf_is_refused(written, change):
    to_bcf()
    edit("calls.bcf", change)
    refused("^calls.bcf: .*make it again", calls="calls.bcf")
