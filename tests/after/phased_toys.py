"""Phased VCFs for the commands that follow phasing."""

from pathlib import Path

from toy import COLUMNS

PS_LINE = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'


def phase(toy, phase_sets=(1001,) * 4):
    """Give a toy's calls their true phase. Reads of side 0 are then of haplotype 1."""
    toy.header.append(PS_LINE)
    for record, phase_set in zip(toy.records, phase_sets, strict=True):
        record.keys, record.call = "GT:PS", f"{record.truth}:{phase_set}"
    return toy


def write_calls(name, rows, lengths=None, samples="S", keys="GT:PS"):
    """Each row is contig, POS, REF, ALT, the samples' columns, and perhaps INFO and FILTER."""
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        PS_LINE,
    ]
    lines += [f"##contig=<ID={contig},length={size}>" for contig, size in (lengths or {}).items()]
    lines += [f"{COLUMNS}\t{samples}"]
    for contig, at, ref, alt, call, info, status, *_ in ((*row, ".", ".") for row in rows):
        lines.append(f"{contig}\t{at}\t.\t{ref}\t{alt}\t.\t{status}\t{info}\t{keys}\t{call}")
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def read_table(name):
    return [line.split("\t") for line in Path(name).read_text().splitlines()]
