"""What a call may really be. Each state says how a molecule's haplotype shows in its allele."""

import numpy as np

# On haplotype h = ±1, the true allele has the bias mean + slope * h, times the site's sign.
# Columns: mean, slope, and the prior weight in each context from substitution to long repeat.
_HETEROZYGOUS = [
    (0.0, 1.0, 940, 850, 750, 550),
    (-0.3, 0.7, 4, 30, 40, 50),  # one allele is often misread as the other
    (0.3, 0.7, 2, 15, 30, 50),
    (0.0, 0.65, 2, 15, 30, 50),
]
_HOMOZYGOUS = [(-1.0, 0.0, 20, 30, 30, 50), (1.0, 0.0, 10, 15, 20, 40)]
_NOISE = [  # both alleles are seen, on either haplotype
    (-0.8, 0.0, 6, 12, 20, 35),
    (-0.55, 0.0, 5, 10, 20, 35),
    (-0.25, 0.0, 3, 6, 15, 35),
    (0.05, 0.0, 3, 6, 15, 35),
    (0.45, 0.0, 2, 5, 15, 35),
    (0.8, 0.0, 3, 6, 15, 35),
]
_EITHER_WAY = np.array(_HETEROZYGOUS) * [1, 1, 0.5, 0.5, 0.5, 0.5]
_TABLE = np.vstack([_EITHER_WAY, _EITHER_WAY * [1, -1, 1, 1, 1, 1], _HOMOZYGOUS, _NOISE])
STATES = len(_TABLE)
MEANS, SLOPES = _TABLE[:, 0].copy(), _TABLE[:, 1].copy()
PRIORS = (_TABLE[:, 2:] / _TABLE[:, 2:].sum(0)).T.copy()  # by context

# The columns of a site's verdict: how much of the posterior lies with each kind of state.
AS_PHASED, REVERSED, HOMOZYGOUS, NOISE = range(4)
KINDS = np.repeat(range(4), [len(_HETEROZYGOUS)] * 2 + [len(_HOMOZYGOUS), len(_NOISE)])
MIRROR = np.r_[
    np.roll(np.arange(2 * len(_HETEROZYGOUS)), len(_HETEROZYGOUS)), 2 * len(_HETEROZYGOUS) : STATES
]
