"""Output that appears whole or not at all, and never replaces an input."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hapwec_cli.errors import HapwecError

FilePath = str | os.PathLike[str]
INDEX_SUFFIXES = (".tbi", ".csi", ".bai", ".crai")


def refuse_overwriting(
    outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None]
) -> None:
    """Stop if an output is one of the inputs or another output, under any name."""
    sources = [path for path in inputs if path and os.path.isfile(path)]
    sources += [
        index
        for path in sources
        for suffix in (*INDEX_SUFFIXES, ".fai", ".gzi")
        if os.path.isfile(index := f"{path}{suffix}")
    ]
    taken = set()
    for output in outputs:
        if output is None or _is_stream(output):
            continue
        if os.path.exists(output) and any(os.path.samefile(output, path) for path in sources):
            raise HapwecError(f"{output}: this is an input; choose another name for the output")
        if os.path.realpath(output) in taken:
            raise HapwecError(f"{output}: named for two outputs; give each its own name")
        taken.add(os.path.realpath(output))


@contextmanager
def whole_file(destination: FilePath | None) -> Iterator[Path]:
    """Yield a draft path, which becomes `destination` (None or "-": standard output) on success.

    The draft has the destination's name, and an index written beside it moves with it.
    """
    name = "standard output" if destination in (None, "-") else str(destination)
    if destination is not None and os.path.isdir(destination):
        raise HapwecError(f"{name}: is a folder; give the name of a file to write")
    streamed = destination is None or _is_stream(destination)
    target = Path(os.path.realpath(destination or "-"))
    try:
        drafts = tempfile.TemporaryDirectory(
            prefix=".hapwec-", dir=None if streamed else target.parent
        )
    except OSError as error:
        raise HapwecError(f"{name}: cannot write in its folder: {error.strerror}") from error
    with drafts as folder:
        draft = Path(folder, Path(name).name)
        try:
            yield draft
            if streamed:
                _copy_to_stream(draft, destination)
            else:
                _move_into_place(draft, target)
        except OSError as error:
            if isinstance(error, BrokenPipeError) or error.filename not in (None, str(draft)):
                raise
            raise HapwecError(f"{name}: cannot write: {error.strerror or error}") from error


def _is_stream(path: FilePath) -> bool:
    name = os.fspath(path)
    special = os.path.exists(path) and not os.path.isfile(path)
    return special or name in ("-", "/dev/stdout") or name.startswith(("/dev/fd/", "/proc/self/"))


def _copy_to_stream(draft: Path, destination: FilePath | None) -> None:
    with draft.open("rb") as source:
        if destination is None or destination == "-":
            sys.stdout.flush()
            shutil.copyfileobj(source, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with open(destination, "ab") as stream:
                shutil.copyfileobj(source, stream)


def _move_into_place(draft: Path, target: Path) -> None:
    for suffix in INDEX_SUFFIXES:
        Path(f"{target}{suffix}").unlink(missing_ok=True)  # it describes the file being replaced
    draft.replace(target)
    for suffix in INDEX_SUFFIXES:
        with_index = Path(f"{draft}{suffix}")
        if with_index.exists():
            with_index.replace(f"{target}{suffix}")
