"""Reading phase back out of a VCF, whichever tool wrote it, and whether in PS, PSL or HP."""

from collections.abc import Iterator, Sequence

import numpy as np

from hapwec_cli.formats.files.binary import TAB, find_byte, hash_bytes, mix, parse_count
from hapwec_cli.formats.regions import MAX_POSITION
from hapwec_cli.formats.vcf.genotypes import MALFORMED, malformed_genotype, read_genotype
from hapwec_cli.formats.vcf.lines import (
    ALT,
    BAR,
    COLON,
    COMMA,
    DOT,
    FORMAT,
    GENOTYPE_KEY,
    LINE_END,
    QUAL,
    REF,
    SAMPLES,
    VcfBatch,
    allele_text,
    key_slot,
    nth_part,
    passes_filter,
)
from hapwec_cli.formats.vcf.reader import Vcf
from hapwec_cli.formats.vcf.words import code_of, codes_of, read_word, which_word
from hapwec_cli.model.alleles import is_sequence, trim
from hapwec_cli.model.changes import STRUCTURAL_SIZE
from hapwec_cli.model.loci import locus_at
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.model.phase import Evidence, Reason
from hapwec_cli.runtime.kernels import Row, helper, kernel

# The state of a call. A haploid one is REFERENCE or HOMOZYGOUS, and one of a ploidy over
# MAX_PLOIDY is never PHASED. A call with a missing allele, or in a gVCF's block, is NO_CALL.
NO_CALL, REFERENCE, HOMOZYGOUS, UNPHASED, PHASED = range(5)
NOT_GIVEN = 255
NO_PHASE_SET = -1

CALL = np.dtype(
    [
        ("locus", np.int64),  # of POS, so counted from 1
        ("record", np.int64),  # counted from 0 in its file
        ("phase_set", np.int64),  # NO_PHASE_SET, or below that for a name that is no number
        ("alleles", np.int16, MAX_PLOIDY),  # as the record numbers them, by haplotype
        ("sample", np.int32),  # among those that were asked for
        ("file", np.uint8),
        ("ploidy", np.uint8),
        ("state", np.uint8),
        ("substitution", np.bool_),  # each of its alleles changes one base at most
        ("structural", np.bool_),  # one is symbolic, or gains or loses STRUCTURAL_SIZE bases
        ("passed", np.bool_),  # its FILTER
        ("site_quality", np.uint8),
        ("junction_quality", np.uint8),
        ("origin_quality", np.uint8),  # 0 if none is given, as are the next two
        ("junction_evidence", np.uint8),
        ("reason", np.uint8),
    ],
    align=True,
)

_PS, _PSL, _HP, _PQ, _JQ, _OQ, _JE, _UR = map(code_of, "PS PSL HP PQ JQ OQ JE UR".split())
_REASONS = codes_of(reason.name.lower() for reason in Reason)
_EVIDENCE = codes_of(evidence.name.lower() for evidence in Evidence)
_ANY_OTHER_ALLELE = codes_of([".", "<*>", "<NON_REF>"])
_NO_EVENT = np.append(_ANY_OTHER_ALLELE, code_of("*"))
_DASH = ord("-")
_MOST_COPIES = 255  # of a genotype; any further ones are not looked at
_NAME_BITS = 2**62 - 1


def call_batches(
    vcf: Vcf, columns: Sequence[int], numbers: dict[str, int], lowest_state: int = UNPHASED
) -> Iterator[tuple[VcfBatch, np.ndarray]]:
    """Each batch with the calls of the samples in `columns`, from `lowest_state` up.

    Contigs that `numbers` lacks are added to it. A call is that of the record
    `searchsorted(batch.ordinals, call["record"])` of its batch.
    """
    slots = vcf.slots(columns)
    genotype, names = np.empty(_MOST_COPIES, np.int16), np.empty(MAX_PLOIDY, np.int64)
    for batch in vcf.batches():
        calls = np.zeros(len(batch.positions) * len(columns), CALL)
        count, fault = _parse(batch.text, batch.fields, slots, lowest_state, genotype, names, calls)
        if fault >= 0:
            raise malformed_genotype(vcf.name, batch, fault)
        calls = calls[:count]
        contigs = np.array([numbers.setdefault(name, len(numbers)) for name in batch.contigs])
        loci = locus_at(np.repeat(contigs, np.diff(batch.contig_starts)), batch.positions)
        calls["locus"] = loci[calls["record"]]
        calls["record"] = batch.ordinals[calls["record"]]
        yield batch, calls


