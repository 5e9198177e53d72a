"""Cutting the stream of observations, where no molecule crosses, into independent stretches.

Where a stretch ends depends only on its own contig and sample. Error rates are learned within
a stretch, so results do not depend on threads or on which other contigs a job was given.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.evidence.calls.sites import HETEROZYGOUS
from hapwec_cli.evidence.collecting import END, Step
from hapwec_cli.evidence.molecules.links import MAX_GAP, link_observations
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.model.loci import contig_of
from hapwec_cli.model.observations import OBSERVATION

STRETCH_SITES = 4_000
LEARNING_SITES = 100  # with fewer, error rates stay at their priors
_HELD_OBSERVATIONS = 250_000
# A polyploid's sites are so dense that long reads leave no gap in a whole chromosome. So that its
# memory is bounded, a stretch also ends after this many observations at such sites.
MOST_POLYPLOID_OBSERVATIONS = 2_000_000


class Stretch(NamedTuple):
    """Heterozygous sites of one sample, with all that was seen at them.

    One that does not `learn` may hold several small contigs, which is only to save time.
    """

    group: Group
    sites: np.ndarray
    observations: np.ndarray
    learn: bool

    def only(self, chosen: np.ndarray) -> "Stretch":
        """The part with the sites that this mask picks."""
        if chosen.all():
            return self
        seen = np.isin(self.observations["site"], self.sites[chosen])
        return self._replace(sites=self.sites[chosen], observations=self.observations[seen])


class WholeContig(NamedTuple):
    number: int
    stretches: dict[int, Stretch]  # by sample


def cut_stretches(steps: Iterable[Step], hi_c: bool) -> Iterator[Stretch | Group]:
    """Stretches, and after a group's last one the group itself."""
    cutters: list[_Cutter] = []
    for group, observations, reached in steps:
        starts = group.sites.sample_starts
        cutters = cutters or [_Cutter(group, start, end, hi_c) for start, end in pairwise(starts)]
        observations = _at_heterozygous(group, observations)
        bounds = np.searchsorted(observations["site"], starts)
        for cutter, (start, end) in zip(cutters, pairwise(bounds), strict=True):
            yield from cutter.add(observations[start:end], reached)
        if reached == END:
            cutters = []
            yield group


def whole_contigs(steps: Iterable[Step]) -> Iterator[WholeContig | Group]:
    """For evidence that crosses every gap. After a group's last contig comes the group itself."""
    held: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
    for group, observations, reached in steps:
        table = group.sites.table
        observations = _at_heterozygous(group, observations)
        for contig, sample, span in _runs(table, observations["site"]):
            held[contig, sample].append(observations[span])
        if reached == END:
            sites = np.flatnonzero(table["role"] == HETEROZYGOUS)
            for contig, runs in groupby(sorted(_runs(table, sites)), itemgetter(0)):
                stretches = {}
                for _, sample, span in runs:
                    seen = join_rows(held.pop((contig, sample), ()), OBSERVATION)
                    learn = len(sites[span]) >= LEARNING_SITES
                    stretches[sample] = Stretch(group, sites[span], seen, learn)
                yield WholeContig(contig, stretches)
            yield group


def _at_heterozygous(group: Group, observations: np.ndarray) -> np.ndarray:
    return observations.compress(group.sites.table["role"][observations["site"]] == HETEROZYGOUS)


def _runs(table: np.ndarray, sites: np.ndarray) -> Iterator[tuple[int, int, slice]]:
    """The contig and sample of each run of these rising rows of `table`."""
    contigs, samples = table["contig"][sites], table["sample"][sites]
    starts = np.flatnonzero(np.diff(contigs, prepend=-1) | np.diff(samples, prepend=-1))
    for start, end in pairwise([*starts.tolist(), len(sites)]):
        yield int(contigs[start]), int(samples[start]), slice(start, end)


