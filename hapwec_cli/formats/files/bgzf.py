"""BGZF: the chain of small gzip blocks that BAM, BCF and indexed VCF are stored in."""

import os
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import deflate
import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.binary import as_array, load_uint16, load_uint32
from hapwec_cli.runtime.kernels import external_function, helper, kernel

BLOCK_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
EOF_BLOCK = BLOCK_HEADER + bytes.fromhex("1b0003000000000000000000")
MAX_BLOCK = 1 << 16
MAX_PAYLOAD = 0xFF00  # leaves room for data that does not compress
OFFSET_BITS = 16  # a virtual offset is (block's place in the file << 16) | place in the block
_MAGIC, _SIZE_FIELD = 0x04088B1F, 0x00024342
_FIXED_HEADER, _TRAILER = 12, 8
_RUN_BYTES = 5 << 20  # of content: enough to outweigh Python's share, and it stays in the cache
_USUAL_RATIO = 8  # of content to stored bytes; runs of blocks that hold more are split

# Called from a kernel, the libdeflate inside the wheel fills our buffer directly and never waits
# for the GIL. Not every wheel exports it, and then its public call is used, 10% to 14% slower.
_LIBRARY = getattr(sys.modules.get("deflate._deflate"), "__file__", "")
_new_decompressor = external_function(_LIBRARY, "libdeflate_alloc_decompressor", np.intp, 0)
_free_decompressor = external_function(_LIBRARY, "libdeflate_free_decompressor", np.int32, 1)
_gunzip = external_function(_LIBRARY, "libdeflate_gzip_decompress", np.int32, 6)


class DamagedBlock(HapwecError):
    def __init__(self, name: str) -> None:
        super().__init__(*corrupt(name).args)


class WrongOffset(HapwecError):
    def __init__(self, name: str) -> None:
        super().__init__(*corrupt(name, "no block starts where one should").args)


def is_bgzf(start: bytes) -> bool:
    return start[:4] == BLOCK_HEADER[:4] and BLOCK_HEADER[12:] in start[12:64]


def truncated(name: str) -> HapwecError:
    return HapwecError(f"{name}: truncated (its end marker is missing); copy or make it again")


def corrupt(name: str, what: str = "a compressed block is damaged") -> HapwecError:
    return HapwecError(f"{name}: corrupt ({what}); copy or make it again")


def tail_of(file: BinaryIO, size: int) -> bytes:
    return os.pread(file.fileno(), size, max(os.fstat(file.fileno()).st_size - size, 0))


def ends_with(file: BinaryIO, marker: bytes) -> bool:
    return tail_of(file, len(marker)) == marker


def first_content(start: bytes, size: int = 4096) -> bytes:
    """About the first `size` bytes of what a file holds, given its first bytes as stored."""
    if not start.startswith(b"\x1f\x8b"):
        return start
    content = b""
    with suppress(zlib.error):
        while start and len(content) < size:
            member = zlib.decompressobj(wbits=31)
            content += member.decompress(start, size)
            start = member.unused_data
    return content


def inflate(blocks: np.ndarray, name: str, headroom: int = 0) -> np.ndarray:
    """The content of the whole blocks in `blocks`, checksums verified, after `headroom` bytes."""
    used, size = _measure(blocks, len(blocks), sys.maxsize)
    content = np.empty(headroom + size, np.uint8)
    fill = _inflate if _new_decompressor and _free_decompressor and _gunzip else _inflate_publicly
    if used < 0 or not fill(blocks, used, content[headroom:]):
        raise DamagedBlock(name)
    return content


def read_blocks(file: BinaryIO, name: str, start: bytes, size: int) -> Iterator[np.ndarray]:
    """Runs of whole blocks of up to about `size` bytes, from `start` and then all of `file`."""
    rest, ending = b"", b""
    for more in chain([start], iter(partial(file.read, size), b"")):
        data = as_array(rest + more)
        while used := _measure(data, len(data), _USUAL_RATIO * size)[0]:
            if used < 0:
                raise DamagedBlock(name)
            ending = data[max(used - len(EOF_BLOCK), 0) : used].tobytes()
            yield data[:used]
            data = data[used:]
        rest = data.tobytes()
    if rest or ending != EOF_BLOCK:
        raise truncated(name)


