"""From a read matrix to phased blocks: NuWeC, refinement, and the cutting of what is doubtful."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.matrix import ReadMatrix
from hapwec_cli.formats.phase_fields import Reason
from hapwec_cli.phasing.blocks import grow_blocks
from hapwec_cli.phasing.confidence import (
    cut_blocks,
    junction_qualities,
    odds_of_quality,
    site_qualities,
)
from hapwec_cli.phasing.levels import Level, first_level
from hapwec_cli.phasing.multilevel import solve_multilevel
from hapwec_cli.phasing.rates import PRIOR_RATES, apply_rates, learn_rates
from hapwec_cli.phasing.states import HOMOZYGOUS, NOISE, REVERSED
from hapwec_cli.phasing.sweep import DROPPED, Beliefs, Haplotype, chain_rows, sweep
from hapwec_cli.phasing.third_copy import find_third_copies

_LEARNING_STEPS = 3


@dataclass(frozen=True)
class Settings:
    refine: bool = True
    min_site_quality: int = 7
    min_junction_quality: int = 7


class Phasing(NamedTuple):
    """Per column. A block is numbered by its first column; an unphased column has a reason."""

    signs: np.ndarray
    blocks: np.ndarray
    site_qualities: np.ndarray
    junction_qualities: np.ndarray
    reasons: np.ndarray


class Solver:
    """The state of the work on one matrix."""

    def __init__(self, matrix: ReadMatrix, learn: bool, overlaps: np.ndarray) -> None:
        self.overlaps = overlaps
        self.matrix, self.learn, self.rates = matrix, learn, PRIOR_RATES
        self.trusted_rows = np.ones(matrix.rows, bool)
        self.model = apply_rates(matrix, self.rates, self.trusted_rows)
        self.columns = matrix.entries["column"].astype(np.intp)
        self.reasons = np.where(np.diff(matrix.column_starts), Reason.PHASED, Reason.NO_READS)

    def set_aside_third_copies(self) -> None:
        copies = find_third_copies(self.matrix, self.model.biases, self.learn)
        self.trusted_rows, self.reasons[copies.columns] = ~copies.rows, Reason.THIRD_COPY
        trusted = self.trusted_rows[self.matrix.entries["row"]] & ~copies.columns[self.columns]
        self.model.biases[~trusted] = 0

    def start(self) -> None:
        level = first_level(self.matrix, self.model.biases, self.model.ties)
        signs, components = solve_multilevel(level, self.learn)
        self.haplotype = Haplotype(signs, components, np.zeros(len(signs)), np.ones(len(signs)))
        components[self.reasons != Reason.PHASED] = DROPPED
        self._rechain()

    def sweep(self, move: bool = True) -> Beliefs:
        return sweep(self.matrix, self.chains, self.rates.site_priors, self.haplotype, move)

    def refine(self) -> Beliefs:
        beliefs = self.sweep()
        for step in range(_LEARNING_STEPS):
            if self.learn:
                # Until calls are calibrated, their errors would pass for false sites.
                self._learn(beliefs, site_priors=step > 0)
            beliefs = self.sweep()
        return beliefs

    def finish(self, beliefs: Beliefs, settings: Settings) -> Phasing:
        """Drop false sites, grow blocks from the rest, and cut until all that is left is sure."""
        signs, blocks, _, _ = self.haplotype
        self._drop(
            site_qualities(beliefs.verdicts, ordered=False) < settings.min_site_quality, beliefs
        )
        grown = grow_blocks(
            self._evidence(),
            odds_of_quality(settings.min_site_quality),
            odds_of_quality(settings.min_junction_quality),
        )
        signs *= grown.turns
        blocks[:] = np.where(self.reasons == Reason.PHASED, grown.blocks, DROPPED)
        self._rechain()
        beliefs = self.sweep()
        while True:
            sites = site_qualities(beliefs.verdicts)
            junctions = junction_qualities(beliefs, blocks, grown.joins)
            dropped = self._drop(sites < settings.min_site_quality, beliefs)
            dropped = dropped or self._drop_overlaps(sites)
            cuts = (junctions < settings.min_junction_quality) & (not dropped)
            if not (cut_blocks(blocks, cuts) or dropped):
                return self._result(sites, junctions)
            self._rechain()
            beliefs = self.sweep(move=False)

    def unrefined(self) -> Phasing:
        beliefs = self.sweep(move=False)
        if self._drop_overlaps(site_qualities(beliefs.verdicts)):
            self._rechain()
            beliefs = self.sweep(move=False)
        return self._result(
            site_qualities(beliefs.verdicts), junction_qualities(beliefs, self.haplotype.blocks, [])
        )

    def _learn(self, beliefs: Beliefs, site_priors: bool) -> None:
        rates = learn_rates(self.matrix, self.model, self.chains, self.haplotype, beliefs, self.rates)
        self.rates = rates if site_priors else rates._replace(site_priors=self.rates.site_priors)
        self.model = apply_rates(self.matrix, self.rates, self.trusted_rows)
        self._rechain()

    def _rechain(self) -> None:
        self.chains = chain_rows(
            self.matrix, self.model.biases, self.model.ties, self.haplotype.blocks
        )

    def _evidence(self) -> Level:
        signs, blocks, means, slopes = self.haplotype
        biases, weights = self.model.biases, signs * slopes * (blocks != DROPPED)
        evidence = biases * weights[self.columns] / (1 + biases * means[self.columns])
        return first_level(self.matrix, evidence, self.model.ties)

    def _drop(self, doubtful: np.ndarray, beliefs: Beliefs) -> bool:
        columns = np.flatnonzero(doubtful & (self.reasons == Reason.PHASED))
        verdicts = beliefs.verdicts[columns]
        doubts = [2 * verdicts[:, REVERSED], verdicts[:, HOMOZYGOUS], verdicts[:, NOISE]]
        causes = np.array([Reason.WEAK_LINK, Reason.LOOKS_HOMOZYGOUS, Reason.CONFLICTING_READS])
        self.reasons[columns] = causes[np.argmax(doubts, 0)]
        self.haplotype.blocks[columns] = DROPPED
        return bool(len(columns))

    def _drop_overlaps(self, qualities: np.ndarray) -> bool:
        """Where two ALT alleles on one haplotype would change the same bases, drop the less sure."""
        (first, second, no_ref), (signs, blocks, _, _) = self.overlaps.T, self.haplotype
        together = (blocks[first] == blocks[second]) & (blocks[first] != DROPPED)
        clash = together & ((signs[first] == signs[second]) | (no_ref == 1))
        weaker = np.where(qualities[first] < qualities[second], first, second)[clash]
        self.reasons[weaker], blocks[weaker] = Reason.OVERLAP, DROPPED
        return bool(len(weaker))

    def _result(self, sites: np.ndarray, junctions: np.ndarray) -> Phasing:
        blocks, reasons, entries = self.haplotype.blocks, self.reasons, self.matrix.entries
        sizes = np.bincount(blocks + 1)
        reasons[(reasons == Reason.PHASED) & (sizes[blocks + 1] == 1)] = Reason.WEAK_LINK
        linked = np.zeros(len(blocks), bool)
        later = np.flatnonzero(entries["previous"] >= 0)
        linked[self.columns[later]] = linked[self.columns[entries["previous"][later]]] = True
        reasons[(reasons == Reason.WEAK_LINK) & ~linked] = Reason.NO_LINK
        blocks[reasons != Reason.PHASED] = DROPPED
        cut_blocks(blocks, np.zeros(len(blocks), bool))
        # The first haplotype starts each block with the lower allele.
        signs = -self.haplotype.signs * self.haplotype.signs[blocks]
        return Phasing(signs, blocks, sites, junctions, reasons)


def solve(matrix: ReadMatrix, settings: Settings, learn: bool, overlaps: np.ndarray) -> Phasing:
    """`overlaps` has a row (column, column, 1 if either lacks REF) for each clash of ALT alleles."""
    solver = Solver(matrix, learn, overlaps)
    if settings.refine:
        solver.set_aside_third_copies()
    solver.start()
    return solver.finish(solver.refine(), settings) if settings.refine else solver.unrefined()
