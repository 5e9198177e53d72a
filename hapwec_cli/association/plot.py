"""The heat map of effects, beside the curves of the cross-validation."""

from pathlib import Path
from typing import Any

import numpy as np

from hapwec_cli.commands.associate import Association
from hapwec_cli.runtime.plotting import save_figure, short_label

MOST_MARKERS = 60
MOST_TRAIT_LABELS = 25


def draw(result: Association, figure: Any, path: Path) -> None:
    heat, curve = figure.subplots(1, 2, width_ratios=(3, 2))
    _heat_map(result, heat)
    _curves(result, curve)
    save_figure(figure, path, dpi=110)


def _heat_map(result: Association, axes: Any) -> None:
    # Traits differ in their units, so colours are only comparable once each is scaled.
    effects = result.effects / result.trait_deviations
    peaks = np.abs(effects).max(axis=1)
    selected = np.count_nonzero(peaks)
    if not selected:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "No marker was selected", ha="center")
        return
    shown = np.sort(np.argsort(-peaks, kind="stable")[: min(selected, MOST_MARKERS)])
    image = axes.imshow(
        np.ma.masked_equal(effects[shown], 0),
        cmap="RdBu_r",
        vmin=-peaks.max(),
        vmax=peaks.max(),
        aspect="auto",
        interpolation="nearest",
    )
    axes.figure.colorbar(image, label="effect per allele, in standard deviations of the trait")
    ticks = range(0, len(result.traits), -(-len(result.traits) // MOST_TRAIT_LABELS))
    text = {"fontsize": 7, "parse_math": False}
    axes.set_xticks(ticks, [short_label(result.traits[at]) for at in ticks], rotation=90, **text)
    axes.set_yticks(
        range(len(shown)), [short_label(result.markers[at].name) for at in shown], **text
    )
    which = f"The {len(shown)} strongest of" if selected > len(shown) else "All"
    axes.set_title(f"{which} {selected:,} selected markers")


def _curves(result: Association, axes: Any) -> None:
    chosen = result.paths[0]
    for path in sorted(result.paths, key=lambda path: list(path.balance.values())):
        start = max(int(np.argmax(path.errors != path.errors[0])) - 2, 0)  # skip the flat top
        start = min(start, path.best)
        axes.semilogx(
            path.levels[start:],
            1 - path.errors[start:],
            marker=".",
            linewidth=2.5 if path is chosen else 1,
            label=", ".join(f"{name} × {share:.2g}" for name, share in [*path.balance.items()][1:]),
        )
    best = chosen.levels[chosen.best], 1 - chosen.errors[chosen.best]
    axes.plot(*best, "ko", markersize=10, fillstyle="none", label="chosen")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    axes.set_xlabel(f"strength of {next(iter(chosen.balance))}" if chosen.balance else "")
    axes.xaxis.set_visible(bool(chosen.balance))
    axes.set(ylabel="held-out R², mean over traits", title="Cross-validation")
    axes.legend(fontsize=8)
