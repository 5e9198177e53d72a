"""`associate`: from files of genotypes and traits to the loci that affect them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from hapwec_cli.association import FDR, FOLDS, MAX_MISSING, MIN_CORRELATION, MIN_MAF, MOST_FOLDS
from hapwec_cli.association.cohort import match
from hapwec_cli.association.fit.full import fit_all
from hapwec_cli.association.haplotypes import count_haplotypes
from hapwec_cli.association.loci.listing import find_loci
from hapwec_cli.association.results import Association
from hapwec_cli.association.settings import penalty_names, structure_of
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.cohort.reading import read_genotypes, read_measurements
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.runtime.host import one_blas_thread
from hapwec_cli.runtime.workers import Workers


def associate(
    genotypes: FilePath,
    traits: FilePath | None = None,
    *,
    fdr: float = FDR,
    penalties: str | Sequence[str] = "lasso",
    covariates: FilePath | None = None,
    trait_columns: str | Sequence[str] = (),
    covariate_columns: str | Sequence[str] = (),
    sample_column: str | None = None,
    min_maf: float = MIN_MAF,
    max_missing: float = MAX_MISSING,
    haplotypes: FilePath | None = None,
    groups: FilePath | None = None,
    tree: FilePath | None = None,
    marker_map: FilePath | None = None,
    min_correlation: float = MIN_CORRELATION,
    strengths: Mapping[str, float] | None = None,
    folds: int = FOLDS,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Association:
    """Find the loci that affect the traits, as `hapwec associate` does.

    `strengths`, `folds` and `seed` concern only the full fit. Bad input raises `HapwecError`.
    """
    given = dict(strengths or {})
    names = penalty_names(penalties, given)
    for wrong, problem in (
        (not 0 < fdr <= 1, "--fdr is a share, such as 0.05; it must be above 0 and at most 1"),
        (not 0 <= min_maf < 0.5, "--min-maf must be at least 0 and below 0.5"),
        (not 0 <= max_missing <= 1, "--max-missing must be from 0 to 1"),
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
    refuse_sharing_standard_input(genotypes, traits, covariates, marker_map, tree)

    counts = count_haplotypes(genotypes, haplotypes) if haplotypes else read_genotypes(genotypes)
    if marker_map:
        counts = counts.mapped(marker_map)
    measured, adjusters = read_measurements(
        counts,
        traits,
        covariates,
        several(trait_columns),
        several(covariate_columns),
        sample_column,
    )
    cohort = match(counts, measured, adjusters, min_maf, max_missing)
    del counts  # the cohort has its own copy of the largest input
    structure = structure_of(cohort, names, groups, tree, min_correlation)

    loci, p_values = _on_threads(partial(find_loci, cohort, structure, fdr), threads, progress)
    full_fit = partial(fit_all, cohort, structure, given, folds, seed)
    later = partial(_on_threads, full_fit, threads, progress)
    return Association(cohort.samples, cohort.markers, cohort.traits, loci, p_values, later)


def _on_threads(work: Callable[[Workers, bool], Any], threads: int | None, progress: bool) -> Any:
    """Threads share out traits and folds, so that no sum depends on their number."""
    with one_blas_thread, Workers(threads) as workers:
        return work(workers, progress)
