"""Applying a haplotype's alleles to the reference."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.consensus.extents import APPLIED, MASKED, Piece
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.binary import put_bytes
from hapwec_cli.formats.vcf.call_sets import Calls
from hapwec_cli.formats.vcf.phased_calls import HOMOZYGOUS
from hapwec_cli.model.alleles import BASE_CODE, contradicts, overlap, wrong_reference
from hapwec_cli.model.changes import (
    DELETION,
    DUPLICATION,
    INSERTION,
    INVERSION,
    SPANNED,
    SPELLED,
)
from hapwec_cli.model.loci import position_of
from hapwec_cli.runtime.kernels import Row, helper, kernel

N = ord("N")
LONGEST_INSERTION = 10**7  # of unknown bases; a longer one is a caller's fault
# Misaligned reads leave a few false calls inside a true deletion. More show that it is false.
MOST_CALLS_DELETED = 10
_ALL_HAPLOTYPES = 0xFF
_NONE = -1
_COMPLEMENT = np.frombuffer(
    bytes.maketrans(b"ACGTRYKMBDHVacgtrykmbdhv", b"TGCAYRMKVHDBtgcayrmkvhdb"), np.uint8
)


class Template(NamedTuple):
    """What the haplotypes of one piece are spelled from."""

    bases: np.ndarray  # of the reference, masked
    origin: int  # the locus of the first
    changes: np.ndarray  # in the order in which they are applied
    roles: np.ndarray
    pool: np.ndarray

    def spell(self, haplotype: int) -> tuple[np.ndarray, int]:
        """Its bases, and the number of its alleles that are left out."""
        return _apply(*self, haplotype)


class Speller:
    def __init__(self, calls: Calls) -> None:
        changes = calls.changes.compress(calls.changes["carriers"] > 0)
        changes["carriers"][calls.table["state"][changes["call"]] == HOMOZYGOUS] = _ALL_HAPLOTYPES
        self._changes, self._pool = changes, calls.pool
        self._first_change = np.searchsorted(changes["call"], np.arange(len(calls.table) + 1))
        # A repeat's allele stands for all its record after the anchor, so it goes first there.
        # A rearrangement goes before what it holds, and an insertion before the base at its start.
        starts = changes["start"] - changes["repeat"] * np.maximum(changes["before"] - 1, 0)
        encloses = np.isin(changes["kind"], (DUPLICATION, INVERSION))
        order = np.lexsort(
            (np.where(encloses, 0.5, changes["removed"]), ~changes["repeat"], starts)
        )
        self._turns = np.argsort(order)

    def template(self, piece: Piece, genome: Reference, contig: str) -> Template:
        """`contig` is the reference's name for the piece's."""
        first, end = piece.first_call, piece.first_call + len(piece.roles)
        rows = slice(self._first_change[first], self._first_change[end])
        changes = self._changes[rows].take(self._turns[rows].argsort())
        roles = piece.roles[changes["call"] - first]
        last = min(position_of(piece.end), genome.contig_lengths[contig])
        bases = np.frombuffer(
            bytearray(genome.fetch(contig, position_of(piece.start), last)), np.uint8
        )
        if (wrong := _find_wrong_ref(bases, piece.start, changes, self._pool)) != _NONE:
            position = position_of(changes["start"][wrong]) - changes["before"][wrong] + 1
            raise wrong_reference(genome.name, contig, position)
        _mask(bases, piece.start, changes, roles)
        return Template(bases, piece.start, changes, roles, self._pool)


@kernel
def _find_wrong_ref(bases: np.ndarray, origin: int, changes: np.ndarray, pool: np.ndarray) -> int:
    for row, change in enumerate(changes):
        if change.kind != SPELLED:
            continue
        start = change.start - change.before - origin
        end = change.start + change.removed + change.after - origin
        for at in range(max(start, 0), min(end, len(bases))):
            if contradicts(BASE_CODE[pool[change.text + at - start]], BASE_CODE[bases[at]]):
                return row
    return _NONE


@kernel
def _mask(bases: np.ndarray, origin: int, changes: np.ndarray, roles: np.ndarray) -> None:
    """Write N over what a call may change, with an indel's anchor; of a symbolic one, only that."""
    for row, change in enumerate(changes):
        if roles[row] != MASKED:
            continue
        start = end = change.start - origin
        if change.kind == SPELLED:
            end += change.removed
        if change.before > 0 and (start == end or change.added == 0):
            start -= 1
        for at in range(max(start, 0), min(max(end, start + 1), len(bases))):
            bases[at] = N


