"""Hiding from htslib the tags of a CRAM container that no one reads.

htslib decodes all tags or none, and kinetics or signal tags can outweigh the reads.
"""

from collections.abc import Collection
from contextlib import suppress

from hapwec_cli.formats.bam.cram_fields import (
    BYTE_ARRAY_LEN,
    BYTE_ARRAY_STOP,
    EXTERNAL,
    Cursor,
    checksum,
    is_constant,
    itf8,
    preserved_settings,
    sized,
)

_TAG_BYTES = 3  # its two letters and its type


def keep_tags(body: bytes, tags: Collection[bytes]) -> list[bytes]:
    """The parts of a version 3 container's body, with no mention of other tags.

    The first block lists the tags and says where each is stored; it is written again, at its old
    size. What is unusual or damaged is left as it is, for htslib to judge.
    """
    block = Cursor(body)
    with suppress(EOFError, KeyError, ValueError):
        head, content = block.raw_block()
        shorter = head + _keep_tags(Cursor(content), tags).ljust(len(content), b"\0")
        if len(shorter) == len(head) + len(content):
            return [shorter, checksum(shorter), body[len(block.seen) :]]
    return [body]


def _keep_tags(content: Cursor, tags: Collection[bytes]) -> bytes:
    settings = preserved_settings(content.sized())
    series, encodings = content.sized(), Cursor(content.sized())
    kept, dropped = [], set()
    for _ in range(encodings.number()):
        encodings.seen.clear()
        key = encodings.number()
        tag = (key & 0xFFFFFF).to_bytes(_TAG_BYTES)
        if _stays_in_block(encodings, key) and tag[:2] not in tags:
            dropped.add(tag)
        else:
            kept.append(bytes(encodings.seen))
    tag_sets = settings[b"TD"].split(b"\0")  # each set of tags that a read may have
    settings[b"TD"] = sized(b"\0".join(_without(line, dropped) for line in tag_sets))
    return _map([key + value for key, value in settings.items()]) + sized(series) + _map(kept)


def _stays_in_block(encoding: Cursor, block: int) -> bool:
    """Whether the next encoding reads no other block, so that no other field notices its loss."""
    codec, parameters = encoding.number(), Cursor(encoding.sized())
    if codec == BYTE_ARRAY_LEN:  # an encoding for the length, and one for the bytes
        return _stays_in_block(parameters, block) and _stays_in_block(parameters, block)
    if codec == BYTE_ARRAY_STOP:
        parameters.take(1)
    if codec in (EXTERNAL, BYTE_ARRAY_STOP):
        return parameters.number() == block
    return is_constant(codec, parameters)


def _without(line: bytes, dropped: Collection[bytes]) -> bytes:
    tags = (line[at : at + _TAG_BYTES] for at in range(0, len(line), _TAG_BYTES))
    return b"".join(tag for tag in tags if tag not in dropped)


def _map(entries: list[bytes]) -> bytes:
    return sized(itf8(len(entries)) + b"".join(entries))
