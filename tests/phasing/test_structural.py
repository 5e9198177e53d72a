"""Structural variants and long repeats, in the main VCF and in a further one."""

import gzip
import os
from dataclasses import replace

import pytest
from carriers import Carriers
from running import refusal, succeed
from toy import call_of, rows_of

import hapwec_cli

REPEAT = "G" + "CAGCTG" * 50


@pytest.fixture
def sample():
    return Carriers()


def deletion(sample, size=600, position=4000, truth="0|1", **fields):
    info = f"SVTYPE=DEL;SVLEN=-{size}"
    return sample.call(position, "N", "<DEL>", truth, info, **fields)


@pytest.mark.parametrize("further", [False, True])
@pytest.mark.parametrize(
    "gain, position, ref, alt, info",
    [
        (-600, 4000, 601, 1, "."),
        (-600, 4001, 600, "N", "SVTYPE=DEL;SVLEN=-600"),
        (-600, 3960, "N", "<DEL>", "SVTYPE=DEL;SVLEN=640"),
        (-600, 4300, "N", "<DEL:ME>", "END=4880"),
        (900, 4000, "N", "<INS>", "SVTYPE=INS;SVLEN=830"),
        (900, 4030, "N", "ACGT" * 226, "SVTYPE=INS;SVLEN=904"),
        (900, 3200, 1, "<DUP:TANDEM>", "SVTYPE=DUP;END=4100"),
    ],
)
def test_each_way_to_write_a_call(sample, folder, further, gain, position, ref, alt, info):
    sample.carry(1, 4000, gain)
    sample.sequence()
    ref, alt = (sample.bases(position, a) if isinstance(a, int) else a for a in (ref, alt))
    sample.call(position, ref, alt, "0|1", info, further)
    sample.phase(folder)


def test_a_rough_call_under_50_bases_is_found_away_from_its_position(sample, folder):
    sample.further_header.append('##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type">')
    sample.carry(0, 3900, 35)
    sample.sequence()
    sample.call(4000, "N", "N" + "ACGTT" * 7, "1|0", "SVTYPE=INS;SVLEN=35", further=True)
    sample.phase(folder)


def test_a_gap_that_the_aligner_split_and_shifted(sample, folder):
    def scatter(side, chance):
        for start in (3700, 4200) * side:
            sample.carry(1, start + chance.randrange(100), -100)

    sample.sequence(change=scatter)
    deletion(sample, 200)
    sample.phase(folder)


@pytest.mark.parametrize(
    "alt, info",
    [
        ("<INV>", "END=6000"),
        ("N[chr1:90000[", "SVTYPE=BND"),
        ("<DEL>", "SVLEN=-2000"),
        ("<INS>", "SVLEN=20000"),
        ("<DUP>", "END=6000"),
    ],
)
def test_reads_that_are_clipped_just_before_the_breakpoint(sample, folder, alt, info):
    for number in range(8):
        sample.reads.append(sample.aligned(f"a{number}", 0, 500, 8500))
        sample.reads.append(sample.aligned(f"b{number}", 1, 500, 3985, clips=(0, 900)))
    sample.records = sample.records[:2]
    sample.call(4000, "N", alt, "0|1", info)
    sample.phase(folder)


def test_an_intron_says_nothing_of_a_call_inside_it(sample, folder):
    sample.sequence()
    for read in sample.reads:
        read.cigar, read.bases = "2500M3000N2500M", read.bases[:2500] + read.bases[5500:]
    deletion(sample, truth=None)
    assert sample.phase(folder)[4000]["UR"] == "no_reads"


def test_a_tetraploid_with_one_event_in_two_files(folder):
    sample = Carriers(positions=range(1001, 8002, 350), ploidy=4)
    sample.carry(1, 4000, 300)
    sample.carry(3, 4000, 300)
    sample.sequence()
    sample.call(4000, "N", "<INS>", "0|1|0|1", "SVLEN=300")
    sample.call(3980, "N", "<INS>", "0|1|0|1", "SVLEN=280", further=True)
    assert sample.phase(folder)[4000]["JQ"] == "60"


