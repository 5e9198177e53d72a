"""Finding molecules that are really two, as when a pool or a barcode holds both haplotypes.

Such a row contradicts the others again and again, which independent errors do not explain.
"""

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.evidence_model import Evidence
from hapwec_cli.runtime.kernels import kernel

FIRST_MIXED_SHARE = 0.02
_PRIOR_ROWS = 50  # how many rows' worth of belief that share carries
_MIXED_TRUST = 0.5  # the lean that a mixed row's entry is from its main haplotype: 3 times in 4
_LEAST_ENTRIES = 4  # a shorter row's one conflict is as well explained by an error
_SUREST_ODDS = 1e100  # keeps a product in range


def discount_mixed_rows(
    matrix: ReadMatrix, evidence: Evidence, fits: np.ndarray, share: float
) -> float:
    """Weaken the leans of rows that look mixed, and return a better guess at their `share`.

    `fits` has the lean that each entry's allele is the true one, by all other entries.
    """
    odds = np.full(len(matrix.rows), share / (1 - share))
    lengths = np.zeros(len(matrix.rows), np.int32)
    _discount(matrix.entries, evidence, fits, odds, lengths)
    judged = odds[lengths >= _LEAST_ENTRIES]
    mixed = (judged / (1 + judged)).sum()
    return float(mixed + _PRIOR_ROWS * FIRST_MIXED_SHARE) / (len(judged) + _PRIOR_ROWS)


@kernel
def _discount(
    entries: np.ndarray, evidence: Evidence, fits: np.ndarray, odds: np.ndarray, lengths: np.ndarray
) -> None:
    for index in range(len(entries)):
        if evidence.molecules[index]:
            row = entries[index].row
            agreement = abs(evidence.leans[index]) * fits[index]
            ratio = (1 + _MIXED_TRUST * agreement) / (1 + agreement)
            odds[row] = min(odds[row] * ratio, _SUREST_ODDS)
            lengths[row] += 1
    for index in range(len(entries)):
        row = entries[index].row
        if lengths[row] >= _LEAST_ENTRIES:
            evidence.leans[index] *= (1 + _MIXED_TRUST * odds[row]) / (1 + odds[row])
