"""The sequences that a read could show around a site, for each of its alleles.

The flanks are the consensus of the reads, in which a reference has a few votes if it is given.
Nearby calls are written in: homozygous ones always, heterozygous ones in every combination.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.sites import (
    HETEROZYGOUS,
    MAX_ALLELE,
    SKIPPED,
    allele_edit,
    is_compound,
)
from hapwec_cli.evidence.reads.snippets import (
    BASE_MASK,
    INSERTED,
    MARGIN,
    MAX_SNIPPET,
    MAX_WINDOW,
    OFFSET_SHIFT,
    QUALITY_MASK,
    QUALITY_SHIFT,
    possible_bases,
    window_width,
)
from hapwec_cli.formats.files.binary import hash_bytes
from hapwec_cli.model.alleles import BASE_CODE, UNKNOWN_BASE, overlap
from hapwec_cli.model.matrix import INDEL, LONG_REPEAT, MAX_PLOIDY, SHORT_REPEAT, SUBSTITUTION
from hapwec_cli.runtime.kernels import Row, helper, widen

PADDING = 20  # unknown bases at each end, so that an alignment's band needs no bounds
_MAX_COMBINATIONS = 16  # of the neighbours' alleles; the time of realignment grows with it
MAX_TEMPLATES = MAX_PLOIDY * _MAX_COMBINATIONS
_MAX_NEIGHBOURS = 24  # calls on both sides that are looked at
_MAX_TEMPLATE = 2 * MAX_SNIPPET
_VOTERS = 12  # reads, which is enough for a consensus of the noisiest
_READ_VOTE, _REFERENCE_VOTE = 2, 5  # the reference outvotes two reads, and is never level
_SHORT_REPEAT_BASES, _LONG_REPEAT_BASES = 4, 9
_FLAW_COST = 3  # matches that must follow a mismatch for a repeat to go on past it

# One allele of a call in the window. Counting through the templates counts through the calls'
# alleles like the digits of a number: template t has it if t // stride % alleles == allele.
_EDIT = np.dtype(
    [
        ("start", np.int64),  # the offsets that it replaces
        ("end", np.int64),
        ("source", np.int64),  # where its bases lie in the sites' pool
        ("size", np.int64),
        ("stride", np.int64),
        ("alleles", np.int64),
        ("allele", np.int64),
        ("own", np.bool_),
    ],
    align=True,
)


class Templates(NamedTuple):
    """Work space for one site. Template t has the site's allele t % allele_count."""

    votes: np.ndarray
    consensus: np.ndarray
    edits: np.ndarray
    bases: np.ndarray
    columns: np.ndarray  # where each offset of the window lies in each template
    borrowed: np.ndarray  # how many alleles of heterozygous neighbours each one holds
    hashes: np.ndarray
    usable: np.ndarray


class Span(NamedTuple):
    """The offsets of the window that tell a site's alleles apart."""

    start: int
    end: int
    context: int


