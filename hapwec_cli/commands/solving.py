"""Phasing one stretch of sites."""

import numpy as np

from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.settling import Overlaps
from hapwec_cli.evidence.stretches import Stretch
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.solve import Settings, solve


def phase_stretch(stretch: Stretch, settings: Settings) -> None:
    """Fill in the stretch's part of its group's results."""
    overlaps = Overlaps(stretch)
    _solve(overlaps.counted_once, settings)
    overlaps.settle()


def _solve(stretch: Stretch, settings: Settings) -> None:
    group, seen = stretch.group, stretch.observations
    sites = group.sites
    diploid = sites.table["ploidy"][stretch.sites] == 2
    chosen = stretch.sites[diploid]
    if not diploid.all():
        group.phases["reason"][stretch.sites[~diploid]] = Reason.WEAK_LINK
        seen = seen[np.isin(seen["site"], chosen)]
    if len(chosen):
        matrix = build_matrix(seen, chosen, sites.loci, sites.table["copies"][chosen])
        group.record(chosen, solve(matrix, settings, stretch.learn))
