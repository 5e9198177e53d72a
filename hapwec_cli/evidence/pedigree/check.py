"""Noticing that the genotypes contradict the pedigree, before any read is touched."""

import logging
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.genetics.genotypes import (
    X_CONTIG,
    Genotypes,
    GenotypeStore,
    has_two_parents,
)
from hapwec_cli.evidence.pedigree.relations import NOBODY, Relations
from hapwec_cli.evidence.pedigree.sharing import INHERITED, UNRELATED, trace_descent
from hapwec_cli.formats.contig_names import bare_name, some_names
from hapwec_cli.formats.tables.pedigree import ROLES

log = logging.getLogger(__name__)
# A true parent shares a haplotype at all sites, and a sibling in a parent's place at 75%.
_MOST_UNSHARED = 0.15
_MOST_DISOMY = 2 / 3  # of all sites; beyond it, a single parent is more likely a stranger
_LEAST_OPPOSED, _LEAST_OPPOSED_IN_REGION = 5, 50
_NOTABLE_OPPOSED = 10
# Of the calls with ALT on X, about 55% are heterozygous in a woman, and few in a man.
_LEAST_X_CALLS, _MOST_IN_ONE_X, _LEAST_IN_TWO_X = 30, 0.2, 0.35
_ADVICE = "check for swapped samples and mend the pedigree, or add --no-identity-check"


class _Tally(NamedTuple):
    """The sites of one contig, for one child and one parent."""

    contig: str
    compared: int
    unshared: int  # where the child has no haplotype of the parent
    unrelated: int  # those of them that the other parent cannot account for
    opposed: int  # those of them where the two have no allele in common


def check_pedigree(store: GenotypeStore, relations: Relations, name: str, regional: bool) -> None:
    """A `regional` job may get just one small contig of false calls, which is no mix-up."""
    tallies: dict[tuple[int, int], list[_Tally]] = defaultdict(list)
    for contig in filter(has_two_parents, store.contigs):
        genotypes = store.read(contig)
        if bare_name(contig) == X_CONTIG:
            _check_sexes(genotypes, relations, name)
            continue
        for child, parents in enumerate(relations.parents):
            for role in np.flatnonzero(np.array(parents) != NOBODY).tolist():
                tallies[child, role].append(_tally(genotypes, child, parents, role))
    least_opposed = _LEAST_OPPOSED_IN_REGION if regional else _LEAST_OPPOSED
    faults, notes = [], []
    for (child, role), contigs in tallies.items():
        parents = relations.parents[child]
        child_name, parent_name = relations.names[child], relations.names[parents[role]]
        share = _unexplained_share(contigs, alone=NOBODY in parents)
        if share > _MOST_UNSHARED and sum(tally.opposed for tally in contigs) >= least_opposed:
            faults.append(
                f"{parent_name} is not the {ROLES[role]} of {child_name}, as they share no"
                f" haplotype along {share:.0%} of the calls"
            )
        elif notable := [tally.contig for tally in contigs if tally.opposed >= _NOTABLE_OPPOSED]:
            notes.append(
                f"on part of {some_names(notable)}, {child_name} has no haplotype of"
                f" {parent_name} (uniparental disomy, a deletion or wrong calls); no parent of"
                " origin is given there"
            )
    if faults:
        raise HapwecError(f"{name}: by their genotypes, {'; '.join(faults[:3])}; {_ADVICE}")
    for note in notes:
        log.warning(note)


def _tally(genotypes: Genotypes, child: int, parents: tuple[int, int], role: int) -> _Tally:
    chances, compared, opposed = trace_descent(genotypes, child, parents, role)
    unshared = compared & (chances[:, INHERITED] < 0.5)
    unrelated = compared & (chances[:, UNRELATED] > 0.5)
    masks = compared, unshared, unrelated, opposed & unshared
    return _Tally(genotypes.contig, *(int(mask.sum()) for mask in masks))


def _unexplained_share(contigs: list[_Tally], alone: bool) -> float:
    """With one parent `alone`, a disomy looks like no kinship, but it keeps to one contig."""
    compared = max(sum(tally.compared for tally in contigs), 1)
    if not alone:
        return sum(tally.unrelated for tally in contigs) / compared
    shares = sorted(tally.unshared / compared for tally in contigs)
    return sum(shares if shares[-1] > _MOST_DISOMY else shares[:-1])


def _check_sexes(genotypes: Genotypes, relations: Relations, name: str) -> None:
    """Only X shows that father and mother are swapped with each other."""
    for child, (father, mother) in enumerate(relations.parents):
        if NOBODY in (father, mother):
            continue
        paternal, maternal = (_heterozygous_share(genotypes, p) for p in (father, mother))
        if paternal > _LEAST_IN_TWO_X and maternal < _MOST_IN_ONE_X:
            names = [relations.names[person] for person in (father, mother, child)]
            raise HapwecError(
                "{}: the father {} has two X chromosomes and the mother {} has one, so the parents"
                " of {} seem swapped; {}".format(name, *names, _ADVICE)
            )


def _heterozygous_share(genotypes: Genotypes, person: int) -> float:
    """Of the calls with ALT; NaN if they are few."""
    count = np.count_nonzero(genotypes.alleles[person, 1] > 0)
    return genotypes.heterozygous(person).sum() / count if count >= _LEAST_X_CALLS else np.nan
