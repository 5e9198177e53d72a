"""How likely each phase is if both haplotypes copy mosaics of a panel's (Li and Stephens 2003).

A *unit* is a set of heterozygous sites whose phase is already sure. A *beam* holds the likeliest
orientations of the latest units, each with the forward message of either haplotype. A second beam
runs from the right, and where the two meet they give the odds of a unit against those before it.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.runtime.kernels import Row, helper, kernel, summing_helper

# Heterozygous sites that a hypothesis remembers. Two that agree on all of these are merged.
MEMORY = 24
_WIDTH = 8  # hypotheses that are kept when a unit starts; it then doubles them
_NEGLIGIBLE = 1e-7  # against the best hypothesis
_REMEMBERED = (1 << MEMORY) - 1
HOMOZYGOUS, NEW_UNIT = -1, 0

# One site of the sample, in the order in which a beam passes them.
STEP = np.dtype(
    [
        ("row", np.int32),  # in the table of carriers
        ("jump", np.float32),  # the chance to copy another haplotype since the last site
        ("mismatch", np.float32, 2),  # each allele's chance if the copied haplotype lacks it
        ("lag", np.int8),  # heterozygous sites since its unit's last; or NEW_UNIT, or HOMOZYGOUS
        ("allele", np.uint8),  # of the first haplotype, if its unit is not turned
    ],
    align=True,
)


class Beam(NamedTuple):
    """Each array is indexed by hypothesis. Bit k of `turns` says whether the unit of the
    heterozygous site k back is turned."""

    messages: np.ndarray  # and by side and panel haplotype
    totals: np.ndarray  # and by side: the sum of a message
    weights: np.ndarray
    turns: np.ndarray


def _empty_beam(size: int, haplotypes: int) -> Beam:
    messages = np.empty((size, 2, haplotypes), np.float32)
    return Beam(messages, np.empty((size, 2), np.float32), np.empty(size), np.empty(size, np.int64))


def reversal_chances(steps: np.ndarray, carriers: np.ndarray) -> np.ndarray:
    """At [h, k], the chance that the unit that starts at heterozygous site h is turned against
    that of site h - 1 - k. Rows of sites that start no unit are NaN.

    `carriers` is 1 where a panel haplotype has allele 1, with the shape (rows, haplotypes).
    """
    lags = steps["lag"][steps["lag"] != HOMOZYGOUS].astype(np.int64)
    units, haplotypes = int((lags == NEW_UNIT).sum()), carriers.shape[1]
    beam = _empty_beam(2 * _WIDTH, haplotypes)
    saved = _empty_beam(2 * _WIDTH * units, haplotypes)
    saved_starts = np.zeros(units + 1, np.int64)
    _pass_leftward(_mirrored(steps, lags), carriers, lags[::-1].copy(), beam, saved, saved_starts)
    chances = np.full((len(lags), MEMORY), np.nan)
    _pass_rightward(steps, carriers, lags, beam, saved, saved_starts, chances)
    return chances


def most_copied(steps: np.ndarray, carriers: np.ndarray, count: int) -> np.ndarray:
    """The `count` panel haplotypes that a beam of one hypothesis copies most."""
    usage = np.zeros(carriers.shape[1], np.float32)
    _pass_greedily(steps, carriers, _empty_beam(2, carriers.shape[1]), usage)
    return np.sort(np.argsort(-usage, kind="stable")[:count])


@kernel
def _pass_greedily(steps: np.ndarray, carriers: np.ndarray, beam: Beam, usage: np.ndarray) -> None:
    size, site = _start(beam), 0
    for step in steps:
        size = _advance(beam, size, step, carriers[step.row], site)
        if step.lag == HOMOZYGOUS:
            continue
        site += 1
        best = 0 if beam.weights[0] == 1 else 1
        for side in range(2):
            message, scale = beam.messages[best, side], 1 / beam.totals[best, side]
            for haplotype in range(len(usage)):
                usage[haplotype] += message[haplotype] * np.float32(scale)


def _mirrored(steps: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The same sites from right to left. The model is the same in both directions."""
    mirrored = steps[::-1].copy()
    mirrored["jump"] = np.roll(mirrored["jump"], 1)
    continuing = np.flatnonzero(lags)
    leads = np.zeros_like(lags)
    leads[continuing - lags[continuing]] = lags[continuing]
    mirrored["lag"][mirrored["lag"] != HOMOZYGOUS] = leads[::-1]
    return mirrored


