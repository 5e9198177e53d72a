"""The smoothing proximal gradient method, on a working set of markers.

Smoothing alone leaves a bias that only a tiny step could remove. So the smoothing is centred on
the duals found so far and re-centred as they improve, which removes the bias at a fixed step.
"""

import numpy as np

from hapwec_cli.association.fit.loss import MOST_REWEIGHINGS, Loss
from hapwec_cli.association.fit.penalty import Penalty, extrapolate

FIRST_MARKERS = 100  # the working set grows by this many, or doubles
MOST_STEPS = 20_000
ROUGH = 1e-2  # the tolerance at which the working set is found
FINEST = 1e-7  # what products in float32 can resolve
FIRST_SHARPNESS = 4.0  # the curvature of a smoothed penalty; a marker's own is one
MOST_SHARPNESS = 1000.0
RECENTRE = 0.3  # once the gradient is this small beside the duals' drift from their centre
SLOW = 0.7  # sharpen if re-centring leaves this share of the bias
# Where the optimum has zeros, smoothing leaves effects of a few tolerances. They are set to zero,
# with a wide margin once the tolerance is fine.
LEFTOVER, NEGLIGIBLE = 3.0, 3e-4


class Solver:
    """Holds one solution, which is the warm start of the next."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.markers = np.zeros(0, dtype=np.int64)  # the working set, sorted
        self.effects = np.zeros((len(loss.traits), 0))  # traits by working set
        self.residuals = loss.traits.copy()
        self.converged = True
        self._pull = loss.pull(self.residuals)
        self._duals: list[tuple[np.ndarray, np.ndarray]] = []  # which ones, and their values
        self._curvature = 1.0

    def solve(self, penalty: Penalty, tolerance: float) -> None:
        """Minimise until the optimality conditions hold to `tolerance` times the penalty's size."""
        self._solve_squares(penalty, tolerance)
        for _ in range(MOST_REWEIGHINGS if self.loss.design.binary.any() else 0):
            if self.loss.slack(self.residuals) <= max(tolerance * penalty.size, FINEST):
                return
            self.loss = self.loss.reweighed(self.residuals)
            explained = self.loss.adjust(self.effects @ self.loss.columns(self.markers))
            self.residuals = self.loss.traits - explained
            self._pull = self.loss.pull(self.residuals)
            self._solve_squares(penalty, tolerance)

    def _solve_squares(self, penalty: Penalty, tolerance: float) -> None:
        if tolerance < ROUGH and penalty.smoothed:
            self._solve_squares(penalty, ROUGH)
        tolerance = max(tolerance * penalty.size, FINEST)
        kept = self.markers[self.effects.any(axis=0)]
        entering = self._entering(penalty, kept, tolerance)
        if len(kept) + len(entering) == 0:
            return
        while True:
            # While markers wait to enter, an accurate solution would be wasted.
            waiting = len(entering) == max(FIRST_MARKERS, len(kept))
            self._descend(penalty, np.union1d(kept, entering), tolerance * (10 if waiting else 1))
            self._pull = self.loss.pull(self.residuals)
            kept = self.markers
            entering = self._entering(penalty, kept, tolerance)
            if len(entering) == 0 and not waiting:
                return

    def _entering(self, penalty: Penalty, kept: np.ndarray, tolerance: float) -> np.ndarray:
        """Screen the markers outside `kept`: those that may not be zero, the clearest first."""
        pull = self._pull.copy()
        # An effect far larger than any pull ties up the terms that it is part of.
        pull[:, self.markers] += self.effects * (penalty.size / tolerance)
        excess = penalty.excess(pull, tolerance)
        excess[kept] = 0
        suspects = np.flatnonzero(excess > tolerance)
        return suspects[np.argsort(-excess[suspects])[: max(FIRST_MARKERS, len(kept))]]

    def _descend(self, penalty: Penalty, markers: np.ndarray, tolerance: float) -> None:
        """Accelerated proximal gradient with restarts, and a step that follows the curvature."""
        loss, columns = self.loss, self.loss.columns(markers)
        penalty = penalty.among(markers)
        effects = _carry(self.effects, self.markers, markers, axis=1)
        centres = self._carry_duals(penalty, markers)
        duals = [centre.copy() for centre in centres]
        shares = (loss.weights / loss.samples).astype(np.float32)

        def explained(effects: np.ndarray) -> np.ndarray:
            return loss.adjust(effects.astype(np.float32) @ columns)

        residuals = self.residuals
        point, point_residuals = effects.copy(), residuals.copy()
        sharpness, run, drift, bias = FIRST_SHARPNESS, 0, np.inf, np.inf
        self.converged = False
        for _ in range(MOST_STEPS):
            slope = -((point_residuals.astype(np.float32) * shares) @ columns.T).astype(float)
            for (terms, strength), centre, dual in zip(
                penalty.smoothed, centres, duals, strict=True
            ):
                terms.add_slope(slope, point, strength, sharpness, centre, dual)
            while True:
                step = 1 / (self._curvature + sharpness * len(centres))
                moved = penalty.shrink(point - step * slope, step)
                move = moved - point
                change = explained(move)
                bend, length = np.vdot(change * shares, change), np.vdot(move, move)
                if not bend > self._curvature * length:
                    break
                self._curvature = max(bend / length, 1.5 * self._curvature)
            self._curvature = max(0.97 * self._curvature, 1.0)
            run = 0 if np.vdot(move, moved) < np.vdot(move, effects) else run + 1
            momentum = run / (run + 3)
            effects, point = moved, extrapolate(moved, effects, momentum)
            point_residuals -= change
            residuals, point_residuals = (
                point_residuals,
                extrapolate(point_residuals, residuals, momentum),
            )
            error = np.abs(move).max() / step
            if error <= max(tolerance, RECENTRE * drift):
                drift = max(
                    (
                        np.abs(dual - centre).max()
                        for dual, centre in zip(duals, centres, strict=True)
                    ),
                    default=0,
                )
                if max(error, drift / sharpness) <= tolerance:
                    self.converged = True
                    break
                if error <= RECENTRE * drift:
                    centres, duals = duals, centres
                    bias, before = drift / sharpness, bias
                    if bias > SLOW * before:
                        sharpness = min(1.5 * sharpness, MOST_SHARPNESS)
                    if bias > before:  # momentum can make re-centring unstable
                        run = 0
        if centres:
            effects[np.abs(effects) < max(LEFTOVER * tolerance, NEGLIGIBLE * penalty.size)] = 0
        self.markers, self.effects = markers, effects
        self.residuals = loss.traits - explained(effects)
        self._duals = [
            (terms.dual_ids if terms.on_markers else markers, centre / strength)
            for (terms, strength), centre in zip(penalty.smoothed, duals, strict=True)
        ]

    def _carry_duals(self, penalty: Penalty, markers: np.ndarray) -> list[np.ndarray]:
        if not self._duals:
            return [t.zero_duals(len(self.effects), len(markers)) for t, _ in penalty.smoothed]
        return [
            strength * _carry(duals, ids, terms.dual_ids, axis=0)
            if terms.on_markers
            else strength * _carry(duals, ids, markers, axis=1)
            for (terms, strength), (ids, duals) in zip(penalty.smoothed, self._duals, strict=True)
        ]


def _carry(values: np.ndarray, old: np.ndarray, new: np.ndarray, axis: int) -> np.ndarray:
    """Lay out for the sorted labels `new` what was laid out for `old`, with zeros for the rest."""
    carried = np.zeros((*values.shape[:axis], len(new), *values.shape[axis + 1 :]))
    _, sources, targets = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    carried.swapaxes(0, axis)[targets] = values.swapaxes(0, axis)[sources]
    return carried
