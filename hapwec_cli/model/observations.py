"""What one alignment shows at one site."""

import numpy as np

# Set in `flags`.
CLIPPED_LEFT, CLIPPED_RIGHT, SPLICED, LONG_READ, BARCODED, SECOND_READ, HI_C_MATES = (
    1 << bit for bit in range(7)
)

OBSERVATION = np.dtype(
    [
        ("molecule", np.int64),  # a hash that mates, split parts and linked reads share
        ("site", np.int32),
        ("start", np.int32),  # of the alignment
        ("end", np.int32),
        ("snippet", np.uint32),  # where its bases start in the pool of snippets
        ("length", np.uint16),  # of the snippet; 0 if the allele came ready called
        ("insertion_quality", np.uint8),  # the alignment's own gap rates, as phred
        ("deletion_quality", np.uint8),
        ("mapping_quality", np.uint8),
        ("flags", np.uint8),
        ("score", np.int8),  # phred odds of the higher allele against the lower
        ("context", np.uint8),
    ]
)
ERROR_OF_QUALITY = 10.0 ** (np.arange(256) / -10)
