"""Parts of a CRAM or SAM, turned into BAM records by htslib.

Each part is a small, whole file, so any thread can have one decoded. The thread waits while a
child process works, so a job has no more children than threads, however many files it reads.
"""

import gzip
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO
from weakref import WeakKeyDictionary

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.bam.header import BamHeader, parse_bam_header
from hapwec_cli.formats.bam.stream import HEADROOM
from hapwec_cli.formats.files.bgzf import OFFSET_BITS, inflate_range, truncated
from hapwec_cli.formats.files.htslib import RepeatingTool
from hapwec_cli.formats.files.opening import scratch_full

_HEADERS_PER_PART = 4  # htslib reads the header again for each part, which must outweigh it
_idle_by_job: WeakKeyDictionary[ExitStack, list["_Child"]] = WeakKeyDictionary()


class DecodingError(HapwecError):
    def __init__(self, name: str, cause: str, messages: str) -> None:
        super().__init__(f"{name}: truncated or corrupt ({cause}); copy or make it again")
        self.cause, self.messages = cause, messages


class Decoder:
    """Of one file. Files that are opened with the same `cleanup` share their children."""

    def __init__(self, name: str, options: Sequence[str], cleanup: ExitStack) -> None:
        self._name, self._options = name, options
        self._idle = _idle_by_job.setdefault(cleanup, [])
        self._children = cleanup.enter_context(ExitStack())

    def header(self, parts: Iterable[bytes]) -> BamHeader:
        """Of a file that has no records."""
        content = b"".join(run[HEADROOM:].tobytes() for run in self.runs(parts, 0))
        if header := parse_bam_header(content, self._name):
            return header
        raise truncated(self._name)

    def runs(self, parts: Iterable[bytes], header_size: int) -> Iterator[np.ndarray]:
        """The records of the file that `parts` make up, as `whole_records` takes them."""
        child = self._child()
        if cause := child.run(parts, "view", "--no-PG", "-u", *self._options):
            raise DecodingError(self._name, cause, child.tool.messages())
        end = child.output_size() << OFFSET_BITS
        for run in inflate_range(child.output, self._name, 0, end, HEADROOM):
            skipped = min(header_size, len(run) - HEADROOM)
            header_size -= skipped
            yield run[skipped:]
        self._idle.append(child)

    def index(self, parts: Iterable[bytes]) -> bytes | None:
        """The text of a CRAM's index. None on any fault, which decoding will then name."""
        child = self._child()
        if child.run(parts, "index"):
            return None
        stored = os.pread(child.output.fileno(), child.output_size(), 0)
        self._idle.append(child)
        return gzip.decompress(stored)

    def _child(self) -> "_Child":
        try:
            return self._idle.pop()
        except IndexError:
            return _Child(self._children)


def part_size(usual: int, header: BamHeader) -> int:
    return max(usual, _HEADERS_PER_PART * len(header.text))


class _Child:
    def __init__(self, cleanup: ExitStack) -> None:
        self._input, self.output = (cleanup.enter_context(_shared_file()) for _ in range(2))
        self.tool = RepeatingTool(cleanup, stdout=self.output, pass_fds=[self._input.fileno()])

    def run(self, parts: Iterable[bytes], *command: str) -> str | None:
        """Why this command of samtools failed on the file that `parts` make up, if it did."""
        try:
            self._input.seek(0)
            self._input.writelines(parts)
            self._input.truncate()
            self._input.seek(0)
        except OSError as error:
            raise scratch_full(error) from error
        # The last output is written over. Giving its memory back would cost a tenth of decoding.
        os.lseek(self.output.fileno(), 0, os.SEEK_SET)
        return self.tool.run("samtools", *command, "-o", "-", f"/dev/fd/{self._input.fileno()}")

    def output_size(self) -> int:
        """The child shares this place in the file."""
        return os.lseek(self.output.fileno(), 0, os.SEEK_CUR)


def _shared_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):  # Linux keeps it off the disk
        return open(os.memfd_create("hapwec"), "r+b")
    return tempfile.TemporaryFile()