@pytest.mark.parametrize("ref, alt", [("A-C", "A"), ("N", "<CNV>"), ("N", "<INS>")])
def test_a_record_of_no_known_kind_or_size_says_so(sample, folder, ref, alt):
    sample.sequence()
    sample.call(4000, ref, alt, None)
    assert sample.phase(folder)[4000]["UR"] == "unsupported_allele"


def test_a_call_links_two_blocks(sample, folder):
    sample.carry(1, 4400, 300)
    sample.sequence(spans=((500, 5500), (3500, 8500)))
    sample.call(4400, "N", "<INS>", "0|1", "SVLEN=300", further=True)
    sample.phase(folder)


@pytest.mark.parametrize("sides", [(), (0, 1)])
def test_a_false_call_is_dropped(sample, folder, sides):
    for side in sides:
        sample.carry(side, 4000, -600)
    sample.sequence()
    deletion(sample, truth=None)
    assert sample.phase(folder)[4000]["UR"] == "looks_homozygous"


def test_a_false_call_does_not_take_the_reads_of_another(sample, folder):
    sample.carry(1, 4100, -420)
    sample.sequence()
    deletion(sample, 420, 4100)
    deletion(sample, 640, truth=None)
    sample.phase(folder)


def test_deletions_of_like_size_on_opposite_haplotypes(sample, folder):
    sample.carry(0, 4040, -56)
    sample.carry(1, 4000, -68)
    sample.sequence()
    deletion(sample, 68)
    deletion(sample, 56, 4040, "1|0")
    sample.phase(folder)


def test_a_deletion_is_refuted_by_calls_on_its_own_haplotype(sample, folder):
    sample.add(4001, [1])
    sample.add(4501, [1])
    sample.sequence(spans=((3500, 8500),))
    for number in range(8):
        sample.reads.append(sample.aligned(f"a{number}", 0, 500, 8500))
        sample.reads.append(sample.aligned(f"b{number}", 1, 500, 3000, clips=(0, 900)))
    deletion(sample, 3000, 3000, truth=None)
    assert sample.phase(folder)[3000]["UR"] == "overlap"


@pytest.mark.parametrize("star", [False, True])
def test_a_small_call_under_a_deletion_lies_on_the_other_haplotype(sample, folder, star):
    sample.add(4301, [0])
    small = sample.records[2]
    if star:
        small.alt, small.call, small.truth = small.alt + ",*", "1/2:7", "1|2"
    sample.carry(1, 4000, -600)
    sample.sequence()
    deletion(sample, further=True)
    sample.phase(folder)


@pytest.mark.parametrize("gains, drift", [((600, -60), 0), ((6, 12), 0), ((6, 12), -4)])
def test_a_repeat_with_two_alt_lengths_keeps_its_fields_in_step(sample, folder, gains, drift):
    def slip(side, chance):
        sample.carry(side, 4010 + chance.randrange(150), gains[side])
        sample.carry(side, 4280, drift)
        for position in chance.sample(range(4700, 6900), 60 if drift else 0):
            sample.carry(side, position, -1)

    sample.plant(4000, REPEAT)
    sample.sequence(12, change=slip)
    sample.further_header.append('##INFO=<ID=TRID,Number=1,Type=String,Description="Repeat">')
    short, long = sorted(300 + gain for gain in gains)
    alts = ",".join((REPEAT + REPEAT[1:] * 2)[: size + 1] for size in (short, long))
    truth = "1|2" if gains[0] < gains[1] else "2|1"
    sample.call(4000, REPEAT, alts, truth, "TRID=a", True, keys="GT:AL", call=f"1/2:{short},{long}")
    call = sample.phase(folder)[4000]
    assert call["AL"] == (f"{short},{long}" if call["GT"] == "1|2" else f"{long},{short}")


