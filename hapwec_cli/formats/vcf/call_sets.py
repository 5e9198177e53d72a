"""A sample's calls, from one file or from several that share their phase sets."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import match_contigs, some_names
from hapwec_cli.formats.files.binary import join_rows
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.regions import RegionSet
from hapwec_cli.formats.vcf.changes import read_changes
from hapwec_cli.formats.vcf.phased_calls import CALL, PHASED, UNPHASED, call_batches
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf
from hapwec_cli.model.changes import CHANGE, pair_changes
from hapwec_cli.model.loci import contig_of, locus_at, position_of

MAX_FILES = 100  # each two of them are searched for events that both hold


@dataclass(frozen=True)
class Calls:
    """One sample's calls by locus, and then by file and record."""

    sample: str
    contigs: list[str]  # that have records, spelled as in the first file that has them
    record_counts: np.ndarray  # on each contig, whether or not they gave a call
    last_positions: np.ndarray  # of those records
    table: np.ndarray
    changes: np.ndarray = field(repr=False)  # by call; empty unless they were asked for
    pool: np.ndarray = field(repr=False)

    def rows_of(self, file: int, records: np.ndarray) -> np.ndarray:
        """The row of `table` for each of these records of one file, or -1."""
        own = np.flatnonzero(self.table["file"] == file)
        own = own[np.argsort(self.table["record"][own], kind="stable")]
        known = np.append(self.table["record"][own], -1)
        found = np.searchsorted(known[:-1], records)
        return np.where(known[found] == records, np.append(own, -1)[found], -1)

    def take(self, rows: np.ndarray) -> "Calls":
        """These rows, each with its changes."""
        new_row = np.full(len(self.table), -1, np.int32)
        new_row[rows] = np.arange(len(rows))
        owners = new_row[self.changes["call"]]
        kept = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
        changes = self.changes.take(kept)
        changes["call"] = owners[kept]
        return replace(self, table=self.table.take(rows), changes=changes)

    def split(self, bounds: np.ndarray) -> Iterator["Calls"]:
        """The rows between each two `bounds`."""
        change_bounds = np.searchsorted(self.changes["call"], bounds)
        for (first, end), own in zip(pairwise(bounds), pairwise(change_bounds), strict=True):
            changes = self.changes[slice(*own)]
            if first:
                changes = join_rows([changes], CHANGE)
                changes["call"] -= first
            yield replace(self, table=self.table[first:end], changes=changes)

    def in_order(self) -> "Calls":
        loci = self.table["locus"]
        return self.take(np.argsort(loci, kind="stable")) if (loci[1:] < loci[:-1]).any() else self

    def renumber(self, numbers: np.ndarray) -> None:
        """Give each contig another number in the loci."""
        for loci in self.table["locus"], self.changes["start"]:
            loci[:] = locus_at(numbers[contig_of(loci)], position_of(loci))


def open_call_files(
    paths: Sequence[FilePath],
    regions: Sequence[FilePath] | RegionSet,
    cleanup: ExitStack,
    genome: Collection[str] = (),
) -> list[Vcf]:
    """The first file settles what the regions mean, and the others need not have their contigs."""
    refuse_sharing_standard_input(*paths)
    if len(paths) > MAX_FILES:
        raise HapwecError(f"over the limit of {MAX_FILES} files; join some with bcftools concat")
    main = cleanup.enter_context(open_vcf(paths[0], regions, genome=genome))
    return [main, *(cleanup.enter_context(open_vcf(p, main.regions or ())) for p in paths[1:])]


def choose_sample(vcf: Vcf, name: str | None, option: str = "--sample") -> int:
    """The column of the named sample, or of the only one."""
    if not vcf.samples:
        raise HapwecError(f"{vcf.name}: has no samples, so no phase; give a VCF with genotypes")
    if name in vcf.samples or (name is None and len(vcf.samples) == 1):
        return vcf.samples.index(name or vcf.samples[0])
    problem = "has several samples" if name is None else f"has no sample {name}"
    raise HapwecError(f"{vcf.name}: {problem}; give {option} one of {some_names(vcf.samples)}")


def columns_in(other: Vcf, main: Vcf, columns: Sequence[int]) -> list[int]:
    """The column of `other` for each of these samples of `main`, or -1.

    Callers of structural variants often make up a name, so a lone sample that `main` does not
    know is the one that is wanted, if only one is.
    """
    column_of = {sample: column for column, sample in enumerate(other.samples)}
    if len(columns) == len(other.samples) == 1 and other.samples[0] not in main.samples:
        return [0]
    names = [main.samples[column] for column in columns]
    if not any(name in column_of for name in names):
        raise HapwecError(
            f"{other.name}: has no sample {some_names(names)}, but {some_names(other.samples)};"
            f" name it as in {main.name}, with bcftools reheader"
        )
    return [column_of.get(name, -1) for name in names]


