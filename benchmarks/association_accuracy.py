"""How well each penalty finds simulated effects, or predicts a real time series.

Usage: python benchmarks/association_accuracy.py simulations FIGURE.png
       python benchmarks/association_accuracy.py series GENOTYPES TRAITS
"""

import sys

import numpy as np
from association_problems import cross_validated, simulate
from sklearn.metrics import average_precision_score, f1_score
from threadpoolctl import threadpool_limits

from hapwec_cli.association.cohort import match
from hapwec_cli.association.loss import Design
from hapwec_cli.association.selection import assign_folds
from hapwec_cli.association.structures import Structure, time_series
from hapwec_cli.formats.cohort.genotypes import read_genotypes
from hapwec_cli.formats.tables.spreadsheets import read_measurements
from hapwec_cli.runtime.plotting import new_figure

REPLICATES = 10
# The true effects, the correlation of neighbouring traits' noise, and the penalties.
CASES = [
    ("runs", 0, ["lasso", "fused"]),
    ("genes", 0, ["group"]),
    ("modules", 0, ["lasso", "graph"]),
    ("modules", 0, ["lasso", "graph-weighted"]),
    ("curves", 0, ["lasso", "temporal"]),
    ("curves", 0.9, ["lasso", "temporal"]),
    ("clades", 0, ["tree"]),
    ("scattered", 0, ["lasso", "fused"]),
    ("scattered", 0, ["group"]),
    ("scattered", 0.6, ["lasso", "graph"]),
    ("scattered", 0.6, ["tree"]),
]


def recovery(cohort, penalties):
    effects, _, _ = cross_validated(cohort.design(), cohort.structure(penalties))
    causal = cohort.effects.ravel() != 0
    return (
        average_precision_score(causal, np.abs(effects).ravel()),
        f1_score(causal, effects.ravel() != 0),
        np.sum((effects - cohort.effects) ** 2) / np.sum(cohort.effects**2),
    )


def simulations(picture):
    print("| true effects | penalty | average precision | wins | F1 | squared error |")
    print("|---|---|---|---|---|---|")
    figure = new_figure(figsize=(8, 5))
    axes, labels = figure.subplots(), []
    for row, (kind, noise, penalties) in enumerate(CASES):
        cohorts = [
            simulate(kind, 200, 500, 20, seed, shared_noise=noise) for seed in range(REPLICATES)
        ]
        lasso, chosen = (
            np.array([recovery(c, p) for c in cohorts]) for p in (["lasso"], penalties)
        )
        cells = [f"{a:.2f} ({b:.2f})" for a, b in zip(chosen.mean(0), lasso.mean(0), strict=True)]
        cells.insert(1, str(np.sum(chosen[:, 0] > lasso[:, 0])))
        truth = f"{kind}, noise correlated {noise}" if noise else kind
        print(f"| {truth} | `{penalties[-1]}` | {' | '.join(cells)} |", flush=True)
        labels.append(f"{penalties[-1]} on {truth}")
        for scores, offset, colour in ((lasso, 0.15, "grey"), (chosen, -0.15, "tab:blue")):
            axes.plot(scores[:, 0], [row + offset] * REPLICATES, "o", color=colour, alpha=0.6)
    axes.set_yticks(range(len(CASES)), labels)
    axes.set_yticks(np.arange(len(CASES)) + 0.5, minor=True)
    axes.tick_params(which="minor", length=0)
    axes.grid(which="minor", axis="y")
    axes.set(xlabel="average precision of the ranked effects", ylim=(len(CASES) - 0.5, -0.5))
    figure.legend(["lasso", "the named penalty"], loc="outside upper right", ncols=2)
    figure.savefig(picture, dpi=100)


def series(genotypes, traits):
    """The command's own figure, and one from outer folds that had no say in the strengths."""
    cohort = match(read_genotypes(genotypes), read_measurements(traits), None)
    values, counts = cohort.design.traits, cohort.design.genotypes.copy()
    counts[cohort.design.missing.nonzero()] = np.nan
    outer = assign_folds(len(cohort.samples), 5, seed=1)
    print("| penalty | markers | held-out R², mean | best time | nested R², mean |")
    print("|---|---|---|---|---|")
    for penalties in (["lasso"], ["lasso", "temporal"]):
        structure = Structure(penalties, series=time_series(cohort.traits))
        effects, _, (path, *_) = cross_validated(cohort.design, structure)
        scores, errors, baseline = 1 - path.unexplained[path.best], 0, 0
        for held_out in outer == np.arange(5)[:, None]:
            known, training = counts[:, ~held_out], values[:, ~held_out]
            fitted, _, _ = cross_validated(Design(known.copy(), training), structure)
            centred = np.nan_to_num(counts[:, held_out] - np.nanmean(known, axis=1, keepdims=True))
            deviations = values[:, held_out] - np.nanmean(training, axis=1, keepdims=True)
            errors += np.nansum((deviations - fitted @ centred) ** 2, axis=1)
            baseline += np.nansum(deviations**2, axis=1)
        print(
            f"| `{penalties[-1]}` | {effects.any(axis=0).sum()} | {scores.mean():.3f} |"
            f" {scores.max():.3f} | {np.mean(1 - errors / baseline):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        {"simulations": simulations, "series": series}[sys.argv[1]](*sys.argv[2:])
