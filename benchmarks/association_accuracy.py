"""How close each penalty's full fit comes to simulated effects, beside the lasso's.

Usage: python benchmarks/association_accuracy.py
"""

from functools import cache

import numpy as np
from association_problems import full_fit, simulate
from threadpoolctl import threadpool_limits

REPLICATES = 2
# The true effects, and the penalties.
CASES = [
    ("runs", ("lasso", "fused")),
    ("genes", ("group",)),
    ("modules", ("lasso", "graph")),
    ("curves", ("lasso", "temporal")),
    ("clades", ("tree",)),
]


def squared_error(cohort, penalties):
    effects = full_fit(cohort, penalties).effects.T
    return np.sum((effects - cohort.effects) ** 2) / np.sum(cohort.effects**2)


def main():
    print("| penalty | true effects | squared error | with scattered effects |\n|---|---|---|---|")
    for kind, penalties in CASES:
        cells = [
            f"{mean_error(k, penalties):.2f} ({mean_error(k, ('lasso',)):.2f})"
            for k in (kind, "scattered")
        ]
        print(f"| `{penalties[-1]}` | {kind} | {' | '.join(cells)} |", flush=True)


@cache
def mean_error(kind, penalties):
    cohorts = [simulate(kind, 200, 500, 12, seed) for seed in range(REPLICATES)]
    return np.mean([squared_error(cohort, penalties) for cohort in cohorts])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
