"""What a call may really be. Each state says how a molecule's haplotype shows in its allele."""

import numpy as np

# On haplotype h = ±1, the true allele has the bias mean + slope * h, times the site's sign.
# Columns: mean, slope, prior for a substitution, prior for an indel.
_HETEROZYGOUS = [
    (0.0, 1.0, 0.94, 0.80),
    (-0.3, 0.7, 0.004, 0.04),  # one allele is often misread as the other
    (0.3, 0.7, 0.002, 0.02),
    (0.0, 0.65, 0.002, 0.02),
]
_HOMOZYGOUS = [(-1.0, 0.0, 0.02, 0.03), (1.0, 0.0, 0.01, 0.02)]
_NOISE = [  # both alleles are seen, on either haplotype
    (-0.8, 0.0, 0.006, 0.02),
    (-0.55, 0.0, 0.005, 0.015),
    (-0.25, 0.0, 0.003, 0.01),
    (0.05, 0.0, 0.003, 0.01),
    (0.45, 0.0, 0.002, 0.005),
    (0.8, 0.0, 0.003, 0.01),
]
_TABLE = np.array(
    [(mean, sign * slope, a / 2, b / 2) for sign in (1, -1) for mean, slope, a, b in _HETEROZYGOUS]
    + _HOMOZYGOUS
    + _NOISE
)
STATES = len(_TABLE)
MEANS, SLOPES = _TABLE[:, 0].copy(), _TABLE[:, 1].copy()
PRIORS = _TABLE[:, [2, 3, 3, 3]].T.copy()  # by context

# The columns of a site's verdict: how much of the posterior lies with each kind of state.
AS_PHASED, REVERSED, HOMOZYGOUS, NOISE = range(4)
KINDS = np.repeat(range(4), [len(_HETEROZYGOUS)] * 2 + [len(_HOMOZYGOUS), len(_NOISE)])
MIRROR = np.r_[
    np.roll(np.arange(2 * len(_HETEROZYGOUS)), len(_HETEROZYGOUS)), 2 * len(_HETEROZYGOUS) : STATES
]
