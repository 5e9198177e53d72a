"""Finding and checking the columns of VCF records, which stay as the bytes that they were."""

from dataclasses import dataclass, replace

import numpy as np

from hapwec_cli.formats.files.binary import (
    NEWLINE,
    RETURN,
    SPACE,
    TAB,
    find_byte,
    load_int32,
    load_uint8,
    load_uint16,
    parse_count,
    same_bytes,
)
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.runtime.kernels import helper, kernel

CHROM, POS, ID, REF, ALT, QUAL, FILTER, INFO, FORMAT, SAMPLES, LINE_END = range(11)
COLON, COMMA, DOT, SLASH, BAR, HASH = b":,./|#"
MISSING_ALLELE = -1
FINE, WRONG_COLUMNS, BAD_POSITION, HEADER_LINE = range(4)
GENOTYPE_KEY, PHASE_SET_KEY = (int.from_bytes(key, "little") for key in (b"GT", b"PS"))
_PASS = int.from_bytes(b"PASS", "little")


@dataclass(frozen=True)
class VcfBatch:
    """Consecutive records. Column c of record i is `text[fields[i, c] : fields[i, c + 1] - 1]`.

    `SAMPLES` spans all sample columns. A column that the file lacks has a length of -1.
    """

    text: np.ndarray
    fields: np.ndarray  # (records, LINE_END + 1)
    positions: np.ndarray  # POS, counted from 1
    ordinals: np.ndarray  # among all records read, counted from 0
    contigs: list[str]
    contig_starts: np.ndarray  # records of contigs[k] are contig_starts[k] to contig_starts[k + 1]

    def column(self, record: int, column: int) -> str:
        start, end = self.fields[record, column : column + 2]
        return self.text[start : end - 1].tobytes().decode("utf-8", "replace")

    def locus_text(self, record: int) -> str:
        return f"{self.column(record, CHROM)}:{self.positions[record]}"

    def has_genotype(self) -> np.ndarray:
        found = np.empty(len(self.positions), bool)
        _find_genotypes(self.text, self.fields, found)
        return found

    def select(self, keep: np.ndarray) -> "VcfBatch":
        if keep.all():
            return self
        starts = np.append(0, np.cumsum(keep))[self.contig_starts]
        filled = np.flatnonzero(np.diff(starts))
        return replace(
            self,
            fields=self.fields[keep],
            positions=self.positions[keep],
            ordinals=self.ordinals[keep],
            contigs=[self.contigs[run] for run in filled],
            contig_starts=np.append(starts[filled], starts[-1]),
        )


@kernel
def split_lines(
    text: np.ndarray,
    columns: int,
    fields: np.ndarray,
    positions: np.ndarray,
    new_contig: np.ndarray,
) -> tuple[int, int, int]:
    """Fill one row per record. Returns their number, the lines passed, and what stopped it."""
    count = line = at = 0
    while at < len(text):
        start, tabs = at, 0
        fields[count, CHROM] = start
        while at < len(text):
            byte = load_uint8(text, at)
            if byte <= NEWLINE:
                if byte == NEWLINE:
                    break
                if byte == TAB:
                    tabs += 1
                    if tabs <= SAMPLES:
                        fields[count, tabs] = at + 1
            at += 1
        end, at = at, at + 1
        while end > start and (text[end - 1] == RETURN or text[end - 1] == SPACE):
            end -= 1
        while end > start and text[end - 1] == TAB and (tabs >= columns or tabs == end - start):
            end, tabs = end - 1, tabs - 1
        if end > start:
            if text[start] == HASH:
                return count, line, HEADER_LINE
            if tabs + 1 != columns or text[start] == TAB:
                return count, line, WRONG_COLUMNS
            for column in range(min(tabs, SAMPLES) + 1, LINE_END + 1):
                fields[count, column] = end + 1
            positions[count] = parse_count(text, fields[count, POS], fields[count, ID] - 1)
            if not 0 <= positions[count] <= MAX_POSITION:
                return count, line, BAD_POSITION
            size, earlier = fields[count, POS] - start, fields[max(count - 1, 0), CHROM]
            new_contig[count] = count == 0 or not same_bytes(text, start, text, earlier, size)
            count += 1
        line += 1
    return count, line, FINE


@kernel
def _find_genotypes(text: np.ndarray, fields: np.ndarray, found: np.ndarray) -> None:
    for record in range(len(found)):
        found[record] = (
            key_slot(text, fields[record, FORMAT], fields[record, SAMPLES] - 1, GENOTYPE_KEY) >= 0
        )


@helper
def key_slot(text: np.ndarray, start: int, end: int, key: int) -> int:
    """Which of the FORMAT keys in the range is this two-letter one, or -1."""
    slot = 0
    while start < end:
        stop = find_byte(text, start, end, COLON)
        if stop == start + 2 and load_uint16(text, start) == key:
            return slot
        start, slot = stop + 1, slot + 1
    return -1


@helper
def passes_filter(text: np.ndarray, line: np.ndarray) -> bool:
    start, size = line[FILTER], line[INFO] - 1 - line[FILTER]
    if size == len("PASS"):
        return load_int32(text, start) == _PASS
    return size == 0 or (size == 1 and text[start] == DOT)


@helper
def nth_part(text: np.ndarray, start: int, end: int, separator: int, n: int) -> tuple[int, int]:
    """The range of part `n` of a separated list; it starts past `end` if there is none."""
    while n > 0 and start <= end:
        start, n = find_byte(text, start, end, separator) + 1, n - 1
    return start, find_byte(text, start, end, separator)


@helper
def allele_text(text: np.ndarray, line: np.ndarray, allele: int) -> tuple[int, int]:
    """The range of a record's allele. It starts past its end if there is no such allele."""
    if allele == 0:
        return line[REF], line[ALT] - 1
    return nth_part(text, line[ALT], line[QUAL] - 1, COMMA, allele - 1)
