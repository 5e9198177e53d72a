"""The sequences that a read could show around a site, for each of its alleles.

The flanks are the consensus of the reads, in which a reference has a few votes if it is given.
Nearby calls are written in: homozygous ones always, heterozygous ones in every combination.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.reads.snippets import (
    BASE_MASK,
    INSERTED,
    MARGIN,
    MAX_SNIPPET,
    MAX_WINDOW,
    OFFSET_SHIFT,
    QUALITY_MASK,
    QUALITY_SHIFT,
    window_width,
)
from hapwec_cli.evidence.sites import HETEROZYGOUS, MAX_ALLELE, SKIPPED, allele_start
from hapwec_cli.model.alleles import BASE_CODE, UNKNOWN_BASE, overlap
from hapwec_cli.model.matrix import INDEL, LONG_REPEAT, MAX_PLOIDY, SHORT_REPEAT, SUBSTITUTION
from hapwec_cli.runtime.kernels import Row, helper, widen

FLANK = 8
PADDING = 20  # unknown bases at each end, so that an alignment's band needs no bounds
_MAX_COMBINATIONS = 8  # of the neighbours' alleles
_MAX_EDITS = 24
_MAX_TEMPLATE = 2 * MAX_SNIPPET
_VOTERS, _REFERENCE_VOTES = 12, 2
_SHORT_REPEAT_BASES, _LONG_REPEAT_BASES = 4, 9
_START, _END, _SITE, _STRIDE = range(4)
_OWN, _ALWAYS = 1, 0  # strides


class Templates(NamedTuple):
    """Work space. A template's number has a digit for each heterozygous call, the site's last."""

    votes: np.ndarray
    consensus: np.ndarray
    edits: np.ndarray
    bases: np.ndarray
    columns: np.ndarray  # where each offset of the window lies in each template


def new_templates() -> Templates:
    count = MAX_PLOIDY * _MAX_COMBINATIONS
    return Templates(
        np.empty((MAX_WINDOW + 1, 4), np.uint8),
        np.empty(MAX_WINDOW + 1, np.uint8),
        np.empty((_MAX_EDITS, 4), np.int64),
        np.empty((count, _MAX_TEMPLATE + MAX_SNIPPET + 2 * PADDING), np.uint8),
        np.empty((count, MAX_WINDOW + 1), np.int64),
    )


@helper
def vote_on_flanks(
    width: int, reference: np.ndarray, seen: np.ndarray, pool: np.ndarray, work: Templates
) -> None:
    """`reference` is the window's letters, or empty. `seen` are the site's observations."""
    votes = work.votes
    for offset in range(width):
        for base in range(4):
            votes[offset, base] = 0
    for offset in range(len(reference)):
        if BASE_CODE[reference[offset]] < UNKNOWN_BASE:
            votes[offset, BASE_CODE[reference[offset]]] = 2 * _REFERENCE_VOTES + 1
    for voter in range(0, len(seen), 1 + len(seen) // _VOTERS):
        for packed in pool[seen[voter].snippet : seen[voter].snippet + seen[voter].length]:
            if not packed & INSERTED and packed >> QUALITY_SHIFT & QUALITY_MASK:
                votes[packed >> OFFSET_SHIFT, packed & BASE_MASK] += 2
    for offset in range(width):
        best, most = UNKNOWN_BASE, 0
        for base in range(4):
            if votes[offset, base] >= most:
                best = base if votes[offset, base] > most else UNKNOWN_BASE
                most = votes[offset, base]
        work.consensus[offset] = best


@helper
def build_templates(table: np.ndarray, alleles: np.ndarray, index: int, work: Templates) -> int:
    """Build the templates of site `index` on the consensus, and return their number."""
    site = table[index]
    origin, width = site.position - MARGIN, window_width(site)
    edits, templates = 0, 1
    for distance in range(_MAX_EDITS):  # the site itself, then outwards on both sides
        other_index = index + (distance + 1 >> 1) * (1 if distance & 1 else -1)
        if not 0 <= other_index < len(table):
            continue
        other = table[other_index]
        offset = other.position - origin
        if not -MAX_ALLELE < offset < width or other.role == SKIPPED:
            continue
        if other.contig != site.contig or other.sample != site.sample:
            continue
        for step in range(max(-offset, 0), min(widen(other.ref_length), width - offset)):
            work.consensus[offset + step] = alleles[other.bases + step]
        start, end = offset + other.prefix, offset + other.ref_length - other.suffix
        if start < 0 or start >= width:
            continue
        stride = _ALWAYS
        if distance == 0 or other.role == HETEROZYGOUS:
            if templates * other.allele_count > site.allele_count * _MAX_COMBINATIONS:
                continue
            stride = templates
            templates *= other.allele_count
        _insert_edit(work.edits, edits, start, end, other_index, stride)
        edits += 1
    for template in range(templates):
        _write_template(table, alleles, site, edits, template, work)
    return templates


@helper
def informative_span(site: Row, work: Templates) -> tuple[int, int, int]:
    """The offsets of the window that tell the alleles apart, with flanks; and their context."""
    start, end = MARGIN + site.prefix, MARGIN + site.ref_length - site.suffix
    left = right = 0
    context = SUBSTITUTION
    for allele in range(1, site.allele_count):
        if site.lengths[allele] != site.lengths[0]:
            before, after = _agreement(site, allele, work)
            left, right, context = max(left, before), max(right, after), INDEL
    if left + right >= _SHORT_REPEAT_BASES:
        context = LONG_REPEAT if left + right >= _LONG_REPEAT_BASES else SHORT_REPEAT
    return start - left - FLANK, end + right + FLANK, context


@helper
def _agreement(site: Row, allele: int, work: Templates) -> tuple[int, int]:
    """In a repeat, an allele's template agrees with the first for some way around their gap."""
    start, end = MARGIN + site.prefix, MARGIN + site.ref_length - site.suffix
    first, other, width = work.bases[0], work.bases[allele], window_width(site)
    right, at = 0, work.columns[0, MARGIN] + site.prefix
    while end + right < width and first[at + right] == other[at + right] != UNKNOWN_BASE:
        right += 1
    left, first_end, other_end = 0, work.columns[0, end] - 1, work.columns[allele, end] - 1
    while left < start and first[first_end - left] == other[other_end - left] != UNKNOWN_BASE:
        left += 1
    return left, right


