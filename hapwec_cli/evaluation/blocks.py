"""Grouping phased calls into blocks, which may interleave."""

from dataclasses import dataclass

import numpy as np

from hapwec_cli.formats.vcf.phased_calls import PHASED, POSITION_MASK


@dataclass(frozen=True)
class Blocks:
    """One entry per phase set, by contig and then by first site. Positions count from 1."""

    of_call: np.ndarray  # each call's block, or -1
    contigs: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    sizes: np.ndarray
    phase_sets: np.ndarray  # PS, or the first position where PS is missing or not a number


def find_blocks(calls: np.ndarray) -> Blocks:
    rows = np.flatnonzero(calls["state"] == PHASED)
    loci, sets = calls["locus"][rows], calls["phase_set"][rows].astype(np.int64)
    _, heads, members, sizes = np.unique(
        (loci & ~POSITION_MASK) + (sets & POSITION_MASK),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    order = np.argsort(loci[heads], kind="stable")
    heads, of_call = heads[order], np.full(len(calls), -1, np.int32)
    of_call[rows] = np.argsort(order)[members]
    firsts, lasts = loci[heads] & POSITION_MASK, np.zeros(len(heads), np.int64)
    np.maximum.at(lasts, of_call[rows], loci & POSITION_MASK)
    names = np.where(sets[heads] < 0, firsts, sets[heads])
    return Blocks(of_call, loci[heads] >> 32, firsts, lasts, sizes[order], names)


def by_contig(contigs: np.ndarray, count: int) -> list[slice]:
    """The part of a sorted array that each contig has, and last the whole of it."""
    bounds = np.searchsorted(contigs, np.arange(count + 1)).tolist()
    return [*map(slice, bounds, bounds[1:]), slice(None)]
