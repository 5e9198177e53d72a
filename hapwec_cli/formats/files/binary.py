"""Reading numbers and digits out of bytes, inside kernels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hapwec_cli.runtime.kernels import helper

TAB, NEWLINE, RETURN, SPACE, ZERO, NINE = b"\t\n\r 09"
MAX_DIGITS = 18


def _loader(stored: Any) -> Any:
    """`load(data, offset)`: one unaligned little-endian integer, widened to int64."""

    @intrinsic
    def load(typing_context: Any, data: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            if context.enable_boundscheck:
                last = builder.add(arguments[1], arguments[1].type(stored.bitwidth // 8 - 1))
                for end in (arguments[1], last):
                    cgutils.do_boundscheck(context, builder, end, array.nitems)
            pointer = builder.gep(array.data, [arguments[1]])
            pointer = builder.bitcast(pointer, context.get_value_type(stored).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), stored, types.int64)

        return types.int64(data, types.int64), generate

    return load


load_uint8 = _loader(types.uint8)
load_uint16 = _loader(types.uint16)
load_int32 = _loader(types.int32)
load_uint32 = _loader(types.uint32)
load_int64 = _loader(types.int64)


def _prefetch(typing_context: Any, data: Any, offset: Any) -> Any:
    """Start loading a byte into the processor's cache. It is only a hint, safe at any offset."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer, word = builder.gep(array.data, [arguments[1]]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, word(0), word(3), word(1)])  # to read, keep, as data

    return types.void(data, types.int64), generate


prefetch: Any = intrinsic(_prefetch)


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
