"""What a polyploid call may really be, and the moves from one account of it to another."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import CONTEXTS, MAX_PLOIDY, ReadMatrix

# A state's clarity is the share of its reads that show their own haplotype's allele. The others
# show an allele as often as all the site's reads do. The states before NOISE are heterozygous.
CLEAN, BLURRED, MISREAD, NOISE, HOMOZYGOUS = range(5)
CLARITY = np.array([1.0, 0.85, 0.6, 0.0, 1.0])
STATES = len(CLARITY)

# A move gives the site another state, trades two haplotypes' alleles, changes one haplotype's
# allele and so the dosage, or gives all haplotypes one allele.
RESTATE, SWAP, CHANGE, FILL = range(4)
MOVE = np.dtype([(name, np.int64) for name in ("kind", "state", "one", "other", "allele")])

_CLEARLY = 1.0  # in nats: more than two ways of counting the same reads differ by
_PRIOR_SITES = 30  # how many sites' worth of belief the first priors carry


class Priors(NamedTuple):
    states: np.ndarray  # (CONTEXTS, STATES)
    miscalls: np.ndarray  # by context: the odds of each step away from the called dosage


# Where learning starts. Callers and reads both fail more often in repeats.
FIRST_PRIORS = Priors(
    np.array(
        [
            [0.95, 0.01, 0.005, 0.015, 0.02],
            [0.86, 0.04, 0.02, 0.04, 0.04],
            [0.75, 0.07, 0.04, 0.09, 0.05],
            [0.56, 0.1, 0.07, 0.18, 0.09],
        ]
    ),
    np.full(CONTEXTS, 0.5),
)
# For the first passes. Without the dosages, two haplotypes can follow the same reads while two
# true ones share a third, and no move at one site leads out. Odds of 0.01 to 0.05 do equally well.
FIRM_PRIORS = FIRST_PRIORS._replace(miscalls=np.full(CONTEXTS, 0.02))
# Every call is as the caller says.
TRUSTING_PRIORS = Priors(
    np.tile(np.arange(STATES) == CLEAN, (CONTEXTS, 1)) * 1.0, np.zeros(CONTEXTS)
)


def list_moves(ploidy: int, allele_count: int) -> np.ndarray:
    haplotypes, alleles = range(ploidy), range(allele_count)
    moves = [(RESTATE, state, 0, 0, 0) for state in range(HOMOZYGOUS)]
    moves += [(SWAP, 0, one, other, 0) for one, other in combinations(haplotypes, 2)]
    moves += [(CHANGE, 0, one, 0, allele) for one, allele in product(haplotypes, alleles)]
    moves += [(FILL, HOMOZYGOUS, 0, 0, allele) for allele in alleles]
    return np.array(moves, MOVE)


def learn_priors(
    contexts: np.ndarray, states: np.ndarray, miscalled: np.ndarray, disputed: np.ndarray
) -> Priors:
    """One step of expectation maximisation, from the posteriors of the sites that have reads.

    A dosage that was called from these same reads adds nothing to them, and trusting it would
    count them twice, at every site that they cover. So calls earn trust only by proving right
    where they are `disputed`: where the reads' counts alone favour another dosage.
    """
    in_context = contexts == np.arange(CONTEXTS)[:, None]
    counts = in_context @ states + _PRIOR_SITES * FIRST_PRIORS.states
    as_called = states[:, :NOISE].sum(axis=1) - miscalled
    wrong = (in_context & disputed) @ miscalled + _PRIOR_SITES * FIRST_PRIORS.miscalls
    right = (in_context & disputed) @ as_called + _PRIOR_SITES
    return Priors(counts / counts.sum(axis=1, keepdims=True), np.minimum(wrong / right, 1))


def find_disputed(matrix: ReadMatrix, leans: np.ndarray) -> np.ndarray:
    """The sites whose allele counts are clearly likelier if one copy is of another allele."""
    cells = matrix.entries["column"] * MAX_PLOIDY + matrix.entries["allele"]
    copies = matrix.columns["copies"].astype(float)
    counts = np.bincount(cells, leans, copies.size).reshape(copies.shape)
    # In nats, what the counts gain by one more copy of an allele, and lose by one less.
    gains = counts * np.log1p(1 / np.maximum(copies, 1))
    losses = np.where(copies > 1, counts * np.log1p(1 / np.maximum(copies - 1, 1)), np.inf)
    return gains.max(axis=1) - losses.min(axis=1) > _CLEARLY