@kernel
def _parse(
    text: np.ndarray,
    fields: np.ndarray,
    slot_of_column: np.ndarray,
    lowest_state: int,
    genotype: np.ndarray,
    names: np.ndarray,
    calls: np.ndarray,
) -> tuple[int, int]:
    """Returns the number of calls, and the first record with a malformed genotype or -1."""
    count = 0
    for record in range(len(fields)):
        line = fields[record]
        key = key_slot(text, line[FORMAT], line[SAMPLES] - 1, GENOTYPE_KEY)
        if key < 0:
            continue
        end = line[SAMPLES] - 1
        for sample in slot_of_column:
            start = end + 1
            end = find_byte(text, start, line[LINE_END] - 1, TAB)
            if sample < 0:
                continue
            genotype_start, genotype_end = nth_part(text, start, end, COLON, key)
            ploidy, phased = read_genotype(text, genotype_start, genotype_end, genotype)
            if ploidy == MALFORMED:
                return count, record
            ploidy = min(ploidy, _MOST_COPIES)
            state = _zygosity(text, line, genotype, ploidy)
            if state < min(lowest_state, UNPHASED):
                continue
            call = calls[count]
            call.record, call.sample, call.ploidy, call.state = record, sample, ploidy, state
            _describe(text, line, genotype, call)
            barred = find_byte(text, genotype_start, genotype_end, BAR) < genotype_end
            _read_fields(text, line, start, end, phased, barred, names, call)
            if call.state >= lowest_state:
                count += 1
    return count, -1


@helper
def _zygosity(text: np.ndarray, line: np.ndarray, genotype: np.ndarray, ploidy: int) -> int:
    """The state of a call, before its phase is known."""
    if ploidy == 0:
        return NO_CALL
    lowest = highest = genotype[0]
    for copy in range(1, ploidy):
        lowest, highest = min(lowest, genotype[copy]), max(highest, genotype[copy])
    start, end = allele_text(text, line, int(max(highest, 1)))
    if lowest < 0 or start >= end:
        return NO_CALL
    if highest > 0:
        return HOMOZYGOUS if lowest == highest else UNPHASED
    in_block = which_word(text, line[ALT], line[QUAL] - 1, _ANY_OTHER_ALLELE, -1) >= 0
    return NO_CALL if in_block else REFERENCE


@helper
def _describe(text: np.ndarray, line: np.ndarray, genotype: np.ndarray, call: Row) -> None:
    call.passed = passes_filter(text, line)
    call.substitution, call.structural = True, False
    for haplotype in range(MAX_PLOIDY):
        allele = genotype[haplotype] if haplotype < call.ploidy else 0
        call.alleles[haplotype] = allele
        if allele > 0:
            _classify(text, line, allele, call)


@helper
def _classify(text: np.ndarray, line: np.ndarray, allele: int, call: Row) -> None:
    ref, ref_end = line[REF], line[ALT] - 1
    alt, alt_end = allele_text(text, line, allele)
    growth = (alt_end - alt) - (ref_end - ref)
    if not is_sequence(text, alt, alt_end):
        call.substitution = False
        call.structural |= which_word(text, alt, alt_end, _NO_EVENT, -1) < 0
    elif growth:
        call.substitution = False
        call.structural |= abs(growth) >= STRUCTURAL_SIZE
    else:
        _, suffix = trim(text, ref, ref_end, alt, alt_end)
        call.substitution &= alt_end - alt - suffix == 1


@helper
def _read_fields(
    text: np.ndarray,
    line: np.ndarray,
    start: int,
    end: int,
    phased: bool,
    barred: bool,
    names: np.ndarray,
    call: Row,
) -> None:
    """`phased` and `barred` say whether all, and whether any, of GT's separators are `|`."""
    call.phase_set = NO_PHASE_SET
    call.site_quality = call.junction_quality = NOT_GIVEN
    call.origin_quality = call.junction_evidence = call.reason = 0
    psl = psl_end = hp = hp_end = 0
    key, keys_end = line[FORMAT], line[SAMPLES] - 1
    while key < keys_end and start <= end:
        key_end = find_byte(text, key, keys_end, COLON)
        stop = find_byte(text, start, end, COLON)
        if not _is_missing(text, start, stop):
            code = read_word(text, key, key_end)
            if code == _PSL:
                psl, psl_end = start, stop
            elif code == _HP:
                hp, hp_end = start, stop
            else:
                _read_value(text, start, stop, code, call)
        key, start = key_end + 1, stop + 1
    if call.state != UNPHASED or call.ploidy > MAX_PLOIDY:
        return
    if phased and call.phase_set != NO_PHASE_SET:
        call.state = PHASED
    elif barred and psl:
        call.state = PHASED if _follow_psl(text, psl, psl_end, phased, names, call) else UNPHASED
    elif (hp and _follow_hp(text, hp, hp_end, names, call)) or phased:
        call.state = PHASED


