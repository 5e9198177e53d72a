"""`--panel`, `--map` and `--scaffold`, alone and with `--ped`."""

import gzip
from pathlib import Path

import numpy as np
import pysam
import pysam.bcftools
import pytest
from clan import ISLAND, POSITIONS, SITES, TRIO, Clan, Population, phased_texts, vcf_text
from running import refusal, succeed
from toy import call_of, rows_of

from hapwec_cli import HapwecError


@pytest.fixture
def population(clan):
    population = Population(clan)
    clan.add("child", population.draw())
    return population


def convert(source, target, index=True):
    pysam.bcftools.view("-o", target, source, catch_stdout=False)
    if index:
        pysam.bcftools.index(target)
    return target


def output():
    return rows_of(Path("out.vcf").read_text())


def write_scaffold(haplotypes, sites, contigs=("chr1",), sample="child"):
    sites = [site for site in sites if haplotypes[0, site] != haplotypes[1, site]]
    Path("scaffold.vcf").write_text(vcf_text(contigs, [sample], [phased_texts(haplotypes)], sites))
    return "scaffold.vcf"


@pytest.mark.parametrize(("seed", "people"), [(1, 40), (2, 40), (3, 400)])
def test_a_panel_joins_read_blocks_and_carries_the_variants_that_it_lacks(folder, seed, people):
    clan = Clan(seed)
    population = Population(clan, people)
    clan.add("child", population.draw())
    known = np.flatnonzero(np.arange(SITES) % 5)
    child = clan.run(panel=population.write(sites=known))["child"]
    assert child.blocks <= 6 and child.switches() <= 2 and child.switches(20) == 0
    assert child.phased[::5].sum() > 0.9 * child.heterozygous[::5].sum()
    evidence = child.values("JE")
    assert set(evidence) == {".", "reads", "panel"} and not child.has_origin.any()
    assert (evidence == "panel").sum() < SITES / ISLAND


def test_reads_stay_in_charge(clan, population):
    child = clan.truth["child"]
    population.people[:20] = [child.copy()] * 20
    heterozygous = clan.where(child=1)
    inner = heterozygous[1:][np.diff(heterozygous // ISLAND) == 0]
    for site in inner[::20]:
        child[:, site:] = child[::-1, site:]
    result = clan.run(panel=population.write())["child"]
    assert result.blocks < 5 and result.switches_in_islands() == 0


def test_the_panel_does_not_echo_the_reads(clan, population):
    """With one read of each haplotype, a panel that knows nothing leaves every JQ as it was."""
    population.people = [np.array([[0] * SITES, [1] * SITES])]
    Path("map").write_text(f"pos chr cM\n1 1 0\n{POSITIONS[-1]} 1 5000\n")
    plain = clan.run()["child"]
    with_panel = clan.run(panel=population.write(), map="map")["child"]
    assert with_panel.values("JQ").tolist() == plain.values("JQ").tolist()


def test_every_form_of_a_panel_gives_the_same(clan, population):
    clan.contigs = ["chr1", "chr2"]
    clan.run(panel=population.write(contigs=clan.contigs))
    expected = output()
    population.write("bare.vcf", contigs=["3", "2", "1"])
    parts = [population.write(f"{contig}.vcf", [contig]) for contig in ("chr2", "chr1")]
    halves = [
        population.write(f"half{k}.vcf", clan.contigs, sites=range(300 * k, 300 * k + 300))
        for k in (0, 1)
    ]
    forms = [
        "bare.vcf",
        parts,
        halves,
        convert("bare.vcf", "a.vcf.gz"),
        convert("bare.vcf", "a.bcf"),
    ]
    for panel in [*forms, convert("bare.vcf", "b.bcf", index=False)]:
        clan.run(panel=panel)
        assert output() == expected, panel


def test_padded_and_multiallelic_records_match(clan, population):
    clan.run(panel=population.write())
    expected, lines = output(), Path("panel.vcf").read_text().splitlines()
    header, rows = [line for line in lines if line[0] == "#"], rows_of("\n".join(lines))
    for row in rows:
        row[3:5] = row[3] + "TT", f"{row[3]},{row[4].lower()}TT"
        row[9:] = (call.replace("1", "2") for call in row[9:])
    Path("padded.vcf").write_text("\n".join([*header, *map("\t".join, rows), ""]))
    for panel in "padded.vcf", convert("padded.vcf", "padded.bcf"):
        clan.run(panel=panel)
        assert output() == expected


def test_haploid_and_missing_calls_read_alike_from_vcf_and_bcf(clan, population):
    text = Path(population.write()).read_text()
    Path("panel.vcf").write_text(text.replace("\t1|1\n", "\t1\n").replace("\t0|0\n", "\t.\n"))
    assert clan.run(panel="panel.vcf")["child"].blocks <= 6
    expected = output()
    clan.run(panel=convert("panel.vcf", "panel.bcf"))
    assert output() == expected


@pytest.mark.parametrize("suffix", ["vcf.gz", "bcf"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "/"}, "is unphased"),
        ({"shift": 7}, "shares almost no sites"),
        ({"sites": [5, 6, 7]}, "shares almost no sites"),
        ({"contigs": ["chr7"]}, "has no contig chr1, but 7"),
    ],
)
def test_a_panel_that_does_not_fit_is_named(clan, population, options, message, suffix):
    with pytest.raises(HapwecError, match=message):
        clan.run(panel=convert(population.write(**options), f"panel.{suffix}"))


