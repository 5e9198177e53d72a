"""The net length that an alignment gains or loses around a structural call.

Aligners split a large gap, and shift it along a repeat, so no one gap need match the call.
"""

from typing import Any

import numpy as np

from hapwec_cli.evidence.reads.snippets import Snippets, load_number, store_number
from hapwec_cli.formats.bam.records import DELETION, INSERTION, SKIP, USES_REFERENCE
from hapwec_cli.formats.files.binary import load_uint32
from hapwec_cli.model.changes import BREAKPOINT_DISTANCE
from hapwec_cli.runtime.kernels import Row, formula, helper, kernel, widen

NEAR = 25  # all gaps count over the record and this far around it
SMALLEST_PART = 15  # further off, a shorter gap is more likely an error or a small variant
_MOST_PARTS = 4
_FURTHEST = 5_000
_IN_INTRON = 2**40  # in place of a net length
NO_GAIN = 2**31  # added to a net length, which is stored without a sign


@formula
def reach(gain: Any) -> Any:
    """How far from its record a change may be aligned. A tandem copy can lie on either side."""
    return (abs(gain) >= SMALLEST_PART) * np.minimum(BREAKPOINT_DISTANCE + abs(gain), _FURTHEST)


@formula
def least_gap(gain: Any) -> Any:
    """The shortest gap within reach that is taken for a part of the change."""
    return np.maximum(abs(gain) // _MOST_PARTS, SMALLEST_PART)


def measure_gaps(records: np.ndarray, table: np.ndarray, snippets: Snippets) -> None:
    """At structural sites, a snippet says where its CIGAR is. Replace that by the net length."""
    if len(rows := np.flatnonzero(table["structure"][snippets.observations["site"]])):
        _measure_all(records, table, snippets.observations, rows, snippets.pool)


@kernel
def _measure_all(
    records: np.ndarray, table: np.ndarray, seen: np.ndarray, rows: np.ndarray, pool: np.ndarray
) -> None:
    for row in rows:
        observation = seen[row]
        snippet = pool[observation.snippet :]
        cigar, cigar_end = load_number(snippet, 0), load_number(snippet, 1)
        net = _net_gain(records, cigar, cigar_end, observation.start, table[observation.site])
        if net == _IN_INTRON:
            observation.length = observation.quality = 0
        else:
            store_number(snippet, 0, NO_GAIN + net)


@helper
def _net_gain(records: np.ndarray, cigar: int, cigar_end: int, start: int, site: Row) -> int:
    furthest, least = max(reach(widen(site.gain)), NEAR), least_gap(widen(site.gain))
    position, net = widen(start), 0
    for at in range(cigar, cigar_end, 4):
        word = load_uint32(records, at)
        operation, size = word & 15, word >> 4
        following = position + size * (USES_REFERENCE >> operation & 1)
        distance = max(site.position - following, position - site.end)
        if operation == SKIP and distance <= NEAR:
            return _IN_INTRON
        if distance <= NEAR or (distance <= furthest and size >= least):
            net += size if operation == INSERTION else -size if operation == DELETION else 0
        position = following
    return net
