import gzip
import math
import random
from collections import defaultdict
from dataclasses import replace

import pysam
import pytest
from phased_toys import phase
from running import refusal, succeed
from toy import NEXT_BASE, REFERENCE, Read, snv

from hapwec_cli import HapwecError, haplotag

OURS = ("HP:", "PS:", "PC:")


def lines(path, *options):
    return pysam.view(*options, str(path)).splitlines()


def without_tags(line):
    return [field for field in line.split("\t") if not field.startswith(OURS)]


def tags(path="out.bam"):
    """For each name, the HP and PS of each of its records."""
    found = defaultdict(list)
    with pysam.AlignmentFile(path, reference_filename="ref.fa") as file:
        for read in file:
            own = dict(read.get_tags())
            found[read.query_name].append((own.get("HP"), own.get("PS")))
    return found


def tag(toy, folder, **options):
    toy.write(folder)
    haplotag("reads.bam", "calls.vcf", "out.bam", **options)
    return tags()


def test_every_record_is_kept_in_order_and_old_tags_are_replaced(toy, folder):
    for read in phase(toy).plain_reads():
        read.tags = "HP:i:7 RG:Z:g PS:Z:old XB:B:s,1,2 PC:i:9 XZ:Z:HPC"
    toy.reads += [toy.read("far", 0, 5000, 5100, tags="HP:i:1 PS:i:5")]
    toy.write(folder)
    with open("reads.sam", "a") as sam:
        sam.write("lost\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\t*\tHP:i:1\n")
    done = succeed("haplotag", "reads.sam", "calls.vcf", "-o", "out.bam", "--list", "list.tsv.gz")
    assert "tagged 20 of 22 records" in done.stderr
    assert [*map(without_tags, lines("out.bam"))] == [*map(without_tags, lines("reads.sam"))]
    assert [line.count("\tHP:") for line in lines("out.bam")] == [1] * 20 + [0, 0]
    untagged = dict.fromkeys(["far", "lost"], [(None, None)])
    assert tags() == {f"r{k}": [(1 + k % 2, 1001)] for k in range(20)} | untagged
    listed = gzip.decompress((folder / "list.tsv.gz").read_bytes()).decode().splitlines()
    assert listed[:2] == ["#readname\thaplotype\tphaseset\tchromosome", "r0\tH1\t1001\tchr1"]
    assert listed[-2:] == ["far\tnone\tnone\tchr1", "lost\tnone\tnone\t*"]
    haplotag("out.bam", "calls.vcf", "again.bam")
    assert lines("again.bam") == lines("out.bam")
    assert "ID:hapwec.1\tPN:hapwec\tPP:hapwec\t" in lines("again.bam", "-H", "--no-PG")[-1]


def test_the_parts_of_a_molecule_agree(toy, folder):
    read = phase(toy).read
    toy.plain_reads()
    split = read("split", 1, 900, 2100, tags="RG:Z:g SA:Z:chr1,101,+,1200H100M,60,0;")
    part = read("split", 1, 100, 200, flag=0x800, tags="RG:Z:g SA:Z:chr1,901,+,1200M100S,60,0;")
    toy.reads += [
        read("pair", 0, 100, 200, flag=0x41, mate=2950),
        read("pair", 0, 2950, 3050, flag=0x81, mate=100),
        read("outvoted", 0, 900, 3100, flag=0x41, mate=3950),
        read("outvoted", 1, 3950, 4050, flag=0x81, mate=900),
        read("half", 1, 950, 1050, flag=0x49, mate=950),
        Read("half", 950, "*", "ACGT", flag=0x85, mate=950),
        replace(split, cigar="1200M100S", bases=split.bases + part.bases),
        replace(part, cigar="1200H100M"),
        read("split", 0, 2900, 3100, flag=0x100),
        read("duplicate", 1, 900, 1100, flag=0x400),
        read("unsure", 1, 900, 1100, mapping_quality=3),
    ]
    found, one, two, none = tag(toy, folder), (1, 1001), (2, 1001), (None, None)
    assert found["pair"] == found["outvoted"] == [one, one]
    assert found["half"] == [two, two]
    assert found["split"] == [none, two, none]  # the first part lies outside the block
    assert (found["duplicate"], found["unsure"]) == ([two], [none])