def inflate_range(
    file: BinaryIO, name: str, start: int, end: int, headroom: int = 0
) -> Iterator[np.ndarray]:
    """The content between two virtual offsets, in runs that each follow `headroom` bytes."""
    at, skip = divmod(start, MAX_BLOCK)
    last, keep = divmod(end, MAX_BLOCK)
    if not 0 <= at <= last <= os.fstat(file.fileno()).st_size:
        raise WrongOffset(name)
    stop, blocks = last + (keep > 0), as_array(b"")
    while at < stop:
        used, size = _measure(blocks, stop - at, _RUN_BYTES)
        if not used:
            blocks = as_array(os.pread(file.fileno(), min(stop - at, _RUN_BYTES) + MAX_BLOCK, at))
            used, size = _measure(blocks, stop - at, _RUN_BYTES)
        if used < 0 and (at > start >> OFFSET_BITS or is_bgzf(blocks[:64].tobytes())):
            raise DamagedBlock(name)  # the offset is right, but the chain of blocks breaks after it
        wanted = size
        if at + used >= stop:
            whole_blocks, wanted = _measure(blocks, last - at, _RUN_BYTES)
            wanted += keep if at + whole_blocks == last else size + 1
        if used <= 0 or wanted > size:
            raise WrongOffset(name)
        yield inflate(blocks[:used], name, headroom)[min(skip, wanted) : headroom + wanted]
        at, blocks, skip = at + used, blocks[used:], 0


def read_range(file: BinaryIO, name: str, start: int, end: int) -> np.ndarray | None:
    """All of `inflate_range` at once, or None if these are not offsets in this file."""
    try:
        return as_array(b"".join(run.data for run in inflate_range(file, name, start, end)))
    except WrongOffset:
        return None


def compress(content: bytes | np.ndarray, level: int = 6) -> bytes:
    """`content` as BGZF blocks, without the end marker."""
    view = memoryview(content)  # type: ignore[arg-type]
    parts: list[Any] = []
    for start in range(0, len(view), MAX_PAYLOAD):
        payload = view[start : start + MAX_PAYLOAD]
        packed = deflate.deflate_compress(payload, level)
        size = len(BLOCK_HEADER) + 2 + len(packed) + _TRAILER
        trailer = struct.pack("<II", deflate.crc32(payload), len(payload))
        parts += [BLOCK_HEADER, struct.pack("<H", size - 1), packed, trailer]
    return b"".join(parts)


def write_blocks(file: BinaryIO, blocks: Iterable[bytes]) -> None:
    file.writelines(blocks)
    file.write(EOF_BLOCK)


@helper
def _block_size(data: np.ndarray, at: int) -> int:
    """The size of the block at `at`: 0 if it is not all there, -1 if it is no block."""
    if at + _FIXED_HEADER > len(data):
        return 0
    if load_uint32(data, at) != _MAGIC:
        return -1
    field = at + _FIXED_HEADER
    fields_end = field + load_uint16(data, at + 10)
    if fields_end > len(data):
        return 0
    while field + 6 <= fields_end:
        if load_uint32(data, field) == _SIZE_FIELD:
            size = load_uint16(data, field + 4) + 1
            if at + size < fields_end + _TRAILER:
                return -1
            return size if at + size <= len(data) else 0
        field += 4 + load_uint16(data, field + 2)
    return -1


@kernel
def _measure(data: np.ndarray, limit: int, enough: int) -> tuple[int, int]:
    """Stored and inflated size of the whole blocks that start before `limit`; -1 if damaged.

    It stops early once they hold `enough`.
    """
    at = total = 0
    while at < limit and total < enough:
        size = _block_size(data, at)
        if size == 0:
            break
        if size < 0 or load_uint32(data, at + size - 4) > MAX_BLOCK:
            return -1, 0
        at += size
        total += load_uint32(data, at - 4)
    return at, total


@kernel
def _inflate(data: np.ndarray, used: int, content: np.ndarray) -> bool:
    decompressor = _new_decompressor()
    source, target = np.intp(data.ctypes.data), np.intp(content.ctypes.data)
    at, intact = 0, True
    while intact and at < used:
        size = _block_size(data, at)
        inflated = load_uint32(data, at + size - 4)
        intact = _gunzip(decompressor, source + at, size, target, inflated, 0) == 0
        at, target = at + size, target + inflated
    _free_decompressor(decompressor)
    return intact


def _inflate_publicly(data: np.ndarray, used: int, content: np.ndarray) -> bool:
    at = filled = 0
    while at < used:
        size, inflated = _measure(data[at:], 1, 1)
        try:
            block = deflate.gzip_decompress(data[at : at + size].data)
        except (deflate.DeflateError, ValueError):
            return False
        content[filled : filled + inflated] = np.frombuffer(block, np.uint8)
        at, filled = at + size, filled + inflated
    return True
