"""Opening an input, which may be a file, a pipe or standard input."""

import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.output import FilePath, is_stream
from hapwec_cli.formats.files.temporary import temporary_folder


@dataclass(frozen=True)
class NamedPath(os.PathLike[str]):
    """A path that every reader calls by another name, such as that of the pipe that it copies."""

    path: Path
    name: str

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def several(given: FilePath | Sequence[FilePath]) -> list[str]:
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]


def display_name(path: FilePath) -> str:
    if isinstance(path, NamedPath):
        return path.name
    return "standard input" if path == "-" else os.fspath(path)


def refuse_sharing_standard_input(*paths: FilePath | None) -> None:
    if paths.count("-") > 1:
        raise HapwecError("only one input can come from standard input; name the others")


def open_input(path: FilePath) -> BinaryIO:
    if path == "-" and sys.stdin is None:
        raise HapwecError("standard input: is closed; name a file in place of -")
    if "://" in os.fspath(path) and not os.path.exists(path):
        raise HapwecError(f"{path}: hapwec never uses the network; download the file first")
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        advice = "its permissions" if isinstance(error, PermissionError) else "the name"
        raise HapwecError(f"{path}: cannot open: {error.strerror}; check {advice}") from error


def resumed(start: bytes, file: BinaryIO) -> BinaryIO:
    """A stream from its beginning, given the `start` that was read of it already."""
    return io.BufferedReader(_Resumed(start, file))


class _Resumed(io.RawIOBase):
    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self._start, self._file = io.BytesIO(start), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or os.readv(self._file.fileno(), [buffer])


def is_regular(file: BinaryIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def scratch_folder(cleanup: ExitStack) -> Path:
    return cleanup.enter_context(temporary_folder())


def scratch_full(error: OSError) -> HapwecError:
    return HapwecError(
        f"{tempfile.gettempdir()}: cannot write a temporary file: {error.strerror};"
        " free some space or set TMPDIR"
    )


def rereadable(path: FilePath, cleanup: ExitStack) -> Path:
    """A regular file with the input's bytes: the input itself, or a copy of what a pipe gives."""
    with open_input(path) as file:
        return own_path(path, file) or spool(file, b"", cleanup)


def kept_input(path: FilePath, cleanup: ExitStack) -> FilePath:
    """The input in a form that readers can open again and again, under the name that it had."""
    return NamedPath(rereadable(path, cleanup), display_name(path)) if is_stream(path) else path


def own_path(path: FilePath, file: BinaryIO) -> Path | None:
    """Where a child process, too, can open this input again. None for a pipe or a descriptor."""
    return Path(path).absolute() if is_regular(file) and not is_stream(path) else None


def spool(file: BinaryIO, start: bytes, cleanup: ExitStack) -> Path:
    """A temporary file with `start`, and then the rest of `file`."""
    copy = scratch_folder(cleanup) / "piped"
    try:
        with copy.open("wb") as out:
            out.write(start)
            shutil.copyfileobj(file, out)
    except OSError as error:
        raise scratch_full(error) from error
    return copy
