"""How far apart positions are in crossovers: by a genetic map, or at a flat rate without one."""

import logging
from collections.abc import Mapping

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import bare_name, some_names
from hapwec_cli.formats.tables.genetic_map import MapPoints

log = logging.getLogger(__name__)
_FLAT_RATE = 1e-8  # morgans per base: 1 cM/Mb, the human mean
_LEAST_RATE = 2e-9  # is added to a map's, which is 0 wherever its own samples had no crossover


def morgans_at(positions: np.ndarray, points: MapPoints | None) -> np.ndarray:
    """Past the ends of a map the rate is flat."""
    if points is None:
        return positions * _FLAT_RATE
    within = positions.clip(points.positions[0], points.positions[-1])
    mapped = np.interp(within, points.positions, points.centimorgans) / 100
    return mapped + within * _LEAST_RATE + (positions - within) * _FLAT_RATE


def crossover_chances(morgans: np.ndarray) -> np.ndarray:
    """Between each point and the one before it, in one meiosis (Haldane 1919)."""
    return -np.expm1(-2 * np.abs(np.diff(morgans, prepend=morgans[:1]))) / 2


def check_map(
    points: Mapping[str, MapPoints], name: str, contigs: list[str], regional: bool
) -> None:
    """A `regional` job may well get only contigs that no map has."""
    lacking = [contig for contig in contigs if bare_name(contig) not in points]
    if contigs and lacking == contigs and not regional:
        raise HapwecError(
            f"{name}: has none of the contigs {some_names(contigs)}, but {some_names(points)};"
            " give the map of these"
        )
    if lacking:
        log.warning(f"{name} has no contig {some_names(lacking)}; 1 cM/Mb is assumed there")