def test_a_panel_of_another_build_stops_the_command(clan, population):
    clan.write(["child"])
    rows = Path(population.write()).read_text().splitlines(True)
    other = str.maketrans("ACGT", "GTAC")
    rows = [row if row[0] == "#" else row.translate(other).replace("AC\t", "GT\t") for row in rows]
    Path("panel.vcf").write_text("".join(rows))
    message = refusal("assemble", "reads.bam", "calls.vcf", "--panel", "panel.vcf")
    assert "panel.vcf: the panel is of another genome build" in message


def test_a_damaged_bcf_is_refused_or_read_but_never_crashes(clan, population):
    data = gzip.decompress(Path(convert(population.write(), "whole.bcf")).read_bytes())
    body = data.index(b"\n\0") + 2
    Path("cut.bcf").write_bytes(data[:-9])
    with pytest.raises(HapwecError, match="cut short"):
        clan.run(panel="cut.bcf")
    refused = 0
    for offset in range(0, 44, 3):
        Path("bad.bcf").write_bytes(data[: body + offset] + b"\xf7" + data[body + offset + 1 :])
        try:
            clan.run(panel="bad.bcf")
        except HapwecError:
            refused += 1
    assert refused > 2


def test_maps_of_every_form_give_the_same_and_a_hotspot_parts_blocks(clan, population):
    points = [(1, 0), (17990, 0.02), (18010, 60), (36000, 60.02)]
    flat = clan.run(panel=population.write())["child"].values("PS")
    outputs = []
    for header, line in [
        ("# Made from GRCh38\npos\tchr\tcM\n", "{0}\t1\t{1}\n"),
        ("", '"chr1" "." {1} {0}\r\n'),
        ("chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "1 {0} 0.5 {1}\n"),
    ]:
        Path("map").write_text(header + "".join(line.format(*point) for point in points))
        mapped = clan.run(panel="panel.vcf", map="map")["child"].values("PS")
        outputs.append(output())
    assert outputs[0] == outputs[1] == outputs[2]
    assert set(flat[:300]) & set(flat[300:]) > set(mapped[:300]) & set(mapped[300:]) == {"."}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a genetic map"),
        ("position rate(cM/Mb) Genetic_Map(cM)\n1 2 3\n", "names its chromosomes"),
        ("1 . 0.1 100\n1 . x 200\n", "not a genetic map"),
        ("1 . 0.2 100\n1 . 0.1 200\n", "does not rise at 1:200"),
        ("1 . 0 100\n1 . 0 200\n", "are 0"),
        ("5 . 0.1 100\n", "has none of the contigs chr1"),
    ],
)
def test_a_bad_map_is_refused(clan, population, text, message):
    Path("map").write_text(text)
    with pytest.raises(HapwecError, match=message):
        clan.run(panel=population.write(), map="map")


def test_a_map_alone_is_refused(clan, population):
    with pytest.raises(HapwecError, match="--ped or --panel"):
        clan.run(map="map")


def test_a_sparse_scaffold_joins_read_blocks(clan):
    scaffold = write_scaffold(clan.add("child"), range(0, SITES, 2), ["1"], "SAMPLE")
    child = clan.run(scaffold=scaffold)["child"]
    assert child.switches() == 0 and child.blocks < 10
    assert set(child.values("JE")) == {".", "reads", "scaffold"}