def test_a_tie_stays_untagged(toy, folder):
    phase(toy).plain_reads()
    bases = "".join(toy.haplotypes[0][900:1500] + toy.haplotypes[1][1500:2100])
    toy.reads.append(Read("tie", 900, "1200M", bases))
    assert tag(toy, folder, min_quality=1)["tie"] == [(None, None)]


def test_a_barcode_is_one_molecule_only_nearby(toy, folder):
    toy.reference = REFERENCE * 40
    toy.haplotypes = [side * 40 for side in toy.haplotypes]
    toy.header[1] = "##contig=<ID=chr1,length=240000>"
    toy.records += [replace(toy.records[0], position=181_001)]
    phase(toy, [1001] * 5).reads = [
        toy.read(name, side, start, start + 100, tags="RG:Z:g BX:Z:ACGTACGT-1")
        for name, side, start in [
            ("a", 0, 950),
            ("near_a", 0, 9_200),
            ("between", 0, 90_200),
            ("b", 1, 180_950),
            ("near_b", 1, 175_200),
        ]
    ]
    found = {name: own[0][0] for name, own in tag(toy, folder).items()}
    assert found == {"a": 1, "near_a": 1, "between": None, "b": 2, "near_b": 2}


def test_each_sample_is_tagged_by_its_own_calls(toy, folder):
    phase(toy).samples.append("T")
    toy.read_groups.append("@RG\tID:t\tSM:T")
    for record in toy.records:
        record.call += f"\t{record.truth[::-1]}:7"
    toy.plain_reads().append(toy.read("other", 0, 900, 2100, tags="RG:Z:t"))
    found = tag(toy, folder)
    assert (found["r0"], found["other"]) == ([(1, 1001)], [(2, 7)])
    assert tag(toy, folder, samples="T")["r0"] == [(None, None)]


@pytest.mark.parametrize("seed", range(4))
def test_tags_follow_a_count_of_alleles_in_the_best_block(toy, folder, seed):
    chance = random.Random(seed)
    toy.records = [snv(at, truth=chance.choice(["0|1", "1|0"])) for at in range(101, 5900, 150)]
    sets = [chance.choice([1, 2, 2, 3]) for _ in toy.records]
    phase(toy, sets).reads, expected = [], {}
    for number in range(200):
        start = chance.randrange(0, 5000, 150)
        end, bases, votes = start + chance.randrange(150, 1000, 150), [*REFERENCE], defaultdict(int)
        for record, phase_set in zip(toy.records, sets, strict=True):
            if start < record.position < end:
                allele = chance.choice("01")
                bases[record.position - 1] = (record.ref, record.alt)[int(allele)]
                votes[phase_set] += 1 if allele == record.truth[0] else -1
        toy.reads.append(Read(f"r{number}", start, f"{end - start}M", "".join(bases[start:end])))
        most = max(map(abs, votes.values()))
        best = [(1 + (vote < 0), name) for name, vote in votes.items() if abs(vote) == most]
        expected[f"r{number}"] = best if most else [(None, None)]
    found = tag(toy, folder)
    assert all(found[name][0] in allowed for name, allowed in expected.items())


def test_quality_is_the_odds_of_the_alleles(toy, folder):
    phase(toy).plain_reads().append(toy.read("one", 0, 950, 1050))
    tag(toy, folder)
    quality = {read.query_name: read.get_tag("PC") for read in pysam.AlignmentFile("out.bam")}
    assert quality["one"] == round(10 * math.log10(0.9989 / 0.0011))  # of base and PCR
    assert quality["r0"] == pytest.approx(4 * quality["one"], abs=2)
    assert tag(toy, folder, min_quality=quality["one"] + 1)["one"] == [(None, None)]


