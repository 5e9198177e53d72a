"""Which parts of the genome are spelled, under what names, and with which calls."""

import logging
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.regions import RegionSet
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.phase_sets import Blocks, find_blocks
from hapwec_cli.formats.vcf.phased_calls import UNPHASED
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.model.phase import Reason

log = logging.getLogger(__name__)
IGNORED, APPLIED, MASKED = range(3)  # the role of a call in a piece
LONGEST_GAP = 10_000  # of a scattered block; over the inserts of mate pairs, which stay whole
FLANK = 500  # spelled on each side of a longer gap: enough to align a piece, or design a primer
_ONLY_LACKS_A_LINK = (Reason.PHASED, Reason.NO_READS, Reason.NO_LINK, Reason.WEAK_LINK)


class Piece(NamedTuple):
    start: int  # a locus, counted from 0
    end: int
    first_call: int
    roles: np.ndarray  # of the calls from that one on


class Extent(NamedTuple):
    """One FASTA record for each haplotype."""

    contig: str
    label: str
    ploidy: int
    sites: int
    pieces: list[Piece]


class Planner:
    def __init__(self, calls: Calls) -> None:
        """`calls` have an ALT each, and their changes."""
        self._contigs, self._table, changes = calls.contigs, calls.table, calls.changes
        self._starts = calls.table["locus"] - 1
        self._ends = self._starts + 1
        carried = changes.compress(changes["carriers"] > 0)
        np.maximum.at(
            self._ends, carried["call"], carried["start"] + carried["removed"] + carried["after"]
        )

    def blocks(self, rows: slice = slice(0, None)) -> Iterator[Extent]:
        """Each block of two or more of these calls, from its first site to the end of its last."""
        blocks = find_blocks(self._table[rows])
        starts, ends = self._starts[rows], self._ends[rows]
        roles = np.where(self._table["state"][rows] >= UNPHASED, MASKED, APPLIED).astype(np.uint8)
        ranges = _ranges(blocks, starts, ends)
        columns = blocks.contigs, blocks.phase_sets, blocks.ploidies, blocks.sizes
        described = np.column_stack(columns).tolist()
        for block, own_ranges in groupby(ranges, itemgetter(0)):
            pieces = []
            for _, start, end, first_call, end_call in own_ranges:
                own_roles = roles[first_call:end_call].copy()
                own_roles[blocks.of_call[first_call:end_call] == block] = APPLIED
                pieces.append(Piece(start, end, rows.start + first_call, own_roles))
            contig, phase_set, ploidy, sites = described[block]
            yield Extent(self._contigs[contig], str(phase_set), ploidy, sites, pieces)

    def regions(self, regions: RegionSet, lengths: Mapping[str, int]) -> Iterator[Extent]:
        """Each region from end to end, or block by block if it holds several.

        `lengths` has the calls' contigs in their order, and then any others.
        """
        reached, divided = np.maximum.accumulate(self._ends), []
        usual_ploidy = int(np.bincount(self._table["ploidy"], minlength=1).argmax()) or 2
        for number, contig, first, last in _clipped(regions, lengths):
            start, end = int(locus_at(number, first)), int(locus_at(number, last))
            rows = slice(reached.searchsorted(start, "right"), self._starts.searchsorted(end))
            table, touching = self._table[rows], self._ends[rows] > start
            own = _only_block(table, touching)
            if own is None:
                divided.append(f"{contig}:{first + 1}-{last}")
                yield from self.blocks(slice(self._starts.searchsorted(start), rows.stop))
                continue
            roles = np.where((table["state"] < UNPHASED) | own, APPLIED, MASKED).astype(np.uint8)
            roles[~touching] = IGNORED
            ploidy = int(table["ploidy"][own if own.any() else touching].max(initial=0))
            yield Extent(
                contig,
                f"{first + 1}-{last}",
                min(ploidy or usual_ploidy, MAX_PLOIDY),
                int(own.sum()),
                [Piece(start, end, int(rows.start), roles)],
            )
        if divided:
            log.warning(f"not in one block, so spelled block by block: {some_names(divided)}")


def _clipped(regions: RegionSet, lengths: Mapping[str, int]) -> Iterator[tuple[int, str, int, int]]:
    for number, (contig, length) in enumerate(lengths.items()):
        for start, end in regions.ranges(contig):
            if start >= length:
                raise HapwecError(
                    f"region {contig}:{start + 1}-{end}: the contig has only {length:,} bases;"
                    " give regions on the calls' reference"
                )
            yield number, contig, max(start, 0), min(end, length)


def _only_block(calls: np.ndarray, chosen: np.ndarray) -> np.ndarray | None:
    """Which calls make up the one block among those chosen; None if there are several."""
    own = np.zeros(len(calls), bool)
    heterozygous = np.flatnonzero(chosen & (calls["state"] >= UNPHASED))
    if len(heterozygous) == 1:  # with nothing to be ordered against, it needs no phase
        call = calls[heterozygous[0]]
        own[heterozygous] = call["reason"] in _ONLY_LACKS_A_LINK and call["ploidy"] <= MAX_PLOIDY
        return own
    blocks = find_blocks(calls.take(heterozygous))
    real = np.flatnonzero(blocks.sizes > 1)
    own[heterozygous] = np.isin(blocks.of_call, real)
    return own if len(real) < 2 else None


def _breaks(
    blocks: Blocks, members: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each member of a block, whether the gap before it is left out.

    Hi-C gives many small blocks that each span megabases. Where a block has the minority of the
    phased sites in its span, a long gap that holds some of the others is not spelled. The largest
    block of each contig stays whole.
    """
    owners = blocks.of_call[members]
    ranks = np.cumsum(blocks.of_call >= 0)[members]  # among all phased calls
    passed_over = np.diff(ranks, prepend=0) - 1
    passed_over[np.diff(owners, prepend=-1) != 0] = 0
    scattered = np.bincount(owners, passed_over) > blocks.sizes
    by_size = np.lexsort((-blocks.sizes, blocks.contigs))
    scattered[by_size[np.diff(blocks.contigs[by_size], prepend=-1) != 0]] = False
    gaps = starts[members] - np.roll(ends[members], 1)
    return scattered[owners] & (passed_over > 0) & (gaps > LONGEST_GAP)


def _ranges(blocks: Blocks, starts: np.ndarray, ends: np.ndarray) -> list[list[int]]:
    """For each piece of a block of two or more: the block, its range of loci, and of calls."""
    members, _ = blocks.members()
    owners, breaks = blocks.of_call[members], _breaks(blocks, members, starts, ends)
    opens = np.flatnonzero(breaks | (np.diff(owners, prepend=-1) != 0))
    lows = starts[members[opens]] - FLANK * breaks[opens]
    highs = np.maximum.reduceat(ends[members], opens) + FLANK * np.roll(breaks[opens], -1)
    columns = owners[opens], lows, highs, starts.searchsorted(lows), starts.searchsorted(highs)
    return np.column_stack(columns)[blocks.sizes[owners[opens]] > 1].tolist()
