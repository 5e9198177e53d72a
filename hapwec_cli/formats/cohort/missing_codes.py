"""Numbers such as -9 that stand for a missing value."""

import logging

import numpy as np

log = logging.getLogger(__name__)
PLINK_MISSING = -9
CODES = (PLINK_MISSING, -99, -999, -9999)
_NEAR = 0.25  # of a code's size: the values that show how common such a number really is
_HEAP = 3  # a code is this many times as common as any of those, and once more


def without_codes(values: np.ndarray, where: str, plink: bool) -> np.ndarray:
    """With NaN for a code that the other values show to be no measurement."""
    for code in CODES:
        coded = values == code
        if coded.any() and (plink and code == PLINK_MISSING or _stands_out(code, values)):
            log.warning(f"{where}, {code} is read as missing ({coded.sum():,} of {len(values):,})")
            values = np.where(coded, np.nan, values)
    return values


def _stands_out(code: int, values: np.ndarray) -> bool:
    """Either it lies far below all others, or far more samples have it than a value near it."""
    others = values[~np.isin(values, CODES)]
    if not (others <= code * (1 - _NEAR)).any():
        return True
    near = others[np.abs(others - code) <= -code * _NEAR]
    commonest = np.unique(near, return_counts=True)[1].max(initial=0)
    return bool(np.count_nonzero(values == code) > _HEAP * commonest + 1)
