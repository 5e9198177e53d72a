"""A picture of the read matrix around two variants."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hapwec_cli.inspection.neighbourhood import Neighbourhood
from hapwec_cli.inspection.variants import Question
from hapwec_cli.model.loci import position_of
from hapwec_cli.runtime.plotting import save_figure

_MOST_SITES, _MOST_READS = 50, 120
_LEAST_OF_A_KIND = 8  # reads that are shown of each pair of alleles at the two variants
_COLOURS = np.array([[0.76, 0.76, 0.76], [0.17, 0.42, 0.69], [0.85, 0.37, 0.05]])
_LEGEND = ("REF or other allele", "ALT", "variant asked about")
_CLEAR_QUALITY = 15
_UNSEEN = -1


class _Cells(NamedTuple):
    """Reads by sites."""

    alleles: np.ndarray  # as the VCF numbers them, or _UNSEEN
    qualities: np.ndarray

    def take(self, index: Any) -> "_Cells":
        return _Cells(self.alleles[index], self.qualities[index])


def draw_reads(
    figure: Any, path: Path, around: Neighbourhood, question: Question, title: str
) -> None:
    from matplotlib.patches import Patch

    pair = question.first, question.second
    asked = np.array([around.column_of(variant) for variant in pair])
    distances = np.abs(np.arange(len(around.calls))[:, None] - asked).min(1)
    shown = np.sort(np.argsort(distances, kind="stable")[:_MOST_SITES])
    cells = _cells(around, shown)
    cells = cells.take(_chosen_reads(cells, np.searchsorted(shown, asked)))
    reached = shown[(cells.qualities > 0).any(0) | np.isin(shown, asked)]
    kept = (reached.min() <= shown) & (shown <= reached.max())
    cells, shown = cells.take(np.s_[:, kept]), shown[kept]
    asked = np.searchsorted(shown, asked)
    groups, names = _haplotypes(cells, around.calls[shown], around.blocks[shown], asked)
    cells = cells.take(_order(cells, groups, len(names) - 1, asked))

    figure.set_size_inches(max(8.5, 1.5 + 0.2 * len(shown)), 2.8 + 0.07 * len(groups))
    axes = figure.subplots()
    if len(groups):
        kinds = np.clip(cells.alleles, 0, 1)
        kinds[:, asked] = 2 * (cells.alleles[:, asked] == [variant.allele for variant in pair])
        opacity = np.clip(cells.qualities / _CLEAR_QUALITY, 0.45, 1) * (cells.qualities > 0)
        edges = np.arange(len(shown) + 1) - 0.5, np.arange(len(groups) + 1)
        axes.pcolormesh(
            *edges, np.dstack([_COLOURS[kinds], opacity]), edgecolor="white", linewidth=0.4
        )
    _label_reads(axes, np.bincount(groups, minlength=len(names)), names, len(shown))
    _label_sites(axes, position_of(around.calls["locus"][shown]), shown, asked, len(groups))
    axes.tick_params(length=0)
    axes.set_title(title, fontsize=10, parse_math=False)
    keys = [Patch(color=colour, label=text) for colour, text in zip(_COLOURS, _LEGEND, strict=True)]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save_figure(figure, path, dpi=110)


def _cells(around: Neighbourhood, shown: np.ndarray) -> _Cells:
    entries = around.matrix.entries
    chosen = np.flatnonzero(np.isin(entries["column"], shown) & (entries["quality"] > 0))
    rows, row_of = np.unique(entries["row"][chosen], return_inverse=True)
    shape = len(rows), len(shown)
    cells = _Cells(np.full(shape, _UNSEEN, np.int32), np.zeros(shape, np.uint8))
    where = row_of, np.searchsorted(shown, entries["column"][chosen])
    cells.alleles[where], cells.qualities[where] = (
        around.alleles[chosen],
        entries["quality"][chosen],
    )
    return cells


def _chosen_reads(cells: _Cells, asked: np.ndarray) -> np.ndarray:
    """First a few of every kind, however rare, and then those that cover most of the two."""
    covered = cells.qualities > 0
    reads = np.flatnonzero(covered[:, asked.min() : asked.max() + 1].any(1))
    kinds = np.unique(cells.alleles[reads][:, asked], axis=0, return_inverse=True)[1].ravel()
    by_kind = np.argsort(kinds, kind="stable")
    ranks = np.empty(len(reads), int)
    ranks[by_kind] = np.arange(len(reads)) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    evenly = ranks / np.bincount(kinds)[kinds]  # keeps the kinds in proportion
    order = np.lexsort(
        (evenly, -covered[reads][:, asked].sum(1), np.minimum(ranks, _LEAST_OF_A_KIND))
    )
    return reads[order[:_MOST_READS]]


def _haplotypes(
    cells: _Cells, calls: np.ndarray, blocks: np.ndarray, asked: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Each read's group, and the groups' names, of which the last is for reads without one.

    Haplotypes are those of one variant's block or, if neither is phased, the first one's alleles.
    """
    anchor = asked[(blocks[asked] >= 0).argmax()]
    member = (blocks == blocks[anchor]) & (blocks >= 0)
    member[anchor] = True
    haplotypes = calls["alleles"].T[: calls["ploidy"][anchor]]
    scores = np.array(
        [((cells.alleles == own) * cells.qualities) @ (member * 1.0) for own in haplotypes]
    )
    alone = (scores == scores.max(0)).sum(0) == 1
    names = [f"haplotype {number + 1}" for number in range(len(haplotypes))]
    return np.where(alone, scores.argmax(0), len(haplotypes)), [*names, "unassigned"]


def _order(cells: _Cells, groups: np.ndarray, unassigned: int, asked: np.ndarray) -> np.ndarray:
    """By haplotype, or else by the alleles asked about, and then by where the reads start."""
    covered = cells.qualities > 0
    by_alleles = cells.alleles[:, asked].T * (groups == unassigned)
    return np.lexsort((-covered[:, ::-1].argmax(1), covered.argmax(1), *by_alleles, groups))


def _label_reads(axes: Any, sizes: np.ndarray, names: list[str], width: int) -> None:
    ends, filled = np.cumsum(sizes), np.flatnonzero(sizes)
    axes.hlines(ends[filled[:-1]], -0.5, width - 0.5, color="black", linewidth=1)
    axes.set_yticks((ends - sizes / 2)[filled], [f"{names[k]} ({sizes[k]})" for k in filled])
    axes.set(ylim=(max(ends[-1], 1), 0))


def _label_sites(
    axes: Any, positions: np.ndarray, shown: np.ndarray, asked: np.ndarray, height: int
) -> None:
    labels = [f"{position:,}" for position in positions.tolist()]
    axes.set_xticks(range(len(shown)), labels, rotation=90, fontsize=8)
    for column in asked:
        axes.get_xticklabels()[column].set(color=_COLOURS[2], fontweight="bold")
        axes.axvspan(column - 0.5, column + 0.5, fill=False, linewidth=0.8)
    axes.vlines(np.flatnonzero(np.diff(shown) > 1) + 0.5, 0, height, "black", "dotted")
    axes.set(xlim=(-0.5, len(shown) - 0.5))
    some = f" ({_MOST_READS} are shown, rare kinds first)" * (height == _MOST_READS)
    axes.set_xlabel(f"heterozygous sites; one read to a row{some}, paler where unsure")
