"""Grouping one sample's phased calls into blocks, which may interleave."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.formats.vcf.phased_calls import PHASED
from hapwec_cli.model.loci import contig_of, position_of


@dataclass(frozen=True)
class Blocks:
    """One entry per phase set and ploidy, by contig and first site. Positions count from 1."""

    of_call: np.ndarray  # each call's block, or -1
    contigs: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    sizes: np.ndarray
    phase_sets: np.ndarray  # PS, or the first position where PS is missing or not a number
    ploidies: np.ndarray

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the calls, block after block, and where each block starts among them."""
        rows = np.flatnonzero(self.of_call >= 0)
        return rows[np.argsort(self.of_call[rows], kind="stable")], np.append(
            0, self.sizes.cumsum()
        )


def find_blocks(calls: np.ndarray) -> Blocks:
    """`calls` are sorted by locus."""
    rows = np.flatnonzero(calls["state"] == PHASED)
    loci, sets, ploidies = (calls[field][rows] for field in ("locus", "phase_set", "ploidy"))
    keys = sets, ploidies, contig_of(loci)
    order = np.lexsort(keys)
    opens = np.arange(len(rows)) == 0
    for key in keys:
        opens[1:] |= np.diff(key[order]) != 0
    heads, tails = order[opens], order[np.roll(opens, -1)]
    by_first = np.argsort(heads)
    heads, tails = heads[by_first], tails[by_first]
    of_call = np.full(len(calls), -1, np.int32)
    of_call[rows[order]] = np.argsort(by_first)[np.cumsum(opens) - 1]
    firsts = position_of(loci[heads])
    return Blocks(
        of_call,
        contig_of(loci[heads]),
        firsts,
        position_of(loci[tails]),
        np.bincount(of_call[rows], minlength=len(heads)),
        np.where(sets[heads] < 0, firsts, sets[heads]),
        ploidies[heads],
    )
