"""A disk cache of machine code that is safe on shared and unreliable file systems.

numba's own cache can run stale or mismatched code: it watches one source file, and writes an
index and numbered data files without a lock. Here an entry is one checksummed file, moved into
place whole and named by everything that went into it. Any failure just means compiling again.
"""

import hashlib
import logging
import os
import pickle
import re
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
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from hapwec_cli import __version__

_PACKAGE_IMPORT = re.compile(rb"^from (hapwec_cli\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = 4


class KernelCache(caching.NullCache):
    """Takes the place of a numba dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._name(sig, target_context)
        for folder in _folders():
            with suppress(Exception):
                stored = (folder / name).read_bytes()
                payload = stored[_CHECKSUM_BYTES:]
                if stored[:_CHECKSUM_BYTES] == _checksum(payload):
                    # Finished code needs numba's runtime only, not its 0.4 s of compiler set-up.
                    rtsys.initialize(target_context)
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compilation()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return  # it holds addresses that are valid in this process only
        name, payload = self._name(sig, cres.target_context), serialize.dumps(cres._reduce())
        for folder in _folders():
            with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as drafts:
                draft = Path(drafts, name)
                draft.write_bytes(_checksum(payload) + payload)
                draft.replace(folder / name)
                return

    def _name(self, signature: Any, target_context: Any) -> str:
        ingredients = (
            [_source_digest(module) for module in _dependencies(self._function.__module__)],
            self._function.__module__,
            str(signature),
            target_context.codegen().magic_tuple(),
            (sys.version, numba.__version__, numpy.__version__, target_context.enable_boundscheck),
        )
        digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]
        return f"{self._function.__name__}-{digest}"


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
        folder = Path(named or platformdirs.user_cache_dir("hapwec"), __version__).expanduser()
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


@cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(_source(module)).hexdigest()


@cache
def _dependencies(module: str) -> list[str]:
    """The module and all of ours that it imports: whatever a kernel could call or read."""
    found = [module]
    for name in found:
        imported = {match.decode() for match in _PACKAGE_IMPORT.findall(_source(name))}
        found += sorted(imported - set(found))
    return found
