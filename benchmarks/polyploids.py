"""Polyploids beside `whatshap polyphase`: accuracy, processor time and memory, on one core.

A folder with a pedigree.txt (sample, parent, parent) in place of a truth is scored by how many of
its progeny's haplotypes are found in a parent.
"""

import argparse
import resource
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pysam

from benchmarks import stages, tools
from benchmarks.accuracy import MEASURES, accuracy_cell
from benchmarks.cases import Case, add_folders
from benchmarks.paper.markdown import table
from benchmarks.shell import measure, quote
from hapwec_cli.model.matrix import ReadMatrix

SPAN = 4  # sites in each piece of a progeny's haplotype that is sought in its parents


def as_called(matrix: ReadMatrix, leans: np.ndarray, learn: bool) -> np.ndarray:
    return leans


NO_COMPLETION = {"hapwec_cli.phasing.polyploid.solve.complete_calls": as_called}
STAGES: dict[str, tuple[dict[str, Any], bool]] = {  # what is replaced, and whether to refine
    "grouping alone": (NO_COMPLETION, False),
    "NuWeC and grouping (`--no-refine`)": ({}, False),
    "refined, without NuWeC": (NO_COMPLETION, True),
    "refined (default)": ({}, True),
}


def ploidy_of(case: Case) -> int:
    with pysam.VariantFile(str(case.variants)) as calls:
        return len(next(calls).samples[0]["GT"])


def polyphase(case: Case, threads: int) -> str:
    options = ["--ploidy", ploidy_of(case), "--reference", case.reference, "--threads", threads]
    return quote("whatshap", "polyphase", *options, "-o", tools.OUTPUT, case.variants, case.reads)


def inherited_pieces(phased: Path, pedigree: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A progeny's haplotypes and its parents', over each `SPAN` neighbouring sites that it phases
    and at which each parent is homozygous or phased, if each of the three has one block there."""
    with pysam.VariantFile(str(phased)) as calls:
        records = list(calls)
    for family in map(str.split, pedigree.read_text().splitlines()):
        if "." in family:
            continue
        alleles, blocks = [], []
        for record in records:
            trio = [record.samples[name] for name in family]
            kinds = [len(set(call["GT"])) * (None not in call["GT"]) for call in trio]
            known = [kind == 1 or (kind and c.phased) for kind, c in zip(kinds, trio, strict=True)]
            if kinds[0] > 1 and all(known):
                alleles.append([allele for call in trio for allele in call["GT"]])
                sets = [
                    call["PS"] if kind > 1 else None for kind, call in zip(kinds, trio, strict=True)
                ]
                blocks.append([name and (record.chrom, name) for name in sets])
        for start in range(len(alleles) - SPAN + 1):
            span = slice(start, start + SPAN)
            if all(len(set(names) - {None}) <= 1 for names in zip(*blocks[span], strict=True)):
                haplotypes = np.transpose(alleles[span])
                yield haplotypes[: len(haplotypes) // 3], haplotypes[len(haplotypes) // 3 :]


def inheritance_cell(phased: Path, pedigree: Path) -> str:
    """Beside it, the share that is found when each site's alleles are in a random order."""
    random, found, by_chance = np.random.default_rng(1), [], []
    for own, parents in inherited_pieces(phased, pedigree):
        for results, haplotypes in (found, own), (by_chance, random.permuted(own, axis=0)):
            results += list((haplotypes[:, None] == parents).all(axis=2).any(axis=1))
    shares = f"{np.mean(found):.1%}; {np.mean(by_chance):.1%} by chance"
    return f"{sum(found):,} of {len(found):,} ({shares})"


def run(command: str, case: Case, pedigree: Path, folder: Path) -> list[str]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = measure(command, folder, cold=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    phased = folder / tools.OUTPUT
    score = inheritance_cell(phased, pedigree) if pedigree.exists() else accuracy_cell(case, phased)
    return [score, f"{seconds:.1f}", f"{cost.megabytes:.0f}"]


def compare_tools(case: Case, with_peer: bool) -> Iterator[list[str]]:
    pedigree = case.variants.with_name("pedigree.txt")
    with TemporaryDirectory() as name:
        folder = Path(name)
        plain = tools.unpacked(case, folder)
        ours = tools.hapwec(plain, 1)
        measure(ours, folder, cold=True)  # which compiles, and fills the page cache
        yield [case.name, "hapwec", *run(ours, plain, pedigree, folder)]
        if with_peer:
            yield [case.name, "WhatsHap", *run(polyphase(plain, 1), plain, pedigree, folder)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.polyploids", description=__doc__)
    add_folders(parser)
    parser.add_argument("--no-peer", action="store_true", help="leave WhatsHap out")
    parser.add_argument("--stages", action="store_true", help="show what each stage adds instead")
    given = parser.parse_args()
    if given.stages:
        header = ["set", *STAGES]
        rows = [
            [case.name, *(stages.stage_cell(case, *stage) for stage in STAGES.values())]
            for case in given.cases
        ]
    else:
        header = ["set", "tool", "accuracy", "CPU seconds", "MB"]
        with_peer = bool(shutil.which("whatshap")) and not given.no_peer
        rows = [row for case in given.cases for row in compare_tools(case, with_peer)]
    print(f"{MEASURES}\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
