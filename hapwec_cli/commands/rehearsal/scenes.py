"""The jobs. A new kernel needs one that reaches it, with the types that it will meet."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hapwec_cli
from hapwec_cli.commands.rehearsal.genome import CONTIG, POSITIONS, Genome

_SAMPLE = "child"
_PANEL_PEOPLE = 600  # so many that the most useful haplotypes are chosen first


def play(name: str) -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        SCENES[name](Genome())


def _assemble(reads: str, calls: str, output: str, **options: Any) -> str:
    hapwec_cli.assemble(reads, calls, output, reference="ref.fa", threads=1, **options)
    return output


def _sample(genome: Genome, ploidy: int = 2) -> tuple[str, str, np.ndarray]:
    haplotypes = genome.haplotypes(ploidy)
    reads = genome.write_reads("reads.sam", _SAMPLE, haplotypes)
    return reads, genome.write_calls("calls.vcf", {_SAMPLE: haplotypes}), haplotypes


def _diploid(genome: Genome) -> None:
    reads, calls, _ = _sample(genome)
    _assemble(reads, calls, "phased.vcf.gz")
    _assemble(reads, "phased.vcf.gz", "part.tsv", regions=CONTIG, hic=True, refine=False)
    Path("fragments.txt").write_text("1 read 1 0 5\n")
    _assemble("fragments.txt", calls, "from_fragments.vcf")


def _after_phasing(genome: Genome, ploidy: int = 2) -> None:
    reads, calls, haplotypes = _sample(genome, ploidy)
    phased = _assemble(reads, calls, "phased.vcf")
    hapwec_cli.stats(phased)
    truth = genome.write_calls("truth.vcf", {_SAMPLE: haplotypes}, "|")
    wrong = genome.write_calls("wrong.vcf", {_SAMPLE: np.sort(haplotypes, axis=0)}, "|")
    hapwec_cli.compare(truth, wrong)
    hapwec_cli.sequences(phased, "ref.fa", "blocks.fa")
    hapwec_cli.sequences(phased, "ref.fa", "whole.fa", whole=True)
    hapwec_cli.haplotag(reads, phased, "tagged.bam", read_list="list.tsv", threads=1)
    varying = POSITIONS[haplotypes.min(0) < haplotypes.max(0)]
    hapwec_cli.inspect("tagged.bam", phased, *(f"{CONTIG}:{at + 1}" for at in varying[:2]))


def _polyploid(genome: Genome) -> None:
    _after_phasing(genome, 4)


def _beyond_reads(genome: Genome) -> None:
    father, mother = genome.haplotypes(2), genome.haplotypes(2)
    child = np.stack([father[0], mother[1]])
    reads = genome.write_reads("reads.sam", _SAMPLE, child)
    calls = genome.write_calls("trio.vcf", {_SAMPLE: child, "father": father, "mother": mother})
    Path("trio.ped").write_text(f"family {_SAMPLE} father mother 0 0\n")
    _assemble(reads, calls, "by_descent.vcf", ped="trio.ped")
    scaffold = genome.write_calls("scaffold.vcf", {_SAMPLE: child}, "|")
    _assemble(reads, calls, "by_scaffold.vcf", scaffold=scaffold)
    people = {f"person{number}": genome.haplotypes(2) for number in range(_PANEL_PEOPLE)}
    panel = genome.write_calls("panel.vcf", people | {"one": father, "other": mother}, "|")
    for path in (panel, _as_bcf(panel)):
        _assemble(reads, calls, "by_panel.vcf", panel=path)


def _as_bcf(vcf: str) -> str:
    from pysam import bcftools

    bcftools.view("-Ob", "-o", f"{vcf}.bcf", vcf, catch_stdout=False)
    return f"{vcf}.bcf"


def _completion(genome: Genome) -> None:
    random = np.random.default_rng(0)
    signs = np.outer(random.choice([-1, 1], 30), random.choice([-1, 1], 20))
    observed = random.random(signs.shape) < 0.7
    hapwec_cli.hapwec(signs * observed, 30 * observed)
    hapwec_cli.nuwec(signs, observed, 1.0, shrinkage="truncated")


def _association(genome: Genome) -> None:
    people = {f"person{number}": genome.haplotypes(2) for number in range(40)}
    calls = genome.write_calls("cohort.vcf", people, "|")
    rows = (
        f"{name},{own[:, :2].sum() + 1},{own[:, :3].sum() + 1}\n" for name, own in people.items()
    )
    Path("traits.csv").write_text("".join(["sample,first,second\n", *rows]))
    Path("genes.bed").write_text(f"{CONTIG}\t0\t2000\tone\n{CONTIG}\t1000\t3000\ttwo\n")
    for penalties, groups in [(["fused", "graph", "group"], "genes.bed"), (["tree"], None)]:
        result = hapwec_cli.associate(
            calls, "traits.csv", penalties=penalties, groups=groups, folds=2, threads=1
        )
        list(result.effect_rows())  # the full fit is made only when it is read
    hapwec_cli.associate(calls, "traits.csv", haplotypes="genes.bed", threads=1)


# Those that share no kernels come first, so that several processes do not compile the same ones.
SCENES: dict[str, Callable[[Genome], None]] = {
    "diploid": _diploid,
    "association": _association,
    "completion": _completion,
    "after phasing": _after_phasing,
    "beyond reads": _beyond_reads,
    "polyploid": _polyploid,
}
