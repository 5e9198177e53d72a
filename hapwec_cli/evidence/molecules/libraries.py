"""What the reads show of their library: whether it is RNA, and what its barcodes mark.

Each contig is judged alone, so that its result does not depend on what else a job was given.
"""

import numpy as np

from hapwec_cli.evidence.molecules.agreement import agreement
from hapwec_cli.evidence.molecules.links import MAX_BARCODE_GAP, NO_LINK, link_observations
from hapwec_cli.formats.barcodes import SHAPED_LIKE_UMI
from hapwec_cli.model.loci import contig_of, locus_at, position_of
from hapwec_cli.model.observations import NO_BARCODE, SPLICED

# Aligners of DNA splice nothing, and even total RNA has a few spliced reads in a hundred.
LEAST_SPLICED_SHARE = 0.01
_WITHIN_A_READ = 200  # nearer than this, reads of one barcode may be copies of one fragment
# Until distant reads show otherwise, one pair of reads in this many shares a barcode by chance.
# That is about as many molecules as lie over a site in a library of linked reads.
_PRIOR_PAIRS = 500
_ODDS_IF_SHORT = 0.01  # no kit marks long molecules with so few bases, but the reads may show it


def is_rna(seen: np.ndarray, loci: np.ndarray) -> np.ndarray:
    """For each observation, whether its read group has spliced reads on its contig."""
    spliced = seen["flags"] & SPLICED != 0
    if not spliced.any():
        return spliced
    libraries = locus_at(contig_of(loci[seen["site"]]), seen["library"])
    numbers = np.unique(libraries, return_inverse=True)[1]
    shares = np.bincount(numbers, spliced) / np.bincount(numbers)
    return spliced | (shares >= LEAST_SPLICED_SHARE)[numbers]


def without_umis(seen: np.ndarray, loci: np.ndarray) -> np.ndarray:
    """The observations, with only those barcodes left that mark long molecules.

    The same tag may hold a UMI or a cell's barcode, which unrelated reads share. Reads of long
    molecules share theirs with near reads more often than with far ones, and agree with them.
    """
    barcoded = seen["barcode"] != NO_BARCODE
    if not barcoded.any():
        return seen
    seen_loci = loci[seen["site"]]
    contigs = np.unique(contig_of(seen_loci), return_inverse=True)[1]
    seen_loci = locus_at(contigs, position_of(seen_loci))
    contig_count = int(contigs[-1]) + 1
    starts_template = link_observations(seen, loci, barcodes=False) == NO_LINK
    templates = np.flatnonzero(barcoded & starts_template)
    log_odds = _clustering(seen_loci[templates], seen["barcode"][templates], contig_count)
    short_share = np.bincount(contigs, seen["barcode"] & SHAPED_LIKE_UMI) / np.maximum(
        np.bincount(contigs, barcoded), 1
    )
    log_odds += short_share * np.log(_ODDS_IF_SHORT)

    earlier = link_observations(seen, loci)[templates]
    later, earlier = templates[earlier != NO_LINK], earlier[earlier != NO_LINK]
    apart = seen["end"][earlier] <= seen["start"][later]
    apart &= seen_loci[later] - seen_loci[earlier] >= _WITHIN_A_READ
    later, earlier = later[apart], earlier[apart]
    log_odds += np.bincount(contigs[later], agreement(seen, earlier, later), contig_count)

    seen = seen.copy()
    seen["barcode"][log_odds[contigs] < 0] = NO_BARCODE
    return seen


def _clustering(loci: np.ndarray, barcodes: np.ndarray, contig_count: int) -> np.ndarray:
    """For each contig, the log odds of long molecules by where the reads of a barcode lie.

    They rise with the share of reads that a barcode joins to a near one, and with the number of
    such pairs over what chance would give. Where there is nothing to count, they are even.
    """
    labels, label_numbers = np.unique(locus_at(contig_of(loci), barcodes), return_inverse=True)
    by_barcode = np.unique(locus_at(label_numbers, position_of(loci)))
    owners = contig_of(labels)[contig_of(by_barcode)]
    by_contig = np.sort(locus_at(owners, position_of(by_barcode)))

    def total(counts: np.ndarray) -> np.ndarray:
        return np.bincount(owners, counts, contig_count)  # both orders keep contigs together

    near_shared, far_shared = _earlier_reads(by_barcode)
    near, far = _earlier_reads(by_contig)
    chance_of_sharing = (total(far_shared) + 1) / (total(far) + _PRIOR_PAIRS)
    excess = (total(near_shared) + 1) / (chance_of_sharing * total(near) + 1)
    has_neighbour = np.diff(by_contig, prepend=-MAX_BARCODE_GAP - 1) <= MAX_BARCODE_GAP
    joined_share = (total(near_shared > 0) + 1) / (total(has_neighbour) + 1)
    return np.log(joined_share * excess**2)


def _earlier_reads(loci: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of some sorted loci, how many before it on its contig are near, and how many far."""
    first = np.searchsorted(loci, locus_at(contig_of(loci), 0))
    first_near = np.searchsorted(loci, loci - MAX_BARCODE_GAP)
    past_near = np.searchsorted(loci, loci - _WITHIN_A_READ, "right")
    return past_near - first_near, first_near - first
