"""The sequences that a read could show around a site, for each of its two alleles.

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
from hapwec_cli.evidence.sites import BASE_CODE, HETEROZYGOUS, MAX_ALLELE, SKIPPED, UNKNOWN_BASE
from hapwec_cli.model.matrix import INDEL, LONG_REPEAT, SHORT_REPEAT, SUBSTITUTION
from hapwec_cli.runtime.kernels import Row, helper, widen

FLANK = 8
PADDING = 20  # unknown bases at each end, so that an alignment's band needs no bounds
MAX_NEIGHBOURS = 3
_MAX_EDITS = 24
_MAX_TEMPLATE = 2 * MAX_SNIPPET
_VOTERS, _REFERENCE_VOTES = 12, 2
_SHORT_REPEAT_BASES, _LONG_REPEAT_BASES = 4, 9
_START, _END, _SITE, _CHOICE = range(4)
_OWN, _ALWAYS = 0, MAX_NEIGHBOURS + 1


class Templates(NamedTuple):
    """Work space. Template 2c + a has allele a of the site, and combination c of its neighbours."""

    votes: np.ndarray
    consensus: np.ndarray
    edits: np.ndarray
    bases: np.ndarray
    columns: np.ndarray  # where each offset of the window lies in each template


def new_templates() -> Templates:
    count = 2 << MAX_NEIGHBOURS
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
    edits = neighbours = 0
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
            work.consensus[offset + step] = alleles[other.alleles + step]
        start, end = offset + other.prefix, offset + other.ref_length - other.suffix
        choice = _OWN if distance == 0 else _ALWAYS
        if start < 0 or start >= width:
            continue
        if distance and other.role == HETEROZYGOUS:
            if neighbours == MAX_NEIGHBOURS:
                continue
            neighbours += 1
            choice = neighbours
        _insert_edit(work.edits, edits, start, end, other_index, choice)
        edits += 1
    for template in range(2 << neighbours):
        _write_template(table, alleles, site, edits, template, work)
    return 2 << neighbours


@helper
def informative_span(site: Row, work: Templates) -> tuple[int, int, int]:
    """The offsets of the window that tell the alleles apart, with flanks; and their context."""
    start, end = MARGIN + site.prefix, MARGIN + site.ref_length - site.suffix
    if site.lower_length == site.higher_length:
        return start - FLANK, end + FLANK, SUBSTITUTION
    # In a repeat, the two templates agree for some way past where the gap is written.
    lower, higher, width = work.bases[0], work.bases[1], window_width(site)
    right, at = 0, work.columns[0, MARGIN] + site.prefix
    while end + right < width and lower[at + right] == higher[at + right] != UNKNOWN_BASE:
        right += 1
    left, at, other = 0, work.columns[0, end] - 1, work.columns[1, end] - 1
    while left < start and lower[at - left] == higher[other - left] != UNKNOWN_BASE:
        left += 1
    repeat = left + right
    context = INDEL if repeat < _SHORT_REPEAT_BASES else SHORT_REPEAT
    context = LONG_REPEAT if repeat >= _LONG_REPEAT_BASES else context
    return start - left - FLANK, end + right + FLANK, context


@helper
def _insert_edit(
    edits: np.ndarray, count: int, start: int, end: int, site: int, choice: int
) -> None:
    row = count
    while row and (edits[row - 1, _START] << 16) + edits[row - 1, _END] > (start << 16) + end:
        for field in range(4):
            edits[row, field] = edits[row - 1, field]
        row -= 1
    edits[row, _START], edits[row, _END], edits[row, _SITE], edits[row, _CHOICE] = (
        start,
        end,
        site,
        choice,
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
    own_is_reference = not template & 1 and site.lower == 0
    for at in range(PADDING):
        bases[at] = UNKNOWN_BASE
    at, offset = PADDING, 0
    for row in range(edits + 1):
        start, end, source, size = width, width, 0, 0
        if row < edits:
            start, end, choice = (
                work.edits[row, _START],
                work.edits[row, _END],
                work.edits[row, _CHOICE],
            )
            other = table[work.edits[row, _SITE]]
            use_higher = choice == _ALWAYS or template >> choice & 1 == 1
            clashes = (
                choice != _OWN and not own_is_reference and overlap(start, end, own_start, own_end)
            )
            if clashes or start < offset or (not use_higher and other.lower == 0):
                continue
            source = (
                other.alleles + other.ref_length + other.prefix + other.lower_length * use_higher
            )
            size = (other.higher_length if use_higher else other.lower_length) - widen(
                other.prefix + other.suffix
            )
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


@helper
def overlap(start: int, end: int, other_start: int, other_end: int) -> bool:
    """Whether one haplotype cannot hold both edits. An insertion has an empty range."""
    if start == end and other_start == other_end:
        return start == other_start
    return start < other_end and other_start < end
