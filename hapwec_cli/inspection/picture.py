"""A picture of the read matrix around two variants."""

from pathlib import Path
from typing import Any

import numpy as np

from hapwec_cli.formats.vcf.phased_calls import PHASED
from hapwec_cli.model.loci import position_of
from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.runtime.plotting import save_figure

_MOST_SITES, _MOST_READS = 50, 120
_COLOURS = np.array([[0.76, 0.76, 0.76], [0.17, 0.42, 0.69], [0.85, 0.37, 0.05]])
_LEGEND = ("REF or other allele", "ALT", "variant asked about")
_GROUPS = ("haplotype 1", "haplotype 2", "unassigned")
_CLEAR_SCORE = 15


def draw_reads(
    figure: Any,
    path: Path,
    matrix: ReadMatrix,
    calls: np.ndarray,
    columns: np.ndarray,
    alleles: list[int],
    title: str,
) -> None:
    """`calls` are the matrix's columns, and the variants are `alleles` of `columns`."""
    from matplotlib.patches import Patch

    distances = np.abs(np.arange(len(calls))[:, None] - columns).min(1)
    shown = np.sort(np.argsort(distances, kind="stable")[:_MOST_SITES])
    entries = matrix.entries[np.isin(matrix.entries["column"], shown)]
    rows, row_of = np.unique(entries["row"], return_inverse=True)
    scores = np.zeros((len(rows), len(shown)))
    scores[row_of, np.searchsorted(shown, entries["column"])] = entries["quality"] * (
        2.0 * entries["allele"] - 1
    )
    calls, columns = calls[shown], np.searchsorted(shown, columns)
    scores, groups = _sorted_reads(scores, calls, columns)
    reached = np.append(np.flatnonzero(scores.any(0)), columns)
    kept = slice(reached.min(), reached.max() + 1)
    scores, calls, shown, columns = scores[:, kept], calls[kept], shown[kept], columns - kept.start

    lower, higher = (pick(*calls["alleles"][:, :2].T) for pick in (np.minimum, np.maximum))
    seen = np.where(scores > 0, higher, lower)
    kinds = np.minimum(seen, 1)
    kinds[:, columns] = 2 * (seen[:, columns] == alleles)
    opacity = np.where(scores == 0, 0, np.clip(np.abs(scores) / _CLEAR_SCORE, 0.45, 1))
    figure.set_size_inches(max(8.5, 1.5 + 0.2 * len(shown)), 2.8 + 0.07 * len(scores))
    axes = figure.subplots()
    if len(scores):
        cells = np.dstack([_COLOURS[kinds], opacity])
        edges = np.arange(len(shown) + 1) - 0.5, np.arange(len(scores) + 1)
        axes.pcolormesh(*edges, cells, edgecolor="white", linewidth=0.4)
    sizes = np.bincount(groups, minlength=len(_GROUPS))
    ends, filled = np.cumsum(sizes), np.flatnonzero(sizes)
    axes.hlines(ends[filled[:-1]], -0.5, len(shown) - 0.5, color="black", linewidth=1)
    axes.set_yticks((ends - sizes / 2)[filled], [f"{_GROUPS[k]} ({sizes[k]})" for k in filled])
    positions = [f"{position_of(locus):,}" for locus in calls["locus"].tolist()]
    axes.set_xticks(range(len(shown)), positions, rotation=90, fontsize=8)
    for column in columns:
        axes.get_xticklabels()[column].set(color=_COLOURS[2], fontweight="bold")
        axes.axvspan(column - 0.5, column + 0.5, fill=False, linewidth=0.8)
    axes.vlines(np.flatnonzero(np.diff(shown) > 1) + 0.5, 0, len(scores), "black", "dotted")
    axes.set(xlim=(-0.5, len(shown) - 0.5), ylim=(max(len(scores), 1), 0))
    some = f" (only {_MOST_READS} are shown)" * (len(scores) == _MOST_READS)
    axes.set_xlabel(f"heterozygous sites; one read to a row{some}, paler where its call is unsure")
    axes.tick_params(length=0)
    axes.set_title(title, fontsize=10, parse_math=False)
    keys = [Patch(color=colour, label=text) for colour, text in zip(_COLOURS, _LEGEND, strict=True)]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save_figure(figure, path, dpi=110)


def _sorted_reads(
    scores: np.ndarray, calls: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The reads to show, by haplotype and then by where they start, and the group of each."""
    covered = scores != 0
    between = covered[:, columns.min() : columns.max() + 1].any(1)
    wanted = np.flatnonzero(between)
    wanted = wanted[np.argsort(-covered[wanted][:, columns].sum(1), kind="stable")[:_MOST_READS]]
    scores, covered = scores[wanted], covered[wanted]
    # Haplotypes are those of one variant's block or, if neither is phased, the first one's alleles.
    phased = calls["state"] == PHASED
    anchor = columns[phased[columns].argmax()]
    member = phased & (calls["phase_set"] == calls["phase_set"][anchor])
    member[anchor] = True
    votes = scores @ (member * np.sign(calls["alleles"][:, 0] - calls["alleles"][:, 1]))
    groups = np.select([votes > 0, votes < 0], [0, 1], 2)
    unassigned_by_allele = np.sign(scores[:, columns]).sum(1) * (groups == 2)
    ends = -covered[:, ::-1].argmax(1), covered.argmax(1)
    order = np.lexsort((*ends, unassigned_by_allele, groups))
    return scores[order], groups[order]
