"""One self-contained page about a phased VCF."""

import io
from html import escape
from typing import Any

import numpy as np

from hapwec_cli import __version__
from hapwec_cli.evaluation.statistics import Statistics
from hapwec_cli.formats.tables.plain import printable, readable
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.phase_sets import Blocks
from hapwec_cli.formats.vcf.phased_calls import NOT_GIVEN, PHASED
from hapwec_cli.runtime.plotting import new_figure, save_figure, short_label

_MOST_CONTIGS, _TOP_QUALITY = 40, 60
_BLUE, _ORANGE, _GREY = "#2b6cb0", "#e08a1e", "#e2e5e9"
_MEANINGS = {
    "no_reads": "no usable read covers the site",
    "no_link": "no read reaches another heterozygous site",
    "weak_link": "the reads link it to its neighbours too weakly",
    "looks_homozygous": "the reads show one allele only",
    "conflicting_reads": "its alleles do not follow the haplotypes",
    "third_copy": "it marks reads from a collapsed duplication",
    "overlap": "it overlaps another call that it cannot be ordered with",
    "filtered": "the record failed a FILTER",
    "unsupported_allele": "an allele is of a kind that reads cannot show",
    "wrong_dosage": "the reads show its alleles in other numbers than its genotype has",
    "high_ploidy": "its ploidy is over 8",
    "not_diploid": "an earlier release, which phased only diploids, left it",
    "no_reason_given": "the record has no UR field",
    "alone_in_its_set": "it is marked as phased, but with no other site",
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
       max-width: 60em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin: 1.8em 0 .2em } p { margin: .2em 0 .8em; color: #556 }
svg { width: 100%; height: auto }
.scroll { overflow: auto; max-height: 46em }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #e2e5e9; text-align: right }
th, td + td { white-space: nowrap } th { position: sticky; top: 0; background: white }
tr > :first-child, .reasons tr > :last-child { text-align: left; min-width: 6em }
.contigs tr:nth-child(2) { font-weight: 600 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Report:
    def __init__(self) -> None:
        """Fails at once if matplotlib is missing, before any input is read."""
        self._map, self._lengths, self._qualities = (new_figure(figsize=(9, 2.8)) for _ in range(3))

    def page(
        self,
        name: str,
        calls: Calls,
        blocks: Blocks,
        lengths: np.ndarray,
        statistics: Statistics,
    ) -> str:
        """`lengths` are the contigs', or NaN."""
        rows, reasons = statistics.rows(), statistics.reasons
        title = escape(printable(f"Phasing of {calls.sample}"))
        meanings = [[why, count, _MEANINGS.get(why, "")] for why, count in reasons.items()]
        return "\n".join(
            [
                '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
                f"<p>{escape(printable(name))}, measured by hapwec {__version__}."
                " Lengths are in bases; <i>covered</i> counts those inside a block.</p>",
                *(f"<p>{escape(note)}</p>" for note in statistics.notes()),
                _table([rows[0], rows[-1], *rows[1:-1]], "contigs"),
                "<h2>Blocks along each chromosome</h2>",
                _draw_map(self._map, calls, blocks, lengths),
                "<h2>Block lengths</h2>",
                _draw_lengths(self._lengths, blocks),
                "<h2>Qualities</h2>",
                _draw_qualities(self._qualities, calls.table),
                "<h2>Why sites are unphased</h2>",
                _table([["reason", "sites", "meaning"], *meanings], "reasons")
                if reasons
                else "<p>No heterozygous call is unphased.</p>",
                "</html>\n",
            ]
        )


def _table(rows: list[list[Any]], kind: str) -> str:
    lines = (
        "".join(f"<{tag}>{escape(readable(cell))}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="scroll"><table class="{kind}">{body}</table></div>'


def _svg(figure: Any, caption: str) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    text = io.StringIO()
    unsigned = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    save_figure(figure, text, format="svg", dpi=200, metadata=unsigned)
    return f"<p>{caption}</p>\n<svg{text.getvalue().partition('<svg')[2]}"


def _bases(count: float, _: object = None) -> str:
    size, unit = next((s, u) for s, u in ((1e6, "Mb"), (1e3, "kb"), (1, "b")) if s <= max(count, 1))
    return f"{count / size:g} {unit}" if count else "0"


def _draw_map(figure: Any, calls: Calls, blocks: Blocks, lengths: np.ndarray) -> str:
    from matplotlib.collections import PolyCollection

    if not calls.contigs:
        return "<p>There are no records.</p>"
    extents = np.maximum(np.nan_to_num(lengths, nan=1), calls.last_positions)
    shown = np.sort(np.argsort(-extents, kind="stable")[:_MOST_CONTIGS])
    drawn = (blocks.sizes > 1) & np.isin(blocks.contigs, shown)
    firsts, lasts = blocks.firsts[drawn], blocks.lasts[drawn]
    # Neighbours take turns above and below the line, so that breaks and overlaps both show.
    rows, upper = np.searchsorted(shown, blocks.contigs[drawn]), np.arange(len(firsts)) % 2 == 0
    edges = rows + np.where(upper, -0.35, 0.35)
    corners = np.array([[firsts, rows], [lasts, rows], [lasts, edges], [firsts, edges]])
    figure.set_figheight(0.7 + 0.3 * len(shown))
    axes = figure.subplots()
    axes.barh(range(len(shown)), extents[shown], 0.7, color=_GREY)
    for side, colour in ((upper, _BLUE), (~upper, _ORANGE)):
        shapes = corners.transpose(2, 0, 1)[side]
        axes.add_collection(
            PolyCollection(shapes, color=colour, linewidth=0, snap=False, rasterized=True)
        )
    names = [short_label(calls.contigs[contig]) for contig in shown]
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(xlim=(0, extents.max()), ylim=(len(shown) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(_bases)
    some = f" The {len(shown)} longest contigs are shown." * (len(shown) < len(extents))
    return _svg(
        figure,
        f"Blocks take turns above and below. Where there is neither, nothing is phased.{some}",
    )


def _draw_lengths(figure: Any, blocks: Blocks) -> str:
    real = blocks.sizes > 1
    if not real.any():
        return "<p>There are no blocks.</p>"
    spans = np.maximum(blocks.lasts - blocks.firsts, 1)[real]
    low, high = int(np.log10(spans.min())), int(np.log10(spans.max())) + 1
    edges = np.logspace(low, high, 5 * (high - low) + 1)
    views = (("blocks", None), ("sites in them", blocks.sizes[real]))
    for axes, (label, weights) in zip(figure.subplots(1, 2), views, strict=True):
        axes.hist(spans, edges, weights=weights, color=_BLUE, edgecolor="white", linewidth=0.5)
        axes.set(xscale="log", xlabel="block length", ylabel=label)
        axes.xaxis.set_major_formatter(_bases)
        axes.minorticks_off()
        axes.yaxis.get_major_locator().set_params(integer=True)
    return _svg(figure, "From a block's first site to its last.")


def _draw_qualities(figure: Any, calls: np.ndarray) -> str:
    phased = calls["state"] == PHASED
    views = (("site_quality", "PQ", "sites"), ("junction_quality", "JQ", "junctions"))
    values = [calls[field][phased & (calls[field] != NOT_GIVEN)] for field, _, _ in views]
    if not any(map(len, values)):
        return "<p>The file has no PQ or JQ values.</p>"
    for axes, own, (_, key, unit) in zip(figure.subplots(1, 2), values, views, strict=True):
        counts = np.bincount(np.minimum(own, _TOP_QUALITY), minlength=_TOP_QUALITY + 1)
        axes.bar(range(len(counts)), counts, 1, color=_BLUE)
        axes.set(xlabel=key, ylabel=unit, ylim=(0.6, max(1.5 * counts.max(), 10)), yscale="log")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    return _svg(
        figure,
        "PQ is about one site being the wrong way round, and JQ about a switch before it."
        f" 20 means a chance of 1 in 100. The last bar holds {_TOP_QUALITY} and above.",
    )
