"""Phasing one stretch of sites."""

import numpy as np

from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.sites import Sites
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.alleles import overlap
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.solve import Settings, solve


def phase_stretch(stretch: Stretch, settings: Settings) -> None:
    """Fill in the stretch's part of its group's results."""
    group, seen = stretch.group, stretch.observations
    sites = group.sites
    diploid = sites.table["ploidy"][stretch.sites] == 2
    chosen = stretch.sites[diploid]
    if not diploid.all():
        group.phases["reason"][stretch.sites[~diploid]] = Reason.WEAK_LINK
        seen = seen[np.isin(seen["site"], chosen)]
    if len(chosen):
        matrix = build_matrix(seen, chosen, sites.loci, sites.table["copies"][chosen])
        overlaps = overlapping_alleles(sites, chosen)
        group.record(chosen, solve(matrix, settings, stretch.learn, overlaps))


def overlapping_alleles(sites: Sites, chosen: np.ndarray) -> np.ndarray:
    """Pairs of columns whose ALT alleles change the same bases, and whether either has two ALTs."""
    table, loci = sites.table.take(chosen), sites.loci[chosen]
    starts, ends = loci + table["prefix"], loci + table["ref_length"] - table["suffix"]
    lacks_ref = table["numbers"][:, 0] > 0
    pairs, first = [np.empty((0, 3), np.int64)], np.arange(len(chosen))
    for distance in range(1, len(chosen)):
        first = first[first + distance < len(chosen)]
        first = first[loci[first + distance] <= ends[first]]
        if not len(first):
            break
        second = first + distance
        clash = overlap(starts[first], ends[first], starts[second], ends[second])
        pairs.append(np.column_stack([first, second, lacks_ref[first] | lacks_ref[second]])[clash])
    return np.concatenate(pairs)
