"""Shapes of phased VCFs, for stats, compare and sequences. The reference is all A."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pysam

from benchmarks.growth.shape import Shape

SPACING = 500
COMMANDS = [
    "stats phased.vcf --tsv out.tsv --bed out.bed",
    "compare truth.vcf phased.vcf --tsv out.tsv",
    "sequences phased.vcf -r ref.fa -o out.fa",
]


def write_vcf(
    path: Path, lengths: dict[str, int], records: Iterable[str], samples: int = 1
) -> None:
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()
    with path.open("w") as file:
        file.write("##fileformat=VCFv4.2\n")
        file.writelines(f"##contig=<ID={name},length={size}>\n" for name, size in lengths.items())
        print(*columns, *(f"S{number}" for number in range(samples)), sep="\t", file=file)
        file.writelines(records)


def write_inputs(
    folder: Path, lengths: dict[str, int], records: Iterable[str], samples: int = 1
) -> None:
    """The phasing is its own truth."""
    write_vcf(folder / "phased.vcf", lengths, records, samples)
    (folder / "truth.vcf").symlink_to("phased.vcf")
    with (folder / "ref.fa").open("w") as file:
        file.writelines(f">{name}\n{'A' * size}\n" for name, size in lengths.items())
    pysam.faidx(str(folder / "ref.fa"))


def record(position: int, calls: str, alt: str = "C", info: str = ".", contig: str = "chr1") -> str:
    return f"{contig}\t{position}\t.\tA\t{alt}\t.\t.\t{info}\tGT:PS\t{calls}\n"


def hi_c(folder: Path, sites: int) -> None:
    """One block over the chromosome, and a fifth of the sites in pairs: half near, half far."""
    random, sets = np.random.default_rng(1), np.ones(sites, int)
    near = np.arange(3, sites - 2, 20)
    sets[near] = sets[near + 2] = near
    far = random.choice(np.flatnonzero(sets == 1)[2:], (sites // 20, 2), replace=False)
    sets[far] = far[:, :1]
    records = (record(SPACING * k + 1, f"0|1:{name}") for k, name in enumerate(sets.tolist()))
    write_inputs(folder, {"chr1": SPACING * sites}, records)


def gvcf(folder: Path, records: int) -> None:
    """Each hundredth record is a variant, and the others are blocks of ten reference bases."""
    lines = (
        record(at, "0/0", "<NON_REF>", f"END={at + 9}")
        if at % 1000 > 1
        else record(at, f"0|1:{at // 100_000}", "C,<NON_REF>")
        for at in range(1, 10 * records, 10)
    )
    write_inputs(folder, {"chr1": 10 * records}, lines)


def scaffolds(folder: Path, count: int) -> None:
    lengths = {f"scaffold{number}": 400 for number in range(count)}
    records = (record(at, "0|1:100", contig=name) for name in lengths for at in (100, 200, 300))
    write_inputs(folder, lengths, records)


def cohort(folder: Path, samples: int) -> None:
    calls = "\t".join(["0|1:1"] * samples)
    records = (record(SPACING * k + 1, calls) for k in range(3000))
    write_inputs(folder, {"chr1": SPACING * 3000}, records, samples)


def octoploid(folder: Path, sites: int) -> None:
    """Blocks of 200 sites, of which the phasing shuffles one in twenty."""
    random = np.random.default_rng(1)
    true = random.permuted(np.arange(8) < random.integers(1, 8, (sites, 1)), axis=1).astype(int)
    found = np.where(random.random((sites, 1)) < 0.05, random.permuted(true, axis=1), true)

    def records(genotypes: np.ndarray) -> Iterator[str]:
        for k, alleles in enumerate(genotypes.tolist()):
            yield record(50 * k + 1, f"{'|'.join(map(str, alleles))}:{k // 200}")

    write_inputs(folder, {"chr1": 50 * sites}, records(found))
    (folder / "truth.vcf").unlink()
    write_vcf(folder / "truth.vcf", {"chr1": 50 * sites}, records(true))


def two_callers(folder: Path, events: int) -> None:
    """A second file has every insertion of the first, a little shifted and resized."""
    lengths, positions = {"chr1": 1000 * events}, range(1, 1000 * events, 1000)
    write_inputs(folder, lengths, (record(at, "0|1:1", "A" + "C" * 100) for at in positions))
    others = (record(at + 30, "0|1:1", "<INS>", "SVLEN=95") for at in positions)
    write_vcf(folder / "more.vcf", lengths, others)


SHAPES = [
    Shape("hi-c", "sites", 20_000, hi_c, COMMANDS),
    Shape("gvcf", "records", 300_000, gvcf, COMMANDS),
    Shape("scaffolds", "contigs", 10_000, scaffolds, COMMANDS),
    Shape("cohort", "samples", 100, cohort, [f"{c} --sample S99" for c in COMMANDS]),
    Shape("octoploid", "sites", 20_000, octoploid, COMMANDS),
    Shape("two-callers", "events", 5_000, two_callers, [f"{c} --also more.vcf" for c in COMMANDS]),
]
