import math
import random
import sys
from collections import defaultdict
from html.parser import HTMLParser
from itertools import accumulate
from statistics import median

import pytest
from phased_toys import read_table, write_calls
from running import refusal, succeed

from hapwec_cli import HapwecError, stats

ROWS = [
    ("chr1", 100, "A", "C", "0|1:100:30:.:."),
    ("chr1", 200, "A", "CT", "1|0:100:25:40:."),
    ("chr1", 250, "A", "C", "1|1"),
    ("chr1", 300, "A", "C", "0/1:100:.:.:no_link"),
    ("chr1", 700, "A", "C,G", "1|2:100:99:12:."),
    ("chr1", 800, "A", "C", "0|1:800"),
    ("chr1", 850, "A", "C", ".|1:100"),
    ("chr1", 860, "A", "C", "0|.|1:100"),
    ("chr1", 870, "A", "C", "0|2:100"),
    ("chr2", 100, "A", "C", "0/1"),
]
KEYS = "GT:PS:PQ:JQ:UR"
MULTIQC_MARK = "#sample chromosome file_name variants phased unphased singletons".split()


def test_table_tsv_and_bed(folder):
    write_calls("calls.vcf", ROWS, {"chr1": 1000, "chr2": 100}, keys=KEYS)
    lines = succeed("stats", "calls.vcf", "--tsv", "tsv", "--bed", "bed").stdout.splitlines()
    assert lines[-2].split() == "ALL 6 3 50.0% 1 600 600 600".split()
    assert lines[-1] == "unphased: 1 no_reason_given, 1 no_link, 1 alone_in_its_set"
    assert read_table("bed") == [["chr1", "99", "700", "100", "3"]]
    head, *rows = read_table("tsv")
    assert head[:7] == MULTIQC_MARK and [row[1] for row in rows] == ["chr1", "chr2", "ALL"]
    total = dict(zip(head, rows[-1], strict=True))
    assert rows[-1][:8] == "S ALL calls.vcf 10 3 2 1 1".split()
    assert [total[key] for key in ("heterozygous_snvs", "phased_snvs", "block_n50")] == [
        *"52",
        "600",
    ]
    assert succeed("stats", "calls.vcf", "--tsv", "-").stdout == (folder / "tsv").read_text()


def test_blocks_of_any_ploidy(folder):
    calls = ["0|1|1|2:1", "1|0|0|0:1", "0/0/1/1:.:.:.:wrong_dosage", "1|1|1|1:1", "0|1:1", "1|0:1"]
    calls += ["|".join("010101011") + ":1", "/".join("0" * 8 + "1") + ":.:.:.:high_ploidy", "1"]
    rows = [("c", 10 * k, "A", "C,G", call) for k, call in enumerate(calls, 1)]
    result = stats(write_calls("calls.vcf", rows, keys=KEYS), bed="bed", html="page")
    assert read_table("bed") == [["c", "9", "20", "1", "2"], ["c", "49", "60", "1", "2"]]
    assert result.reasons == {"no_reason_given": 1, "wrong_dosage": 1, "high_ploidy": 1}
    note = "heterozygous calls: 2 of ploidy 2, 3 of ploidy 4, 2 of ploidy 9"
    assert note in result.lines() and note in Page(folder / "page").texts


def test_parents_and_the_evidence_of_junctions_are_counted(folder):
    calls = ["0|1:1:40:.", "0|1:1:40:reads", "1|0:1:.:panel", "1|0:1:35:panel", "0/1:.:40:panel"]
    rows = [("c", at, "A", "C", call) for at, call in enumerate(calls, 1)]
    result = stats(write_calls("calls.vcf", rows, keys="GT:PS:OQ:JE"))
    assert (result.with_origin, result.junctions) == (3, {"reads": 1, "panel": 2})


