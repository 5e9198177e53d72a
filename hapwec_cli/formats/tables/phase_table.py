"""The TSV output: one row for each heterozygous call."""

from collections.abc import Sequence

import numpy as np

from hapwec_cli.formats.files.binary import NEWLINE, TAB, as_array, put_bytes
from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.formats.vcf.lines import (
    CHROM,
    DOT,
    ID,
    QUAL,
    VcfBatch,
    allele_text,
)
from hapwec_cli.formats.vcf.rewrite import put_value
from hapwec_cli.model.phase import NOT_HETEROZYGOUS
from hapwec_cli.runtime.kernels import kernel

TABLE_HEADER = (
    b"sample\tchromosome\tposition\thaplotype1\thaplotype2"
    b"\tphase_set\tphase_quality\tjunction_quality\tunphased_reason\n"
)
_OUR_FIELDS, _OUR_BYTES = 4, 56


def table_rows(
    batch: VcfBatch, samples: Sequence[str], sites: np.ndarray, phases: np.ndarray
) -> np.ndarray:
    names = [to_bytes(name) for name in samples]
    name_starts = np.cumsum([0, *map(len, names)])
    lines = batch.fields[np.searchsorted(batch.ordinals, sites["record"])]
    room = (
        lines[:, QUAL] - lines[:, CHROM] + np.diff(name_starts)[sites["sample"]] + _OUR_BYTES
    ).sum()
    out = np.empty(int(room), np.uint8)
    return out[
        : _write(batch.text, lines, as_array(b"".join(names)), name_starts, sites, phases, out)
    ]


@kernel
def _write(
    text: np.ndarray,
    lines: np.ndarray,
    names: np.ndarray,
    name_starts: np.ndarray,
    sites: np.ndarray,
    phases: np.ndarray,
    out: np.ndarray,
) -> int:
    at = 0
    for row in range(len(sites)):
        line, site, phase = lines[row], sites[row], phases[row]
        if phase.reason == NOT_HETEROZYGOUS:
            continue
        at = put_bytes(out, at, names, name_starts[site.sample], name_starts[site.sample + 1])
        out[at] = TAB
        at = put_bytes(out, at + 1, text, line[CHROM], line[ID] - 1)
        for side in range(2):
            allele = site.higher if side != phase.swapped else site.lower
            start, end = allele_text(text, line, allele)
            out[at], out[at + 1] = TAB, DOT
            at = put_bytes(out, at + 1, text, start, end) + (start == end)
        for key in range(_OUR_FIELDS):
            out[at] = TAB
            at = put_value(out, at + 1, phase, key)
        out[at], at = NEWLINE, at + 1
    return at
