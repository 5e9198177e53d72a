"""The markers that lie in each region of a BED file."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.contig_names import match_contigs
from hapwec_cli.formats.files.opening import display_name
from hapwec_cli.formats.files.output import FilePath
from hapwec_cli.formats.regions import Region, read_bed

log = logging.getLogger(__name__)


def members_of_regions(
    bed: FilePath, loci: Sequence[tuple[str, float]]
) -> list[tuple[Region, np.ndarray]]:
    """The regions that hold any of `loci` (contig and position from 1, each contig sorted)."""
    regions = list({region[:3]: region for region in read_bed(bed)}.values())
    by_contig = defaultdict(list)
    for number, (contig, _) in enumerate(loci):
        by_contig[contig].append(number)
    numbers = {contig: np.array(found) for contig, found in by_contig.items()}
    positions = {c: np.array([loci[n][1] for n in found]) for c, found in by_contig.items()}
    spelling = match_contigs({region.contig for region in regions}, by_contig)
    filled = []
    for region in sorted(regions):
        if contig := spelling.get(region.contig, ""):
            start, stop = np.searchsorted(positions[contig], (region.start, region.end), "right")
            if start < stop:
                filled.append((region, numbers[contig][start:stop]))
    if not filled:
        raise HapwecError(
            f"{display_name(bed)}: no region holds a marker; are both on the same reference?"
        )
    log.info(f"{display_name(bed)}: {len(filled):,} of {len(regions):,} regions hold markers")
    return filled
