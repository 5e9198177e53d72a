"""The variants that a user asks about, as written on the command line or in a list."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.opening import display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces, whole_lines
from hapwec_cli.formats.regions import MAX_POSITION

_VARIANT = re.compile(
    r"(?P<contig>.+):(?P<position>\d[\d,]{0,14})"
    r"(?::(?:(?P<ref>[A-Za-z]+)[:>])?(?P<alt>ALT\d{1,5}|[A-Za-z]+|\*|<[^<>]+>))?",
    re.ASCII,
)
# A comma parts two fields unless it groups the digits of a position.
_SEPARATOR = re.compile(r"[\s;]+|(?<!\d),|,(?!\d{3}(?:$|[\s;,\"]|:[A-Za-z<*]))", re.ASCII)
_FORMS = "write contig:position, or contig:position:ALT"


class Wanted(NamedTuple):
    contig: str
    position: int  # POS
    ref: str | None = None
    alt: str | None = None  # its bases, or its number in the record, as in ALT2

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class WantedPair(NamedTuple):
    first: Wanted
    second: Wanted
    name: str | None = None


def parse_variant(text: str, where: str = "") -> Wanted:
    found = _VARIANT.fullmatch(text)
    position = int(found["position"].replace(",", "")) if found else 0
    if not found or position > MAX_POSITION:
        raise HapwecError(f"{where}{text[:80]}: not a variant; {_FORMS}")
    return Wanted(found["contig"], position, found["ref"], found["alt"])


def parse_pair(texts: Sequence[str], where: str = "") -> WantedPair:
    """Two variants, and perhaps a name for the pair."""
    if isinstance(texts, str) or len(texts) not in (2, 3) or not texts[1]:
        raise HapwecError(f"{where}expected two variants, such as chr1:1001 and chr1:3001")
    name = texts[2] if len(texts) == 3 else None
    return WantedPair(parse_variant(texts[0], where), parse_variant(texts[1], where), name or None)


def read_pairs(given: FilePath | Iterable[Sequence[str]]) -> list[WantedPair]:
    """Each line of a file is one pair."""
    if isinstance(given, str | os.PathLike):
        pairs = [parse_pair(_fields(line, 3), where) for where, line in _data_lines(given)]
        source = display_name(given)
    else:
        pairs, source = [parse_pair(texts) for texts in given], "pairs"
    if not pairs:
        raise HapwecError(f"{source}: holds no pair; give two variants to a line")
    return pairs


def read_candidates(given: FilePath | Iterable[str]) -> list[Wanted]:
    """Each line of a file starts with a variant, or is a record of a VCF."""
    if not isinstance(given, str | os.PathLike):
        return [parse_variant(text) for text in given]
    candidates = []
    for where, line in _data_lines(given):
        columns = line.split("\t", 5)
        if len(columns) >= 5 and columns[1].isascii() and columns[1].isdigit():
            site = parse_variant(":".join(columns[:2]), where)
            candidates += [site._replace(ref=columns[3], alt=alt) for alt in columns[4].split(",")]
        else:
            candidates.append(parse_variant(_fields(line, 2)[0], where))
    return candidates


def _fields(line: str, most: int) -> list[str]:
    """The last holds the rest of the line up to a tab, so a name may have spaces."""
    fields: list[str] = []
    while line and len(fields) < most - 1:
        field, line = [*_SEPARATOR.split(line, maxsplit=1), ""][:2]
        fields += [field] if field else []
    return [field.strip(' \t",;') for field in [*fields, line.partition("\t")[0]]]


def _data_lines(path: FilePath) -> Iterator[tuple[str, str]]:
    """Each line with how a message names it, but no comment, and no heading in the first line."""
    name, line_count, expecting_heading = display_name(path), 0, True
    with ExitStack() as cleanup:
        pieces = whole_lines(read_pieces(rereadable(path, cleanup), name), name)
        texts = (
            io.StringIO(piece.decode("utf-8-sig", "replace"), newline=None) for piece in pieces
        )
        for line_count, line in enumerate((line for text in texts for line in text), 1):
            if "\0" in line:
                raise HapwecError(f"{name}: not UTF-8 text; save it so, with a variant to a field")
            if not line.strip(' \t\n",;') or line.lstrip().startswith("#"):
                continue
            is_heading = expecting_heading and not re.search(r":|\d\d", line)
            expecting_heading = False
            if not is_heading:
                yield f"{name}, line {line_count}: ", line.strip()
    if not line_count:
        raise HapwecError(f"{name}: is empty; check the step that was to write variants to it")
