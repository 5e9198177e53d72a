"""`sequences`: the two haplotypes of each block, spelled out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from xopen import xopen

from hapwec_cli.errors import HapwecError
from hapwec_cli.evaluation.blocks import find_blocks
from hapwec_cli.evidence.contigs import plan_contigs
from hapwec_cli.evidence.sites import BASE_CODE, UNKNOWN_BASE
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.binary import NEWLINE, as_array, put_bytes
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath, refuse_overwriting, whole_file
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.formats.vcf.lines import QUAL, REF, allele_text
from hapwec_cli.formats.vcf.phased_calls import (
    CALL,
    HOMOZYGOUS,
    POSITION_MASK,
    UNPHASED,
    call_batches,
    choose_sample,
)
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf
from hapwec_cli.runtime.kernels import helper, kernel

_LINE = 60
_N, _STAR = b"N*"
_START, _END, _FROM, _TO = range(4)  # of an edit: the bases that it replaces, and its pooled text
_UNCHANGED, _SYMBOLIC = -1, -2  # in place of `_FROM`


@dataclass(frozen=True)
class SequenceCounts:
    blocks: int
    bases: int
    masked: int  # heterozygous calls inside a block that they are not part of
    skipped: int  # alleles that are symbolic, or overlap an earlier one or the block's end

    def line(self) -> str:
        return (
            f"wrote {self.blocks:,} pair{'s' * (self.blocks != 1)} of sequences, {self.bases:,}"
            f" bases; calls masked as N: {self.masked:,}; alleles left out: {self.skipped:,}"
        )


def sequences(
    phased: FilePath,
    reference: FilePath,
    output: FilePath | None = None,
    *,
    sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
) -> SequenceCounts:
    """Write a pair of FASTA records for each block, to `output` or standard output.

    Bad input raises `HapwecError`, and leaves no output.
    """
    regions, counts = several(regions), np.zeros(4, np.int64)
    refuse_overwriting([output or "-"], [phased, reference, *regions])
    refuse_sharing_standard_input(phased, reference)
    with whole_file(output) as draft, ExitStack() as cleanup:
        genome, vcf = (
            Reference(reference, cleanup),
            cleanup.enter_context(open_vcf(phased, regions)),
        )
        if vcf.regions and any(len(edges) > 2 for edges in vcf.regions.edges.values()):
            raise HapwecError("calls between two regions would be lost; give one for each contig")
        with xopen(draft, "wb", threads=0) as file:
            file.writelines(_records(vcf, choose_sample(vcf, sample), genome, counts))
    return SequenceCounts(*counts.tolist())


def _read_edits(vcf: Vcf, column: int) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The contigs; the calls with an ALT; their REF and two alleles as edits; and those texts."""
    numbers: dict[str, int] = {}
    tables, edits = [np.empty(0, CALL)], [np.empty((0, 3, 4), np.int64)]
    pool = bytearray()
    for batch, calls in call_batches(vcf, column, numbers):
        keep = (calls["first"] + calls["second"] > 0) & (batch.positions > 0)
        fields = batch.fields[keep]
        tables.append(calls.compress(keep))
        edits.append(np.empty((len(fields), 3, 4), np.int64))
        texts = np.empty(2 * int((fields[:, QUAL] - fields[:, REF]).sum()), np.uint8)
        used = _spell(batch.text, fields, tables[-1], len(pool), edits[-1], texts)
        pool += texts[:used].data
    return list(numbers), np.concatenate(tables), np.concatenate(edits), as_array(pool)


