"""From a cohort to the loci that pass a false discovery rate."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hapwec_cli.association.cohort import Cohort
from hapwec_cli.association.loci.few_segments import FEWEST_MARKERS
from hapwec_cli.association.loci.leads import shared_markers
from hapwec_cli.association.loci.panel import Panel, panel_of
from hapwec_cli.association.loci.responses import Binary, Quantitative
from hapwec_cli.association.loci.scan import Peak, Scan
from hapwec_cli.association.loci.search import p_values
from hapwec_cli.association.structures import Structure, TraitRelations
from hapwec_cli.formats.cohort.genotypes import Marker
from hapwec_cli.runtime.progress import progress_bar
from hapwec_cli.runtime.workers import Workers

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Locus(NamedTuple):
    """One row of the list."""

    marker: Marker  # the one that shows the locus best
    trait: str
    effect: float  # per copy, in the trait's units or in log odds
    standard_error: float
    p_value: float  # of this marker for this trait, given the trait's other loci
    q_value: float  # the least false discovery rate at which it is listed
    start: float  # the positions between which markers explain the locus almost as well
    end: float


class Listing(NamedTuple):
    loci: list[Locus]  # the best evidence first
    p_values: np.ndarray  # markers by traits; NaN where a marker fails the filter for a trait


def find_loci(
    cohort: Cohort, structure: Structure, fdr: float, workers: Workers, progress: bool = False
) -> Listing:
    if len(cohort.markers) < FEWEST_MARKERS:
        log.warning("so few markers hardly show ancestry; give it with --covariates if it differs")
    trait_sets = _trait_sets(cohort, structure)
    panels = _Panels(cohort, workers, progress)
    leads = _leads_of_traits(cohort, trait_sets, panels)

    def scan(panel: Panel, trait: int) -> tuple[list[Peak], np.ndarray, np.ndarray]:
        kind = Binary if cohort.binary[trait] else Quantitative
        result = Scan(
            panel,
            kind(panel, cohort.values[trait, panel.samples]),
            panel.renumbered(leads[trait]) if trait in leads else None,
            panel.sets_of(structure.marker_sets),
        )
        return result.peaks(fdr), panel.numbers, result.scores

    peaks: list[tuple[int, Peak]] = []
    everywhere = np.full((len(cohort.markers), len(cohort.traits)), np.nan)
    for trait, (found, markers, scores) in panels.map(scan, cohort.observed, "traits"):
        peaks += [(trait, peak) for peak in found]
        everywhere[markers, trait] = p_values(scores**2)
    for trait in np.flatnonzero(np.isnan(everywhere).all(axis=0)).tolist():
        log.warning(f"no marker passes the filter in the samples of {cohort.traits[trait]}")
    return Listing(_listed(cohort, peaks, fdr, together=bool(trait_sets)), everywhere)


def _trait_sets(cohort: Cohort, structure: Structure) -> list[tuple[int, ...]]:
    if not structure.links_traits:
        return []
    sets = structure.trait_sets(TraitRelations(cohort.standardised, cohort.observed.astype(float)))
    if not sets:
        log.warning("no traits are linked, so each is tested alone; lower --min-correlation")
    return sets


def _leads_of_traits(
    cohort: Cohort, sets: list[tuple[int, ...]], panels: "_Panels"
) -> dict[int, dict[int, float]]:
    """For each trait that is in a set, the cost of each marker that its sets point to."""

    def search(panel: Panel, number: int) -> dict[int, float]:
        return shared_markers(panel, cohort.standardised[list(sets[number])][:, panel.samples])

    leads: dict[int, dict[int, float]] = {trait: {} for traits in sets for trait in traits}
    samples = [cohort.observed[list(traits)].any(axis=0) for traits in sets]
    for number, found in panels.map(search, samples, "sets"):
        for marker, false_loci in found.items():
            # A false lead may be listed for every trait of its set.
            cost = false_loci * len(sets) * len(sets[number]) / len(cohort.traits)
            for trait in sets[number]:
                leads[trait][marker] = min(cost, leads[trait].get(marker, np.inf))
    return leads


def _listed(
    cohort: Cohort, peaks: list[tuple[int, Peak]], fdr: float, together: bool
) -> list[Locus]:
    """Traits that share evidence are one list. Otherwise each trait is a list of its own."""
    traits = np.array([trait for trait, _ in peaks])
    costs = np.array([peak.cost for _, peak in peaks])
    if together:
        rates = q_values(costs * len(cohort.traits))
    else:
        rates = np.empty(len(peaks))
        for trait in set(traits.tolist()):
            rates[traits == trait] = q_values(costs[traits == trait])
    loci = []
    for number in np.lexsort((traits, -np.abs([peak.score for _, peak in peaks]), rates)):
        trait, peak = peaks[number]
        if rates[number] <= fdr:
            marker, first, last = (
                cohort.markers[at] for at in (peak.marker, peak.first, peak.last)
            )
            locus = Locus(
                marker,
                cohort.traits[trait],
                peak.effect,
                peak.standard_error,
                float(p_values(np.square(peak.score))),
                float(rates[number]),
                first.position,
                last.position,
            )
            loci.append(locus)
    return loci


def q_values(false_loci: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's (1995) rule, except that a locus does not count itself.

    With that count, short lists would be over the rate once they are put together.
    """
    order = np.argsort(false_loci)
    rates = false_loci[order] / np.maximum(np.arange(len(order)), 1)
    return np.minimum.accumulate(rates[::-1])[::-1].clip(max=1)[np.argsort(order)]


class _Panels:
    """Runs tasks on the panels of their samples. Only the last panel is kept, as they are large."""

    def __init__(self, cohort: Cohort, workers: Workers, progress: bool) -> None:
        self._cohort, self._workers, self._progress = cohort, workers, progress
        self._last: Panel | None = None

    def map(
        self, work: Callable[[Panel, int], Result], samples: Sequence | np.ndarray, unit: str
    ) -> Iterator[tuple[int, Result]]:
        """Task i has the samples under the mask `samples[i]`. One with no marker is left out."""
        tasks = defaultdict(list)
        for number, mask in enumerate(samples):
            tasks[mask.tobytes()].append(number)
        with progress_bar(len(samples), f" {unit}", self._progress and len(samples) > 1) as advance:
            for mask, numbers in tasks.items():
                if self._last is None or self._last.samples.tobytes() != mask:
                    self._last = None  # frees its memory first
                    self._last = panel_of(self._cohort, samples[numbers[0]])
                if self._last is not None:
                    results = self._workers.map(partial(work, self._last), numbers)
                    for number, result in zip(numbers, results, strict=True):
                        advance(1)
                        yield number, result
