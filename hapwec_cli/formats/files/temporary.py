"""Temporary folders that do not pile up: each new one clears those that killed jobs left."""

import fcntl
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def temporary_folder(parent: Path | None = None, purpose: str = "") -> Iterator[Path]:
    """In `parent`, or the system's place for them. It clears only those of the same `purpose`.

    A job holds a lock on a file in its folder, which the system lifts however the job ends.
    Some cluster file systems keep locks per machine, so the default purpose is this machine's.
    """
    parent = parent or Path(tempfile.gettempdir())
    prefix = f".hapwec-{zlib.crc32(os.fsencode(purpose or os.uname().nodename)):08x}-"
    with suppress(OSError):
        for folder in parent.glob(f"{prefix}*"):
            _remove_if_dead(folder)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as name:
        with _lock_file(Path(name)).open("wb", buffering=0) as lock:
            with suppress(OSError):  # where there are no locks, the folder is never taken for dead
                fcntl.flock(lock, fcntl.LOCK_EX)
                lock.write(b"locked\n")
            yield Path(name)


def _remove_if_dead(folder: Path) -> None:
    with suppress(OSError):
        if folder.lstat().st_uid != os.getuid():
            return
        with _lock_file(folder).open("r+b") as lock:
            if not lock.read(1):
                return  # its job is just starting
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)


def _lock_file(folder: Path) -> Path:
    return folder / folder.name
