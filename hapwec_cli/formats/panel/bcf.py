"""BCF records as they are stored (VCF specification, section 6). Their text would be twice the
size, and most of a panel's records are only stepped over."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.formats.files.binary import (
    as_array,
    load_int32,
    load_uint16,
    load_uint32,
    put_bytes,
)
from hapwec_cli.formats.files.text import MAX_LINE_BYTES
from hapwec_cli.formats.vcf.genotypes import Genotypes
from hapwec_cli.formats.vcf.variants import VARIANT, name_variant
from hapwec_cli.runtime.kernels import helper, kernel, widen

# A code is one byte for one allele of a call: 2 * (allele + 1), plus 1 after a `|`. Below 2 it is
# missing, and from RESERVED_CODES on too.
RESERVED_CODES = 0x80
HIGHEST_ALLELE = RESERVED_CODES // 2 - 2

# Offsets in a record, which starts with the sizes of its shared part and of the samples' part.
_SAMPLES_SIZE, _CONTIG, _POSITION, _ALLELE_COUNT, _ID = 4, 8, 12, 26, 32
_INT8, _INT16, _INT32 = 1, 2, 3
_COUNT_FOLLOWS = 15
_DAMAGED = "a record is damaged or cut short"


@dataclass(frozen=True)
class BcfRecords:
    name: str
    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    contigs: np.ndarray  # as the header numbers them
    positions: np.ndarray  # POS

    def by_contig(self) -> Iterator["BcfRecords"]:
        columns = self.starts, self.ends, self.contigs, self.positions
        changes = (self.contigs[1:] != self.contigs[:-1]).nonzero()[0] + 1
        for start, end in pairwise([0, *changes, len(self.contigs)]):
            yield BcfRecords(self.name, self.data, *(column[start:end] for column in columns))

    def variants(self) -> np.ndarray:
        low, high = (self.data[self.starts + _ALLELE_COUNT + byte].astype(int) for byte in (0, 1))
        variants = np.empty((low + 256 * high).sum(), VARIANT)
        count = _read_variants(self.data, self.starts, variants)
        if count < 0:
            raise corrupt(self.name, _DAMAGED)
        return variants[:count]

    def codes(self, samples: int) -> np.ndarray:
        codes = np.zeros((len(self.starts), samples, 2), np.uint8)
        _read_codes(self.data, self.starts, codes.reshape(len(codes), 2 * samples))
        return codes


def codes_of(genotypes: Genotypes) -> np.ndarray:
    """Calls that were read from text, as BCF has them."""
    alleles = genotypes.alleles
    codes = np.where((alleles >= 0) & (alleles <= HIGHEST_ALLELE), 2 * alleles + 2, 0)
    codes[..., 1] += genotypes.phased
    return codes.astype(np.uint8)


def split_records(pieces: Iterable[bytes | memoryview], name: str) -> Iterator[BcfRecords]:
    """`pieces` start with a record, and may be cut anywhere."""
    rest = b""
    for piece in pieces:
        data = as_array(b"".join([rest, piece]) if rest else piece)
        table = np.empty((4, len(data) // _ID), np.int64)
        count, used = _walk(data, table)
        if count < 0:
            raise corrupt(name, _DAMAGED)
        rest = data[used:].tobytes()
        if count:
            yield BcfRecords(name, data, *table[:, :count])
    if rest:
        raise corrupt(name, _DAMAGED)


@kernel
def _walk(data: np.ndarray, table: np.ndarray) -> tuple[int, int]:
    """Each whole record's range, contig and POS. Returns their number or -1, and their end."""
    count = start = 0
    while start + _ID <= len(data):
        end = _samples_start(data, start) + load_uint32(data, start + _SAMPLES_SIZE)
        if _samples_start(data, start) <= start + _ID or end - start > MAX_LINE_BYTES:
            return -1, 0
        if end > len(data):
            break
        table[0, count], table[1, count] = start, end
        table[2, count] = load_int32(data, start + _CONTIG)
        table[3, count] = load_int32(data, start + _POSITION) + 1
        count, start = count + 1, end
    return count, start


@helper
def _samples_start(data: np.ndarray, start: int) -> int:
    return start + _CONTIG + load_uint32(data, start)


@helper
def _vector(data: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """The type, length and start of the typed vector at `at`. It starts past `end` if cut."""
    if at >= end:
        return 0, 0, end + 1
    kind, length = widen(data[at]) & 15, widen(data[at]) >> 4
    if length < _COUNT_FOLLOWS:
        return kind, length, at + 1
    start = at + 2 + (_width(widen(data[at + 1]) & 15) if at + 1 < end else 0)
    length = 0
    for byte in range(start - at - 2 if start <= end else 0):
        length |= widen(data[at + 2 + byte]) << 8 * byte
    return kind, length, start


@helper
def _width(kind: int) -> int:
    return 4 if kind == _INT32 else 2 if kind == _INT16 else 1


@kernel
def _read_variants(data: np.ndarray, starts: np.ndarray, variants: np.ndarray) -> int:
    """Returns their number, or -1 if an allele runs past its record."""
    count = 0
    for record in range(len(starts)):
        start, end = starts[record], _samples_start(data, starts[record])
        _, length, at = _vector(data, start + _ID, end)
        _, ref_length, ref = _vector(data, at + length, end)
        at, length = ref, ref_length
        for allele in range(1, load_uint16(data, start + _ALLELE_COUNT)):
            _, length, at = _vector(data, at + length, end)
            if at + length > end:
                return -1
            variant = variants[count]
            variant.record, variant.allele = record, allele
            variant.position = load_int32(data, start + _POSITION) + 1
            name_variant(variant, data, ref, ref + ref_length, at, at + length)
            count += 1
    return count


@kernel
def _read_codes(data: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> None:
    """GT is the first field. A record that has none stays missing."""
    samples = codes.shape[1] // 2
    for record in range(len(starts)):
        at = _samples_start(data, starts[record])
        end = at + load_uint32(data, starts[record] + _SAMPLES_SIZE)
        key_kind, _, at = _vector(data, at, end)
        kind, copies, at = _vector(data, at + _width(key_kind), end)
        if not _INT8 <= kind <= _INT16 or at + samples * copies * _width(kind) > end:
            continue
        if kind == _INT8 and copies == 2:
            put_bytes(codes[record], 0, data, at, at + 2 * samples)
            continue
        for sample in range(samples):
            for copy in range(min(copies, 2)):
                index = sample * copies + copy
                code = data[at + index] if kind == _INT8 else load_uint16(data, at + 2 * index)
                codes[record, 2 * sample + copy] = code if code < RESERVED_CODES else 0
