"""How far a phasing is from the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from hapwec_cli.evaluation.contig_table import note_on_contigs, shown_contigs
from hapwec_cli.evaluation.grouped import Grouped, share
from hapwec_cli.evaluation.matching import SharedSites
from hapwec_cli.evaluation.switches import Errors
from hapwec_cli.formats.tables.plain import aligned, percent, printable
from hapwec_cli.model.loci import contig_of, position_of


@dataclass(frozen=True)
class Scores:
    """A site is compared if both files phase it, in a block with another such site."""

    true_heterozygotes: int  # that the truth phases
    blocks: int
    sites: int
    links: int  # pairs of neighbouring sites in a block
    switches: int
    flips: int  # single sites that are wrong, where the sites around them agree
    errors: int  # switches + flips
    all_switches: int  # switches + 2 * flips
    hamming: int  # wrong sites, with each block's haplotypes matched in the best way
    reconstruction_rate: float  # 1 - hamming / sites
    false_heterozygotes: int  # phased here, but homozygous or of another dosage in the truth
    corrected_n50: int  # of the blocks' spans in bases, after cutting at each switch
    aunc_kb: float  # the mean of those spans, weighted by themselves


@dataclass(frozen=True)
class Comparison:
    sample: str
    totals: Scores
    contigs: dict[str, Scores]

    def lines(self) -> list[str]:
        head = ["contig", "links", "switches", "flips", "error rate", "Hamming", "reconstructed"]
        rows: list[list[object]] = [[*head, "false hets", "cut N50", "auNC kb"]]
        for name, s in shown_contigs(self.contigs, self.totals, lambda s: s.links):
            errors = [s.switches, s.flips, percent(s.errors, s.links, 3), s.hamming]
            rest = [s.false_heterozygotes, s.corrected_n50, s.aunc_kb]
            rows.append([name, s.links, *errors, percent(s.sites - s.hamming, s.sites, 2), *rest])
        return [
            f"{printable(self.sample)}: {self.totals.sites:,} of the truth's"
            f" {self.totals.true_heterozygotes:,} phased sites compared",
            *note_on_contigs(len(self.contigs)),
            *aligned(rows),
        ]

    def table(self) -> Iterator[list[object]]:
        yield ["#sample", "chromosome", *(field.name for field in fields(Scores))]
        for name, scores in [*self.contigs.items(), ("ALL", self.totals)]:
            yield [self.sample, name, *vars(scores).values()]


def score_phasing(sites: SharedSites, errors: Errors) -> Comparison:
    count = len(sites.contigs)
    by_contig = _score(sites, errors, np.arange(count), count)
    (totals,) = _score(sites, errors, np.zeros(count, int), 1)
    return Comparison(sites.sample, totals, dict(zip(sites.contigs, by_contig, strict=True)))


def error_rows(sites: SharedSites, errors: Errors) -> Iterator[tuple[str, int, int, str]]:
    """A switch runs from the site before it to the one after; a flip is the wrong site itself."""
    switches, flips = np.flatnonzero(errors.switches), np.flatnonzero(errors.flips)
    starts = sites.loci[np.concatenate([switches - 1, flips])].tolist()
    ends = sites.loci[np.concatenate([switches, flips])].tolist()
    is_flip = [False] * len(switches) + [True] * len(flips)
    for start, end, flip in sorted(zip(starts, ends, is_flip, strict=True)):
        first = max(position_of(start), 1)
        kind = "flip" if flip else "switch"
        yield sites.contigs[contig_of(start)], first - 1, position_of(end), kind


def _score(
    sites: SharedSites, errors: Errors, group_of_contig: np.ndarray, count: int
) -> list[Scores]:
    """Of each group of contigs."""

    def tally(loci: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(group_of_contig[contig_of(loci)], weights, count).astype(int)

    loci, opens = sites.loci, sites.opens
    alone = opens & np.roll(opens, -1)
    compared, hamming = tally(loci[~alone]), tally(loci[opens], errors.hamming)
    switches, flips = tally(loci[errors.switches]), tally(loci[errors.flips])
    cuts = opens | errors.switches
    lengths = loci[np.roll(cuts, -1)] - loci[cuts]
    groups = group_of_contig[contig_of(loci[cuts])]
    spans = Grouped(lengths, groups, count)
    squares = np.bincount(groups, np.square(lengths, dtype=float), count)
    columns = [
        tally(sites.true_heterozygotes),
        tally(loci[opens & ~alone]),
        compared,
        tally(loci[~opens]),
        switches,
        flips,
        switches + flips,
        switches + 2 * flips,
        hamming,
        1 - share(hamming, compared),
        tally(sites.false_heterozygotes),
        spans.n50s(spans.sums),
    ]
    weighted_spans = (squares / np.maximum(spans.sums, 1) / 1000).tolist()
    kilobases = [round(span, 1) for span in weighted_spans]
    return list(map(Scores, *(column.tolist() for column in columns), kilobases))
