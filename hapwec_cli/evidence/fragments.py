"""A fragment file's ready-called alleles as observations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.calls.sites import HETEROZYGOUS, HOMOZYGOUS, Rules, Sites, parse_sites
from hapwec_cli.evidence.molecules.links import MIDPOINT_SLACK
from hapwec_cli.formats.tables.fragments import HI_C, Fragments
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_QUALITY
from hapwec_cli.model.observations import HI_C_MATES, OBSERVATION, SECOND_READ

_UNKNOWN_MAPPING_QUALITY = 255
_NO_GAPS = 60
_MOST_CONTRADICTED = 0.1
_SAME_CALLS = "give the very VCF that the fragments were made from"


def check_fragments(files: Sequence[Fragments], vcf: Vcf, columns: Sequence[int]) -> None:
    """Fragments name records by number, so with any other VCF they would give a wrong phase."""
    only_alleles = _only_alleles(vcf, columns) if files else np.empty(0)
    for fragments in files:
        calls, last = fragments.calls, fragments.calls[-1]
        if last["record"] >= len(only_alleles):
            raise HapwecError(
                f"{fragments.name}, line {last['line']}: names variant {last['record'] + 1}, but"
                f" {vcf.name} has {len(only_alleles)}; {_SAME_CALLS}"
            )
        contradicted = np.mean(only_alleles[fragments.records] == (calls["allele"] == 0))
        if contradicted > _MOST_CONTRADICTED:
            raise HapwecError(
                f"{fragments.name}: {contradicted:.0%} of its alleles contradict calls that are"
                f" not heterozygous in {vcf.name}; {_SAME_CALLS}"
            )


def _only_alleles(vcf: Vcf, columns: Sequence[int]) -> np.ndarray:
    """For each record: 0 if the sample has REF alone, 1 if ALT alone, and -1 if both."""
    parts = [np.empty(0, np.int8)]
    for batch in replace(vcf, regions=None).batches():
        sites, _ = parse_sites(batch, vcf.slots(columns), Rules(use_filtered=True), vcf.name)
        parts.append(np.zeros(len(batch.positions), np.int8))
        parts[-1][sites["record"]] = np.where(sites["role"] == HOMOZYGOUS, 1, -1)
    return np.concatenate(parts)


def observe_fragments(
    fragments: Fragments, sites: Sites, chosen: np.ndarray, sample: int, salt: int
) -> np.ndarray:
    table = sites.table
    chosen = chosen[(table["role"][chosen] == HETEROZYGOUS) & (table["sample"][chosen] == sample)]
    chosen = chosen[table["file"][chosen] == 0]  # fragments count the main VCF's records
    firsts = np.searchsorted(fragments.records, table["record"][chosen], "left")
    counts = np.searchsorted(fragments.records, table["record"][chosen], "right") - firsts
    site = np.repeat(chosen, counts)
    calls = fragments.calls.take(
        np.arange(len(site)) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
    )
    alleles = _alleles_of(calls["allele"], table["numbers"][site], table["allele_count"][site])
    seen = np.zeros(len(site), OBSERVATION)
    seen["molecule"] = locus_at(calls["line"], salt * (MIDPOINT_SLACK + 1))  # no two are near
    seen["barcode"] = calls["barcode"]
    seen["site"], seen["start"] = site, calls["line"]
    seen["allele"] = np.maximum(alleles, 0)
    seen["quality"] = np.minimum(calls["quality"], MAX_QUALITY) * (alleles >= 0)
    seen["mapping_quality"] = _UNKNOWN_MAPPING_QUALITY
    seen["insertion_quality"] = seen["deletion_quality"] = _NO_GAPS
    seen["flags"] = SECOND_READ * calls["second_mate"] + HI_C_MATES * (calls["kind"] == HI_C)
    return seen


def _alleles_of(digits: np.ndarray, numbers: np.ndarray, allele_counts: np.ndarray) -> np.ndarray:
    """Which of its site's alleles each digit names, or -1.

    A digit is an allele's number, but where a genotype has two alleles, 0 and 1 are those two.
    """
    matches = numbers == digits[:, None]
    first = matches.argmax(1)
    by_number = np.where(matches.any(1) & (first < allele_counts), first, -1)
    return np.where((allele_counts == 2) & (digits < 2), digits, by_number)
