"""`--ped`."""

from pathlib import Path

import numpy as np
import pytest
from clan import ISLAND, SITES, TRIO, Clan, vcf_text
from running import refusal, succeed
from toy import call_of, rows_of

from hapwec_cli import HapwecError, assemble

EVERYONE = ("father", "mother", "child")


def assert_paternal_first(child, share=1.0):
    assert child.as_true[child.has_origin].all()
    assert child.has_origin.sum() >= share * child.heterozygous.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_child_is_one_block_with_the_fathers_alleles_on_the_left(folder, seed):
    child = Clan(seed).add_trio().run(ped=TRIO)["child"]
    assert_paternal_first(child, 0.98)
    assert child.blocks <= 2 and child.switches() == 0


def test_junctions_say_whether_they_rest_on_reads_or_relatives(clan):
    child = clan.add_trio().run(ped=TRIO)["child"]
    sites = np.flatnonzero(child.has_origin)
    expected = np.where(np.diff(sites // ISLAND), "relatives", "reads")
    assert child.values("JE")[sites].tolist() == [".", *expected]


def test_parents_are_phased_by_their_child_but_have_no_origin(clan):
    results = clan.add_trio().run(ped=TRIO)
    for parent in results["father"], results["mother"]:
        assert parent.blocks == 1 and parent.switches() == 0 and not parent.has_origin.any()
        assert parent.phased.sum() > 0.98 * parent.heterozygous.sum()


def test_a_parents_reads_settle_the_sites_where_all_three_are_heterozygous(clan):
    results = clan.add_trio().run(["father"], TRIO)
    sites = clan.where(father=1, mother=1, child=1)
    assert_paternal_first(results["child"], 0.98)
    assert results["child"].has_origin[sites].mean() > 0.9
    assert results["mother"].phased[sites].mean() > 0.9 and results["mother"].switches() == 0


def test_one_parent_is_enough(clan):
    clan.add_trio()
    del clan.called["father"]
    assert_paternal_first(clan.run(ped="f child 0 mother 1 0")["child"], 0.9)


def test_a_chosen_sample_alone_is_written(clan):
    results = clan.add_trio().run(EVERYONE, TRIO, samples="child")
    assert_paternal_first(results["child"], 0.98)
    assert not results["father"].phased.any()


def test_reads_put_a_new_mutation_on_its_parents_haplotype(clan):
    clan.add_trio()
    sites, child = clan.where(father=0, mother=0)[::12], clan.truth["child"]
    child[np.arange(len(sites)) % 2, sites] = 1
    clan.add("child", child)
    child = clan.run(ped=TRIO)["child"]
    assert child.has_origin[sites].sum() > 10
    assert_paternal_first(child, 0.98)


def test_wrong_genotypes_harm_nothing(clan):
    clan.add_trio()
    for site in clan.where(father=1, mother=1, child=1)[::8]:  # as if he had passed the other
        clan.called["father"][site] = "0/0" if clan.truth["child"][0, site] else "1/1"
    false = clan.where(father=1, mother=0, child=0)[::15]
    for site in false:
        clan.called["child"][site] = "0/1"
    results = clan.run(EVERYONE, TRIO)
    assert_paternal_first(results["child"], 0.95)
    assert not results["child"].phased[false].any()
    assert [result.switches() for result in results.values()] == [0, 0, 0]


def test_wrong_genotypes_at_the_end_of_a_block_neither_cut_it_off_nor_pass_for_reads(clan):
    clan.add_trio()
    for site in clan.where(father=1, mother=0)[-3:]:
        clan.called["child"][site] = "0/0" if clan.truth["child"][0, site] else "0/1"
    for site in clan.where(father=1, mother=2)[-3:]:
        clan.called["child"][site] = "0/1" if clan.truth["child"][0, site] else "1/1"
    father = clan.run(["father"], TRIO)["father"]
    sites = np.flatnonzero(father.values("PS") == father.values("PS")[clan.where(father=1)[0]])
    assert len(sites) > 0.95 * father.heterozygous.sum()
    assert set(father.values("JE")[sites[1:][np.diff(sites // ISLAND) > 0]]) == {"relatives"}


def test_a_genotype_of_low_quality_gives_no_phase(clan):
    clan.add_trio().write(["mother"])
    site = clan.where(father=2, mother=1, child=1)[0]
    calls = [[f"{call}:50" for call in column] for column in clan.called.values()]
    calls[0][site] = "0/0:2"
    Path("calls.vcf").write_text(vcf_text(["chr1"], clan.called, calls, keys="GT:GQ"))
    Path("trio.ped").write_text(TRIO)
    assemble("reads.bam", "calls.vcf", "out.vcf", ped="trio.ped")
    assert call_of(rows_of(Path("out.vcf").read_text())[site], 2)["GT"] != "0|1"


def test_reads_keep_a_parent_right_across_a_crossover(clan):
    clan.add("father"), clan.add("mother")
    islands = np.arange(SITES) // ISLAND
    heterozygous = clan.where(father=1)
    crowded = np.bincount(islands[heterozygous]).argmax()
    crossover = heterozygous[islands[heterozygous] == crowded][3]
    clan.add_child("child", sides=((np.arange(SITES) >= crossover) * 1, 0))
    clan.write(EVERYONE, depth=5)
    Path("trio.ped").write_text(TRIO)
    assemble("reads.bam", "calls.vcf", "out.vcf", ped="trio.ped")
    rows = rows_of(Path("out.vcf").read_text())
    calls = [call_of(rows[site]) for site in heterozygous]
    assert len({call["PS"] for call in calls}) == 1
    firsts = np.array([int(call["GT"][0]) for call in calls])
    assert len(set(firsts == clan.truth["father"][0, heterozygous])) == 1


def test_a_hotspot_in_the_map_ends_a_parents_block_but_not_the_childs(clan):
    Path("map").write_text("pos chr cM\n1 1 0\n17990 1 0\n18010 1 80\n36000 1 80\n")
    results = clan.add_trio().run(EVERYONE, TRIO, map="map")
    assert results["father"].blocks == 2
    assert_paternal_first(results["child"], 0.98)


def test_three_generations(clan):
    clan.add("grandfather"), clan.add("grandmother"), clan.add("mother")
    clan.add_child("father", "grandfather", "grandmother"), clan.add_child("child", sides=(1, 0))
    results = clan.run(ped=TRIO + "f father grandfather grandmother 1 0\n")
    assert_paternal_first(results["child"], 0.98)
    # The child's reads reach the father's sites where his parents are both heterozygous.
    assert_paternal_first(results["father"], 0.98)
    assert results["grandmother"].blocks == 1 and results["grandmother"].switches() == 0


def test_a_sibling_settles_what_the_parents_leave_open(clan):
    clan.add_trio().add_child("sister", sides=(1, 0))
    clan.add("stranger")  # a run needs somebody's reads
    ped = TRIO + "f sister father mother 2 0\nf stranger 0 0 0 0\nf half stranger mother 0 0"
    child = clan.run(["stranger"], ped)["child"]
    assert child.has_origin[clan.where(father=1, mother=1, child=1)].all()
    assert_paternal_first(child)


@pytest.mark.parametrize(("sides", "joined"), [((1, 0), True), ((1, 1), False), ((0, 0), False)])
def test_siblings_without_parents_help_where_they_share_one_haplotype(clan, sides, joined):
    clan.add_trio().add_child("sister", sides=sides)
    del clan.called["father"], clan.called["mother"]
    child = clan.run(ped=TRIO + "f sister father mother 2 0\n")["child"]
    assert child.switches() == 0 and not child.has_origin.any()
    assert (child.blocks < 10) == joined


@pytest.mark.parametrize("missing", [None, "mother"])
def test_uniparental_disomy_gives_no_wrong_phase(clan, caplog, missing):
    clan.add_trio()
    child, disomy = clan.truth["child"], slice(200, 450)
    child[0, disomy] = clan.truth["mother"][1, disomy]
    clan.add("child", child)
    clan.called.pop(missing, None)
    results = clan.run([name for name in EVERYONE if name != missing], TRIO)
    assert not results["child"].has_origin[disomy].any()
    assert_paternal_first(results["child"], 0 if missing else 0.2)
    assert all(result.switches() == 0 for result in results.values())
    assert missing or "child has no haplotype of father" in caplog.text


@pytest.mark.parametrize("haploid", [False, True])
@pytest.mark.parametrize("sex", [1, 2])
def test_x(clan, sex, haploid):
    """The first 100 sites are pseudoautosomal. Beyond them men have some false calls."""
    clan.contigs, single = ["chrX"], slice(100, None)
    father, _ = clan.add("father"), clan.add("mother")
    father[1, single] = father[0, single]
    clan.add("father", father)
    child = clan.add_child("child")
    if sex == 1:
        child[0, single] = child[1, single]
        clan.add("child", child)
    men = ["father", "child"][: 3 - sex]
    for man in men:
        if haploid:
            clan.called[man][single] = map(str, clan.truth[man][0, single])
        clan.called[man][130::40] = ["0/1"] * 12
    results = clan.run(["mother"], f"f child father mother {sex} 0")
    assert not any(results[man].phased[single].any() for man in men)
    assert_paternal_first(results["child"], 0.5 if sex == 1 else 0.9)
    assert results["mother"].blocks == 1 and results["mother"].switches() == 0


def test_parents_swapped_with_each_other_show_on_x(clan):
    clan.contigs = ["X"]
    clan.add("mother", clan.add("father")[[0, 0]] ^ 1), clan.add_child("child")
    with pytest.raises(HapwecError, match="father father has two X .* seem swapped"):
        clan.run(ped=TRIO)


@pytest.mark.parametrize("missing", [None, "mother"])
def test_an_unrelated_parent_is_named(clan, missing):
    clan.add_trio().add("father")
    clan.called.pop(missing, None)
    with pytest.raises(HapwecError, match="father is not the father of child") as error:
        clan.run(ped=TRIO)
    assert "mother" not in str(error.value)
    assert clan.run(ped=TRIO, identity_check=False)["child"].switches() == 0


def test_a_child_swapped_with_a_parent_stops_the_command(clan):
    clan.add_trio().write(["child"])
    Path("trio.ped").write_text("f father child mother 1 0\n")
    message = refusal("assemble", "reads.bam", "calls.vcf", "--ped", "trio.ped")
    assert "mother is not the mother of father" in message


@pytest.mark.parametrize(
    ("ped", "message"),
    [
        ("", "names nobody"),
        ("f child father mother", "line 1: not a line of a pedigree"),
        (TRIO + "f father child mother 1 0", "their own ancestor"),
        ("f child child mother 1 0", "child is their own ancestor"),
        ("f child father father 1 0", "father is the mother of child, but"),
        (TRIO + "f father 0 0 2 0", "father is the father of child, but"),
        (TRIO + "f child father 0 1 0", "line 2: child was listed before"),
        ("f kid father mother 1 0", "does not name child"),
    ],
)
def test_a_bad_pedigree_is_refused(clan, ped, message):
    with pytest.raises(HapwecError, match=message):
        clan.add_trio().run(ped=ped)


@pytest.mark.parametrize(
    "ped",
    [
        "\ufeff#FID IID PAT MAT SEX PHENO\r\n\r\nf\tchild\tfather\tmother\t-9\t-9\r\n",
        "FamilyID SampleID FatherID MotherID Sex Population\nf  child father mother 0 CEU A A G T",
        '"f" "child" "father" "mother" 2.0 "0"\n"f" "father" "0" "0" 1.0 "0"\n',
        "my family\tchild\tfather\tmother\t0\t0\nmy family\tfather\t.\t.\t1\t0\n",
    ],
)
def test_pedigrees_as_people_save_them(clan, ped):
    assert_paternal_first(clan.add_trio().run(ped=ped)["child"], 0.98)


def test_samples_may_be_named_as_plink_writes_them(clan):
    clan.add("a_1"), clan.add("a_2"), clan.add_child("a_3", "a_1", "a_2")
    assert_paternal_first(clan.run(["a_3"], "a 3 1 2 0 0\nb 3 2 1 0 0\n")["a_3"], 0.98)


def test_the_table_and_a_later_plain_run(clan):
    clan.add_trio().run(ped=TRIO)
    lines = succeed("assemble", "reads.bam", "calls.vcf", "--ped", "family.ped", "--format", "tsv")
    header, *rows = (line.split("\t") for line in lines.stdout.splitlines())
    assert header[-2:] == ["origin_quality", "junction_evidence"]
    assert {row[-1] for row in rows} == {".", "reads", "relatives"}
    assert {row[0] for row in rows if row[-2] != "."} == {"child"}
    assemble("reads.bam", "out.vcf", "again.vcf")
    calls = [call_of(row, 2) for row in rows_of(Path("again.vcf").read_text())]
    assert {call.get(key, ".") for call in calls for key in ("OQ", "JE")} == {"."}
