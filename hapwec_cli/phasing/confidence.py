"""The two qualities that we report, and cutting blocks by them."""

import numpy as np

from hapwec_cli.model.matrix import RNA, ReadMatrix
from hapwec_cli.model.phase import NO_JUNCTION
from hapwec_cli.phasing.states import AS_PHASED, HOMOZYGOUS, NOISE, REVERSED
from hapwec_cli.phasing.sweep import DROPPED, Beliefs

# The model takes reads to be independent, and they are not quite: reads that are mapped wrongly
# are wrong together. So phred past the knee counts for less, and some chance of error remains.
_KNEE, _WORTH_PAST_KNEE, _UNMODELLED = 0.01, 0.4, 1.5e-4
_CLEAR_SIDE, _ONE_SIDED, _PER_EXCEPTION = 0.9, 15, 20


def odds_of_quality(quality: int) -> float:
    """The phred odds at which the chance of an error has this phred quality."""
    chance = 10 ** (-quality / 10)
    chance = min(chance, _KNEE * (chance / _KNEE) ** (1 / _WORTH_PAST_KNEE))
    return float(10 * np.log10(max(1 / chance - 1, 1.001)))


def lacks_a_haplotype(matrix: ReadMatrix, beliefs: Beliefs) -> np.ndarray:
    """The sites where too many reads are on one haplotype for chance, except in RNA.

    That is how the likelihood explains a long run of false calls, since it takes each call to be
    false on its own.
    """
    starts = matrix.column_starts
    covered = np.flatnonzero(np.diff(starts))
    first = np.add.reduceat(beliefs.sides > _CLEAR_SIDE, starts[covered], dtype=np.int32)
    second = np.add.reduceat(beliefs.sides < -_CLEAR_SIDE, starts[covered], dtype=np.int32)
    spliced = np.bitwise_or.reduceat(
        matrix.rows["source"][matrix.entries["row"]] == RNA, starts[covered]
    )
    found = np.zeros(len(starts) - 1, bool)
    too_many = _ONE_SIDED + _PER_EXCEPTION * np.minimum(first, second)
    found[covered] = (np.maximum(first, second) >= too_many) & (spliced == 0)
    return found


def site_qualities(verdicts: np.ndarray, ordered: bool = True) -> np.ndarray:
    """A false call has no right order, and counts as wrong half of the time."""
    false = verdicts[:, HOMOZYGOUS] + verdicts[:, NOISE]
    return _phred(false / 2 + verdicts[:, REVERSED] * ordered)


def junction_qualities(
    beliefs: Beliefs, blocks: np.ndarray, joins: list[tuple[float, np.ndarray]]
) -> np.ndarray:
    """For each column, the quality of its tie to the one before it in its block."""
    before = _block_predecessors(blocks)
    tied = np.flatnonzero(before >= 0)
    odds = beliefs.junctions.copy()
    # Were a site false, only the reads that pass over it would tie its two sides.
    after = tied[before[before[tied]] >= 0]
    inner = before[after]
    verdicts = beliefs.verdicts[inner]
    real = 10 * np.log10(verdicts[:, AS_PHASED] / (verdicts[:, HOMOZYGOUS] + verdicts[:, NOISE]))
    np.minimum.at(
        odds, np.where(odds[inner] < odds[after], inner, after), real + beliefs.bridges[inner]
    )
    for strength, groups in joins:
        one, other = groups[tied], groups[before[tied]]
        joined = tied[(one != other) & (one >= 0) & (other >= 0)]
        odds[joined] = np.minimum(odds[joined], strength)
    qualities = _phred(1 / (1 + 10 ** (np.clip(odds, -99, 99) / 10)))
    return np.where(before >= 0, qualities, NO_JUNCTION).astype(np.uint8)


def _block_predecessors(blocks: np.ndarray) -> np.ndarray:
    order = np.argsort(blocks, kind="stable")
    same = (np.diff(blocks[order]) == 0) & (blocks[order[1:]] != DROPPED)
    before = np.full(len(blocks), -1)
    before[order[1:][same]] = order[:-1][same]
    return before


def cut_blocks(blocks: np.ndarray, cuts: np.ndarray) -> None:
    """Start a new block at each cut, numbering all blocks by their first column."""
    order = np.argsort(blocks, kind="stable")
    first = cuts[order] | (np.diff(blocks[order], prepend=DROPPED - 1) != 0)
    numbers = order[np.flatnonzero(first)][np.cumsum(first) - 1]
    blocks[order] = np.where(blocks[order] == DROPPED, DROPPED, numbers)


def _phred(chances: np.ndarray) -> np.ndarray:
    tempered = np.maximum(
        chances, _KNEE * (chances / _KNEE) ** _WORTH_PAST_KNEE * (chances < _KNEE)
    )
    return (1e-6 - 10 * np.log10(np.clip(tempered, _UNMODELLED, 1))).astype(np.uint8)
