"""Simulate a person or a trio from the haplotypes of a phased panel, who are then left out of it.

Every contig is a copy of the panel's region, with other people. Beside the reads, calls and truth
come panel.vcf.gz and map.txt, scaffold.vcf.gz for a person, and trio.ped for a trio.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from numpy.random import Generator

from benchmarks.simulation import genome, libraries, reads
from benchmarks.simulation.genome import Variant
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.tables.genetic_map import read_maps

SAMPLES = {"person": ["sample"], "trio": ["child", "father", "mother"]}
LIBRARIES = {"hifi": libraries.long_reads, "illumina": libraries.short_pairs}
MARGIN = 20_000
UNKNOWN_SHARE = 0.08  # of the variants that people have, which the panel then lacks
FALSE_SHARE = 0.02  # of calls
WRONG_SHARE = 0.005  # of a trio's genotypes
NEW_MUTATIONS = 4  # on each contig
CROSSOVER_CHANCE = 0.5  # for each parent and contig, far above the real rate
SCAFFOLD_SHARE, SCAFFOLD_SWITCH, SCAFFOLD_FLIP = 0.6, 0.01, 0.005


class Population(NamedTuple):
    contig: str
    offset: int  # of the simulated contig in the real one
    sequence: str  # random, but for the variants' REF
    changes: list[tuple[int, str, str]]
    haplotypes: np.ndarray  # (changes, 2 * people)


def read_population(path: Path, random: Generator) -> Population:
    """The first contig's substitutions and simple indels that do not touch each other."""
    changes, rows, free_from = [], [], 0
    with pysam.VariantFile(str(path)) as records:
        first = next(records)
        offset = max(first.start - MARGIN, 0)
        for record in records:
            ref, alt = record.ref, (record.alts or ("",))[0]
            if record.contig != first.contig:
                break
            anchored = len(ref + alt) == 2 or alt == ref[0] or ref == alt[:1]
            plain = len(record.alleles) == 2 and set(ref + alt) <= set("ACGT")
            if anchored and plain and len(ref + alt) < 30 and record.start > free_from:
                calls = str(record).rstrip().split("\t")[9:]
                rows.append([call[side] == "1" for call in calls for side in (0, 2)])
                changes.append((record.start - offset, ref, alt))
                free_from = record.start + len(ref)
    bases = list(genome.random_sequence(changes[-1][0] + MARGIN, random))
    for position, ref, _ in changes:
        bases[position : position + len(ref)] = ref
    return Population(first.contig, offset, "".join(bases), changes, np.array(rows, np.uint8))