class _Span(NamedTuple):
    """A range of the sites that a cutter holds."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class _Cutter:
    """Holds one sample's observations until a stretch of its sites is complete."""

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
        first_seen = np.append(np.searchsorted(seen["site"], sites), len(seen))
        done = 0
        for span, learn in _pool_small(self._complete_spans(seen, reached)):
            observed = seen[first_seen[span.start] : first_seen[span.end]]
            yield Stretch(self._group, sites[span.start : span.end], observed, learn)
            done = span.end
        self._sites, self._held = sites[done:], [seen[first_seen[done] :]]
        self._count = len(self._held[0])
        # Doubling keeps the cost linear when one block runs on for a whole chromosome.
        self._limit = max(2 * self._count, _HELD_OBSERVATIONS)

    def _complete_spans(self, seen: np.ndarray, reached: int) -> Iterator[_Span]:
        """The contigs, long ones cut at gaps, up to where a later read could still matter."""
        loci = self._group.sites.loci[self._sites]
        settled = loci + MAX_GAP < reached
        contigs = _contig_spans(loci)
        gaps = np.empty(0, np.int64)
        if not self._hi_c and max(contig.size for contig in contigs) > STRETCH_SITES:
            new_locus = np.diff(loci, prepend=loci[0]) > 0
            gaps = np.flatnonzero(self._uncrossed(seen) & new_locus & settled)
        limits = self._limits(seen, loci, settled)
        for contig in contigs:
            *cut_off, rest = _cut_at_gaps(contig, gaps, limits)
            yield from cut_off
            if not settled[contig.end - 1]:
                return
            yield rest

    def _limits(self, seen: np.ndarray, loci: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """For each site, where a stretch from it must end; past the last site if not yet known."""
        depths = np.diff(np.searchsorted(seen["site"], self._sites), append=len(seen))
        load = np.cumsum(depths * (self._group.sites.table["ploidy"][self._sites] > 2))
        last = np.searchsorted(load, load + MOST_POLYPLOID_OBSERVATIONS).clip(max=len(loci) - 1)
        return np.where(settled[last], np.searchsorted(loci, loci[last], "right"), len(loci))

    def _uncrossed(self, seen: np.ndarray) -> np.ndarray:
        """For each site, whether no molecule joins it or a later one to an earlier one."""
        previous = link_observations(seen, self._group.sites.loci)
        later = np.flatnonzero(previous >= 0)
        first, last = self._sites[0], self._sites[-1]
        site, size = seen["site"] - first, last - first + 2
        opened = np.bincount(site[previous[later]] + 1, minlength=size)
        closed = np.bincount(site[later] + 1, minlength=size)
        crossing_joins = np.cumsum(opened - closed)
        return crossing_joins[self._sites - first] == 0


def _contig_spans(loci: np.ndarray) -> list[_Span]:
    changes = np.flatnonzero(np.diff(contig_of(loci))) + 1
    return [_Span(start, end) for start, end in pairwise([0, *changes.tolist(), len(loci)])]


def _cut_at_gaps(contig: _Span, gaps: np.ndarray, limits: np.ndarray) -> Iterator[_Span]:
    """Each span but the last ends at the first gap after `STRETCH_SITES` sites, or at its limit."""
    start = contig.start
    while True:
        found = np.searchsorted(gaps, start + STRETCH_SITES)
        end = int(gaps[found : found + 1].min(initial=limits[start]))
        if end >= contig.end:
            break
        yield _Span(start, end)
        start = end
    yield _Span(start, contig.end)


def _pool_small(spans: Iterable[_Span]) -> list[tuple[_Span, bool]]:
    """Each span with whether it learns its rates. Neighbours that do not are made one."""
    pooled: list[tuple[_Span, bool]] = []
    for span in spans:
        learn = span.size >= LEARNING_SITES
        if pooled and not learn:
            before, before_learns = pooled[-1]
            together = _Span(before.start, span.end)
            if not before_learns and together.size < STRETCH_SITES:
                pooled[-1] = together, False
                continue
        pooled.append((span, learn))
    return pooled
