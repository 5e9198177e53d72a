"""Calling each snippet's allele by quality-aware realignment to the site's templates."""

import math
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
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
    Snippets,
    window_width,
)
from hapwec_cli.evidence.reads.templates import (
    PADDING,
    Templates,
    build_templates,
    informative_span,
    new_templates,
    vote_on_flanks,
)
from hapwec_cli.evidence.sites import Sites
from hapwec_cli.model.alleles import UNKNOWN_BASE
from hapwec_cli.model.matrix import MAX_PLOIDY, MAX_QUALITY, SUBSTITUTION
from hapwec_cli.model.observations import ERROR_OF_QUALITY, LONG_READ, OBSERVATION
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

_CLEAN_RADIUS = 4
_SLACK, _MAX_DRIFT = 2, PADDING - 4
_SHORT_READ_GAP_SHARE, _LONG_READ_GAP_SHARE = 0.01, 0.25  # of a base's errors, for each kind of gap
_LONG_READ_GAP_EXTENSION = 0.25
_MISSING_QUALITY_ERROR = 0.005
_IMPOSSIBLE = 1e-300  # the least likelihood, so that any two have a ratio
MATCH, MISMATCH, INSERT, DELETE = range(4)


class Read(NamedTuple):
    """Work space for one snippet: its bases, and the chance of each event at each of them."""

    bases: np.ndarray
    chances: np.ndarray
    band: np.ndarray
    inserted: np.ndarray  # the part of the band whose last step was an insertion
    likelihoods: np.ndarray  # of each allele


class ReferenceWindows(NamedTuple):
    bases: np.ndarray
    starts: np.ndarray  # of each chosen site's window, or -1


def new_read() -> Read:
    return Read(
        np.empty(MAX_SNIPPET, np.uint8),
        np.empty((MAX_SNIPPET, 4)),
        np.empty(2 * PADDING + 2),
        np.empty(2 * PADDING + 2),
        np.empty(MAX_PLOIDY),
    )


def call_alleles(
    pieces: list[Snippets], sites: Sites, chosen: np.ndarray, reference: ReferenceWindows
) -> np.ndarray:
    """The observations that favour an allele at the `chosen` sites, sorted by site."""
    if sum(len(piece.pool) for piece in pieces) >> 32:  # more than `snippet` can address
        raise HapwecError(
            "the reads are too deep: over 2^32 of their bases lie at the calls of one place;"
            " thin them with samtools view --subsample"
        )
    slot_of_site = np.full(len(sites.table), -1, np.int32)
    slot_of_site[chosen] = np.arange(len(chosen))
    starts = np.zeros(len(chosen) + 2, np.int64)
    for piece in pieces:
        _sort_by_site(piece.observations, slot_of_site, starts[2:], 0, piece.observations[:0])
    np.cumsum(starts, out=starts)
    observations, pool_size = np.empty(starts[-1], OBSERVATION), 0
    for piece in pieces:
        _sort_by_site(piece.observations, slot_of_site, starts[1:], pool_size, observations)
        pool_size += len(piece.pool)
    pool = np.concatenate([np.empty(0, np.uint16), *(piece.pool for piece in pieces)])
    count = _call(
        observations,
        starts,
        pool,
        sites.table,
        sites.pool,
        chosen,
        reference,
        new_templates(),
        new_read(),
    )
    return observations[:count]


@kernel
def _sort_by_site(
    piece: np.ndarray, slot_of_site: np.ndarray, cursors: np.ndarray, shift: int, out: np.ndarray
) -> None:
    """One pass of a counting sort: with an empty `out` it only counts."""
    for index in range(len(piece)):
        slot = slot_of_site[piece[index].site]
        if slot >= 0:
            if len(out):
                out[cursors[slot]] = piece[index]
                out[cursors[slot]].snippet += shift
            cursors[slot] += 1


@kernel
def _call(
    observations: np.ndarray,
    starts: np.ndarray,
    pool: np.ndarray,
    table: np.ndarray,
    alleles: np.ndarray,
    chosen: np.ndarray,
    reference: ReferenceWindows,
    work: Templates,
    read: Read,
) -> int:
    count = 0
    for slot in range(len(chosen)):
        site, seen = table[chosen[slot]], observations[starts[slot] : starts[slot + 1]]
        if not len(seen):
            continue
        width, known = window_width(site), reference.starts[slot]
        vote_on_flanks(
            width, reference.bases[known : known + width * (known >= 0)], seen, pool, work
        )
        templates = build_templates(table, alleles, chosen[slot], work)
        span = informative_span(site, work)
        simple = templates == site.allele_count and site.ref_length == 1 and not site.changes_length
        likelihoods = read.likelihoods[: site.allele_count]
        for index in range(len(seen)):
            observation = seen[index]
            if observation.length:
                snippet = pool[observation.snippet : observation.snippet + observation.length]
                if not (simple and _read_off(snippet, observation, work, likelihoods)):
                    _realign(snippet, observation, site, span, templates, work, read)
                observation.allele, observation.quality = likeliest_allele(likelihoods)
            observation.context = span[2]
            if observation.quality:
                observations[count] = observation
                count += 1
    return count


