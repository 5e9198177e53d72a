"""Naming each ALT allele by a key that is the same in every file, however its record is padded."""

import numpy as np

from hapwec_cli.formats.files.binary import mix
from hapwec_cli.formats.vcf.lines import ALT, COMMA, QUAL, REF, VcfBatch, nth_part
from hapwec_cli.model.alleles import BASE_CODE, is_sequence, trim
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

REFERENCE_KEY, NO_KEY = 0, 1  # a symbolic allele has none; other keys are negative
_SIGN_BIT = -(2**63)

# One ALT allele of a record.
VARIANT = np.dtype(
    [
        ("key", np.int64),
        ("record", np.int32),  # within its batch
        ("position", np.int32),  # POS
        ("allele", np.int32),
        ("ref_base", np.uint8),  # the code of REF's first base
    ],
    align=True,
)


def read_variants(batch: VcfBatch) -> np.ndarray:
    """In the order of the file. Every record has at least one."""
    variants = np.empty(_count_alleles(batch.text, batch.fields), VARIANT)
    _read(batch.text, batch.fields, batch.positions, variants)
    return variants


def allele_keys(variants: np.ndarray, records: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """The keys of alleles, which are given by their record and their number in it."""
    rows = np.searchsorted(variants["record"], records) + alleles - 1
    rows = rows.clip(0, len(variants) - 1)
    exists = (variants["record"][rows] == records) & (variants["allele"][rows] == alleles)
    return np.select([alleles == 0, exists], [REFERENCE_KEY, variants["key"][rows]], NO_KEY)


def find_keys(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key is first found `among` others, or -1."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among, kind="stable")
    found = order[np.searchsorted(among, keys, sorter=order).clip(0, len(among) - 1)]
    return np.where((among[found] == keys) & (keys < 0), found, -1)


@helper
def name_variant(
    variant: Row, data: np.ndarray, ref: int, ref_end: int, alt: int, alt_end: int
) -> None:
    """Fill in the key and first base of a variant, given its position and two ranges of `data`."""
    variant.key, variant.ref_base = NO_KEY, BASE_CODE[data[ref] if ref < ref_end else 0]
    if is_sequence(data, ref, ref_end) and is_sequence(data, alt, alt_end):
        prefix, suffix = trim(data, ref, ref_end, alt, alt_end)
        key = mix(mix(1, variant.position + prefix), ref_end - suffix - ref - prefix)
        for at in range(alt + prefix, alt_end - suffix):
            key = mix(key, widen(BASE_CODE[data[at]]))
        for at in range(ref + prefix, ref_end - suffix):
            key = mix(key, widen(BASE_CODE[data[at]]))
        variant.key = key | _SIGN_BIT


@kernel
def _count_alleles(text: np.ndarray, fields: np.ndarray) -> int:
    count = len(fields)
    for line in fields:
        for at in range(line[ALT], line[QUAL] - 1):
            count += int(text[at] == COMMA)
    return count


@kernel
def _read(
    text: np.ndarray, fields: np.ndarray, positions: np.ndarray, variants: np.ndarray
) -> None:
    count = 0
    for record in range(len(fields)):
        line, allele = fields[record], 1
        start = line[ALT]
        while start < line[QUAL]:
            _, end = nth_part(text, start, line[QUAL] - 1, COMMA, 0)
            variant = variants[count]
            variant.record, variant.position, variant.allele = record, positions[record], allele
            name_variant(variant, text, line[REF], line[ALT] - 1, start, end)
            start, allele, count = end + 1, allele + 1, count + 1
