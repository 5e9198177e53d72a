"""Regions of a genome, from the command line or a BED file."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.files.opening import display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces

MAX_POSITION = 2**31 - 1
_RANGE = re.compile(r"(.+):(\d[\d,]{0,24})(?:(-)(\d[\d,]{0,24})?)?", re.ASCII)
_BED_NUMBER = re.compile(r"\d{1,18}", re.ASCII)


class Region(NamedTuple):
    """Zero-based and half-open, as in BED."""

    contig: str
    start: int
    end: int
    name: str = ""


def whole_contig(name: str) -> Region:
    return Region(name, -1, MAX_POSITION)  # POS 0 marks a telomere


def read_bed(path: FilePath) -> list[Region]:
    name, regions = display_name(path), []
    with ExitStack() as cleanup:
        content = b"".join(read_pieces(rereadable(path, cleanup), name))
    text = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None)
    for number, line in enumerate(text, 1):
        fields = [field.strip() for field in line.strip().split("\t" if "\t" in line else None)]
        if not any(fields) or line.startswith("#") or line.split()[0] in ("track", "browser"):
            continue
        if len(fields) < 3 or not all(map(_BED_NUMBER.fullmatch, fields[1:3])):
            raise HapwecError(
                f"{name}, line {number}: not BED; expected UTF-8 text with contig, start and end"
            )
        if int(fields[1]) > int(fields[2]):
            raise HapwecError(f"{name}, line {number}: the start is after the end; swap them")
        regions.append(Region(fields[0], int(fields[1]), int(fields[2]), *fields[3:4]))
    if not regions:
        raise HapwecError(f"{name}: holds no regions; expected lines of contig, start and end")
    return regions


def parse_regions(texts: Iterable[FilePath], contigs: Collection[str]) -> list[Region]:
    """Each text is a contig, `contig:first-last` counted from 1, or the name of a BED file."""
    regions = []
    for text in [os.fspath(given) for given in texts]:
        found = _RANGE.fullmatch(text)
        is_file = os.path.exists(text) and not os.path.isdir(text)
        if text not in contigs and (is_file or text.endswith((".bed", ".bed.gz"))):
            regions += read_bed(text)
        elif text in contigs or not found:
            regions.append(whole_contig(text))
        else:
            contig, first, dash, last = found.groups()
            start = int(first.replace(",", ""))
            end = int(last.replace(",", "")) if last else MAX_POSITION if dash else start
            if end < start:
                raise HapwecError(
                    f"region {text}: it ends before it starts; write contig:first-last"
                )
            regions.append(Region(contig, start - 1, end))
    return regions


class RegionSet:
    """The union of some regions."""

    def __init__(self, regions: Iterable[Region]) -> None:
        merged: dict[str, list[int]] = defaultdict(list)
        for contig, start, end, _ in sorted(regions):
            edges, end = merged[contig], min(end, MAX_POSITION)
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            elif start < end:
                edges += [start, end]
        self.edges = {contig: np.array(edges, np.int64) for contig, edges in merged.items()}

    @classmethod
    def whole(cls, contigs: Iterable[str]) -> "RegionSet":
        return cls(map(whole_contig, contigs))

    def ranges(self, contig: str) -> list[list[int]]:
        return np.reshape(self.edges.get(contig, ()), (-1, 2)).tolist()

    def holds(self, contig: str, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges.get(contig, ()), positions, "right") % 2 == 1

    def touches(self, contig: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        edges = self.edges.get(contig, ())
        before = np.searchsorted(edges, starts, "right")
        return (before % 2 == 1) | (np.searchsorted(edges, ends, "left") > before)
