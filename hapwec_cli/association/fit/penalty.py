"""A penalty at given strengths, split into what is solved exactly and what is smoothed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hapwec_cli.association.fit.terms import Terms, soft_threshold

SCREENING_ROUNDS = 20
STEPS_PER_ROUND = 8
STALLED = 0.9  # a round that leaves this share of the suspects is the last
DUALS_PER_BATCH = 2**18  # a batch of suspects stays in the processor's cache


@dataclass(frozen=True)
class Penalty:
    lasso: float
    exact: list[tuple[Terms, float]]
    smoothed: list[tuple[Terms, float]]

    @classmethod
    def of(cls, structures: Mapping[str, Terms], strengths: Mapping[str, float]) -> Self:
        parts = [
            (terms, strengths[name])
            for name, terms in structures.items()
            if strengths[name] and len(terms.weights)
        ]
        # Exact steps compose for L1 and one structure, but not for two structures.
        exact = [part for part in parts if part[0].exact][-1:]
        smoothed = [part for part in parts if not (exact and part is exact[0])]
        return cls(strengths.get("lasso", 0.0), exact, smoothed)

    @property
    def size(self) -> float:
        """About the largest gradient that the penalty holds at zero."""
        return self.lasso or max(strength for _, strength in self.exact + self.smoothed)

    def among(self, markers: np.ndarray) -> Self:
        return replace(
            self,
            exact=[(terms.among(markers), strength) for terms, strength in self.exact],
            smoothed=[(terms.among(markers), strength) for terms, strength in self.smoothed],
        )

    def shrink(self, effects: np.ndarray, step: float) -> np.ndarray:
        """The proximal step of the exact part."""
        for terms, strength in self.exact:
            return terms.shrink(effects, step * strength, step * self.lasso)
        return soft_threshold(effects, step * self.lasso)

    def excess(self, pull: np.ndarray, tolerance: float) -> np.ndarray:
        """Per marker, a bound on how much of `pull` (traits by markers) the penalty cannot hold.

        The penalty holds it all if some duals leave a remainder that the exact step sets to zero.
        An unfinished search for them only overstates the excess, which is the safe side.
        """
        if any(terms.on_markers for terms, _ in self.exact + self.smoothed):
            return self._search_duals(pull, tolerance, separable=False)
        excess = np.abs(pull).max(axis=0) - self.lasso
        if self.exact or self.smoothed:
            suspects = np.flatnonzero(excess > tolerance)
            duals = sum(len(terms.dual_ids) for terms, _ in self.exact + self.smoothed)
            for batch in np.array_split(suspects, len(suspects) * duals // DUALS_PER_BATCH + 1):
                excess[batch] = self._search_duals(pull.take(batch, 1), tolerance, separable=True)
        return excess

    def _search_duals(self, pull: np.ndarray, tolerance: float, separable: bool) -> np.ndarray:
        """Accelerated projected gradient on half the squared remainder."""
        remainder = self.shrink(pull, 1)
        excess = np.abs(remainder).max(axis=0)
        columns = np.arange(len(excess))
        duals = [terms.zero_duals(*pull.shape) for terms, _ in self.smoothed]
        ahead = [dual.copy() for dual in duals]
        held = np.zeros_like(pull)
        suspects = np.count_nonzero(excess > tolerance)
        for done in range(SCREENING_ROUNDS if self.smoothed and suspects else 0):
            for step in range(done * STEPS_PER_ROUND, (done + 1) * STEPS_PER_ROUND):
                momentum = (step + 1) / (step + 4)
                before, held = held, np.zeros_like(pull)
                for index, (terms, strength) in enumerate(self.smoothed):
                    old, new = duals[index], np.empty_like(duals[index])
                    terms.add_slope(held, remainder, strength, 1 / len(duals), ahead[index], new)
                    duals[index], ahead[index] = new, extrapolate(new, old, momentum)
                remainder = self.shrink(pull - extrapolate(held, before, momentum), 1)
            excess[columns] = np.abs(self.shrink(pull - held, 1)).max(axis=0)
            left = excess[columns] > tolerance
            if not 0 < left.sum() < STALLED * suspects:
                break
            suspects = left.sum()
            if separable:
                columns, pull, held, remainder = (
                    array.compress(left, -1) for array in (columns, pull, held, remainder)
                )
                duals, ahead = ([dual.compress(left, 1) for dual in x] for x in (duals, ahead))
        return excess


def extrapolate(new: np.ndarray, old: np.ndarray, momentum: float) -> np.ndarray:
    """Nesterov's point beyond `new`, written over `old`."""
    old -= new
    old *= -momentum
    old += new
    return old
