"""The odds against trading two haplotypes from some point on, given the rows that cross it."""

import math

import numpy as np

from hapwec_cli.runtime.kernels import helper

FLUSH_EVERY = 16  # factors that a product can take without leaving the range of a float


@helper
def weigh_swaps(
    before: np.ndarray,
    after: np.ndarray,
    rows: np.ndarray,
    count: int,
    products: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Set `odds[one, other]`, in nats, for each pair with one < other.

    The first `count` of `rows` index `before` and `after`, which say how well each haplotype fits
    the row on either side. Its likelihood is Σ before·after, and a trade changes two of the terms.
    """
    ploidy = len(odds)
    for one in range(ploidy):
        for other in range(one + 1, ploidy):
            odds[one, other] = 0.0
            products[one, other] = 1.0
    for number in range(count):
        row = rows[number]
        likelihood = 0.0
        for haplotype in range(ploidy):
            likelihood += before[row, haplotype] * after[row, haplotype]
        scale = 1.0 / likelihood
        for one in range(ploidy):
            for other in range(one + 1, ploidy):
                loss = (before[row, one] - before[row, other]) * (
                    after[row, one] - after[row, other]
                )
                products[one, other] *= 1.0 - loss * scale
        if number % FLUSH_EVERY == FLUSH_EVERY - 1 or number == count - 1:
            for one in range(ploidy):
                for other in range(one + 1, ploidy):
                    odds[one, other] -= math.log(products[one, other])
                    products[one, other] = 1.0
