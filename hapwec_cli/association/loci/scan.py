"""One trait's scan: each marker's evidence, and one peak for each locus that may be listed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hapwec_cli.association.loci.leads import members_of_strong_sets
from hapwec_cli.association.loci.mixed_model import Fit
from hapwec_cli.association.loci.panel import Panel
from hapwec_cli.association.loci.responses import Binary, Quantitative
from hapwec_cli.association.loci.search import most_loci, p_values, sure_markers

# With a structure, a false locus can come three ways: from the trait's own scan, from a false
# lead, or from a true lead that does not act on this trait. Each gets a share of the error.
OWN_SHARE, LEAD_SHARE, CONFIRMING_SHARE = 0.3, 0.3, 0.4
SUPPORT_DROP = 1.5 * 2 * np.log(10)  # the usual 1.5 LOD, as a difference of χ²
LOOK_AHEAD = 3  # a peak that fails at its own rank can pass once weaker ones join the list


class Peak(NamedTuple):
    """Markers have their numbers in the cohort."""

    marker: int
    first: int  # of the markers that explain the locus almost as well
    last: int
    effect: float  # per copy
    standard_error: float
    score: float  # standard normal where there is no effect
    cost: float  # the false loci expected in one trait at this evidence


class Scan:
    """The variances are fitted once, beside the sure markers, so no doubtful peak lowers them."""

    def __init__(
        self,
        panel: Panel,
        trait: Quantitative | Binary,
        leads: Mapping[int, float] | None,
        marker_sets: Sequence[np.ndarray],
    ) -> None:
        """`leads` are costs from sets of traits, and None if no such set has this trait."""
        self._panel, self._trait = panel, trait
        self._own_share = OWN_SHARE if leads is not None or marker_sets else 1.0
        self._lead_costs = np.full(len(panel.numbers), np.inf)
        sure = sure_markers(panel, [trait.response])
        self._cofactors = sorted(sure, key=sure.__getitem__)
        self._follow(leads or {})
        self._fit = Fit(trait.response, self._cofactors)
        self._background = self._fit.scores()
        self._sure_loci = self._scan_sure_loci()
        self.scores = self._background.copy()  # each marker's, given the other loci
        for _, members, scores in self._sure_loci:
            self.scores[members] = scores
        if marker_sets:
            costs = members_of_strong_sets(self._fit, self.scores, marker_sets)
            kinds = 1 + (leads is not None)
            self._lead_costs = kinds * np.minimum(self._lead_costs, costs)

    def peaks(self, fdr: float) -> list[Peak]:
        """The sure loci, and then each strongest marker given all before it."""
        found = [self._peak(*locus) for locus in self._sure_loci]
        given, scores = list(self._cofactors), self._background
        free = np.ones(len(scores), bool)
        for _, members, _ in self._sure_loci:
            free[members] = False
        everyone = np.arange(len(scores))
        while free.any() and len(given) < 2 * most_loci(self._panel):
            best, cost = self._best(everyone[free], scores[free])
            if cost > fdr * (len(found) + LOOK_AHEAD) or scores[best] == 0:
                break
            members = np.flatnonzero(self._panel.linked(best) & free)
            found.append(self._peak(given, members, scores[members]))
            free[members] = False
            given = [*given, best]
            scores = self._fit.scores(also=given[len(self._cofactors) :])
        return found

    def _follow(self, leads: Mapping[int, float]) -> None:
        """Take the best lead of each locus, and make it a cofactor if the trait has none there."""
        taken: list[int] = []
        for lead in sorted(leads, key=leads.__getitem__):
            if not self._panel.linked(lead, taken).any():
                taken.append(lead)
                self._lead_costs[lead] = leads[lead]
                is_new = not self._panel.linked(lead, self._cofactors).any()
                if is_new and len(self._cofactors) < most_loci(self._panel):
                    self._cofactors.append(lead)

    def _scan_sure_loci(self) -> list[tuple[list[int], np.ndarray, np.ndarray]]:
        """For each locus: the cofactors of the other loci, its markers, and their scores."""
        loci, free = [], np.ones(len(self._background), bool)
        for cofactor in self._cofactors:
            if free[cofactor]:
                linked = self._panel.linked(cofactor) & free
                given = [other for other in self._cofactors if not linked[other]]
                members = np.flatnonzero(linked)
                loci.append(
                    (given, members, self._fit.scores_in_place_of(cofactor, given, members))
                )
                free[members] = False
        return loci

    def _best(self, markers: np.ndarray, scores: np.ndarray) -> tuple[int, float]:
        """The marker of least cost, and that cost."""
        p = p_values(scores**2)
        alone = self._panel.multiplicity.false_loci(p) / self._own_share
        leads = np.count_nonzero(np.isfinite(self._lead_costs))
        confirmed = np.maximum(self._lead_costs[markers] / LEAD_SHARE, p * leads / CONFIRMING_SHARE)
        costs = np.minimum(alone, confirmed)
        cheapest = np.flatnonzero(costs == costs.min())
        best = cheapest[np.abs(scores[cheapest]).argmax()]
        return int(markers[best]), float(costs[best])

    def _peak(self, given: list[int], members: np.ndarray, scores: np.ndarray) -> Peak:
        panel = self._panel
        marker, cost = self._best(members, scores)
        score = scores[members == marker].item()
        near = members[panel.chromosomes[members] == panel.chromosomes[marker]]
        support = np.intersect1d(near, members[scores**2 >= score**2 - SUPPORT_DROP])
        effect, error = np.divide(
            self._trait.effect(self._fit, marker, given), panel.deviations[marker]
        )
        marker, first, last = panel.numbers[[marker, support[0], support[-1]]].tolist()
        return Peak(marker, first, last, float(effect), float(error), score, cost)
