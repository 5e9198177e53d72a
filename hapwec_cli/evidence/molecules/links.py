"""Linking each observation to the one before it on its molecule."""

import numpy as np

from hapwec_cli.formats.files.binary import mix
from hapwec_cli.model.loci import contig_of, locus_at
from hapwec_cli.model.matrix import HI_C_CONTACT, SAME_ALIGNMENT, SAME_BARCODE, SAME_TEMPLATE
from hapwec_cli.model.observations import HAS_MIDPOINT, HI_C_MATES, NO_BARCODE, SECOND_READ
from hapwec_cli.runtime.kernels import Row, helper, kernel, widen

NO_LINK = -1

# How far apart two neighbouring sites of one molecule may be.
MAX_GAP = 1_000_000  # within an alignment: the longest introns
_MAX_SPLIT_GAP = 100_000  # between the parts of a split read: nearly all structural variants
_MAX_MATE_GAP = 50_000  # above any mate-pair library
MAX_BARCODE_GAP = 50_000  # as in the tools of linked reads; further off it is another molecule
_WHOLE_CONTIG = 2**31
_SHARED_BY_PARTS = 50  # the two ends of a break may have this many bases in common

# Clipping a read moves its POS by up to its length, and may leave its mate's PNEXT as it was.
MIDPOINT_SLACK = 150


def link_observations(seen: np.ndarray, loci: np.ndarray, barcodes: bool = True) -> np.ndarray:
    """For each observation, the one before it on the same molecule, or `NO_LINK`.

    `seen` is sorted by site, which indexes `loci`.
    """
    previous = np.empty(len(seen), np.int32)
    latest = np.full(2 << len(seen).bit_length(), NO_LINK, np.int32)
    _link(seen, loci, barcodes, latest, previous)
    return previous


@helper
def join_between(earlier: Row, later: Row) -> int:
    """The kind of join between two linked observations."""
    if later.barcode != NO_BARCODE and not same_template(earlier.molecule, later.molecule):
        return SAME_BARCODE
    if earlier.start == later.start and not _are_mates(earlier, later):
        return SAME_ALIGNMENT
    return HI_C_CONTACT if later.flags & HI_C_MATES else SAME_TEMPLATE


@helper
def same_template(one: int, other: int) -> bool:
    """Whether two keys have one hash, and midpoints that clipping could have moved apart."""
    return contig_of(one) == contig_of(other) and abs(one - other) <= MIDPOINT_SLACK


@helper
def _are_mates(one: Row, other: Row) -> bool:
    return (one.flags ^ other.flags) & SECOND_READ != 0


@helper
def _are_two_copies(one: Row, other: Row) -> bool:
    """Parts of one read that overlap on the reference are from two copies of a duplication."""
    if one.start == other.start and one.end == other.end:
        return False
    overlap = min(one.end, other.end) - max(one.start, other.start)
    return (
        overlap > _SHARED_BY_PARTS and one.molecule == other.molecule and not _are_mates(one, other)
    )


@helper
def _longest_gap(earlier: Row, later: Row) -> int:
    join = join_between(earlier, later)
    if join == SAME_ALIGNMENT:
        return MAX_GAP
    if join == SAME_TEMPLATE:
        return _MAX_MATE_GAP if _are_mates(earlier, later) else _MAX_SPLIT_GAP
    return MAX_BARCODE_GAP if join == SAME_BARCODE else _WHOLE_CONTIG


@helper
def _key(seen: Row, barcodes: bool) -> int:
    if barcodes and seen.barcode != NO_BARCODE:
        return locus_at(widen(seen.barcode) >> 1, widen(seen.barcode))
    return seen.molecule


@helper
def _slot_of(observations: np.ndarray, seen: Row, barcodes: bool, latest: np.ndarray) -> int:
    """Where the hash table `latest` holds this molecule, or else a free slot for it.

    A key that matches exactly goes before a mate's that nearly does.
    """
    key, mask = _key(seen, barcodes), len(latest) - 1
    has_midpoint = seen.flags & HAS_MIDPOINT != 0 and key == seen.molecule
    slot = mix(1, contig_of(key) if has_midpoint else key) & mask
    mate_slot = NO_LINK
    while latest[slot] != NO_LINK:
        other = observations[latest[slot]]
        other_key = _key(other, barcodes)
        if other_key == key and not _are_two_copies(seen, other):
            return slot
        if has_midpoint and _are_mates(seen, other) and same_template(key, other_key):
            mate_slot = slot
        slot = (slot + 1) & mask
    return slot if mate_slot == NO_LINK else mate_slot


@kernel
def _link(
    observations: np.ndarray,
    loci: np.ndarray,
    barcodes: bool,
    latest: np.ndarray,
    previous: np.ndarray,
) -> None:
    """`latest` is a hash table of each molecule's last observation so far."""
    for index in range(len(observations)):
        seen = observations[index]
        slot = _slot_of(observations, seen, barcodes, latest)
        previous[index] = latest[slot]
        latest[slot] = index
        if previous[index] != NO_LINK:
            earlier = observations[previous[index]]
            if loci[seen.site] - loci[earlier.site] > _longest_gap(earlier, seen):
                previous[index] = NO_LINK
