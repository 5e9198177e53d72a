"""SAM, compressed or not, decoded a few megabytes of lines at a time."""

import gzip
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.decoding import Decoder, DecodingError, part_size
from hapwec_cli.formats.bam.stream import Records, whole_records
from hapwec_cli.formats.files.bgzf import corrupt, inflate, is_bgzf, read_blocks, truncated
from hapwec_cli.formats.files.opening import resumed
from hapwec_cli.formats.files.text import whole_lines
from hapwec_cli.runtime.workers import Workers

_PART_BYTES = 1 << 22
_COLUMNS = 11
_RECORD_START = re.compile(rb"^[^@]", re.MULTILINE)


class Sam:
    def __init__(self, file: BinaryIO, name: str, start: bytes, cleanup: ExitStack) -> None:
        self._name = name
        texts = whole_lines(_content(file, name, start), name)
        header, text = b"", next(texts, b"").removeprefix(BOM_UTF8)
        while text and not (record := _RECORD_START.search(text)):
            header, text = header + text, next(texts, b"")
        end = record.start() if text and record else 0
        self._header_text, self._texts = header + text[:end], chain([text[end:]], texts)
        if not self._header_text:
            raise self._no_header()
        self._decoder = Decoder(name, [], cleanup)
        self.header = self._decoder.header([self._header_text])

    def records(self, workers: Workers) -> Iterator[Records]:
        runs = chain.from_iterable(workers.map(self._decode, self._parts()))
        return whole_records(runs, len(self.header.contig_lengths), self._name)

    def _parts(self) -> Iterator[list[bytes]]:
        wanted, part, previous = part_size(_PART_BYTES // 2, self.header), [], b""
        for text in self._texts:
            end = _end_of_lines(text)  # htslib refuses the blank lines that an editor may add
            if end and b"\n" not in text[end:] and not _is_full(text, previous):
                raise HapwecError(
                    f"{self._name}: truncated in its last record; if it is whole, end it with a"
                    " newline"
                )
            if end:
                part += [text[:end], b"\n"]
                previous = text[text.rfind(b"\n", 0, end) + 1 : end]
            if sum(map(len, part)) >= wanted:
                yield part
                part = []
        if part:
            yield part

    def _decode(self, part: list[bytes]) -> list[np.ndarray]:
        try:
            return list(self._decoder.runs([self._header_text, *part], self.header.size))
        except DecodingError as error:
            if "no SQ lines" in error.messages:
                raise self._no_header() from error
            # htslib counts lines from the start of the part.
            cause = re.sub(r" at line \d+", "", error.cause)
            raise DecodingError(self._name, cause, error.messages) from error

    def _no_header(self) -> HapwecError:
        return HapwecError(f"{self._name}: this SAM has no header; keep it with samtools view -h")


def _content(file: BinaryIO, name: str, start: bytes) -> Iterator[bytes]:
    if is_bgzf(start):
        for blocks in read_blocks(file, name, start, _PART_BYTES // 4):
            yield inflate(blocks, name).tobytes()
        return
    stream = resumed(start, file)
    read = gzip.GzipFile(fileobj=stream).read if start.startswith(b"\x1f\x8b") else stream.read
    try:
        yield from iter(partial(read, _PART_BYTES), b"")
    except EOFError as error:
        raise truncated(name) from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise corrupt(name) from error


def _end_of_lines(text: bytes) -> int:
    """Where the last line that is not blank ends, before its newline."""
    end = len(text)
    while text[end - 1 : end].isspace():
        end -= 1
    return max(text.find(b"\n", end), end) if end else 0


def _is_full(line: bytes, previous: bytes) -> bool:
    """Whether it has the fields of the line before, with a last tag that is no shorter."""
    before, last = previous.split(b"\t"), line.rstrip().split(b"\t")
    if len(last) != len(before) or len(last) < _COLUMNS:
        return False
    return len(last) == _COLUMNS or len(last[-1]) >= len(before[-1])
