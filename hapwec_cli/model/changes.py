"""What an allele does to the reference, and which alleles of two call sets are one event."""

from typing import NamedTuple

import numpy as np

from hapwec_cli.runtime.kernels import kernel

# The kinds of change. Only a SPELLED one has bases; SPANNED is the allele `*`.
SPELLED, DELETION, INSERTION, DUPLICATION, INVERSION, BREAKEND, SPANNED, UNKNOWN = range(8)

# One ALT allele of a call: `removed` bases from `start` on give way to `added` others.
CHANGE = np.dtype(
    [
        ("start", np.int64),  # a locus, counted from 0
        ("key", np.int64),  # equal at one start for the same change, however a record pads it
        ("text", np.int64),  # where a pool has the record's REF, and then the added bases
        ("call", np.int32),
        ("removed", np.int32),
        ("added", np.int32),
        ("before", np.int32),  # bases of the record's REF that it leaves as they are
        ("after", np.int32),
        ("kind", np.uint8),
        ("carriers", np.uint8),  # bit h is set if haplotype h has it
        ("repeat", np.bool_),  # its record gives a haplotype's whole sequence over a tandem repeat
    ],
    align=True,
)

STRUCTURAL_SIZE = 50  # the field's usual bound
# Callers disagree on an event's size and breakpoints. These are the defaults of Truvari.
SIZE_RATIO, BREAKPOINT_DISTANCE = 0.7, 500


class Pairs(NamedTuple):
    """Rows of two tables of changes. No row is in two pairs."""

    one: np.ndarray
    other: np.ndarray
    sure: np.ndarray  # False if a change on another haplotype would have fitted about as well


def pair_changes(one: np.ndarray, other: np.ndarray) -> Pairs:
    """Pair identical changes, and then those of the rest that are alike in size and position."""
    partners = np.full(len(one), -1, np.int64)
    taken = np.zeros(len(other), bool)
    _pair_identical(one, _by_start(one), other, _by_start(other), partners, taken)
    left, other_left = _sized(one, partners < 0), _sized(other, ~taken)
    similar = _pair_similar(one.take(left), other.take(other_left))
    same = np.flatnonzero(partners >= 0)
    return Pairs(
        np.concatenate([same, left[similar.one]]),
        np.concatenate([partners[same], other_left[similar.other]]),
        np.concatenate([np.ones(len(same), bool), similar.sure]),
    )


def _by_start(changes: np.ndarray) -> np.ndarray:
    """Where a file has one change twice, the sample's own and simplest record comes first."""
    carried = changes["carriers"] > 0
    siblings = np.bincount(changes["call"], carried).astype(np.uint8)[changes["call"]]
    return np.lexsort((siblings, ~carried, changes["start"]))


@kernel
def _pair_identical(
    one: np.ndarray,
    order: np.ndarray,
    other: np.ndarray,
    other_order: np.ndarray,
    partners: np.ndarray,
    taken: np.ndarray,
) -> None:
    first = 0
    for row in order:
        change = one[row]
        while first < len(other) and other[other_order[first]].start < change.start:
            first += 1
        for candidate in other_order[first:]:
            if other[candidate].start != change.start:
                break
            if other[candidate].key == change.key and not taken[candidate]:
                partners[row] = candidate
                taken[candidate] = True
                break


class _Outline(NamedTuple):
    """What two callers can be expected to agree on."""

    direction: np.ndarray  # 1 for a gain, -1 for a loss, 0 for an inversion, 2 for a breakend
    size: np.ndarray
    low: np.ndarray  # the starts that describe the same event, as far as the record shows
    high: np.ndarray
    padded: np.ndarray


def _outline(changes: np.ndarray) -> _Outline:
    growth = changes["added"].astype(np.int64) - changes["removed"]
    breakend = changes["kind"] == BREAKEND
    size = np.where(growth == 0, changes["removed"], np.abs(growth))
    # An aligner may put a gain or loss anywhere in the stretch that the two alleles share.
    shared = np.where(growth == 0, 0, np.minimum(changes["added"], changes["removed"]))
    return _Outline(
        np.where(breakend, 2, np.sign(growth)),
        np.where(breakend, STRUCTURAL_SIZE, size),
        changes["start"] - changes["before"],
        changes["start"] + shared + changes["after"],
        (changes["before"] > 1) | (changes["after"] > 0) | changes["repeat"],
    )


