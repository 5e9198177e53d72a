"""Small calls that overlap, crowd a repeat, or have more than two alleles."""

import random
from contextlib import ExitStack

import numpy as np
import pytest
from carriers import Carriers
from toy import NEXT_BASE

from hapwec_cli.evidence.job import Selection, open_inputs
from hapwec_cli.model.alleles import overlap, trim
from hapwec_cli.runtime.kernels import kernel
from hapwec_cli.runtime.workers import Workers


@pytest.fixture
def sample():
    return Carriers()


@kernel
def trimmed(text, ref_size):
    return trim(text, 0, ref_size, ref_size, len(text))


def test_trimming_keeps_the_change_and_ignores_padding():
    chance = random.Random(1)
    for _ in range(500):
        ref, alt, padding = ("".join(chance.choices("AC", k=chance.randint(1, 4))) for _ in "rap")
        (prefix, suffix), padded = (
            trimmed(np.frombuffer((ref + end + (alt + end).lower()).encode(), "u1"), len(ref + end))
            for end in ("", padding)
        )
        assert ref[:prefix] + alt[prefix : len(alt) - suffix] + ref[len(ref) - suffix :] == alt
        assert padded == (prefix, suffix + len(padding))
        rests = ref[prefix : len(ref) - suffix], alt[prefix : len(alt) - suffix]
        assert not all(rests) or rests[0][0] != rests[1][0]
        assert min(map(len, rests)) < 2 or rests[0][-1] != rests[1][-1]


def test_edits_overlap_if_they_share_a_base_or_a_gap():
    def taken(start, end):
        """Base b is 2b + 1, and the gap before it is 2b."""
        return set(range(2 * start + 1, 2 * end)) or {2 * start}

    ranges = [(start, end) for start in range(4) for end in range(start, 5)]
    for one in ranges:
        for other in ranges:
            assert overlap(*one, *other) == bool(taken(*one) & taken(*other))


def substitute(sample, side, position, base, truth):
    sample.haplotypes[side][position - 1] = base
    return sample.call(position, sample.bases(position, 1), base, truth)


def test_calls_that_crowd_a_homopolymer(sample, folder):
    sample.plant(4000, "T" + "C" * 24 + "A")
    sample.carry(1, 4000, -1)
    sample.call(4000, "TC", "T", "0|1")
    substitute(sample, 0, 4003, "G", "1|0")
    substitute(sample, 0, 4006, "T", "1|0")
    substitute(sample, 1, 4007, "T", "0|1")
    sample.sequence()
    sample.phase(folder)


@pytest.mark.parametrize("further", [False, True])
@pytest.mark.parametrize("same_side", [False, True])
def test_a_repeat_record_over_the_small_calls_that_spell_it(sample, folder, further, same_side):
    repeat = "T" + "CAG" * 10
    sample.plant(4000, repeat + "TT")
    sample.carry(1, 4000, "CAGCAG")
    sample.call(4000, "T", "TCAGCAG", "0|1")
    substitute(sample, int(same_side), 4016, "T", "0|1" if same_side else "1|0")
    flawed = f"{repeat[:16]}T{repeat[17:]}"
    alts = f"TCAGCAG{flawed[1:]}" if same_side else f"{flawed},{repeat}CAGCAG"
    sample.call(4000, repeat, alts, "0|1" if same_side else "1|2", further=further)
    sample.sequence()
    sample.phase(folder)


def test_a_record_given_twice_gets_one_phase(sample, folder):
    substitute(sample, 0, 4000, NEXT_BASE[sample.bases(4000, 1)], "1|0")
    substitute(sample, 0, 4000, NEXT_BASE[sample.bases(4000, 1)], "1|0")
    sample.sequence()
    sample.phase(folder)


@pytest.mark.parametrize("size", [2, 10, 40])
@pytest.mark.parametrize("other", ["1", "0"])
def test_alt_or_ref_against_a_star(sample, folder, size, other):
    position = 4000 + size
    base = sample.bases(position, 1)
    sample.carry(1, 4000, -size)
    sample.call(4000, sample.bases(4000, size + 1), sample.bases(4000, 1), "0|1")
    sample.haplotypes[0][position - 1] = NEXT_BASE[base] if other == "1" else base
    sample.call(position, base, f"{NEXT_BASE[base]},*", f"{other}|2")
    sample.sequence()
    sample.phase(folder)


def observed(sample, folder, position):
    """The allele and quality that each read gives at a site, in the order of the file."""
    sample.write(folder)
    with ExitStack() as cleanup, Workers(1) as workers:
        inputs = open_inputs(["reads.bam"], "calls.vcf", None, Selection(), workers, cleanup)
        (step,) = inputs.collector.steps(inputs.store.groups(["chr1"]))
    seen = step.observations
    return seen[step.group.sites.table["position"][seen["site"]] == position - 1]


def test_a_second_record_of_a_change_does_not_explain_it_away(sample, folder):
    sample.plant(4000, "GCACACAT")
    sample.carry(1, 4000, "CA")
    sample.call(4000, "G", "GCA", "0|1")
    sample.call(4004, "A", "ACA", "0|1")
    sample.sequence(2)
    assert observed(sample, folder, 4000)["allele"].tolist() == [0, 0, 1, 1]


def test_each_of_four_alleles_is_called(folder):
    sample = Carriers(ploidy=4)
    sample.plant(3999, "GACGTC")
    sample.haplotypes[1][4000] = "T"
    sample.carry(2, 4000, -2)
    sample.carry(3, 4000, "TTA")
    sample.call(4000, "ACG", "ATG,<NON_REF>,A,ATTACG", "0|1|3|4")
    sample.sequence(2)
    seen = observed(sample, folder, 4000)
    assert seen["allele"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3] and seen["quality"].min() > 20


@pytest.mark.parametrize("spread, lowest, highest", [(0, 15, 60), (2, 1, 7)])
def test_qualities_in_a_long_run_follow_the_reads_scatter(sample, folder, spread, lowest, highest):
    def slip(side, chance):
        gain = round(chance.gauss(0, spread)) - side
        sample.carry(side, 4000, "A" * gain if gain > 0 else gain)
        for position in chance.sample(range(4700, 6900), 30 * spread):
            sample.carry(side, position, -1)

    sample.plant(4000, "G" + "A" * 20 + "C")
    sample.call(4000, "GA", "G", "0|1")
    sample.sequence(20, change=slip)
    assert lowest <= np.median(observed(sample, folder, 4000)["quality"]) <= highest