@helper
def _insert_edit(
    edits: np.ndarray, count: int, start: int, end: int, site: int, stride: int
) -> None:
    row = count
    while row and (edits[row - 1, _START] << 16) + edits[row - 1, _END] > (start << 16) + end:
        for field in range(4):
            edits[row, field] = edits[row - 1, field]
        row -= 1
    edits[row, _START], edits[row, _END], edits[row, _SITE], edits[row, _STRIDE] = (
        start,
        end,
        site,
        stride,
    )


@helper
def _write_template(
    table: np.ndarray,
    alleles: np.ndarray,
    site: Row,
    edits: int,
    template: int,
    work: Templates,
) -> None:
    bases, columns, width = work.bases[template], work.columns[template], window_width(site)
    own_start, own_end = MARGIN + site.prefix, MARGIN + site.ref_length - site.suffix
    own_is_reference = site.numbers[template % site.allele_count] == 0
    for at in range(PADDING):
        bases[at] = UNKNOWN_BASE
    at, offset = PADDING, 0
    for row in range(edits + 1):
        start, end, source, size = width, width, 0, 0
        if row < edits:
            start, end, stride = (
                work.edits[row, _START],
                work.edits[row, _END],
                work.edits[row, _STRIDE],
            )
            other = table[work.edits[row, _SITE]]
            allele = 1 if stride == _ALWAYS else template // stride % other.allele_count
            clashes = (
                stride != _OWN and not own_is_reference and overlap(start, end, own_start, own_end)
            )
            if clashes or start < offset or other.numbers[allele] == 0:
                continue
            source = allele_start(other, allele) + other.prefix
            size = other.lengths[allele] - widen(other.prefix + other.suffix)
            if at + size + width > _MAX_TEMPLATE:
                continue
        while offset < start:
            bases[at], columns[offset] = work.consensus[offset], at
            at, offset = at + 1, offset + 1
        for step in range(size):
            bases[at + step] = alleles[source + step]
        while offset < min(end, width):
            columns[offset] = at + min(offset - start, size)
            offset += 1
        at += size
    columns[width] = at
    for step in range(PADDING):
        bases[at + step] = UNKNOWN_BASE