def test_pipes_cram_and_splitting_give_the_same_tags(toy, folder):
    phase(toy).plain_reads().append(toy.read("far", 0, 5000, 5100))
    expected = tag(toy, folder)
    piped = succeed(
        "haplotag", "-", "calls.vcf", input=(folder / "reads.bam").read_bytes(), text=False
    )
    assert piped.stdout == (folder / "out.bam").read_bytes()
    haplotag("reads.bam", "calls.vcf", "out.cram", reference="ref.fa", split="part")
    haplotag("out.cram", "calls.vcf", "back.sam", reference="ref.fa")
    haplotag("reads.bam", "calls.vcf", "bare.cram")
    assert tags("out.cram") == tags("back.sam") == tags("bare.cram") == expected
    assert all("\tMD:Z:" in line for line in lines("back.sam"))
    assert len(lines("out.cram", "-T", "ref.fa")) == 21 and (folder / "out.cram.crai").exists()
    for part, haplotype in ("h1", 1), ("h2", 2), ("untagged", None):
        own = {name: found for name, found in expected.items() if found[0][0] == haplotype}
        assert tags(f"part.{part}.bam") == own
        assert int(pysam.idxstats(f"part.{part}.bam").split()[2]) == len(own)


@pytest.mark.parametrize(("length", "index"), [(2**29 - 1, "bai"), (2**30, "csi")])
def test_the_index_finds_what_a_scan_finds(toy, folder, length, index):
    chance, contigs, records = random.Random(1), ["empty", "chr1", "chr2", "last"], []
    for contig in "chr1", "chr2":
        starts = [int(2 ** chance.uniform(12, math.log2(length - 200))) for _ in range(6000)]
        for start in sorted(starts):
            skip = min(int(2 ** chance.uniform(0, 27)), length - start - 200)
            cigar, flag = ("*", 4) if chance.random() < 0.05 else (f"100M{skip}N100M", 0)
            qualities = "".join(chance.choices("#+5?IS", k=200))
            read = Read(f"r{len(records)}", start, cigar, "A" * 200, qualities, flag, contig=contig)
            records.append((read, start + (1 if flag else skip + 200)))
    del phase(toy).header[1]
    toy.write(folder)
    header = [f"@SQ\tSN:{contig}\tLN:{length}" for contig in contigs]
    unplaced = "lost\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\t*\n"
    (folder / "many.sam").write_text(
        "\n".join([*header, *(r.line() for r, _ in records), unplaced])
    )
    for threads in 1, 3:
        haplotag("many.sam", "calls.vcf", f"{threads}.bam", threads=threads, level=1)
    for suffix in "bam", f"bam.{index}":
        assert (folder / f"1.{suffix}").read_bytes() == (folder / f"3.{suffix}").read_bytes()
    with pysam.AlignmentFile("1.bam") as file:
        assert (file.mapped, file.nocoordinate) == (sum(not r.flag for r, _ in records), 1)
        for _ in range(40):
            contig, start = chance.choice(contigs), int(2 ** chance.uniform(10, 28.9))
            end = start + chance.choice([1, 1000, 100_000])
            scan = [
                r.name for r, e in records if r.contig == contig and r.start < end and e > start
            ]
            assert [read.query_name for read in file.fetch(contig, start, end)] == scan


def test_reads_without_records_or_calls_without_phase(toy, folder, caplog):
    assert set(map(tuple, tag(toy, folder).values())) == {((None, None),)}
    assert "has no phased calls" in caplog.text
    toy.reads = []
    assert tag(phase(toy), folder) == {}
    assert pysam.idxstats("out.bam").startswith("chr1\t6000\t0\t0")


def test_bad_input_leaves_nothing(toy, folder):
    phase(toy).write(folder)
    (folder / "cut.sam").write_text((folder / "reads.sam").read_text()[:-500])
    (folder / "x.h1.bam").symlink_to("reads.bam")
    (folder / "wrong.fa").write_text(">chr1\n" + "".join(map(NEXT_BASE.get, REFERENCE)) + "\n")
    (folder / "fragments").write_text("1 r0 1 10 II\n")
    before = set(folder.iterdir())
    with open("cut.sam") as cut:
        message = refusal("haplotag", "-", "calls.vcf", "-o", "o.bam", "--split", "o", stdin=cut)
    assert "standard input: truncated" in message
    for reads, options, expected in [
        ("reads.bam", {"output": "reads.bam"}, "is an input"),
        ("reads.bam", {"split": "x"}, "is an input"),
        ("reads.bam", {"output": "o.cram", "reference": "wrong.fa"}, "disagrees"),
        ("reads.bam", {"output": "o.bam", "level": 10}, "level"),
        ("fragments", {"output": "o.bam"}, "cannot be tagged"),
    ]:
        with pytest.raises(HapwecError, match=expected):
            haplotag(reads, "calls.vcf", **options)
    assert set(folder.iterdir()) == before
