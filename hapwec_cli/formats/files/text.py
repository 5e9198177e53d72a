"""Text files, compressed or not, in large pieces."""

import io
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from xopen import xopen

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.bgzf import EOF_BLOCK, corrupt, ends_with, is_bgzf, truncated
from hapwec_cli.formats.files.opening import display_name, open_input, rereadable
from hapwec_cli.formats.files.output import FilePath

PIECE_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 28


def read_pieces(path: Path, name: str, size: int = PIECE_BYTES) -> Generator[bytes, None, None]:
    with open_input(path) as file:
        # gzip readers do not notice BGZF that is cut between two blocks.
        if is_bgzf(file.read(64)) and not ends_with(file, EOF_BLOCK):
            raise truncated(name)
    try:
        # Given a descriptor, xopen goes by the content; file names often lie.
        with path.open("rb") as file, open(file.fileno(), "rb", closefd=False) as nameless:
            with xopen(nameless, "rb", threads=0) as content:
                while piece := content.read(size):
                    yield piece
    except EOFError as error:
        raise truncated(name) from error
    except MemoryError:
        raise
    except Exception as error:  # each decompressor has an exception of its own
        raise corrupt(name, str(error)) from error


def whole_lines(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same bytes, cut at line ends. Only the last piece can lack one."""
    unfinished: list[bytes] = []
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join([*unfinished, memoryview(piece)[:end]])
            unfinished = []
        unfinished.append(piece[end:])
        if sum(map(len, unfinished)) > MAX_LINE_BYTES:
            raise HapwecError(f"{name}: a line is over the limit of 256 MB; is this a text file?")
    if rest := b"".join(unfinished):
        yield rest


def text_lines(path: FilePath) -> Iterator[str]:
    name = display_name(path)
    with ExitStack() as cleanup:
        for piece in whole_lines(read_pieces(rereadable(path, cleanup), name), name):
            try:
                text = piece.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise HapwecError(f"{name}: not UTF-8 text; save it as CSV UTF-8") from error
            if "\0" in text:
                raise HapwecError(f"{name}: holds binary data; save it as CSV UTF-8")
            yield from io.StringIO(text, newline=None)
