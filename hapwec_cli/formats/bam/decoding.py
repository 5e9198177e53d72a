"""CRAM and SAM, turned into a stream of BAM records by htslib."""

import os
import subprocess
import threading
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, cast

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.stream import BamStream
from hapwec_cli.formats.files.bgzf import EOF_BLOCK, is_bgzf, tail_of, truncated
from hapwec_cli.formats.files.htslib import STANDARD_OUTPUT, Tool
from hapwec_cli.formats.files.text import read_pieces

CRAM_EOF = bytes.fromhex(
    "0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b"
)
_CRAM_2_EOF = bytes.fromhex("e0454f460000000001000001000606010001000100")
_MAX_CONTAINER_HEADER = 4096
_SAM_COLUMNS = 11
_READ_BYTES, _TAIL_READS = 1 << 17, 64


def is_plain_text(start: bytes) -> bool:
    return not start.startswith((b"CRAM", b"\x1f\x8b"))


def check_ending(name: str, start: bytes, tail: bytes) -> None:
    """Stop unless a file with this start and tail is whole. htslib only warns when it is not."""
    if start.startswith(b"CRAM"):
        whole = tail.endswith((CRAM_EOF, _CRAM_2_EOF)) or start[4:6] < b"\2\1"
    elif start.startswith(b"\x1f\x8b"):
        whole = tail.endswith(EOF_BLOCK) or not is_bgzf(start)
    elif not (whole := tail.endswith(b"\n") or _last_line_is_full(tail)):
        raise HapwecError(
            f"{name}: truncated in its last record; if it is whole, end it with a newline"
        )
    if not whole:
        raise truncated(name)


def _last_line_is_full(tail: bytes) -> bool:
    """Whether it has the fields of the SAM line before, with a last tag that is no shorter."""
    before, last = (line.rstrip().split(b"\t") for line in (b"\n" + tail).split(b"\n")[-2:])
    if len(last) != len(before) or len(last) < _SAM_COLUMNS:
        return False
    return len(last) == _SAM_COLUMNS or len(last[-1]) >= len(before[-1])


def decode(
    file: BinaryIO, name: str, start: bytes, options: list[object], cleanup: ExitStack
) -> BamStream:
    """`options` end with the file's path, or with "-" for a pipe that `start` was read from."""
    piped = options[-1] == "-"
    if not piped:
        check_ending(name, start, tail_of(file, len(CRAM_EOF)))
    tool = Tool(
        cleanup,
        *("samtools", "view", "--no-PG", "-u", "-o", STANDARD_OUTPUT, *options),
        stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    ending: deque[bytes] = deque(maxlen=_TAIL_READS)
    if piped:
        pump = (os.dup(file.fileno()), start, tool.process.stdin, ending)
        threading.Thread(target=_pump, args=pump, daemon=True).start()

    def explain_failure() -> None:
        cause = tool.failure()
        if cause and start.startswith(b"CRAM") and _blames_reference(tool.messages()):
            raise HapwecError(
                f"{name}: the reference for this CRAM is missing or wrong ({cause});"
                " give the FASTA that it was made with, using --reference"
            )
        if cause and "no SQ lines" in tool.messages():
            raise HapwecError(f"{name}: this SAM has no header; keep it with samtools view -h")
        if cause:
            raise HapwecError(f"{name}: truncated or corrupt ({cause}); copy or make it again")
        if piped:
            check_ending(name, start, b"".join(ending.copy()))

    return BamStream(cast(BinaryIO, tool.process.stdout), name, b"", explain_failure)


def cram_index_fits(index: Path, file: BinaryIO) -> bool:
    """Whether the last slice that the index lists is the last in the file."""
    lines = b"".join(read_pieces(index, str(index))).splitlines()
    try:
        end = max((sum(map(int, line.split(b"\t")[3:6])) for line in lines), default=0)
    except ValueError:
        return False
    unlisted = os.fstat(file.fileno()).st_size - len(CRAM_EOF) - end
    return 0 <= unlisted < _MAX_CONTAINER_HEADER


def _blames_reference(messages: str) -> bool:
    return any(word in messages for word in ("reference", "MD5"))


def _pump(source: int, data: bytes, pipe: BinaryIO, ending: deque[bytes]) -> None:
    text, blank = is_plain_text(data), b""
    with suppress(OSError), pipe:
        while data:
            ending.append(data)
            data = blank + data
            end = len(data.rstrip()) if text else len(data)  # htslib refuses blank last lines
            pipe.write(memoryview(data)[:end])
            blank = data[end:]
            data = os.read(source, _READ_BYTES)
    os.close(source)