@kernel
def _pass_leftward(
    steps: np.ndarray,
    carriers: np.ndarray,
    rightward_lags: np.ndarray,
    beam: Beam,
    saved: Beam,
    saved_starts: np.ndarray,
) -> None:
    """Save the beam just after each site that starts a unit from the left."""
    size = _start(beam)
    site = unit = 0
    for step in steps:
        size = _advance(beam, size, step, carriers[step.row], site)
        if step.lag == HOMOZYGOUS:
            continue
        if rightward_lags[site] == NEW_UNIT:
            for hypothesis in range(size):
                _copy(beam, hypothesis, saved, saved_starts[unit] + hypothesis)
            saved_starts[unit + 1] = saved_starts[unit] + size
            unit += 1
        site += 1


@kernel
def _pass_rightward(
    steps: np.ndarray,
    carriers: np.ndarray,
    lags: np.ndarray,
    beam: Beam,
    saved: Beam,
    saved_starts: np.ndarray,
    chances: np.ndarray,
) -> None:
    size = _start(beam)
    site, unit = 0, len(saved_starts) - 1
    for step in steps:
        if step.lag == NEW_UNIT:
            unit -= 1
            right = saved_starts[unit], saved_starts[unit + 1]
            _meet(beam, size, saved, right, step.jump, lags[site : site + MEMORY], chances[site])
        size = _advance(beam, size, step, carriers[step.row], site)
        site += step.lag != HOMOZYGOUS


@helper
def _start(beam: Beam) -> int:
    """One hypothesis, which copies every haplotype alike."""
    haplotypes = beam.messages.shape[2]
    for side in range(2):
        for haplotype in range(haplotypes):
            beam.messages[0, side, haplotype] = 1
        beam.totals[0, side] = haplotypes
    beam.weights[0], beam.turns[0] = 1.0, 0
    return 1


@helper
def _advance(beam: Beam, size: int, step: Row, carriers: np.ndarray, site: int) -> int:
    """Take in one site, which follows `site` heterozygous ones. Returns the beam's new size."""
    heterozygous = step.lag != HOMOZYGOUS
    if step.lag == NEW_UNIT and site > 0:
        size = _branch(beam, _narrow(beam, size))
    elif heterozygous:
        for hypothesis in range(size):
            turns = beam.turns[hypothesis]
            turned = turns >> (step.lag - 1) & 1 if site > 0 else 0
            beam.turns[hypothesis] = (turns << 1 | turned) & _REMEMBERED
    for hypothesis in range(size):
        turned = beam.turns[hypothesis] & 1
        for side in range(2):
            allele = step.allele ^ turned ^ side if heterozygous else step.allele
            message, total = beam.messages[hypothesis, side], beam.totals[hypothesis, side]
            total = _copy_site(message, total, carriers, allele, step.jump, step.mismatch[allele])
            beam.totals[hypothesis, side] = total
            beam.weights[hypothesis] *= total
    return _drop_negligible(beam, _merge_alike(beam, size) if heterozygous else size)


@summing_helper
def _copy_site(
    message: np.ndarray,
    total: float,
    carriers: np.ndarray,
    allele: int,
    jump: float,
    mismatch: float,
) -> float:
    """One step of the forward algorithm, in place. Returns the chance of the allele."""
    stay, arrive = np.float32((1 - jump) / total), np.float32(jump / len(message))
    same, other = np.float32(1), np.float32(mismatch)
    wanted, new_total = np.uint8(allele), np.float32(0)
    for haplotype in range(len(message)):
        fit = same if carriers[haplotype] == wanted else other
        chance = (message[haplotype] * stay + arrive) * fit
        message[haplotype] = chance
        new_total += chance
    return float(new_total)


@helper
def _branch(beam: Beam, size: int) -> int:
    for hypothesis in range(size):
        beam.turns[hypothesis] = beam.turns[hypothesis] << 1 & _REMEMBERED
        _copy(beam, hypothesis, beam, size + hypothesis)
        beam.turns[size + hypothesis] |= 1
    return 2 * size


