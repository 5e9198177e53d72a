"""The evidence beyond reads: relatives, a scaffold and a panel, opened and checked as one."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.genetics.genotypes import Genotypes, GenotypeStore, has_two_parents
from hapwec_cli.evidence.genetics.recombination import check_map, morgans_at
from hapwec_cli.evidence.job import Inputs, Selection
from hapwec_cli.evidence.panel.haplotypes import Haplotypes, Panel
from hapwec_cli.evidence.pedigree.check import check_pedigree
from hapwec_cli.evidence.pedigree.relations import Relations, relate, relatives_of
from hapwec_cli.evidence.scaffold.calls import Scaffold
from hapwec_cli.formats.contig_names import bare_name, some_names
from hapwec_cli.formats.tables.genetic_map import read_maps
from hapwec_cli.formats.tables.pedigree import Pedigree


class ContigSources(NamedTuple):
    """People are numbered as the job's samples are. Relatives who are not phased follow them."""

    genotypes: Genotypes
    morgans: np.ndarray  # of each record
    relations: Relations
    scaffold: np.ndarray | None
    panel: Haplotypes | None

    def records_of(self, sites: np.ndarray) -> np.ndarray:
        """The row of `genotypes` for each of these rows of a table of sites, or -1."""
        known = np.append(self.genotypes.records, -1)
        rows = np.searchsorted(known[:-1], sites["record"])
        return np.where((known[rows] == sites["record"]) & (sites["file"] == 0), rows, -1)


class Sources:
    def __init__(
        self,
        inputs: Inputs,
        selection: Selection,
        identity_check: bool,
        cleanup: ExitStack,
    ) -> None:
        vcf, pedigree = inputs.vcf, inputs.pedigree or Pedigree("", {})
        panels, maps, scaffold = selection.panels, selection.maps, selection.scaffold
        self._identity_check, self._phased = identity_check, list(range(len(inputs.columns)))
        self._panel = Panel(panels, vcf, inputs.collector.workers, cleanup) if panels else None
        self._scaffold = Scaffold(scaffold, vcf, inputs.columns, cleanup) if scaffold else None
        self._map = read_maps(maps)
        names = inputs.samples + relatives_of(pedigree, inputs.samples, vcf.samples)
        self._relations, self._strangers = relate(pedigree, names), relate(Pedigree("", {}), names)
        column_of = {name: column for column, name in enumerate(vcf.samples)}
        columns = [column_of[name] for name in names]
        sexes = [pedigree.person(name).sex for name in names]
        self._store = GenotypeStore(vcf, columns, sexes, selection.include_filtered, cleanup)
        if maps:
            contigs = list(filter(has_two_parents, self._store.contigs))
            check_map(self._map, some_names(map(str, maps)), contigs, bool(vcf.regions))
        if inputs.pedigree and identity_check:
            check_pedigree(self._store, self._relations, pedigree.name, bool(vcf.regions))

    def read(self, contig: str) -> ContigSources:
        """Y and the mitochondrion have one parent, so neither Mendel nor a panel can phase them."""
        genotypes, diploid = self._store.read(contig), has_two_parents(contig)
        return ContigSources(
            genotypes,
            morgans_at(genotypes.positions, self._map.get(bare_name(contig))),
            self._relations if diploid else self._strangers,
            self._scaffold.read(genotypes) if self._scaffold else None,
            self._panel.read(genotypes, self._phased) if self._panel and diploid else None,
        )

    def finish(self) -> None:
        """Refuse what only all contigs together show not to fit."""
        if self._panel:
            self._panel.finish()
        if self._scaffold:
            self._scaffold.finish(self._identity_check)