@helper
def _read_value(text: np.ndarray, start: int, end: int, key: int, call: Row) -> None:
    if key == _PS:
        call.phase_set = _phase_set(text, start, end)
    elif key == _UR:
        call.reason = which_word(text, start, end, _REASONS, 0)
    elif key == _JE:
        call.junction_evidence = which_word(text, start, end, _EVIDENCE, 0)
    elif key == _PQ or key == _JQ or key == _OQ:
        number = parse_count(text, start, find_byte(text, start, end, DOT))
        if number < 0:
            return
        quality = min(number, NOT_GIVEN - 1)
        if key == _PQ:
            call.site_quality = quality
        elif key == _JQ:
            call.junction_quality = quality
        else:
            call.origin_quality = quality


@helper
def _follow_psl(
    text: np.ndarray, start: int, end: int, phased: bool, names: np.ndarray, call: Row
) -> bool:
    """PSL names a set for each allele: one set for them all, or one for each haplotype."""
    for copy in range(call.ploidy):
        stop = find_byte(text, start, end, COMMA)
        missing = _is_missing(text, start, stop)
        names[copy] = NO_PHASE_SET if missing else _phase_set(text, start, stop)
        start = stop + 1
    equal_pairs = _count_equal_pairs(names, call.ploidy)
    if 2 * equal_pairs == call.ploidy * (call.ploidy - 1):
        call.phase_set = names[0]
        return phased
    if equal_pairs:
        return False
    _order_alleles(names, call)
    combined = 0
    for copy in range(call.ploidy):
        combined = mix(combined + 1, names[copy])
    call.phase_set = _as_name(combined)
    return True


@helper
def _follow_hp(text: np.ndarray, start: int, end: int, haplotypes: np.ndarray, call: Row) -> bool:
    """HP has a set and a haplotype for each allele, as in `1001-2,1001-1`, or another meaning."""
    phase_set = NO_PHASE_SET
    for copy in range(call.ploidy):
        stop = find_byte(text, start, end, COMMA)
        dash = find_byte(text, start, stop, _DASH)
        own_set = _phase_set(text, start, dash)
        haplotypes[copy] = parse_count(text, dash + 1, stop)
        if not 1 <= haplotypes[copy] <= call.ploidy or (copy > 0 and own_set != phase_set):
            return False
        phase_set, start = own_set, stop + 1
    if _count_equal_pairs(haplotypes, call.ploidy):
        return False
    _order_alleles(haplotypes, call)
    call.phase_set = phase_set
    return True


@helper
def _count_equal_pairs(values: np.ndarray, count: int) -> int:
    pairs = 0
    for second in range(count):
        for first in range(second):
            pairs += values[first] == values[second]
    return pairs


@helper
def _order_alleles(ranks: np.ndarray, call: Row) -> None:
    """Sort the call's alleles, and their `ranks`, by those ranks."""
    alleles = call.alleles
    for second in range(call.ploidy):
        for first in range(second):
            if ranks[first] > ranks[second]:
                ranks[first], ranks[second] = ranks[second], ranks[first]
                alleles[first], alleles[second] = alleles[second], alleles[first]


@helper
def _phase_set(text: np.ndarray, start: int, end: int) -> int:
    number = parse_count(text, start, end)
    return number if 0 <= number <= MAX_POSITION else _as_name(hash_bytes(1, text, start, end))


@helper
def _as_name(hashed: int) -> int:
    return NO_PHASE_SET - 1 - (hashed & _NAME_BITS)


@helper
def _is_missing(text: np.ndarray, start: int, end: int) -> bool:
    return start >= end or (end == start + 1 and text[start] == DOT)
