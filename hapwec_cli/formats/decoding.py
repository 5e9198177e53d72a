"""CRAM and SAM, turned into a stream of BAM records by htslib."""

import os
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, cast

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam_stream import BamStream
from hapwec_cli.formats.bgzf import EOF_BLOCK, ends_with, is_bgzf, truncated
from hapwec_cli.formats.htslib import STANDARD_OUTPUT, Tool
from hapwec_cli.formats.inputs import is_regular
from hapwec_cli.formats.text import read_pieces

CRAM_EOF = bytes.fromhex(
    "0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b"
)
_MAX_CONTAINER_HEADER = 4096


def end_marker(start: bytes) -> bytes:
    """How a whole file that starts so must end. htslib only warns when that is missing."""
    if start.startswith(b"CRAM\3"):
        return CRAM_EOF
    if start.startswith((b"CRAM", b"\x1f\x8b")):
        return EOF_BLOCK if is_bgzf(start) else b""
    return b"\n"


def decode(
    file: BinaryIO, name: str, start: bytes, options: list[object], cleanup: ExitStack
) -> BamStream:
    """`options` end with the file's path, or with "-" if it is a pipe that `start` was read from."""
    marker, piped = end_marker(start), options[-1] == "-"
    if not piped and is_regular(file) and not ends_with(file, marker):
        raise truncated(name)
    tool = Tool(
        cleanup,
        *("samtools", "view", "--no-PG", "-u", "-o", STANDARD_OUTPUT, *options),
        stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    ending = [marker]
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
        if cause:
            raise HapwecError(f"{name}: truncated or corrupt ({cause}); copy or make it again")
        if not ending[0].endswith(marker):
            raise truncated(name)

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


def _pump(source: int, data: bytes, pipe: BinaryIO, ending: list[bytes]) -> None:
    ending[0] = b""
    with suppress(OSError), pipe:
        while data:
            ending[0] = (ending[0] + data[-len(CRAM_EOF) :])[-len(CRAM_EOF) :]
            pipe.write(data)
            data = os.read(source, 1 << 20)
    os.close(source)
