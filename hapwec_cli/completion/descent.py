"""The one driver of NuWeC: it takes the `steps`, and steers their momentum and their stages.

`nuwec` and `hapwec` run it on a whole matrix, and `assemble` on each window of its reads.
They differ only in the start, the rank that they leave room for, and the tolerance.
"""

import math

import numpy as np

from hapwec_cli.completion.steps import (
    GENERATIONS,
    Floats,
    Iterate,
    Problem,
    correct,
    dot,
    extrapolate,
    shrink_truncated,
)
from hapwec_cli.runtime.kernels import Row, formula, helper, widen

STEPS_BETWEEN_CHECKS = 4
_THRESHOLD_SHARE = 0.06  # the first τ, as a share of the Frobenius norm that L is likely to reach
_NESTEROV_DELAY = 3  # β = k/(k + 3) after k steps
_LONGEST_STAGE = 32  # in steps
_CARRIED_AGE = 5  # a new centre moves the minimum, so a stage inherits only this much momentum
_BALANCE = 2.0  # the lead of L over the centre that took the fewest steps on test problems
_BALANCING_HALF_LIFE = 100  # in stages; the threshold must settle for the stages to converge
_ROUNDING = 1e-7  # of ‖L‖∗: a shorter distance is lost in the inner products that measure it

# How far a solve has come. The driver takes one record of this, and keeps it up to date.
PROGRESS = np.dtype(
    (
        np.record,
        [
            ("threshold", np.float64),  # τ
            ("multiplier", np.float64),  # the last projection's λ
            ("age", np.int64),  # steps since the momentum was restarted
            ("steps", np.int64),
            ("checked_at", np.int64),
            ("stage_began_at", np.int64),
            ("stages", np.int64),
        ],
    )
)


@formula
def blank_iterate(rank: int, rows: int, columns: int, entries: int) -> Iterate:
    """L = 0, with room for `rank` components. The caller sets their right vectors, or a start."""
    components = GENERATIONS * rank
    sizes, on_entries = np.zeros((widen(2), components)), np.zeros((widen(3), entries))
    left, right = np.zeros((components, rows)), np.zeros((components, columns))
    return Iterate(left, right, sizes[0], sizes[1], on_entries[0], on_entries[1], on_entries[2])


@formula
def first_threshold(mean_square: float, rows: int, columns: int) -> float:
    """τ for a matrix whose observed values have this mean square."""
    return _THRESHOLD_SHARE * math.sqrt(mean_square * rows * columns)


@helper
def descend(
    problem: Problem,
    iterate: Iterate,
    progress: Row,
    tolerance: float,
    most_steps: int,
    shrinks: bool,
) -> None:
    """Step until the conditions of the optimum hold to within `tolerance` times the threshold.

    Unless it `shrinks`, a step stops short of its last part, which the caller then does exactly.
    """
    for _ in range(most_steps):
        due = progress.steps - progress.checked_at >= STEPS_BETWEEN_CHECKS
        if due and _steer(iterate, progress) <= tolerance:
            return
        momentum = progress.age / (progress.age + _NESTEROV_DELAY)
        extrapolate(iterate, momentum)
        progress.multiplier = correct(problem, iterate, momentum, progress.multiplier, tolerance)
        if shrinks:
            shrink_truncated(problem, iterate, progress.threshold)
        progress.age += 1
        progress.steps += 1


@helper
def _steer(iterate: Iterate, progress: Row) -> float:
    """Restart momentum that points uphill, and end a stage that is solved well enough.

    That is when the step from V is shorter than the centre's next move, which would undo any
    further accuracy. Both are 0 at the optimum and only there; returns their sum over τ.
    """
    step, pace, overlap = _last_moves(iterate.left, iterate.right, iterate.singular, iterate.point)
    nuclear_norm = squared_move = 0.0
    for component in range(len(iterate.singular) // GENERATIONS):
        nuclear_norm += iterate.singular[component]
    for entry in range(len(iterate.centre)):
        difference = iterate.correction[entry] - iterate.centre[entry]
        squared_move += difference * difference
    centre_move = math.sqrt(squared_move)
    residual = (step + centre_move) / progress.threshold
    rounding = _ROUNDING * nuclear_norm

    progress.checked_at = progress.steps
    if overlap < -rounding * rounding:
        progress.age = 0
    if step > centre_move + rounding and progress.steps - progress.stage_began_at < _LONGEST_STAGE:
        return residual

    scale = 1.0
    if pace >= rounding:
        rows, columns = iterate.left.shape[1], iterate.right.shape[1]
        # In the duality gap the pace of L counts against τ, and the centre's move against ‖L‖∗.
        # Going halfway to those units keeps τ from sinking when the rows differ widely in size.
        units = nuclear_norm / progress.threshold / math.sqrt(rows if rows < columns else columns)
        scale = _balancing_scale(pace * math.sqrt(units), centre_move, progress.stages)
    for entry in range(len(iterate.centre)):
        iterate.centre[entry] = scale * iterate.correction[entry]
    progress.threshold *= scale
    if progress.age > _CARRIED_AGE:
        progress.age = _CARRIED_AGE
    progress.stage_began_at = progress.steps
    progress.stages += 1
    return residual


@helper
def _last_moves(
    left: Floats, right: Floats, singular: Floats, point: Floats
) -> tuple[float, float, float]:
    """The lengths of L − V and of L − the L before, and their inner product."""
    rank = len(singular) // GENERATIONS
    squared_step = squared_pace = overlap = 0.0
    for one in range(len(singular)):
        one_step, one_pace = _sizes_in_moves(singular, point, rank, one)
        for other in range(one + 1):
            other_step, other_pace = _sizes_in_moves(singular, point, rank, other)
            if singular[one] > 0.0 and singular[other] > 0.0:
                product = dot(left, one, left, other) * dot(right, one, right, other)
                product *= 1.0 if other == one else 2.0  # for the pair the other way round
                squared_step += product * one_step * other_step
                squared_pace += product * one_pace * other_pace
                overlap += product * (one_step * other_pace + other_step * one_pace) / 2.0
    return math.sqrt(abs(squared_step)), math.sqrt(abs(squared_pace)), overlap


@helper
def _sizes_in_moves(
    singular: Floats, point: Floats, rank: int, component: int
) -> tuple[float, float]:
    """A component's size in L − V, and in L − the L before."""
    if component < rank:
        return singular[component], singular[component]
    return -point[component], -singular[component] if component < 2 * rank else 0.0


@helper
def _balancing_scale(pace: float, centre_move: float, stages: int) -> float:
    """A larger threshold speeds L and slows the centre, so scale it to keep them in step."""
    ratio = math.sqrt(pace / centre_move / _BALANCE) if centre_move > 0.0 else 2.0
    bounded = 0.5 if ratio < 0.5 else ratio if ratio < 2.0 else 2.0
    return bounded ** (0.5 ** (stages / _BALANCING_HALF_LIFE))
