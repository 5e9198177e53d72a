"""The numbers, maps and raw blocks of CRAM's headers: sections 2 and 8 of its spec."""

import zlib
from io import BytesIO
from typing import BinaryIO

CHECKSUM_BYTES = 4  # after a container's header and after each block, from version 3 on
EXTERNAL, HUFFMAN, BYTE_ARRAY_LEN, BYTE_ARRAY_STOP = 1, 3, 4, 5  # codecs
_RAW = 0
_PRESERVED_BYTES = {b"RN": 1, b"AP": 1, b"RR": 1, b"SM": 5}


class Cursor:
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

    def raw_block(self) -> tuple[bytes, bytes]:
        """The head and the content of a version 3 block. ValueError if it is packed or damaged."""
        self.seen.clear()
        (method, _), _, size, _ = self.take(2), self.number(), self.number(), self.number()
        head, content = bytes(self.seen), self.take(size)
        if method != _RAW or checksum(self.seen) != self.take(CHECKSUM_BYTES):
            raise ValueError
        return head, content


def preserved_settings(stored: bytes) -> dict[bytes, bytes]:
    """A container's preservation map. KeyError at a setting that the spec lacks."""
    entries, settings = Cursor(stored), {}
    for _ in range(entries.number()):
        key = entries.take(2)
        settings[key] = entries.sized() if key == b"TD" else entries.take(_PRESERVED_BYTES[key])
    return settings


def is_constant(codec: int, parameters: Cursor) -> bool:
    """A Huffman code with one symbol has no bits, so its values are stored nowhere."""
    if codec != HUFFMAN:
        return False
    symbols, _, _, bits = (parameters.number() for _ in range(4))
    return symbols == 1 and bits == 0


def itf8(value: int) -> bytes:
    """Of a number that is not negative."""
    following = max(value.bit_length() - 1, 0) // 7
    if following == 4:
        return (0xF << 36 | value >> 4 << 8 | value & 0xF).to_bytes(5)
    marks = 0xFF00 >> following & 0xFF
    return (marks << 8 * following | value).to_bytes(following + 1)


def sized(data: bytes) -> bytes:
    return itf8(len(data)) + data


def checksum(data: bytes | bytearray) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")


def _leading_ones(byte: int) -> int:
    return 8 - (~byte & 0xFF).bit_length()
