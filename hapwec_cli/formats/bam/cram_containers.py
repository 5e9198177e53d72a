"""CRAM's containers, each of which htslib can decode alone: sections 7 and 8 of its spec."""

import zlib
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO, NamedTuple

from hapwec_cli.formats.files.bgzf import corrupt, truncated

_CHECKSUM_BYTES = 4  # after a container's header and after each block, from version 3 on
_MAX_CONTAINER_BYTES, _MAX_SLICES = 1 << 30, 1 << 20
_RAW = 0
_EXTERNAL, _HUFFMAN, _BYTE_ARRAY_LEN, _BYTE_ARRAY_STOP = 1, 3, 4, 5
_PRESERVED_BYTES = {b"RN": 1, b"AP": 1, b"RR": 1, b"SM": 5}
_TAG_BYTES = 3  # its two letters and its type


class Container(NamedTuple):
    head: bytes
    body: bytes
    contig: int  # -1 if its reads are unplaced, and -2 if they are on several contigs
    start: int  # counted from 1
    records: int


class _Cursor:
    """Reads fields, and keeps the bytes that they were made of."""

    def __init__(self, source: BinaryIO | bytes) -> None:
        self._file = BytesIO(source) if isinstance(source, bytes) else source
        self.seen = bytearray()

    def take(self, size: int) -> bytes:
        data = self._file.read(max(size, 0))
        if len(data) != size:
            raise EOFError
        self.seen += data
        return data

    def number(self) -> int:
        """ITF8: the first byte has a leading 1 for each byte that follows."""
        (first,) = self.take(1)
        following = min(_leading_ones(first), 4)
        rest = int.from_bytes(self.take(following))
        if following < 4:
            return (first & 0x7F >> following) << 8 * following | rest
        value = (first & 0xF) << 28 | rest >> 8 << 4 | rest & 0xF
        return value - (value >> 31 << 32)

    def skip_long_number(self) -> None:
        self.take(_leading_ones(self.take(1)[0]))

    def sized(self) -> bytes:
        return self.take(self.number())


def read_container(file: BinaryIO, name: str, checksums: bool) -> Container | None:
    """The next one, or None at the end of the file."""
    head = _Cursor(file)
    try:
        size = int.from_bytes(head.take(1) + head.take(3), "little")
        contig, start, _, records = (head.number() for _ in range(4))
        head.skip_long_number()  # the records before it
        head.skip_long_number()  # its bases
        _, slices = head.number(), head.number()
        for _ in range(min(slices, _MAX_SLICES)):
            head.number()
        intact = not checksums or _checksum(head.seen) == head.take(_CHECKSUM_BYTES)
    except EOFError as error:
        if head.seen:
            raise truncated(name) from error
        return None
    if not intact or size > _MAX_CONTAINER_BYTES:
        raise corrupt(name, "a container is damaged, or over the limit of 1 GB")
    body = file.read(size)
    if len(body) < size:
        raise truncated(name)
    return Container(bytes(head.seen), body, contig, start, records)


def keep_tags(body: bytes, tags: Collection[bytes]) -> list[bytes]:
    """The parts of a version 3 container's body, with no mention of other tags.

    htslib decodes all tags or none, and kinetics or signal tags can outweigh the reads. The first
    block lists the tags and says where each is stored; it is written again, at its old size.
    What is unusual or damaged is left as it is, for htslib to judge.
    """
    block = _Cursor(body)
    with suppress(EOFError, KeyError):
        (method, _), _, size, _ = block.take(2), block.number(), block.number(), block.number()
        head, content = bytes(block.seen), block.take(size)
        if method == _RAW and _checksum(block.seen) == block.take(_CHECKSUM_BYTES):
            shorter = head + _keep_tags(_Cursor(content), tags).ljust(size, b"\0")
            if len(shorter) == len(head) + size:
                return [shorter, _checksum(shorter), body[len(block.seen) :]]
    return [body]


def _keep_tags(content: _Cursor, tags: Collection[bytes]) -> bytes:
    preserved, series, encodings = _Cursor(content.sized()), content.sized(), content.sized()
    kept, dropped, entries = [], set(), _Cursor(encodings)
    for _ in range(entries.number()):
        entries.seen.clear()
        key = entries.number()
        tag = (key & 0xFFFFFF).to_bytes(_TAG_BYTES)
        if _stays_in_block(entries, key) and tag[:2] not in tags:
            dropped.add(tag)
        else:
            kept.append(bytes(entries.seen))
    settings = []
    for _ in range(preserved.number()):
        setting = preserved.take(2)
        if setting == b"TD":  # each set of tags that a read may have
            sets = (_without(line, dropped) for line in preserved.sized().split(b"\0"))
            settings.append(setting + _sized(b"\0".join(sets)))
        else:
            settings.append(setting + preserved.take(_PRESERVED_BYTES[setting]))
    return _map(settings) + _sized(series) + _map(kept)


def _stays_in_block(encoding: _Cursor, block: int) -> bool:
    """Whether the next encoding reads no other block, so that no other field notices its loss."""
    codec, parameters = encoding.number(), _Cursor(encoding.sized())
    if codec == _BYTE_ARRAY_LEN:  # an encoding for the length, and one for the bytes
        return _stays_in_block(parameters, block) and _stays_in_block(parameters, block)
    if codec == _HUFFMAN:  # a constant if it has one symbol, whose code has no bits
        symbols, _, _, bits = (parameters.number() for _ in range(4))
        return symbols == 1 and bits == 0
    if codec == _BYTE_ARRAY_STOP:
        parameters.take(1)
    return codec in (_EXTERNAL, _BYTE_ARRAY_STOP) and parameters.number() == block


def _without(line: bytes, dropped: Collection[bytes]) -> bytes:
    tags = (line[at : at + _TAG_BYTES] for at in range(0, len(line), _TAG_BYTES))
    return b"".join(tag for tag in tags if tag not in dropped)


def _map(entries: list[bytes]) -> bytes:
    return _sized(_itf8(len(entries)) + b"".join(entries))


def _sized(data: bytes) -> bytes:
    return _itf8(len(data)) + data


def _itf8(value: int) -> bytes:
    """Of a number below 2^28."""
    following = max(value.bit_length() - 1, 0) // 7
    marks = 0xFF00 >> following & 0xFF
    return (marks << 8 * following | value).to_bytes(following + 1)


def _leading_ones(byte: int) -> int:
    return 8 - (~byte & 0xFF).bit_length()


def _checksum(data: bytes | bytearray) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