def test_a_scaffolds_blocks_stay_apart(clan):
    calls = [
        f"{text}:{site // 200 + 1}" for site, text in enumerate(phased_texts(clan.add("child")))
    ]
    Path("scaffold.vcf").write_text(vcf_text(["chr1"], ["child"], [calls], keys="GT:PS"))
    assert clan.run(scaffold="scaffold.vcf")["child"].blocks == 3


def test_reads_mend_a_scaffold_and_teach_how_far_to_trust_it(clan):
    truth = clan.add("child")
    heterozygous = clan.where(child=1)
    inner = heterozygous[1:][np.diff(heterozygous // ISLAND) == 0]
    qualities = []
    for switches in inner[:0], inner[::9]:
        turned = np.cumsum(np.isin(np.arange(SITES), switches)) % 2
        scaffold = write_scaffold(np.where(turned, truth[::-1], truth), range(SITES))
        child = clan.run(scaffold=scaffold)["child"]
        assert child.switches_in_islands() == child.switches(20) == 0
        qualities.append(
            np.median(child.values("JQ")[child.values("JE") == "scaffold"].astype(int))
        )
    assert qualities[0] >= 20 and abs(qualities[1] - 9.5) < 3  # within twice one in nine


def test_a_scaffold_that_does_not_fit_is_refused(clan):
    truth, other = clan.add("child"), Clan(2).add("other")
    with pytest.raises(HapwecError, match="another individual's"):
        clan.run(scaffold=write_scaffold(other, range(SITES)))
    with pytest.raises(HapwecError, match="has no phased calls"):
        clan.run(scaffold="calls.vcf")
    with pytest.raises(HapwecError, match="shares only 0 phased calls"):
        clan.run(scaffold=write_scaffold(truth, range(SITES), ["chr2"]))


def test_all_three_combine_and_shards_equal_the_whole(clan):
    population, clan.contigs = Population(clan), ["chr1", "chr2", "decoy"]
    clan.add("father", population.draw()), clan.add("mother", population.draw())
    child = clan.add_child("child")
    del clan.called["mother"]
    clan.called["father"][200:] = ["./."] * 400
    panel = population.write(contigs=clan.contigs[:2], sites=range(380, SITES))
    scaffold = write_scaffold(child, range(180, 400), clan.contigs[:2])
    child = clan.run(ped=TRIO, panel=panel, scaffold=scaffold)["child"]
    assert set(child.values("JE")) == {".", "reads", "relatives", "scaffold", "panel"}
    assert child.has_origin[400:].any() and child.switches(20) == 0
    options = ["--ped", "family.ped", "--panel", panel, "--scaffold", scaffold, "--threads", "2"]
    shards = [
        succeed("assemble", "reads.bam", "calls.vcf", *options, "--region", contig).stdout
        for contig in clan.contigs
    ]
    assert rows_of("".join(shards)) == output()


@pytest.mark.parametrize(
    "options",
    [{"refine": False}, {"min_jq": 60}, {"regions": "chr1:1-20"}, {"regions": "chr1:1-150"}],
)
def test_all_three_with_next_to_nothing_to_work_on(clan, options):
    population = Population(clan)
    clan.add("father", population.draw()), clan.add("mother", population.draw())
    files = {
        "panel": population.write(),
        "scaffold": write_scaffold(clan.add_child("child"), range(SITES)),
    }
    child = clan.run(ped=TRIO, **files, **options)["child"]
    if "refine" in options:
        assert child.phased.sum() == child.heterozygous.sum() and child.switches() == 0
    else:
        assert child.phased.sum() <= 3


def test_other_ploidies_and_a_second_file_of_calls_keep_their_reads_phase(clan):
    clan.add_trio()
    sites = clan.where(child=1)
    moved, tetraploid = sites[sites < 300][::7], sites[sites >= 590]
    Path("more.vcf").write_text(vcf_text(["chr1"], clan.called, clan.called.values(), moved))
    for site in moved:
        clan.called["child"][site] = "./."
    for site in tetraploid:
        clan.called["child"][site] = "0/0/1/1"
    child = clan.run(ped=TRIO, also=[("more.vcf", "more.out.vcf")])["child"]
    assert child.phased[tetraploid].all() and not child.has_origin[tetraploid].any()
    calls = [call_of(row, 2) for row in rows_of(Path("more.out.vcf").read_text())]
    truth = phased_texts(clan.truth["child"][:, moved])
    right = [call["GT"] == true for call, true in zip(calls, truth, strict=True) if "OQ" in call]
    assert len(right) > 0.8 * len(moved) and all(right)
