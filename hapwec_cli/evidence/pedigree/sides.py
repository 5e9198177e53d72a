"""Which side of a phased block a row lies on."""

import numpy as np

from hapwec_cli.evidence.genetics.markov import posterior
from hapwec_cli.evidence.genetics.recombination import crossover_chances
from hapwec_cli.evidence.genetics.units import phased_by_block
from hapwec_cli.model.matrix import Phasing
from hapwec_cli.model.observations import ERROR_OF_QUALITY
from hapwec_cli.model.phase import NO_JUNCTION, Reason

_EITHER_SIDE = np.array([0.5, 0.5])


def allele_odds(
    phasing: Phasing, odds: np.ndarray, morgans: np.ndarray, most_doubt: float = 0.5
) -> np.ndarray:
    """Carry what a row says of some columns to all columns of their blocks.

    `odds` and the result are phred odds that the row has the higher allele, and 0 says nothing.
    The row changes side by crossovers along `morgans`, and the block as JQ says. Nothing is carried
    to where the chance of the wrong side is over `most_doubt`.
    """
    order = phased_by_block(phasing)
    signs = 2.0 * phasing.alleles[order, 0] - 1
    for_first = 10 ** (odds[order] * signs / 10)
    junctions = phasing.junction_qualities[order]
    switches = ERROR_OF_QUALITY[junctions] + crossover_chances(morgans[order])
    redraws = np.where(junctions == NO_JUNCTION, 1, np.minimum(2 * switches, 1))
    sides = posterior(np.column_stack([for_first, np.ones(len(order))]), redraws, _EITHER_SIDE)
    site_errors = np.minimum(ERROR_OF_QUALITY[phasing.site_qualities[order]], 0.5)
    lean = (sides[:, 0] - sides[:, 1]) * (1 - 2 * site_errors) * signs
    lean[sides.min(1) > most_doubt] = 0
    carried = np.zeros(len(odds))
    carried[order] = 10 * np.log10((1 + lean) / (1 - lean))
    return carried


def put_paternal_first(phasing: Phasing, paternal_odds: np.ndarray) -> tuple[Phasing, np.ndarray]:
    """Turn each block so that most of its left alleles are the father's. Also returns the phred
    chance for each column that this is not so, or 0 where nothing says that it is."""
    phased = phasing.reasons == Reason.PHASED
    blocks = np.where(phased, phasing.blocks, 0)
    for_first = paternal_odds * (2.0 * phasing.alleles[:, 0] - 1) * phased
    turned = phased & (np.bincount(blocks, for_first)[blocks] < 0)
    for_first[turned] *= -1
    qualities = np.where(for_first >= 1, 10 * np.log10(1 + 10 ** (for_first / 10)), 0)
    alleles = np.where(turned[:, None], phasing.alleles[:, ::-1], phasing.alleles)
    return phasing._replace(alleles=alleles), qualities.astype(np.uint8)
