"""The two qualities that we report, and cutting blocks by them."""

import numpy as np

from hapwec_cli.model.phase import NO_JUNCTION
from hapwec_cli.phasing.blocks import WeakJoins
from hapwec_cli.phasing.chains import DROPPED
from hapwec_cli.phasing.qualities import reported_qualities
from hapwec_cli.phasing.states import HOMOZYGOUS, NOISE
from hapwec_cli.phasing.sweep import AS_PHASED, REVERSED, Beliefs

_SUREST_ODDS = 99  # far past what is reported, and within the range of a float


def site_qualities(verdicts: np.ndarray) -> np.ndarray:
    """A false call has no right order, and counts as wrong half of the time."""
    false = verdicts[:, HOMOZYGOUS] + verdicts[:, NOISE]
    return reported_qualities(false / 2 + verdicts[:, REVERSED])


def junction_qualities(
    beliefs: Beliefs, blocks: np.ndarray, weak_joins: list[WeakJoins]
) -> np.ndarray:
    """For each column, the quality of the junction with the one before it in its block."""
    before = _block_predecessors(blocks)
    joined = np.flatnonzero(before >= 0)
    odds = beliefs.junctions.copy()

    # Were a site false, only the rows that pass over it would hold its two sides together.
    after = joined[before[before[joined]] >= 0]
    inner = before[after]
    verdicts = beliefs.verdicts[inner]
    false = np.maximum(verdicts[:, HOMOZYGOUS] + verdicts[:, NOISE], np.finfo(float).tiny)
    odds_of_real = 10 * np.log10(verdicts[:, AS_PHASED] / false)
    weaker_side = np.where(odds[inner] < odds[after], inner, after)
    np.minimum.at(odds, weaker_side, odds_of_real + beliefs.bridges[inner])

    # Where groups of sites interleave, no single cut shows how weakly they were joined.
    for strength, groups in weak_joins:
        own, previous = groups[joined], groups[before[joined]]
        between = joined[(own != previous) & (own >= 0) & (previous >= 0)]
        odds[between] = np.minimum(odds[between], strength)

    chances = 1 / (1 + 10 ** (np.clip(odds, -_SUREST_ODDS, _SUREST_ODDS) / 10))
    return np.where(before >= 0, reported_qualities(chances), NO_JUNCTION).astype(np.uint8)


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
