"""The chance that a read names the wrong allele, before anything is learned from other reads.

The solvers, `haplotag` and `inspect` all start from this one model.
"""

from typing import Any

import numpy as np

from hapwec_cli.runtime.kernels import formula

_WORST_ERROR = 0.49  # just short of a toss-up, so that a rate learned from it can still move
_CHANCE_OF_PHRED = 10.0 ** (np.arange(256) / -10)
_CHANCE_OF_PHRED_ODDS = _CHANCE_OF_PHRED / (1 + _CHANCE_OF_PHRED)

# By context. No base quality shows the errors of PCR or of placing a gap, which slippage makes more
# common in a repeat. In a long one, the calls' own qualities already allow for the rest of it.
_HIDDEN_ERROR = np.array([0.001, 0.003, 0.01, 0.01])
# By context, as a multiple of the read's own rate of gaps, most of which lie in repeats.
_ERROR_PER_GAP = np.array([0.1, 0.5, 1.5, 1.5])


@formula
def call_error(quality: Any, context: Any, gap_quality: Any, mapping_quality: Any) -> Any:
    """From the fields of an entry and the context of its column, or from arrays of them."""
    misread = stated_error(quality) + _HIDDEN_ERROR[context]
    slipped = _ERROR_PER_GAP[context] * _CHANCE_OF_PHRED[gap_quality]
    mismapped = _CHANCE_OF_PHRED[mapping_quality] / 2  # a stray read is still right half the time
    return np.minimum(misread + slipped + mismapped, _WORST_ERROR)


@formula
def stated_error(quality: Any) -> Any:
    """The chance that an entry's quality itself states: all there is to a row that is no read."""
    return _CHANCE_OF_PHRED_ODDS[quality]


@formula
def either_fails(one: Any, other: Any) -> Any:
    """The chance of a wrong result from two steps. Between two alleles, two wrongs cancel."""
    return one + other - 2 * one * other
