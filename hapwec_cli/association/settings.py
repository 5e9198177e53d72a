"""Checking what was asked for, and turning the penalties into a structure over a cohort."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from hapwec_cli.association import ACROSS_TRAITS, PENALTIES
from hapwec_cli.association.cohort import Cohort
from hapwec_cli.association.regions import members_of_regions
from hapwec_cli.association.structures import Structure, time_series
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.trees import read_tree

log = logging.getLogger(__name__)
WEAKEST, STRONGEST = 1e-6, 1e6
_WITHOUT_LASSO = {"group", "tree"}


def penalty_names(asked: str | Sequence[str], strengths: Mapping[str, float]) -> list[str]:
    asked = [asked] if isinstance(asked, str) else asked
    if not asked or set(asked) - set(PENALTIES):
        raise HapwecError(f"choose penalties from {', '.join(PENALTIES)}")
    wanted = {*asked, "lasso"} if set(asked) - _WITHOUT_LASSO else set(asked)
    names = [name for name in PENALTIES if name in wanted]
    for name, strength in strengths.items():
        if name not in names:
            raise HapwecError(
                f"a strength is given for {name}, but the model has {', '.join(names)}"
            )
        if not WEAKEST <= strength <= STRONGEST:
            raise HapwecError(f"the strength of {name} must be from {WEAKEST:g} to {STRONGEST:g}")
    return names


def structure_of(
    cohort: Cohort,
    penalties: list[str],
    groups: FilePath | None,
    tree: FilePath | None,
    min_correlation: float,
) -> Structure:
    if len(cohort.traits) < 2 and (needy := ACROSS_TRAITS.intersection(penalties)):
        raise HapwecError(f"--penalty {min(needy)} needs two or more traits; use lasso for one")
    loci = [(marker.chromosome, marker.position) for marker in cohort.markers]
    if groups and np.isnan(cohort.positions).all():
        raise HapwecError("--groups needs the markers' positions; give them with --map")
    chromosomes = cohort.chromosomes
    if "fused" in penalties and (chromosomes < 0).all():
        log.warning("without --map, the markers count as one chromosome in column order")
        chromosomes = np.zeros_like(chromosomes)
    series = time_series(cohort.traits) if "temporal" in penalties else []
    if series:
        first, last = (cohort.traits[series[0][end]] for end in (0, -1))
        log.info(f"{len(series):,} time series; the first runs from {first} to {last}")
    return Structure(
        penalties,
        min_correlation,
        chromosomes,
        [members for _, members in members_of_regions(groups, loci)] if groups else [],
        series,
        read_tree(tree, cohort.traits) if tree else None,
    )
