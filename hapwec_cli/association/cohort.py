"""Matching genotypes, traits and covariates by sample name, and counting what is left out."""

import logging
from dataclasses import dataclass

import numpy as np

from hapwec_cli.association.loss import Design
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Genotypes, Marker
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.tables.spreadsheets import Measurements

log = logging.getLogger(__name__)
FEWEST_SAMPLES = 10
MOST_TRAITS = 5_000
MOST_EFFECTS = 10**8


@dataclass(frozen=True)
class Cohort:
    samples: list[str]
    markers: list[Marker]
    traits: list[str]
    design: Design


def match(genotypes: Genotypes, traits: Measurements, covariates: Measurements | None) -> Cohort:
    samples = _shared_samples(genotypes, traits, covariates)
    values = traits.values[:, _positions(samples, traits.samples)]
    usable = _varies(values) & (np.isfinite(values).sum(axis=1) >= FEWEST_SAMPLES)
    names = [name for name, kept in zip(traits.names, usable, strict=True) if kept]
    _note(
        [name for name, kept in zip(traits.names, usable, strict=True) if not kept],
        f"traits that are constant or have under {FEWEST_SAMPLES} values",
    )
    counts = genotypes.counts.take(_positions(samples, genotypes.samples), axis=1)
    varying = _varies(counts)
    _note([genotypes.markers[at].name for at in np.flatnonzero(~varying)], "constant markers")
    if not names or not varying.any():
        source = genotypes.source if names else traits.source
        raise HapwecError(f"{source}: nothing in it varies among the samples; check the file")
    if len(names) > MOST_TRAITS or len(names) * varying.sum() > MOST_EFFECTS:
        raise HapwecError(
            f"{traits.source}: over the limit of {MOST_TRAITS:,} traits or {MOST_EFFECTS:,}"
            " pairs of trait and marker; split the traits"
        )
    order = [at for at in _genome_order(genotypes.markers) if varying[at]]
    counts, adjusters = counts[order], None
    if covariates:
        adjusters = covariates.values[:, _positions(samples, covariates.samples)]
        if len(adjusters) > len(samples) / 2:
            raise HapwecError(f"{covariates.source}: over one covariate per two samples; use fewer")
    design = Design(counts, values[usable], adjusters)
    log.info(
        f"{len(samples):,} samples, {len(order):,} markers, {len(names):,} traits; missing:"
        f" {design.missing.nnz:,} genotypes, {np.isnan(design.traits).sum():,} trait values"
    )
    return Cohort(samples, [genotypes.markers[at] for at in order], names, design)


def _shared_samples(
    genotypes: Genotypes, traits: Measurements, covariates: Measurements | None
) -> list[str]:
    """Sorted, so that the folds do not depend on the order of any file."""
    genotyped = samples = set(genotypes.samples)
    for table, needs in ((traits, np.any), (covariates, np.all)):
        if table is None:
            continue
        if table.corner in genotyped:
            raise HapwecError(f"{table.source}: begins with a sample; add a header of column names")
        complete = needs(np.isfinite(table.values), axis=0)
        measured = {name for name, kept in zip(table.samples, complete, strict=True) if kept}
        if len(samples & measured) < FEWEST_SAMPLES:
            raise HapwecError(
                f"{table.source}: {len(samples & measured)} samples with values are also in"
                f" {genotypes.source}, and {FEWEST_SAMPLES} are needed; its first column has"
                f" {some_names(table.samples, 3)} and the genotypes"
                f" {some_names(genotypes.samples, 3)}"
            )
        _note(
            sorted(set(table.samples) - genotyped), f"samples of {table.source} with no genotypes"
        )
        _note(sorted(samples - measured), f"samples that lack values in {table.source}")
        samples = samples & measured
    return sorted(samples)


def _genome_order(markers: list[Marker]) -> list[int]:
    """By position within each chromosome; as given unless all have a place."""
    if not all(marker.chromosome for marker in markers):
        return list(range(len(markers)))
    ranks = {name: at for at, name in enumerate(dict.fromkeys(m.chromosome for m in markers))}
    places = [(ranks[marker.chromosome], marker.position) for marker in markers]
    return sorted(range(len(markers)), key=places.__getitem__)


def _positions(wanted: list[str], names: list[str]) -> list[int]:
    numbers = {name: number for number, name in enumerate(names)}
    return [numbers[name] for name in wanted]


def _varies(rows: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)


def _note(names: list[str], what: str) -> None:
    if names:
        log.warning(f"left out {what}: {len(names):,} ({some_names(names, 3)})")