@helper
def _merge_alike(beam: Beam, size: int) -> int:
    """Hypotheses whose remembered turns are the same, or all opposite, become their mixture."""
    later = size - 1
    while later > 0:
        for earlier in range(later):
            difference = beam.turns[earlier] ^ beam.turns[later]
            if difference == 0 or difference == _REMEMBERED:
                _absorb(beam, earlier, later, difference & 1)
                size = _remove(beam, size, later)
                break
        later -= 1
    return size


@helper
def _narrow(beam: Beam, size: int) -> int:
    while 2 * size > len(beam.weights):
        lightest = 0
        for hypothesis in range(size):
            if beam.weights[hypothesis] < beam.weights[lightest]:
                lightest = hypothesis
        size = _remove(beam, size, lightest)
    return size


@helper
def _drop_negligible(beam: Beam, size: int) -> int:
    """Also scales the weights, so that the best is 1."""
    best = 0.0
    for hypothesis in range(size):
        best = max(best, beam.weights[hypothesis])
    for hypothesis in range(size - 1, -1, -1):
        beam.weights[hypothesis] /= best
        if beam.weights[hypothesis] < _NEGLIGIBLE:
            size = _remove(beam, size, hypothesis)
    return size


@helper
def _absorb(beam: Beam, kept: int, absorbed: int, opposite: int) -> None:
    weight = beam.weights[kept] + beam.weights[absorbed]
    for side in range(2):
        message, other = beam.messages[kept, side], beam.messages[absorbed, side ^ opposite]
        share = np.float32(beam.weights[kept] / weight / beam.totals[kept, side])
        other_total = beam.totals[absorbed, side ^ opposite]
        other_share = np.float32(beam.weights[absorbed] / weight / other_total)
        for haplotype in range(len(message)):
            message[haplotype] = share * message[haplotype] + other_share * other[haplotype]
        beam.totals[kept, side] = 1
    beam.weights[kept] = weight


@helper
def _remove(beam: Beam, size: int, hypothesis: int) -> int:
    if hypothesis < size - 1:
        _copy(beam, size - 1, beam, hypothesis)
    return size - 1


@helper
def _copy(source: Beam, hypothesis: int, target: Beam, slot: int) -> None:
    for side in range(2):
        message, copied = source.messages[hypothesis, side], target.messages[slot, side]
        for haplotype in range(len(message)):
            copied[haplotype] = message[haplotype]
        target.totals[slot, side] = source.totals[hypothesis, side]
    target.weights[slot], target.turns[slot] = source.weights[hypothesis], source.turns[hypothesis]


@helper
def _meet(
    left: Beam,
    size: int,
    right: Beam,
    right_range: tuple[int, int],
    jump: float,
    lags: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Weigh each pair of a left and a right hypothesis, the right one either way round.

    `lags` are those of the sites that the right beam remembers.
    """
    total = 0.0
    for back in range(MEMORY):
        chances[back] = 0.0
    for later in range(right_range[0], right_range[1]):
        shared, expected = _turns_across(right.turns[later], lags)
        for earlier in range(size):
            for opposite in range(2):
                if (left.turns[earlier] ^ expected ^ -opposite) & shared:
                    continue
                weight = left.weights[earlier] * right.weights[later]
                for side in range(2):
                    weight *= _fit(left, earlier, side, right, later, side ^ opposite, jump)
                total += weight
                turned = (right.turns[later] ^ opposite) & 1
                for back in range(MEMORY):
                    chances[back] += weight * ((left.turns[earlier] >> back ^ turned) & 1)
    for back in range(MEMORY):
        chances[back] = chances[back] / total if total > 0 else 0.5


@helper
def _turns_across(right_turns: int, lags: np.ndarray) -> tuple[int, int]:
    """The bits of a left hypothesis whose units go on to the right, and what those must be."""
    shared = expected = 0
    for ahead in range(len(lags)):
        back = lags[ahead] - ahead - 1
        if back >= 0:
            shared |= 1 << back
            expected |= (right_turns >> ahead & 1) << back
    return shared, expected


@helper
def _fit(
    left: Beam, earlier: int, side: int, right: Beam, later: int, right_side: int, jump: float
) -> float:
    """How well one haplotype's message from the left suits one from the right."""
    message, other = left.messages[earlier, side], right.messages[later, right_side]
    same = _dot(message, other) / (left.totals[earlier, side] * right.totals[later, right_side])
    return (1 - jump) * same + jump / len(message)


@summing_helper
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(len(one)):
        total += one[index] * other[index]
    return float(total)
