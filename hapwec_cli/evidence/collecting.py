"""Streaming all reads past the sites: from pieces of files to called alleles, in genome order."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.evidence.calls.sites import MAX_ALLELE, PROBE, Sites
from hapwec_cli.evidence.contigs import ABSENT, ContigPlan
from hapwec_cli.evidence.fragments import observe_fragments
from hapwec_cli.evidence.reads.calling import call_alleles
from hapwec_cli.evidence.reads.reference_windows import fetch_windows
from hapwec_cli.evidence.reads.samples import Ownership
from hapwec_cli.evidence.reads.snippets import BREAKPOINT_MARGIN, Snippets
from hapwec_cli.evidence.reads.walking import (
    IGNORED_FLAGS,
    ReadFilter,
    cut_snippets,
    make_filter,
)
from hapwec_cli.evidence.structural.gaps import measure_gaps
from hapwec_cli.formats.bam.alignments import Alignments
from hapwec_cli.formats.bam.stream import Piece
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.tables.fragments import Fragments
from hapwec_cli.model.loci import contig_of, locus_at, position_of
from hapwec_cli.model.observations import NO_BARCODE
from hapwec_cli.runtime.workers import Workers

END = 2**62  # a locus past every site
_STEP_OBSERVATIONS = 60_000
_STEP_SITES = 5_000
_STEP_SITES_OF_A_SAMPLE = 200


class Step(NamedTuple):
    """The observations of a group's next sites, by site. All sites before `reached` are done."""

    group: Group
    observations: np.ndarray
    reached: int


class _Walked(NamedTuple):
    group: Group
    file: int
    reached: int  # no later record of the file starts before this locus
    snippets: Sequence[Snippets] = ()


class _Held(NamedTuple):
    file: int
    last: int  # the locus of its last site
    snippets: Snippets


@dataclass(frozen=True)
class Collector:
    sources: Sequence[Alignments | Fragments]
    ownerships: Sequence[Ownership]
    plan: ContigPlan
    reference: Reference | None
    min_mapping_quality: int
    hi_c: bool
    workers: Workers
    ignored_flags: int = IGNORED_FLAGS
    ignore_barcodes: bool = False

    def read_filter(self, file: Alignments) -> ReadFilter:
        number, in_file = self.sources.index(file), self.plan.in_reads[file]
        from_file = np.full(len(file.header.contig_lengths), ABSENT)
        present = np.flatnonzero(in_file != ABSENT)
        from_file[in_file[present]] = present
        return make_filter(
            self.min_mapping_quality, self.hi_c, number + 2, from_file, self.ownerships[number]
        )._replace(ignored_flags=self.ignored_flags)

    def steps(self, groups: Iterable[Group]) -> Iterator[Step]:
        """The result depends neither on how files are cut into pieces nor on the threads."""
        walked = self.workers.map(call, self._walks(groups))
        yield from self.workers.map(call, self._calls(walked))
        for file in self.plan.in_reads:
            file.finish(self.workers)

    def _walks(self, groups: Iterable[Group]) -> Iterator[Callable[[], _Walked]]:
        walkers = [
            _Walker(number, source, self)
            for number, source in enumerate(self.sources)
            if isinstance(source, Alignments)
        ]
        for group in groups:
            wanted = _wanted_loci(group.sites)
            for walker in walkers:
                yield partial(_Walked, group, walker.number, 0)
            streams = [walker.walks(group, wanted) for walker in walkers]
            for _, walk in heapq.merge(*streams, key=lambda pair: pair[0]):
                yield walk
            yield partial(_Walked, group, -1, END)

    def _calls(self, walked: Iterable[_Walked]) -> Iterator[Callable[[], Step]]:
        """Hold snippets back until every file has passed their sites."""
        held: list[_Held] = []
        reached: dict[int, int] = {}
        done = fresh = 0
        for piece in walked:
            sites = piece.group.sites
            reached[piece.file] = max(piece.reached, reached.get(piece.file, 0))
            for cut in piece.snippets:
                held.append(_Held(piece.file, int(sites.loci[cut.observations["site"]].max()), cut))
                fresh += len(cut.observations)
            ready = END if piece.file < 0 else min(min(reached.values()), END - 1) - MAX_ALLELE
            if ready == END or (fresh >= _STEP_OBSERVATIONS and ready > done):
                held.sort(key=lambda one: one.file)
                snippets = [one.snippets for one in held]
                for chosen, high in _in_steps(sites, done, ready):
                    yield partial(self._call, piece.group, snippets, chosen, high)
                held, done, fresh = [one for one in held if one.last >= ready], ready, 0
            if ready == END:
                reached, done = {}, 0

    def _call(self, group: Group, snippets: list[Snippets], chosen: np.ndarray, high: int) -> Step:
        sites = group.sites
        windows = fetch_windows(self.reference, self.plan, sites, chosen)
        for number, source in enumerate(self.sources):
            if isinstance(source, Fragments):
                seen = observe_fragments(
                    source, sites, chosen, self.ownerships[number].default, number
                )
                snippets = [*snippets, Snippets(seen, np.empty(0, np.uint16))]
        observations = call_alleles(snippets, sites, chosen, windows)
        if self.ignore_barcodes:
            observations["barcode"] = NO_BARCODE
        return Step(group, observations, high)


