"""The list of loci, on traits that are simulated over real genotypes. Prints Markdown rows.

single     the false discovery rate of the default list, by kind of trait
penalties  the same for each penalty, with its structure and without
gemma      true loci beside GEMMA, which must be on PATH, at our measured rate and at 10%
"""

import argparse
import logging
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from association_traits import GENE, MODULE, Population, write_plink
from threadpoolctl import threadpool_limits

from hapwec_cli.association import ACROSS_TRAITS, FDR
from hapwec_cli.association.loci.listing import find_loci
from hapwec_cli.association.structures import Structure
from hapwec_cli.formats.cohort.reading import read_genotypes
from hapwec_cli.runtime.workers import Workers

KINDS = ["noise", "background", "loci", "loci background", "skewed loci", "binary loci"]
MATCHING = {
    "fused": "genes",
    "group": "genes",
    "graph": "shared",
    "graph-weighted": "opposed",
    "temporal": "curves",
    "tree": "shared",
}
CLUMPS = (0.2, 0.05)  # the r² at which GEMMA's markers are one locus; it is given the better
WEAKEST = 0.01  # GEMMA's p-values above this are in no list


def listed(population, values, penalty="lasso"):
    """(marker, trait) for each row of the default list."""
    markers, traits = np.arange(len(population.markers)), np.arange(len(values))
    structure = Structure(
        [penalty],
        chromosomes=population.cohort.chromosomes,
        marker_groups=np.split(markers, markers[GENE::GENE]),
        series=np.split(traits, traits[MODULE::MODULE]) if penalty == "temporal" else [],
    )
    with Workers(1) as workers:
        return population.rows(
            find_loci(population.with_traits(values), structure, FDR, workers).loci
        )


def false_share(verdicts):
    return np.mean(~verdicts) if len(verdicts) else 0.0


def judged(population, values, effects, penalty="lasso"):
    """The verdicts of each list: one for the table if traits share evidence, else one per trait."""
    rows = listed(population, values, penalty)
    verdicts, traits = population.verdicts(rows, effects), np.array([trait for _, trait in rows])
    if penalty in ACROSS_TRAITS:
        return [verdicts]
    return [verdicts[traits == trait] for trait in range(len(values))]


def summary(lists):
    """The false discovery rate, which is the mean false share of the lists, and the true rows."""
    return f"{np.mean([false_share(each) for each in lists]):.0%}", np.concatenate(lists).sum()


def single(population, random, count):
    cells = []
    for kind in KINDS:
        values, effects = population.single(random, kind, count)
        rate, true = summary(judged(population, values, effects))
        cells.append(f"{rate} ({true / np.count_nonzero(effects):.0%})" if effects.any() else rate)
    yield cells


def penalties(population, random, count):
    kinds = dict.fromkeys([*MATCHING.values(), "unshared"])
    tables = {kind: [population.related(random, kind) for _ in range(count)] for kind in kinds}

    @cache
    def result(kind, penalty):
        return summary([each for t in tables[kind] for each in judged(population, *t, penalty)])

    for penalty, matching in MATCHING.items():
        cells = [f"`{penalty}`", matching]
        for kind in (matching, "unshared"):
            rate, true = result(kind, penalty.removesuffix("-weighted"))  # the same list
            cells += [rate, f"{true} ({result(kind, 'lasso')[1]})"]
        yield cells


def gemma(population, random, count):
    singles = [population.single(random, kind, count // 2) for kind in ("loci", "loci background")]
    related = [population.related(random, "shared") for _ in range(count // (2 * MODULE))]
    cells = []
    for tables, names in ((singles, ["lasso"]), (related, ["graph", "tree"])):
        values, effects = (np.concatenate(parts) for parts in zip(*tables, strict=True))
        p_values = gemma_p_values(population, values)
        theirs = [population.verdicts(clumped(population, p_values, r2), effects) for r2 in CLUMPS]
        for name in names:
            ours = np.concatenate(
                [population.verdicts(listed(population, v, name), e) for v, e in tables]
            )
            rate = false_share(ours)
            same, nominal = (max(most_true(each, at) for each in theirs) for at in (rate, FDR))
            cells.append(f"{ours.sum()} at {rate:.0%}; {same}, {nominal}")
    yield cells


def gemma_p_values(population, values):
    """Traits by markers, from its mixed model's Wald test, with every marker kept."""
    p_values = np.ones((len(values), len(population.markers)))
    with tempfile.TemporaryDirectory() as folder:
        write_plink(Path(folder, "set"), population.cohort.counts, values)

        def run(*arguments):
            keep_all = ["-maf", "0", "-miss", "1"]
            command = ["gemma", "-bfile", "set", *keep_all, *arguments]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        run("-gk", "1")
        for trait, row in enumerate(p_values, 1):
            run("-k", "output/result.cXX.txt", "-lmm", "1", "-n", str(trait))
            table = np.genfromtxt(Path(folder, "output/result.assoc.txt"), names=True)
            row[table["rs"].astype(int)] = table["p_wald"]
    return p_values


def clumped(population, p_values, r2):
    """(marker, trait) for the best marker of each locus, the smallest p-value first."""
    rows, leaders = [], [[] for _ in p_values]
    traits, markers = np.nonzero(p_values < WEAKEST)
    for at in np.argsort(p_values[traits, markers]):
        trait, marker = traits[at], markers[at]
        if population.linkage(marker, leaders[trait]).max(initial=0) < r2:
            leaders[trait].append(marker)
            rows.append((marker, trait))
    return rows


def most_true(verdicts, rate):
    """At the best cut of a ranked list, chosen with the truth in hand."""
    allowed = np.cumsum(~verdicts) <= rate * np.arange(1, len(verdicts) + 1)
    return np.cumsum(verdicts)[allowed].max(initial=0)


def main():
    parts = {"single": (single, 80), "penalties": (penalties, 10), "gemma": (gemma, 40)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("genotypes")
    parser.add_argument("--map")
    parser.add_argument("--samples", type=int, default=400, help="the first so many")
    parser.add_argument("--markers", type=int, default=3000, help="at most so many, evenly spaced")
    parser.add_argument("--count", type=int, help="of traits, or of tables for `penalties`")
    parser.add_argument("--seed", type=int, default=100)
    asked = parser.parse_args()
    logging.disable(logging.WARNING)
    genotypes = read_genotypes(asked.genotypes)
    genotypes = genotypes.mapped(asked.map) if asked.map else genotypes
    some = slice(asked.samples)
    genotypes = replace(
        genotypes, samples=genotypes.samples[some], counts=genotypes.counts[:, some]
    )
    population = Population(genotypes, asked.markers)
    part, count = parts[asked.part]
    size = f"{population.samples} × {len(population.markers):,}"
    for cells in part(population, np.random.default_rng(asked.seed), asked.count or count):
        print("|", " | ".join([size, *cells]), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
