"""`associate`: from files of genotypes and traits to sparse effects."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hapwec_cli.association import PENALTIES
from hapwec_cli.association.cohort import Cohort, match
from hapwec_cli.association.regions import count_haplotypes, members_of_regions
from hapwec_cli.association.selection import CrossValidation, Path, assign_folds, choose_and_fit
from hapwec_cli.association.structures import Structure, time_series
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.genotypes import Marker, read_genotypes
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.spreadsheets import read_measurements
from hapwec_cli.formats.tables.trees import read_tree
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)
MOST_FOLDS = 20
WEAKEST, STRONGEST = 1e-6, 1e6
_BAR = "cross-validating {percentage:3.0f}% |{bar}| {elapsed}"
_WITHOUT_LASSO = {"group", "tree"}
_ACROSS_TRAITS = {"graph", "graph-weighted", "temporal", "tree"}


@dataclass(frozen=True)
class Association:
    samples: list[str]
    markers: list[Marker]
    traits: list[str]
    effects: np.ndarray  # markers by traits, in a trait's units per allele
    trait_deviations: np.ndarray
    strengths: dict[str, float]
    held_out_r2: np.ndarray  # per trait
    paths: list[Path]  # of the cross-validation, the chosen one first

    def effect_rows(self) -> Iterator[tuple[str | float, ...]]:
        yield "marker", "chromosome", "position", "allele", "trait", "effect"
        for marker, trait in zip(*np.nonzero(self.effects), strict=True):
            name, chromosome, position, allele = self.markers[marker]
            effect = float(f"{self.effects[marker, trait]:.4g}")
            yield name, chromosome or "NA", position, allele or "NA", self.traits[trait], effect

    def score_rows(self) -> Iterator[tuple[str | float, ...]]:
        yield "trait", "markers", "held_out_r2"
        selected = np.count_nonzero(self.effects, axis=0)
        yield from zip(self.traits, selected, self.held_out_r2.round(4) + 0.0, strict=True)


def associate(
    genotypes: FilePath,
    traits: FilePath,
    *,
    penalties: str | Sequence[str] = "lasso",
    strengths: Mapping[str, float] | None = None,
    covariates: FilePath | None = None,
    haplotypes: FilePath | None = None,
    groups: FilePath | None = None,
    tree: FilePath | None = None,
    marker_map: FilePath | None = None,
    min_correlation: float = 0.3,
    folds: int = 5,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Association:
    """Find the markers or haplotypes that affect the traits, as `hapwec associate` does.

    `strengths` fixes the strength of some penalties; cross-validation chooses the others.
    Bad input raises `HapwecError`.
    """
    given = dict(strengths or {})
    names = _penalty_names([penalties] if isinstance(penalties, str) else penalties, given)
    for wrong, problem in (
        (("group" in names) != bool(groups), "--penalty group and --groups need each other"),
        (tree and "tree" not in names, "--tree needs --penalty tree"),
        (haplotypes and "fused" in names, "haplotypes have no neighbours to fuse; use group"),
        (haplotypes and marker_map, "--map is for tables, and --haplotypes for a VCF; drop one"),
        (not 2 <= folds <= MOST_FOLDS, f"--folds must be from 2 to {MOST_FOLDS}"),
        (not 0 <= min_correlation < 1, "--min-correlation must be at least 0 and below 1"),
        (seed < 0, "--seed must not be negative"),
    ):
        if wrong:
            raise HapwecError(problem)
    cohort = _read_cohort(genotypes, traits, covariates, haplotypes, marker_map)
    structure = _structure(cohort, names, groups, tree, min_correlation)
    assigned = assign_folds(len(cohort.samples), folds, seed)
    with (
        threadpool_limits(1),  # threads share out the folds, so sums never depend on their number
        Workers(threads) as workers,
        tqdm(
            total=1 + 1e-9, bar_format=_BAR, delay=1, leave=False, disable=not progress or None
        ) as bar,
    ):
        effects, chosen, paths = choose_and_fit(
            CrossValidation(cohort.design, structure, given, assigned, workers, bar.update)
        )
    scores = 1 - paths[0].unexplained[paths[0].best]
    chosen = {name: chosen[name] for name in names}
    deviations = np.nanstd(cohort.design.traits, axis=1)
    return Association(
        cohort.samples, cohort.markers, cohort.traits, effects.T, deviations, chosen, scores, paths
    )


def _penalty_names(asked: Sequence[str], given: Mapping[str, float]) -> list[str]:
    if not asked or set(asked) - set(PENALTIES):
        raise HapwecError(f"choose penalties from {', '.join(PENALTIES)}")
    wanted = {*asked, "lasso"} if set(asked) - _WITHOUT_LASSO else set(asked)
    names = [name for name in PENALTIES if name in wanted]
    for name, strength in given.items():
        if name not in names:
            raise HapwecError(
                f"a strength is given for {name}, but the model has {', '.join(names)}"
            )
        if not WEAKEST <= strength <= STRONGEST:
            raise HapwecError(f"the strength of {name} must be from {WEAKEST:g} to {STRONGEST:g}")
    return names


def _read_cohort(
    genotypes: FilePath,
    traits: FilePath,
    covariates: FilePath | None,
    haplotypes: FilePath | None,
    marker_map: FilePath | None,
) -> Cohort:
    measured = read_measurements(traits)  # the small files first, so that their faults show at once
    adjusters = read_measurements(covariates, categories=True) if covariates else None
    counts = count_haplotypes(genotypes, haplotypes) if haplotypes else read_genotypes(genotypes)
    return match(counts.mapped(marker_map) if marker_map else counts, measured, adjusters)


def _structure(
    cohort: Cohort,
    names: list[str],
    groups: FilePath | None,
    tree: FilePath | None,
    min_correlation: float,
) -> Structure:
    if len(cohort.traits) < 2 and (needy := _ACROSS_TRAITS.intersection(names)):
        raise HapwecError(f"--penalty {min(needy)} needs two or more traits; use lasso for one")
    places = [(marker.chromosome, marker.position) for marker in cohort.markers]
    if not all(chromosome for chromosome, _ in places):
        if groups:
            raise HapwecError("--groups needs the markers' positions; give them with --map")
        if "fused" in names:
            log.warning("without --map, the markers count as one chromosome in column order")
            places = [("", 0)] * len(places)
    series = time_series(cohort.traits) if "temporal" in names else []
    if series:
        first, last = (cohort.traits[series[0][end]] for end in (0, -1))
        log.info(f"{len(series):,} time series; the first runs from {first} to {last}")
    return Structure(
        names,
        min_correlation,
        np.array([chromosome for chromosome, _ in places]),
        [members for _, members in members_of_regions(groups, places)] if groups else [],
        series,
        read_tree(tree, cohort.traits) if tree else None,
    )
