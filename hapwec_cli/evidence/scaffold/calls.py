"""A scaffold's phased calls, and whether they fit the sample's."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.by_contig import ByContig
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.vcf.call_sets import columns_in
from hapwec_cli.formats.vcf.phased_calls import PHASED, call_batches
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf
from hapwec_cli.formats.vcf.variants import allele_keys, find_keys, read_variants

log = logging.getLogger(__name__)
# Of another person's heterozygous variants that the sample has too, it has a third twice.
_MOST_HOMOZYGOUS, _LEAST_SITES, _LEAST_SITES_IN_REGION = 0.15, 50, 500
_LEAST_SHARED = 0.02

_CALL = np.dtype(
    [
        ("keys", np.int64, 2),  # of the alleles, by haplotype
        ("block", np.int64),
        ("person", np.int32),
        ("junction_quality", np.uint8),
    ],
    align=True,
)


class Scaffold:
    """People are numbered as in `columns`, which are those of the samples in `vcf`."""

    def __init__(self, path: FilePath, vcf: Vcf, columns: Sequence[int], cleanup: ExitStack):
        self._calls, self._main = ByContig(_CALL, cleanup), vcf
        self._names = [vcf.samples[column] for column in columns]
        self._counts = np.zeros((len(columns), 3), int)  # calls, heterozygous here, homozygous here
        with open_vcf(path, vcf.regions or ()) as scaffold:
            self.name = scaffold.name
            self._store(scaffold, np.array(columns_in(scaffold, vcf, columns)))
        if not self._calls.ranges and not vcf.regions:
            raise HapwecError(f"{self.name}: has no phased calls of the sample; give a phased VCF")

    def read(self, genotypes: Genotypes) -> np.ndarray:
        """The calls on one contig, for `scaffold_rows`."""
        calls = self._calls.read(bare_name(genotypes.contig))
        for person in np.unique(calls["person"]):
            keys = calls["keys"][calls["person"] == person].min(1)
            own = genotypes.keys[person].min(0)
            shared = find_keys(keys, own)
            twice = (genotypes.keys[person, 0] == genotypes.keys[person, 1])[shared[shared >= 0]]
            self._counts[person] += len(keys), np.count_nonzero(~twice), np.count_nonzero(twice)
        return calls

    def finish(self, identity_check: bool) -> None:
        regional = bool(self._main.regions)
        least = _LEAST_SITES_IN_REGION if regional else _LEAST_SITES
        for name, (_, once, twice) in zip(self._names, self._counts, strict=True):
            if (
                identity_check
                and once + twice >= least
                and twice > _MOST_HOMOZYGOUS * (once + twice)
            ):
                raise HapwecError(
                    f"{self.name}: {twice / (once + twice):.0%} of its heterozygous calls are"
                    f" homozygous in sample {name}, so it seems to be another individual's; check"
                    " for a mix-up, or add --no-identity-check"
                )
        calls, shared, _ = self._counts.sum(0)
        if shared <= _LEAST_SHARED * calls:
            problem = f"{self.name}: shares only {shared} phased calls with {self._main.name}"
            if not regional:
                raise HapwecError(f"{problem}; give one of the same sample and genome build")
            log.warning(problem)

    def _store(self, scaffold: Vcf, columns: np.ndarray) -> None:
        people = np.flatnonzero(columns >= 0)
        for batch, calls in call_batches(scaffold, columns[people].tolist(), {}, PHASED):
            calls = calls.compress(calls["ploidy"] == 2)
            records = np.searchsorted(batch.ordinals, calls["record"])
            rows = np.zeros(len(calls), _CALL)
            alleles = calls["alleles"][:, :2]
            rows["keys"] = allele_keys(read_variants(batch), records[:, None], alleles)
            rows["block"], rows["person"] = calls["phase_set"], people[calls["sample"]]
            rows["junction_quality"] = calls["junction_quality"]
            contigs = [bare_name(contig) for contig in batch.contigs]
            self._calls.append(rows, contigs, np.searchsorted(records, batch.contig_starts))
