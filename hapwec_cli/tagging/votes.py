"""From the alleles that each molecule shows to the haplotype that it came from.

A molecule is decided in parts: a pair of near mates is one, and any other alignment is one of its
own. A part has its own alleles, and those of the rest of its row as far as the two can be trusted
to be one molecule.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hapwec_cli.evidence.calls.overlaps import find_overlaps
from hapwec_cli.evidence.calls.site_store import Group
from hapwec_cli.evidence.collecting import Step
from hapwec_cli.evidence.matrix_builder import TracedMatrix, trace_matrix
from hapwec_cli.evidence.stretches import Stretch, cut_stretches
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.model.loci import contig_of, locus_at, position_of
from hapwec_cli.model.matrix import SAME_ALIGNMENT, ReadMatrix
from hapwec_cli.model.observations import ERROR_OF_QUALITY, FAR_PART, HAS_MIDPOINT, NO_BARCODE
from hapwec_cli.phasing.error_model import call_error, either_fails
from hapwec_cli.runtime.kernels import formula
from hapwec_cli.runtime.workers import Workers
from hapwec_cli.tagging.known_phase import NO_BLOCK, KnownPhase

UNTAGGED = 0
# Whom a vote is for: one alignment, two near mates, or the alignments without a vote of their own
# that share a template or a barcode with it.
ALIGNMENT, MATES, TEMPLATE, BARCODE = range(4)

VOTE = np.dtype(
    [
        ("key", np.int64),  # the observations' `molecule`, or for a BARCODE their `barcode`
        ("contig", np.int32),
        ("block", np.int32),
        ("start", np.int32),  # of the alignments that gave the evidence
        ("end", np.int32),
        ("quality", np.int32),
        ("haplotype", np.uint8),  # counted from 1
        ("kind", np.uint8),
    ],
    align=True,
)

_NEAR_MATES = 5_000  # between their starts; this takes in most mate-pair libraries
_UNSEEN_STRAY = 0.02  # the chance that a far part which shows no allele is of another molecule
_PHRED_PER_NAT = 10 / math.log(10)


class _Groups(NamedTuple):
    """Observations in groups."""

    numbers: np.ndarray  # of each observation
    firsts: np.ndarray  # of each group, its first observation


def decide(
    steps: Iterable[Step], known: KnownPhase, min_quality: int, workers: Workers
) -> Iterator[np.ndarray]:
    """The votes on a group of contigs at a time, sorted by contig and key."""
    held = []
    for votes in workers.map(partial(_vote, known, min_quality), cut_stretches(steps, False)):
        if votes is not None:
            held.append(votes)
        else:
            whole, held = join_rows(held, VOTE), []
            yield whole.take(np.lexsort((whole["key"], whole["contig"])))


@formula
def is_near_mate(flags: Any, key: Any, start: Any) -> Any:
    """From the fields of an observation, or from arrays of them."""
    return (flags & HAS_MIDPOINT != 0) & (abs(start - position_of(key)) <= _NEAR_MATES // 2)


def _vote(known: KnownPhase, min_quality: int, stretch: Stretch | Group) -> np.ndarray | None:
    if isinstance(stretch, Group):
        return None
    sites = stretch.group.sites
    table = sites.table.take(stretch.sites)
    phase = known.of_sites(table)
    phase["block"][_repeated_events(stretch, phase["block"] != NO_BLOCK)] = NO_BLOCK
    traced = trace_matrix(stretch.observations, stretch.sites, sites.loci, table["copies"])
    entries = traced.matrix.entries
    blocks = phase["block"][entries["column"]]
    voting = blocks[traced.entry_of_observation] != NO_BLOCK
    if not voting.any():
        return np.empty(0, VOTE)
    traced = TracedMatrix(
        traced.matrix, traced.observations.compress(voting), traced.entry_of_observation[voting]
    )
    support = _support(traced.matrix, table, phase)
    votes = _cast(traced, support, blocks[traced.entry_of_observation], known.blocks["ploidy"])
    # A part that is in doubt says so, lest it follow the rest of its molecule.
    votes["haplotype"][votes["quality"] < min_quality] = UNTAGGED
    return votes.compress((votes["haplotype"] != UNTAGGED) | (votes["kind"] == ALIGNMENT))


def _repeated_events(stretch: Stretch, phased: np.ndarray) -> np.ndarray:
    """The columns whose event another phased call describes too, so that a read counts once."""
    twins, _ = find_overlaps(stretch.group.sites, stretch.sites[phased], stretch.observations)
    return np.searchsorted(stretch.sites, twins.followers)


def _support(matrix: ReadMatrix, sites: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """(haplotypes, entries): the log odds that an entry gives each haplotype with its allele."""
    entries, columns = matrix.entries, matrix.entries["column"].astype(np.intp)
    misread = call_error(
        entries["quality"],
        matrix.columns["context"][columns],
        entries["gap_quality"],
        entries["mapping_quality"],
    )
    misphased = np.minimum(ERROR_OF_QUALITY[phase["quality"]], 0.5)
    errors = either_fails(misread, misphased[columns])
    log_odds = np.log((1 - errors) / errors) * (entries["quality"] > 0)
    shown = sites["numbers"][columns, entries["allele"]]
    haplotypes = phase["alleles"].T[: sites["ploidy"].max()]
    return np.array([log_odds * (alleles[columns] == shown) for alleles in haplotypes])


def _cast(
    traced: TracedMatrix, support: np.ndarray, blocks: np.ndarray, ploidies: np.ndarray
) -> np.ndarray:
    """A vote for each part in each of its blocks, and for each molecule that may have more parts.

    `blocks` has an element for each observation, and `ploidies` one for each block.
    """
    matrix, seen, entry_of = traced
    rows = matrix.entries["row"][entry_of]
    near_mates = is_near_mate(seen["flags"], seen["molecule"], seen["start"])
    molecules = _group(locus_at(rows, blocks))
    templates = _group(locus_at(molecules.numbers, contig_of(seen["molecule"]).astype(np.uint32)))
    parts = _group(locus_at(templates.numbers, np.where(near_mates, 0, seen["start"] + 1)))
    of_molecule, own = _sum(support, entry_of, molecules), _sum(support, entry_of, parts)
    strays = _stray_chances(matrix)[rows]
    absent = np.where(np.arange(len(support))[:, None] < ploidies, 0, -np.inf)[:, blocks]

    first = parts.firsts
    rest = of_molecule[:, molecules.numbers[first]] - own + absent[:, first]
    of_parts = _votes(traced, parts, blocks, own + _trusting(rest, strays[first]))
    of_parts["kind"] = np.where(near_mates[first], MATES, ALIGNMENT)

    first = molecules.firsts
    whole = _trusting(of_molecule + absent[:, first], np.maximum(strays[first], _UNSEEN_STRAY))
    of_wholes = _votes(traced, molecules, blocks, whole)
    barcodes = seen["barcode"][first]
    barcoded = barcodes != NO_BARCODE
    of_wholes["kind"] = np.where(barcoded, BARCODE, TEMPLATE)
    of_wholes["key"][barcoded] = barcodes[barcoded]
    return join_rows(
        [of_parts, of_wholes.compress(barcoded | (seen["flags"][first] & FAR_PART > 0))], VOTE
    )


def _group(keys: np.ndarray) -> _Groups:
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return _Groups(numbers, firsts)


def _sum(support: np.ndarray, entry_of: np.ndarray, groups: _Groups) -> np.ndarray:
    """(haplotypes, groups). Overlapping mates share an entry, which counts once."""
    pairs = np.sort(locus_at(entry_of, groups.numbers), kind="stable")
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    entries, numbers = contig_of(pairs), position_of(pairs)
    return np.array([np.bincount(numbers, haplotype[entries]) for haplotype in support])


def _stray_chances(matrix: ReadMatrix) -> np.ndarray:
    """For each row, the chance that a part is unrelated to the rest. Half of those switch."""
    between_parts = matrix.entries.compress(matrix.entries["join"] != SAME_ALIGNMENT)
    chances = np.full(len(matrix.rows), np.finfo(float).tiny)
    np.maximum.at(chances, between_parts["row"], 2.0 * between_parts["switch_chance"])
    return chances


def _trusting(scores: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """What the log likelihoods of some reads' haplotypes say of a read that may be a stray."""
    chances = np.exp(scores - scores.max(0))
    chances /= chances.sum(0)
    possible = np.isfinite(scores)
    mixed = (1 - strays) * chances + strays / possible.sum(0)
    return np.where(possible, np.log(mixed), -np.inf)


def _votes(
    traced: TracedMatrix, groups: _Groups, blocks: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Each group's likeliest haplotype, with its odds against all the others together."""
    matrix, seen, entry_of = traced
    votes = np.zeros(len(groups.firsts), VOTE)
    columns = matrix.entries["column"][entry_of[groups.firsts]]
    votes["key"], votes["block"] = seen["molecule"][groups.firsts], blocks[groups.firsts]
    votes["contig"] = contig_of(matrix.columns["locus"][columns])
    starts, ends = seen["start"][groups.firsts], seen["end"][groups.firsts]
    np.minimum.at(starts, groups.numbers, seen["start"].copy())
    np.maximum.at(ends, groups.numbers, seen["end"].copy())
    votes["start"], votes["end"] = starts, ends
    ranked = np.sort(scores, 0)
    votes["quality"] = np.rint(_PHRED_PER_NAT * (ranked[-1] - np.logaddexp.reduce(ranked[:-1])))
    votes["haplotype"] = scores.argmax(0) + 1
    return votes
