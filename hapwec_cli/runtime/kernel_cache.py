"""A disk cache of machine code that is safe on shared and unreliable file systems.

numba's own cache can run stale or mismatched code: it watches one source file, and writes an
index and numbered data files without a lock. Here an entry is one checksummed file, moved into
place whole and named by everything that went into it. Any failure just means compiling again.
"""

import hashlib
import logging
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy
import platformdirs

from hapwec_cli import __version__
from hapwec_cli.errors import HapwecError
from hapwec_cli.runtime.fingerprints import fingerprint

Processor = tuple[str, str]  # its model and its features, as LLVM names them
# What x86-64 processors have had since 2013 (Intel) and 2015 (AMD). Kernels gain little from more.
_LEVEL_3 = {"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_CHECKSUM_BYTES = 4


def portable_processors(features: set[str]) -> list[Processor]:
    """The families of processors that one with these features belongs to, the best first."""
    return [("x86-64-v3", "")] * (_LEVEL_3 <= features) + [("generic", "")]


def entries(
    kernel: Callable[..., Any], settings: str, processors: list[Processor]
) -> Iterator[bytes]:
    """The intact entries for any of `processors`. A caller that takes none is about to compile."""
    for processor in processors:
        name = _name(kernel, settings, processor)
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if stored[:_CHECKSUM_BYTES] == _checksum(payload := stored[_CHECKSUM_BYTES:]):
                    yield payload
    _announce_compilation()


def save(kernel: Callable[..., Any], settings: str, processor: Processor, payload: bytes) -> None:
    name = _name(kernel, settings, processor)
    for folder in _folders():
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, name)
            draft.write_bytes(_checksum(payload) + payload)
            draft.replace(folder / name)
            return


def writable_folder() -> Path:
    """The chosen place, which no temporary one may stand in for."""
    chosen = _chosen_folder()
    if chosen not in _folders() or not os.access(chosen, os.W_OK):
        raise HapwecError(
            f"{chosen}: cannot write there, or it is another user's; set HAPWEC_CACHE_DIR"
        )
    return chosen.absolute()


def _chosen_folder() -> Path:
    parent = os.environ.get("HAPWEC_CACHE_DIR") or platformdirs.user_cache_dir("hapwec")
    return Path(os.path.expanduser(parent), __version__)


def _name(kernel: Callable[..., Any], settings: str, processor: Processor) -> str:
    versions = sys.version, numba.__version__, numpy.__version__
    ingredients = fingerprint(kernel), settings, processor, versions
    return f"{kernel.__name__}-{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]}"


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_BYTES)


@cache
def _announce_compilation() -> None:
    logging.getLogger(__name__).info("compiling for this machine; later runs skip this step")


def _folders() -> Iterator[Path]:
    """The chosen place, and for what cannot be saved there, a private temporary one.

    Entries are code, so a folder that the user did not name must not be a stranger's.
    """
    named, user = os.environ.get("HAPWEC_CACHE_DIR"), os.getuid()
    with suppress(OSError, RuntimeError):
        folder = _chosen_folder()
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        status = folder.stat()
        if named or (status.st_uid in (user, 0) and not status.st_mode & 0o002):
            yield folder
            if os.access(folder, os.W_OK):
                return
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"hapwec-{__version__}-{user}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == user and not status.st_mode & 0o077:
            yield folder
