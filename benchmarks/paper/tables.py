"""The Markdown tables of docs/paper.md."""

from collections.abc import Sequence

import numpy as np

from benchmarks.paper.experiments import (
    ALTERNATING,
    HAPWEC,
    NOISE_LEVELS,
    NUWEC,
    PAPER_METHODS,
    PIPELINE,
    PLAIN,
    REFITTED,
    SINGLE_ROWS,
    Results,
)
from benchmarks.paper.markdown import table
from benchmarks.paper.measures import standard_error


def gain_table(results: Results, shares: Sequence[float], setting: str) -> str:
    """How far NuWeC's mean error lies below that of nuclear minimisation."""
    rows = []
    for model, measured in results.items():
        ratios = measured["error", PLAIN].mean(axis=1) / measured["error", NUWEC].mean(axis=1)
        rows.append([model, *(f"{gain:+.1f}" for gain in 20 * np.log10(ratios))])
    return table(["gain in dB", *(f"{share:.0%} {setting}" for share in shares)], rows)


def rate_table(results: Results) -> str:
    methods = (*PAPER_METHODS, SINGLE_ROWS, REFITTED, PIPELINE)
    rows = []
    for model, measured in results.items():
        for level, noise in enumerate(NOISE_LEVELS):
            rates = {method: 100 * measured["rate", method][level] for method in methods}
            rival = max(rates[PLAIN], rates[ALTERNATING], key=np.mean)
            lead = rates[HAPWEC] - rival
            cells = [f"{rates[method].mean():.1f}" for method in methods]
            cells.append(f"{100 * measured['unphased', PIPELINE][level].mean():.1f}")
            cells.append(f"{lead.mean():+.1f} ± {standard_error(lead):.1f}")
            rows.append([model, f"{noise:.0%}", *cells])
    return table(["qualities", "noise", *methods, "left unphased by it", "HapWeC's lead"], rows)


def bound_table(experiments: dict[str, Results]) -> str:
    rows = []
    for experiment, results in experiments.items():
        for model, measured in results.items():
            bound, error = measured["bound", NUWEC], measured["error", NUWEC]
            converged = measured["converged", NUWEC] * measured["converged", PLAIN]
            rows.append(
                [
                    experiment,
                    model,
                    str(bound.size),
                    f"{converged.sum():.0f}",
                    f"{measured['feasible', NUWEC].sum():.0f}",
                    str(np.sum(error <= bound)),
                    f"{error.max():.2f}",
                    f"{bound.min():,.0f}",
                ]
            )
    counts = ["trials", "both solves converged", "truth feasible", "bound holds"]
    return table(["matrix", "qualities", *counts, "largest NRE", "least bound on NRE"], rows)
