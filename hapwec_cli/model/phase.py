"""The FORMAT fields that carry phase, and the reasons for a call to have none."""

from enum import IntEnum

import numpy as np

from hapwec_cli.model.matrix import MAX_PLOIDY


class Reason(IntEnum):
    """Why a heterozygous call is unphased. Files hold the lower-case name."""

    PHASED = 0
    NO_READS = 1
    NO_LINK = 2
    WEAK_LINK = 3
    LOOKS_HOMOZYGOUS = 4
    CONFLICTING_READS = 5
    THIRD_COPY = 6
    OVERLAP = 7
    FILTERED = 8
    UNSUPPORTED_ALLELE = 9
    NOT_DIPLOID = 10  # no longer given, but found in the files of earlier releases
    WRONG_DOSAGE = 11
    HIGH_PLOIDY = 12


class Evidence(IntEnum):
    """What a junction rests on. Files hold the lower-case name."""

    UNSTATED = 0
    READS = 1
    RELATIVES = 2
    SCAFFOLD = 3
    PANEL = 4


NOT_HETEROZYGOUS = len(Reason)  # in place of a reason, for a call that needs none
NO_JUNCTION = 255  # the first site of a block is linked to nothing before it

# What phasing says of one call.
PHASE = np.dtype(
    [
        ("phase_set", np.int32),
        ("alleles", np.uint8, MAX_PLOIDY),  # of the site, on each haplotype; rising if unphased
        ("site_quality", np.uint8),
        ("junction_quality", np.uint8),
        ("reason", np.uint8),
        ("origin_quality", np.uint8),  # 0 if the order is not known to be paternal, maternal
        ("junction_evidence", np.uint8),
    ],
    align=True,
)

DECLARATIONS = {
    "GT": 'Type=String,Description="Genotype"',
    "PS": 'Type=Integer,Description="Phase set: the position of the first site of the block"',
    "PQ": 'Type=Integer,Description="Phred chance that this site is ordered wrongly against the'
    ' sites near it in its block; JQ covers switches further off"',
    "JQ": 'Type=Integer,Description="Phred chance of a switch error between this site and the'
    ' one before it in its block"',
    "UR": 'Type=String,Description="Why this heterozygous call is unphased"',
}
# Only a run with a pedigree, a scaffold or a panel has these.
DECLARATIONS_BEYOND_READS = {
    "OQ": 'Type=Integer,Description="Phred chance that this phased call is not paternal|maternal;'
    ' without it, the sides are arbitrary"',
    "JE": 'Type=String,Description="What the phase between this site and the one before it in its'
    ' block rests on: reads, relatives, scaffold or panel"',
}