def new_templates() -> Templates:
    return Templates(
        np.empty((MAX_WINDOW + 1, 4), np.uint8),
        np.empty(MAX_WINDOW + 1, np.uint8),
        np.empty(_MAX_NEIGHBOURS * MAX_PLOIDY, _EDIT),
        np.empty((MAX_TEMPLATES, _MAX_TEMPLATE + MAX_SNIPPET + 2 * PADDING), np.uint8),
        np.empty((MAX_TEMPLATES, MAX_WINDOW + 1), np.int64),
        np.empty(MAX_TEMPLATES, np.int64),
        np.empty(MAX_TEMPLATES, np.int64),
        np.empty(MAX_TEMPLATES, bool),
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
            votes[offset, BASE_CODE[reference[offset]]] = _REFERENCE_VOTE
    for index in range(0, len(seen), 1 + len(seen) // _VOTERS):
        voter = seen[index]
        for packed in pool[voter.snippet : voter.snippet + voter.length]:
            base = packed & BASE_MASK
            read = packed >> QUALITY_SHIFT & QUALITY_MASK and not packed & INSERTED
            if read and possible_bases(base, widen(voter.flags)) == 1 << base:
                votes[packed >> OFFSET_SHIFT, base] += _READ_VOTE
    for offset in range(width):
        best, most = UNKNOWN_BASE, 0
        for base in range(4):
            if votes[offset, base] >= most:
                best = base if votes[offset, base] > most else UNKNOWN_BASE
                most = votes[offset, base]
        work.consensus[offset] = best


@helper
def build_templates(
    table: np.ndarray, alleles: np.ndarray, index: int, work: Templates
) -> tuple[int, Span]:
    """Build the templates of site `index` on the consensus. Returns their number and span."""
    site = table[index]
    width = window_width(site)
    edits, templates = 0, 1
    for turn in range(_MAX_NEIGHBOURS):  # the site itself, then outwards on both sides
        other_index = index + (turn + 1 >> 1) * (1 if turn & 1 else -1)
        if not 0 <= other_index < len(table):
            continue
        other = table[other_index]
        offset = other.position - site.position + MARGIN
        if not -MAX_ALLELE < offset < width or other.role == SKIPPED or other.structure:
            continue
        if other.contig != site.contig or other.sample != site.sample:
            continue
        for step in range(max(-offset, 0), min(widen(other.ref_length), width - offset)):
            work.consensus[offset + step] = alleles[other.bases + step]
        own = other_index == index
        choices = widen(other.allele_count) if own or other.role == HETEROZYGOUS else 1
        if templates * choices <= site.allele_count * _MAX_COMBINATIONS:
            before = edits
            edits = _add_edits(site, other, own, alleles, templates, choices, work.edits, edits)
            templates *= choices if edits > before else 1
    for template in range(templates):
        _write_template(site, alleles, work.edits[:edits], template, work)
    if templates > site.allele_count:
        _drop_mimics(site, templates, work)
    return templates, _informative_span(site, work.edits[:edits], work)


@helper
def _add_edits(
    site: Row,
    call: Row,
    own: bool,
    alleles: np.ndarray,
    stride: int,
    choices: int,
    edits: np.ndarray,
    count: int,
) -> int:
    """Add the ALT alleles of a call in the site's window to `count` edits; return their number."""
    offset, width = call.position - site.position + MARGIN, window_width(site)
    own_start, own_end = _own_range(site)
    encloses = offset <= own_start and own_end <= offset + call.ref_length
    padded = call.prefix > 1 or call.suffix > 0
    for allele in range(0 if call.numbers[0] else 1, call.allele_count):
        edit = allele_edit(call, alleles, allele)
        start, end = offset + edit.start, offset + edit.end
        # A record of a whole repeat may well hold the site's own change among others.
        if not own and (not 0 <= start < width or (encloses and (padded or is_compound(edit)))):
            continue
        row = _make_room(edits, count, start, end)
        row.start, row.end, row.source, row.size = start, end, edit.source, edit.size
        row.stride, row.alleles, row.allele, row.own = stride, choices, allele % choices, own
        count += 1
    return count


@helper
def _make_room(edits: np.ndarray, count: int, start: int, end: int) -> Row:
    """Keep edits in order of their start: there an insertion comes first, and then the longest."""
    row = count
    while row:
        before = edits[row - 1]
        goes_first = start == end or before.start < before.end < end
        if before.start < start or (before.start == start and not goes_first):
            break
        edits[row] = before
        row -= 1
    return edits[row]


@helper
def _own_range(site: Row) -> tuple[int, int]:
    return MARGIN + site.prefix, MARGIN + site.ref_length - site.suffix


@helper
def _write_template(
    site: Row, alleles: np.ndarray, edits: np.ndarray, template: int, work: Templates
) -> None:
    bases, columns, width = work.bases[template], work.columns[template], window_width(site)
    own_start, own_end = _own_range(site)
    # Only the allele that stands for "no ALT here" leaves these bases to other calls.
    reserved = template % site.allele_count != site.absent_allele
    for at in range(PADDING):
        bases[at] = UNKNOWN_BASE
    at, offset = PADDING, 0
    last_start = last_end = -1
    work.borrowed[template], work.usable[template] = 0, True
    for edit in edits:
        if template // edit.stride % edit.alleles != edit.allele:
            continue
        if reserved and not edit.own and overlap(edit.start, edit.end, own_start, own_end):
            continue
        if overlap(edit.start, edit.end, last_start, last_end):
            continue
        if at + edit.size + width > _MAX_TEMPLATE:
            continue
        at = _copy_consensus(work.consensus, offset, edit.start, bases, columns, at)
        for step in range(edit.size):
            bases[at + step] = alleles[edit.source + step]
        offset = min(edit.end, width)
        for replaced in range(edit.start, offset):
            columns[replaced] = at + min(replaced - edit.start, edit.size)
        at += edit.size
        last_start, last_end = edit.start, edit.end
        work.borrowed[template] += edit.alleles > 1 and not edit.own
    at = _copy_consensus(work.consensus, offset, width, bases, columns, at)
    columns[width] = at
    for step in range(PADDING):
        bases[at + step] = UNKNOWN_BASE


@helper
def _copy_consensus(
    consensus: np.ndarray, start: int, end: int, bases: np.ndarray, columns: np.ndarray, at: int
) -> int:
    for offset in range(start, end):
        bases[at], columns[offset] = consensus[offset], at
        at += 1
    return at


@helper
def _drop_mimics(site: Row, templates: int, work: Templates) -> None:
    """Of templates that spell the same, keep the one that borrows least from neighbours.

    Otherwise REF with a second record of the same change would explain the ALT reads away.
    """
    for template in range(templates):
        end = work.columns[template, window_width(site)]
        work.hashes[template] = hash_bytes(1, work.bases[template], PADDING, end)
    for template in range(templates):
        usable = True
        for other in range(templates):
            if work.hashes[other] == work.hashes[template]:
                usable &= work.borrowed[other] >= work.borrowed[template]
        work.usable[template] = usable


@helper
def _informative_span(site: Row, edits: np.ndarray, work: Templates) -> Span:
    start, end = _own_range(site)
    left = right = 0
    context = SUBSTITUTION
    for allele in range(1, site.allele_count):
        if site.lengths[allele] != site.lengths[0]:
            # In a repeat, two alleles' templates agree for some way to either side of their gap.
            first, other = work.bases[0], work.bases[allele]
            first_end, other_end = work.columns[0, end] - 1, work.columns[allele, end] - 1
            left = max(left, _agreement(first, first_end, other, other_end, -1, start))
            at, room = work.columns[0, MARGIN] + site.prefix, window_width(site) - end
            right = max(right, _agreement(first, at, other, at, 1, room))
            context = INDEL
    if left + right >= _SHORT_REPEAT_BASES:
        context = LONG_REPEAT if left + right >= _LONG_REPEAT_BASES else SHORT_REPEAT
    end += right
    # A neighbour's gap in a repeat can pass for a change here, unless the repeat's end is seen.
    for edit in edits:
        if not edit.own and edit.allele and edit.size != edit.end - edit.start:
            first, other = work.bases[0], work.bases[edit.stride * edit.allele]
            at, room = work.columns[0, edit.start], window_width(site) - edit.end
            if edit.start < end:
                end = max(end, edit.end + _agreement(first, at, other, at, 1, room))
    return Span(start - left, end, context)


@helper
def _agreement(
    first: np.ndarray, first_at: int, other: np.ndarray, other_at: int, step: int, room: int
) -> int:
    """How far two templates agree in one direction, through the flaws of an imperfect repeat."""
    length = debt = 0
    for distance in range(room):
        base = first[first_at + step * distance]
        same = base == other[other_at + step * distance] and base != UNKNOWN_BASE
        debt += -1 if same else _FLAW_COST
        if debt < 0:
            length, debt = distance + 1, 0
        elif debt > 2 * _FLAW_COST:
            break
    return length