def draw_people(founders: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The true and the called alleles of a person, or of two people after their child's."""
    truth, sites = founders, np.arange(len(founders))
    unused = random.permutation(np.flatnonzero(~founders.any(1)))
    if founders.shape[1] > 2:
        crossovers = random.integers(len(sites) / CROSSOVER_CHANCE, size=2)
        passed = [2 * parent + (sites > crossovers[parent]) for parent in (0, 1)]
        truth = np.column_stack([*(founders[sites, side] for side in passed), founders])
        truth[unused[-NEW_MUTATIONS:], random.integers(2, size=NEW_MUTATIONS)] = 1
    called, variable = truth.copy(), truth.any(1)
    false = unused[: int(FALSE_SHARE * variable.sum())]
    called[false, random.integers(truth.shape[1], size=len(false))] = 1
    if founders.shape[1] > 2:
        called ^= (random.random(truth.shape) < WRONG_SHARE / 2) & variable[:, None]
    return truth, called


def draw_scaffold(truth: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some heterozygous sites, phased with switches and flips."""
    sites = np.flatnonzero(truth[:, 0] != truth[:, 1])
    sites = sites[random.random(len(sites)) < SCAFFOLD_SHARE]
    switched = np.cumsum(random.random(len(sites)) < SCAFFOLD_SWITCH) % 2
    turned = switched ^ (random.random(len(sites)) < SCAFFOLD_FLIP)
    return sites, truth[sites] ^ turned[:, None]


def records(
    contig: str, population: Population, sites: np.ndarray, alleles: np.ndarray, phased: bool
) -> Iterator[str]:
    pairs = alleles.reshape(len(sites), -1, 2)
    text = np.full((*pairs.shape[:2], 4), ord("\t"), np.uint8)
    text[..., 1::2] = ord("0") + (pairs if phased else np.sort(pairs))
    text[..., 2] = ord("|" if phased else "/")
    for site, calls in zip(sites, text, strict=True):
        position, ref, alt = population.changes[site]
        fixed = f"{contig}\t{position + 1}\t.\t{ref}\t{alt}\t50\tPASS\t.\tGT"
        yield fixed + calls.tobytes().decode()


def write_calls(
    folder: Path, population: Population, kind: str, contigs: list[str], random: Generator
) -> dict[str, np.ndarray]:
    """Returns the true alleles on each contig."""
    people = random.permutation(population.haplotypes.shape[1] // 2)
    founders, others = np.split(people, [len(contigs) * (2 if kind == "trio" else 1)])
    by_person = population.haplotypes.reshape(len(population.changes), -1, 2)
    files: dict[str, list[str]] = {name: [] for name in ("truth", "variants", "panel", "scaffold")}
    truths = {}
    for contig, chosen in zip(contigs, founders.reshape(len(contigs), -1), strict=True):
        truth, called = draw_people(by_person[:, chosen].reshape(len(by_person), -1), random)
        sites = np.flatnonzero((truth | called).any(1))
        known = np.flatnonzero(random.random(len(truth)) >= UNKNOWN_SHARE)
        files["truth"] += records(contig, population, sites, truth[sites], True)
        files["variants"] += records(contig, population, sites, called[sites], False)
        files["panel"] += records(contig, population, known, by_person[known][:, others], True)
        files["scaffold"] += records(contig, population, *draw_scaffold(truth[:, :2], random), True)
        truths[contig] = truth
    names = {"panel": [f"person{number}" for number in others], "scaffold": SAMPLES[kind][:1]}
    lengths = dict.fromkeys(contigs, len(population.sequence))
    for name, lines in files.items():
        if (name, kind) != ("scaffold", "trio"):
            samples = names.get(name, SAMPLES[kind])
            genome.write_vcf(folder / f"{name}.vcf", lengths, lines, True, samples)
    return truths


def write_map(folder: Path, source: Path, population: Population, contigs: list[str]) -> None:
    positions, centimorgans = read_maps([source])[bare_name(population.contig)]
    positions = positions.astype(int) - population.offset
    inside = (positions > 0) & (positions < len(population.sequence))
    points = list(zip(positions[inside], centimorgans[inside], strict=True))
    lines = (f"{position}\t{contig}\t{cm}\n" for contig in contigs for position, cm in points)
    (folder / "map.txt").write_text("pos\tchr\tcM\n" + "".join(lines))


def sequenced(
    population: Population,
    truths: dict[str, np.ndarray],
    person: int,
    given: argparse.Namespace,
    random: Generator,
) -> Iterator[str]:
    for contig, truth in truths.items():
        pairs = truth[:, 2 * person : 2 * person + 2]
        own = np.flatnonzero(pairs.any(1))
        variants = [Variant(*population.changes[site], pairs[site], True) for site in own]
        pair = reads.chromosomes(population.sequence, variants)
        bases = int(given.depth * len(population.sequence))
        yield from LIBRARIES[given.profile](contig, pair, bases, random)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.simulation.people", description=__doc__)
    parser.add_argument("kind", choices=SAMPLES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--panel", type=Path, required=True, help="phased, of a few megabases")
    parser.add_argument("--map", type=Path, required=True)
    parser.add_argument("--profile", choices=LIBRARIES, default="hifi")
    parser.add_argument("--contigs", type=int, default=3)
    parser.add_argument("--depth", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()

    folder, random = given.folder, np.random.default_rng(given.seed)
    folder.mkdir(parents=True, exist_ok=True)
    population = read_population(given.panel, random)
    sequences = {f"chr{number + 1}": population.sequence for number in range(given.contigs)}
    genome.write_reference(folder, sequences)
    write_map(folder, given.map, population, list(sequences))
    truths = write_calls(folder, population, given.kind, list(sequences), random)
    for person, sample in enumerate(SAMPLES[given.kind]):
        name = "reads" if given.kind == "person" else sample
        lines = sequenced(population, truths, person, given, random)
        reads.write_bam(folder / f"{name}.bam", sequences, lines, sample)
    if given.kind == "trio":
        (folder / "trio.ped").write_text("family\tchild\tfather\tmother\t2\t0\n")


if __name__ == "__main__":
    main()