@helper
def likeliest_allele(likelihoods: np.ndarray) -> tuple[int, int]:
    """The allele, and its phred odds against the next."""
    best, runner_up = 0, _IMPOSSIBLE
    for allele in range(1, len(likelihoods)):
        runner_up = max(runner_up, min(likelihoods[allele], likelihoods[best]))
        if likelihoods[allele] > likelihoods[best]:
            best = allele
    phred = 10 * math.log10(likelihoods[best] / runner_up)
    return best, int(min(phred, MAX_QUALITY) + 0.5)


@helper
def _chances(packed: int, observation: Row) -> tuple[float, float, float, float]:
    """The chances of a match, one given mismatch, an insertion and a deletion at one base.

    Half of each gap rate comes from the alignment as a whole, and half from the base's quality.
    """
    insertion = ERROR_OF_QUALITY[observation.insertion_quality]
    deletion = ERROR_OF_QUALITY[observation.deletion_quality]
    level = packed >> QUALITY_SHIFT & QUALITY_MASK
    error = ERROR_OF_QUALITY[2 * level]
    if level == NO_QUALITY or level == 0:
        error = _MISSING_QUALITY_ERROR + 1.5 * (insertion + deletion)
    share = _LONG_READ_GAP_SHARE if observation.flags & LONG_READ else _SHORT_READ_GAP_SHARE
    insertion, deletion = 0.5 * insertion + share * error, 0.5 * deletion + share * error
    wrong = min(error * (1 - 2 * share), 0.75)
    return 1 - wrong, wrong * (1 / 3), insertion, deletion


@helper
def _read_off(
    snippet: np.ndarray, observation: Row, work: Templates, likelihoods: np.ndarray
) -> bool:
    """Fill `likelihoods` at a single-base site, if its near flanks match without a gap."""
    at = MARGIN - (snippet[0] >> OFFSET_SHIFT)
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
        if packed >> OFFSET_SHIFT - 1 != MARGIN + step << 1:
            return False
        if step and packed & BASE_MASK != first[np.uint64(column + step)]:
            return False
    match, mismatch, insertion, deletion = _chances(widen(snippet[at]), observation)
    other = mismatch + insertion * deletion
    base = snippet[at] & BASE_MASK
    for allele in range(len(likelihoods)):
        likelihoods[allele] = match if base == work.bases[allele, column] else other
    return True


@helper
def _realign(
    snippet: np.ndarray,
    observation: Row,
    site: Row,
    span: tuple[int, int, int],
    templates: int,
    work: Templates,
    read: Read,
) -> None:
    low, high, context = span
    width = window_width(site)
    size = first = last = 0
    for index in range(len(snippet)):
        packed = widen(snippet[index])
        offset = packed >> OFFSET_SHIFT
        if offset >= high:
            break
        if size == 0 and (offset < low or packed & INSERTED):
            continue
        first, last, base = first if size else offset, offset, packed & BASE_MASK
        if not packed >> QUALITY_SHIFT & QUALITY_MASK:
            base = work.consensus[offset] if base == AS_REFERENCE else UNKNOWN_BASE
        read.bases[size], chances = base, read.chances[size]
        chances[MATCH], chances[MISMATCH], chances[INSERT], chances[DELETE] = _chances(
            packed, observation
        )
        size += 1
    # An aligner cannot know where in a repeat a read starts, so for a gap every start is as likely.
    shifted_start = read.chances[0, DELETE] if context == SUBSTITUTION else 1.0
    extension = _LONG_READ_GAP_EXTENSION if observation.flags & LONG_READ else 0.0
    for allele in range(site.allele_count):
        read.likelihoods[allele] = _IMPOSSIBLE
    for template in range(templates if size else 0):
        columns = work.columns[template]
        bases = work.bases[template]
        # A read with a long insertion runs past the end of a template without it.
        for column in range(columns[width] + PADDING, columns[first] + size + PADDING):
            bases[column] = UNKNOWN_BASE
        drift = columns[last] + 1 - columns[first] - size
        likelihood = align(read, size, bases, columns[first], drift, shifted_start, extension)
        allele = template % site.allele_count
        read.likelihoods[allele] = max(read.likelihoods[allele], likelihood)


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

    The band covers the diagonals from `start` to `start + drift`, and some slack.
    An open gap has the added chance `extension` of going on.
    """
    before = _SLACK + min(max(-drift, 0), _MAX_DRIFT)
    width = before + 1 + _SLACK + min(max(drift, 0), _MAX_DRIFT)
    band, inserted = read.band, read.inserted
    for diagonal in range(width + 1):
        band[diagonal], inserted[diagonal] = shifted_start if diagonal < width else 0.0, 0.0
    band[before] = 1.0
    for row in range(size):
        base, column = read.bases[row], start + row - before
        match, mismatch = read.chances[row, MATCH], read.chances[row, MISMATCH]
        insertion, longer = 0.25 * read.chances[row, INSERT], 0.25 * extension
        deletion = read.chances[row, DELETE] if row + 1 < size else 0.0
        deleted = 0.0
        for diagonal in range(width):
            expected, above = template[np.uint64(column + diagonal)], np.uint64(diagonal + 1)
            emission = match if expected == base else mismatch
            emission = 0.25 if (expected | base) & UNKNOWN_BASE else emission
            inserted[diagonal] = band[above] * insertion + inserted[above] * longer
            arrived = band[diagonal] * emission + inserted[diagonal]
            band[diagonal] = arrived + deleted
            deleted = arrived * deletion + deleted * (deletion + extension)
    total = 0.0
    for diagonal in range(width):
        total += band[diagonal]
    return total
