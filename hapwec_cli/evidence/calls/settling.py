"""Completing a solver's result for calls that overlap: twins follow, and clashes are dropped."""

import numpy as np

from hapwec_cli.evidence.calls.overlaps import Clashes, Twins, find_overlaps, is_alt
from hapwec_cli.evidence.calls.site_store import Group, unphased
from hapwec_cli.evidence.calls.sites import RESIZED
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.changes import BREAKPOINT_DISTANCE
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
        large = len(_long_deletions(self._group, self._sites))
        if len(self._twins.followers) or len(self._clashes.first) or large:
            _settle(self._group, self._sites, self._twins, self._clashes)


def _settle(group: Group, chosen: np.ndarray, twins: Twins, clashes: Clashes) -> None:
    _follow(group.phases, twins)
    rows, blocks = _by_block(group, chosen)
    _hand_junctions_on(group.phases, rows, twins)
    losers = np.isin(rows, _losers(group, clashes) + _refuted_deletions(group, chosen))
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


def _long_deletions(group: Group, chosen: np.ndarray) -> np.ndarray:
    """Those of the sites that delete bases wherever their true breakpoints are."""
    table = group.sites.table
    long = chosen[table["gain"][chosen] < -2 * BREAKPOINT_DISTANCE]
    return long[(table["structure"][long] == RESIZED) & (table["allele_count"][long] == 2)]


def _refuted_deletions(group: Group, chosen: np.ndarray) -> list[int]:
    """The deletions whose own haplotype has ALT alleles inside them that together are surer.

    Reads that jump, as at an insertion of sequence from elsewhere, give such calls.
    """
    table, phases, loci = group.sites.table, group.phases, group.sites.loci[chosen]
    refuted = []
    for deletion in _long_deletions(group, chosen).tolist():
        site, phase, start = table[deletion], phases[deletion], group.sites.loci[deletion]
        bounds = start + BREAKPOINT_DISTANCE, start - site["gain"] - BREAKPOINT_DISTANCE
        inside = chosen[slice(*np.searchsorted(loci, bounds))]
        inside = inside[phases["phase_set"][inside] == phase["phase_set"]]
        alts = np.take_along_axis(is_alt(table[inside]), phases["alleles"][inside], 1)
        deleted = is_alt(site)[phase["alleles"][: site["ploidy"]]]
        against = inside[alts[:, np.flatnonzero(deleted)].any(1)]
        phased = phase["reason"] == Reason.PHASED
        if phased and phases["site_quality"][against].sum() > phase["site_quality"]:
            refuted.append(deletion)
    return refuted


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
    for first, size in zip(*_out_of_order(group, rows, firsts, sizes), strict=True):
        block, ploidy = rows[first : first + size], group.sites.table["ploidy"][rows[first]]
        alleles = group.phases["alleles"][block, :ploidy]
        if not group.phases["origin_quality"][block].any():
            group.phases["alleles"][block, :ploidy] = alleles[:, alleles[0].argsort(kind="stable")]
    _unphase(group, rows[firsts[sizes == 1]], Reason.WEAK_LINK)


def _out_of_order(
    group: Group, rows: np.ndarray, firsts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The blocks whose first site does not have its alleles in rising order."""
    rising = unphased(group.sites.table.take(rows[firsts]))["alleles"]
    ploidies = group.sites.table["ploidy"][rows[firsts]]
    differing = group.phases["alleles"][rows[firsts]] != rising
    chosen = (differing & (np.arange(rising.shape[1]) < ploidies[:, None])).any(1)
    return firsts[chosen], sizes[chosen]


def _unphase(group: Group, rows: np.ndarray, reason: Reason) -> None:
    group.phases[rows] = unphased(group.sites.table.take(rows))
    group.phases["reason"][rows] = reason
