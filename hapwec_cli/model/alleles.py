"""The rules for alleles: what one really changes, when two collide, and when REF is wrong."""

from typing import Any

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.runtime.kernels import formula, helper

UNKNOWN_BASE, NOT_A_BASE = 4, 5
BASE_CODE = np.full(256, NOT_A_BASE, np.uint8)
BASE_CODE[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
BASE_CODE[list(b"NRYKMSWBDHVnrykmswbdhv")] = UNKNOWN_BASE
_LOWER_CASE = 0x20


@helper
def is_sequence(text: np.ndarray, start: int, end: int) -> bool:
    """Whether an allele is spelled out: not empty, symbolic, a breakend or `*`."""
    for at in range(start, end):
        if BASE_CODE[text[at]] == NOT_A_BASE:
            return False
    return start < end


@helper
def trim(text: np.ndarray, ref: int, ref_end: int, alt: int, alt_end: int) -> tuple[int, int]:
    """How many bases an allele shares with REF at its start, and at its end.

    Both are ranges of `text`, as letters of either case or as base codes. The end is trimmed
    first, down to one base, so that an indel that a longer allele has padded stays left-aligned.
    """
    shorter = min(ref_end - ref, alt_end - alt)
    prefix = suffix = 0
    while suffix < shorter - 1 and _same(text[ref_end - 1 - suffix], text[alt_end - 1 - suffix]):
        suffix += 1
    while prefix + suffix < shorter and _same(text[ref + prefix], text[alt + prefix]):
        prefix += 1
    return prefix, suffix


@helper
def _same(base: int, other: int) -> bool:
    return base | _LOWER_CASE == other | _LOWER_CASE


@formula
def overlap(start: Any, end: Any, other_start: Any, other_end: Any) -> Any:
    """Whether one haplotype cannot hold two alleles, given the ranges that they replace.

    The ranges are trimmed, so an insertion's is empty. Takes numbers or arrays.
    """
    same_range = (start == other_start) & (end == other_end)
    return same_range | ((start < other_end) & (other_start < end))


@formula
def contradicts(claimed: Any, actual: Any) -> Any:
    """Whether the code of a base of REF rules out the reference's. Takes numbers or arrays."""
    return (claimed != actual) & (claimed < UNKNOWN_BASE) & (actual < UNKNOWN_BASE)


def wrong_reference(name: str, contig: str, position: int) -> HapwecError:
    """`position` is the record's POS."""
    return HapwecError(
        f"{name}: this reference disagrees with the VCF's REF at {contig}:{position};"
        " give the one that the calls were made on"
    )
