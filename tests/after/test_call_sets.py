"""Reading phase in its several notations, from several files, and matching structural calls."""

import random
from contextlib import ExitStack

import numpy as np
import pytest
from phased_toys import write_calls
from running import succeed

from hapwec_cli import HapwecError, compare, stats
from hapwec_cli.formats.vcf.call_sets import open_call_files, read_samples
from hapwec_cli.formats.vcf.phase_sets import find_blocks
from hapwec_cli.formats.vcf.phased_calls import REFERENCE
from hapwec_cli.model.changes import pair_changes


def read(*names, columns=(0,), **options):
    with ExitStack() as cleanup:
        return read_samples(open_call_files(names, (), cleanup), columns, **options)


def phase_of(keys, *calls):
    """The alleles by haplotype and the block of each call."""
    rows = [("c", at, "A", "C,G", call) for at, call in enumerate(calls, 1)]
    (found,) = read(write_calls("calls.vcf", rows, keys=keys))
    alleles = ["".join(map(str, call["alleles"][: call["ploidy"]])) for call in found.table]
    return list(zip(alleles, find_blocks(found.table).of_call.tolist(), strict=True))


def test_phase_in_psl(folder):
    one_name = "0|1:a,a", "|1|0:a,a", "0|1:b,b", "0/1:a,a", "0|1|2:a,a,a", "0|1/2:a,a,."
    assert phase_of("GT:PSL", *one_name) == [
        *[("01", 0), ("10", 0), ("01", 1), ("01", -1), ("012", 2), ("012", -1)]
    ]
    (first, _), *others = phase_of("GT:PSL", "0|1:x,y", "0|1:y,x", "|0/1:z,.", "0|1:.,z", "0|1:x,z")
    assert others[0] == (first[::-1], 0) and others[1][0] == others[2][0][::-1]
    assert [block for _, block in others] == [0, 1, 1, 2]


def test_phase_in_hp(folder):
    calls = (
        "0/1:.:5-1,5-2",
        "0/1:.:5-2,5-1",
        "1/2:.:9-2,9-1",
        "0/1/2:.:7-3,7-1,7-2",
        "0|1:5:5-2,5-1",
    )
    assert phase_of("GT:PS:HP", *calls) == [("01", 0), ("10", 0), ("21", 1), ("120", 2), ("01", 0)]
    other_meanings = "0/1:7", "0/1:1,2", "0/1:5-1,5-1", "0/1:5-1,6-2", "0/1:5-1", "0/1:5-0,5-1"
    assert set(phase_of("GT:HP", *other_meanings)) == {("01", -1)}


def test_many_named_sets_stay_apart(folder):
    calls = [f"0|1:set{number}" for number in range(100_000)]
    assert phase_of("GT:PS", *calls)[-1][1] == 99_999


def test_samples_are_read_together_as_they_are_alone(folder):
    chance, genotypes = random.Random(1), ["0|1:1", "1|0:2", "0/1", "1/1", "./.", "0|1|2:1"]
    for name, samples in ("a.vcf", "P\tQ\tR"), ("b.vcf", "R\tX\tP"):
        places = [(c, at) for c in chance.sample("cde", 2) for at in range(1, 99, 7)]
        rows = [(*p, "A", "C,G", "\t".join(chance.choices(genotypes, k=3))) for p in places]
        write_calls(name, rows, samples=samples)
    together = read("a.vcf", "b.vcf", columns=[2, 1, 0], with_changes=True)
    for calls, column, names in zip(together, [2, 1, 0], ["ab", "a", "ab"], strict=True):
        (alone,) = read(*(f"{n}.vcf" for n in names), columns=[column], with_changes=True)
        for field in "locus", "record", "file", "alleles", "phase_set":
            assert np.array_equal(calls.table[field], alone.table[field])
        for field in "start", "call", "carriers":
            assert np.array_equal(calls.changes[field], alone.changes[field])
        rows = calls.rows_of(0, np.arange(30))
        assert calls.table["record"][rows[rows >= 0]].tolist() == np.flatnonzero(rows >= 0).tolist()
        assert np.count_nonzero(rows >= 0) == np.count_nonzero(calls.table["file"] == 0)


def test_the_blocks_of_a_gvcf_are_counted_but_not_kept(folder):
    rows = [("c", at, "A", alt, "0/0") for at, alt in enumerate([".", "<*>", "<NON_REF>"], 1)]
    rows += [("c", 8, "A", "C,<NON_REF>", "0/0"), ("c", 9, "A", "C,<NON_REF>", "0|1")]
    (calls,) = read(write_calls("g.vcf", rows), lowest_state=REFERENCE, with_changes=True)
    assert (len(calls.table), len(calls.changes), stats("g.vcf").totals.variants) == (2, 2, 5)
    write_calls("given.vcf", [("c", 8, "A", "C", "0|1")])
    assert compare("g.vcf", "given.vcf").totals.false_heterozygotes == 1


ENDS = ("c", 100, "A", "C", "0|1:1"), ("c", 90_000, "A", "C", "0|1:1")
DELETION = (5000, "A" + "CT" * 150, "A", ".")
INSERTION = (5000, "A", "A" + "CT" * 150, ".")
REPEAT = (5000, "T" + "CAG" * 9, "T" + "CAG" * 4 + "CTG" + "CAG" * 6, "TRID=x")


def with_event(name, *events, call="0|1:1", ends=True):
    rows = [("c", at, ref, alt, call, info) for at, ref, alt, info in events]
    return write_calls(name, [ENDS[0], *rows, ENDS[1]] if ends else rows)


