"""From a read matrix to phased blocks: NuWeC, refinement, and the cutting of what is doubtful."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.model.matrix import Phasing, ReadMatrix
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.blocks import Grown, grow_blocks
from hapwec_cli.phasing.confidence import (
    cut_blocks,
    junction_qualities,
    lacks_a_haplotype,
    odds_of_quality,
    site_qualities,
)
from hapwec_cli.phasing.levels import first_level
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
    min_junction_quality: int = 6


def solve(matrix: ReadMatrix, settings: Settings, learn: bool, overlaps: np.ndarray) -> Phasing:
    """`overlaps` has a row (column, column, 1 if either lacks REF) for each clash of ALT alleles.

    Without `learn`, parts of the matrix that no row joins do not affect each other.
    """
    solver = _Solver(matrix, learn)
    if not settings.refine:
        solver.complete()
        return solver.cut(Settings(False, 0, 0), overlaps, [])
    solver.set_aside_third_copies()
    solver.complete()
    grown = solver.grow(solver.refine(), settings)
    return solver.cut(settings, overlaps, grown.joins)


class _Solver:
    """The state of the work on one matrix."""

    def __init__(self, matrix: ReadMatrix, learn: bool) -> None:
        self.matrix, self.learn, self.rates = matrix, learn, PRIOR_RATES
        self.trusted_rows = np.ones(len(matrix.rows), bool)
        self.model = apply_rates(matrix, self.rates, self.trusted_rows)
        self.columns = matrix.entries["column"].astype(np.intp)
        self.reasons = np.where(np.diff(matrix.column_starts), Reason.PHASED, Reason.NO_READS)

    def set_aside_third_copies(self) -> None:
        copies = find_third_copies(self.matrix, self.model.biases, self.learn)
        self.trusted_rows, self.reasons[copies.columns] = ~copies.rows, Reason.THIRD_COPY
        self.model.biases[
            copies.rows[self.matrix.entries["row"]] | copies.columns[self.columns]
        ] = 0

    def complete(self) -> None:
        level = first_level(self.matrix, self.model.biases, self.model.ties)
        signs, components = solve_multilevel(level, self.learn)
        components[self.reasons != Reason.PHASED] = DROPPED
        self.haplotype = Haplotype(signs, components, np.zeros(len(signs)), np.ones(len(signs)))
        self._chain()

    def refine(self) -> Beliefs:
        beliefs = self._sweep(self.haplotype, move=True)
        for step in range(_LEARNING_STEPS):
            if self.learn:
                rates = learn_rates(
                    self.matrix, self.model, self.chains, self.haplotype, beliefs, self.rates
                )
                # Until calls are calibrated, their errors would pass for false sites.
                self.rates = rates if step else rates._replace(site_priors=PRIOR_RATES.site_priors)
                self.model = apply_rates(self.matrix, self.rates, self.trusted_rows)
                self._chain()
            beliefs = self._sweep(self.haplotype, move=True)
        return beliefs

    def grow(self, beliefs: Beliefs, settings: Settings) -> Grown:
        """Drop the sites that look false, and build blocks from the rest."""
        signs, blocks, means, slopes = self.haplotype
        false = site_qualities(beliefs.verdicts, ordered=False) < settings.min_site_quality
        self._drop_doubtful(false, beliefs)
        one_sided = lacks_a_haplotype(self.matrix, beliefs) & (self.reasons == Reason.PHASED)
        self.reasons[one_sided], blocks[one_sided] = Reason.LOOKS_HOMOZYGOUS, DROPPED
        biases, weights = self.model.biases, signs * slopes * (blocks != DROPPED)
        agreement = biases * weights[self.columns] / (1 + biases * means[self.columns])
        grown = grow_blocks(
            first_level(self.matrix, agreement, self.model.ties),
            odds_of_quality(settings.min_site_quality),
            odds_of_quality(settings.min_junction_quality),
        )
        signs *= grown.turns
        blocks[:] = np.where(blocks == DROPPED, DROPPED, grown.blocks)
        self._chain()
        self._sweep(self.haplotype, move=True)
        return grown

    def cut(
        self, settings: Settings, overlaps: np.ndarray, joins: list[tuple[float, np.ndarray]]
    ) -> Phasing:
        """Drop sites and cut junctions until all that is left reaches the thresholds."""
        signs, blocks, means, slopes = self.haplotype
        while True:
            # On copies, so that a block's qualities do not depend on how many rounds others need.
            beliefs = self._sweep(Haplotype(signs, blocks, means.copy(), slopes.copy()), move=False)
            sites = site_qualities(beliefs.verdicts)
            junctions = junction_qualities(beliefs, blocks, joins)
            before = blocks.copy()
            self._drop_doubtful(sites < settings.min_site_quality, beliefs)
            self._drop_overlaps(overlaps, sites)
            self._drop_shared_starts()
            changed = before[blocks != before]
            cuts = (junctions < settings.min_junction_quality) & ~np.isin(before, changed)
            if not len(changed) and not cuts.any():
                return self._result(sites, junctions)
            cut_blocks(blocks, cuts)
            self._chain()

    def _chain(self) -> None:
        self.chains = chain_rows(
            self.matrix, self.model.biases, self.model.ties, self.haplotype.blocks
        )

    def _sweep(self, haplotype: Haplotype, move: bool) -> Beliefs:
        return sweep(self.matrix, self.chains, self.rates.site_priors, haplotype, move)

    def _drop_doubtful(self, doubtful: np.ndarray, beliefs: Beliefs) -> None:
        columns = np.flatnonzero(doubtful & (self.reasons == Reason.PHASED))
        verdicts = beliefs.verdicts[columns]
        doubts = [2 * verdicts[:, REVERSED], verdicts[:, HOMOZYGOUS], verdicts[:, NOISE]]
        causes = np.array([Reason.WEAK_LINK, Reason.LOOKS_HOMOZYGOUS, Reason.CONFLICTING_READS])
        self.reasons[columns] = causes[np.argmax(doubts, 0)]
        self.haplotype.blocks[columns] = DROPPED

    def _drop_overlaps(self, overlaps: np.ndarray, qualities: np.ndarray) -> None:
        """Where two ALT alleles of a haplotype would change the same bases, drop the less sure."""
        (first, second, no_ref), (signs, blocks, _, _) = overlaps.T, self.haplotype
        together = (blocks[first] == blocks[second]) & (blocks[first] != DROPPED)
        clash = together & ((signs[first] == signs[second]) | (no_ref == 1))
        weaker = np.where(qualities[first] < qualities[second], first, second)[clash]
        self.reasons[weaker], blocks[weaker] = Reason.OVERLAP, DROPPED

    def _drop_shared_starts(self) -> None:
        """A block is named by its first position, so two may not start at the same one."""
        blocks = self.haplotype.blocks
        numbers, firsts, sizes = np.unique(blocks, return_index=True, return_counts=True)
        firsts = np.sort(firsts[(numbers != DROPPED) & (sizes > 1)])
        second = firsts[1:][np.diff(self.matrix.columns["locus"][firsts]) == 0]
        self.reasons[second], blocks[second] = Reason.WEAK_LINK, DROPPED

    def _result(self, sites: np.ndarray, junctions: np.ndarray) -> Phasing:
        (signs, blocks, _, _), reasons = self.haplotype, self.reasons
        alone = np.bincount(blocks + 1)[blocks + 1] == 1
        reasons[(reasons == Reason.PHASED) & alone] = Reason.WEAK_LINK
        rows = self.matrix.entries["row"]
        linked = np.zeros(len(blocks), bool)
        linked[self.columns[np.bincount(rows)[rows] > 1]] = True
        reasons[(reasons == Reason.WEAK_LINK) & ~linked] = Reason.NO_LINK
        blocks[reasons != Reason.PHASED] = DROPPED
        cut_blocks(blocks, np.zeros(len(blocks), bool))
        # The first haplotype starts each block with the lower allele.
        first = (signs != signs[blocks]).astype(np.uint8)
        return Phasing(np.column_stack([first, 1 - first]), blocks, sites, junctions, reasons)
