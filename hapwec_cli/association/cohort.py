"""Matching genotypes, traits and covariates by sample name, and counting what is left out."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from hapwec_cli.association.markers import MarkerFilter, batches
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker
from hapwec_cli.formats.cohort.measurements import Measurements
from hapwec_cli.formats.contig_names import some_names

log = logging.getLogger(__name__)
FEWEST_SAMPLES = 10
MOST_TRAITS = 5_000
MOST_EFFECTS = 10**8
LARGEST_KINSHIP = 20_000  # its eigenvectors take the cube of this in time
_ROUNDING = 1e-9  # covariates that leave this share of a trait's deviation explain it all


@dataclass(frozen=True)
class Cohort:
    """Arrays have a column for each sample, and NaN where a value is missing."""

    samples: list[str]
    markers: list[Marker]  # in the order of the genome
    traits: list[str]
    counts: np.ndarray  # float32
    values: np.ndarray  # a trait of two values has 0 and 1
    covariates: np.ndarray
    marker_filter: MarkerFilter

    @cached_property
    def chromosomes(self) -> np.ndarray:
        """A number for each marker, and -1 if its chromosome is not known."""
        names = dict.fromkeys(marker.chromosome for marker in self.markers)
        numbers = {name: number for number, name in enumerate(names)} | {"": -1}
        return np.array([numbers[marker.chromosome] for marker in self.markers])

    @cached_property
    def positions(self) -> np.ndarray:
        return np.array([marker.position for marker in self.markers])

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def binary(self) -> np.ndarray:
        return is_binary(self.values)

    @cached_property
    def standardised(self) -> np.ndarray:
        """What the covariates leave of each trait, with variance one and zero where missing."""
        rows = np.array([_unexplained(row, self.covariates) for row in self.values])
        return np.nan_to_num(rows / np.nanstd(rows, axis=1, keepdims=True))


def is_binary(traits: np.ndarray) -> np.ndarray:
    return ((traits == 0) | (traits == 1) | np.isnan(traits)).all(axis=1)


def match(
    genotypes: Genotypes,
    traits: Measurements,
    covariates: Measurements | None,
    min_maf: float,
    max_missing: float,
) -> Cohort:
    samples = _shared_samples(genotypes, traits, covariates)
    adjusters = covariates.of(samples) if covariates else np.zeros((0, len(samples)))
    if covariates and len(adjusters) > len(samples) / 2:
        raise HapwecError(f"{covariates.source}: over one covariate per two samples; use fewer")
    names, values = _usable_traits(traits, samples, adjusters)
    marker_filter = MarkerFilter.of(genotypes.counts, min_maf, max_missing)
    markers, counts = _usable_markers(genotypes, samples, ~np.isnan(values), marker_filter)
    if len(names) * len(markers) > MOST_EFFECTS:
        raise HapwecError(
            f"{traits.source}: over the limit of {MOST_EFFECTS:,} pairs of trait and marker;"
            " split the traits"
        )
    if min(counts.shape) > LARGEST_KINSHIP:
        raise HapwecError(
            f"{genotypes.source}: both samples and markers are over the limit of"
            f" {LARGEST_KINSHIP:,}; prune the markers, or split the samples"
        )
    log.info(
        f"{len(samples):,} samples, {len(markers):,} markers, {len(names):,} traits; missing:"
        f" {np.isnan(counts).sum():,} genotypes, {np.isnan(values).sum():,} trait values"
    )
    return Cohort(samples, markers, names, counts, values, adjusters, marker_filter)


def _shared_samples(
    genotypes: Genotypes, traits: Measurements, covariates: Measurements | None
) -> list[str]:
    """Sorted, so that no result depends on the order of any file."""
    genotyped = samples = set(genotypes.samples)
    for table, needs in ((traits, np.any), (covariates, np.all)):
        if table is None:
            continue
        measured = set(compress(table.samples, needs(np.isfinite(table.values), axis=0)))
        if len(samples & measured) < FEWEST_SAMPLES:
            raise HapwecError(
                f"{table.source}: {len(samples & measured)} samples with values are also in"
                f" {genotypes.source}, and {FEWEST_SAMPLES} are needed; it names"
                f" {some_names(table.samples, 3)} and the genotypes"
                f" {some_names(genotypes.samples, 3)}"
            )
        _note(
            sorted(set(table.samples) - genotyped), f"samples of {table.source} with no genotypes"
        )
        _note(sorted(samples - measured), f"samples that lack values in {table.source}")
        samples = samples & measured
    return sorted(samples)


def _usable_traits(
    traits: Measurements, samples: list[str], covariates: np.ndarray
) -> tuple[list[str], np.ndarray]:
    if len(traits.names) > MOST_TRAITS:
        raise HapwecError(f"{traits.source}: over the limit of {MOST_TRAITS:,} traits; split them")
    values = traits.of(samples)
    usable = np.array([_can_be_tested(row, covariates) for row in values])
    _note(
        list(compress(traits.names, ~usable)),
        "traits that are constant, follow from the covariates or have too few values",
    )
    if not usable.any():
        raise HapwecError(f"{traits.source}: no trait varies among the samples; check the file")
    names, values = list(compress(traits.names, usable)), values[usable]
    for name, row in zip(names, values, strict=True):
        if len(levels := np.unique(row[~np.isnan(row)])) == 2:
            cases = np.sum(row == levels[1])
            log.info(f"{name} has two values: effects are log odds of {levels[1]:g} ({cases:,})")
            row[:] = (row - levels[0]) / (levels[1] - levels[0])
    return names, values


def _can_be_tested(values: np.ndarray, covariates: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    if len(known) < max(FEWEST_SAMPLES, 2 * len(covariates)) or np.ptp(known) == 0:
        return False
    return bool(np.nanstd(_unexplained(values, covariates)) > _ROUNDING * known.std())


def _unexplained(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    known, left = ~np.isnan(values), values.copy()
    basis = covariate_basis(covariates[:, known])
    left[known] -= (basis @ values[known]) @ basis / known.sum()
    return left


def covariate_basis(covariates: np.ndarray) -> np.ndarray:
    """Orthogonal rows of mean square one that span the intercept and the covariates."""
    centred = covariates - covariates[:, :1]
    reach = np.abs(centred).max(axis=1, keepdims=True)
    rows = np.vstack([np.ones(covariates.shape[1]), centred / np.where(reach, reach, 1)])
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[sizes > _ROUNDING * sizes[0]] * np.sqrt(covariates.shape[1])


def _usable_markers(
    genotypes: Genotypes, samples: list[str], observed: np.ndarray, marker_filter: MarkerFilter
) -> tuple[list[Marker], np.ndarray]:
    """Those that pass for some trait."""
    column_of = {name: column for column, name in enumerate(genotypes.samples)}
    columns = np.array([column_of[name] for name in samples])
    usable = np.zeros(len(genotypes.markers), bool)
    for measured in np.unique(observed, axis=0):
        usable[marker_filter.passing(genotypes.counts, columns[measured])] = True
    if not usable.any():
        raise HapwecError(
            f"{genotypes.source}: every marker is constant, rare or poorly called;"
            " check the file, lower --min-maf or raise --max-missing"
        )
    _note(
        [marker.name for marker in compress(genotypes.markers, ~usable)],
        "markers that are constant, rare (--min-maf) or poorly called (--max-missing)",
    )
    order = [number for number in _genome_order(genotypes.markers) if usable[number]]
    counts = np.empty((len(order), len(samples)), np.float32)
    for batch in batches(*counts.shape):
        counts[batch] = genotypes.counts[order[batch]].take(columns, axis=1)
    return [genotypes.markers[at] for at in order], counts


def _genome_order(markers: list[Marker]) -> list[int]:
    """By position within each chromosome. Markers of no known locus come last, as given."""
    names = dict.fromkeys(marker.chromosome for marker in markers)
    ranks = {name: rank for rank, name in enumerate(names)} | {"": len(names)}
    chromosomes = [ranks[marker.chromosome] for marker in markers]
    return np.lexsort(([marker.position for marker in markers], chromosomes)).tolist()


def _note(names: list[str], what: str) -> None:
    if names:
        log.warning(f"left out {what}: {len(names):,} ({some_names(names, 3)})")
