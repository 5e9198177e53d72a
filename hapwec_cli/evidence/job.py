"""Opening a job's reads, calls and reference, and checking that they belong together."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from hapwec_cli.errors import HapwecError, require_range
from hapwec_cli.evidence.calls.site_store import SiteStore
from hapwec_cli.evidence.collecting import Collector
from hapwec_cli.evidence.contigs import plan_contigs, same_contigs
from hapwec_cli.evidence.fragments import check_fragments
from hapwec_cli.evidence.pedigree.relations import check_names, relatives_of
from hapwec_cli.evidence.reads.samples import match_samples
from hapwec_cli.formats.bam.alignments import Alignments, open_reads
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.tables.fragments import HI_C, Fragments
from hapwec_cli.formats.tables.pedigree import Pedigree, read_pedigree
from hapwec_cli.formats.vcf.call_sets import MAX_FILES, columns_in
from hapwec_cli.formats.vcf.reader import Vcf, open_vcf
from hapwec_cli.runtime.workers import Workers


@dataclass(frozen=True)
class Selection:
    """Which calls, reads and further evidence a job uses."""

    samples: Sequence[str] = ()
    regions: Sequence[FilePath] = ()
    min_mapq: int = 20
    hic: bool = False
    include_filtered: bool = False
    ignore_read_groups: bool = False
    ignore_barcodes: bool = False
    ped: FilePath | None = None
    panels: Sequence[FilePath] = ()
    maps: Sequence[FilePath] = ()
    scaffold: FilePath | None = None
    also: Sequence[FilePath] = ()  # further VCFs of the same samples

    def __post_init__(self) -> None:
        require_range("min_mapq", self.min_mapq, 0, 255)
        require_range("the number of further VCFs", len(self.also), 0, MAX_FILES - 1)
        if self.maps and not (self.ped or self.panels):
            raise HapwecError("a genetic map serves only --ped or --panel; add one, or drop --map")

    @property
    def beyond_reads(self) -> bool:
        return bool(self.ped or self.panels or self.scaffold)

    @property
    def files(self) -> list[FilePath | None]:
        return [*self.regions, self.ped, *self.panels, *self.maps, self.scaffold, *self.also]


@dataclass(frozen=True)
class Inputs:
    vcf: Vcf
    columns: list[int]  # of the samples to phase: those that have reads, and then their relatives
    store: SiteStore
    collector: Collector
    pedigree: Pedigree | None

    @property
    def samples(self) -> list[str]:
        return [self.vcf.samples[column] for column in self.columns]


def open_inputs(
    reads: Sequence[FilePath],
    variants: FilePath,
    reference: FilePath | None,
    selection: Selection,
    workers: Workers,
    cleanup: ExitStack,
) -> Inputs:
    _refuse_repeats(reads, [variants, reference, *selection.files])
    genome = Reference(reference, cleanup) if reference else None
    sources = [open_reads(path, genome, cleanup) for path in reads]
    files = [source for source in sources if isinstance(source, Alignments)]
    fragment_files = [source for source in sources if isinstance(source, Fragments)]
    contigs = {contig for file in files for contig in file.header.contig_lengths}
    # Fragments count the VCF's records from its start, so none may be skipped.
    vcf = cleanup.enter_context(open_vcf(variants, selection.regions, not fragment_files, contigs))
    match = match_samples(vcf, sources, selection.samples, selection.ignore_read_groups)
    columns, pedigree = match.columns, None
    if selection.ped:
        pedigree = read_pedigree(selection.ped, set(vcf.samples))
        names = [vcf.samples[column] for column in columns]
        check_names(pedigree, names, vcf.samples)
        relatives = [] if selection.samples else relatives_of(pedigree, names, vcf.samples)
        columns = columns + list(map(vcf.samples.index, relatives))
    store = SiteStore(vcf, columns, selection.include_filtered, cleanup)
    for path in selection.also:
        other = cleanup.enter_context(open_vcf(path, vcf.regions or ()))
        store.add_file(other, columns_in(other, vcf, columns))
        for file in files:
            same_contigs(
                other, store.files[-1].last_position, file.header.contig_lengths, file.name
            )
    plan = plan_contigs(vcf, store.last_position, files, genome)
    check_fragments(fragment_files, vcf, match.columns)
    hi_c = selection.hic or any((f.calls["kind"] == HI_C).any() for f in fragment_files)
    collector = Collector(
        sources,
        match.ownerships,
        plan,
        genome,
        selection.min_mapq,
        hi_c,
        workers,
        ignore_barcodes=selection.ignore_barcodes,
    )
    return Inputs(vcf, columns, store, collector, pedigree)


def _refuse_repeats(reads: Sequence[FilePath], others: Sequence[FilePath | None]) -> None:
    if not reads:
        raise HapwecError("no reads were given; name a BAM, CRAM, SAM or fragment file")
    refuse_sharing_standard_input(*reads, *others)
    seen = set()
    for path in reads:
        if os.path.realpath(path) in seen:
            raise HapwecError(
                f"{path}: given twice, which would count each read twice; give it once"
            )
        seen.add(os.path.realpath(path))
