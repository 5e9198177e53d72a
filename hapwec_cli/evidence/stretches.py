"""Cutting the stream of observations, where no molecule crosses, into independent stretches.

Where a stretch ends depends only on its own contig and sample. Error rates are learned within
a stretch, so results do not depend on threads or on which other contigs a job was given.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.collecting import END, Step
from hapwec_cli.evidence.matrix_builder import MAX_GAP, link_observations
from hapwec_cli.evidence.site_store import Group
from hapwec_cli.evidence.sites import HETEROZYGOUS
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.model.loci import contig_of
from hapwec_cli.model.observations import OBSERVATION

STRETCH_SITES = 4_000
LEARNING_SITES = 100  # with fewer, error rates stay at their priors
_HELD_OBSERVATIONS = 250_000


class Stretch(NamedTuple):
    """Heterozygous sites of one sample, with all that was seen at them.

    One that does not `learn` may hold several small contigs, which is only to save time.
    """

    group: Group
    sites: np.ndarray
    observations: np.ndarray
    learn: bool


def cut_stretches(steps: Iterable[Step], hi_c: bool) -> Iterator[Stretch | Group]:
    """Stretches, and after a group's last one the group itself."""
    cutters: list[_Cutter] = []
    for group, observations, reached in steps:
        starts = group.sites.sample_starts
        cutters = cutters or [
            _Cutter(group, *ends, hi_c) for ends in zip(starts, starts[1:], strict=False)
        ]
        observations = observations.compress(
            group.sites.table["role"][observations["site"]] == HETEROZYGOUS
        )
        bounds = np.searchsorted(observations["site"], starts)
        for cutter, start, end in zip(cutters, bounds, bounds[1:], strict=False):
            yield from cutter.add(observations[start:end], reached)
        if reached == END:
            cutters = []
            yield group


class _Cutter:
    def __init__(self, group: Group, start: int, end: int, hi_c: bool) -> None:
        self._group, self._hi_c = group, hi_c
        self._sites = start + np.flatnonzero(group.sites.table["role"][start:end] == HETEROZYGOUS)
        self._held: list[np.ndarray] = []
        self._count, self._limit = 0, _HELD_OBSERVATIONS

    def add(self, observations: np.ndarray, reached: int) -> Iterator[Stretch]:
        self._held.append(observations)
        self._count += len(observations)
        if not len(self._sites) or (reached < END and self._count < self._limit):
            return
        seen, sites = join_rows(self._held, OBSERVATION), self._sites
        bounds = np.append(np.searchsorted(seen["site"], sites), len(seen))
        start = 0
        for end, learn in self._ends(seen, reached):
            yield Stretch(self._group, sites[start:end], seen[bounds[start] : bounds[end]], learn)
            start = end
        self._sites, self._held = sites[start:], [seen[bounds[start] :]]
        self._count = len(self._held[0])
        # Doubling keeps the cost linear when one block runs on for a whole chromosome.
        self._limit = max(2 * self._count, _HELD_OBSERVATIONS)

    def _ends(self, seen: np.ndarray, reached: int) -> list[tuple[int, bool]]:
        loci = self._group.sites.loci[self._sites]
        contig_ends = np.append(np.flatnonzero(np.diff(contig_of(loci))) + 1, len(loci))
        gaps = np.empty(0, np.int64)
        if np.diff(contig_ends, prepend=0).max() > STRETCH_SITES and not self._hi_c:
            gaps = self._gaps(seen)
            gaps = gaps[loci[gaps] != loci[gaps - 1]]
            gaps = gaps[loci[gaps] + MAX_GAP < reached]  # a later read could still bridge others
        ends: list[tuple[int, bool]] = []
        start = pooled_from = 0
        for contig_end in contig_ends.tolist():
            cuts, cut = [], start
            while contig_end - cut > STRETCH_SITES:
                found = np.searchsorted(gaps, cut + STRETCH_SITES)
                if found == len(gaps) or gaps[found] >= contig_end:
                    break
                cut = int(gaps[found])
                cuts.append(cut)
            finished = loci[contig_end - 1] + MAX_GAP < reached
            for cut in cuts + [contig_end] * bool(finished):
                learn = cut - start >= LEARNING_SITES
                if not learn and ends and not ends[-1][1] and cut - pooled_from < STRETCH_SITES:
                    ends.pop()
                else:
                    pooled_from = start
                ends.append((cut, learn))
                start = cut
            if not finished:
                break
        return ends

    def _gaps(self, seen: np.ndarray) -> np.ndarray:
        """The sites that no molecule ties to an earlier one."""
        previous = link_observations(seen, self._group.sites.loci)
        site, later = seen["site"] - self._sites[0], np.flatnonzero(previous >= 0)
        size = self._sites[-1] - self._sites[0] + 2
        opened = np.bincount(site[previous[later]] + 1, minlength=size)
        closed = np.bincount(site[later] + 1, minlength=size)
        return np.flatnonzero(np.cumsum(opened - closed)[self._sites - self._sites[0]] == 0)
