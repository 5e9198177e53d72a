"""Whether the molecules that join two sites agree, as real ones do, or pair alleles by chance."""

import numpy as np

from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_PLOIDY

# A second real molecule with the same first allele shows another second allele 1 time in 10:
# by an error, or because two haplotypes of a polyploid share the first.
_CONCENTRATION = 0.25


def number_site_pairs(seen: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Number joins, from the observations `earlier` to those `later`, by their pair of sites."""
    pairs = locus_at(seen["site"][earlier], seen["site"][later])
    return np.unique(pairs, return_inverse=True)[1]


def agreement(seen: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Each join's part of the log odds that its pair of sites is joined by real molecules.

    By chance, a later allele is drawn from all that its site shows. On real molecules it follows
    from the earlier allele, whatever the phase and ploidy, and is drawn from a Pólya urn: mostly
    what the joins before it with that earlier allele have shown (Blackwell and MacQueen 1973).
    """
    urns = number_site_pairs(seen, earlier, later) * MAX_PLOIDY + seen["allele"][earlier]
    draws = _count_before(urns)
    like_draws = _count_before(urns * MAX_PLOIDY + seen["allele"][later])
    by_chance = _allele_shares(seen)[later]
    if_real = (like_draws + _CONCENTRATION * by_chance) / (draws + _CONCENTRATION)
    return np.log(if_real / by_chance)


def _allele_shares(seen: np.ndarray) -> np.ndarray:
    """For each observation, the share of those at its site that have its allele."""
    sites = seen["site"] - seen["site"][0]
    alleles = sites * np.int64(MAX_PLOIDY) + seen["allele"]
    return np.bincount(alleles)[alleles] / np.bincount(sites)[sites]


def _count_before(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts
