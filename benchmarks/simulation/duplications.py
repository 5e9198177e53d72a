"""A copy of one segment that the reference lacks, and the false calls that its reads cause."""

from typing import NamedTuple

import numpy as np

from benchmarks.simulation import genome
from benchmarks.simulation.genome import Variant

LENGTH = 15_000
FLANK = 20_000
LAYOUTS = ("dispersed", "shared flanks", "tandem")
LEAST_DIVERGENCE, MOST_DIVERGENCE = 0.001, 0.05


class Duplication(NamedTuple):
    layout: str
    divergence: float
    alleles: tuple[int, int]  # whether each haplotype has the copy


PLAIN = Duplication("dispersed", 0.003, (1, 1))


def draw_hard(number: int, random: np.random.Generator) -> Duplication:
    """The layouts take turns. Half of the copies are on one haplotype only."""
    divergence = LEAST_DIVERGENCE * (MOST_DIVERGENCE / LEAST_DIVERGENCE) ** random.random()
    return Duplication(LAYOUTS[number % len(LAYOUTS)], divergence, (1, int(random.integers(2))))


def duplicated_donor(
    sequence: str, variants: list[Variant], duplication: Duplication, random: np.random.Generator
) -> tuple[dict[str, str], list[Variant]]:
    """What reads are drawn from, each at one haplotype's depth; and the false calls."""
    start = int(random.integers(0, len(sequence) - LENGTH))
    end = start + LENGTH
    taken = {variant.position + step for variant in variants for step in range(len(variant.ref))}
    bases, calls = list(sequence[start:end]), []
    for offset in np.flatnonzero(random.random(LENGTH) < duplication.divergence).tolist():
        if start + offset not in taken:
            bases[offset] = genome.other_base(bases[offset], random)
            calls.append(
                Variant(start + offset, sequence[start + offset], bases[offset], (0, 0), True)
            )
    copy = "".join(bases)
    if duplication.layout == "tandem":
        while end in taken:
            end += 1
        insertion = Variant(end, "", copy, duplication.alleles, False)
        variants, elsewhere = sorted([*variants, insertion]), {}
    else:
        if duplication.layout == "shared flanks":
            copy = sequence[max(start - FLANK, 0) : start] + copy + sequence[end : end + FLANK]
        left, right = (genome.random_sequence(FLANK, random) for _ in range(2))
        elsewhere = {f"p{side}": left + copy + right for side in range(sum(duplication.alleles))}
    haplotypes = {f"h{side}": genome.haplotype(sequence, variants, side) for side in (0, 1)}
    return haplotypes | elsewhere, calls