@pytest.mark.parametrize("position, size, further", [(3990, 610, True), (4010, 520, False)])
def test_one_event_in_two_records_counts_once(sample, folder, position, size, further):
    sample.carry(1, 4000, -600)
    sample.sequence(spans=((500, 2500), (3000, 8500)))
    sample.reads.append(sample.aligned("bridge", 1, 1500, 5500))
    deletion(sample)
    alone = sample.phase(folder)
    deletion(sample, size, position, further=further)
    both = sample.phase(folder)
    assert both[position]["PQ"] == alone[4000]["PQ"]
    assert both[min(position, 4000)]["JQ"] == alone[4000]["JQ"]
    assert both[max(position, 4000)]["JQ"] == "60"
    assert all(both[at] == alone[at] for at in (1001, 2001, 7001, 8001))


def test_a_block_is_named_for_a_twin_that_comes_first(sample, folder):
    sample.records = sample.records[2:]
    sample.carry(1, 4000, -600)
    sample.sequence()
    deletion(sample)
    deletion(sample, 610, 3990, further=True)
    sample.further[0].alt, sample.further[0].info = "<DEL>,<DEL>", "SVLEN=-610,-5"
    sample.further[0].call, sample.further[0].truth = "1/2:7", "2|1"
    calls = sample.phase(folder)
    assert calls[3990]["GT"] == "1|2"
    assert (calls[3990]["JQ"], calls[4000]["JQ"]) == (".", "60")


@pytest.fixture
def two_files(sample, folder):
    sample.carry(1, 4000, -600)
    sample.sequence()
    deletion(sample, further=True)
    sample.write(folder)
    return "assemble", "reads.bam", "calls.vcf", "-o", "out.vcf", "--also", "further.vcf"


def test_a_further_file_keeps_its_own_names_header_and_format(sample, folder, two_files):
    sample.further_sample, sample.further_header = "SAMPLE", ["##source=caller"]
    sample.write(folder)
    (folder / "further.vcf").write_text((folder / "further.vcf").read_text().replace("chr1", "1"))
    succeed(*two_files, "out.vcf.gz", "--region", "chr1:1-7500")
    text = gzip.decompress((folder / "out.vcf.gz").read_bytes()).decode()
    (row,) = rows_of(text)
    assert "##source=caller\n" in text and "\tSAMPLE\n" in text and row[0] == "1"
    assert call_of(row)["PS"] == "1001" and (folder / "out.vcf.gz.tbi").exists()
    assert "caller" not in (folder / "out.vcf").read_text()


def test_samples_are_matched_by_name_and_others_are_copied(sample, folder, two_files):
    sample.further_sample = "T\tS"
    sample.further = [replace(sample.further[0], call="1|0:3\t0/1:7")]
    sample.write(folder)
    hapwec_cli.assemble("reads.bam", "calls.vcf", "out.vcf", also=[("further.vcf", "sv.vcf")])
    (row,) = rows_of((folder / "sv.vcf").read_text())
    assert row[9] == "1|0:3" and call_of(row, 1)["PS"] == "1001"


@pytest.mark.parametrize(
    "output, fault",
    [("out.vcf", "two outputs"), ("further.vcf", "an input"), ("/dev/full", "cannot write")],
)
def test_outputs_appear_together_or_not_at_all(folder, two_files, output, fault):
    before = set(os.listdir())
    with pytest.raises(hapwec_cli.HapwecError, match=fault):
        hapwec_cli.assemble("reads.bam", "calls.vcf", "out.vcf", also=[("further.vcf", output)])
    assert set(os.listdir()) == before


def test_a_further_file_of_another_genome_is_refused(folder, two_files):
    path = folder / "further.vcf"
    path.write_text(path.read_text().replace("length=9000", "length=9500"))
    assert "has length 9500 in further.vcf" in refusal(*two_files, "sv.vcf")
