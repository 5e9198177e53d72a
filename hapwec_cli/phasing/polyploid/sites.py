"""The likeliest account of one site, given which haplotype each of its rows is on.

Eight haplotypes can carry two alleles in 256 ways, and three in 6,561. So the search climbs from
the account that it has, one move at a time, and the posterior is taken over the last moves tried.
"""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.phasing.polyploid.states import (
    CHANGE,
    CLARITY,
    FILL,
    NOISE,
    RESTATE,
    SWAP,
    Priors,
    list_moves,
)
from hapwec_cli.phasing.polyploid.swaps import FLUSH_EVERY
from hapwec_cli.runtime.kernels import Row, helper

WORTH_A_MOVE = 1e-3  # in nats
_NEGLIGIBLE = 1e-5  # a chance of being on a haplotype, far below that of any wrong call
_LEAST_SHARE = 0.05  # of an allele in noise; with less, noise would pass for a homozygous site
_MOST_MOVES = 2 * MAX_PLOIDY
_FACTORIALS = np.array([float(math.factorial(count)) for count in range(MAX_PLOIDY + 1)])

ACCOUNT = np.dtype(
    [
        ("alleles", np.uint8, MAX_PLOIDY),  # on each haplotype
        ("state", np.int64),
        ("move", np.int64),  # that led here
        ("miscalls", np.int64),  # steps from the called dosage
        ("weight", np.float64),  # the logarithm of prior times likelihood; at last, the posterior
    ]
)


class Pile(NamedTuple):
    """The entries of one site."""

    alleles: np.ndarray
    leans: np.ndarray  # towards that allele
    sides: np.ndarray  # (entries, ploidy): where the rest of its row puts it


class Search(NamedTuple):
    """Room for the accounts that are one move away."""

    moves: np.ndarray
    accounts: np.ndarray
    shown: np.ndarray  # (allele, haplotype, account): the chance that a read shows that allele
    products: np.ndarray  # per account
    fits: np.ndarray  # per account
    counts: np.ndarray  # per allele
    shares: np.ndarray  # per allele, of the site's reads


def blank_search(ploidy: int, allele_count: int) -> Search:
    moves = list_moves(ploidy, allele_count)
    return Search(
        moves,
        np.zeros(len(moves), ACCOUNT),
        np.empty((allele_count, ploidy, len(moves))),
        np.empty(len(moves)),
        np.empty(len(moves)),
        np.empty(allele_count, np.int64),
        np.empty(allele_count),
    )


@helper
def search_site(
    column: Row, pile: Pile, depth: int, priors: Priors, search: Search, site: Row, move: bool
) -> int:
    """Leave the posterior in `search.accounts`, and return their number.

    With `move`, the site's alleles and state become those of the likeliest heterozygous account.
    """
    accounts = search.accounts
    _count_alleles(pile, depth, search.shares)
    for _ in range(_MOST_MOVES):
        count = _list_accounts(column, priors, search, site)
        _add_likelihoods(pile, depth, search, count)
        best, margin = 0, -math.inf
        for number in range(count):
            account = accounts[number]
            stays = search.moves[account.move].kind == RESTATE and account.state == site.state
            weight = account.weight + (WORTH_A_MOVE if stays else 0.0)
            if account.state < NOISE and weight > margin:
                best, margin = -1 if stays else number, weight
        if best < 0 or not move:
            break
        site.state = accounts[best].state
        for haplotype in range(MAX_PLOIDY):
            site.alleles[haplotype] = accounts[best].alleles[haplotype]

    heaviest, total = -math.inf, 0.0
    for number in range(count):
        if accounts[number].weight > heaviest:
            heaviest = accounts[number].weight
    for number in range(count):
        accounts[number].weight = math.exp(accounts[number].weight - heaviest)
        total += accounts[number].weight
    for number in range(count):
        accounts[number].weight /= total
    return count


