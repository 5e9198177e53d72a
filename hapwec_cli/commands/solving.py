"""Phasing one stretch of sites."""

import numpy as np

from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.sites import Sites
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.phase import NO_JUNCTION, PHASE, Reason
from hapwec_cli.phasing.solve import Settings, solve


def phase_stretch(stretch: Stretch, settings: Settings) -> None:
    """Fill in the stretch's part of its group's results."""
    sites = stretch.group.sites
    matrix = build_matrix(stretch.observations, stretch.sites, sites.loci)
    phasing = solve(matrix, settings, stretch.learn, overlapping_alleles(sites, stretch.sites))
    phased = phasing.reasons == Reason.PHASED
    phases = np.zeros(len(stretch.sites), PHASE)
    phases["phase_set"] = np.where(
        phased, sites.table["position"][stretch.sites][phasing.blocks] + 1, 0
    )
    phases["swapped"] = phased & (phasing.alleles[:, 0] > 0)
    phases["site_quality"] = phasing.site_qualities * phased
    phases["junction_quality"] = np.where(phased, phasing.junction_qualities, NO_JUNCTION)
    phases["reason"] = phasing.reasons
    stretch.group.phases[stretch.sites] = phases


def overlapping_alleles(sites: Sites, chosen: np.ndarray) -> np.ndarray:
    """Pairs of columns whose ALT alleles change the same bases, and whether either has two ALTs."""
    table, loci = sites.table.take(chosen), sites.loci[chosen]
    starts, ends = loci + table["prefix"], loci + table["ref_length"] - table["suffix"]
    pairs, first = [np.empty((0, 3), np.int64)], np.arange(len(chosen))
    for distance in range(1, len(chosen)):
        first = first[first + distance < len(chosen)]
        first = first[loci[first + distance] <= ends[first]]
        if not len(first):
            break
        second = first + distance
        inserted = (starts[first] == ends[first]) & (starts[second] == ends[second])
        crossing = (starts[first] < ends[second]) & (starts[second] < ends[first])
        clash = np.where(inserted, starts[first] == starts[second], crossing)
        no_ref = (table["lower"][first] > 0) | (table["lower"][second] > 0)
        pairs.append(np.column_stack([first, second, no_ref])[clash])
    return np.concatenate(pairs)
