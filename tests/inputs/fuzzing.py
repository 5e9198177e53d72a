"""Phase mutated inputs in the working directory. Anything but a result or a refusal is a bug.

Usage: NUMBA_BOUNDSCHECK=1 python fuzzing.py FIRST_SEED ROUNDS
"""

import gzip
import logging
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pysam
from files import bgzf, on_contigs, to_tabix
from toy import Toy

from hapwec_cli import HapwecError, assemble

NUMBERS = [0, 1, 4, 15, 255, 65_535, 2**28, 2**31 - 1, 2**31, 2**32 - 1]
WORDS = [
    *(bytes([byte]) for byte in b"\t\n\r :/|,.*01279AN\0\xff"),
    *(b"GT", b":PS", b":UR" * 40, b":" * 90, b"<A>", b"0/1/2", b"70000", b"9" * 20, b"AC" * 99),
]


def varied_toy():
    """Small, so that most mutations strike lengths, CIGARs and tags rather than bases."""
    toy = Toy()
    toy.reference, toy.samples = toy.reference[:400], ["S", "T"]
    toy.read_groups.append("@RG\tID:t\tSM:T")
    model, toy.records, toy.reads = toy.records[0], [], []
    for k, position in enumerate([1, 12, 20, 20, 23, 31, 40, 44, 58, 399]):
        ref = toy.reference[position - 1 : position + k % 3]
        call = ["0/1:7\t1|2", "1/1:7\t0/1:3", "1/2\t./."][k % 3]
        toy.records.append(replace(model, position=position, ref=ref, alt="A,CTT", call=call))
    cigars = ["50M", "3H4S20M2I9M3D15M", "10=1X9M1P12N30M", "50S60N", "2I48M"]
    tags = ["RG:Z:g", "RG:Z:t BX:Z:ACGT-1", "SA:Z:chr1,9,+,5M,60,0; RG:Z:g XB:B:s,1,2 XI:i:5"]
    for k in range(30):
        read = toy.read(f"r{k // 2}/1", 0, k, k + 50, flag=[0, 99, 147, 2113][k % 4], mate=k)
        toy.reads.append(replace(read, cigar=cigars[k % 5], tags=tags[k % 3]))
    on_contigs(toy, ["chr1", "chr2"])
    return toy


def mutate_binary(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, size = chance.randrange(len(data)), chance.choice([1, 1, 2, 4])
        value = chance.choice([*NUMBERS, *(chance.getrandbits(32) for _ in range(10))])
        data[at : at + size] = value.to_bytes(4, "little")[:size]
    return data[: chance.randrange(len(data))] if chance.random() < 0.05 else data


def mutate_text(data, chance):
    start = data.find(b"\nchr1") + 1 if chance.random() < 0.9 else 0
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(start, len(data))
        data = data[:at] + chance.choice([b"", *WORDS]) + data[at + chance.choice([0, 1, 1, 3]) :]
    return data[: chance.randrange(len(data))] if chance.random() < 0.05 else data


def mutate_content(data, chance):
    return bgzf(mutate_binary(gzip.decompress(data), chance), chance.choice([101, 60_000]))


def rearrange_cigars(data, chance):
    """Valid but wild alignments, which reach further than damaged ones."""
    with pysam.AlignmentFile("reads.bam") as source:
        with pysam.AlignmentFile("wild.bam", "wb", template=source) as out:
            for read in source:
                sizes = chance.choices([0, 1, 1, 2, 9, 30, 250, 600], k=chance.randint(1, 9))
                read.cigartuples = [(chance.choice([0, 0, *range(9)]), size) for size in sizes]
                letters = chance.choice(["ACGT", "A", "ACGTN="])
                read.query_sequence = "".join(
                    chance.choices(letters, k=read.infer_query_length() or 0)
                )
                out.write(read)
    return Path("wild.bam").read_bytes()


# The file to mutate, how, and the job's reads, calls and regions.
TARGETS = {
    "blocks": ("bare.bam", mutate_binary, "bare.bam", "calls.vcf", []),
    "records": ("bare.bam", mutate_content, "bare.bam", "calls.vcf", []),
    "cigars": ("bare.bam", rearrange_cigars, "bare.bam", "calls.vcf", []),
    "indexed blocks": ("reads.bam", mutate_binary, "reads.bam", "calls.vcf", []),
    "bai": ("reads.bam.bai", mutate_binary, "reads.bam", "calls.vcf", []),
    "csi": ("other.bam.csi", mutate_content, "other.bam", "calls.vcf", []),
    "tbi": ("calls.vcf.gz.tbi", mutate_content, "reads.bam", "calls.vcf.gz", ["chr2"]),
    "calls": ("calls.vcf", mutate_text, "reads.bam", "calls.vcf", []),
    "fragments": ("fragments", mutate_text, "fragments", "calls.vcf", []),
}
HARMLESS = ("blocks", "indexed blocks", "bai", "csi", "tbi")  # unless refused, they change nothing


def phase(target, seed):
    *_, reads, calls, regions = TARGETS[target]
    options = {
        "format": ["vcf", "tsv"][seed % 2],
        "reference": [None, "ref.fa"][seed // 2 % 2],
        "samples": ["S"] * (target == "fragments"),
    }
    assemble(reads, calls, "out", regions=regions, threads=1, **options)
    return Path("out").read_bytes()


def main(first_seed, rounds):
    logging.disable()
    varied_toy().write(Path())
    to_tabix()
    for name in ("bare.bam", "other.bam"):
        Path(name).write_bytes(Path("reads.bam").read_bytes())
    pysam.index("-c", "other.bam")
    Path("fragments").write_text(
        "2 a 3 01 6 10 I5+I\n1 b 1 7 90 6 01 II\n1 c 2 AC -1 3 11 II\n" * 3
    )
    outcomes = Counter()
    for target, (name, mutate, *_) in TARGETS.items():
        clean, expected = Path(name).read_bytes(), [phase(target, seed) for seed in range(4)]
        for seed in range(first_seed, first_seed + rounds):
            Path(name).write_bytes(mutate(clean, random.Random(seed)))
            try:
                result = phase(target, seed)
                assert target not in HARMLESS or result == expected[seed % 4]
                outcomes[target, "taken"] += 1
            except HapwecError:
                outcomes[target, "refused"] += 1
            except BaseException as error:
                error.add_note(f"{target}, seed {seed}")
                raise
        Path(name).write_bytes(clean)
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
