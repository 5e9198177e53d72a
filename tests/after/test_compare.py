import random
from collections import defaultdict
from itertools import permutations

import pysam.bcftools
import pytest
from phased_toys import read_table, write_calls
from running import refusal, succeed

from hapwec_cli import HapwecError, compare


def chain(name, sides, contig="chr1", **options):
    rows = [(contig, 100 * k, "A", "C", ("0|1:1", "1|0:1")[int(s)]) for k, s in enumerate(sides, 1)]
    return write_calls(name, rows, **options)


def test_errors_are_counted_and_placed(folder):
    chain("truth.vcf", "0000000000")
    chain("given.vcf", "0010001111", contig="1")
    with open("given.vcf") as given:
        done = succeed("compare", "truth.vcf", "-", "--bed", "bed", "--tsv", "tsv", stdin=given)
    assert done.stdout.splitlines()[-1].split() == "ALL 9 1 1 22.222% 5 50.00% 0 500 0.4".split()
    assert read_table("bed") == [["chr1", "299", "300", "flip"], ["chr1", "599", "700", "switch"]]
    head, *_, total = read_table("tsv")
    assert dict(zip(head, total, strict=True))["all_switches"] == "3"


def test_alleles_match_by_sequence_however_they_are_numbered(folder):
    write_calls(
        "truth.vcf",
        [("c", 1, "A", "C", "0|1"), ("c", 5, "A", "C,G", "1|2"), ("c", 9, "AT", "A,GT", "0|2")]
        + [("c", 20, "A", "C,G", "1|2"), ("c", 30, "A", "T", "1|1"), ("c", 40, "A", "T", "./.")],
        keys="GT",
    )
    write_calls(
        "given.vcf",
        [("c", 1, "A", "C", "1|0:x"), ("c", 5, "a", "g,c", "1|2:x"), ("c", 9, "A", "G", "1|0:x")]
        + [
            ("c", 20, "A", "C,G", "0|2:x"),
            ("c", 30, "A", "T", "0|1:x"),
            ("c", 40, "A", "T", "0|1:x"),
        ],
    )
    totals = compare("truth.vcf", "given.vcf").totals
    assert (totals.links, totals.errors, totals.false_heterozygotes) == (2, 0, 1)


def literal_scores(truth, given):
    blocks, false = defaultdict(list), 0
    for (contig, position, *_, true), (*_, found) in zip(truth, given, strict=True):
        if found[:3] in ("0|1", "1|0"):
            false += true[0] == true[2]
            if true[:3] in ("0|1", "1|0"):
                blocks[contig, true[3:], found[3:]].append((position, true[0] == found[0]))
    links = switches = flips = hamming = sites = 0
    spans = []
    for block in (block for block in blocks.values() if len(block) > 1):
        positions, sides = map(list, zip(*block, strict=True))
        links, sites, start = links + len(block) - 1, sites + len(block), positions[0]
        hamming += min(sides.count(True), sides.count(False))
        for k in range(1, len(block)):
            if sides[k] != sides[k - 1] and sides[k + 1 : k + 2] == [sides[k - 1]]:
                flips, sides[k] = flips + 1, sides[k - 1]
            elif sides[k] != sides[k - 1]:
                spans.append(positions[k - 1] - start)
                switches, start = switches + 1, positions[k]
        spans.append(positions[-1] - start)
    weighted = round(sum(span**2 for span in spans) / max(sum(spans), 1) / 1000, 1)
    return links, switches, flips, hamming, sites, false, weighted


@pytest.mark.parametrize("seed", range(30))
def test_scores_follow_their_definitions(folder, seed):
    chance = random.Random(seed)
    places = [(c, at) for c in "ab" for at in sorted(chance.sample(range(1, 99_999), 2 * seed))]
    genotypes = ["0|1"] * 6 + ["1|0", "1|0", "0/1", "1|1", "0/0"]
    truth, given = (
        [(*p, "A", "C", chance.choice(genotypes) + chance.choice(sets)) for p in places]
        for sets in (["", "", "", ":name"], [":1", ":1", ":1", ":2", ":."])
    )
    result = compare(write_calls("truth.vcf", truth), write_calls("given.vcf", given))
    for contig, s in [*result.contigs.items(), (None, result.totals)]:
        own = ([row for row in rows if contig in (row[0], None)] for rows in (truth, given))
        scores = s.links, s.switches, s.flips, s.hamming, s.sites, s.false_heterozygotes, s.aunc_kb
        assert scores == literal_scores(*own)


@pytest.mark.parametrize("swap_files", [False, True])
@pytest.mark.parametrize(
    "split, sites, flips",
    [(["1|0:1", "0|1:1"], 3, 0), (["0|1:1", "1|0:1"], 3, 1), (["0|1:1", "0|1:1"], 2, 0)]
    + [(["1|0:1", "0|1:2"], 2, 0), (["1|0:1", "0/1"], 2, 0)],
)
def test_two_alleles_on_two_lines_are_one_site(folder, split, sites, flips, swap_files):
    first, last = ("c", 1, "A", "C", "0|1:1"), ("c", 90, "A", "C", "0|1:1")
    joined = write_calls("joined.vcf", [first, ("c", 50, "AT", "CT,A", "1|2:1"), last])
    apart = [("c", 50, "A", "C", split[0]), ("c", 50, "AT", "A", split[1])]
    files = [joined, write_calls("apart.vcf", [first, *apart, last])]
    totals = compare(*(files[::-1] if swap_files else files)).totals
    assert (totals.sites, totals.flips, totals.switches) == (sites, flips, 0)


