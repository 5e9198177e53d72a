"""How far reads misjudge the length of a long repeat, learned at each site from its own reads.

Base qualities miss these errors. In a run of 20 bases, Nanopore reads scatter by two or three and
fall short by as many, and HiFi reads are often off by one. So a read's error in length is taken to
follow a heavy-tailed law, whose spread and shift are weighed on a grid by the site's other reads.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.reads.snippets import OFFSET_SHIFT, window_width
from hapwec_cli.evidence.reads.templates import Span, Templates
from hapwec_cli.model.observations import ERROR_OF_QUALITY
from hapwec_cli.runtime.kernels import Row, helper, widen

NO_TEMPLATE = -1
_FLANK = 3  # bases in which an aligner may also put the repeat's gaps
_LARGEST_ERROR = 40
_STRAY = 1e-4  # the chance of each length for a read that is misaligned
_FREEDOM = 3  # degrees of Student's t
_RUN_DIVISOR = 6  # in real reads, a run of n bases has about n * n / 6 further chances to slip

# Spreads, in bases, rise by the root of two. A read's own gaps choose the middle one of a few.
_SPREADS = 2 ** (np.arange(-6, 7) / 2)
_UNIT_SPREAD = 6
_STEPS = np.arange(-3, 4)
_STEP_PRIORS = np.exp(-0.5 * (_STEPS / 2) ** 2)  # a factor of two is one standard deviation
# In spreads. Most reads that err lose bases.
_SHIFTS = np.array([-5, -3, -2, -1.25, -0.5, 0, 0.5])
_SHIFT_PRIORS = np.array([1, 1.5, 3, 7, 15, 20, 8])


def _error_chances() -> np.ndarray:
    """By spread, error plus _LARGEST_ERROR, and shift."""
    errors = np.arange(-_LARGEST_ERROR, _LARGEST_ERROR + 1)
    scores = errors[:, None] / _SPREADS[:, None, None] - _SHIFTS
    density = (1 + scores**2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2)
    return density / density.sum(1, keepdims=True) + _STRAY


_ERROR_CHANCES = _error_chances()


class Slippage(NamedTuple):
    """Work space for one site. The grid is indexed by step and shift."""

    weights: np.ndarray
    chances: np.ndarray  # of one read's length, by allele and over the grid
    fits: np.ndarray  # the same for any allele


def new_slippage(alleles: int) -> Slippage:
    grid = len(_STEPS), len(_SHIFTS)
    return Slippage(np.empty(grid), np.empty((alleles, *grid)), np.empty(grid))


@helper
def learn_slippage(
    seen: np.ndarray,
    pool: np.ndarray,
    site: Row,
    span: Span,
    templates: int,
    work: Templates,
    slippage: Slippage,
) -> None:
    """Weigh the grid by the lengths in all of a site's snippets."""
    weights = slippage.weights
    for step, shift in np.ndindex(weights.shape):
        weights[step, shift] = _STEP_PRIORS[step] * _SHIFT_PRIORS[shift]
    for observation in seen:
        snippet = pool[observation.snippet : observation.snippet + observation.length]
        if _weigh_length(snippet, observation, site, span, templates, NO_TEMPLATE, work, slippage):
            total = 0.0
            for step, shift in np.ndindex(weights.shape):
                weights[step, shift] *= slippage.fits[step, shift]
                total += weights[step, shift]
            for step, shift in np.ndindex(weights.shape):
                weights[step, shift] *= 1 / total


@helper
def length_likelihoods(
    snippet: np.ndarray,
    observation: Row,
    site: Row,
    span: Span,
    templates: int,
    best: int,
    work: Templates,
    slippage: Slippage,
    likelihoods: np.ndarray,
) -> bool:
    """Fill in each allele's likelihood by length alone, if the snippet spans the repeat.

    Templates that are as long as the `best` one differ from it in their bases, and are left out.
    """
    if not _weigh_length(snippet, observation, site, span, templates, best, work, slippage):
        return False
    for allele in range(len(likelihoods)):
        total = 0.0
        for step, shift in np.ndindex(slippage.weights.shape):
            by_others = slippage.weights[step, shift] / slippage.fits[step, shift]
            total += by_others * slippage.chances[allele, step, shift]
        likelihoods[allele] = total
    return True


@helper
def _weigh_length(
    snippet: np.ndarray,
    observation: Row,
    site: Row,
    span: Span,
    templates: int,
    best: int,
    work: Templates,
    slippage: Slippage,
) -> bool:
    """Fill `chances` and `fits` for one snippet, if it spans the repeat."""
    start, end = max(span.start - _FLANK, 0), min(span.end + _FLANK, window_width(site) - 1)
    if not len(snippet) or snippet[0] >> OFFSET_SHIFT > start or snippet[-1] >> OFFSET_SHIFT < end:
        return False
    length = 0
    for packed in snippet:
        length += start <= packed >> OFFSET_SHIFT < end
    middle = _expected_spread(observation, span.end - span.start)
    chances, fits = slippage.chances, slippage.fits
    for step, shift in np.ndindex(fits.shape):
        fits[step, shift] = 0.0
    for allele in range(site.allele_count):
        error = _LARGEST_ERROR
        for template in range(allele, templates, widen(site.allele_count)):
            expected = work.columns[template, end] - work.columns[template, start]
            own_error = length - expected
            as_long = best not in (NO_TEMPLATE, template) and (
                expected == work.columns[best, end] - work.columns[best, start]
            )
            if work.usable[template] and not as_long and abs(own_error) < abs(error):
                error = own_error
        for step, shift in np.ndindex(fits.shape):
            chance = _ERROR_CHANCES[middle + _STEPS[step], error + _LARGEST_ERROR, shift]
            chances[allele, step, shift] = chance
            fits[step, shift] += site.copies[allele] * chance
    return True


@helper
def _expected_spread(observation: Row, repeat: int) -> int:
    """A number in _SPREADS. Gaps are as common as elsewhere in the read, and more so in a run."""
    gap_rate = (
        ERROR_OF_QUALITY[observation.insertion_quality]
        + ERROR_OF_QUALITY[observation.deletion_quality]
    )
    variance = gap_rate * (2 * _FLANK + repeat + repeat**2 / _RUN_DIVISOR)
    spread = _UNIT_SPREAD + round(math.log2(variance))
    return min(max(spread, -_STEPS[0]), len(_SPREADS) - 1 - _STEPS[-1])