def _sized(changes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen rows that the sample has, less plain substitutions."""
    resized = changes["added"] != changes["removed"]
    large = (changes["removed"] >= STRUCTURAL_SIZE) | (changes["kind"] == BREAKEND)
    return np.flatnonzero(chosen & (changes["carriers"] > 0) & (resized | large))


def _pair_similar(one: np.ndarray, other: np.ndarray) -> Pairs:
    """The closest in size are paired first, and of those the nearest."""
    rows, other_rows, mismatch = _candidates(one, other)
    distance = np.abs(one["start"][rows] - other["start"][other_rows])
    order = np.lexsort((distance, mismatch))
    rows, other_rows, mismatch = rows[order], other_rows[order], mismatch[order]
    chosen, used, other_used = [], set(), set()
    for pair, (row, other_row) in enumerate(zip(rows.tolist(), other_rows.tolist(), strict=True)):
        if row not in used and other_row not in other_used:
            chosen.append(pair)
            used.add(row)
            other_used.add(other_row)
    sure = _unrivalled(rows, other["carriers"][other_rows], mismatch, chosen)
    sure &= _unrivalled(other_rows, one["carriers"][rows], mismatch, chosen)
    return Pairs(rows[chosen], other_rows[chosen], sure)


def _candidates(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every two changes that may be one event, and how much their sizes differ."""
    outline, other_outline = _outline(one), _outline(other)
    rows, other_rows = _meeting(*_reach(outline), *_reach(other_outline))
    ours = _Outline(*(column[rows] for column in outline))
    theirs = _Outline(*(column[other_rows] for column in other_outline))
    smaller, larger = np.minimum(ours.size, theirs.size), np.maximum(ours.size, theirs.size)
    gap = np.maximum(ours.low, theirs.low) - np.minimum(ours.high, theirs.high)
    in_repeat = one["repeat"][rows] | other["repeat"][other_rows]
    # A small indel is exact, so only its position inside a longer record can be in doubt.
    shifted = (gap <= 0) & (ours.padded | theirs.padded) & (in_repeat | (smaller == larger))
    alike = (ours.direction == theirs.direction) & (smaller >= SIZE_RATIO * larger)
    fits = alike & ((larger >= STRUCTURAL_SIZE) | shifted)
    return rows[fits], other_rows[fits], (larger - smaller)[fits]


def _reach(outline: _Outline) -> tuple[np.ndarray, np.ndarray]:
    margin = (outline.size >= SIZE_RATIO * STRUCTURAL_SIZE) * (BREAKPOINT_DISTANCE // 2)
    return outline.low - margin, outline.high + margin


def _meeting(
    lows: np.ndarray, highs: np.ndarray, other_lows: np.ndarray, other_highs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of closed ranges that meet: one of the two starts inside the other."""
    rows, other_rows = _points_within(lows, highs, other_lows)
    more_other_rows, more_rows = _points_within(other_lows + 1, other_highs, lows)
    return np.concatenate([rows, more_rows]), np.concatenate([other_rows, more_other_rows])


def _points_within(
    lows: np.ndarray, highs: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(points, kind="stable")
    firsts = np.searchsorted(points[order], lows)
    counts = np.searchsorted(points[order], highs, "right") - firsts
    ranges = np.repeat(np.arange(len(lows)), counts)
    steps = np.arange(len(ranges)) - (np.cumsum(counts) - counts)[ranges]
    return ranges, order[firsts[ranges] + steps]


def _unrivalled(
    rows: np.ndarray, carriers: np.ndarray, mismatch: np.ndarray, chosen: list[int]
) -> np.ndarray:
    """Whether a pair's row has no candidate on other haplotypes within twice its mismatch."""
    pair_of_row = np.zeros(rows.max(initial=-1) + 1, np.int64)
    pair_of_row[rows[chosen]] = chosen
    own = pair_of_row[rows]
    rivals = (carriers != carriers[own]) & (mismatch <= 2 * mismatch[own])
    return ~np.isin(rows[chosen], rows[rivals])
