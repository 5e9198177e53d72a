"""Building a polyploid's blocks from left to right.

Two haplotypes are often alike for longer than any read, and which continues as which is then not
known. That matters only at a site where they differ, and only if they have differed earlier in
the block. So a block goes on for as long as each such pair is held, and is cut where one is not.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import ReadMatrix
from hapwec_cli.phasing.chains import DROPPED, Chains
from hapwec_cli.phasing.polyploid.swaps import weigh_swaps
from hapwec_cli.phasing.polyploid.sweep import Haplotypes, likelihood, normalise
from hapwec_cli.runtime.kernels import helper, kernel

# What a site may do. One of another dosage than was called cannot be phased, but sorts the reads.
IGNORED, SORTING, WANTED = range(3)

_MOST_PASSED_OVER = 3  # sites in a row that are left out to spare a cut
_SUREST_ODDS = 100.0  # in nats: far past what is reported, and within the range of a float


class Blocks(NamedTuple):
    """Per column."""

    numbers: np.ndarray  # the first column of its block, or DROPPED
    doubts: np.ndarray  # the odds of a switch since the site before it in its block


class _Builder(NamedTuple):
    pasts: np.ndarray  # (rows, ploidy): a row's haplotype, from its sites in one block
    blocks: np.ndarray  # per row: that block
    before: np.ndarray  # (depth, ploidy): the pasts of one site's rows
    after: np.ndarray  # and how well its entries fit each haplotype
    numbers: np.ndarray  # 0, 1, 2 and so on
    # Per pair of haplotypes:
    differed: np.ndarray  # at some site of the block
    weakest: np.ndarray  # junction since they last did
    attachments: np.ndarray  # the odds of one site's order, from the block so far alone
    products: np.ndarray


def build_blocks(
    matrix: ReadMatrix,
    leans: np.ndarray,
    chains: Chains,
    haplotypes: Haplotypes,
    roles: np.ndarray,
    most_doubt: float,
) -> Blocks:
    ploidy, depth = haplotypes.shown.shape[2], np.diff(matrix.column_starts).max()
    builder = _Builder(
        pasts=np.empty((len(matrix.rows), ploidy)),
        blocks=np.full(len(matrix.rows), DROPPED),
        before=np.empty((depth, ploidy)),
        after=np.empty((depth, ploidy)),
        numbers=np.arange(depth),
        differed=np.zeros((ploidy, ploidy), bool),
        weakest=np.zeros((ploidy, ploidy)),
        attachments=np.zeros((ploidy, ploidy)),
        products=np.zeros((ploidy, ploidy)),
    )
    blocks = Blocks(np.full(len(roles), DROPPED, np.int32), np.zeros(len(roles)))
    _build(matrix, leans, chains.holds, haplotypes, roles, most_doubt, builder, blocks)
    return blocks


@kernel
def _build(
    matrix: ReadMatrix,
    leans: np.ndarray,
    holds: np.ndarray,
    haplotypes: Haplotypes,
    roles: np.ndarray,
    most_doubt: float,
    builder: _Builder,
    blocks: Blocks,
) -> None:
    """A site that is in doubt by itself is passed over. If the block ends all the same, the next
    starts from the first site that was."""
    block = DROPPED
    column = passed_over = first_passed = 0
    while column < len(roles) or passed_over:
        ends = column == len(roles)
        if not ends:
            if block == DROPPED and roles[column] == WANTED:
                block = column
            site = haplotypes.sites[column]
            _reach(haplotypes.junctions[column], builder, block == column)
        if not ends and block != DROPPED and roles[column] != IGNORED:
            depth = _gather(matrix, leans, holds, haplotypes.shown, builder, column, block)
            weigh_swaps(
                builder.before,
                builder.after,
                builder.numbers,
                depth,
                builder.products,
                builder.attachments,
            )
            doubt, of_junction, of_site = _doubts(site.alleles, haplotypes.swapped[column], builder)
            if doubt <= most_doubt:
                _hear(matrix, builder, column, block)
            if roles[column] == SORTING:
                pass
            elif doubt <= most_doubt:
                _mark_differences(site.alleles, builder)
                blocks.numbers[column], blocks.doubts[column] = block, doubt
                passed_over = 0
            else:
                first_passed = first_passed if passed_over else column
                passed_over += 1
                alone = of_junction <= most_doubt or of_site > most_doubt
                ends = passed_over > _MOST_PASSED_OVER or not alone
        if ends:
            block, column, passed_over = DROPPED, first_passed, 0
        else:
            column += 1


@helper
def _reach(junction: np.ndarray, builder: _Builder, starts_block: bool) -> None:
    for one in range(len(junction)):
        for other in range(one + 1, len(junction)):
            if starts_block:
                builder.differed[one, other] = False
            if junction[one, other] < builder.weakest[one, other]:
                builder.weakest[one, other] = junction[one, other]


@helper
def _gather(
    matrix: ReadMatrix,
    leans: np.ndarray,
    holds: np.ndarray,
    shown: np.ndarray,
    builder: _Builder,
    column: int,
    block: int,
) -> int:
    """Fill `before` and `after` for one site, and return its depth."""
    start, end = matrix.column_starts[column], matrix.column_starts[column + 1]
    for index in range(start, end):
        entry, slot = matrix.entries[index], index - start
        known = builder.blocks[entry.row] == block
        for haplotype in range(shown.shape[2]):
            builder.before[slot, haplotype] = builder.pasts[entry.row, haplotype] if known else 1.0
            fit = likelihood(leans[index], shown[column, entry.allele, haplotype])
            builder.after[slot, haplotype] = fit
        normalise(builder.before, slot, holds[index] if leans[index] else 1.0)
    return end - start


@helper
def _doubts(
    alleles: np.ndarray, swapped: np.ndarray, builder: _Builder
) -> tuple[float, float, float]:
    """The odds of a switch before a site: in all, by junctions alone, and of its own order.

    Where groups of sites interleave, rows cross a junction without holding the site after it.
    So a pair is only as sure as the weaker of its junctions and the site's own attachment.
    """
    doubt = of_junction = wrong_order = 0.0
    for one in range(len(swapped)):
        for other in range(one + 1, len(swapped)):
            if builder.differed[one, other] and alleles[one] != alleles[other]:
                crossing = _odds_against(builder.weakest[one, other])
                attached = _odds_against(builder.attachments[one, other])
                doubt += crossing if crossing > attached else attached
                of_junction += crossing
                wrong_order += swapped[one, other]
    return doubt, of_junction, wrong_order / (1 - wrong_order) if wrong_order < 1 else math.inf


@helper
def _odds_against(nats: float) -> float:
    return math.exp(-nats if nats > -_SUREST_ODDS else _SUREST_ODDS)


@helper
def _hear(matrix: ReadMatrix, builder: _Builder, column: int, block: int) -> None:
    """Add the gathered site to the pasts of its rows."""
    start = matrix.column_starts[column]
    for index in range(start, matrix.column_starts[column + 1]):
        row, slot = matrix.entries[index].row, index - start
        builder.blocks[row] = block
        for haplotype in range(builder.pasts.shape[1]):
            past = builder.before[slot, haplotype] * builder.after[slot, haplotype]
            builder.pasts[row, haplotype] = past


@helper
def _mark_differences(alleles: np.ndarray, builder: _Builder) -> None:
    for one in range(len(builder.weakest)):
        for other in range(one + 1, len(builder.weakest)):
            if alleles[one] != alleles[other]:
                builder.differed[one, other] = True
                builder.weakest[one, other] = _SUREST_ODDS
