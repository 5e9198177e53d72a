"""The TSV output: one row for each heterozygous call."""

from collections.abc import Sequence

import numpy as np

from hapwec_cli.formats.vcf.header import to_bytes
from hapwec_cli.formats.vcf.lines import CHROM, QUAL, VcfBatch
from hapwec_cli.model.phase import NO_JUNCTION, NOT_HETEROZYGOUS, Evidence, Reason

_DIPLOID_COLUMNS = (
    b"sample\tchromosome\tposition\thaplotype1\thaplotype2"
    b"\tphase_set\tphase_quality\tjunction_quality\tunphased_reason"
)
_UNPHASED = [b".\t.\t.\t" + reason.name.lower().encode() for reason in Reason]


def table_header(ploidy: int, beyond_reads: bool) -> bytes:
    """Columns that only some runs have come last, so that the other columns keep their numbers."""
    further = [b"haplotype%d" % number for number in range(3, ploidy + 1)]
    further += [b"origin_quality", b"junction_evidence"] * beyond_reads
    return b"\t".join([_DIPLOID_COLUMNS, *further]) + b"\n"


def table_rows(
    batch: VcfBatch,
    samples: Sequence[str],
    ploidy: int,
    sites: np.ndarray,
    phases: np.ndarray,
    beyond_reads: bool = False,
) -> bytes:
    """`ploidy` is the highest of the whole table."""
    heterozygous = phases["reason"] != NOT_HETEROZYGOUS
    sites, phases = sites[heterozygous], phases[heterozygous]
    text, names = batch.text.tobytes(), [to_bytes(name) for name in samples]
    fields = batch.fields[np.searchsorted(batch.ordinals, sites["record"])]
    genotypes = np.take_along_axis(sites["numbers"], phases["alleles"][:, :ploidy], 1)
    rows = []
    for (start, end), sample, own_ploidy, genotype, phase, support in zip(
        fields[:, [CHROM, QUAL]].tolist(),
        sites["sample"].tolist(),
        sites["ploidy"].tolist(),
        genotypes.tolist(),
        phases[["phase_set", "site_quality", "junction_quality", "reason"]].tolist(),
        phases[["origin_quality", "junction_evidence"]].tolist(),
        strict=True,
    ):
        contig, position, _, ref, alts = text[start : end - 1].split(b"\t")
        alleles = dict(enumerate([ref, *alts.split(b",")]))
        first, second, *further = (alleles.get(n) or b"." for n in genotype[:own_ploidy])
        further += [b"."] * (ploidy - own_ploidy)
        further += _support_cells(*support) if beyond_reads else []
        cells = [names[sample], contig, position, first, second, _phase_cells(*phase), *further]
        rows.append(b"\t".join(cells) + b"\n")
    return b"".join(rows)


def _support_cells(origin_quality: int, evidence: int) -> list[bytes]:
    word = "." if evidence == Evidence.UNSTATED else Evidence(evidence).name.lower()
    return [b"%d" % origin_quality if origin_quality else b".", word.encode()]


def _phase_cells(phase_set: int, site_quality: int, junction_quality: int, reason: int) -> bytes:
    if reason != Reason.PHASED:
        return _UNPHASED[reason]
    junction = b"." if junction_quality == NO_JUNCTION else b"%d" % junction_quality
    return b"%d\t%d\t%b\t." % (phase_set, site_quality, junction)