def test_a_star_and_a_record_that_repeats_others_lose_no_site(folder):
    plain = [("c", 1, "A", "C", "0|1"), ("c", 10, "T", "TCAG", "0|1"), ("c", 12, "A", "T", "1|0")]
    repeat = ("c", 10, "TCAGCAG", "TCTGCAG,TCAGCAGCAG", "1|2")
    write_calls("plain.vcf", [*plain, ("c", 30, "A", "T", "1|0")])
    write_calls("more.vcf", [plain[0], repeat, *plain[1:], ("c", 30, "A", "T,*", "1|2")])
    for truth, sites in ("plain.vcf", 4), ("more.vcf", 5):
        totals = compare(truth, "more.vcf").totals
        assert (totals.sites, totals.errors) == (sites, 0)


def literal_polyploid_scores(block):
    """The fewest errors, the fewest switches among them, and the wrong sites, by every matching."""
    orders = list(permutations(range(len(block[0][0]))))
    misfits = [[[found[h] for h in order] != true for order in orders] for true, found in block]
    costs = [(0, 0)] * len(orders)
    for wrong in misfits:
        errors, switches = min(costs)
        costs = [min(cost, (errors + 1, switches + 1)) for cost in costs]
        costs = [(cost[0] + flip, cost[1]) for cost, flip in zip(costs, wrong, strict=True)]
    return *min(costs), min(map(sum, zip(*misfits, strict=True)))


def polyploid_block(chance, ploidy, size, noise):
    order = chance.sample(range(ploidy), ploidy)
    for _ in range(size):
        true = chance.sample([0, 1, *chance.choices([0, 0, 0, 0, 1, 2], k=ploidy - 2)], ploidy)
        if chance.random() < noise:
            one, other = chance.sample(range(ploidy), 2)
            order[one], order[other] = order[other], order[one]
        flipped = chance.random() < noise
        yield true, chance.sample(true, ploidy) if flipped else [true[h] for h in order]


def write_pair(blocks):
    for side, name in enumerate(["truth.vcf", "given.vcf"]):
        rows = [
            (f"c{number}", at, "A", "C,G", "|".join(map(str, site[side])))
            for number, block in enumerate(blocks)
            for at, site in enumerate(block, 1)
        ]
        write_calls(name, rows)


@pytest.mark.parametrize("ploidy, blocks", [(3, 200), (4, 200), (5, 30), (6, 8), (8, 1)])
def test_polyploid_errors_are_the_fewest_over_all_matchings(folder, ploidy, blocks):
    chance = random.Random(ploidy)
    sizes = [chance.randint(2, 25) if ploidy < 8 else 7 for _ in range(blocks)]
    blocks = [list(polyploid_block(chance, ploidy, n, chance.choice([0.1, 0.3, 1]))) for n in sizes]
    write_pair(blocks)
    result = compare("truth.vcf", "given.vcf")
    assert result.totals.errors > 0
    for block, s in zip(blocks, result.contigs.values(), strict=True):
        assert (s.errors, s.switches, s.hamming) == literal_polyploid_scores(block)


def test_polyploid_errors_are_placed_and_a_wrong_dosage_is_false(folder):
    true = [[int(h == k % 4) for h in range(4)] for k in range(24)]
    found = [[b, a, c, d] if k >= 12 else [a, b, c, d] for k, (a, b, c, d) in enumerate(true)]
    found[3], found[19], found[22] = [0, 0, 1, 0], [0, 0, 1, 1], [0, 0, 2, 0]
    write_pair([list(zip(true, found, strict=True))])
    totals = compare("truth.vcf", "given.vcf", bed="bed").totals
    assert (totals.links, totals.false_heterozygotes) == (21, 2)
    assert read_table("bed") == [["c0", "3", "4", "flip"], ["c0", "9", "11", "switch"]]


def test_samples_regions_and_bcf(folder):
    rows = [("chr1", at, "A", "C", f"0|1:1\t{gt}:1") for at, gt in ((100, "0|1"), (200, "1|0"))]
    write_calls("two.vcf", rows, {"chr1": 1000}, samples="R\tS")
    pysam.bcftools.view("-Ob", "-o", "two.bcf", "two.vcf", catch_stdout=False)
    chain("one.vcf", "00")
    assert compare("two.bcf", "one.vcf").totals.switches == 1
    assert compare("two.vcf", "one.vcf", truth_sample="R").totals.switches == 0
    assert compare("one.vcf", "two.vcf", sample="R").totals.switches == 0
    assert compare("two.vcf", "one.vcf", regions="chr1:1-150").totals.links == 0
    with pytest.raises(HapwecError, match="several samples; give --sample one of R, S"):
        compare("two.vcf", "two.bcf")


def test_bad_input_leaves_nothing(folder):
    chain("truth.vcf", "00")
    chain("other.vcf", "00", contig="scaffold")
    write_calls("broken.vcf", [("chr1", 5, "A", "C", "0|x")])
    assert "no contig in common" in refusal("compare", "truth.vcf", "other.vcf", "--bed", "bed")
    with pytest.raises(HapwecError, match="chr1:5 is malformed"):
        compare("truth.vcf", "broken.vcf", tsv="tsv")
    with pytest.raises(HapwecError, match="is an input"):
        compare("truth.vcf", "truth.vcf", tsv="truth.vcf")
    assert len(list(folder.iterdir())) == 3
