"""The full fit of a cohort: all traits in one model, or under the lasso each in its own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hapwec_cli.association.cohort import Cohort
from hapwec_cli.association.fit.loss import Design
from hapwec_cli.association.fit.selection import CrossValidation, assign_folds, choose_and_fit
from hapwec_cli.association.structures import Structure
from hapwec_cli.runtime.progress import progress_bar
from hapwec_cli.runtime.workers import Workers

_STEPS = 100  # of the progress bar


@dataclass(frozen=True)
class FullFit:
    effects: np.ndarray  # markers by traits, per copy, in a trait's units or in log odds
    strengths: dict[str, np.ndarray]  # by penalty, for each trait
    held_out_r2: np.ndarray  # for each trait


def fit_all(
    cohort: Cohort,
    structure: Structure,
    given: Mapping[str, float],
    folds: int,
    seed: int,
    workers: Workers,
    progress: bool = False,
) -> FullFit:
    count = len(cohort.traits)
    strengths = {name: np.full(count, np.nan) for name in structure.penalties}
    fit = FullFit(np.zeros((len(cohort.markers), count)), strengths, np.zeros(count))
    alone = list(structure.penalties) == ["lasso"]
    models = np.arange(count)[:, None] if alone else np.arange(count)[None]
    with progress_bar(_STEPS + 1, "%", progress) as advance:

        def report(share: float) -> None:
            advance(share * _STEPS / len(models))  # type: ignore[arg-type]

        for traits in models:
            samples = np.flatnonzero(cohort.observed[traits].any(axis=0))
            markers = np.arange(len(cohort.markers))
            if alone and not len(markers := cohort.marker_filter.passing(cohort.counts, samples)):
                continue
            design = Design(
                cohort.counts[np.ix_(markers, samples)],
                cohort.values[np.ix_(traits, samples)],
                cohort.covariates[:, samples],
            )
            assigned = assign_folds(len(samples), folds, seed)
            search = CrossValidation(design, structure, given, assigned, workers, report)
            effects, chosen, (path, *_) = choose_and_fit(search)
            fit.effects[np.ix_(markers, traits)] = effects.T
            fit.held_out_r2[traits] = 1 - path.unexplained[path.best]
            for name, strength in chosen.items():
                strengths[name][traits] = strength
    return fit
