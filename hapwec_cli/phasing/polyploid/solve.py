"""From a polyploid read matrix to blocks: NuWeC, refinement, and cutting what is doubtful."""

import numpy as np

from hapwec_cli.model.matrix import Phasing, ReadMatrix
from hapwec_cli.model.phase import NO_JUNCTION, Reason
from hapwec_cli.phasing.chains import DROPPED, chain_rows
from hapwec_cli.phasing.evidence_model import FIRST_RATES, scaled_evidence, stated_evidence
from hapwec_cli.phasing.outcome import drop_lone_sites, later_of_shared_starts
from hapwec_cli.phasing.polyploid.blocks import IGNORED, SORTING, WANTED, build_blocks
from hapwec_cli.phasing.polyploid.learning import learn_from_fits
from hapwec_cli.phasing.polyploid.start import complete_calls
from hapwec_cli.phasing.polyploid.states import (
    FIRM_PRIORS,
    FIRST_PRIORS,
    HOMOZYGOUS,
    NOISE,
    TRUSTING_PRIORS,
    Priors,
    find_disputed,
    learn_priors,
)
from hapwec_cli.phasing.polyploid.sweep import (
    blank_messages,
    called_haplotypes,
    pass_backward,
    sweep,
)
from hapwec_cli.phasing.qualities import odds_of_quality, reported_qualities
from hapwec_cli.phasing.solve import Settings

_SWEEPS = 2


def solve_polyploid(matrix: ReadMatrix, settings: Settings, learn: bool) -> Phasing:
    """All columns have one ploidy. Without `learn`, parts that no row joins are independent."""
    solver = _Solver(matrix, learn)
    if not settings.refine:
        solver.priors = TRUSTING_PRIORS
        solver.start(TRUSTING_PRIORS)
        return solver.cut(Settings(False, 0, 0))
    solver.start(FIRM_PRIORS)
    solver.refine()
    return solver.cut(settings)


class _Solver:
    """The state of the work on one matrix."""

    def __init__(self, matrix: ReadMatrix, learn: bool) -> None:
        self.matrix, self.learn, self.priors = matrix, learn, FIRST_PRIORS
        self.ploidy = int(matrix.columns["copies"][0].sum())
        self.stated = stated_evidence(matrix)
        self.leans = np.abs(self.stated.leans)
        one_block = np.zeros(len(matrix.columns), np.int32)
        self.chains = chain_rows(matrix.entries, self.leans, self.stated.holds, one_block)
        self.haplotypes = called_haplotypes(matrix.columns["copies"], self.ploidy)
        self.messages = blank_messages(len(self.leans), self.ploidy)
        self.covered = np.diff(matrix.column_starts) > 0

    def start(self, priors: Priors) -> None:
        """Group the completed rows into haplotypes, one site after another."""
        completed = complete_calls(self.matrix, self.leans, self.learn)
        sweep(self.matrix, completed, self.chains, priors, self.haplotypes, self.messages, True)

    def refine(self) -> None:
        rates, sites = FIRST_RATES, self.haplotypes.sites
        disputed = find_disputed(self.matrix, self.leans)[self.covered]
        self._sweep(FIRM_PRIORS, move=True)
        for _ in range(_SWEEPS):
            if self.learn:
                rates = learn_from_fits(self.stated, self.leans, self.messages.fits, rates)
                self.leans = np.abs(scaled_evidence(self.stated, rates).leans)
            self._sweep(self.priors, move=True)
            if self.learn:
                contexts, seen = self.matrix.columns["context"][self.covered], sites[self.covered]
                self.priors = learn_priors(contexts, seen["states"], seen["miscalled"], disputed)

    def cut(self, settings: Settings) -> Phasing:
        """Drop sites and build blocks until all that is left reaches the thresholds."""
        self._sweep(self.priors, move=False)
        sites = self.haplotypes.sites
        doubts = [sites["miscalled"], sites["states"][:, HOMOZYGOUS], sites["states"][:, NOISE]]
        causes = np.array([Reason.WRONG_DOSAGE, Reason.LOOKS_HOMOZYGOUS, Reason.CONFLICTING_READS])
        # A false call has no right order, and counts as wrong half of the time.
        false = np.sum(doubts, axis=0) / 2
        alleles = sites["alleles"][:, : self.ploidy]
        called = called_haplotypes(self.matrix.columns["copies"], self.ploidy).sites["alleles"]
        as_called = (np.sort(alleles, axis=1) == called[:, : self.ploidy]).all(axis=1)
        trusted = as_called & (reported_qualities(false) >= settings.min_site_quality)
        reasons = np.where(trusted, Reason.PHASED, causes[np.argmax(doubts, axis=0)])
        reasons[~self.covered] = Reason.NO_READS

        most_doubt = 10 ** (odds_of_quality(settings.min_junction_quality) / -10)
        while True:
            roles = np.select(
                [reasons == Reason.PHASED, reasons == Reason.WRONG_DOSAGE],
                [WANTED, SORTING],
                IGNORED,
            )
            blocks, switch_odds = build_blocks(
                self.matrix, self.leans, self.chains, self.haplotypes, roles, most_doubt
            )
            qualities = reported_qualities(false + self._misordered(blocks))
            weak = (qualities < settings.min_site_quality) & (blocks != DROPPED)
            weak[later_of_shared_starts(self.matrix, blocks)] = True
            if not weak.any():
                break
            reasons[weak] = Reason.WEAK_LINK

        drop_lone_sites(self.matrix, blocks, reasons)
        junctions = reported_qualities(switch_odds / (1 + switch_odds))
        junctions[blocks == np.arange(len(blocks))] = NO_JUNCTION
        order = np.argsort(alleles[blocks], axis=1, kind="stable")  # rising at each block's start
        return Phasing(np.take_along_axis(alleles, order, 1), blocks, qualities, junctions, reasons)

    def _misordered(self, blocks: np.ndarray) -> np.ndarray:
        """The chance of a swap at each site. It is no error if the pair differs nowhere else."""
        alleles, chances = self.haplotypes.sites["alleles"], np.zeros(len(blocks))
        for one, other in zip(*np.triu_indices(self.ploidy, 1), strict=True):
            differences = np.bincount(blocks + 1, alleles[:, one] != alleles[:, other])
            chances += self.haplotypes.swapped[:, one, other] * (differences[blocks + 1] > 1)
        return chances

    def _sweep(self, priors: Priors, move: bool) -> None:
        matrix, leans, chains, messages = self.matrix, self.leans, self.chains, self.messages
        pass_backward(matrix.entries, leans, chains, self.haplotypes.shown, messages.backward)
        sweep(matrix, leans, chains, priors, self.haplotypes, messages, move)
