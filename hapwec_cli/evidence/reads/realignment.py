"""The likelihood of a snippet under each template, from its bases and their qualities."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evidence.reads.snippets import (
    AS_REFERENCE,
    BASE_MASK,
    INSERTED,
    MARGIN,
    MAX_SNIPPET,
    NO_QUALITY,
    OFFSET_SHIFT,
    QUALITY_MASK,
    QUALITY_SHIFT,
    possible_bases,
)
from hapwec_cli.evidence.reads.templates import PADDING, Span, Templates
from hapwec_cli.model.alleles import UNKNOWN_BASE
from hapwec_cli.model.matrix import SUBSTITUTION
from hapwec_cli.model.observations import ERROR_OF_QUALITY, LONG_READ, NO_QUALITIES
from hapwec_cli.runtime.kernels import Row, helper, widen

_FLANK = 8  # bases to each side of the span, which anchor an alignment
_CLEAN_RADIUS = 4  # with as many matches to each side, no other alignment comes close
_SLACK, _MAX_DRIFT = 2, PADDING - 4  # diagonals of the band
_SHORT_READ_GAP_SHARE, _LONG_READ_GAP_SHARE = 0.01, 0.25  # of a base's errors, for each kind of gap
_LONG_READ_GAP_EXTENSION = 0.25
# Without qualities, a base is taken to be as bad as Q23, and worse in a read with many gaps.
_MISSING_QUALITY_ERROR, _ERRORS_PER_GAP = 0.005, 1.5
_ANY_BASE = 0.25


class Read(NamedTuple):
    """Work space for one snippet."""

    emissions: np.ndarray  # the chance of each of its bases, given each code in a template
    insertions: np.ndarray  # the chance that each base is inserted
    deletions: np.ndarray  # and that a gap follows it
    band: np.ndarray
    inserted: np.ndarray  # the part of the band whose last step was an insertion


class _Chances(NamedTuple):
    match: float
    mismatch: float  # with one given base
    insertion: float
    deletion: float


def new_read() -> Read:
    return Read(
        np.full((MAX_SNIPPET, UNKNOWN_BASE + 1), _ANY_BASE),
        np.empty(MAX_SNIPPET),
        np.empty(MAX_SNIPPET),
        np.empty(2 * PADDING + 2),
        np.empty(2 * PADDING + 2),
    )


@helper
def _chances(packed: int, observation: Row) -> _Chances:
    """Half of each gap rate comes from the whole alignment, and half from the base's quality."""
    insertion = ERROR_OF_QUALITY[observation.insertion_quality]
    deletion = ERROR_OF_QUALITY[observation.deletion_quality]
    level = packed >> QUALITY_SHIFT & QUALITY_MASK
    error = ERROR_OF_QUALITY[2 * level]
    if level == NO_QUALITY or level == 0 or observation.flags & NO_QUALITIES:
        error = _MISSING_QUALITY_ERROR + _ERRORS_PER_GAP * (insertion + deletion)
    share = _LONG_READ_GAP_SHARE if observation.flags & LONG_READ else _SHORT_READ_GAP_SHARE
    wrong = min(error * (1 - 2 * share), 1 - _ANY_BASE)
    return _Chances(
        1 - wrong, wrong * (1 / 3), insertion / 2 + share * error, deletion / 2 + share * error
    )


@helper
def read_off(
    snippet: np.ndarray, observation: Row, work: Templates, likelihoods: np.ndarray
) -> bool:
    """Fill `likelihoods` at a single-base site, if its near flanks match without a gap."""
    at = MARGIN - (widen(snippet[0]) >> OFFSET_SHIFT)
    while 0 < at < len(snippet) and snippet[at] >> OFFSET_SHIFT > MARGIN:
        at -= 1
    while 0 <= at < len(snippet) and snippet[at] >> OFFSET_SHIFT < MARGIN:
        at += 1
    if not 0 <= at < len(snippet) or not snippet[at] >> QUALITY_SHIFT & QUALITY_MASK:
        return False
    column, first = work.columns[0, MARGIN], work.bases[0]
    if work.columns[1, MARGIN] != column:
        return False
    for step in range(max(-_CLEAN_RADIUS, -at), min(_CLEAN_RADIUS + 1, len(snippet) - at)):
        packed = widen(snippet[np.uint64(at + step)])
        if packed & ~(INSERTED - 1) != MARGIN + step << OFFSET_SHIFT:
            return False
        if step and packed & BASE_MASK != first[np.uint64(column + step)]:
            return False
    chances = _chances(widen(snippet[at]), observation)
    misread = chances.mismatch + chances.insertion * chances.deletion
    possible = possible_bases(snippet[at] & BASE_MASK, widen(observation.flags))
    for allele in range(len(likelihoods)):
        fits = possible >> work.bases[allele, column] & 1
        likelihoods[allele] = chances.match if fits else misread
    return True


