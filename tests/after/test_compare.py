import random
from collections import defaultdict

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
