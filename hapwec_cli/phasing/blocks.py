"""Joining sites into blocks, surest links first.

Blocks may interleave, as with mate pairs, so the weakest cut need not be at one position.
Growing them along the links finds such cuts, and turns a whole group that lies the wrong way.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.phasing.forest import join_along_forest
from hapwec_cli.phasing.levels import Level, collapse, find_links, number_groups

# Phred odds. Each stage joins along the links that reach it, and then weighs all links anew.
_STAGES = (60.0, 40.0, 30.0, 24.0, 20.0, 16.0, 13.0, 10.0, 7.0, 4.0)
_MOST_ROUNDS = 4  # of a stage; what is left over joins in the next


class WeakJoins(NamedTuple):
    """One round of growing that joined groups on links short of certain."""

    odds: float
    groups: np.ndarray  # per column, before the round; -1 for a lone column


class Grown(NamedTuple):
    blocks: np.ndarray
    turns: np.ndarray  # -1 for a column that is to be reversed
    weak_joins: list[WeakJoins]


def grow_blocks(level: Level, site_odds: float, junction_odds: float) -> Grown:
    """Join while a link has `junction_odds`, or `site_odds` if one side is a lone column.

    `level` holds the evidence that entries agree with the current haplotype.
    """
    blocks = np.arange(level.column_count, dtype=np.int32)
    turns, joins = np.ones(level.column_count, np.int8), []
    links, lone = find_links(level), np.ones(level.column_count, bool)
    least = min(site_odds, junction_odds)
    stages = {stage for stage in (*_STAGES, site_odds, junction_odds) if stage >= least}
    for stage in sorted(stages, reverse=True):
        for _ in range(_MOST_ROUNDS):
            if not len(links.odds) or abs(links.odds[0]) < stage:
                break
            needed = np.where(lone[links.first] | lone[links.second], site_odds, junction_odds)
            roots, signs = join_along_forest(links, np.maximum(needed, stage), len(lone))
            groups, count = number_groups(roots)
            if count == len(lone):
                break
            if stage < _STAGES[0]:
                joins.append(WeakJoins(stage, np.where(lone[blocks], -1, blocks)))
            turns *= signs[blocks]
            blocks = groups[blocks]
            level = collapse(level, groups, signs, count)
            links, lone = find_links(level), np.bincount(blocks, minlength=count) == 1
    return Grown(blocks, turns, joins)
