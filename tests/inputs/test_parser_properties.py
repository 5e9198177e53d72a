"""Each parser against pysam or a literal definition, on seeded random input."""

import ast
import gzip
import os
import random
import re
import subprocess
import sys
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path

import numba
import numpy as np
import pysam
import pytest
from files import recut
from toy import COLUMNS, rows_of

from hapwec_cli.evidence.calls.site_store import unphased
from hapwec_cli.evidence.calls.sites import Rules, parse_sites
from hapwec_cli.evidence.structural.records import describe_structures
from hapwec_cli.formats.bam.alignments import open_reads
from hapwec_cli.formats.bam.records import cigar_range, find_tags, record_at
from hapwec_cli.formats.files.bgzf import EOF_BLOCK, compress, read_range
from hapwec_cli.formats.tables.phase_table import table_rows
from hapwec_cli.formats.vcf.reader import open_vcf
from hapwec_cli.formats.vcf.rewrite import rewrite_records
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.workers import Workers

SEEDS = range(5)


def test_mutated_inputs_with_bounds_checked():
    here = Path(__file__).parent
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": str(here.parent)}
    command = [sys.executable, here / "fuzzing.py", "0", "100"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    outcomes = ast.literal_eval(done.stdout)
    for target in ("records", "bai", "calls", "fragments"):
        assert outcomes[target, "taken"] and outcomes[target, "refused"]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_range_of_bgzf_is_that_slice_of_its_content(seed):
    chance = random.Random(seed)
    parts = [chance.randbytes(chance.choice([1, 700, 65_280])) for _ in range(9)]
    blocks = [compress(part) + EOF_BLOCK * chance.randint(0, 1) for part in parts]
    stored, plain = (list(accumulate(map(len, some), initial=0)) for some in (blocks, parts))
    Path("blocks.gz").write_bytes(b"".join(blocks))
    content = gzip.decompress(b"".join(blocks))
    assert content == b"".join(parts)
    with open("blocks.gz", "rb") as file:
        for _ in range(50):
            ends = sorted(
                (k, chance.randint(0, len(parts[k]))) for k in chance.choices(range(9), k=2)
            )
            found = read_range(file, "", *(stored[k] << 16 | at for k, at in ends))
            assert found.tobytes() == content[slice(*(plain[k] + at for k, at in ends))]


def write_random_bam(chance):
    header = {"SQ": [{"SN": name, "LN": 10**7} for name in "abc"]}
    places = sorted((chance.randrange(3), chance.randrange(10**6)) for _ in range(400))
    tags = [("RG", "g"), ("BX", "AC-1"), ("SA", "a,1,+,5M,9,0;"), ("XF", 0.5), ("XB", [1, 300])]
    tags += [("XI", -70_000), ("XC", 7), ("XE", ""), ("XA", "c", "A"), ("XH", "1F", "H")]
    with pysam.AlignmentFile("random.bam", "wb", header=header) as out:
        for number, place in enumerate(places):
            read = pysam.AlignedSegment()
            read.query_name = f"{number}" + "n" * chance.randrange(250)
            read.reference_id, read.reference_start = place
            read.flag, read.mapping_quality = chance.getrandbits(12) & ~4, chance.getrandbits(8)
            read.next_reference_id, read.next_reference_start = chance.choice([*places, (-1, -1)])
            count, longest = (70_000, 1) if number == 77 else (chance.randint(1, 9), 900)
            operations = [(chance.randrange(9), chance.randint(1, longest)) for _ in range(count)]
            read.cigartuples = [(0, 1), *operations, (3, chance.choice([1, 1, 1, 200_000]))]
            if number % 9:
                size = read.infer_query_length()
                read.query_sequence = "".join(chance.choices("=ACMGRSVTWYHKDBN", k=size))
                read.query_qualities = chance.choices(range(94), k=size) if number % 4 else None
            for tag in chance.sample(tags, chance.randint(0, len(tags))):
                read.set_tag(*tag)
            out.write(read)
    recut("random.bam", chance.choice([997, 10_007, 65_280]))


@numba.njit
def layout(data, at):
    record = record_at(data, at)
    return record, find_tags(data, record), cigar_range(data, record)


def our_records(pieces):
    for piece in pieces:
        at, data = 0, piece.data.tobytes()
        while at < len(data):
            record, tags, (cigar, cigar_end) = layout(piece.data, at)
            packed = data[record.bases : record.qualities].hex()[: record.length]
            yield (
                *record[:6],
                data[record.name : record.cigar - 1].decode(),
                [(word & 15, word >> 4) for word in memoryview(data[cigar:cigar_end]).cast("I")],
                packed.translate(str.maketrans("0123456789abcdef", "=ACMGRSVTWYHKDBN")),
                data[record.qualities : record.tags].strip(b"\xff"),
                *(data[s : data.index(0, s)].decode() if s else None for s in tags[1:4]),
            )
            at = record.end


def their_record(read):
    return (
        *(read.reference_id, read.reference_start, read.mapping_quality, read.flag),
        *(read.next_reference_id, read.next_reference_start, read.query_name, read.cigartuples),
        read.query_sequence or "",
        bytes(read.query_qualities or b""),
        *map(dict(read.get_tags()).get, ("RG", "BX", "SA")),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_our_bam_reader_and_pysam_agree_on_every_record(seed, monkeypatch):
    monkeypatch.setattr("hapwec_cli.formats.bam.stream._STORED_BYTES", 30_000)
    monkeypatch.setattr("hapwec_cli.formats.bam.indexed._SPAN_BYTES", 30_000)
    monkeypatch.setattr("hapwec_cli.formats.files.bgzf._RUN_BYTES", 10_000)
    write_random_bam(chance := random.Random(seed))
    pysam.index(*["-c"] * (seed % 2), "random.bam")
    places = sorted((chance.randrange(3), chance.randrange(10**6)) for _ in range(15))
    with pysam.AlignmentFile("random.bam") as theirs, ExitStack() as cleanup:
        ours = open_reads("random.bam", None, cleanup)
        everything = list(map(their_record, theirs))
        assert list(our_records(ours.all_records(Workers(1)))) == everything
        pieces = ours.pieces(np.array([(contig << 32) + at for contig, at in places]), Workers(1))
        found = [record[6] for record in our_records(run for p in pieces for run in p.load())]
        needed = {r.query_name for c, at in places for r in theirs.fetch("abc"[c], at, at + 1)}
    assert needed and needed <= set(found)
    assert len(set(found)) == len(found) < len(everything)


def random_row(chance, position):
    def allele():
        return chance.choice(["A", "c", "GT", "TNA", "*", "<DEL>"])

    def call():
        digits = chance.choices("0011223.", k=chance.choice([1, 2, 2, 2, 2, 3, 4, 9]))
        genotype = chance.choice("/|").join(digits)
        values = [
            genotype if key == "GT" else chance.choice([".", "07", "1,2", ""]) for key in keys
        ]
        return ":".join(values[: chance.randint(1, len(keys))]) or "."

    keys = chance.sample(["GT", "DP", "PS", "PQ", "UR", "PSL", "GTX"], chance.randint(1, 7))
    alts = ",".join(allele() for _ in range(chance.randint(1, 3)))
    fixed = ["chr1", str(position), ".", chance.choice(["A", "ACG"]), alts, "1.50"]
    return [*fixed, chance.choice(["PASS", ".", "q1"]), ".", ":".join(keys), call(), call(), call()]


def literal_site(row, column):
    """A heterozygous call's alleles in rising order and its reason so far, or None."""
    call = dict(zip(row[8].split(":"), row[9 + column].split(":"), strict=False))
    digits, alleles = re.split("[/|]", call.get("GT", ".")), [row[3], *row[4].split(",")]
    if "." in digits or len(set(digits)) < 2:
        return None
    numbers = sorted(map(int, digits))
    if len(numbers) > 8:
        return [numbers[0], numbers[-1]], Reason.HIGH_PLOIDY
    plain = all(n < len(alleles) and re.fullmatch("[ACGTNc*]+", alleles[n]) for n in numbers)
    reason = Reason.NO_READS if plain else Reason.UNSUPPORTED_ALLELE
    return numbers, Reason.FILTERED if row[6] == "q1" else reason


def literal_rewrite(row, results):
    """`results` has, for each wanted column, the values that it is to get."""
    keys = row[8].split(":")
    added = [k for k in ("PS", "PQ", "JQ", "UR") if any(k in new for new in results.values())]
    keys += [key for key in added if key not in keys]
    row = [*row[:8], ":".join(keys), *row[9:]]
    for column, new in results.items():
        call = dict(zip(keys, row[9 + column].split(":"), strict=False))
        call |= {key: "." for key in call if key in ("PS", "PQ", "UR", "PSL")}
        call |= {key: value.replace("|", "/") for key, value in call.items() if key == "GT"}
        call = dict.fromkeys(keys, ".") | call | new if new else call
        row[9 + column] = ":".join(call.values())
    return row


@pytest.mark.parametrize("seed", SEEDS)
def test_sites_and_both_writers_against_their_definitions(seed):
    chance, columns = random.Random(seed), [0, 2]
    rows = [random_row(chance, position) for position in range(1, 600)]
    Path("random.vcf").write_text("\n".join([COLUMNS + "\tA\tB\tC", *map("\t".join, rows), ""]))
    with open_vcf("random.vcf") as vcf:
        (batch,), slots = vcf.batches(), vcf.slots(columns)
    sites, pool = parse_sites(batch, slots, Rules(use_filtered=False), "")
    describe_structures(batch, sites, pool)
    heterozygous = np.flatnonzero(sites["reason"] != NOT_HETEROZYGOUS)
    found = [
        (s["record"], s["sample"], np.repeat(s["numbers"], s["copies"]).tolist(), s["reason"])
        for s in sites[heterozygous]
    ]
    assert found == [
        (record, sample, *site)
        for record, row in enumerate(rows)
        for sample, column in enumerate(columns)
        if (site := literal_site(row, column))
    ]

    phases, table = unphased(sites), []
    results = [{column: {} for column in columns} for _ in rows]
    for index, (record, sample, numbers, reason) in zip(heterozygous, found, strict=True):
        new = {"UR": Reason(reason).name.lower()}
        if reason == Reason.NO_READS and chance.random() < 0.8:
            chance.shuffle(numbers)
            order = [sorted(set(numbers)).index(number) for number in numbers]
            values = [chance.getrandbits(bits) for bits in (31, 6, 6)]
            phases[index] = (values[0], (order + [0] * 8)[:8], *values[1:], Reason.PHASED, 0, 0)
            new = dict(zip(("PS", "PQ", "JQ"), map(str, values), strict=True))
            new["GT"] = "|".join(map(str, numbers))
        results[record][columns[sample]] = new
        alleles = [rows[record][3], *rows[record][4].split(","), ".", "."]
        spelled = [alleles[number] for number in numbers] + [".", "."]
        ours = [new.get(key, ".") for key in ("PS", "PQ", "JQ", "UR")]
        table.append(["AC"[sample], *rows[record][:2], *spelled[:2], *ours, *spelled[2:4]])
    written = rewrite_records(batch, slots, sites, phases, ["PSL"]).decode()
    assert rows_of(written) == list(map(literal_rewrite, rows, results))
    assert rows_of(table_rows(batch, ["A", "C"], 4, sites, phases).decode()) == table


@pytest.mark.parametrize("seed", SEEDS)
def test_fragments_read_back_as_they_were_made(seed):
    chance, lines, expected = random.Random(seed), [], []
    for line in range(1, 200):
        kind, runs, qualities = chance.choice([None, 0, 1]), [], ""
        starts = sorted(chance.sample(range(1, 900, 5), chance.randint(1, 4)))
        second_mate = starts[-1] if kind else -1
        for start in starts:
            alleles = chance.choices(range(3), k=chance.randint(1, 4))
            runs += [start, "".join(map(str, alleles))]
            for record, allele in enumerate(alleles, start):
                qualities += chr(33 + (quality := chance.randrange(94)))
                second = 0 < second_mate <= record
                expected.append((record - 1, 0, line, allele, quality, kind or 0, second))
        extra = [] if kind is None else [kind, second_mate, 300]
        lines.append(" ".join(map(str, [len(starts), "name", *extra, *runs, qualities])))
    Path("fragments").write_text("\n".join(lines))
    with ExitStack() as cleanup:
        calls = open_reads("fragments", None, cleanup).calls
    assert calls.tolist() == sorted(expected, key=lambda call: call[0])
