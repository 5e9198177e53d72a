"""Units: sets of columns whose phase against each other is sure."""

import numpy as np

from hapwec_cli.model.matrix import Phasing
from hapwec_cli.model.phase import NO_JUNCTION, Reason

_SURE = 20  # the least PQ and JQ within a unit


def sure_units(phasing: Phasing) -> np.ndarray:
    """Number each column by the first of its unit."""
    units = np.arange(len(phasing.blocks))
    order = phased_by_block(phasing)
    junctions = phasing.junction_qualities[order]
    starts = (junctions == NO_JUNCTION) | (junctions < _SURE)
    sure = phasing.site_qualities[order] >= _SURE
    members, runs = order[sure], np.cumsum(starts)[sure]
    units[members] = members[np.searchsorted(runs, runs)]
    return units


def phased_by_block(phasing: Phasing) -> np.ndarray:
    phased = np.flatnonzero(phasing.reasons == Reason.PHASED)
    return phased[np.argsort(phasing.blocks[phased], kind="stable")]
