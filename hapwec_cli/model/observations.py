"""What one alignment shows at one site."""

import math

import numpy as np

from hapwec_cli.model.matrix import MAX_QUALITY
from hapwec_cli.runtime.kernels import helper

NO_BARCODE = 0
SHORT_FRAGMENT = 1_000  # the longest insert of an ordinary library of paired reads

# Set in `flags`.
CLIPPED_LEFT, CLIPPED_RIGHT, SPLICED, LONG_READ, SECOND_READ = (1 << bit for bit in range(5))
HI_C_MATES = 1 << 5  # the read's mate, or its other parts, are contacts
HAS_MIDPOINT = 1 << 6  # `molecule` is packed like a locus: a hash, and the middle between the mates
NO_QUALITIES = 1 << 7  # all are 0, which PacBio's tools write for none
# Bisulfite or enzymes may have changed bases so, as seen on the reference's forward strand.
C_TO_T, G_TO_A = 1 << 8, 1 << 9
FAR_PART = 1 << 10  # the read is split, or its mate lies further off than a short fragment allows

OBSERVATION = np.dtype(
    [
        ("molecule", np.int64),  # a hash that mates, and the parts of a split read, share
        ("barcode", np.uint32),  # a hash, or NO_BARCODE
        ("site", np.int32),
        ("start", np.int32),  # of the alignment
        ("end", np.int32),
        ("snippet", np.uint32),  # where its bases start in the pool of snippets
        ("length", np.uint16),  # of the snippet; 0 if the allele came ready called
        ("flags", np.uint16),
        ("library", np.uint16),  # a hash of the file and the read group
        ("insertion_quality", np.uint8),  # the alignment's own gap rates, as phred
        ("deletion_quality", np.uint8),
        ("mapping_quality", np.uint8),
        ("allele", np.uint8),  # the likeliest of the site's alleles
        ("quality", np.uint8),  # its phred odds against the next
        ("context", np.uint8),
    ],
    align=True,
)
ERROR_OF_QUALITY = 10.0 ** (np.arange(256) / -10)
IMPOSSIBLE = 1e-300  # the least likelihood, so that any two have a ratio


@helper
def likeliest(likelihoods: np.ndarray) -> tuple[int, int]:
    """The allele, and its phred odds against the next."""
    best, runner_up = 0, IMPOSSIBLE
    for allele in range(1, len(likelihoods)):
        runner_up = max(runner_up, min(likelihoods[allele], likelihoods[best]))
        if likelihoods[allele] > likelihoods[best]:
            best = allele
    phred = 10 * math.log10(max(likelihoods[best] / runner_up, 1.0))
    return best, int(min(phred, MAX_QUALITY) + 0.5)