@helper
def _count_alleles(pile: Pile, depth: int, shares: np.ndarray) -> None:
    total = 1.0
    for allele in range(len(shares)):
        shares[allele] = 0.0
    for entry in range(depth):
        shares[pile.alleles[entry]] += abs(pile.leans[entry])
        total += abs(pile.leans[entry])
    for allele in range(len(shares)):
        shares[allele] = _LEAST_SHARE + (1 - 2 * _LEAST_SHARE) * (shares[allele] + 0.5) / total


@helper
def _list_accounts(column: Row, priors: Priors, search: Search, site: Row) -> int:
    """Fill in each account that a move leads to, with its prior. Returns their number."""
    allele_count, ploidy, _ = search.shown.shape
    count = 0
    for number in range(len(search.moves)):
        account = search.accounts[count]
        if not _make_move(search.moves[number], column, site, account):
            continue
        prior = priors.states[column.context, account.state]
        account.miscalls = 0
        if account.state < NOISE:
            prior *= _dosage_prior(column, priors, search.counts, account, ploidy)
        if prior == 0.0:
            continue
        account.move, account.weight = number, math.log(prior)
        clarity = CLARITY[account.state]
        for allele in range(allele_count):
            for haplotype in range(ploidy):
                own = clarity if account.alleles[haplotype] == allele else 0.0
                search.shown[allele, haplotype, count] = own + (1 - clarity) * search.shares[allele]
        count += 1
    return count


@helper
def _make_move(move: Row, column: Row, site: Row, account: Row) -> bool:
    """Set the account's state and alleles, unless the move is idle or names no called allele."""
    one, other = site.alleles[move.one], site.alleles[move.other]
    idle = (move.kind == SWAP and one == other) or (move.kind == CHANGE and one == move.allele)
    if idle or column.copies[move.allele] == 0:
        return False
    account.state = move.state if move.kind == RESTATE or move.kind == FILL else site.state
    for haplotype in range(MAX_PLOIDY):
        account.alleles[haplotype] = move.allele if move.kind == FILL else site.alleles[haplotype]
    if move.kind == SWAP:
        account.alleles[move.one], account.alleles[move.other] = other, one
    elif move.kind == CHANGE:
        account.alleles[move.one] = move.allele
    return True


@helper
def _dosage_prior(
    column: Row, priors: Priors, counts: np.ndarray, account: Row, ploidy: int
) -> float:
    """Of a heterozygous account, whose `miscalls` it sets. A dosage's orders are equally likely."""
    for allele in range(len(counts)):
        counts[allele] = 0
    for haplotype in range(ploidy):
        counts[account.alleles[haplotype]] += 1
    prior = 1.0 / _FACTORIALS[ploidy]
    for allele in range(len(counts)):
        if counts[allele] == ploidy:
            return 0.0
        prior *= _FACTORIALS[counts[allele]]
        for _ in range(counts[allele] - column.copies[allele]):
            account.miscalls += 1
            prior *= priors.miscalls[column.context]
    return prior


@helper
def _add_likelihoods(pile: Pile, depth: int, search: Search, count: int) -> None:
    """An entry's likelihood is 1 + lean·(2·fit − 1), where `fit` is the chance of its allele."""
    shown, products, fits = search.shown, search.products, search.fits
    for number in range(count):
        products[number], fits[number] = 1.0, 0.0
    for entry in range(depth):
        allele, lean = pile.alleles[entry], pile.leans[entry]
        for haplotype in range(shown.shape[1]):
            side = pile.sides[entry, haplotype]
            if side > _NEGLIGIBLE:
                for number in range(count):
                    fits[number] += side * shown[allele, haplotype, number]
        for number in range(count):
            products[number] *= 1 + lean * (2 * fits[number] - 1)
            fits[number] = 0.0
        if entry % FLUSH_EVERY == FLUSH_EVERY - 1 or entry == depth - 1:
            for number in range(count):
                search.accounts[number].weight += math.log(products[number])
                products[number] = 1.0
