"""What a call may really be, and how deep its two haplotypes may be against each other.

On haplotype h = ±1, the allele that a state shows has the lean `mean + slope * h`. A share is the
lean of a random molecule towards the first haplotype: 0 if the two are equally deep.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import CONTEXTS

# The columns of a site's verdict: how much of the posterior lies with each kind of state.
HIGHER_FIRST, LOWER_FIRST, HOMOZYGOUS, NOISE = range(4)
KIND_COUNT = 4

# Minor fractions of 35%, 20%, 10% and 3.5%. Noise and uneven shares use one grid, so that reads
# which cover a site alone cannot tell them apart by the accident of a better fit.
_UNEVEN = np.array([0.3, 0.6, 0.8, 0.93])
_ONE_SEQUENCE = 0.98  # a lone sequence, but for a stray read in a hundred

# How often the higher allele shows on the haplotype that carries it, and on the other one.
_CLEAN = [(1.0, 0.0)]
_MISREAD = [(0.7, 0.0), (1.0, 0.3), (0.83, 0.17), (1.0, 0.65)]
_SOMATIC = [(0.5, 0.0), (0.33, 0.0), (0.2, 0.0), (0.1, 0.0), (0.04, 0.0)]
_CARRIER, _OTHER = np.array(_CLEAN + _MISREAD + _SOMATIC).T
_UNLINKED_MEANS = np.r_[-1, 1, 0, _UNEVEN, -_UNEVEN]  # homozygous twice, then noise

MEANS = np.r_[np.tile(_CARRIER + _OTHER - 1, 2), _UNLINKED_MEANS]
SLOPES = np.r_[_CARRIER - _OTHER, _OTHER - _CARRIER, np.zeros(len(_UNLINKED_MEANS))]
STATES = len(MEANS)
_IS_SOMATIC = np.zeros(STATES, bool)
_IS_SOMATIC[: 2 * len(_CARRIER)] = np.tile(np.arange(len(_CARRIER)) >= len(_CLEAN + _MISREAD), 2)
# Somatic calls belong to subclones, which may well share a haplotype and no read. So a read that
# lacks such a call says nothing of its haplotype, whatever the odds of each call alone.
LOWER_ALLELE_SLOPES = np.abs(SLOPES) * ~_IS_SOMATIC
KINDS = np.select(
    [SLOPES > 0, SLOPES < 0, np.abs(MEANS) == 1], [HIGHER_FIRST, LOWER_FIRST, HOMOZYGOUS], NOISE
)
MIRRORED_STATE = np.r_[
    np.roll(np.arange(2 * len(_CARRIER)), len(_CARRIER)), 2 * len(_CARRIER) : STATES
]

# The last two shares stand for reads of just one sequence: a lost or silent haplotype, or a run of
# false calls. Nothing there shows that a call is heterozygous, so they admit no state that is.
SHARES = np.r_[0, np.outer([*_UNEVEN, _ONE_SEQUENCE], [1, -1]).ravel()]
FIRST_LONE_SHARE = len(SHARES) - 2
MIRRORED_SHARE = np.argmax(SHARES[:, None] == -SHARES, 1)

# Rows of the priors, after those of the contexts.
SUBCLONAL, LONE_SEQUENCE = CONTEXTS, CONTEXTS + 1


class SitePriors(NamedTuple):
    states: np.ndarray  # (CONTEXTS + 2, STATES)
    shares: np.ndarray


def _state_priors(homozygous: float, noise: float, misread: float) -> np.ndarray:
    somatic = 0.002  # rare outside tumours, where learning raises it
    clean = 1 - homozygous - noise - misread - somatic
    one_way = np.r_[clean, _spread(misread, len(_MISREAD)), _spread(somatic, len(_SOMATIC))] / 2
    unlinked = np.r_[_spread(homozygous, 2), _spread(noise, len(_UNLINKED_MEANS) - 2)]
    return np.r_[one_way, one_way, unlinked]


def _spread(chance: float, count: int) -> np.ndarray:
    return np.full(count, chance / count)


# Where learning starts. Callers and reads both fail more often in repeats.
_AT_SUBSTITUTIONS = _state_priors(homozygous=0.03, noise=0.02, misread=0.01)
_AT_INDELS = _state_priors(homozygous=0.045, noise=0.045, misread=0.06)
_AT_REPEATS = _state_priors(homozygous=0.05, noise=0.1, misread=0.1)
_STATE_PRIORS = np.array(
    [
        _AT_SUBSTITUTIONS,
        _AT_INDELS,
        _AT_REPEATS,
        _AT_REPEATS,
        (np.abs(SLOPES) == 1) / 2,
        (KINDS == HOMOZYGOUS) / 2,
    ]
)
# One site in 50 is uneven. A dozen reads that all show one sequence then outweigh chance.
_SHARE_PRIORS = np.r_[0.98, _spread(0.016, 2 * len(_UNEVEN)), _spread(0.004, 2)]
FIRST_PRIORS = SitePriors(_STATE_PRIORS, _SHARE_PRIORS)
