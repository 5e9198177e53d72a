"""A fragment file's ready-called alleles as observations."""

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.observations import (
    BARCODED,
    HI_C_MATES,
    MAX_SCORE,
    OBSERVATION,
    SECOND_READ,
)
from hapwec_cli.evidence.sites import HETEROZYGOUS, Sites
from hapwec_cli.formats.fragments import HI_C, Fragments

_UNKNOWN_MAPPING_QUALITY = 255
_NO_GAPS = 60


def check_fragments(fragments: Fragments, record_count: int, vcf_name: str) -> None:
    last = fragments.calls[-1]
    if last["record"] >= record_count:
        raise HapwecError(
            f"{fragments.name}, line {last['line']}: names variant {last['record'] + 1}, but"
            f" {vcf_name} has {record_count}; give the very VCF that the fragments were made from"
        )


def observe_fragments(
    fragments: Fragments, sites: Sites, chosen: np.ndarray, sample: int, salt: int
) -> np.ndarray:
    table = sites.table
    chosen = chosen[(table["role"][chosen] == HETEROZYGOUS) & (table["sample"][chosen] == sample)]
    firsts = np.searchsorted(fragments.records, table["record"][chosen], "left")
    counts = np.searchsorted(fragments.records, table["record"][chosen], "right") - firsts
    site = np.repeat(chosen, counts)
    calls = fragments.calls.take(
        np.arange(len(site)) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
    )
    # 0 and 1 are the genotype's two alleles; a higher digit is an allele's number.
    allele, quality = calls["allele"], np.minimum(calls["quality"], MAX_SCORE).astype(np.int8)
    is_higher = (allele == 1) | (allele == table["higher"][site])
    barcoded = calls["barcode"] != 0
    seen = np.zeros(len(site), OBSERVATION)
    seen["molecule"] = np.where(
        barcoded, calls["barcode"], calls["line"].astype(np.int64) + (salt << 32)
    )
    seen["site"], seen["start"] = site, calls["line"]
    seen["score"] = np.where(is_higher, quality, -quality * (allele == 0))
    seen["mapping_quality"] = _UNKNOWN_MAPPING_QUALITY
    seen["insertion_quality"] = seen["deletion_quality"] = _NO_GAPS
    seen["flags"] = (
        BARCODED * barcoded
        + SECOND_READ * calls["second_mate"]
        + HI_C_MATES * (calls["kind"] == HI_C)
    )
    return seen
