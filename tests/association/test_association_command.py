"""`hapwec associate`, run as users run it."""

import csv
import re
from pathlib import Path

import numpy as np
import pysam.bcftools
import pytest
from association_problems import simulate, write_csv, write_vcf
from association_traits import write_plink
from running import refusal, succeed

from hapwec_cli import HapwecError, associate

EXAMPLE = Path(__file__).parents[2] / "data" / "association"
VCF, TRAITS, GENES = EXAMPLE / "cohort.vcf", EXAMPLE / "traits.csv", EXAMPLE / "genes.bed"
ADJUSTED = ["associate", VCF, TRAITS, "--covariates", EXAMPLE / "covariates.csv"]
SAMPLES = [f"s{number}" for number in range(120)]


def rows(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def effects(text):
    return {(row["marker"], row["trait"]): float(row["effect"]) for row in rows(text)}


def test_the_example_lists_its_true_effects_on_any_threads(tmp_path):
    plot = tmp_path / "plot.png"
    done = succeed(*ADJUSTED, "-p", "graph", "-t", 1, "--plot", plot)
    found, truth = rows(done.stdout), effects((EXAMPLE / "true_effects.tsv").read_text())
    assert set(truth) <= set(effects(done.stdout))
    assert len(found) <= 1.1 * len(truth)
    for row in found[: len(truth)]:
        error = float(row["effect"]) - truth[row["marker"], row["trait"]]
        assert abs(error) < 3.5 * float(row["standard_error"])
    rates = [float(row["q_value"]) for row in found]
    assert rates == sorted(rates) and rates[-1] <= 0.1
    assert plot.read_bytes().startswith(b"\x89PNG")
    threaded = succeed(*ADJUSTED, "-p", "graph", "-t", 3, "-q", "--fdr", 1e-4)
    assert threaded.stderr == ""
    assert rows(threaded.stdout) == [row for row in found if float(row["q_value"]) <= 1e-4]


def test_the_full_fit_is_written_and_can_be_repeated_by_hand(tmp_path):
    fit, scores, again = (tmp_path / name for name in ("fit", "scores", "again"))
    done = succeed(*ADJUSTED, "-p", "graph", "-t", 1, "--fit", fit, "--scores", scores)
    found, truth = effects(fit.read_text()), effects((EXAMPLE / "true_effects.tsv").read_text())
    assert {pair for pair, effect in found.items() if abs(effect) > 0.4} == set(truth)
    assert all(found[pair] == pytest.approx(truth[pair], abs=0.5) for pair in truth)
    assert sum(0.3 < float(row["held_out_r2"]) < 0.6 for row in rows(scores.read_text())) == 10
    by_hand = re.search("fitted with (.*)", done.stderr)[1].split()
    succeed(*ADJUSTED, "-p", "graph", "-t", 3, *by_hand, "--fit", again)
    assert again.read_text() == fit.read_text()


def test_under_the_lasso_a_trait_does_not_depend_on_the_other_columns(tmp_path):
    cohort = simulate("scattered", 120, 80, 3, seed=0, heritability=0.7)
    cohort.traits[0, :20] = cohort.traits[1, 90:] = np.nan
    write_vcf(tmp_path / "vcf", cohort.alleles, SAMPLES)
    write_csv(tmp_path / "traits", ["a", "b", "c"], SAMPLES, cohort.traits)
    whole = associate(tmp_path / "vcf", tmp_path / "traits")
    alone = associate(tmp_path / "vcf", tmp_path / "traits", trait_columns="b")
    assert alone.loci and alone.loci == [locus for locus in whole.loci if locus.trait == "b"]
    np.testing.assert_equal(alone.effects[:, 0], whole.effects[:, 1])
    assert alone.held_out_r2[0] == whole.held_out_r2[1]


def test_plink_files_carry_their_trait_and_are_not_overwritten(tmp_path):
    cohort = simulate("scattered", 200, 60, 1, seed=0, heritability=0.8)
    status = np.where(np.arange(200) < 10, 0, 1 + (cohort.traits > np.median(cohort.traits)))
    write_plink(tmp_path / "set", cohort.genotypes, status)
    done = succeed("associate", tmp_path / "set", "--plot", tmp_path / "plot.pdf")
    assert "190 samples" in done.stderr and "log odds" in done.stderr
    best = rows(done.stdout)[0]
    assert float(best["effect"]) * cohort.effects[0, int(best["marker"])] > 1
    assert "is an input" in refusal("associate", tmp_path / "set.bed", "-o", tmp_path / "set.fam")


def test_all_penalties_combine(tmp_path):
    tree = tmp_path / "tree.nwk"
    names = TRAITS.read_text().splitlines()[0].split(",")[1:]
    tree.write_text(f"(({','.join(names[:5])}),({','.join(names[5:])}));")
    arguments = ["--groups", GENES, "--tree", tree]
    for name in ("fused", "group", "graph-weighted", "temporal", "tree"):
        arguments += ["-p", name, "--strength", f"{name}=0.01"]
    done = succeed(*ADJUSTED, *arguments, "--fit", tmp_path / "fit")
    assert ("m14", "leaf_area") in effects(done.stdout)
    assert ("m14", "leaf_area") in effects((tmp_path / "fit").read_text())


def test_vcf_bcf_pipe_and_table_agree(tmp_path):
    cohort = simulate("runs", 120, 40, 2, seed=0)
    vcf, bcf, table, traits, places = (tmp_path / name for name in ("vcf", "bcf", "g", "t", "m"))
    write_vcf(vcf, cohort.alleles, SAMPLES)
    bcf.write_bytes(pysam.bcftools.view("-Ob", str(vcf)))
    write_csv(traits, ["a", "b"], SAMPLES, cohort.traits)
    order = [*np.random.default_rng(0).permutation(20), *range(20, 40)]
    write_csv(table, [f"m{n}" for n in order], SAMPLES[::-1], cohort.genotypes[order, ::-1])
    places.write_text("marker,chr,pos\n" + "".join(f"m{n},{n // 20},{n}\n" for n in range(40)))
    expected = associate(vcf, traits, penalties="fused").effects
    assert expected.any()
    np.testing.assert_equal(associate(bcf, traits, penalties="fused").effects, expected)
    mapped = associate(table, traits, penalties="fused", marker_map=places)
    np.testing.assert_equal(mapped.effects, expected)
    piped = succeed("associate", "-", traits, "-p", "fused", input=vcf.read_text())
    listed = [(locus.marker.name, locus.trait) for locus in mapped.loci]
    assert listed and list(effects(piped.stdout)) == listed


def test_a_haplotype_is_found_in_the_units_of_the_trait(tmp_path):
    alleles = np.random.default_rng(0).integers(2, size=(6, 240))
    copies = ((alleles[0] == 1) & (alleles[1] == 0) & (alleles[2] == 1)).reshape(-1, 2).sum(axis=1)
    write_vcf(tmp_path / "vcf", alleles, SAMPLES)
    write_csv(tmp_path / "traits", ["mass"], SAMPLES, [5000 + 250 * copies])
    done = succeed("associate", tmp_path / "vcf", tmp_path / "traits", "--haplotypes", GENES)
    (row,) = rows(done.stdout)
    assert row["allele"] == "G-A-G"
    assert float(row["effect"]) == pytest.approx(250, rel=1e-3)


def test_the_haplotypes_of_a_region_are_one_locus(tmp_path):
    random = np.random.default_rng(0)
    alleles = random.integers(2, size=(6, 240))
    mass = (alleles[:3].sum(axis=0) % 3 == 0).reshape(-1, 2).sum(axis=1)  # two haplotypes act
    write_vcf(tmp_path / "vcf", alleles, SAMPLES)
    write_csv(tmp_path / "traits", ["mass"], SAMPLES, [mass + random.normal(0, 0.3, 120)])
    loci = associate(tmp_path / "vcf", tmp_path / "traits", haplotypes=GENES, fdr=0.01).loci
    assert [locus.marker.allele in ("A-A-A", "G-G-G") for locus in loci] == [True]


def test_what_is_left_out_is_counted_and_names_stay_text(tmp_path):
    header, *lines = (line.split(",")[:2] for line in TRAITS.read_text().splitlines())
    text = "".join(
        f"{sample},{value},{value if n > 6 else 'NA'},1\n"
        for n, (sample, value) in enumerate(lines[3:])
    )
    traits, plot = tmp_path / "traits.csv", tmp_path / "plot.svg"
    traits.write_text(f"id,=1+1,$\\oops$ 葉,flat\n{text}stranger,1,1,1\n")
    done = succeed("associate", VCF, traits, "--plot", plot)
    assert "with no genotypes: 1 (stranger)" in done.stderr
    assert f"lack values in {traits}: 3 (plant000" in done.stderr
    assert "values: 1 (flat)" in done.stderr
    assert "147 samples, 100 markers, 2 traits; missing: 0 genotypes, 7 trait values" in done.stderr
    assert {trait for _, trait in effects(done.stdout)} == {"'=1+1", "$\\oops$ 葉"}


def test_nothing_selected_is_a_header_and_a_plot(tmp_path):
    done = succeed(*ADJUSTED, "--fdr", 1e-30, "--plot", tmp_path / "plot.pdf")
    columns = "marker chromosome position allele trait effect standard_error p_value q_value"
    assert done.stdout.split() == [*columns.split(), "start", "end"]


def test_bad_input_leaves_no_output(tmp_path):
    traits = tmp_path / "traits.csv"
    traits.write_text("id,mass\nplant000,2\nplant001,heavy\n")
    outputs = [
        "-o",
        tmp_path / "a.tsv",
        "--scores",
        tmp_path / "b.tsv",
        "--plot",
        tmp_path / "c.png",
    ]
    assert "row 'plant001', column 'mass'" in refusal("associate", VCF, traits, *outputs)
    assert "is an input" in refusal("associate", VCF, traits, "-o", traits)
    assert "NAME=NUMBER" in refusal("associate", VCF, TRAITS, "--strength", "0.1")
    assert list(tmp_path.iterdir()) == [traits]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"penalties": "ridge"}, "choose penalties from"),
        ({"penalties": "group"}, "need each other"),
        ({"groups": GENES}, "need each other"),
        ({"penalties": "fused", "haplotypes": GENES}, "no neighbours"),
        ({"strengths": {"graph": 1}}, "the model has lasso"),
        ({"strengths": {"lasso": float("nan")}}, "must be from"),
        ({"folds": 1}, "--folds"),
        ({"fdr": 10}, "--fdr"),
        ({"min_maf": 0.499999}, "lower --min-maf"),
        ({"trait_columns": ["height"]}, "has no column 'height'"),
        ({"covariates": EXAMPLE / "absent.csv"}, "cannot open"),
    ],
)
def test_options_that_make_no_sense(options, cause):
    with pytest.raises(HapwecError, match=cause):
        associate(VCF, TRAITS, **options)


def test_traits_that_cannot_be_fitted(tmp_path):
    traits, samples = tmp_path / "traits.csv", [f"plant{number:03}" for number in range(20)]
    write_csv(traits, ["a"], SAMPLES, [range(120)])
    with pytest.raises(HapwecError, match="0 samples with values.*s0.*plant000"):
        associate(VCF, traits)
    with pytest.raises(HapwecError, match="holds no traits"):
        associate(VCF)
    for count, cause in ((1, "two or more traits"), (400, "edges, over"), (5001, "5,000 traits")):
        write_csv(traits, [f"t{n}" for n in range(count)], samples, [range(20)] * count)
        with pytest.raises(HapwecError, match=cause):
            associate(VCF, traits, penalties="graph")
