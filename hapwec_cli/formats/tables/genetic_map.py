"""Genetic maps, in the forms of PLINK, SHAPEIT and Eagle."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import text_lines

_POINT = np.dtype([("contig", object), ("position", float), ("centimorgans", float)])
# The columns of those three: by their number in a file without a header, and by their titles.
_UNTITLED: dict[int, tuple[int, ...]] = {4: (0, 3, 2), 3: (1, 0, 2)}
_TITLES = ("chr", r"pos|bp", r"(?<!\w)cm(?!/)|genetic")
_LINES_AT_ONCE = 100_000
_COMMENTS = ("##", "# ")  # but "#chr" starts a header
_PLINK_X = "23"
_FORMS = "expected PLINK's chr, id, cM, position, or SHAPEIT's pos, chr, cM"


class MapPoints(NamedTuple):
    positions: np.ndarray
    centimorgans: np.ndarray


def read_maps(paths: Sequence[FilePath]) -> dict[str, MapPoints]:
    """By the contig's bare name."""
    found: dict[str, MapPoints] = {}
    for path in paths:
        name, runs = display_name(path), defaultdict(list)
        for points in _read_points(path, name):
            changes = np.flatnonzero(points["contig"][1:] != points["contig"][:-1]) + 1
            for start, end in pairwise([0, *changes, len(points)]):
                run = points[start:end]
                runs[bare_name(run["contig"][0])].append(
                    np.array([run["position"], run["centimorgans"]])
                )
        if not runs:
            raise HapwecError(f"{name}: holds no points of a genetic map; {_FORMS}")
        for contig, parts in runs.items():
            if contig in found:
                raise HapwecError(f"{name}: another map has contig {contig} too; give only one")
            found[contig] = _in_order(MapPoints(*np.hstack(parts)), contig, name)
        if not any(found[contig].centimorgans.any() for contig in runs):
            raise HapwecError(f"{name}: all its genetic positions are 0; give a map in cM, or none")
    if _PLINK_X in found and not {"X", "24"} & found.keys():
        found["X"] = found[_PLINK_X]
    return found


def _read_points(path: FilePath, name: str) -> Iterator[np.ndarray]:
    lines: Iterator[str]
    lines = (line for line in text_lines(path) if line.strip() and not line.startswith(_COMMENTS))
    first = next(lines, "").split()
    if any(field.lstrip('"-')[:1].isdigit() for field in first):
        columns = _UNTITLED.get(len(first), ())
        lines = chain([" ".join(first)], lines)
    else:
        columns = _titled_columns(first)
    if len(columns) < len(_TITLES):
        raise HapwecError(f"{name}: not a genetic map that names its chromosomes; {_FORMS}")
    while some := list(islice(lines, _LINES_AT_ONCE)):
        try:
            yield np.loadtxt(some, _POINT, usecols=columns, comments=None, quotechar='"', ndmin=1)
        except ValueError as error:
            cause = str(error).partition(" at row")[0]
            raise HapwecError(f"{name}: not a genetic map ({cause}); {_FORMS}") from error


def _titled_columns(titles: list[str]) -> tuple[int, ...]:
    matches = (
        [column for column, title in enumerate(titles) if re.search(pattern, title, re.IGNORECASE)]
        for pattern in _TITLES
    )
    return tuple(columns[0] for columns in matches if columns)


def _in_order(points: MapPoints, contig: str, name: str) -> MapPoints:
    order = np.lexsort((points.centimorgans, points.positions))
    positions, centimorgans = points.positions[order], points.centimorgans[order]
    wrong = ~np.isfinite(positions + centimorgans)
    wrong[1:] |= centimorgans[1:] < centimorgans[:-1]
    if wrong.any():
        raise HapwecError(
            f"{name}: the genetic position does not rise at {contig}:"
            f"{positions[wrong.argmax()]:.0f}; it must be cumulative, in cM"
        )
    return MapPoints(positions, centimorgans)
