"""Writing each BAM record's haplotype into the record, or into a list."""

import numpy as np

from hapwec_cli.formats.bam.records import (
    record_at,
    tag_end,
)
from hapwec_cli.formats.files.binary import NEWLINE, TAB, ZERO, load_uint16, put_bytes, put_count
from hapwec_cli.runtime.kernels import helper, kernel

LIST_HEADER = b"#readname\thaplotype\tphaseset\tchromosome\n"
_ADDED_BYTES = 18  # of HP, PS and PC
_LINE_BYTES = 256 + 20  # a name, a haplotype and a phase set
_HP, _PS, _PC = (int.from_bytes(tag, "little") for tag in (b"HP", b"PS", b"PC"))
_BYTE, _INTEGER, _H = b"CiH"
_NONE = np.frombuffer(b"none\tnone", np.uint8)


def retag(data: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records of `labels` with their new tags for any old ones; their starts, and their end."""
    out = np.empty(int(labels["size"].sum()) + _ADDED_BYTES * len(labels), np.uint8)
    offsets = np.zeros(len(labels) + 1, np.int64)
    _retag(data, labels, out, offsets)
    return out[: offsets[-1]], offsets


def list_lines(
    data: np.ndarray, labels: np.ndarray, names: np.ndarray, starts: np.ndarray
) -> bytes:
    """A line per primary record. Contig k's name starts at `starts[k + 1]`, after that of none."""
    contigs = labels["contig"] + 1
    out = np.empty(int((starts[contigs + 1] - starts[contigs] + _LINE_BYTES).sum()), np.uint8)
    return out[: _list(data, labels, names, starts, out)].tobytes()


@helper
def _put_integer(out: np.ndarray, at: int, value: int, size: int) -> int:
    for byte in range(size):
        out[at + byte] = value >> 8 * byte & 255
    return at + size


@kernel
def _retag(data: np.ndarray, labels: np.ndarray, out: np.ndarray, offsets: np.ndarray) -> None:
    at = 0
    for index in range(len(labels)):
        label = labels[index]
        record, kept = record_at(data, label.at), label.at
        tag = record.tags
        while tag < record.end:
            name, following = load_uint16(data, tag), tag_end(data, tag, record.end)
            if name == _HP or name == _PS or name == _PC:
                at, kept = put_bytes(out, at, data, kept, tag), following
            tag = following
        at = put_bytes(out, at, data, kept, record.end)
        if label.haplotype:
            at = _put_integer(out, at, _HP | _BYTE << 16 | label.haplotype << 24, 4)
            at = _put_integer(out, at, _PS | _INTEGER << 16 | label.phase_set << 24, 7)
            at = _put_integer(out, at, _PC | _INTEGER << 16 | label.quality << 24, 7)
        _put_integer(out, offsets[index], at - offsets[index] - 4, 4)
        offsets[index + 1] = at


@kernel
def _list(
    data: np.ndarray, labels: np.ndarray, names: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> int:
    at = 0
    for index in range(len(labels)):
        label = labels[index]
        if not label.primary:
            continue
        record = record_at(data, label.at)
        at = put_bytes(out, at, data, record.name, record.cigar)
        out[at - 1] = TAB
        if label.haplotype:
            out[at], out[at + 1], out[at + 2] = _H, ZERO + label.haplotype, TAB
            at = put_count(out, at + 3, label.phase_set)
        else:
            at = put_bytes(out, at, _NONE, 0, len(_NONE))
        out[at] = TAB
        at = put_bytes(out, at + 1, names, starts[label.contig + 1], starts[label.contig + 2])
        out[at], at = NEWLINE, at + 1
    return at