@pytest.mark.parametrize(
    "one, other, same",
    [
        (DELETION, (5210, "N", "<DEL>", "SVLEN=-280"), True),
        (DELETION, (4990, "N", "<DEL>", "END=5310"), True),
        (DELETION, (5001, "CT" * 149, "N", "."), True),
        (DELETION, (5000, "N", "<DEL>", "SVLEN=-150"), False),
        (DELETION, (5900, "N", "<DEL>", "SVLEN=-300"), False),
        (DELETION, (5000, "N", "<INS>", "SVLEN=300"), False),
        (DELETION, (5000, "N", "<INV>", "END=5300"), False),
        (INSERTION, (5100, "N", "TC" * 140, "SVLEN=280"), True),
        (INSERTION, (5100, "N", "<INS>", "SVLEN=330"), True),
        ((7000, "A", "A" + "C" * 2000, "."), (5000, "N", "<DUP>", "END=7010"), True),
        ((5000, "N", "<INV>", "END=9000"), (5020, "A", "<INV>", "SVLEN=3950"), True),
        ((5000, "N", "N[d:70[", "."), (5003, "A", "A[d:72[", "."), True),
        (REPEAT, (5000, "T", "TCAGCAG", "."), True),
        (REPEAT, (5100, "T", "TCAGCAG", "."), False),
        ((5000, "A", "AT", "."), (5000, "A", "AG", "."), False),
        ((5000, "ACT", "A", "."), (5002, "TCT", "T", "."), False),
    ],
)
def test_one_event_as_two_callers_write_it(folder, one, other, same):
    truth, given = with_event("truth.vcf", one), with_event("given.vcf", other, call="1|0:1")
    for totals in compare(truth, given).totals, compare(given, truth).totals:
        assert (totals.sites, totals.flips) == (2 + same, same)
    totals = stats(truth, also=with_event("more.vcf", other, ends=False)).totals
    assert totals.variants == totals.phased == 4 - same


@pytest.mark.parametrize("size, sites", [(101, 3), (105, 2)])
def test_a_call_between_two_alleles_of_the_truth_is_not_compared(folder, size, sites):
    alleles = [
        ("c", 5000, "N", "<INS>", "0|1", "SVLEN=100"),
        ("c", 5001, "N", "<INS>", "1|0", "SVLEN=110"),
    ]
    write_calls("truth.vcf", [(*ENDS[0][:4], "0|1"), *alleles, (*ENDS[1][:4], "0|1")])
    totals = compare(
        "truth.vcf", with_event("given.vcf", (5002, "N", "<INS>", f"SVLEN={size}"))
    ).totals
    assert (totals.sites, totals.errors) == (sites, 0)


@pytest.mark.parametrize("seed", range(5))
def test_structural_calls_pair_as_a_search_of_all_pairs_does(folder, seed):
    chance, sides = random.Random(seed), []
    for name in "a.vcf", "b.vcf":
        starts = sorted(chance.sample(range(1, 30_000), 80))
        events = [(at, chance.choice(["DEL", "INS"]), chance.randint(50, 400)) for at in starts]
        rows = [("c", at, "N", f"<{kind}>", "0/1", f"SVLEN={size}") for at, kind, size in events]
        sides.append((events, read(write_calls(name, rows), with_changes=True)[0].changes))
    (ours, one), (theirs, other) = sides
    candidates = sorted(
        (abs(size - other_size), abs(at - other_at), row, other_row)
        for row, (at, kind, size) in enumerate(ours)
        for other_row, (other_at, other_kind, other_size) in enumerate(theirs)
        if kind == other_kind and abs(at - other_at) <= 501  # each may start at its anchor
        if min(size, other_size) >= 0.7 * max(size, other_size)
    )
    expected = {}
    for *_, row, other_row in candidates:
        if row not in expected and other_row not in expected.values():
            expected[row] = other_row
    pairs = pair_changes(one, other)
    assert len(expected) > 20 and dict(zip(pairs.one, pairs.other, strict=True)) == expected


def test_of_an_event_in_two_files_the_phased_call_counts(folder):
    with_event("small.vcf", DELETION, call="0/1")
    rows = [("chrc", 5010, "N", "<DEL>", "1|0:1", "SVLEN=300"), ("d", 5, "N", "<INV>", "0/1")]
    write_calls("sv.vcf", rows, samples="SAMPLE")
    lines = succeed("stats", "small.vcf", "--also", "sv.vcf").stdout.splitlines()
    assert lines[1] == "structural: 1 of 2 phased"
    assert [line.split()[:3] for line in lines[3:5]] == [["c", "3", "3"], ["d", "1", "0"]]
    truth = with_event("truth.vcf"), "--truth-also", with_event("more.vcf", DELETION, ends=False)
    done = succeed("compare", *truth, "small.vcf", "--also", "sv.vcf", "--region", "c")
    assert done.stdout.splitlines()[-1].split()[:4] == ["ALL", "2", "0", "1"]


def test_another_persons_file_is_refused(folder):
    write_calls("two.vcf", [("c", 1, "A", "C", "0|1\t0|1")], samples="P\tQ")
    write_calls("sv.vcf", [], samples="Q")
    with pytest.raises(HapwecError, match="sv.vcf: has no sample P, but Q"):
        stats("two.vcf", sample="P", also="sv.vcf")
    with pytest.raises(HapwecError, match="is an input"):
        stats("two.vcf", sample="Q", also="sv.vcf", tsv="sv.vcf")
