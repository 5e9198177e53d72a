"""Output that appears whole or not at all, and never replaces an input."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.index_names import INDEX_SUFFIXES, indexes_of
from hapwec_cli.formats.files.temporary import temporary_folder
from hapwec_cli.runtime.host import naming_limits

FilePath = str | os.PathLike[str]


def open_drafts(
    outputs: Sequence[FilePath | None], inputs: Iterable[FilePath | None], cleanup: ExitStack
) -> list[Any]:
    """The first step of every command: the path of a draft for each output, or None for None.

    All appear when `cleanup` ends without an error. "-" stands for standard output.
    """
    cleanup.enter_context(naming_limits())
    refuse_overwriting(outputs, inputs)
    # Streams are last in and so first written: that can fail, and no file is to appear if it does.
    wanted = [
        (is_stream(path), slot, path) for slot, path in enumerate(outputs) if path is not None
    ]
    drafts = {slot: cleanup.enter_context(whole_file(path)) for _, slot, path in sorted(wanted)}
    return [drafts.get(slot) for slot in range(len(outputs))]


def refuse_overwriting(
    outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None]
) -> None:
    """Stop if an output is one of the inputs or another output, under any name."""
    sources = ["/dev/stdin" if path == "-" else os.fspath(path) for path in inputs if path]
    sources += [
        stem + suffix
        for path in sources
        for stem in (path, os.path.splitext(path)[0])
        for suffix in INDEX_SUFFIXES
    ]
    sources, taken = list(filter(os.path.isfile, sources)), set()
    for output in filter(None, outputs):
        name, path = _output_name(output), "/dev/stdout" if output == "-" else output
        if os.path.exists(path) and any(os.path.samefile(path, source) for source in sources):
            raise HapwecError(f"{name}: this is an input; choose another name for the output")
        # Standard output and standard error may well be one terminal.
        place = (
            path if os.path.exists(path) and not os.path.isfile(path) else os.path.realpath(path)
        )
        if place in taken and output != os.devnull:
            raise HapwecError(f"{name}: named for two outputs; give each its own name")
        taken.add(place)


@contextmanager
def whole_file(destination: FilePath | None) -> Iterator[Path]:
    """Yield a draft path, which becomes `destination` (None or "-": standard output) on success.

    The draft has the destination's name, and an index written beside it moves with it.
    """
    if destination in (None, "-") and sys.stdout is None:
        raise HapwecError("standard output: is closed; name a file with --output")
    name = _output_name(destination)
    if os.path.basename(name) == "" or os.path.isdir(destination or ""):
        raise HapwecError(f"{name or '.'}: is a folder; give the name of a file to write")
    streamed = destination is None or is_stream(destination)
    target = Path(os.path.realpath(destination or "-"))
    with ExitStack() as cleanup:
        try:
            drafts = (
                temporary_folder() if streamed else temporary_folder(target.parent, target.name)
            )
            folder = cleanup.enter_context(drafts)
        except OSError as error:
            raise HapwecError(
                f"{name}: cannot write in its folder: {error.strerror}; make it, or choose another"
            ) from error
        draft = folder / Path(name).name
        failure = f"cannot write its draft in {folder.parent}" if streamed else "cannot write"
        try:
            yield draft
            failure = "cannot write"
            if destination is None or streamed:
                _copy_to_stream(draft, destination or "-")
            else:
                _move_into_place(draft, Path(destination))
        except OSError as error:
            if isinstance(error, BrokenPipeError) or error.filename not in (None, str(draft)):
                raise
            raise HapwecError(
                f"{name}: {failure}: {error.strerror or error}; free some space, or write elsewhere"
            ) from error


def _output_name(destination: FilePath | None) -> str:
    return "standard output" if destination in (None, "-") else str(destination)


def is_stream(path: FilePath) -> bool:
    """Whether this names a pipe, a device or one of this process's descriptors."""
    name = os.fspath(path)
    special = os.path.exists(path) and not os.path.isfile(path)
    return special or name == "-" or name.startswith(("/dev/std", "/dev/fd/", "/proc/self/"))


def _copy_to_stream(draft: Path, destination: FilePath) -> None:
    with draft.open("rb") as source:
        if destination != "-":
            with open(destination, "ab") as stream:
                shutil.copyfileobj(source, stream)
        elif hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            shutil.copyfileobj(source, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        elif b"\0" in source.peek():
            raise HapwecError(
                "standard output: takes only text here, as in a notebook; name a file to write"
            )
        else:
            with io.TextIOWrapper(source, "utf-8", "replace", newline="") as text:
                shutil.copyfileobj(text, sys.stdout)


def _move_into_place(draft: Path, destination: Path) -> None:
    *links, target = _names_of(destination)
    for name in (*links, target):
        for index in indexes_of(name):
            index.unlink(missing_ok=True)  # it describes the file being replaced
    with suppress(OSError):
        shutil.copymode(target, draft)  # a private file stays private
    draft.replace(target)
    for suffix in INDEX_SUFFIXES:
        index = Path(f"{draft}{suffix}")
        if index.exists():
            index = index.replace(f"{target}{suffix}")
            # Tools look for an index beside the name that they are given.
            for link in links:
                with suppress(OSError):
                    Path(f"{link}{suffix}").symlink_to(os.path.relpath(index, link.parent))


def _names_of(path: Path) -> list[Path]:
    """Each symbolic link on the way from `path` to a file, and last that file."""
    names = [Path(os.path.realpath(path.parent), path.name)]
    while names[-1].is_symlink() and names[-1] not in names[:-1]:
        step = names[-1].parent / names[-1].readlink()
        names.append(Path(os.path.realpath(step.parent), step.name))
    return names
