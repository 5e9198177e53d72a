"""From a diploid read matrix to blocks: NuWeC, refinement, and cutting what is doubtful."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.model.matrix import Phasing, ReadMatrix
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.blocks import WeakJoins, grow_blocks
from hapwec_cli.phasing.chains import DROPPED, chain_rows, no_chains
from hapwec_cli.phasing.cluster_patterns import SUBCLONE, THIRD_COPY
from hapwec_cli.phasing.confidence import cut_blocks, junction_qualities, site_qualities
from hapwec_cli.phasing.evidence_model import FIRST_RATES, scaled_evidence, stated_evidence
from hapwec_cli.phasing.learning import learn_factors, learn_site_priors
from hapwec_cli.phasing.levels import first_level
from hapwec_cli.phasing.mixed_rows import FIRST_MIXED_SHARE, discount_mixed_rows
from hapwec_cli.phasing.multilevel import solve_multilevel
from hapwec_cli.phasing.outcome import drop_lone_sites, later_of_shared_starts
from hapwec_cli.phasing.qualities import odds_of_quality
from hapwec_cli.phasing.states import HOMOZYGOUS, NOISE, SUBCLONAL
from hapwec_cli.phasing.sweep import REVERSED, Beliefs, Haplotype, own_message, sweep
from hapwec_cli.phasing.third_copy import find_strays

_LEARNING_STEPS = 3


@dataclass(frozen=True)
class Settings:
    refine: bool = True
    min_site_quality: int = 7
    min_junction_quality: int = 6


def solve(matrix: ReadMatrix, settings: Settings, learn: bool) -> Phasing:
    """Without `learn`, parts of the matrix that no row joins do not affect each other."""
    solver = _Solver(matrix, learn)
    if not settings.refine:
        solver.complete()
        return solver.cut(Settings(False, 0, 0), [])
    solver.set_aside_strays()
    solver.weigh_allele_counts()
    solver.complete()
    weak_joins = solver.grow(solver.refine(), settings)
    return solver.cut(settings, weak_joins)


class _Solver:
    """The state of the work on one matrix."""

    def __init__(self, matrix: ReadMatrix, learn: bool) -> None:
        self.matrix, self.learn, self.rates = matrix, learn, FIRST_RATES
        self.mixed_share = FIRST_MIXED_SHARE
        self.stated = self.evidence = stated_evidence(matrix)
        self.columns = matrix.entries["column"].astype(np.intp)
        self.reasons = np.where(np.diff(matrix.column_starts), Reason.PHASED, Reason.NO_READS)
        count = len(matrix.columns)
        self.haplotype = Haplotype(
            np.ones(count, np.int8), np.zeros(count, np.int32), np.zeros(count), np.ones((count, 2))
        )
        self.chains = no_chains(len(matrix.entries))

    def set_aside_strays(self) -> None:
        """Take third copies out. At a subclone's sites, hear only the molecules that carry ALT:
        the others may be on either haplotype."""
        leans, molecules = self.stated.leans, self.stated.molecules
        foreign_rows, kinds = find_strays(self.matrix, leans * molecules, self.learn)
        self.reasons[kinds == THIRD_COPY] = Reason.THIRD_COPY
        self.stated.prior_rows[kinds == SUBCLONE] = SUBCLONAL
        subclonal = (kinds == SUBCLONE)[self.columns]
        silenced = foreign_rows[self.matrix.entries["row"]] | (kinds == THIRD_COPY)[self.columns]
        silenced |= subclonal & (leans < 0)
        leans[silenced] = 0
        molecules[silenced | subclonal] = False

    def weigh_allele_counts(self) -> None:
        """Judge each site alone, so that calls which look false start with little say."""
        self._sweep(self.haplotype, move=False)

    def complete(self) -> None:
        signs, blocks, _, _ = self.haplotype
        level = first_level(self.matrix, self._messages(), self.evidence.holds)
        signs[:], blocks[:] = solve_multilevel(level, self.learn)
        blocks[self.reasons != Reason.PHASED] = DROPPED
        self._chain()

    def refine(self) -> Beliefs:
        beliefs = self._sweep(self.haplotype, move=True)
        for step in range(_LEARNING_STEPS):
            if self.learn:
                # Until calls are calibrated, their errors would pass for false sites.
                self._learn(beliefs, site_priors=step > 0)
            beliefs = self._sweep(self.haplotype, move=True)
        return beliefs

    def grow(self, beliefs: Beliefs, settings: Settings) -> list[WeakJoins]:
        """Build blocks without the doubtful sites, which would stand between surer neighbours."""
        signs, blocks, _, _ = self.haplotype
        self._drop_doubtful(site_qualities(beliefs.verdicts) < settings.min_site_quality, beliefs)
        grown = grow_blocks(
            first_level(self.matrix, self._messages(), self.evidence.holds),
            odds_of_quality(settings.min_site_quality),
            odds_of_quality(settings.min_junction_quality),
        )
        signs *= grown.turns
        blocks[:] = np.where(blocks == DROPPED, DROPPED, grown.blocks)
        self._chain()
        self._sweep(self.haplotype, move=True)
        return grown.weak_joins

    def cut(self, settings: Settings, weak_joins: list[WeakJoins]) -> Phasing:
        """Drop sites and cut junctions until all that is left reaches the thresholds."""
        signs, blocks, means, slopes = self.haplotype
        while True:
            # On copies, so that a block's qualities do not depend on how many rounds others need.
            beliefs = self._sweep(Haplotype(signs, blocks, means.copy(), slopes.copy()), move=False)
            sites = site_qualities(beliefs.verdicts)
            junctions = junction_qualities(beliefs, blocks, weak_joins)
            before = blocks.copy()
            self._drop_doubtful(sites < settings.min_site_quality, beliefs)
            self._drop_shared_starts()
            changed = before[blocks != before]
            cuts = (junctions < settings.min_junction_quality) & ~np.isin(before, changed)
            if not len(changed) and not cuts.any():
                return self._result(sites, junctions)
            cut_blocks(blocks, cuts)
            self._chain()

    def _learn(self, beliefs: Beliefs, site_priors: bool) -> None:
        self.rates, fits = learn_factors(
            self.matrix, self.evidence, self.chains, self.haplotype, beliefs, self.rates
        )
        if site_priors:
            self.rates = self.rates._replace(site_priors=learn_site_priors(self.evidence, beliefs))
        self.evidence = scaled_evidence(self.stated, self.rates)
        self.mixed_share = discount_mixed_rows(self.matrix, self.evidence, fits, self.mixed_share)
        self._chain()

    def _messages(self) -> np.ndarray:
        """What each entry alone says of its row's haplotype; nothing at a dropped site."""
        signs, blocks, means, slopes = self.haplotype
        kept_signs = signs * (blocks != DROPPED)
        own_slopes = slopes.take(2 * self.columns + self.matrix.entries["allele"])
        leans, molecules = self.evidence.leans, self.evidence.molecules
        return own_message(
            leans, molecules, kept_signs[self.columns], means[self.columns], own_slopes
        )

    def _chain(self) -> None:
        leans, holds = self.evidence.leans, self.evidence.holds
        self.chains = chain_rows(self.matrix.entries, leans, holds, self.haplotype.blocks)

    def _sweep(self, haplotype: Haplotype, move: bool) -> Beliefs:
        priors = self.rates.site_priors
        return sweep(self.matrix, self.evidence, self.chains, priors, haplotype, move)

    def _drop_doubtful(self, doubtful: np.ndarray, beliefs: Beliefs) -> None:
        columns = np.flatnonzero(doubtful & (self.reasons == Reason.PHASED))
        verdicts = beliefs.verdicts[columns]
        doubts = [2 * verdicts[:, REVERSED], verdicts[:, HOMOZYGOUS], verdicts[:, NOISE]]
        causes = np.array([Reason.WEAK_LINK, Reason.LOOKS_HOMOZYGOUS, Reason.CONFLICTING_READS])
        self.reasons[columns] = causes[np.argmax(doubts, 0)]
        self.haplotype.blocks[columns] = DROPPED

    def _drop_shared_starts(self) -> None:
        columns = later_of_shared_starts(self.matrix, self.haplotype.blocks)
        self.reasons[columns] = Reason.WEAK_LINK
        self.haplotype.blocks[columns] = DROPPED

    def _result(self, sites: np.ndarray, junctions: np.ndarray) -> Phasing:
        (signs, blocks, _, _), reasons = self.haplotype, self.reasons
        drop_lone_sites(self.matrix, blocks, reasons)
        cut_blocks(blocks, np.zeros(len(blocks), bool))
        # The first haplotype starts each block with the lower allele.
        first = (signs != signs[blocks]).astype(np.uint8)
        return Phasing(np.column_stack([first, 1 - first]), blocks, sites, junctions, reasons)
