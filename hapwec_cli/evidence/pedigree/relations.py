"""Who is whose parent, child or sibling, among the samples of a VCF."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import some_names
from hapwec_cli.formats.tables.pedigree import Pedigree

log = logging.getLogger(__name__)
NOBODY = -1
FATHER, MOTHER = 0, 1
_MOST_KIN = 8  # for one person; by then nearly all of a contig is shared with one of them


@dataclass(frozen=True)
class Relations:
    """People go by their number in `names`."""

    names: Sequence[str]
    parents: list[tuple[int, int]]  # by FATHER and MOTHER, or NOBODY
    children: list[list[tuple[int, int]]]  # each with the role that the person has for them
    kin: list[list[int]]  # siblings, grandparents and grandchildren, through a missing parent
    oldest_first: list[int]


def relatives_of(pedigree: Pedigree, people: Sequence[str], samples: Sequence[str]) -> list[str]:
    """The other `samples` in the families of `people`."""
    family_of = {person: {person} for person in pedigree.people}
    for child, person in pedigree.people.items():
        for parent in filter(None, person.parents):
            small, large = sorted((family_of[child], family_of[parent]), key=len)
            large |= small
            family_of.update(dict.fromkeys(small, large))
    relatives = set().union(*(family_of.get(person, ()) for person in people)) - set(people)
    return [sample for sample in samples if sample in relatives]


def check_names(pedigree: Pedigree, people: Sequence[str], samples: Sequence[str]) -> None:
    """A misspelt name would silently cost the phase that the pedigree was given for."""
    if people and not any(person in pedigree.people for person in people):
        raise HapwecError(
            f"{pedigree.name}: does not name {some_names(people)}, but"
            f" {some_names(pedigree.people)}; its second column must hold the VCF's sample names"
        )
    if strangers := [person for person in people if person not in pedigree.people]:
        log.warning(f"{pedigree.name} does not name {some_names(strangers)}")
    parents = {parent for person in people for parent in pedigree.person(person).parents}
    if absent := sorted(filter(None, parents - set(samples))):
        log.warning(f"the VCF has no genotypes of the parent {some_names(absent)}")


def relate(pedigree: Pedigree, names: Sequence[str]) -> Relations:
    number: dict[str | None, int] = {name: index for index, name in enumerate(names)}
    parents = [(NOBODY, NOBODY)] * len(names)
    children: list[list[tuple[int, int]]] = [[] for _ in names]
    missing_parents = defaultdict(list)
    for child, name in enumerate(names):
        father, mother = pedigree.person(name).parents
        parents[child] = number.get(father, NOBODY), number.get(mother, NOBODY)
        for role, parent in enumerate((father, mother)):
            if parent in number:
                children[number[parent]].append((child, role))
            elif parent:
                missing_parents[parent].append(child)
    kin: list[set[int]] = [set() for _ in names]
    for parent, offspring in missing_parents.items():
        elders = [number[elder] for elder in pedigree.person(parent).parents if elder in number]
        for child in offspring:
            kin[child].update(offspring, elders)
        for elder in elders:
            kin[elder].update(offspring)
    others = [sorted(people - {person})[:_MOST_KIN] for person, people in enumerate(kin)]
    order = [number[name] for name in dict.fromkeys([*pedigree.people, *names]) if name in number]
    return Relations(names, parents, children, others, order)
