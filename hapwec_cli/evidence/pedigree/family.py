"""What the members of a family tell each other about one contig.

All arrays of odds are per record, in phred, for a person's higher allele against the lower.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.evidence.genetics.recombination import crossover_chances
from hapwec_cli.evidence.pedigree.relations import FATHER, MOTHER, NOBODY, Relations
from hapwec_cli.evidence.pedigree.sharing import INHERITED, share_one_haplotype, trace_descent
from hapwec_cli.evidence.pedigree.sides import allele_odds
from hapwec_cli.evidence.rows import Rows
from hapwec_cli.model.matrix import RELATIVE, Phasing
from hapwec_cli.model.observations import ERROR_OF_QUALITY

# A row's entries count as independent, so none may hang on a doubt that its neighbours share.
_SURELY_INHERITED, _SURELY_SHARED = 0.99, 0.999
_MOST_DOUBT = 0.03  # of the side of a block
_MOST_ODDS = 30  # for an allele that a relative's phase gives
_PRIOR_ERROR, _PRIOR_SITES = 0.003, 300  # of a homozygous call, until Mendel's law shows better
_KIN_ERROR = 0.01
_PATERNAL_SIGN = {FATHER: 1, MOTHER: -1}


class Family:
    """Gives each person's rows, and takes in their phase for the rows of the others.

    What a person hears never comes from their own reads, which would then count twice.
    """

    def __init__(self, relations: Relations, genotypes: Genotypes, morgans: np.ndarray) -> None:
        self._relations, self._genotypes, self._morgans = relations, genotypes, morgans
        self._nothing = np.zeros(len(morgans))
        # These are by child and role, and all their odds are for the child's paternal allele.
        self._inherited: dict[tuple[int, int], np.ndarray] = {}
        self._errors: dict[tuple[int, int], float] = {}
        self._from_parent = defaultdict[tuple[int, int], np.ndarray](self._nothing.copy)
        self._for_parent: dict[tuple[int, int], np.ndarray] = {}
        for child, parents in enumerate(relations.parents):
            for role in self._roles(child):
                self._trace(child, parents, role)
        self._mendelian = [self._mendelian_odds(child) for child in range(len(relations.names))]
        self._for_parent = {(child, role): self._mendelian[child] for child, role in self._errors}
        self._solved: set[int] = set()

    def rows(self, person: int, records: np.ndarray) -> list[Rows]:
        """`records` has the record of each of the person's columns, or -1."""
        rows = [_row(records, self._origin_odds(person), self._nothing)]
        for child, role in self._relations.children[person]:
            rows.append(_row(records, self._passed_on(person, child, role), self._morgans))
        return [*rows, *self._rows_of_kin(person, records)]

    def learn(self, person: int, records: np.ndarray, phasing: Phasing) -> None:
        paternal = self.paternal_odds(person, records, phasing, _MOST_DOUBT)
        paternal = self._per_record(records, paternal.clip(-_MOST_ODDS, _MOST_ODDS))
        for role in self._roles(person):
            # Later rounds add what the parents told, and neither may hear its own words back.
            news = self._from_parent[person, 1 - role] != 0 if person in self._solved else True
            news = news & (self._from_parent[person, role] == 0)
            known = self._for_parent[person, role]
            self._for_parent[person, role] = np.where(news, paternal, known)
        self._solved.add(person)
        for child, role in self._relations.children[person]:
            self._tell_child(person, child, role, records, phasing)

    def paternal_odds(
        self, person: int, records: np.ndarray, phasing: Phasing, most_doubt: float = 0.5
    ) -> np.ndarray:
        """Per column of the person's matrix."""
        odds = _per_column(records, self._origin_odds(person))
        carried = allele_odds(phasing, odds, np.zeros(len(records)), most_doubt)
        return carried * ~_per_column(records, ~self._biparental(person))

    def _roles(self, child: int) -> list[int]:
        return [role for role in (FATHER, MOTHER) if self._relations.parents[child][role] != NOBODY]

    def _trace(self, child: int, parents: tuple[int, int], role: int) -> None:
        """A heterozygous parent who is called homozygous is as likely to oppose a homozygous
        child as to mislead a heterozygous one, so the first gives the rate of the second."""
        genotypes = self._genotypes
        chances, compared, opposed = trace_descent(genotypes, child, parents, role)
        inherited = chances[:, INHERITED] > _SURELY_INHERITED
        telling = compared & genotypes.heterozygous(child) & genotypes.homozygous(parents[role])
        wrong = np.count_nonzero(opposed & inherited) + _PRIOR_ERROR * _PRIOR_SITES
        self._errors[child, role] = wrong / (np.count_nonzero(telling & inherited) + _PRIOR_SITES)
        self._inherited[child, role] = inherited

    def _biparental(self, child: int) -> np.ndarray:
        inherited = [self._inherited[child, role] for role in self._roles(child)]
        return np.all([~self._genotypes.single[child], *inherited], axis=0)

    def _mendelian_odds(self, child: int) -> np.ndarray:
        """From the parents' genotypes alone. A new mutation, which neither has, gets none."""
        genotypes, odds = self._genotypes, self._nothing.copy()
        alleles, parents = genotypes.alleles[child], self._relations.parents[child]
        given = [
            self._allele_odds(parents[role], child, self._errors[child, role])
            * _PATERNAL_SIGN[role]
            for role in self._roles(child)
        ]
        if not given:
            return odds
        odds = np.where(given[0] * given[-1] < 0, 0, np.sum(given, axis=0))
        for role in self._roles(child):
            opposed = ~genotypes.carries(parents[role], alleles).any(0)
            odds[opposed & genotypes.called(parents[role])] = 0
        return odds * self._biparental(child)

    def _allele_odds(self, giver: int, taker: int, error: float) -> np.ndarray:
        """That a haplotype of `giver` has the higher of the two alleles of `taker`."""
        genotypes = self._genotypes
        has_lower, has_higher = genotypes.carries(giver, genotypes.alleles[taker])
        errors = np.minimum(error + ERROR_OF_QUALITY[genotypes.qualities[giver]], 0.5)
        signs = (has_higher.astype(int) - has_lower) * genotypes.heterozygous(taker)
        return signs * 10 * np.log10((1 - errors) / errors)

    def _origin_odds(self, child: int) -> np.ndarray:
        told = sum(self._from_parent[child, role] for role in self._roles(child))
        return self._mendelian[child] + told * self._biparental(child)

    def _passed_on(self, parent: int, child: int, role: int) -> np.ndarray:
        """Which of the parent's alleles the child has."""
        genotypes = self._genotypes
        by_phase = self._for_parent[child, role] * _PATERNAL_SIGN[role]
        by_genotype = self._allele_odds(child, parent, self._errors[child, role])
        odds = np.where(by_genotype != 0, by_genotype, by_phase * self._alike(parent, child))
        return odds * self._inherited[child, role] * genotypes.heterozygous(parent)

    def _tell_child(
        self, parent: int, child: int, role: int, records: np.ndarray, phasing: Phasing
    ) -> None:
        """The parent's phase settles the sites where the child's own origin is open."""
        passed = _per_column(records, self._passed_on(parent, child, role))
        carried = allele_odds(phasing, passed, _per_column(records, self._morgans), _MOST_DOUBT)
        odds = self._per_record(records, carried.clip(-_MOST_ODDS, _MOST_ODDS))
        is_open = (self._for_parent[child, role] == 0) & self._alike(parent, child)
        self._from_parent[child, role] = odds * is_open * _PATERNAL_SIGN[role]

    def _alike(self, one: int, other: int) -> np.ndarray:
        return (self._genotypes.alleles[one] == self._genotypes.alleles[other]).all(0)

    def _rows_of_kin(self, person: int, records: np.ndarray) -> Iterator[Rows]:
        """A row for each stretch where one haplotype is shared; the next may be the other."""
        for relative in self._relations.kin[person]:
            chances = share_one_haplotype(self._genotypes, person, relative, self._morgans)
            shared = chances > _SURELY_SHARED
            odds = self._allele_odds(relative, person, _KIN_ERROR) * shared
            row = _row(records, odds, self._morgans)
            stretches = np.cumsum(~shared)[records[row.columns]]
            yield row._replace(starts=np.diff(stretches, prepend=-1) > 0)

    def _per_record(self, records: np.ndarray, values: np.ndarray) -> np.ndarray:
        spread = self._nothing.copy()
        spread[records[records >= 0]] = values[records >= 0]
        return spread


def _per_column(records: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A column without a record has the value 0."""
    return np.append(values, np.zeros(1, values.dtype))[records]


def _row(records: np.ndarray, odds: np.ndarray, morgans: np.ndarray) -> Rows:
    of_column = _per_column(records, odds)
    columns = np.flatnonzero(np.abs(of_column) >= 1)
    switch_chances = crossover_chances(morgans[records[columns]])
    return Rows(RELATIVE, columns, of_column[columns], switch_chances, np.arange(len(columns)) == 0)
