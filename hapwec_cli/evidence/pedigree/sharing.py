"""Where along a contig two relatives share a haplotype, judged by their genotypes."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.evidence.genetics.markov import posterior
from hapwec_cli.evidence.genetics.recombination import crossover_chances
from hapwec_cli.evidence.pedigree.relations import FATHER, NOBODY

_TRUSTED_QUALITY = 13  # a genotype of lower GQ proves no contradiction

# A child has a haplotype of this parent; or the other parent's alone, by uniparental disomy or a
# deletion; or one from a stranger. Likelihoods are relative to the first. They are milder than
# the rates at single sites, because linkage makes neighbouring sites repeat each other.
INHERITED, UNIPARENTAL, UNRELATED = range(3)
_DESCENT_PRIOR = np.array([0.998, 0.001, 0.001])
_DESCENT_REDRAW = 0.005  # per site
_OPPOSED = (1, 20, 20)  # they have no allele in common
_NEEDED = (1, 0.02, 0.8)  # the child has an allele that only this parent has
_BOTH_FIT = (1, 1, 0.96)  # the other parent could have given both alleles
_ONLY_FITS = (1, 0.96, 0.96)  # the other parent's genotype is unknown
_SILENT = (1, 1, 1)

# Siblings, or a grandparent and grandchild, share 0, 1 or 2 haplotypes.
_SHARING_PRIOR = np.array([0.3, 0.5, 0.2])
_SHARING_REDRAWS_PER_CROSSOVER = 6  # four meioses, and a redraw may keep the state
_LEAST_REDRAW = 1e-9
_NONE_IN_COMMON, _DIFFERENT, _SAME = (20, 1, 0.2), (0.96, 1, 0.3), (0.94, 1, 1.15)


class Descent(NamedTuple):
    """Per record, for one child and one parent."""

    chances: np.ndarray  # and per state
    compared: np.ndarray  # both have a trusted genotype, and one has ALT
    opposed: np.ndarray


def trace_descent(genotypes: Genotypes, child: int, parents: tuple[int, int], role: int) -> Descent:
    parent, other = parents[role], parents[1 - role]
    alleles = genotypes.alleles[child]
    compared, opposed = _compare(genotypes, child, parent)
    maternal_only = genotypes.single[child] & (role == FATHER)  # a single X is the mother's
    compared &= ~maternal_only
    other_known = needed = np.zeros_like(compared)
    if other != NOBODY:
        other_known = _trusted(genotypes, other)
        only_here = genotypes.carries(parent, alleles) & ~genotypes.carries(other, alleles)
        needed = other_known & only_here.any(0)
    cases = np.select([~compared, opposed, needed, other_known], range(4), 4)
    likelihoods = np.array([_SILENT, _OPPOSED, _NEEDED, _BOTH_FIT, _ONLY_FITS])[cases]
    chances = posterior(likelihoods, _DESCENT_REDRAW, _DESCENT_PRIOR)
    chances[maternal_only] = np.eye(len(_DESCENT_PRIOR))[UNIPARENTAL]
    return Descent(chances, compared, opposed)


def share_one_haplotype(
    genotypes: Genotypes, person: int, relative: int, morgans: np.ndarray
) -> np.ndarray:
    """At each record, the chance that the two share exactly one."""
    compared, opposed = _compare(genotypes, person, relative)
    same = (genotypes.alleles[person] == genotypes.alleles[relative]).all(0)
    cases = np.select([~compared, opposed, same], range(3), 3)
    likelihoods = np.array([_SILENT, _NONE_IN_COMMON, _SAME, _DIFFERENT])[cases]
    redraws = _SHARING_REDRAWS_PER_CROSSOVER * crossover_chances(morgans)
    return posterior(likelihoods, redraws.clip(_LEAST_REDRAW, 1), _SHARING_PRIOR)[:, 1]


def _trusted(genotypes: Genotypes, person: int) -> np.ndarray:
    return genotypes.called(person) & (genotypes.qualities[person] >= _TRUSTED_QUALITY)


def _compare(genotypes: Genotypes, one: int, other: int) -> tuple[np.ndarray, np.ndarray]:
    """The records that can tell anything, and those where the two have no allele in common."""
    has_alt = (genotypes.alleles[[one, other], 1] > 0).any(0)
    compared = _trusted(genotypes, one) & _trusted(genotypes, other) & has_alt
    return compared, compared & ~genotypes.carries(other, genotypes.alleles[one]).any(0)
