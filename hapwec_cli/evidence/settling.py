"""Completing a solver's result for calls that overlap: twins follow, and clashes are dropped."""

import numpy as np

from hapwec_cli.evidence.overlaps import Clashes, Twins, find_overlaps
from hapwec_cli.evidence.site_store import Group, unphased
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_QUALITY
from hapwec_cli.model.phase import NO_JUNCTION, Evidence, Reason


class Overlaps:
    """Solve `counted_once`, which lacks the twins that follow another site, and then `settle`."""

    def __init__(self, stretch: Stretch) -> None:
        self._group, self._sites = stretch.group, stretch.sites
        self._twins, self._clashes = find_overlaps(
            stretch.group.sites, stretch.sites, stretch.observations
        )
        followers = self._twins.followers
        self.counted_once = (
            stretch.only(~np.isin(stretch.sites, followers)) if len(followers) else stretch
        )

    def settle(self) -> None:
        if len(self._twins.followers) or len(self._clashes.first):
            _settle(self._group, self._sites, self._twins, self._clashes)


def _settle(group: Group, chosen: np.ndarray, twins: Twins, clashes: Clashes) -> None:
    _follow(group.phases, twins)
    rows, blocks = _by_block(group, chosen)
    _hand_junctions_on(group.phases, rows, twins)
    losers = np.isin(rows, _losers(group, clashes))
    junctions, evidence = group.phases["junction_quality"], group.phases["junction_evidence"]
    for at in np.flatnonzero(losers[:-1] & (blocks[1:] == blocks[:-1])).tolist():
        junctions[rows[at + 1]] = min(junctions[rows[at]], junctions[rows[at + 1]])
        evidence[rows[at + 1]] = max(evidence[rows[at]], evidence[rows[at + 1]])
    _unphase(group, rows[losers], Reason.OVERLAP)
    _name_blocks(group, rows[~losers], blocks[~losers])


def _follow(phases: np.ndarray, twins: Twins) -> None:
    while len(twins.followers):
        waiting = np.isin(twins.leaders, twins.followers)
        followers, leaders, alleles = (column[~waiting] for column in twins)
        phased = phases["reason"][leaders] == Reason.PHASED
        phases["reason"][followers] = phases["reason"][leaders]
        followers, leaders, alleles = followers[phased], leaders[phased], alleles[phased]
        phases[followers] = phases[leaders]
        phases["alleles"][followers] = np.take_along_axis(alleles, phases["alleles"][leaders], 1)
        phases["junction_quality"][followers] = MAX_QUALITY
        twins = Twins(*(column[waiting] for column in twins))


def _by_block(group: Group, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The phased sites in order of block and position, and a number for the block of each."""
    rows = chosen[group.phases["reason"][chosen] == Reason.PHASED]
    blocks = locus_at(group.sites.table["contig"][rows], group.phases["phase_set"][rows])
    order = np.argsort(blocks, kind="stable")
    return rows[order], blocks[order]


def _hand_junctions_on(phases: np.ndarray, rows: np.ndarray, twins: Twins) -> None:
    """A follower that comes before its leader lies past the junction of the next solved site."""
    early = twins.followers < twins.leaders
    following = np.isin(rows, twins.followers)
    solved, movers = (
        np.flatnonzero(~following),
        np.flatnonzero(np.isin(rows, twins.followers[early])),
    )
    heirs = rows[movers]
    givers = rows[solved[np.minimum(np.searchsorted(solved, movers), len(solved) - 1)]]
    junctions = phases["junction_quality"]
    junctions[heirs] = np.minimum(junctions[givers], MAX_QUALITY)
    phases["junction_evidence"][heirs] = phases["junction_evidence"][givers]
    junctions[givers[givers == twins.leaders[np.searchsorted(twins.followers, heirs)]]] = (
        MAX_QUALITY
    )


def _losers(group: Group, clashes: Clashes) -> list[int]:
    """The less sure of each two sites that have clashing alleles on one haplotype."""
    losers: set[int] = set()
    for first, second, clashing in zip(*clashes, strict=True):
        one, other = group.phases[first], group.phases[second]
        phased = one["reason"] == other["reason"] == Reason.PHASED and not {first, second} & losers
        ploidy = group.sites.table["ploidy"][first]
        on_one = clashing[one["alleles"][:ploidy], other["alleles"][:ploidy]].any()
        if phased and one["phase_set"] == other["phase_set"] and on_one:
            losers.add(first if one["site_quality"] < other["site_quality"] else second)
    return list(losers)


def _name_blocks(group: Group, rows: np.ndarray, blocks: np.ndarray) -> None:
    """A block may have a new first site, or just one site left."""
    _, firsts, sizes = np.unique(blocks, return_index=True, return_counts=True)
    junctions = group.phases["junction_quality"]
    junctions[rows] = np.minimum(junctions[rows], MAX_QUALITY)
    junctions[rows[firsts]] = NO_JUNCTION
    group.phases["junction_evidence"][rows[firsts]] = Evidence.UNSTATED
    group.phases["phase_set"][rows] = np.repeat(
        group.sites.table["position"][rows[firsts]] + 1, sizes
    )
    _unphase(group, rows[firsts[sizes == 1]], Reason.WEAK_LINK)


def _unphase(group: Group, rows: np.ndarray, reason: Reason) -> None:
    group.phases[rows] = unphased(group.sites.table.take(rows))
    group.phases["reason"][rows] = reason
