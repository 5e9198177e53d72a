"""Calling the allele that each snippet shows."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.calls.sites import Sites
from hapwec_cli.evidence.reads.realignment import Read, new_read, read_off, realign
from hapwec_cli.evidence.reads.slippage import (
    NO_TEMPLATE,
    Slippage,
    learn_slippage,
    length_likelihoods,
    new_slippage,
)
from hapwec_cli.evidence.reads.snippets import DELETED, Snippets, window_width
from hapwec_cli.evidence.reads.templates import (
    MAX_TEMPLATES,
    Span,
    Templates,
    build_templates,
    new_templates,
    vote_on_flanks,
)
from hapwec_cli.evidence.structural.calling import call_structures
from hapwec_cli.model.matrix import LONG_REPEAT, MAX_PLOIDY
from hapwec_cli.model.observations import IMPOSSIBLE, OBSERVATION, likeliest
from hapwec_cli.runtime.kernels import Row, helper, kernel

_DELETED_QUALITY = 20  # a long gap is seldom an error, but in a repeat it may be misplaced


class _Work(NamedTuple):
    templates: Templates
    read: Read
    slippage: Slippage
    by_template: np.ndarray  # likelihoods
    by_allele: np.ndarray
    by_length: np.ndarray


class ReferenceWindows(NamedTuple):
    bases: np.ndarray
    starts: np.ndarray  # of each chosen site's window, or -1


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
    call_structures(observations, starts[:-1], pool, sites, chosen)
    work = _Work(
        new_templates(),
        new_read(),
        new_slippage(MAX_PLOIDY),
        np.empty(MAX_TEMPLATES),
        np.empty(MAX_PLOIDY),
        np.empty(MAX_PLOIDY),
    )
    count = _call(observations, starts, pool, sites.table, sites.pool, chosen, reference, work)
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
    work: _Work,
) -> int:
    """Call each site's observations, and move those that favour an allele to the front."""
    count = 0
    for slot in range(len(chosen)):
        seen = observations[starts[slot] : starts[slot + 1]]
        site = table[chosen[slot]]
        if len(seen) and not site.structure:
            width, known = window_width(site), reference.starts[slot]
            letters = reference.bases[known : known + width * (known >= 0)]
            vote_on_flanks(width, letters, seen, pool, work.templates)
            templates, span = build_templates(table, alleles, chosen[slot], work.templates)
            _call_site(seen, pool, site, span, templates, work)
        for observation in seen:
            if observation.quality:
                observations[count] = observation
                count += 1
    return count


@helper
def _call_site(
    seen: np.ndarray, pool: np.ndarray, site: Row, span: Span, templates: int, work: _Work
) -> None:
    lone_base = templates == site.allele_count and site.ref_length == 1 and site.gain == 0
    if span.context == LONG_REPEAT:
        learn_slippage(seen, pool, site, span, templates, work.templates, work.slippage)
    likelihoods = work.by_allele[: site.allele_count]
    for observation in seen:
        observation.context = span.context
        snippet = pool[observation.snippet : observation.snippet + observation.length]
        if not len(snippet):
            continue
        if snippet[0] == DELETED:
            observation.allele, observation.quality = site.absent_allele, _DELETED_QUALITY
            continue
        if not (lone_base and read_off(snippet, observation, work.templates, likelihoods)):
            _weigh_alleles(snippet, observation, site, span, templates, work)
        observation.allele, observation.quality = likeliest(likelihoods)


@helper
def _weigh_alleles(
    snippet: np.ndarray, observation: Row, site: Row, span: Span, templates: int, work: _Work
) -> None:
    """Fill `by_allele`: each allele is as likely as the best of its templates."""
    alleles, width = site.allele_count, window_width(site)
    by_template, by_allele = work.by_template[:templates], work.by_allele[:alleles]
    realign(snippet, observation, width, span, work.templates, work.read, by_template)
    for allele in range(alleles):
        by_allele[allele] = IMPOSSIBLE
    for template in range(templates):
        by_allele[template % alleles] = max(by_allele[template % alleles], by_template[template])
    if span.context != LONG_REPEAT:
        return
    # If the repeat outruns the window, realignment sees no end to it, and length alone decides.
    open_ended = span.end >= width
    best = NO_TEMPLATE if open_ended else likeliest(by_template)[0]
    by_length = work.by_length[:alleles]
    if not length_likelihoods(
        snippet, observation, site, span, templates, best, work.templates, work.slippage, by_length
    ):
        return
    for allele in range(alleles):
        if open_ended:
            by_allele[allele] = by_length[allele]
        else:  # slippage may have made the best template out of one of this allele's
            slipped = by_template[best] * min(by_length[allele] / by_length[best % alleles], 1.0)
            by_allele[allele] = max(by_allele[allele], slipped)
