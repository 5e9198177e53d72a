"""The evidence along the chromosomes, with the listed loci marked."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from hapwec_cli.association.loci.listing import Locus
from hapwec_cli.association.results import Association
from hapwec_cli.formats.cohort.genotypes import Marker
from hapwec_cli.runtime.plotting import save_figure, short_label

MOST_PANELS = 6  # more traits share one panel, above a map of their loci
MOST_LABELS = 25
MOST_NAMED = 10  # loci in a panel
GAP = 0.01  # of the genome, between chromosomes
FAMILY_WISE = 0.05
_SHADES = np.array(["#33507a", "#94a8c4"])
_TEXT = {"fontsize": 8, "parse_math": False}


def draw(result: Association, figure: Any, path: Path) -> None:
    genome = _Genome(result.markers)
    evidence = -np.log10(result.p_values)
    apart = len(result.traits) <= MOST_PANELS
    panels = figure.subplots(len(result.traits) if apart else 2, sharex=True, squeeze=False)[:, 0]
    figure.set_size_inches(11, 1.5 + 2 * len(panels) if apart else 7)
    if apart:
        for axes, trait, own in zip(panels, result.traits, evidence.T, strict=True):
            loci = [locus for locus in result.loci if locus.trait == trait]
            _manhattan(axes, genome, own, loci, short_label(trait))
    else:
        title = f"the best of {len(result.traits):,} traits at each marker"
        _manhattan(panels[0], genome, np.fmax.reduce(evidence, axis=1), result.loci, title)
        _loci_by_trait(panels[1], genome, result)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    genome.label(panels[-1])
    save_figure(figure, path, dpi=110)


class _Genome:
    """The chromosomes end to end. One with an unknown position has its markers evenly spaced."""

    def __init__(self, markers: list[Marker]) -> None:
        runs = [(name, list(run)) for name, run in groupby(markers, lambda m: m.chromosome)]
        self.names = [name or "unplaced" for name, _ in runs]
        positions = [np.array([marker.position for marker in run]) for _, run in runs]
        placed = [own[np.isfinite(own)] for own in positions]
        spacing = sum(np.ptp(own) for own in placed if len(own)) / len(markers) or 1
        for own, known in zip(positions, placed, strict=True):
            steps = 1 + np.arange(len(own) - len(known))
            own[len(known) :] = known.max(initial=0) + spacing * steps
        self._to_scale = len(runs) == 1 and len(placed[0]) > 0
        gap = GAP * spacing * len(markers)
        starts = np.cumsum([positions[0][0], *(np.ptp(own) + gap for own in positions[:-1])])
        parts = [own - own[0] + start for own, start in zip(positions, starts, strict=True)]
        self.middles = [(part[0] + part[-1]) / 2 for part in parts]
        self.x = np.concatenate(parts)
        self.shades = np.repeat(np.arange(len(parts)) % 2, [len(part) for part in parts])
        self._x_of = dict(zip(markers, self.x, strict=True))

    def x_of(self, loci: list[Locus]) -> list[float]:
        return [self._x_of[locus.marker] for locus in loci]

    def label(self, axes: Any) -> None:
        if self._to_scale:
            axes.set_xlabel(f"position on {short_label(self.names[0])}", parse_math=False)
            return
        step = -(-len(self.names) // (2 * MOST_LABELS))
        names = [short_label(name.removeprefix("chr")) for name in self.names[::step]]
        turned = sum(map(len, names)) > 4 * MOST_LABELS
        axes.set_xticks(self.middles[::step], names, rotation=90 * turned, **_TEXT)
        axes.set_xlabel("chromosome")


def _manhattan(
    axes: Any, genome: _Genome, evidence: np.ndarray, loci: list[Locus], title: str
) -> None:
    for number, shade in enumerate(_SHADES):
        own = genome.shades == number
        axes.plot(genome.x[own], evidence[own], ".", color=shade, markersize=4, rasterized=True)
    heights = [-np.log10(locus.p_value) for locus in loci]
    axes.plot(genome.x_of(loci), heights, "D", color="#c8321e", markersize=5, label="listed locus")
    line = -np.log10(FAMILY_WISE / len(evidence))
    axes.axhline(line, color="grey", linestyle="--", linewidth=0.8, label="Bonferroni, 5%")
    highest = {loci[at].marker: at for at in np.argsort(heights)}
    for at in sorted(highest.values(), key=heights.__getitem__)[-MOST_NAMED:]:
        point = genome.x_of([loci[at]])[0], heights[at]
        name = short_label(loci[at].marker.name)
        axes.annotate(name, point, (0, 5), textcoords="offset points", ha="center", **_TEXT)
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    axes.set(ylabel="−log₁₀ p", ylim=(0, 1.15 * np.fmax.reduce(evidence, initial=line)))
    axes.margins(x=GAP)
    axes.spines[["top", "right"]].set_visible(False)


def _loci_by_trait(axes: Any, genome: _Genome, result: Association) -> None:
    row_of = {trait: row for row, trait in enumerate(result.traits)}
    for sign, symbol, colour, verb in (
        (1, "^", "#c8321e", "raises"),
        (-1, "v", "#33507a", "lowers"),
    ):
        loci = [locus for locus in result.loci if np.sign(locus.effect) == sign]
        rows = [row_of[locus.trait] for locus in loci]
        axes.plot(genome.x_of(loci), rows, symbol, color=colour, label=f"the allele {verb} it")
    ticks = range(0, len(result.traits), -(-len(result.traits) // MOST_LABELS))
    axes.set_yticks(ticks, [short_label(result.traits[at]) for at in ticks], **_TEXT)
    axes.set_ylim(len(result.traits), -1)
    axes.set_title("listed loci by trait", loc="left", fontsize=10)
    axes.legend(fontsize=8, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
