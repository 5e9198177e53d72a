"""Keeping the FORMAT fields that follow the order of GT in step with it."""

import re
from collections.abc import Mapping
from itertools import islice

import numpy as np

from hapwec_cli.formats.vcf.header import VcfHeader, to_bytes
from hapwec_cli.formats.vcf.lines import ALT, CHROM, FORMAT, LINE_END, REF, SAMPLES, VcfBatch

# TRGT declares its fields for each allele as Number=., so they are known by name.
_TRGT_KEYS = {"AL", "ALLR", "ALCI", "SD", "MC", "MS", "AP", "AM"}
_NUMBER = re.compile(r"[<,]\s*Number=([PM])[,>]")
_ALLELE = re.compile(rb"[^/|]+")
# A key of Number=M ends in the base that is modified. It may lie on either DNA strand.
_MODIFIABLE = {"A": b"AT", "T": b"AT", "U": b"AT", "C": b"CG", "G": b"CG", "N": b"ACGTN" * 2}

# For each key, the bases of an allele that have a value each; None if the allele has one value.
PerCopyKeys = Mapping[bytes, bytes | None]


def per_copy_keys(header: VcfHeader) -> PerCopyKeys:
    formats = {key: line for (kind, key), line in header.declarations.items() if kind == "FORMAT"}
    by_trgt = ("INFO", "TRID") in header.declarations or "ALLR" in formats
    keys: dict[bytes, bytes | None] = {to_bytes(key): None for key in _TRGT_KEYS if by_trgt}
    for key, line in formats.items():
        if number := _NUMBER.search(line):
            keys[to_bytes(key)] = _MODIFIABLE.get(key[-1], b"") if number[1] == "M" else None
    return keys


def follow_genotypes(batch: VcfBatch, rewritten: bytes, keys: PerCopyKeys) -> bytes:
    """`rewritten` has a line for each record of `batch`, with its new genotypes."""
    if not keys:
        return rewritten
    lines, text = rewritten.split(b"\n"), batch.text.tobytes()
    bounds = batch.fields[:, [CHROM, LINE_END]].tolist()
    for record, (start, end) in enumerate(bounds):
        if b"|" in lines[record]:
            old, new = text[start : end - 1].split(b"\t"), lines[record].split(b"\t")
            for column in range(SAMPLES, len(new)):
                new[column] = _follow(old[column], new[column], new, keys)
            lines[record] = b"\t".join(new)
    return b"\n".join(lines)


def _follow(old_call: bytes, new_call: bytes, columns: list[bytes], keys: PerCopyKeys) -> bytes:
    names, values = columns[FORMAT].split(b":"), new_call.split(b":")
    if new_call == old_call or b"GT" not in names[: len(values)]:
        return new_call
    slot = names.index(b"GT")
    if b"|" not in values[slot]:
        return new_call
    old_genotype = old_call.split(b":")[slot]
    old, new = _numbers(old_genotype), _numbers(values[slot])
    # The copies of one allele keep their order: a stable sort pairs old with new.
    sources = np.argsort(old, kind="stable")[np.argsort(np.argsort(new, kind="stable"))].tolist()
    for index, name in enumerate(names[: len(values)]):
        if name not in keys:
            continue
        if (bases := keys[name]) is None:
            groups = _grouped(values[index], [1] * len(old))
        else:
            alleles = [columns[REF], *columns[ALT].split(b",")]
            sizes = [_count_bases(alleles[number], bases) for number in old]
            groups = _modifications(values[index], sizes, old, b"/" in old_genotype)
        if groups:
            values[index] = b",".join(value for source in sources for value in groups[source])
    return b":".join(values)


def _numbers(genotype: bytes) -> list[int]:
    return [int(number) for number in _ALLELE.findall(genotype)]


def _count_bases(allele: bytes, bases: bytes) -> int:
    return sum(map(allele.upper().count, bases)) if allele.isalpha() else 0


def _modifications(
    field: bytes, sizes: list[int], genotype: list[int], unphased: bool
) -> list[list[bytes]] | None:
    """The unphased copies of an allele share its values, which stand at the first of them."""
    shared = [unphased and number in genotype[:copy] for copy, number in enumerate(genotype)]
    groups = _grouped(field, [0 if skip else n for n, skip in zip(sizes, shared, strict=True)])
    return groups and [group or [b"."] * size for group, size in zip(groups, sizes, strict=True)]


def _grouped(field: bytes, sizes: list[int]) -> list[list[bytes]] | None:
    """Each copy's values, or None if the field has not as many as it should."""
    values = field.split(b",")
    remaining = iter(values)
    return [list(islice(remaining, size)) for size in sizes] if len(values) == sum(sizes) else None