@helper
def realign(
    snippet: np.ndarray,
    observation: Row,
    width: int,
    span: Span,
    work: Templates,
    read: Read,
    likelihoods: np.ndarray,
) -> None:
    """Fill `likelihoods`, which has one for each template."""
    size, first, last = _load(snippet, observation, span, work.consensus, read)
    # An aligner cannot know where in a repeat a read starts, so for a gap every start is as likely.
    shifted_start = read.deletions[0] if span.context == SUBSTITUTION else 1.0
    extension = _LONG_READ_GAP_EXTENSION if observation.flags & LONG_READ else 0.0
    for template in range(len(likelihoods)):
        if not work.usable[template]:
            likelihoods[template] = 0.0
            continue
        columns, bases = work.columns[template], work.bases[template]
        # A read with a long insertion runs past the end of a template without it.
        for column in range(columns[width] + PADDING, columns[first] + size + PADDING):
            bases[column] = UNKNOWN_BASE
        drift = columns[last] + 1 - columns[first] - size
        likelihoods[template] = align(
            read, size, bases, columns[first], drift, shifted_start, extension
        )


@helper
def _load(
    snippet: np.ndarray, observation: Row, span: Span, consensus: np.ndarray, read: Read
) -> tuple[int, int, int]:
    """Take in the bases around the span. Returns their number, and their first and last offset.

    Flanks are counted in the read, so that they reach past a deletion beside the span.
    """
    start = 0
    while start < len(snippet) and snippet[start] >> OFFSET_SHIFT < span.start:
        start += 1
    end = start
    while end < len(snippet) and snippet[end] >> OFFSET_SHIFT < span.end:
        end += 1
    while end < len(snippet) and snippet[end] & INSERTED:
        end += 1
    start, end = max(start - _FLANK, 0), min(end + _FLANK, len(snippet))
    while snippet[start] & INSERTED:  # a snippet's first base is not
        start -= 1
    for row in range(end - start):
        packed = widen(snippet[start + row])
        offset = packed >> OFFSET_SHIFT
        base = packed & BASE_MASK
        if not packed >> QUALITY_SHIFT & QUALITY_MASK:
            base = widen(consensus[offset]) if base == AS_REFERENCE else UNKNOWN_BASE
        chances = _chances(packed, observation)
        possible = possible_bases(base, widen(observation.flags))
        for code in range(UNKNOWN_BASE):
            emission = chances.match if possible >> code & 1 else chances.mismatch
            read.emissions[row, code] = _ANY_BASE if base == UNKNOWN_BASE else emission
        read.insertions[row], read.deletions[row] = chances.insertion, chances.deletion
    first, last = widen(snippet[start]) >> OFFSET_SHIFT, widen(snippet[end - 1]) >> OFFSET_SHIFT
    return end - start, first, last


@helper
def align(
    read: Read,
    size: int,
    template: np.ndarray,
    start: int,
    drift: int,
    shifted_start: float,
    extension: float,
) -> float:
    """The chance of the read's bases, summed over banded alignments that end anywhere.

    This is the forward algorithm of a pair hidden Markov model. The band covers the diagonals from
    `start` to `start + drift`, and some slack. An open gap has the added chance `extension` of
    going on.
    """
    before = _SLACK + min(max(-drift, 0), _MAX_DRIFT)
    width = before + 1 + _SLACK + min(max(drift, 0), _MAX_DRIFT)
    band, inserted = read.band, read.inserted
    for diagonal in range(width + 1):
        band[diagonal] = shifted_start if diagonal < width else 0.0
        inserted[diagonal] = 0.0
    band[before] = 1.0
    for row in range(size):
        emissions, column = read.emissions[row], start + row - before
        insertion, longer = _ANY_BASE * read.insertions[row], _ANY_BASE * extension
        deletion = read.deletions[row] if row + 1 < size else 0.0
        deleted = 0.0
        for diagonal in range(width):
            emission = emissions[template[np.uint64(column + diagonal)]]
            above = np.uint64(diagonal + 1)
            inserted[diagonal] = band[above] * insertion + inserted[above] * longer
            arrived = band[diagonal] * emission + inserted[diagonal]
            band[diagonal] = arrived + deleted
            deleted = arrived * deletion + deleted * (deletion + extension)
    total = 0.0
    for diagonal in range(width):
        total += band[diagonal]
    return total
