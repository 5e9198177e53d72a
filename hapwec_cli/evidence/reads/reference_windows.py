"""The reference around some sites, checked against their REF alleles."""

import numpy as np

from hapwec_cli.evidence.calls.sites import Sites
from hapwec_cli.evidence.contigs import ContigPlan
from hapwec_cli.evidence.reads.calling import ReferenceWindows
from hapwec_cli.evidence.reads.snippets import MARGIN, MAX_WINDOW
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.model.alleles import BASE_CODE, contradicts, wrong_reference
from hapwec_cli.model.loci import contig_of, position_of

_SEPARATE_FETCH = 8_000  # bases between two sites that take longer to read than to seek over


def fetch_windows(
    reference: Reference | None, plan: ContigPlan, sites: Sites, chosen: np.ndarray
) -> ReferenceWindows:
    starts = np.full(len(chosen), -1)
    if not reference or not len(chosen):
        return ReferenceWindows(np.empty(0, np.uint8), starts)
    loci, slot = np.unique(sites.loci[chosen], return_inverse=True)
    firsts = np.flatnonzero(np.append(True, np.diff(loci) > _SEPARATE_FETCH))
    counts = np.diff(np.append(firsts, len(loci)))
    parts, shifts, size = [], [], 0
    for first, last in zip(loci[firsts].tolist(), loci[firsts + counts - 1].tolist(), strict=True):
        contig, start = plan.in_reference[contig_of(first)], position_of(first) - MARGIN
        shifts.append(size - first if contig else -last - 1)
        if contig:
            parts.append(reference.fetch(contig, start, start + last - first + MAX_WINDOW))
            size += len(parts[-1])
    starts = np.maximum(loci + np.repeat(shifts, counts), -1)[slot]
    windows = ReferenceWindows(np.frombuffer(bytearray().join(parts), np.uint8), starts)
    _check_alleles(windows, reference.name, plan, sites, chosen)
    return windows


def _check_alleles(
    windows: ReferenceWindows, name: str, plan: ContigPlan, sites: Sites, chosen: np.ndarray
) -> None:
    table = sites.table.take(chosen)
    lengths = np.where(
        (windows.starts >= 0) & (table["position"] >= 0), table["ref_length"], 0
    ).astype(int)
    owner = np.repeat(np.arange(len(chosen)), lengths)
    steps = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
    claimed = sites.pool[table["bases"][owner] + steps]
    actual = BASE_CODE[windows.bases[windows.starts[owner] + MARGIN + steps]]
    wrong = contradicts(claimed, actual)
    if wrong.any():
        site = table[owner[wrong.argmax()]]
        raise wrong_reference(name, plan.names[site["contig"]], site["position"] + 1)
