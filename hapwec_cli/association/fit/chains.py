"""The exact proximal step of L1 plus differences along chains, by dynamic programming.

Going down a chain, the least cost of everything so far is a convex function of the current
effect. Its derivative is a rising polyline, kept as knots, which is vertical at a jump.
"""

import numpy as np

from hapwec_cli.runtime.kernels import helper, kernel


@kernel
def shrink_chains(
    order: np.ndarray, factors: np.ndarray, links: np.ndarray, lassos: np.ndarray, rows: np.ndarray
) -> None:
    """Replace each row z, taken in `order`, by the b that minimises

        sum of (b[i] - z[i])² / 2 + lassos[i] |b[i]| + links[i] |b[i + 1] - factors[i] b[i]|.

    No factor is negative, and a link and factor of zero end a chain.
    """
    size = len(order)
    lows, highs = np.empty(size), np.empty(size)
    breaks, slopes = np.empty(4 * size + 4), np.empty(4 * size + 4)
    knots, values = np.empty(4 * size + 4), np.empty(4 * size + 4)
    for row in range(len(rows)):
        count = 2
        breaks[0] = breaks[1] = slopes[0] = slopes[1] = 0.0
        for at in range(size):
            count = _add_own_cost(
                breaks, slopes, count, rows[row, order[at]], lassos[at], knots, values
            )
            # Between low and high, the effect follows the next one at no cost from their link.
            factor, reach = factors[at], factors[at] * links[at]
            start, stop = 0, count
            while start < count and values[start] <= -reach:
                start += 1
            while stop > 0 and values[stop - 1] >= reach:
                stop -= 1
            lows[at] = _crossing(knots, values, count, start, -reach)
            highs[at] = _crossing(knots, values, count, stop, reach)
            breaks[0], slopes[0] = factor * lows[at], -links[at]
            count = 1
            for knot in range(start, stop):
                breaks[count], slopes[count] = factor * knots[knot], values[knot] / factor
                count += 1
            breaks[count], slopes[count] = factor * highs[at], links[at]
            count += 1
        effect = 0.0
        for at in range(size - 1, -1, -1):
            effect = (
                min(max(effect / factors[at], lows[at]), highs[at]) if factors[at] else lows[at]
            )
            rows[row, order[at]] = effect


@helper
def _add_own_cost(
    breaks: np.ndarray,
    slopes: np.ndarray,
    count: int,
    target: float,
    lasso: float,
    knots: np.ndarray,
    values: np.ndarray,
) -> int:
    """Add b - target + lasso · sign(b) to a polyline that has a knot at zero or is flat there."""
    source = 0
    while source < count and breaks[source] < 0:
        knots[source] = breaks[source]
        values[source] = slopes[source] + breaks[source] - target - lasso
        source += 1
    written = source + 2
    knots[source] = knots[source + 1] = 0.0
    values[source] = slopes[min(source, count - 1)] - target - lasso
    while source < count and breaks[source] == 0:
        source += 1
    values[written - 1] = slopes[max(source - 1, 0)] - target + lasso
    for rest in range(source, count):
        knots[written] = breaks[rest]
        values[written] = slopes[rest] + breaks[rest] - target + lasso
        written += 1
    return written


@helper
def _crossing(knots: np.ndarray, values: np.ndarray, count: int, after: int, level: float) -> float:
    """Where the polyline reaches `level`, just before knot `after`. Its ends have slope one."""
    if after == 0 or after == count:
        end = max(after - 1, 0)
        return knots[end] + level - values[end]
    share = (level - values[after - 1]) / (values[after] - values[after - 1])
    return knots[after - 1] + share * (knots[after] - knots[after - 1])
