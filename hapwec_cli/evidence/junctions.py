"""What each junction of a block rests on: reads, relatives, a scaffold or a panel."""

import math
from itertools import product

import numpy as np

from hapwec_cli.evidence.genetics.units import phased_by_block
from hapwec_cli.model.matrix import NO_ENTRY, PANEL, RELATIVE, SCAFFOLD, Phasing, ReadMatrix
from hapwec_cli.model.phase import Evidence, Reason
from hapwec_cli.model.union_find import unite
from hapwec_cli.runtime.kernels import helper, kernel, widen

_NAMED = (Evidence.READS, Evidence.RELATIVES, Evidence.SCAFFOLD, Evidence.PANEL)
_KIND_OF_SOURCE = np.zeros(PANEL + 1, np.int64)  # its index in _NAMED
_KIND_OF_SOURCE[[RELATIVE, SCAFFOLD, PANEL]] = 1, 2, 3
_STRENGTHS = (20, 10, 0)  # phred odds; a link is heard before any of a lower strength
_MOST_SKIPPED = 64  # entries of other blocks, in search of a row's last one in this block
_NO_BLOCK = -1

# All that one kind of evidence says for the way that two columns of a block are phased.
_LINK = np.dtype([(field, np.int32) for field in ("earlier", "later", "kind", "odds")])


def junction_evidence(matrix: ReadMatrix, phasing: Phasing) -> np.ndarray:
    """For each column, the first kind of evidence that connects it to the one before it in its
    block, as strong links are added before weak ones, and those of reads before the others."""
    blocks = np.where(phasing.reasons == Reason.PHASED, phasing.blocks, _NO_BLOCK).astype(np.int64)
    links = np.empty(len(matrix.entries), _LINK)
    links = links[: _sum_links(matrix, blocks, phasing.alleles[:, 0].copy(), links)]
    order = phased_by_block(phasing)
    follows = np.diff(blocks[order]) == 0
    earlier, later = order[:-1][follows], order[1:][follows]
    evidence, roots = np.full(len(blocks), Evidence.UNSTATED, np.uint8), np.arange(len(blocks))
    for strength, kind in product(_STRENGTHS, range(len(_NAMED))):
        heard = links.compress((links["kind"] == kind) & (links["odds"] >= strength))
        unite(roots, heard["earlier"].astype(np.int64), heard["later"].astype(np.int64))
        connected = roots[earlier] == roots[later]
        evidence[later[connected]] = _NAMED[kind]
        earlier, later = earlier[~connected], later[~connected]
    # What is left was joined by many links, each next to nothing, and only reads are so many.
    evidence[later] = Evidence.READS
    return evidence


@kernel
def _sum_links(
    matrix: ReadMatrix, blocks: np.ndarray, first_alleles: np.ndarray, links: np.ndarray
) -> int:
    """Returns their number. A row's link is as strong as the weakest of its parts."""
    entries, count = matrix.entries, 0
    for column in range(len(blocks)):
        if blocks[column] == _NO_BLOCK:
            continue
        first_link = count
        for index in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
            entry = entries[index]
            before, switch_chance = _last_in_block(entries, index, blocks)
            if before == NO_ENTRY:
                continue
            other, kind = entries[before], _KIND_OF_SOURCE[matrix.rows[entry.row].source]
            odds = min(widen(entry.quality), widen(other.quality))
            odds = min(odds, int(-10 * math.log10(switch_chance + 1e-9)))
            on_first = entry.allele == first_alleles[column]
            agrees = on_first == (other.allele == first_alleles[other.column])
            at = first_link
            while at < count and (links[at].earlier != other.column or links[at].kind != kind):
                at += 1
            link = links[at]
            if at == count:
                link.earlier, link.later, link.kind, link.odds = other.column, column, kind, 0
                count += 1
            # A longer row holds across an entry that the reads overrule.
            link.odds += odds if agrees or kind > 0 else -odds
    return count


@helper
def _last_in_block(entries: np.ndarray, index: int, blocks: np.ndarray) -> tuple[int, float]:
    """The row's last entry in the same block that says anything, and the chance of a switch."""
    block, switch_chance = blocks[entries[index].column], 0.0
    for _ in range(_MOST_SKIPPED):
        switch_chance += entries[index].switch_chance
        index = widen(entries[index].previous)
        if index == NO_ENTRY:
            break
        if blocks[entries[index].column] == block and entries[index].quality > 0:
            return index, min(switch_chance, 1.0)
    return NO_ENTRY, 1.0
