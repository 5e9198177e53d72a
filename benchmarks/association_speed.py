"""Time `hapwec associate` on one core, and print Markdown tables.

Usage: python benchmarks/association_speed.py [gemma] [cvxpy] [lasso]
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from association_problems import (
    cross_validated,
    literal_problem,
    simulate,
    standardised,
    write_csv,
    write_vcf,
)
from association_traits import write_plink
from shell import measure
from threadpoolctl import threadpool_limits

from hapwec_cli.association.fit.penalty import Penalty
from hapwec_cli.association.fit.selection import FINAL_TOLERANCE, Model
from hapwec_cli.association.fit.solver import Solver

ACCURACY = 1e-4  # relative, in the objective
CASES = [
    ("fused", "runs", ["lasso", "fused"], 0),
    ("group", "genes", ["group"], 0),
    ("group, overlapping", "genes", ["group"], 5),
    ("graph", "modules", ["lasso", "graph"], 0),
    ("graph-weighted", "modules", ["lasso", "graph-weighted"], 0),
    ("temporal", "curves", ["lasso", "temporal"], 0),
    ("tree", "clades", ["tree"], 0),
]


def timed(work, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def first_accurate(attempts, gap, repeats=1):
    """The time and gap of the first attempt that is accurate enough, or else of the last."""
    for attempt in attempts:
        seconds, result = timed(attempt, repeats)
        if (reached := gap(result)) <= ACCURACY:
            break
    return seconds, reached


def model_of(cohort, structure):
    return Model(cohort.design(), structure, np.ones(cohort.traits.shape[1], bool))


def compare_with_cvxpy(label, kind, penalties, overlap):
    cohort = simulate(kind, 200, 500, 20, seed=1)
    structure = cohort.structure(penalties, overlap)
    _, strengths, _ = cross_validated(cohort.design(), structure)
    problem, variable = literal_problem(cohort, strengths, cohort.genes(overlap))

    def ours(tolerance):
        solver = model_of(cohort, structure).fit(strengths, tolerance)
        effects = np.zeros(cohort.effects.shape)
        effects[:, solver.markers] = solver.effects
        return effects

    def theirs(**options):
        problem.solve(warm_start=False, **options)
        return variable.value

    def objective(effects):
        variable.value = effects
        return problem.objective.value

    optimum = objective(ours(FINAL_TOLERANCE))

    def gap(effects):
        return objective(effects) / optimum - 1

    seconds, reached = first_accurate([partial(ours, t) for t in (1e-2, 1e-3, 1e-4)], gap, 3)
    loose = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
    attempts = {
        "Clarabel": [
            partial(theirs, solver="CLARABEL", max_threads=1, **dict.fromkeys(loose, tolerance))
            for tolerance in (1e-4, 1e-6)
        ],
        "SCS": [partial(theirs, solver="SCS", eps=tolerance) for tolerance in (1e-4, 1e-5)],
    }
    rivals = {name: first_accurate(tries, gap) for name, tries in attempts.items()}
    fastest = min(rival_seconds for rival_seconds, _ in rivals.values())
    cells = [f"{s:.3g} s ({g:.0e})" for s, g in [(seconds, reached), *rivals.values()]]
    print(f"| {label} | {' | '.join(cells)} | {fastest / seconds:.0f} |", flush=True)


def against_cvxpy():
    print(
        "| penalty | hapwec | cvxpy, Clarabel | cvxpy, SCS | times as fast |\n|---|---|---|---|---|"
    )
    for case in CASES:
        compare_with_cvxpy(*case)


def against_scikit_learn():
    from sklearn.linear_model import lasso_path

    cohort = simulate("genes", 1000, 10_000, 1, seed=1)
    markers, trait = standardised(cohort.genotypes).T, standardised(cohort.traits)[0]
    strengths = np.abs(trait @ markers).max() / len(trait) * np.geomspace(1, 0.01, 100)

    def ours(tolerance):
        solver = Solver(model_of(cohort, cohort.structure(["lasso"])).loss)
        effects = np.zeros((markers.shape[1], len(strengths)))
        for step, strength in enumerate(strengths):
            solver.solve(Penalty(strength, [], []), tolerance)
            effects[solver.markers, step] = solver.effects[0]
        return effects

    def theirs(precision, tolerance):
        data = markers.astype(precision, copy=False), trait.astype(precision)
        return lasso_path(*data, alphas=strengths, tol=tolerance, max_iter=10_000)[1]

    def objectives(effects):
        squares = ((trait[:, None] - markers @ effects) ** 2).mean(axis=0)
        return squares / 2 + strengths * np.abs(effects).sum(axis=0)

    optimum = objectives(ours(FINAL_TOLERANCE))

    def gap(effects):
        return (objectives(effects) / optimum - 1).max()

    seconds, reached = first_accurate([partial(ours, t) for t in (1e-2, 3e-3, 1e-3)], gap, 3)
    print(
        "| lasso path | time | worst gap | hapwec is this many times as fast |\n|---|---|---|---|"
    )
    print(f"| hapwec | {seconds:.2f} s | {reached:.0e} | |")
    for precision in ("float64", "float32"):
        attempts = [partial(theirs, precision, t) for t in (1e-3, 5e-4, 3e-4, 2e-4, 1e-4)]
        rival, reached = first_accurate(attempts, gap)
        print(
            f"| scikit-learn, {precision} | {rival:.2f} s | {reached:.0e} | {rival / seconds:.1f} |"
        )


def against_gemma():
    """One trait with five causes. GEMMA reads PLINK's files, and makes its kinship and scans."""
    cohort = simulate("scattered", 1000, 20_000, 1, seed=1)
    samples = [f"s{number}" for number in range(1000)]
    core = [min(os.sched_getaffinity(0))]
    commands = {
        "GEMMA": "gemma -bfile set -gk 1 && gemma -bfile set -k output/result.cXX.txt -lmm 1",
        "hapwec, from .bed": "hapwec associate set.bed -o loci.tsv",
        "hapwec, from a VCF": "hapwec associate set.vcf traits.csv -o loci.tsv",
    }
    print("| 1,000 samples, 20,000 markers | time and peak memory |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_plink(folder / "set", cohort.genotypes, cohort.traits)
        write_vcf(folder / "set.vcf", cohort.alleles, samples)
        write_csv(folder / "traits.csv", ["trait"], samples, cohort.traits)
        for label, command in commands.items():
            cost = measure(f"export OPENBLAS_NUM_THREADS=1; {command}", folder, core)
            print(f"| {label} | {cost} |", flush=True)


if __name__ == "__main__":
    parts = {"gemma": against_gemma, "cvxpy": against_cvxpy, "lasso": against_scikit_learn}
    for part in sys.argv[1:] or parts:
        with threadpool_limits(1):
            parts[part]()
        print(flush=True)
