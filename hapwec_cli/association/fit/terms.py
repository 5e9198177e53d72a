"""The form that all structured penalties share: a weighted sum of norms along one axis.

A term is either the absolute value of a combination of two effects or the Euclidean norm of a
group of them. It is repeated for every position on the other axis. In dual-norm form a term is
max <dual, effects> over a ball of duals, whose radius is the term's weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hapwec_cli.association.fit.chains import shrink_chains
from hapwec_cli.runtime.kernels import kernel


@dataclass(frozen=True)
class Terms:
    size: int  # of the axis
    on_markers: bool  # otherwise the members are traits
    grouped: bool  # otherwise differences
    offsets: np.ndarray  # term i has members[offsets[i] : offsets[i + 1]]
    members: np.ndarray
    coefficients: np.ndarray  # one per member
    weights: np.ndarray  # one per term
    dual_ids: np.ndarray  # which duals of the unrestricted penalty these terms have
    # Differences that follow one another along chains, or groups of which any two are disjoint
    # or the earlier lies within the later, have a cheap exact proximal step.
    exact: bool

    def among(self, markers: np.ndarray) -> Self:
        """The same penalty when all effects but those of `markers` (sorted) are zero."""
        if not self.on_markers:
            return self
        kept = np.isin(self.members, markers, kind="table")
        sizes = np.diff(np.r_[0, np.cumsum(kept)][self.offsets])
        return replace(
            self,
            size=len(markers),
            offsets=np.r_[0, np.cumsum(sizes[sizes > 0])],
            members=np.searchsorted(markers, self.members[kept]),
            coefficients=self.coefficients[kept],
            weights=self.weights[sizes > 0],
            dual_ids=self.dual_ids[kept if self.grouped else sizes > 0],
        )

    @cached_property
    def steps(self) -> np.ndarray:
        """Per term, a dual step that keeps the curvature of all terms together at most one."""
        loads = self.coefficients**2 * np.bincount(self.members)[self.members]
        return 1 / (np.maximum if self.grouped else np.add).reduceat(loads, self.offsets[:-1])

    @property
    def crowding(self) -> float:
        """The weight of the differences that meet at an average member, and at least one."""
        return 1.0 if self.exact or self.grouped else max(2 * self.weights.sum() / self.size, 1.0)

    def zero_duals(self, traits: int, markers: int) -> np.ndarray:
        return np.zeros((len(self.dual_ids), traits if self.on_markers else markers))

    def add_slope(
        self,
        slope: np.ndarray,
        effects: np.ndarray,
        strength: float,
        sharpness: float,
        centre: np.ndarray,
        duals: np.ndarray,
    ) -> None:
        """Add the gradient of the smoothed penalty, and leave the maximising duals in `duals`.

        Smoothing subtracts |dual - centre|² / (2 · sharpness · step) inside each maximum.
        `slope` and `effects` are traits by markers.
        """
        total = np.zeros(slope.shape[::-1]) if self.on_markers else slope
        (_group_slope if self.grouped else _difference_slope)(
            self.offsets,
            self.members,
            self.coefficients,
            strength * self.weights,
            sharpness * self.steps,
            np.ascontiguousarray(effects.T if self.on_markers else effects),
            centre,
            duals,
            total,
        )
        if self.on_markers:
            slope += total.T

    def shrink(self, effects: np.ndarray, strength: float, lasso: float) -> np.ndarray:
        """The proximal step of exact terms together with an L1 penalty."""
        if self.grouped:  # smaller groups first, and L1 before all (Jenatton et al. 2011)
            effects = soft_threshold(effects, lasso)
            rows = np.ascontiguousarray(effects.T if self.on_markers else effects)
            _shrink_groups(self.offsets, self.members, strength * self.weights, rows)
            return np.ascontiguousarray(rows.T if self.on_markers else rows)
        order, signs, factors, links, loose = self._chains
        rows = np.multiply(effects if self.on_markers else effects.T, signs, order="C")
        shrink_chains(order, factors, strength * links, lasso + strength * loose, rows)
        rows *= signs
        return np.ascontiguousarray(rows if self.on_markers else rows.T)

    @cached_property
    def _chains(self) -> tuple[np.ndarray, ...]:
        """The arguments of `shrink_chains`, with the signs that make every factor positive."""
        visits = np.r_[self.members, np.arange(self.size)]
        order = visits[np.sort(np.unique(visits, return_index=True)[1])]
        starts, whole = self.offsets[:-1], np.diff(self.offsets) == 2
        factors, links, loose, signs = np.zeros((4, self.size))
        factors[self.members[starts[whole]]] = -self.coefficients[starts[whole]]
        links[self.members[starts[whole]]] = self.weights[whole]
        cut = starts[~whole]  # the other marker is screened out, which leaves an L1 term
        np.add.at(loose, self.members[cut], self.weights[~whole] * np.abs(self.coefficients[cut]))
        signs[order] = np.cumprod(np.r_[1, np.where(factors[order] < 0, -1, 1)])[:-1]
        return order, signs, np.abs(factors[order]), links[order], loose[order]


def soft_threshold(effects: np.ndarray, lasso: float) -> np.ndarray:
    return effects - effects.clip(-lasso, lasso)


def differences(
    size: int,
    first: np.ndarray,
    second: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    exact: bool,
    on_markers: bool = False,
) -> Terms:
    """The sum of weight · |effect[second] - factor · effect[first]|."""
    count = len(first)
    return Terms(
        size,
        on_markers,
        grouped=False,
        offsets=2 * np.arange(count + 1),
        members=np.column_stack([first, second]).ravel().astype(np.int64),
        coefficients=np.column_stack([-factors, np.ones(count)]).ravel(),
        weights=weights.astype(float),
        dual_ids=np.arange(count),
        exact=exact,
    )


def groups(
    sets: Sequence[np.ndarray], weights: np.ndarray, exact: bool, on_markers: bool = False
) -> Terms:
    """The sum of weight · ‖effects[set]‖, over sets that cover the axis."""
    members = np.concatenate(sets).astype(np.int64)
    return Terms(
        int(members.max() + 1),
        on_markers,
        grouped=True,
        offsets=np.cumsum([0, *map(len, sets)]),
        members=members,
        coefficients=np.ones(len(members)),
        weights=weights.astype(float),
        dual_ids=np.arange(len(members)),
        exact=exact,
    )


@kernel
def _difference_slope(
    offsets: np.ndarray,
    members: np.ndarray,
    coefficients: np.ndarray,
    radii: np.ndarray,
    steps: np.ndarray,
    effects: np.ndarray,
    centre: np.ndarray,
    duals: np.ndarray,
    slope: np.ndarray,
) -> None:
    for term in range(len(radii)):
        start, last = offsets[term], offsets[term + 1] - 1
        first, second = members[start], members[last]
        # A difference keeps one member only when the other marker is screened out.
        left, right = coefficients[start], coefficients[last] if last > start else 0.0
        radius, step = radii[term], steps[term]
        for column in range(effects.shape[1]):
            difference = left * effects[first, column] + right * effects[second, column]
            duals[term, column] = min(
                max(centre[term, column] + step * difference, -radius), radius
            )
        for column in range(effects.shape[1]):
            slope[first, column] += left * duals[term, column]
        for column in range(effects.shape[1]):
            slope[second, column] += right * duals[term, column]


@kernel
def _group_slope(
    offsets: np.ndarray,
    members: np.ndarray,
    coefficients: np.ndarray,
    radii: np.ndarray,
    steps: np.ndarray,
    effects: np.ndarray,
    centre: np.ndarray,
    duals: np.ndarray,
    slope: np.ndarray,
) -> None:
    squares = np.empty(effects.shape[1])
    for term in range(len(radii)):
        radius, step = radii[term], steps[term]
        squares[:] = 0
        for entry in range(offsets[term], offsets[term + 1]):
            member = members[entry]
            for column in range(len(squares)):
                duals[entry, column] = centre[entry, column] + step * effects[member, column]
                squares[column] += duals[entry, column] ** 2
        for column in range(len(squares)):
            norm = np.sqrt(squares[column])
            squares[column] = radius / norm if norm > radius else 1.0
        for entry in range(offsets[term], offsets[term + 1]):
            member = members[entry]
            for column in range(len(squares)):
                duals[entry, column] *= squares[column]
                slope[member, column] += duals[entry, column]


@kernel
def _shrink_groups(
    offsets: np.ndarray, members: np.ndarray, radii: np.ndarray, effects: np.ndarray
) -> None:
    squares = np.empty(effects.shape[1])
    for term in range(len(radii)):
        radius = radii[term]
        squares[:] = 0
        for member in members[offsets[term] : offsets[term + 1]]:
            for column in range(len(squares)):
                squares[column] += effects[member, column] ** 2
        for column in range(len(squares)):
            norm = np.sqrt(squares[column])
            squares[column] = 1 - radius / norm if norm > radius else 0.0
        for member in members[offsets[term] : offsets[term + 1]]:
            for column in range(len(squares)):
                effects[member, column] *= squares[column]
