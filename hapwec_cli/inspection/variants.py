"""Finding the variants that were asked about among a sample's heterozygous calls."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import match_contigs
from hapwec_cli.formats.regions import Region
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.lines import ALT, REF
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.inspection.questions import Wanted, WantedPair
from hapwec_cli.model.loci import contig_of, locus_at, position_of

MAX_PAIRS = 1_000_000
_LONGEST_SPELLED, _SHOWN_BASES = 30, 10


class Variant(NamedTuple):
    row: int  # of the calls
    allele: int  # as the record numbers it
    ref: str
    alt: str
    label: str


class Question(NamedTuple):
    first: Variant
    second: Variant
    name: str | None
    rows: range  # the calls whose reads are to answer it


class Catalogue:
    """One sample's heterozygous calls, with the text of their alleles."""

    def __init__(self, calls: Calls, files: Sequence[Vcf]) -> None:
        self.calls, self._vcf_name = calls, files[0].name
        self._loci = calls.table["locus"].copy()
        self._numbers = {name: number for number, name in enumerate(calls.contigs)}
        # One name at a time, since genes, candidates and pairs may each spell a contig their way.
        self._spelled = cache(lambda given: match_contigs([given], self._numbers).get(given))
        self._texts: dict[int, tuple[str, str]] = {}
        for number, vcf in enumerate(files):
            own = np.flatnonzero(calls.table["file"] == number)
            row_of = dict(zip(calls.table["record"][own].tolist(), own.tolist(), strict=True))
            for batch in vcf.batches():
                for record, ordinal in enumerate(batch.ordinals.tolist()):
                    if ordinal in row_of:
                        self._texts[row_of[ordinal]] = (
                            batch.column(record, REF),
                            batch.column(record, ALT),
                        )

    def rows_in(self, region: Region) -> range:
        contig = self._spelled(region.contig)
        if contig is None:
            return range(0)
        edges = locus_at(self._numbers[contig], np.array([region.start, region.end]))
        return range(*np.searchsorted(self._loci, edges, "right").tolist())

    def variants_of(self, row: int) -> list[Variant]:
        call, (ref, alts) = self.calls.table[row], self._texts[row]
        texts = [ref, *alts.split(",")]
        site = f"{self.calls.contigs[contig_of(call['locus'])]}:{position_of(call['locus'])}"
        return [
            Variant(
                row, allele, ref, texts[allele], f"{site} {_short(ref)}>{_short(texts[allele])}"
            )
            for allele in sorted(set(call["alleles"][: call["ploidy"]].tolist()) - {0})
        ]

    def matches(self, wanted: Wanted) -> list[Variant]:
        """An allele that two records spell alike is there once."""
        rows = self.rows_in(Region(wanted.contig, wanted.position - 1, wanted.position))
        found: dict[tuple[str, str], Variant] = {}
        for variant in (variant for row in rows for variant in self.variants_of(row)):
            if _is_wanted(variant, wanted):
                found.setdefault((variant.ref.upper(), variant.alt.upper()), variant)
        return list(found.values())

    def find(self, wanted: Wanted) -> Variant | None:
        options = self.matches(wanted)
        if len(options) > 1:
            labels = " and ".join(f"{option.label} (ALT{option.allele})" for option in options)
            raise HapwecError(
                f"{self._vcf_name}: has {labels}; choose one by its bases or its number, as"
                f" {wanted.contig}:{wanted.position}:ALT{options[0].allele}"
            )
        return options[0] if options else None

    def require_pair(self, pair: WantedPair) -> tuple[Variant, Variant]:
        first, second = self._require(pair.first), self._require(pair.second)
        if first == second:
            raise HapwecError(f"{first.label} and {second.label} are one call; name two")
        return first, second

    def _require(self, wanted: Wanted) -> Variant:
        if found := self.find(wanted):
            return found
        raise HapwecError(
            f"{self._vcf_name}: {self.calls.sample} has no heterozygous call at"
            f" {wanted.contig}:{wanted.position}{f' with ALT {wanted.alt}' if wanted.alt else ''};"
            " give a POS as it stands in the VCF"
        )

    def candidates(self, wanted: Iterable[Wanted] | None) -> dict[int, list[Variant]]:
        """By row, those of `wanted` that the sample has; or else all that passed their FILTER."""
        if wanted is None:
            rows = np.flatnonzero(self.calls.table["passed"]).tolist()
            found = {v for row in rows for v in self.variants_of(row) if v.alt != "*"}
        else:
            found = {variant for one in wanted for variant in self.matches(one)}
        by_row = defaultdict(list)
        for variant in sorted(found):
            by_row[variant.row].append(variant)
        return by_row


def pairs_in_genes(
    catalogue: Catalogue,
    genes: dict[tuple[str, str], list[Region]],
    wanted: Iterable[Wanted] | None,
) -> dict[tuple[str, str], list[tuple[Variant, Variant]]]:
    """For each gene, all pairs of the candidates in its regions."""
    candidates, members = catalogue.candidates(wanted), {}
    for gene, regions in genes.items():
        rows = sorted({row for region in regions for row in catalogue.rows_in(region)})
        members[gene] = [variant for row in rows for variant in candidates.get(row, ())]
    count = sum(len(variants) * (len(variants) - 1) // 2 for variants in members.values())
    if count > MAX_PAIRS:
        raise HapwecError(
            f"the genes hold {count:,} pairs of variants, over the limit of {MAX_PAIRS:,};"
            " name the variants that matter with --candidates"
        )
    return {gene: list(combinations(variants, 2)) for gene, variants in members.items()}


def _is_wanted(variant: Variant, wanted: Wanted) -> bool:
    if wanted.ref and wanted.ref.upper() != variant.ref.upper():
        return False
    if wanted.alt is None:
        return variant.alt != "*"  # that is the deletion of another record
    return wanted.alt.upper() in (variant.alt.upper(), f"ALT{variant.allele}")


def _short(allele: str) -> str:
    if len(allele) <= _LONGEST_SPELLED or not allele.isalpha():
        return allele
    return f"{allele[:_SHOWN_BASES]}...({len(allele)}bp)"
