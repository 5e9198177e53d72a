"""The panel's rows: links between the units that reads and relatives leave apart.

The copying model is told only what is sure, and its rows say nothing of that. Of a doubtful
junction it is told nothing, so the solver can add the reads there and count them once.
"""

from collections.abc import Iterator

import numpy as np

from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.evidence.genetics.units import sure_units
from hapwec_cli.evidence.panel.copying import (
    HOMOZYGOUS,
    MEMORY,
    NEW_UNIT,
    STEP,
    most_copied,
    reversal_chances,
)
from hapwec_cli.evidence.panel.haplotypes import Haplotypes
from hapwec_cli.evidence.rows import Rows
from hapwec_cli.formats.vcf.variants import find_keys
from hapwec_cli.model.matrix import MAX_QUALITY, PANEL, Phasing
from hapwec_cli.model.phase import Reason
from hapwec_cli.model.union_find import unite

_UNDOUBTED = (Reason.PHASED, Reason.NO_READS, Reason.NO_LINK, Reason.WEAK_LINK)
# Li and Stephens' rate of jumps is 4 Ne per morgan, over the number of haplotypes. Results change
# little for a population a third or three times this size.
_POPULATION = 30_000
# An allele that the copied haplotype lacks is a wrong call, or a gene conversion, which brings in
# an allele as often as it is common.
_WRONG_CALL, _CONVERSION = 1e-3, 0.02
# The model takes all ancestors to be equally old, and is too sure. This share of its log odds
# calibrates them on real haplotypes.
_TEMPER = 0.55
_LEAST_SWITCH = 3e-5  # is reported as JQ 30, the best that a panel is seen to do
_SUREST = 1e-9
_NEARER = 0.1  # log odds by which a link must be stronger, for each site that it passes over
_WINDOW, _FLANK = 500, 80  # heterozygous sites; a longer flank adds nothing
_WEAK = np.log(9)  # the log odds of a link that is wrong one time in ten
_COPIED = 640  # of a larger panel's haplotypes, in each window; more add nothing


def panel_rows(
    panel: Haplotypes,
    morgans: np.ndarray,
    genotypes: Genotypes,
    person: int,
    records: np.ndarray,
    phasing: Phasing,
) -> Rows:
    """Rows of two entries: the strongest links that join all units and close no cycle.

    `records` has the row in `genotypes` of each of the person's columns, or -1.
    """
    column_of = np.full(len(morgans), -1)
    usable = np.flatnonzero((records >= 0) & np.isin(phasing.reasons, _UNDOUBTED))
    column_of[records[usable]] = usable
    variants = find_keys(genotypes.keys[person, 1], panel.keys)
    heterozygous = genotypes.heterozygous(person) & (column_of >= 0) & (variants >= 0)
    sites = np.flatnonzero(heterozygous | (genotypes.homozygous(person) & (variants >= 0)))
    columns = column_of[heterozygous]
    units, alleles = sure_units(phasing)[columns], phasing.alleles[columns, 0]
    steps = _steps(panel, variants[sites], morgans[sites])
    where = np.flatnonzero(heterozygous[sites])
    steps["lag"][where], steps["allele"][where] = _lags(units), alleles
    found = [np.empty((3, 0)), *_candidate_links(panel, steps, where)]
    earlier, later, reversed_odds = np.hstack(found)
    earlier, later = earlier.astype(int), later.astype(int)
    order = np.argsort(_NEARER * (later - earlier) - np.abs(reversed_odds), kind="stable")
    tree = order[unite(np.arange(len(records)), units[earlier[order]], units[later[order]])]
    loose = _holds_a_leaf(
        units[earlier[tree]], units[later[tree]], np.append(units[:1], units[-1:])
    )
    tree = tree[~loose | (np.abs(reversed_odds[tree]) >= _WEAK)]
    earlier, later, reversed_odds = earlier[tree], later[tree], reversed_odds[tree]
    higher = np.column_stack([alleles[earlier], alleles[later] ^ (reversed_odds > 0)]).ravel()
    return Rows(
        PANEL,
        np.column_stack([columns[earlier], columns[later]]).ravel(),
        np.where(higher, MAX_QUALITY, -MAX_QUALITY),
        np.repeat(1 / (1 + np.exp(np.abs(reversed_odds))) + _LEAST_SWITCH, 2),
        np.arange(len(higher)) % 2 == 0,
    )


def _holds_a_leaf(one: np.ndarray, other: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The links that alone hold a unit which the others pass over. If such a link is weak, it
    adds no span to the block and may well add two switches."""
    degrees = np.bincount(np.concatenate([one, other, ends]))
    return (degrees[one] == 1) | (degrees[other] == 1)


def _lags(units: np.ndarray) -> np.ndarray:
    """How far back each site's unit was last seen, if a beam can remember that."""
    lags, order = np.full(len(units), NEW_UNIT), np.argsort(units, kind="stable")
    follows = (np.diff(units[order]) == 0) & (np.diff(order) <= MEMORY)
    lags[order[1:][follows]] = np.diff(order)[follows]
    return lags


def _steps(panel: Haplotypes, variants: np.ndarray, morgans: np.ndarray) -> np.ndarray:
    """As if the sample were homozygous for each variant."""
    steps = np.zeros(len(variants), STEP)
    steps["row"], steps["lag"], steps["allele"] = variants, HOMOZYGOUS, 1
    distances = np.diff(morgans, prepend=morgans[:1])
    steps["jump"] = np.maximum(-np.expm1(-4 * _POPULATION * distances / panel.size), _SUREST)
    frequencies = panel.frequencies[variants]
    steps["mismatch"] = _WRONG_CALL + _CONVERSION * np.column_stack([1 - frequencies, frequencies])
    return steps


def _candidate_links(
    panel: Haplotypes, steps: np.ndarray, heterozygous: np.ndarray
) -> Iterator[np.ndarray]:
    """Each has three rows: an earlier and a later site, counted among the `heterozygous` steps,
    and the log odds that their units are turned against each other."""
    for starts in _windows(np.flatnonzero(steps["lag"][heterozygous] == NEW_UNIT)[1:]):
        first, last = max(starts[0] - _FLANK, 0), min(starts[-1] + _FLANK, len(heterozygous) - 1)
        window = steps[heterozygous[first] : heterozygous[last] + 1].copy()
        within = heterozygous[first : last + 1] - heterozygous[first]
        window["lag"][within[window["lag"][within] > np.arange(len(within))]] = NEW_UNIT
        carriers = np.unpackbits(panel.carriers[window["row"]], 1, panel.size, "little")
        window["row"] = np.arange(len(window))
        if panel.size > _COPIED:
            carriers = carriers.take(most_copied(window, carriers, _COPIED), 1)
        chances = reversal_chances(window, carriers)[starts - first].clip(_SUREST, 1 - _SUREST)
        later = np.broadcast_to(starts[:, None], chances.shape)
        earlier = later - 1 - np.arange(MEMORY)
        odds = _TEMPER * np.log(chances / (1 - chances))
        yield np.array([earlier, later, odds])[:, earlier >= 0]


def _windows(starts: np.ndarray) -> Iterator[np.ndarray]:
    """The sites that start a unit, in runs. Deep inside a long unit there is nothing to weigh."""
    for run in np.split(starts, np.flatnonzero(np.diff(starts) > 2 * _FLANK) + 1):
        while len(run):
            count = np.searchsorted(run, run[0] + _WINDOW)
            yield run[:count]
            run = run[count:]