@kernel
def _apply(
    bases: np.ndarray,
    origin: int,
    changes: np.ndarray,
    roles: np.ndarray,
    pool: np.ndarray,
    haplotype: int,
) -> tuple[np.ndarray, int]:
    room = len(bases)
    for change in changes:
        room += min(change.added, LONGEST_INSERTION) if change.kind == INSERTION else 0
        room += change.added if change.kind == SPELLED else 0
    out = np.empty(2 * room, np.uint8)  # a duplication may double all of it
    size = done = left_out = 0  # `done` bases of the reference have become `size` bases of `out`
    last = last_indel = _NONE  # the changes that were applied last
    # A duplication or inversion is made once the changes inside it are in `out`.
    open_kind, open_from, open_end = _NONE, 0, len(bases)
    for row, change in enumerate(changes):
        if not _applies(change, roles[row], haplotype):
            continue
        if last != _NONE and _restates(change, changes[last]):
            continue
        if last_indel != _NONE and _realigns(change, changes[last_indel]):
            continue
        start, end = change.start - origin, change.start + change.removed - origin
        if (start < 0 and end <= 0) or (start >= len(bases) and end > len(bases)):
            continue
        if change.added == 0 and change.removed > 0:  # a deletion needs no more than its part here
            start, end = min(max(start, 0), len(bases)), min(max(end, 0), len(bases))
        if open_kind != _NONE and start >= open_end:
            size = _rearrange(
                out, open_from, put_bytes(out, size, bases, done, open_end), open_kind
            )
            done, open_kind, open_end = open_end, _NONE, len(bases)
        encloses = change.kind == DUPLICATION or change.kind == INVERSION
        collides = start < done or (last != _NONE and _collide(change, changes[last]))
        collides |= end > open_end or (encloses and open_kind != _NONE)
        if collides or not _is_known(change) or _is_refuted(changes, roles, row, haplotype):
            left_out += 1
            continue
        size = put_bytes(out, size, bases, done, start)
        if encloses:
            done, open_kind, open_from, open_end = start, change.kind, size, end
        else:
            size = _put_added(out, size, change, pool)
            done, last = end, row
            last_indel = last_indel if change.added == change.removed else row
    size = _rearrange(out, open_from, put_bytes(out, size, bases, done, open_end), open_kind)
    size = put_bytes(out, size, bases, open_end, len(bases))
    return out[:size], left_out


@helper
def _is_known(change: Row) -> bool:
    if change.kind == INSERTION:
        return change.added <= LONGEST_INSERTION
    return change.kind in (SPELLED, DELETION, DUPLICATION, INVERSION)


@helper
def _is_refuted(changes: np.ndarray, roles: np.ndarray, row: int, haplotype: int) -> bool:
    """Whether this deletes bases where many heterozygous calls lie on the same haplotype."""
    deletion, inside = changes[row], 0
    if deletion.added or deletion.repeat:
        return False
    for other in range(row + 1, len(changes)):
        change = changes[other]
        if change.start >= deletion.start + deletion.removed:
            break
        if _applies(change, roles[other], haplotype) and change.carriers != _ALL_HAPLOTYPES:
            inside += 1
    return inside > MOST_CALLS_DELETED


@helper
def _applies(change: Row, role: int, haplotype: int) -> bool:
    return role == APPLIED and change.carriers >> haplotype & 1 == 1 and change.kind != SPANNED


@helper
def _collide(change: Row, earlier: Row) -> bool:
    return overlap(
        change.start, change.start + change.removed, earlier.start, earlier.start + earlier.removed
    )


@helper
def _restates(change: Row, earlier: Row) -> bool:
    """Whether a second record describes what an earlier one has applied already."""
    if earlier.repeat and _ends_within(change, earlier):
        return True
    return change.start == earlier.start and change.key == earlier.key


@helper
def _realigns(change: Row, earlier: Row) -> bool:
    """Whether it is the same gain or loss, elsewhere in the bases that either record spells."""
    if change.kind != SPELLED or change.added - change.removed != earlier.added - earlier.removed:
        return False
    if earlier.after > 0 and _ends_within(change, earlier):
        return True
    return change.before > 1 and change.start - change.before < earlier.start


@helper
def _ends_within(change: Row, record: Row) -> bool:
    return change.start + change.removed <= record.start + record.removed + record.after


@helper
def _put_added(out: np.ndarray, size: int, change: Row, pool: np.ndarray) -> int:
    if change.kind == SPELLED:
        added = change.text + change.before + change.removed + change.after
        return put_bytes(out, size, pool, added, added + change.added)
    for at in range(size, size + change.added):
        out[at] = N
    return size + change.added


@helper
def _rearrange(out: np.ndarray, start: int, end: int, kind: int) -> int:
    """Duplicate or invert the last bases of `out`, and return where it then ends."""
    if kind == DUPLICATION:
        return put_bytes(out, end, out, start, end)
    if kind == INVERSION:
        for left in range(start, (start + end + 1) // 2):
            right = start + end - 1 - left
            out[left], out[right] = _COMPLEMENT[out[right]], _COMPLEMENT[out[left]]
    return end
