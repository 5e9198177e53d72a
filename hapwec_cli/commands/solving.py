"""Phasing one stretch of sites."""

import numpy as np

from hapwec_cli.evidence.calls.settling import Overlaps
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.polyploid.solve import solve_polyploid
from hapwec_cli.phasing.solve import Settings, solve


def phase_stretch(stretch: Stretch, settings: Settings) -> None:
    """Fill in the stretch's part of its group's results."""
    overlaps = Overlaps(stretch)
    _solve(overlaps.counted_once, settings)
    overlaps.settle()


def _solve(stretch: Stretch, settings: Settings) -> None:
    """Sites of each ploidy are phased apart, since their haplotypes are not the same."""
    group, sites = stretch.group, stretch.group.sites
    ploidies, loci = sites.table["ploidy"][stretch.sites], sites.loci[stretch.sites]
    for ploidy in np.unique(ploidies):
        own, seen = ploidies == ploidy, stretch.observations
        if not own.all():
            # A block is named by its first position, which two ploidies therefore cannot share.
            shared = own & np.isin(loci, loci[ploidies < ploidy])
            group.phases["reason"][stretch.sites[shared]] = Reason.OVERLAP
            own &= ~shared
            seen = seen[np.isin(seen["site"], stretch.sites[own])]
        if len(chosen := stretch.sites[own]):
            matrix = build_matrix(seen, chosen, sites.loci, sites.table["copies"][chosen])
            solver = solve if ploidy == 2 else solve_polyploid
            group.record(chosen, solver(matrix, settings, stretch.learn))
