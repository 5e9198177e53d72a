"""What holds for the blocks of every solver."""

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.model.phase import Reason
from hapwec_cli.phasing.chains import DROPPED


def later_of_shared_starts(matrix: ReadMatrix, blocks: np.ndarray) -> np.ndarray:
    """The columns to drop because a block is named by its first position, which must be its own."""
    numbers, firsts, sizes = np.unique(blocks, return_index=True, return_counts=True)
    firsts = np.sort(firsts[(numbers != DROPPED) & (sizes > 1)])
    return firsts[1:][np.diff(matrix.columns["locus"][firsts]) == 0]


def drop_lone_sites(matrix: ReadMatrix, blocks: np.ndarray, reasons: np.ndarray) -> None:
    """Give each column that shares a block with no other its reason, and no block."""
    alone = (blocks == DROPPED) | (np.bincount(blocks + 1)[blocks + 1] == 1)
    reasons[(reasons == Reason.PHASED) & alone] = Reason.WEAK_LINK
    rows = matrix.entries["row"]
    linked = np.zeros(len(blocks), bool)
    linked[matrix.entries["column"][np.bincount(rows)[rows] > 1]] = True
    reasons[(reasons == Reason.WEAK_LINK) & ~linked] = Reason.NO_LINK
    blocks[reasons != Reason.PHASED] = DROPPED
