"""The genotypes of some people at every record, for the sources that reason from genotypes."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.genetics.markov import posterior
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.binary import TAB, find_byte, parse_count
from hapwec_cli.formats.files.by_contig import ByContig
from hapwec_cli.formats.tables.pedigree import FEMALE, MALE, UNKNOWN_SEX
from hapwec_cli.formats.vcf.genotypes import read_genotypes
from hapwec_cli.formats.vcf.lines import (
    COLON,
    DOT,
    FORMAT,
    LINE_END,
    MISSING_ALLELE,
    SAMPLES,
    VcfBatch,
    key_slot,
    nth_part,
    passes_filter,
)
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.formats.vcf.variants import allele_keys, read_variants
from hapwec_cli.runtime.kernels import kernel

UNSTATED_QUALITY = 99
_QUALITY_KEY = int.from_bytes(b"GQ", "little")
X_CONTIG, _SINGLE_PARENT_CONTIGS = "X", ("Y", "MT")

# A stretch of X is present twice or once. These are the shares of heterozygous calls among those
# with ALT; the second are false calls. No pseudoautosomal region is assumed, as builds differ.
_HETEROZYGOUS_SHARES = np.array([0.55, 0.1])
_SINGLE_X_PRIOR = {MALE: 0.999, UNKNOWN_SEX: 0.5}
_X_REDRAW = 1e-4  # per call


class Genotypes(NamedTuple):
    """The records of a contig where anyone has ALT. The last four are indexed by person first."""

    contig: str
    records: np.ndarray
    positions: np.ndarray  # POS
    ref_bases: np.ndarray
    alleles: np.ndarray  # (people, 2, records): lower and higher; a haploid call counts twice
    keys: np.ndarray  # of those alleles
    qualities: np.ndarray  # GQ
    single: np.ndarray  # where a person has one X only; heterozygous calls there count as missing

    def called(self, person: int) -> np.ndarray:
        return self.alleles[person, 0] != MISSING_ALLELE

    def heterozygous(self, person: int) -> np.ndarray:
        return self.alleles[person, 0] != self.alleles[person, 1]

    def homozygous(self, person: int) -> np.ndarray:
        return self.called(person) & ~self.heterozygous(person)

    def carries(self, person: int, alleles: np.ndarray) -> np.ndarray:
        """Whether the person has each of `alleles`, whose last axis is that of the records."""
        return (self.alleles[person, 0] == alleles) | (self.alleles[person, 1] == alleles)


def has_two_parents(contig: str) -> bool:
    return bare_name(contig) not in _SINGLE_PARENT_CONTIGS


class GenotypeStore:
    """People are numbered as in `columns`."""

    def __init__(
        self,
        vcf: Vcf,
        columns: Sequence[int],
        sexes: Sequence[int],
        use_filtered: bool,
        cleanup: ExitStack,
    ) -> None:
        people, self._sexes = len(columns), sexes
        self._dtype = np.dtype(
            [
                ("record", np.int64),
                ("keys", np.int64, (people, 2)),
                ("position", np.int32),
                ("alleles", np.int16, (people, 2)),
                ("qualities", np.uint8, (people,)),
                ("ref_base", np.uint8),
            ]
        )
        self._rows, slots = ByContig(self._dtype, cleanup), vcf.slots(columns)
        for batch in vcf.batches():
            rows, passed = self._parse(batch, slots, vcf.name)
            kept = (passed | use_filtered) & (rows["alleles"] > 0).any((1, 2))
            starts = np.append(0, np.cumsum(kept))[batch.contig_starts]
            self._rows.append(rows.compress(kept), batch.contigs, starts)

    @property
    def contigs(self) -> list[str]:
        return list(self._rows.ranges)

    def read(self, contig: str) -> Genotypes:
        rows = self._rows.read(contig)
        alleles, keys, qualities = (
            np.moveaxis(rows[field], 0, -1).copy() for field in ("alleles", "keys", "qualities")
        )
        single = np.zeros(qualities.shape, bool)
        if bare_name(contig) == X_CONTIG:
            for person, sex in enumerate(self._sexes):
                single[person] = sex != FEMALE and _has_one_x(alleles[person], sex)
                false = single[person] & (alleles[person, 0] != alleles[person, 1])
                alleles[person][:, false] = MISSING_ALLELE
        records, positions = rows["record"].copy(), rows["position"].astype(np.int64)
        bases = rows["ref_base"].copy()
        return Genotypes(contig, records, positions, bases, alleles, keys, qualities, single)

    def _parse(self, batch: VcfBatch, slots: np.ndarray, name: str) -> tuple[np.ndarray, ...]:
        alleles, ploidies, _ = read_genotypes(batch, slots, 2, name)
        alleles = np.sort(np.where((ploidies == 1)[..., None], alleles[..., :1], alleles))
        alleles[(alleles[..., 0] < 0) | (ploidies > 2)] = MISSING_ALLELE
        variants, records = read_variants(batch), np.arange(len(alleles))
        qualities, passed = np.empty(ploidies.shape, np.uint8), np.empty(len(alleles), bool)
        _read_qualities(batch.text, batch.fields, slots, qualities, passed)
        rows = np.empty(len(alleles), self._dtype)
        rows["record"], rows["position"] = batch.ordinals, batch.positions
        rows["alleles"], rows["qualities"] = alleles, qualities
        rows["keys"] = allele_keys(variants, records[:, None, None], alleles)
        rows["ref_base"] = variants["ref_base"][variants["allele"] == 1]
        return rows, passed


def _has_one_x(alleles: np.ndarray, sex: int) -> np.ndarray:
    lower, higher = alleles[:, :, None]
    likelihoods = np.select(
        [lower != higher, lower > 0], [_HETEROZYGOUS_SHARES, 1 - _HETEROZYGOUS_SHARES], 1.0
    )
    prior = np.array([1 - _SINGLE_X_PRIOR[sex], _SINGLE_X_PRIOR[sex]])
    return posterior(likelihoods, _X_REDRAW, prior)[:, 1] > 0.5


@kernel
def _read_qualities(
    text: np.ndarray,
    fields: np.ndarray,
    slot_of_column: np.ndarray,
    qualities: np.ndarray,
    passed: np.ndarray,
) -> None:
    """Each call's GQ, and whether each record passed its FILTER."""
    for record in range(len(fields)):
        line = fields[record]
        passed[record] = passes_filter(text, line)
        key = key_slot(text, line[FORMAT], line[SAMPLES] - 1, _QUALITY_KEY)
        call = line[SAMPLES]
        for person in slot_of_column:
            call_end = find_byte(text, call, line[LINE_END] - 1, TAB)
            if person >= 0:
                start, end = nth_part(text, call, call_end, COLON, max(key, 0))
                quality = parse_count(text, start, find_byte(text, start, end, DOT))
                stated = key >= 0 and 0 <= quality < UNSTATED_QUALITY
                qualities[record, person] = quality if stated else UNSTATED_QUALITY
            call = call_end + 1
