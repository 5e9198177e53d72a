"""One pass over a polyploid's sites under the likelihood of the reads.

Each row is a hidden Markov chain over the haplotypes: where a join fails, it goes on from any of
them. Forward and backward messages then give the odds of each move at one site, and of trading
two haplotypes from a junction on.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import MAX_PLOIDY, NO_ENTRY, ReadMatrix
from hapwec_cli.phasing.chains import Chains
from hapwec_cli.phasing.polyploid.sites import WORTH_A_MOVE, Pile, Search, blank_search, search_site
from hapwec_cli.phasing.polyploid.states import CHANGE, NOISE, RESTATE, STATES, SWAP, Priors
from hapwec_cli.phasing.polyploid.swaps import weigh_swaps
from hapwec_cli.runtime.kernels import Row, formula, helper, kernel

# The newest joins that are weighed at a junction. Only barcodes and contacts leave more open.
_MOST_OPEN = 2048

SITE = np.dtype(
    [
        ("alleles", np.uint8, MAX_PLOIDY),  # on each haplotype
        ("state", np.int64),  # the likeliest that is heterozygous
        ("states", np.float64, STATES),  # the posterior of each
        ("miscalled", np.float64),  # the chance that it is heterozygous, at another dosage
    ]
)


class Haplotypes(NamedTuple):
    """Per column. Pairs of haplotypes are indexed [one, other], with one < other."""

    sites: np.ndarray
    shown: np.ndarray  # (columns, alleles, ploidy): the chance that a read shows that allele
    swapped: np.ndarray  # the chance that a pair's alleles belong the other way round
    junctions: np.ndarray  # the odds in nats against trading a pair from this column on


class Messages(NamedTuple):
    """Per entry."""

    forward: np.ndarray  # (entries, ploidy): its haplotype, from its row so far, itself included
    backward: np.ndarray  # the same from the rest of its row
    fits: np.ndarray  # the chance that its allele is the true one, from the rest of its row


class _Junction(NamedTuple):
    """The rows that cross the junction which the pass has reached."""

    open_entries: np.ndarray  # the last entry of each before the junction
    order: np.ndarray  # which of the haplotypes ahead each one behind now continues as
    products: np.ndarray
    odds: np.ndarray


def called_haplotypes(copies: np.ndarray, ploidy: int) -> Haplotypes:
    """Each site with its called alleles in rising order."""
    count, allele_count = len(copies), np.count_nonzero(copies.any(axis=0))
    sites = np.zeros(count, SITE)
    ends = np.cumsum(copies[:, :allele_count], axis=1)
    sites["alleles"][:, :ploidy] = (ends[:, None, :] <= np.arange(ploidy)[:, None]).sum(axis=2)
    swapped, junctions = np.zeros((2, count, ploidy, ploidy), np.float32)
    return Haplotypes(sites, np.zeros((count, allele_count, ploidy)), swapped, junctions)


def blank_messages(entries: int, ploidy: int) -> Messages:
    """Until a pass backward, the sites still to come count for nothing."""
    forward, backward = np.full((2, entries, ploidy), 1 / ploidy)
    return Messages(forward, backward, np.empty(entries))


def sweep(
    matrix: ReadMatrix,
    leans: np.ndarray,
    chains: Chains,
    priors: Priors,
    haplotypes: Haplotypes,
    messages: Messages,
    move: bool,
) -> None:
    """Weigh every junction and site from left to right, given the backward messages.

    `leans` are towards each entry's own allele. With `move`, the haplotypes change wherever that
    raises the posterior.
    """
    _, allele_count, ploidy = haplotypes.shown.shape
    depth = np.diff(matrix.column_starts).max()
    pile = Pile(np.empty(depth, np.int64), np.empty(depth), np.empty((depth, ploidy)))
    open_entries = np.empty(_MOST_OPEN + depth, np.int64)
    junction = _Junction(open_entries, np.arange(ploidy), *np.empty((2, ploidy, ploidy)))
    search = blank_search(ploidy, allele_count)
    _pass_forward(matrix, leans, chains, priors, haplotypes, messages, junction, pile, search, move)


@formula
def likelihood(lean: float, shown: float) -> float:
    """Of an entry, against a toss-up, on a haplotype that shows its allele with this chance."""
    return 1 + lean * (2 * shown - 1)


@helper
def normalise(vectors: np.ndarray, index: int, hold: float) -> None:
    """Make one vector sum to 1, and carry it across a join that holds with this lean."""
    ploidy, total = vectors.shape[1], 0.0
    for haplotype in range(ploidy):
        total += vectors[index, haplotype]
    scale, floor = hold / total, (1 - hold) / ploidy
    for haplotype in range(ploidy):
        vectors[index, haplotype] = scale * vectors[index, haplotype] + floor


@kernel
def pass_backward(
    entries: np.ndarray, leans: np.ndarray, chains: Chains, shown: np.ndarray, backward: np.ndarray
) -> None:
    for index in range(len(entries) - 1, -1, -1):
        later = chains.following[index]
        if later != NO_ENTRY:
            column, allele = entries[later].column, entries[later].allele
            for haplotype in range(backward.shape[1]):
                own = likelihood(leans[later], shown[column, allele, haplotype])
                backward[index, haplotype] = own * backward[later, haplotype]
            normalise(backward, index, chains.holds[later])


@kernel
def _pass_forward(
    matrix: ReadMatrix,
    leans: np.ndarray,
    chains: Chains,
    priors: Priors,
    haplotypes: Haplotypes,
    messages: Messages,
    junction: _Junction,
    pile: Pile,
    search: Search,
    move: bool,
) -> None:
    ploidy = len(junction.order)
    forward, backward, fits = messages
    open_count = 0
    for column in range(len(matrix.columns)):
        start, end = matrix.column_starts[column], matrix.column_starts[column + 1]
        site = haplotypes.sites[column]
        _cross_junction(messages, junction, open_count, move)
        for one in range(ploidy):
            for other in range(one + 1, ploidy):
                haplotypes.junctions[column, one, other] = junction.odds[one, other]
        _reorder(site.alleles, junction.order, search.fits)

        for index in range(start, end):
            _reorder(backward[index], junction.order, search.fits)
            earlier = chains.previous[index]
            for haplotype in range(ploidy):
                forward[index, haplotype] = (
                    1.0 if earlier == NO_ENTRY else forward[earlier, haplotype]
                )
            normalise(forward, index, chains.holds[index])
            entry = index - start
            pile.alleles[entry], pile.leans[entry] = matrix.entries[index].allele, leans[index]
            for haplotype in range(ploidy):
                pile.sides[entry, haplotype] = (
                    forward[index, haplotype] * backward[index, haplotype]
                )
            normalise(pile.sides, entry, 1.0)

        count = search_site(matrix.columns[column], pile, end - start, priors, search, site, move)
        _sum_posterior(search, count, site, haplotypes.shown[column], haplotypes.swapped[column])

        for index in range(start, end):
            fits[index] = 0.0
            for haplotype in range(ploidy):
                shown = haplotypes.shown[column, pile.alleles[index - start], haplotype]
                fits[index] += pile.sides[index - start, haplotype] * shown
                forward[index, haplotype] *= likelihood(leans[index], shown)
            normalise(forward, index, 1.0)
        open_count = _reopen(chains.following, junction.open_entries, open_count, start, end)


@helper
def _cross_junction(messages: Messages, junction: _Junction, open_count: int, move: bool) -> None:
    """Weigh each pair, and with `move` trade them while that raises the likelihood.

    What lies ahead is not touched: `order` is applied to it as the pass gets there.
    """
    open_entries, order, products, odds = junction
    forward, backward, _ = messages
    ploidy = len(order)
    if open_count == 0:
        for haplotype in range(ploidy):
            order[haplotype] = haplotype
    while True:
        weigh_swaps(forward, backward, open_entries, open_count, products, odds)
        first = second = 0
        least = -WORTH_A_MOVE
        for one in range(ploidy):
            for other in range(one + 1, ploidy):
                if odds[one, other] < least:
                    first, second, least = one, other, odds[one, other]
        if first == second or not move:
            return
        order[first], order[second] = order[second], order[first]
        for number in range(open_count):
            ahead = backward[open_entries[number]]
            ahead[first], ahead[second] = ahead[second], ahead[first]


@helper
def _reorder(values: np.ndarray, order: np.ndarray, spare: np.ndarray) -> None:
    for haplotype in range(len(order)):
        spare[haplotype] = values[order[haplotype]]
    for haplotype in range(len(order)):
        values[haplotype] = spare[haplotype]


@helper
def _sum_posterior(
    search: Search, count: int, site: Row, shown: np.ndarray, swapped: np.ndarray
) -> None:
    """`shown` is the mean over the site's states, but keeps its own alleles. A haplotype blurred
    by doubt would lose its reads to a clear one that it resembles, and so stay in doubt."""
    allele_count, ploidy = shown.shape
    for state in range(STATES):
        site.states[state] = 0.0
    for haplotype in range(ploidy):
        for allele in range(allele_count):
            shown[allele, haplotype] = 0.0
        for other in range(ploidy):
            swapped[haplotype, other] = 0.0
    site.miscalled = 0.0
    own = 0
    for number in range(count):
        account = search.accounts[number]
        move = search.moves[account.move]
        site.states[account.state] += account.weight
        if account.state < NOISE and account.miscalls:
            site.miscalled += account.weight
        if move.kind == SWAP:
            swapped[move.one, move.other] = account.weight
        elif account.state == site.state and move.kind == RESTATE:  # these are listed first
            own = number
        source = own if move.kind == SWAP or move.kind == CHANGE else number
        for allele in range(allele_count):
            for haplotype in range(ploidy):
                shown[allele, haplotype] += account.weight * search.shown[allele, haplotype, source]


@helper
def _reopen(
    following: np.ndarray, open_entries: np.ndarray, count: int, start: int, end: int
) -> int:
    """Move the junction past the entries from `start` to `end`. Returns the number now open."""
    kept = 0
    for number in range(count - _MOST_OPEN if count > _MOST_OPEN else 0, count):
        if following[open_entries[number]] >= end:
            open_entries[kept] = open_entries[number]
            kept += 1
    for index in range(start, end):
        if following[index] != NO_ENTRY:
            open_entries[kept] = index
            kept += 1
    return kept