def read_samples(
    files: Sequence[Vcf],
    columns: Sequence[int],
    lowest_state: int = UNPHASED,
    with_changes: bool = False,
) -> list[Calls]:
    """The calls of the samples in these columns of the first file, reading each file once."""
    gathered = _Gathered(lowest_state, with_changes)
    for number, vcf in enumerate(files):
        gathered.add(vcf, number, columns_in(vcf, files[0], columns) if number else columns)
    everyone = gathered.calls().in_order()
    if len(columns) > 1:
        everyone = everyone.take(np.argsort(everyone.table["sample"], kind="stable"))
    firsts = np.searchsorted(everyone.table["sample"], np.arange(len(columns) + 1))
    return [
        replace(part, sample=files[0].samples[column])
        for column, part in zip(columns, everyone.split(firsts), strict=True)
    ]


def read_sample(files: Sequence[Vcf], column: int, lowest_state: int) -> Calls:
    """With its changes, and with each event once."""
    return count_events_once(*read_samples(files, [column], lowest_state, with_changes=True))


def count_events_once(calls: Calls) -> Calls:
    """Leave out each call whose alleles another file has too. `calls` needs its changes.

    A phased call is kept before an unphased one, and then that of the earlier file.
    """
    table, changes = calls.table, calls.changes
    files = np.unique(table["file"])
    if len(files) < 2:
        return calls
    owners, carried = changes["call"], changes["carriers"] > 0
    rows = [np.flatnonzero(carried & (table["file"][owners] == file)) for file in files]
    twins = []
    for one, other in combinations(rows, 2):
        pairs = pair_changes(changes.take(one), changes.take(other))
        twins += [(one[pairs.one], other[pairs.other]), (other[pairs.other], one[pairs.one])]
    own, twin = map(np.concatenate, zip(*twins, strict=True))
    twin_calls, kept = owners[twin], np.ones(len(table), bool)
    for state in range(1, PHASED + 1):
        for file in files[::-1]:
            covered = ~carried
            covered[own[kept[twin_calls] & (table["state"][twin_calls] >= state)]] = True
            repeated = np.bincount(owners[carried & covered], minlength=len(table)) > 0
            repeated[owners[~covered]] = False
            kept &= ~(repeated & (table["state"] == state) & (table["file"] == file))
    dropped = np.bincount(contig_of(table["locus"][~kept]), minlength=len(calls.contigs))
    return replace(calls.take(np.flatnonzero(kept)), record_counts=calls.record_counts - dropped)


class _Gathered:
    """The calls of all samples as they are read. A bytearray grows without a second copy."""

    def __init__(self, lowest_state: int, with_changes: bool) -> None:
        self._lowest_state, self._with_changes = lowest_state, with_changes
        self._table, self._changes, self._pool = bytearray(), bytearray(), bytearray()
        self._numbers: dict[str, int] = {}
        self._runs = [np.empty((3, 0), np.int64)]  # contig, records, last position

    def add(self, vcf: Vcf, file: int, columns: Sequence[int]) -> None:
        slots = np.flatnonzero(np.array(columns) >= 0)
        present = [column for column in columns if column >= 0]
        names: dict[str, int] = {}
        first_call, first_change, first_run = len(self._table), len(self._changes), len(self._runs)
        for batch, calls in call_batches(vcf, present, names, self._lowest_state):
            calls["file"], calls["sample"] = file, slots[calls["sample"]]
            if self._with_changes:
                changes, pool = read_changes(batch, calls)
                changes["call"] += len(self._table) // CALL.itemsize
                changes["text"] += len(self._pool)
                self._changes += changes.view(np.uint8).data
                self._pool += pool.data
            self._table += calls.view(np.uint8).data
            lasts = np.maximum.reduceat(batch.positions, batch.contig_starts[:-1])
            contigs = [names[contig] for contig in batch.contigs]
            self._runs.append(np.array([contigs, np.diff(batch.contig_starts), lasts]))
        spelling = match_contigs(names, self._numbers)
        numbers = np.array(
            [self._numbers.setdefault(spelling.get(n, n), len(self._numbers)) for n in names], int
        )
        if file:
            self._from(first_call, first_change).renumber(numbers)
            for runs in self._runs[first_run:]:
                runs[0] = numbers[runs[0]]

    def calls(self) -> Calls:
        return self._from(0, 0)

    def _from(self, call_offset: int, change_offset: int) -> Calls:
        contigs, records, lasts = np.concatenate(self._runs, axis=1)
        counts, last_positions = np.zeros((2, len(self._numbers)), np.int64)
        np.add.at(counts, contigs, records)
        np.maximum.at(last_positions, contigs, lasts)
        return Calls(
            "",
            list(self._numbers),
            counts,
            last_positions,
            np.frombuffer(self._table, CALL, offset=call_offset),
            np.frombuffer(self._changes, CHANGE, offset=change_offset),
            np.frombuffer(self._pool, np.uint8),
        )
