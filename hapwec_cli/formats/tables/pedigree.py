"""PLINK's PED and FAM: family, person, father, mother, sex, phenotype, and whatever follows."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import text_lines

UNKNOWN_SEX, MALE, FEMALE = range(3)
ROLES = ("father", "mother")
_COLUMNS = 6
_SEXES = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}
_NOBODY = ("0", "", ".", "-9", "NA")


class Person(NamedTuple):
    parents: tuple[str | None, str | None] = (None, None)  # in the order of ROLES
    sex: int = UNKNOWN_SEX


class Pedigree(NamedTuple):
    name: str  # of the file
    people: dict[str, Person]  # parents before their children

    def person(self, name: str) -> Person:
        return self.people.get(name, Person())


def read_pedigree(path: FilePath, samples: Collection[str]) -> Pedigree:
    """People are named as in `samples`: by their own ID, or as FAMILY_ID, which PLINK writes."""
    name = display_name(path)
    lines = {
        number: _fields(line, f"{name}, line {number}")
        for number, line in enumerate(text_lines(path), 1)
        if line.strip() and not line.startswith("#")
    }
    if not lines:
        raise HapwecError(f"{name}: names nobody; expected a pedigree in PLINK's PED or FAM form")
    own_ids = sum(person in samples for _, person, *_ in lines.values())
    prefixed = sum(f"{family}_{person}" in samples for family, person, *_ in lines.values())
    people: dict[str, Person] = {}
    for number, (family, *ids, sex, _) in lines.items():
        prefix = f"{family}_" if prefixed > own_ids else ""
        father, mother = (None if parent in _NOBODY else prefix + parent for parent in ids[1:])
        person = Person((father, mother), _SEXES.get(sex.lower().removesuffix(".0"), UNKNOWN_SEX))
        if people.setdefault(prefix + ids[0], person) != person:
            raise HapwecError(
                f"{name}, line {number}: {ids[0]} was listed before, with other parents or another"
                " sex; keep one line"
            )
    _infer_sexes(people, name)
    return Pedigree(name, {person: people[person] for person in _oldest_first(people, name)})


def _fields(line: str, where: str) -> list[str]:
    by_tab = [field.strip() for field in line.split("\t", _COLUMNS)[:_COLUMNS]]
    fields = by_tab if len(by_tab) == _COLUMNS else line.split(None, _COLUMNS)[:_COLUMNS]
    if len(fields) < _COLUMNS or not fields[1]:
        raise HapwecError(
            f"{where}: not a line of a pedigree; expected family, person, father, mother, sex and"
            " phenotype, with tabs or spaces between"
        )
    return [field.strip('"') for field in fields]  # as R writes tables


def _infer_sexes(people: dict[str, Person], name: str) -> None:
    """Parents without a line of their own are added."""
    for child, person in list(people.items()):
        for parent, role, sex in zip(person.parents, ROLES, (MALE, FEMALE), strict=True):
            if parent is None:
                continue
            known = people.get(parent, Person())
            if known.sex not in (UNKNOWN_SEX, sex) and parent != child:
                raise HapwecError(
                    f"{name}: {parent} is the {role} of {child}, but elsewhere has the other sex;"
                    " the third column is the father and the fourth the mother"
                )
            people[parent] = known._replace(sex=sex)


def _oldest_first(people: dict[str, Person], name: str) -> list[str]:
    parents = {child: filter(None, person.parents) for child, person in people.items()}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise HapwecError(
            f"{name}: {error.args[1][0]} is their own ancestor; mend the circle in the pedigree"
        ) from error
