"""One figure for each of the paper's, with a panel for each quality model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.paper.experiments import ALTERNATING, HAPWEC, NUWEC, PIPELINE, PLAIN, Results
from benchmarks.paper.measures import standard_error
from hapwec_cli.runtime.plotting import new_figure

STYLES = {
    PLAIN: {"color": "#777777", "marker": "s", "linestyle": "--"},
    NUWEC: {"color": "#0072B2", "marker": "o"},
    HAPWEC: {"color": "#D55E00", "marker": "^"},
    ALTERNATING: {"color": "#CC79A7", "marker": "x", "linestyle": ":"},
    PIPELINE: {"color": "#009E73", "marker": "D"},
}
MEASURE_LABELS = {"error": "normalised reconstruction error", "rate": "reconstruction rate"}


def plot(path: Path, results: Results, measure: str, shares: Sequence[float], label: str) -> None:
    figure = new_figure(figsize=(10, 3.8))
    percents = 100 * np.array(shares)
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (model, measured) in zip(panels, results.items(), strict=True):
        for method, style in STYLES.items():
            if (measure, method) in measured:
                values = measured[measure, method]
                means, errors = values.mean(axis=1), standard_error(values)
                panel.errorbar(percents, means, errors, label=method, markersize=4, **style)
        panel.set(title=f"{model} qualities", xlabel=label, xticks=percents)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel(MEASURE_LABELS[measure])
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
