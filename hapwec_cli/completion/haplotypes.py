"""Algorithm 1 on one small window of heterozygous columns, compiled for use inside kernels."""

import math

import numpy as np
from numpy.typing import NDArray

from hapwec_cli.completion.steps import (
    Factors,
    Floats,
    Problem,
    blank_factors,
    correct,
    extrapolate,
    recentre,
    shrink_truncated,
    zeros,
)
from hapwec_cli.completion.weights import MOST_NOISE_SHARE, NOISE_BY_QUALITY
from hapwec_cli.runtime.kernels import helper, kernel

_RANK = 2
_NUMBERS_PER_ENTRY = 5
_THRESHOLD_SHARE = 0.1  # of the start's singular value; much more and the start is forgotten
_SETTLED_STEPS = 4  # stop once no sign has changed for this long
_MOST_STEPS = 12
_STAGE_STEPS = 4
_PROJECTION_TOLERANCE = 0.1  # before a last Newton step, which about squares it


@kernel
def orient_columns(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    alleles: NDArray[np.int8],
    qualities: NDArray[np.uint8],
    weight_of_quality: Floats,
    column_count: int,
    contrast: Floats,
) -> None:
    """Write h1 − h2, unrounded, to `contrast[:column_count]` for a connected CSR window.

    Row r holds the entries `row_starts[r]:row_starts[r + 1]`; alleles are ±1.
    Where the reads tie, the contrast is arbitrary and may be 0.
    """
    row_count = len(row_starts) - 1
    first = row_starts[0]
    size = row_starts[row_count] - first
    indices = np.empty((2, size), np.uint32)
    numbers = zeros(int(_NUMBERS_PER_ENTRY), size)  # a bare constant compiles a further copy
    values, squared_weights = numbers[0], numbers[1]
    centre, fitted, correction = numbers[2], numbers[3], numbers[4]
    noise = total = 0.0
    for row in range(row_count):
        for source in range(row_starts[row], row_starts[row + 1]):
            entry = source - first
            weight = weight_of_quality[qualities[source]]
            indices[0, entry] = row
            indices[1, entry] = columns[source]
            values[entry] = alleles[source]
            squared_weights[entry] = weight * weight
            noise += NOISE_BY_QUALITY[qualities[source]] * weight * weight
            total += weight * weight
    if noise > MOST_NOISE_SHARE * total:
        noise = MOST_NOISE_SHARE * total
    problem = Problem(indices[0], indices[1], values, squared_weights, math.sqrt(noise))

    rank = int(_RANK)  # likewise
    factors = blank_factors(rank, row_count, column_count)
    previous = blank_factors(rank, row_count, column_count)
    point = blank_factors(2 * rank, row_count, column_count)
    _guess_signs(problem, zeros(column_count + 1, column_count), contrast)
    _start_from(problem, contrast, factors)

    threshold = _THRESHOLD_SHARE * factors.singular[0]
    multiplier = 0.0
    age = settled = 0
    for step in range(1, _MOST_STEPS + 1):
        momentum = extrapolate(factors, previous, age, point)
        multiplier = correct(
            problem,
            factors,
            momentum,
            centre,
            fitted,
            correction,
            multiplier,
            _PROJECTION_TOLERANCE,
        )
        shrink_truncated(problem, point, correction, threshold, factors)
        age += 1
        if step % _STAGE_STEPS == 0:
            age = recentre(correction, 1.0, centre, age)
        settled = 0 if _extract_contrast(factors, contrast) else settled + 1
        if settled == _SETTLED_STEPS:
            break


@helper
def _guess_signs(problem: Problem, links: Floats, signs: Floats) -> None:
    """Place columns one by one, always the one that those already placed vote on most firmly.

    The problem is convex, so the start cannot change its optimum; but from a blind start
    a chain of short reads takes hundreds of steps. `links` is zeroed, (columns + 1, columns).
    """
    rows, columns, values, squared_weights, _ = problem
    for entry in range(len(values)):
        for other in range(entry + 1, len(values)):
            if rows[other] != rows[entry]:
                break
            one, two = squared_weights[entry], squared_weights[other]
            weaker = one if one < two else two
            links[columns[entry], columns[other]] += weaker * values[entry] * values[other]
    count = links.shape[1]  # also the row of `links` that gathers the votes
    for column in range(count):
        signs[column] = 0.0
    for _ in range(count):
        chosen, firmest = 0, -1.0
        for column in range(count):
            firmness = links[count, column] * links[count, column]
            if signs[column] == 0.0 and firmness > firmest:
                chosen, firmest = column, firmness
        signs[chosen] = -1.0 if links[count, chosen] < 0.0 else 1.0
        for column in range(count):
            links[count, column] += signs[chosen] * (links[chosen, column] + links[column, chosen])


@helper
def _start_from(problem: Problem, signs: Floats, factors: Factors) -> None:
    """Set zeroed `factors` to the ±1 matrix that gives each row its nearer haplotype."""
    rows, columns, values, squared_weights, _ = problem
    left, singular, right = factors
    row_count, column_count = left.shape[1], right.shape[1]
    for entry in range(len(values)):
        left[0, rows[entry]] += squared_weights[entry] * values[entry] * signs[columns[entry]]
    for row in range(row_count):
        left[0, row] = (-1.0 if left[0, row] < 0.0 else 1.0) / math.sqrt(row_count)
    for column in range(column_count):
        right[0, column] = signs[column] / math.sqrt(column_count)
        # The likeliest mistake is a switch, so the second vector starts as a soft one.
        right[1, column] = right[0, column] * ((2 * column + 1) / column_count - 1.0)
    singular[0] = math.sqrt(row_count * column_count)


@helper
def _extract_contrast(factors: Factors, contrast: Floats) -> bool:
    """Write h1 − h2 from the rank-two matrix, and say whether any sign changed.

    With every column heterozygous h2 = −h1, so each row, turned to the side of h1, estimates it.
    Their mean holds even when all the window's reads come from one haplotype.
    """
    left, singular, right = factors
    major = minor = 0.0
    for row in range(left.shape[1]):
        side = -1.0 if left[0, row] < 0.0 else 1.0
        major += side * left[0, row]
        minor += side * left[1, row]
    if singular[0] > 0.0:  # else all was shrunk away, and the leading direction is what is left
        major *= singular[0]
    minor *= singular[1]
    changed = False
    for column in range(right.shape[1]):
        value = 2.0 * (major * right[0, column] + minor * right[1, column]) / left.shape[1]
        if value * contrast[column] < 0.0:
            changed = True
        contrast[column] = value
    return changed
