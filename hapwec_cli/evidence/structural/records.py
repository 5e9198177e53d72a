"""The extent and the alleles of a structural call."""

import numpy as np

from hapwec_cli.evidence.calls.sites import (
    DUPLICATED,
    GAIN_BYTES,
    REARRANGED,
    REPEAT,
    RESIZED,
    SKIPPED,
)
from hapwec_cli.formats.files.binary import load_int32
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.changes import describe_change
from hapwec_cli.formats.vcf.lines import VcfBatch, allele_text
from hapwec_cli.model.alleles import is_sequence
from hapwec_cli.model.changes import BREAKEND, CHANGE, DUPLICATION, INVERSION, SPANNED, UNKNOWN
from hapwec_cli.model.phase import NOT_HETEROZYGOUS, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

_UNSUPPORTED = int(Reason.UNSUPPORTED_ALLELE)


def describe_structures(batch: VcfBatch, sites: np.ndarray, pool: np.ndarray) -> None:
    """Complete the rows that `parse_sites` has marked as structural."""
    if len(rows := np.flatnonzero(sites["structure"])):
        gains = np.zeros(sites["numbers"].shape[1], "<i4")
        work = np.empty(1, CHANGE), gains, gains.view(np.uint8)
        _describe_all(batch.text, batch.fields, sites, rows, pool, *work)


@helper
def allele_gain(site: Row, pool: np.ndarray, allele: int) -> int:
    """How many bases longer than REF an allele is, whether its site is structural or not."""
    if site.structure:
        return load_int32(pool, site.bases + GAIN_BYTES * allele)
    return widen(site.lengths[allele]) - widen(site.ref_length) if site.lengths[allele] else 0


@kernel
def _describe_all(
    text: np.ndarray,
    fields: np.ndarray,
    sites: np.ndarray,
    rows: np.ndarray,
    pool: np.ndarray,
    changes: np.ndarray,
    gains: np.ndarray,
    gain_bytes: np.ndarray,
) -> None:
    for row in rows:
        site = sites[row]
        if _describe(text, fields[site.record], site, changes[0], gains):
            for at in range(GAIN_BYTES * site.allele_count):
                pool[site.bases + at] = gain_bytes[at]
        else:
            site.role = SKIPPED
            site.reason = NOT_HETEROZYGOUS if site.reason == NOT_HETEROZYGOUS else _UNSUPPORTED


@helper
def _describe(
    text: np.ndarray, line: np.ndarray, site: Row, change: Row, gains: np.ndarray
) -> bool:
    """Fill in the site and each allele's gain. Says whether all alleles are of a known kind."""
    ref, ref_end = allele_text(text, line, 0)
    if not is_sequence(text, ref, ref_end):
        return False
    for allele in range(site.allele_count):
        gains[allele] = 0
        number = widen(site.numbers[allele])
        if not number:
            continue
        start, end = allele_text(text, line, number)
        describe_change(text, line, widen(site.position) + 1, number, start, end, change)
        if change.kind == UNKNOWN:
            return False
        if change.kind == SPANNED:
            continue
        gains[allele] = change.added - change.removed
        if abs(gains[allele]) > abs(site.gain):
            site.gain = gains[allele]
        covered = change.before + change.removed + change.after
        site.end = max(widen(site.end), min(site.position + covered, MAX_POSITION))
        site.structure = max(widen(site.structure), _structure_of(change))
    return True


@helper
def _structure_of(change: Row) -> int:
    if change.kind == DUPLICATION:
        return DUPLICATED
    if change.kind == INVERSION or change.kind == BREAKEND:
        return REARRANGED
    # Bases beside the change, other than an anchor, are those of a repeat or of another allele.
    if change.repeat or change.before > 1 or change.after > 0:
        return REPEAT
    if change.added == change.removed:  # an inversion that is spelled out
        return REARRANGED
    return REPEAT if min(change.added, change.removed) > 1 else RESIZED
