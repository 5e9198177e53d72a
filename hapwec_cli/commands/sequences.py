"""`sequences`: the haplotypes of each block or region, spelled out."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from xopen import xopen

from hapwec_cli.consensus.extents import Planner
from hapwec_cli.consensus.records import SequenceCounts, write_records
from hapwec_cli.consensus.spelling import Speller
from hapwec_cli.errors import HapwecError
from hapwec_cli.evidence.contigs import same_contigs
from hapwec_cli.formats.fasta import Reference
from hapwec_cli.formats.files.opening import refuse_sharing_standard_input, several
from hapwec_cli.formats.files.output import FilePath, open_drafts
from hapwec_cli.formats.regions import MAX_POSITION, RegionSet
from hapwec_cli.formats.vcf.call_sets import (
    choose_sample,
    count_events_once,
    open_call_files,
    read_samples,
)
from hapwec_cli.formats.vcf.phased_calls import HOMOZYGOUS
from hapwec_cli.model.loci import position_of


def sequences(
    phased: FilePath,
    reference: FilePath,
    output: FilePath | None = None,
    *,
    also: FilePath | Sequence[FilePath] = (),
    sample: str | None = None,
    regions: FilePath | Sequence[FilePath] = (),
    whole: bool = False,
    include_filtered: bool = False,
) -> SequenceCounts:
    """Write a FASTA record for each haplotype of each block, to `output` or standard output.

    With `whole`, each region that lies in one block is spelled from end to end.
    Bad input raises `HapwecError`, and leaves no output.
    """
    paths, regions = [phased, *several(also)], several(regions)
    refuse_sharing_standard_input(*paths, reference)
    with ExitStack() as cleanup:
        (draft,) = open_drafts([output or "-"], [*paths, reference, *regions], cleanup)
        genome = Reference(reference, cleanup)
        files = open_call_files(paths, regions, cleanup, genome.contig_lengths)
        wanted = files[0].regions
        if whole:  # a deletion that starts before a region may reach into it
            files = [
                replace(f, regions=f.regions and RegionSet.whole(f.regions.edges)) for f in files
            ]
        elif wanted and any(len(edges) > 2 for edges in wanted.edges.values()):
            raise HapwecError(
                "calls between two regions would be lost; give one for each contig, or add --whole"
            )
        (calls,) = read_samples(files, [choose_sample(files[0], sample)], HOMOZYGOUS, True)
        usable = (calls.table["passed"] | include_filtered) & (
            position_of(calls.table["locus"]) > 0
        )
        calls = count_events_once(calls.take(np.flatnonzero(usable)))

        contigs = dict(zip(calls.contigs, calls.last_positions.tolist(), strict=True))
        if whole and wanted:
            contigs |= {name: 0 for name in wanted.edges if name not in contigs}
        named = f"the reference {genome.name}"
        in_genome = same_contigs(files[0], contigs, genome.contig_lengths, named)
        if whole:
            lengths = {
                c: genome.contig_lengths.get(in_genome.get(c, c), MAX_POSITION) for c in contigs
            }
            extents = Planner(calls).regions(wanted or RegionSet.whole(contigs), lengths)
        else:
            extents = Planner(calls).blocks()
        with xopen(draft, "wb", threads=0) as file:
            return write_records(file, extents, Speller(calls), genome, in_genome)
