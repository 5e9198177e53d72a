"""The reference genome."""

import os
import re
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.bgzf import is_bgzf
from hapwec_cli.formats.files.htslib import Tool
from hapwec_cli.formats.files.opening import display_name, rereadable, scratch_folder, scratch_full
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.runtime.host import quiet_htslib

_TITLE = re.compile(rb"(>[^\r\n]*)")


class Reference:
    """A FASTA that any thread can read. Nothing is written beside it."""

    def __init__(self, path: FilePath, cleanup: ExitStack) -> None:
        self.name = display_name(path)
        self._handles = threading.local()
        cleanup.enter_context(quiet_htslib)
        self._path = _indexed(rereadable(path, cleanup), self.name, cleanup)
        handle = self._handle()
        self.contig_lengths: dict[str, int] = dict(
            zip(handle.references, handle.lengths, strict=True)
        )

    @property
    def htslib_name(self) -> str:
        return str(self._path)

    def fetch(self, contig: str, start: int, end: int) -> bytes:
        """The bases in a zero-based, half-open range, with N beyond the contig's ends."""
        first, last = max(start, 0), min(end, self.contig_lengths[contig])
        try:
            bases = self._handle().fetch(contig, first, last).encode() if first < last else b""
        except (OSError, ValueError) as error:
            raise self._unreadable() from error
        if len(bases) != max(last - first, 0):
            raise self._unreadable()
        return (b"N" * (first - start) + bases).ljust(end - start, b"N")

    def _handle(self) -> Any:
        if not hasattr(self._handles, "fasta"):
            import pysam

            try:
                self._handles.fasta = pysam.FastaFile(str(self._path))
            except (OSError, ValueError) as error:
                with (
                    self._path.open(),
                    self._path.open(),
                ):  # pysam does not say if too many are open
                    raise self._unreadable() from error
        return self._handles.fasta

    def _unreadable(self) -> HapwecError:
        return HapwecError(
            f"{self.name}: the reference is truncated or does not fit its index;"
            " run samtools faidx on it again"
        )


def _indexed(path: Path, name: str, cleanup: ExitStack) -> Path:
    """The FASTA itself if it has its index, or else a stand-in that has one."""
    with path.open("rb") as file:
        start = file.read(64)
    blocked = is_bgzf(start)
    seekable = blocked or start.startswith(b">")
    if seekable and all(os.path.exists(f"{path}{end}") for end in (".fai", ".gzi")[: 1 + blocked]):
        return path
    stand_in = scratch_folder(cleanup) / "reference.fa"
    if seekable:
        stand_in.symlink_to(path)
        if not Tool(cleanup, "samtools", "faidx", stand_in).failure():
            return stand_in
        stand_in = stand_in.with_name("unwrapped.fa")
    try:
        with stand_in.open("wb") as out:
            out.writelines(_unwrapped(read_pieces(path, name), name))
    except OSError as error:
        raise scratch_full(error) from error
    if cause := Tool(cleanup, "samtools", "faidx", stand_in).failure():
        raise HapwecError(f"{name}: cannot index this reference ({cause}); give a valid FASTA")
    return stand_in


def _unwrapped(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Each sequence on one line, since an index needs lines of equal length."""
    first, unfinished = next(pieces, b"").removeprefix(BOM_UTF8).lstrip(), b""
    if not first.startswith(b">"):
        raise HapwecError(f"{name}: not a FASTA, which starts with >; give the reference genome")
    for piece in chain([first], pieces):
        parts = _TITLE.split(unfinished + piece)
        unfinished = parts.pop(-2) if len(parts) > 1 and not parts[-1] else b""
        for part in parts:
            yield b"\n%b\n" % part if part.startswith(b">") else part.translate(None, b" \t\r\n")
    yield b"\n"
