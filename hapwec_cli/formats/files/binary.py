"""Reading numbers and digits out of bytes, inside kernels."""

from collections.abc import Iterable

import numpy as np

from hapwec_cli.runtime.kernels import helper, integer_loader
from hapwec_cli.runtime.kernels import prefetch as prefetch

TAB, NEWLINE, RETURN, SPACE, ZERO, NINE = b"\t\n\r 09"
MAX_DIGITS = 18

load_uint8 = integer_loader(np.uint8)
load_uint16 = integer_loader(np.uint16)
load_int32 = integer_loader(np.int32)
load_uint32 = integer_loader(np.uint32)
load_int64 = integer_loader(np.int64)


def as_array(data: bytes | bytearray | memoryview) -> np.ndarray:
    """Bytes as kernels take them. Always read-only, so that each kernel is compiled once."""
    array = np.frombuffer(data, np.uint8)
    array.flags.writeable = False
    return array


def join_rows(parts: Iterable[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """`np.concatenate` for structured arrays, copying bytes rather than field by field."""
    pieces = [np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]
    return np.concatenate(pieces).view(dtype)


@helper
def find_byte(text: np.ndarray, start: int, end: int, byte: int) -> int:
    """Where `byte` first occurs from `start` on, or `end`."""
    while start < end and load_uint8(text, start) != byte:
        start += 1
    return start


@helper
def parse_count(text: np.ndarray, start: int, end: int) -> int:
    """The decimal number that fills the range, or -1."""
    if not 0 < end - start <= MAX_DIGITS:
        return -1
    value = 0
    while start < end:
        byte = load_uint8(text, start)
        if not ZERO <= byte <= NINE:
            return -1
        value = 10 * value + byte - ZERO
        start += 1
    return value


@helper
def same_bytes(
    text: np.ndarray, start: int, other: np.ndarray, other_start: int, size: int
) -> bool:
    while size > 0:
        size -= 1
        if load_uint8(text, start + size) != load_uint8(other, other_start + size):
            return False
    return True


@helper
def put_bytes(out: np.ndarray, at: int, text: np.ndarray, start: int, end: int) -> int:
    """Copy a range of `text` to `out`, and return where it ends there."""
    for offset in range(end - start):
        out[np.uint64(at + offset)] = load_uint8(text, start + offset)
    return at + end - start


@helper
def put_count(out: np.ndarray, at: int, value: int) -> int:
    """Write a non-negative number in decimal, and return where it ends."""
    end, rest = at + 1, value // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - at):
        out[end - 1 - place] = ZERO + value % 10
        value //= 10
    return end


@helper
def mix(state: int, value: int) -> int:
    """One step of a 64-bit hash."""
    state = (state ^ value) * 0x2545F4914F6CDD1D
    return state ^ ((state >> 32) & 0xFFFFFFFF)


@helper
def hash_bytes(state: int, data: np.ndarray, start: int, end: int) -> int:
    while start + 8 <= end:
        state, start = mix(state, load_int64(data, start)), start + 8
    while start < end:
        state, start = mix(state, load_uint8(data, start)), start + 1
    return state
