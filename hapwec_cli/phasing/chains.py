"""Each row as a chain of its entries that count, block by block."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import NO_ENTRY
from hapwec_cli.runtime.kernels import kernel

DROPPED = -1  # in place of a block
_LEAST_HOLD = 1e-3  # a join weaker than this is none, which ends the search along a long row


class Chains(NamedTuple):
    """Per entry: its neighbours in its row and block, or NO_ENTRY."""

    previous: np.ndarray
    following: np.ndarray
    holds: np.ndarray  # the lean that the row is on the same haplotype as at `previous`


def no_chains(size: int) -> Chains:
    previous, following = np.full((2, size), NO_ENTRY, np.int32)
    return Chains(previous, following, np.zeros(size))


def chain_rows(
    entries: np.ndarray, leans: np.ndarray, holds: np.ndarray, blocks: np.ndarray
) -> Chains:
    """Chains pass over entries that say nothing, and over those of other blocks."""
    chains = no_chains(len(entries))
    first_columns = np.full(len(blocks) + 1, len(blocks))
    np.minimum.at(first_columns, blocks, np.arange(len(blocks)))
    _chain(entries, leans, holds, blocks, first_columns, chains)
    return chains


@kernel
def _chain(
    entries: np.ndarray,
    leans: np.ndarray,
    holds: np.ndarray,
    blocks: np.ndarray,
    first_columns: np.ndarray,
    chains: Chains,
) -> None:
    for index in range(len(entries)):
        block = blocks[entries[index].column]
        if block == DROPPED or leans[index] == 0:
            continue
        earlier, hold = entries[index].previous, holds[index]
        while earlier != NO_ENTRY and hold > _LEAST_HOLD:
            column = entries[earlier].column
            if column < first_columns[block]:
                break
            if blocks[column] == block and leans[earlier] != 0:
                chains.previous[index] = earlier
                chains.following[earlier] = index
                chains.holds[index] = hold
                break
            hold *= holds[earlier]
            earlier = entries[earlier].previous
