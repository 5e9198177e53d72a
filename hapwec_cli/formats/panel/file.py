"""One file of a panel, which gives the records of a contig at the positions that are asked for."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import bare_name
from hapwec_cli.formats.files.bgzf import read_range
from hapwec_cli.formats.files.index import Index, spans
from hapwec_cli.formats.files.opening import display_name, rereadable
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.files.text import read_pieces
from hapwec_cli.formats.panel.bcf import BcfRecords, split_records
from hapwec_cli.formats.vcf.genotypes import Genotypes, read_genotypes
from hapwec_cli.formats.vcf.lines import VcfBatch
from hapwec_cli.formats.vcf.reader import (
    Vcf,
    index_beside,
    is_bcf,
    is_usable,
    numbered_contigs,
    read_header,
    refuse_unindexed_end,
)
from hapwec_cli.formats.vcf.variants import read_variants
from hapwec_cli.runtime.workers import Workers

_STORED_BYTES = 1 << 16  # that are inflated at once; a panel packs a hundredfold
_BCF_SIZE_FIELD = slice(5, 9)  # of the header's text, which follows it


class PanelRecords(NamedTuple):
    first: int  # POS of the first and last record that were passed, wanted or not
    last: int
    variants: np.ndarray
    genotypes: Genotypes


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
        if self._index:
            runs = self._runs(self._indexed_pieces(self._index, contig, positions, workers))
        else:
            runs = self._streamed_runs(contig)
        wanted = (run.records for run in runs if run.contig == contig)
        yield from workers.map(lambda records: self._decode(records, positions), wanted)

    def _decode(self, records: VcfBatch | BcfRecords, positions: np.ndarray) -> PanelRecords:
        nearest = np.searchsorted(positions, records.positions).clip(0, len(positions) - 1)
        chosen = records.select(positions[nearest] == records.positions)
        samples = len(self.header.samples)
        if isinstance(chosen, BcfRecords):
            variants, genotypes = chosen.variants(), chosen.genotypes(samples)
        else:
            variants = read_variants(chosen)
            genotypes = read_genotypes(chosen, np.arange(samples), 2, self.name)
        return PanelRecords(records.positions.min(), records.positions.max(), variants, genotypes)

    def _indexed_pieces(
        self, index: Index, contig: str, positions: np.ndarray, workers: Workers
    ) -> Iterator[np.ndarray]:
        def inflated(span: tuple[int, int, int]) -> np.ndarray:
            content = read_range(self._file, self.name, *span[1:])
            if content is None:
                raise index.mismatch(self.name)
            return content

        numbers = [number for number, name in self._numbered.items() if bare_name(name) == contig]
        chunks = index.chunks[np.isin(index.chunks["contig"], numbers)]
        before, within = np.searchsorted(positions - 1, [chunks["low"], chunks["high"]])
        return workers.map(inflated, spans(chunks[before < within], _STORED_BYTES))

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

    def _runs(self, pieces: Iterable[bytes | np.ndarray]) -> Iterator[_Run]:
        if self._binary:
            for records in split_records(pieces, self.name):
                changes = np.flatnonzero(np.diff(records.contigs)) + 1
                for start, end in pairwise([0, *changes, len(records.contigs)]):
                    name = self._numbered.get(records.contigs[start], "")
                    yield _Run(bare_name(name), records.select(slice(start, end)))
            return
        vcf = Vcf(self.name, self.header, None, self._path, bool(self._index))
        for batch in vcf.batches(map(bytes, pieces)):
            run_of_record = np.repeat(range(len(batch.contigs)), np.diff(batch.contig_starts))
            for run, name in enumerate(batch.contigs):
                yield _Run(bare_name(name), batch.select(run_of_record == run))
