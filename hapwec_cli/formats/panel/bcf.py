"""BCF records as they are stored (VCF specification, section 6). Their text would be twice the
size, and most of a panel's records are only stepped over."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hapwec_cli.formats.files.bgzf import corrupt
from hapwec_cli.formats.files.binary import as_array, load_int32, load_uint16, load_uint32
from hapwec_cli.formats.files.text import MAX_LINE_BYTES
from hapwec_cli.formats.vcf.genotypes import NO_COPY, Genotypes
from hapwec_cli.formats.vcf.lines import MISSING_ALLELE
from hapwec_cli.formats.vcf.variants import VARIANT, name_variant
from hapwec_cli.runtime.kernels import helper, kernel, widen

# Offsets in a record, which starts with the sizes of its shared part and of the samples' part.
_SAMPLES_SIZE, _CONTIG, _POSITION, _ALLELE_COUNT, _ID = 4, 8, 12, 26, 32
_INT8, _INT16, _INT32 = 1, 2, 3
_COUNT_FOLLOWS = 15
_END_OF_INT8, _END_OF_INT16 = 0x81, 0x8001
_DAMAGED = "a record is damaged or cut short"


@dataclass(frozen=True)
class BcfRecords:
    name: str
    data: np.ndarray
    starts: np.ndarray
    contigs: np.ndarray  # as the header numbers them
    positions: np.ndarray  # POS

    def select(self, chosen: np.ndarray | slice) -> "BcfRecords":
        starts, positions = self.starts[chosen], self.positions[chosen]
        return replace(self, starts=starts, contigs=self.contigs[chosen], positions=positions)

    def variants(self) -> np.ndarray:
        low, high = (self.data[self.starts + _ALLELE_COUNT + byte].astype(int) for byte in (0, 1))
        variants = np.empty((low + 256 * high).sum(), VARIANT)
        count = _read_variants(self.data, self.starts, variants)
        if count < 0:
            raise corrupt(self.name, _DAMAGED)
        return variants[:count]

    def genotypes(self, samples: int) -> Genotypes:
        """The first two alleles of each call, so that no ploidy is over 2."""
        shape = len(self.starts), samples
        alleles, phased = np.full((*shape, 2), NO_COPY, np.int16), np.zeros(shape, bool)
        _read_genotypes(self.data, self.starts, alleles, phased)
        ploidies = (alleles[..., 0] != NO_COPY).view(np.int8) + (alleles[..., 1] != NO_COPY)
        return Genotypes(alleles, ploidies, phased)


def split_records(pieces: Iterable[bytes | np.ndarray], name: str) -> Iterator[BcfRecords]:
    """`pieces` start with a record, and may be cut anywhere."""
    rest = b""
    for piece in pieces:
        data = as_array(b"".join([rest, memoryview(piece)]) if rest else memoryview(piece))
        table = np.empty((3, len(data) // _ID), np.int64)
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
    """The start, contig and POS of each whole record. Returns their number or -1, and their end."""
    count = start = 0
    while start + _ID <= len(data):
        end = _samples_start(data, start) + load_uint32(data, start + _SAMPLES_SIZE)
        if _samples_start(data, start) <= start + _ID or end - start > MAX_LINE_BYTES:
            return -1, 0
        if end > len(data):
            break
        table[0, count] = start
        table[1, count] = load_int32(data, start + _CONTIG)
        table[2, count] = load_int32(data, start + _POSITION) + 1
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
def _read_genotypes(
    data: np.ndarray, starts: np.ndarray, alleles: np.ndarray, phased: np.ndarray
) -> None:
    """GT is the first field, and holds (allele + 1) * 2 + phased for each copy."""
    samples = alleles.shape[1]
    for record in range(len(starts)):
        at = _samples_start(data, starts[record])
        end = at + load_uint32(data, starts[record] + _SAMPLES_SIZE)
        key_kind, _, at = _vector(data, at, end)
        kind, copies, at = _vector(data, at + _width(key_kind), end)
        if not _INT8 <= kind <= _INT16 or at + samples * copies * _width(kind) > end:
            continue
        for copy in range(min(copies, 2)):
            for sample in range(samples):
                value = _value(data, at, sample * copies + copy, kind)
                alleles[record, sample, copy] = (value >> 1) - 1 if value >= 0 else value
                phased[record, sample] = copy == 1 and value > 0 and value & 1 == 1


@helper
def _value(data: np.ndarray, start: int, index: int, kind: int) -> int:
    """One number of a vector, or NO_COPY or MISSING_ALLELE for those that are reserved."""
    if kind == _INT8:
        value, end_mark = widen(data[np.uint64(start + index)]), _END_OF_INT8
    else:
        value, end_mark = load_uint16(data, start + 2 * index), _END_OF_INT16
    return NO_COPY if value == end_mark else MISSING_ALLELE if value >= end_mark - 1 else value