def _records(vcf: Vcf, column: int, genome: Reference, counts: np.ndarray) -> Iterator[bytes]:
    contigs, calls, edits, pool = _read_edits(vcf, column)
    blocks, loci = find_blocks(calls), calls["locus"].copy()
    lasts = np.zeros(len(contigs), np.int64)
    np.maximum.at(lasts, loci >> 32, loci & POSITION_MASK)
    plan = plan_contigs(vcf, dict(zip(contigs, lasts.tolist(), strict=True)), [], genome)
    spelling = dict(zip(plan.names, plan.in_reference, strict=True))
    ends = np.zeros(len(blocks.sizes) + 1, np.int64)
    np.maximum.at(ends, blocks.of_call, edits[:, 0, _END])
    owners = np.where(calls["state"] == HOMOZYGOUS, -2, blocks.of_call)
    for block in np.flatnonzero(blocks.sizes > 1).tolist():
        contig, first = contigs[blocks.contigs[block]], int(blocks.firsts[block])
        start, last = (blocks.contigs[block] << 32) + first, int(ends[block] & POSITION_MASK) - 1
        if (name := spelling[contig]) is None:
            raise HapwecError(f"{genome.name}: has no contig {contig}; give the calls' reference")
        bases = np.frombuffer(bytearray(genome.fetch(name, first - 1, last)), np.uint8)
        rows = slice(*np.searchsorted(loci, [start, ends[block]]))
        foreign = (calls["state"][rows] >= UNPHASED) & (owners[rows] != block)
        if (wrong := _mask(bases, start, edits[rows], foreign, pool)) >= 0:
            raise HapwecError(
                f"{genome.name}: this reference disagrees with the VCF's REF at {contig}:"
                f"{loci[rows][wrong] & POSITION_MASK}; give the one that the calls were made on"
            )
        counts += 1, 0, foreign.sum(), 0
        for haplotype in (1, 2):
            own = edits[rows, haplotype][~foreign]
            own = own[np.lexsort((own[:, _END], own[:, _START]))]
            room = len(bases) + int(np.maximum(own[:, _TO] - own[:, _FROM], 0).sum())
            plain, lines = np.empty(room, np.uint8), np.empty(room + room // _LINE + 1, np.uint8)
            size, used, skipped = _apply(bases, start, own, pool, plain, lines)
            counts += 0, size, 0, skipped
            yield to_bytes(
                f">{contig}_{blocks.phase_sets[block]}_h{haplotype} {contig}:{first}-{last}"
                f" sites={blocks.sizes[block]}\n"
            )
            yield lines[:used].tobytes()


@kernel
def _spell(
    text: np.ndarray,
    fields: np.ndarray,
    calls: np.ndarray,
    base: int,
    edits: np.ndarray,
    texts: np.ndarray,
) -> int:
    """An ALT loses the first bases that it shares with REF, so that an indel frees its anchor."""
    used = 0
    for row in range(len(calls)):
        call = calls[row]
        ref, ref_end = allele_text(text, fields[row], 0)
        for which in range(3):
            allele = 0 if which == 0 else call.first if which == 1 else call.second
            start, end = allele_text(text, fields[row], allele)
            edit, shared = edits[row, which], 0
            if which and (allele == 0 or text[start] == _STAR):
                edit[_FROM] = edit[_TO] = _UNCHANGED
            elif which and not _is_sequence(text, start, end):
                edit[_FROM] = edit[_TO] = _SYMBOLIC
            else:
                limit = min(end - start, ref_end - ref) if which else 0
                while shared < limit and text[start + shared] == text[ref + shared]:
                    shared += 1
                edit[_FROM], used = base + used, put_bytes(texts, used, text, start + shared, end)
                edit[_TO] = base + used
            edit[_START], edit[_END] = call.locus + shared, call.locus + ref_end - ref
    return used


@helper
def _is_sequence(text: np.ndarray, start: int, end: int) -> bool:
    while start < end and BASE_CODE[text[start]] <= UNKNOWN_BASE:
        start += 1
    return start == end


@kernel
def _mask(
    bases: np.ndarray, origin: int, edits: np.ndarray, foreign: np.ndarray, pool: np.ndarray
) -> int:
    """Write N over the REF of `foreign` calls. Returns a call whose REF is wrong, or -1."""
    for row in range(len(edits)):
        start, end = edits[row, 0, _START] - origin, edits[row, 0, _END] - origin
        for at in range(start, min(end, len(bases))):
            claimed, actual = (
                BASE_CODE[pool[edits[row, 0, _FROM] + at - start]],
                BASE_CODE[bases[at]],
            )
            if claimed != actual and max(claimed, actual) < UNKNOWN_BASE:
                return row
            if foreign[row]:
                bases[at] = _N
    return -1


@kernel
def _apply(
    bases: np.ndarray,
    origin: int,
    edits: np.ndarray,
    pool: np.ndarray,
    plain: np.ndarray,
    lines: np.ndarray,
) -> tuple[int, int, int]:
    """Returns the haplotype's length, its length as `lines`, and the alleles left out."""
    size = done = used = skipped = 0
    inserted_at = -1
    for edit in edits:
        start, end = edit[_START] - origin, edit[_END] - origin
        if edit[_FROM] == _UNCHANGED:
            continue
        if edit[_FROM] == _SYMBOLIC or start < done or end == inserted_at or end > len(bases):
            skipped += 1
            continue
        size = put_bytes(plain, size, bases, done, start)
        size, done = put_bytes(plain, size, pool, edit[_FROM], edit[_TO]), end
        inserted_at = end if start == end else -1
    size = put_bytes(plain, size, bases, done, len(bases))
    for start in range(0, size, _LINE):
        used = put_bytes(lines, used, plain, start, min(start + _LINE, size)) + 1
        lines[used - 1] = NEWLINE
    return size, used, skipped
