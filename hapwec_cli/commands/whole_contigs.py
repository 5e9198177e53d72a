"""Phasing whole contigs, where relatives, a scaffold or a panel join what reads leave apart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hapwec_cli.commands.solving import phase_stretch
from hapwec_cli.evidence.calls.settling import Overlaps
from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.evidence.collecting import Step
from hapwec_cli.evidence.job import Inputs
from hapwec_cli.evidence.junctions import junction_evidence
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.panel.links import panel_rows
from hapwec_cli.evidence.pedigree.family import Family
from hapwec_cli.evidence.pedigree.sides import put_paternal_first
from hapwec_cli.evidence.rows import Rows, with_rows
from hapwec_cli.evidence.scaffold.rows import scaffold_rows
from hapwec_cli.evidence.sources import ContigSources, Sources
from hapwec_cli.evidence.stretches import Stretch, whole_contigs
from hapwec_cli.phasing.solve import Settings, solve

# Along a panel, by default only a toss-up ends a block. JQ marks the junctions that are weak.
PANEL_JQ = 3
_PARTS_AHEAD = 3  # each may hold a chromosome, so more threads must not mean more of them
_WORTH_SOLVING_AGAIN = 1.01  # times the entries that the last solve had from relatives


def phase_contigs(
    inputs: Inputs, sources: Sources, panel_jq: int, steps: Iterable[Step], settings: Settings
) -> Iterator[int | Group]:
    """The number of sites of each contig as it is done, and each group after its last contig."""
    names = inputs.collector.plan.names
    parts = (
        part if isinstance(part, Group) else (part.stretches, sources.read(names[part.number]))
        for part in whole_contigs(steps)
    )
    phase = partial(_phase_part, settings, replace(settings, min_junction_quality=panel_jq))
    yield from inputs.collector.workers.map(phase, parts, _PARTS_AHEAD)
    sources.finish()


def _phase_part(
    settings: Settings,
    panel_settings: Settings,
    part: Group | tuple[dict[int, Stretch], ContigSources],
) -> int | Group:
    if isinstance(part, Group):
        return part
    stretches, sources = part
    site_count = sum(len(stretch.sites) for stretch in stretches.values())
    family = Family(sources.relations, sources.genotypes, sources.morgans)
    members = []
    for person in filter(stretches.__contains__, sources.relations.oldest_first):
        stretch = stretches.pop(person)
        diploid = stretch.group.sites.table["ploidy"][stretch.sites] == 2
        if not diploid.all():
            phase_stretch(stretch.only(~diploid), settings)
        if diploid.any():
            members.append(_Member(person, stretch.only(diploid), sources))
    _phase_family(members, family, settings)
    for member in members:
        member.add_scaffold_and_panel(settings, panel_settings)
        member.record(family)
    return site_count


def _phase_family(oldest_first: Sequence["_Member"], family: Family, settings: Settings) -> None:
    """Children tell their parents what was passed on; parents then settle what their children
    had to leave open; and that reaches the other parent."""
    for member in (*reversed(oldest_first), *oldest_first, *reversed(oldest_first)):
        member.hear(family, settings)


class _Member:
    """One sample's diploid sites on a contig."""

    def __init__(self, person: int, stretch: Stretch, sources: ContigSources) -> None:
        self._overlaps = Overlaps(stretch)
        stretch = self._overlaps.counted_once
        group, chosen = stretch.group, stretch.sites
        table = group.sites.table.take(chosen)
        self._person, self._group, self._sites, self._sources = person, group, chosen, sources
        self._records = sources.records_of(table)
        self._reads = build_matrix(stretch.observations, chosen, group.sites.loci, table["copies"])
        self._learn = stretch.learn and len(stretch.observations) > 0
        self._heard = -1

    def hear(self, family: Family, settings: Settings) -> None:
        rows = family.rows(self._person, self._records)
        heard = sum(len(some.columns) for some in rows)
        if heard > _WORTH_SOLVING_AGAIN * self._heard:
            self._heard = heard
            self._solve(rows, settings)
            family.learn(self._person, self._records, self._phasing)

    def add_scaffold_and_panel(self, settings: Settings, panel_settings: Settings) -> None:
        """Both are held against what is already sure, and then join it in one matrix."""
        genotypes, morgans, _, scaffold, panel = self._sources
        so_far, added = (genotypes, self._person, self._records, self._phasing), []
        if scaffold is not None:
            added.append(scaffold_rows(scaffold, *so_far))
        if panel:
            added.append(panel_rows(panel, morgans, *so_far))
        if any(len(rows.columns) for rows in added):
            self._solve([*self._rows, *added], panel_settings if panel else settings)

    def record(self, family: Family) -> None:
        paternal_odds = family.paternal_odds(self._person, self._records, self._phasing)
        phasing, origin_qualities = put_paternal_first(self._phasing, paternal_odds)
        evidence = junction_evidence(with_rows(self._reads, self._rows), phasing)
        self._group.record(self._sites, phasing)
        self._group.phases["origin_quality"][self._sites] = origin_qualities
        self._group.phases["junction_evidence"][self._sites] = evidence
        self._overlaps.settle()

    def _solve(self, rows: list[Rows], settings: Settings) -> None:
        self._rows, self._phasing = rows, solve(with_rows(self._reads, rows), settings, self._learn)