def _in_steps(sites: Sites, low: int, high: int) -> Iterator[tuple[np.ndarray, int]]:
    """The sites from one locus up to another, some at a time, with where each step ends."""
    chosen = np.flatnonzero((low <= sites.loci) & (sites.loci < high))
    chosen = chosen[np.argsort(sites.loci[chosen], kind="stable")]
    # Each step costs something for every sample, so with many samples steps are longer.
    size = max(_STEP_SITES, _STEP_SITES_OF_A_SAMPLE * (len(sites.sample_starts) - 1))
    loci = sites.loci[chosen]
    cuts = np.unique(loci[size::size])
    parts = np.split(chosen, np.searchsorted(loci, cuts))
    return zip(map(np.sort, parts), [*cuts.tolist(), high], strict=True)


def _wanted_loci(sites: Sites) -> np.ndarray:
    """Where reads are needed: at the sites, and a little before the structural ones."""
    observed = sites.table["role"] <= PROBE
    structural = sites.loci[observed & (sites.table["structure"] > 0)]
    before = structural - np.minimum(position_of(structural), BREAKPOINT_MARGIN)
    return np.sort(np.append(sites.loci[observed], before))


class _Walker:
    """Cuts snippets from one file."""

    def __init__(self, number: int, file: Alignments, collector: Collector) -> None:
        self.number, self._file, self._workers = number, file, collector.workers
        self._in_file = collector.plan.in_reads[file]
        self._filter = collector.read_filter(file)
        self._from_file = self._filter.contig_numbers

    def walks(
        self, group: Group, wanted: np.ndarray
    ) -> Iterator[tuple[int, Callable[[], _Walked]]]:
        """The work on a group, each piece with about the locus where it starts."""
        contigs = self._in_file[contig_of(wanted)]
        loci = locus_at(contigs, position_of(wanted))[contigs != ABSENT]
        for piece in self._file.pieces(loci, self._workers):
            yield self._locus(piece.contig, piece.position), partial(self._walk, group, piece)
        yield 0, partial(_Walked, group, self.number, END)

    def _walk(self, group: Group, piece: Piece) -> _Walked:
        snippets, last = [], -1
        for records in piece.load():
            cut = cut_snippets(records.data, group.sites, self._filter, self._file.name)
            measure_gaps(records.data, group.sites.table, cut)
            snippets += [cut] if len(cut.observations) else []
            last = max(last, records.last)
        reached = self._locus(contig_of(last), position_of(last)) - 1
        return _Walked(group, self.number, reached, snippets)

    def _locus(self, contig: int, position: int) -> int:
        """A locus in the file's numbering, in ours; negative if the contig has no calls."""
        known = 0 <= contig < len(self._from_file)
        return int(locus_at(self._from_file[contig], position)) if known else -1