@pytest.mark.parametrize("seed", range(5))
def test_each_contig_is_measured_as_if_alone(folder, seed):
    chance, lengths = random.Random(seed), {f"c{k}": 300 * (k + 1) for k in range(8)}
    rows = [
        (contig, at, "A", chance.choice(["C", "AT"]), f"{genotype}:{at // 200}")
        for contig, length in lengths.items()
        for at in sorted(chance.sample(range(1, length), chance.randint(1, 30)))
        for genotype in chance.choices(["0|1", "0/1", "1/1"], [4, 1, 1])
    ]
    for contig, measures in stats(write_calls("all.vcf", rows, lengths)).contigs.items():
        blocks = defaultdict(list)
        for _, at, *_ in (row for row in rows if row[0] == contig and "|" in row[4]):
            blocks[at // 200].append(at)
        spans = sorted((b[-1] - b[0] for b in blocks.values() if len(b) > 1), reverse=True)
        assert repr(measures) == repr(stats("all.vcf", regions=contig).totals)
        if spans:
            reached = list(zip(spans, accumulate(spans), strict=True))
            assert measures.bp_per_block_median == median(spans)
            assert (measures.bp_per_block_min, measures.span_max) == (spans[-1], spans[0])
            for n50, total in (
                (measures.span_n50, sum(spans)),
                (measures.block_n50, lengths[contig]),
            ):
                assert n50 == next((span for span, done in reached if 2 * done >= total), 0)


def test_of_very_many_contigs_the_busiest_are_printed(folder):
    rows = [(f"c{k}", at, "A", "C", "0|1") for k in range(1200) for at in range(1, 2 + (k > 1100))]
    lines = stats(write_calls("calls.vcf", rows), tsv="tsv").lines()
    assert lines[1].startswith("1,000 of 1,200 contigs are shown") and len(lines) == 1005
    assert [line.split()[:2] for line in lines[-3:-1]] == [["c1199", "2"], ["ALL", "1,299"]]
    assert len(read_table("tsv")) == 1202


def literal_pieces(blocks):
    blocks = sorted(block for block in blocks if len(block) > 1)
    if len(blocks) < 2:
        return blocks
    first, second, *others = blocks
    before = [at for at in first if at < second[0]]
    after = [at for at in first if at > second[-1]]
    return [before] * (len(before) > 1) + literal_pieces([after, second, *others])


@pytest.mark.parametrize("seed", range(30))
def test_interleaved_blocks_follow_their_definition(folder, seed):
    chance, blocks, rows = random.Random(seed), defaultdict(list), []
    for at in sorted(chance.sample(range(1, 2000), 3 * seed)):
        phase_set = (at + chance.randrange(10 * seed)) // 200
        blocks[phase_set].append(at)
        rows.append(("c", at, "A", "C", f"0|1:{phase_set}"))
    totals = stats(write_calls("calls.vcf", rows)).totals
    real = [block for block in blocks.values() if len(block) > 1]
    assert (totals.blocks, totals.singletons) == (len(real), len(blocks) - len(real))
    assert totals.span_max == max((block[-1] - block[0] for block in real), default=0)
    assert totals.bp_per_block_sum == sum(p[-1] - p[0] for p in literal_pieces(real))
    assert math.isnan(totals.block_n50)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_self_contained_and_names_stay_text(folder):
    contig, sample = "$\\x$<script>染", '<img src="x">&amp;'
    write_calls("<b>.vcf", [(contig, *row[1:]) for row in ROWS[:-1]], samples=sample, keys=KEYS)
    succeed("stats", "<b>.vcf", "--html", "report.html")
    page = Page(folder / "report.html")
    assert page.tags.count("svg") == 3 and not {"script", "img", "b"} & set(page.tags)
    assert page.texts.count(contig) == page.texts.count(f"Phasing of {sample}") == 2
    assert "no_link" in page.texts
    assert page.links and all(link.startswith(("#", "data:")) for link in page.links)
    stats("<b>.vcf", html="again.html")
    assert (folder / "again.html").read_bytes() == (folder / "report.html").read_bytes()


@pytest.mark.parametrize("rows", [[], ROWS[-1:]])
def test_a_report_of_nothing_says_so(folder, rows):
    stats(write_calls("calls.vcf", rows), html="report.html")
    assert "There are no blocks." in Page(folder / "report.html").texts


def test_bad_input_leaves_nothing(folder, monkeypatch):
    write_calls("calls.vcf", ROWS[::-1])
    assert "not sorted" in refusal("stats", "calls.vcf", "--tsv", "tsv", "--html", "page")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(HapwecError, match=r"hapwec\[plot\]"):
        stats("calls.vcf", html="page")
    assert len(list(folder.iterdir())) == 1
