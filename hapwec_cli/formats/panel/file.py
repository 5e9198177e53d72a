"""One file of a panel, which gives the records of a contig at the positions that are asked for."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.bgzf import WrongOffset, inflate_range
from hapwec_cli.formats.files.index import Index, spans
from hapwec_cli.formats.files.opening import display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.formats.panel.bcf import BcfRecords, codes_of, split_records
from hapwec_cli.formats.vcf.genotypes import read_genotypes
from hapwec_cli.formats.vcf.lines import CHROM, LINE_END, VcfBatch
from hapwec_cli.formats.vcf.reader import (
    Vcf,
    index_beside,
    is_bcf,
    is_usable,
    numbered_contigs,
    read_header,
    refuse_unindexed_end,
)
from hapwec_cli.formats.vcf.variants import VARIANT, read_variants
from hapwec_cli.runtime.workers import Workers

_STORED_BYTES, _RUNS_AT_ONCE = 1 << 19, 8  # in one thread's task; a panel packs fiftyfold
_BCF_SIZE_FIELD = slice(5, 9)  # of the header's text, which follows it


class PanelRecords(NamedTuple):
    first: int  # POS of the first and last record that were passed, wanted or not
    last: int
    variants: np.ndarray
    calls: np.ndarray  # (records, samples): the codes that BCF gives two alleles, the first lowest


class _Run(NamedTuple):
    """Consecutive records of one contig."""

    contig: str
    records: VcfBatch | BcfRecords


class PanelFile:
    """Contigs go by their bare names. Without an index, reading goes on from where it stopped."""

    def __init__(self, path: FilePath, cleanup: ExitStack) -> None:
        self.name, self._path = display_name(path), rereadable(path, cleanup)
        self._binary = is_bcf(self._path, self.name)
        self.header = read_header(self._path, self.name, self._binary)
        if not self.header.samples:
            raise HapwecError(f"{self.name}: has no samples; give a panel with phased genotypes")
        index = index_beside(self._path)
        self._numbered = numbered_contigs(self.header, self._binary, index)
        self._index = index if index and is_usable(index, self._numbered, self.header) else None
        self.contigs: set[str] = set()  # that are known to have records
        self._pending: _Run | None = None
        self._read_through = bool(self._index)
        self._file = cleanup.enter_context(self._path.open("rb"))
        if self._index:
            refuse_unindexed_end(self._file, self.name, self._index)
            numbers = np.unique(self._index.chunks["contig"]).tolist()
            self.contigs = {bare_name(self._numbered[number]) for number in numbers}
        else:
            self._rewind()

    def find(self, contig: str) -> bool:
        """Whether the contig has records here, reading on as far as it takes to know."""
        while contig not in self.contigs and not self._read_through:
            self._step()
        return contig in self.contigs

    def read(self, contig: str, positions: np.ndarray, workers: Workers) -> Iterator[PanelRecords]:
        """The records at `positions`, which are sorted, on one of `contigs`."""
        parts: Iterable[Iterable[_Run]]
        if self._index:
            parts = map(self._runs, self._indexed_parts(self._index, contig, positions))
        else:
            runs = self._streamed_runs(contig)
            parts = iter(lambda: list(islice(runs, _RUNS_AT_ONCE)), [])
        return filter(None, workers.map(partial(self._sift, contig, positions), parts))

    def _sift(self, contig: str, wanted: np.ndarray, runs: Iterable[_Run]) -> PanelRecords | None:
        """Few records are wanted, so those of many runs are put together before they are read."""
        passed, kept = [], []
        for records in (run.records for run in runs if run.contig == contig):
            nearest = wanted.take(wanted.searchsorted(records.positions), mode="clip")
            passed += [records.positions[0], records.positions[-1]]
            kept.append(_stored(records, nearest == records.positions))
        if not passed:
            return None
        samples, variants = len(self.header.samples), np.empty(0, VARIANT)
        codes = np.empty((0, samples, 2), np.uint8)
        for _, chosen in self._runs([b"".join(kept)]):  # one at most
            if isinstance(chosen, BcfRecords):
                variants, codes = chosen.variants(), chosen.codes(samples)
            else:
                variants = read_variants(chosen)
                codes = codes_of(read_genotypes(chosen, np.arange(samples), 2, self.name))
        calls = codes.reshape(len(codes), 2 * samples).view(np.uint16)
        return PanelRecords(min(passed), max(passed), variants, calls)

    def _indexed_parts(
        self, index: Index, contig: str, positions: np.ndarray
    ) -> Iterator[Iterator[memoryview]]:
        """Each starts on a record, and is inflated by whichever thread goes through it."""

        def pieces(start: int, end: int) -> Iterator[memoryview]:
            try:
                yield from (run.data for run in inflate_range(self._file, self.name, start, end))
            except WrongOffset as error:
                raise index.mismatch(self.name) from error

        numbers = [number for number, name in self._numbered.items() if bare_name(name) == contig]
        chunks = index.chunks[np.isin(index.chunks["contig"], numbers)]
        before, within = np.searchsorted(positions - 1, [chunks["low"], chunks["high"]])
        for _, start, end in spans(chunks[before < within], _STORED_BYTES):
            yield pieces(start, end)

    def _streamed_runs(self, contig: str) -> Iterator[_Run]:
        if not self._pending or self._pending.contig != contig:
            self._rewind()
        while self._pending and self._pending.contig != contig:
            self._step()
        while self._pending and self._pending.contig == contig:
            yield self._pending
            self._step()

    def _rewind(self) -> None:
        self._stream = self._runs(self._body())
        self._step()

    def _step(self) -> None:
        self._pending = next(self._stream, None)
        if self._pending:
            self.contigs.add(self._pending.contig)
        else:
            self._read_through = True

    def _body(self) -> Iterator[bytes]:
        skip = None if self._binary else self.header.size
        with closing(read_pieces(self._path, self.name)) as pieces:
            for piece in pieces:
                if skip is None:
                    skip = _BCF_SIZE_FIELD.stop + int.from_bytes(piece[_BCF_SIZE_FIELD], "little")
                yield piece[skip:]
                skip = max(skip - len(piece), 0)

    def _runs(self, pieces: Iterable[bytes | memoryview]) -> Iterator[_Run]:
        if self._binary:
            for records in split_records(pieces, self.name):
                for run in records.by_contig():
                    yield _Run(bare_name(self._numbered.get(run.contigs[0], "")), run)
            return
        vcf = Vcf(self.name, self.header, None, self._path, bool(self._index))
        for batch in vcf.batches(map(bytes, pieces)):
            run_of_record = np.repeat(range(len(batch.contigs)), np.diff(batch.contig_starts))
            for number, name in enumerate(batch.contigs):
                yield _Run(bare_name(name), batch.select(run_of_record == number))


def _stored(records: VcfBatch | BcfRecords, chosen: np.ndarray) -> bytes:
    """The bytes of some records."""
    if isinstance(records, BcfRecords):
        ranges = zip(records.starts[chosen].tolist(), records.ends[chosen].tolist(), strict=True)
        return b"".join([records.data.data[start:end] for start, end in ranges])
    lines = records.fields[chosen][:, [CHROM, LINE_END]].tolist()
    return b"".join([records.text[start : end - 1].tobytes() + b"\n" for start, end in lines])
