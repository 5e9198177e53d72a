"""Tables, trees and calls, as people save them."""

from itertools import permutations, product

import numpy as np
import pytest

from hapwec_cli import HapwecError
from hapwec_cli.association.expected_copies import expected_copies
from hapwec_cli.association.haplotypes import count_haplotypes
from hapwec_cli.association.regions import members_of_regions
from hapwec_cli.formats.cohort.measurements import SampleTable
from hapwec_cli.formats.cohort.reading import read_genotypes, read_measurements
from hapwec_cli.formats.tables.trees import read_tree

NAN = np.nan


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def read_traits(path, asked=(), samples=("x", "y")):
    return SampleTable.read(path, set(samples), None).traits(asked)


def vcf(*records):
    """Each record is ALT, FORMAT and the calls, separated by spaces."""
    samples = [f"s{number}" for number in range(len(records[0].split()) - 2)]
    lines = [
        "##fileformat=VCFv4.2\n##contig=<ID=chr1>",
        " ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *samples]),
    ]
    for position, record in enumerate(records, 1):
        alleles, rest = record.split(" ", 1)
        lines.append(f"chr1 {position} . A {alleles} . . . {rest}")
    return "\n".join(lines).replace(" ", "\t") + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\nx,1.5,NA\ny,-2,3\n",
        "\ufeffid,a,b\r\nx,1.5,\r\ny,-2,3",
        "id;a;b\rx;1,5;#N/A\ry;\N{MINUS SIGN}2;3\r",
        "Trial 3\n\nid\ta\tb\t\nx\t1.5\t.\t\n\t\t\t\ny\t-2\t3e0\t\n",
        '"","a","b"\n"x", "1,5" ,nan\n y ,-2,+3\n',
        ",,,\n,id,a,b\n,x,1.5,NA\n,y,-2,3\n",
        "#FID\tIID\ta\tb\nf\tx\t1.5\tNA\nf\ty\t-2\t3\n",
        "id    a    b\nx   1.5   NA\n  y  -2    3\n",
        '# weighed in May, by hand\n# 5" pots\nid,a,b\nx,1.5,NA\n# z,1,1\ny,-2,3\n',
        "# id a b\nx 1.5 NA\ny -2 3\n",
        "Field trial\nid a b\nx 1.5 NA\ny -2 3\n",
        "Field trial, 2024\nid;a;b\nx;1,5;\ny;-2;3\n",
        '"a" "b"\n"x" 1.5 NA\n"y" -2 3\n',
        "FID IID SEX a b\n1 x 1 1.5 -9\n2 y 2 -2 3\n",
        "a,id,remark,b\n1.5,x,fell over; regrown,NA\n-2,y,,3\n",
        '"","id","a","b","sown"\n"1","x",1.5,NA,2024-05-01\n"2","y",-2,3,2024-05-02\n',
    ],
)
def test_every_spelling_gives_the_same_table(saved, text):
    table = read_traits(saved(text))
    assert (table.samples, table.names) == (["x", "y"], ["a", "b"])
    np.testing.assert_equal(table.values, [[1.5, -2], [NAN, 3]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,a,b\nx,1,2\ny,3,tall\n", "row 'y', column 'b': 'tall' is not a number"),
        ("id,a\nx,inf\ny,1\n", "not a number"),
        ("id,a\nx,2 cm\ny,3 cm\n", "not a number"),
        ("id,a\nx,0\ny,1\nz,2\n", "0 beside 1 and 2"),
        ("id,a\nx,1e999\n", "not a number"),
        ("id,a\nx,1_0\n", "not a number"),
        ('id,a\nx,"1,234"\n', "decimals or thousands"),
        ("id;a\nx;1,5\ny;1.250\n", "decimals or thousands"),
        ("id;a\nx;15\ny;1.250\n", "decimals or thousands"),
        ("id,a\nx,1,5\n", "line 2: the cells do not line up"),
        ("id,a,b\nx,1\n", "line 2: the cells do not line up"),
        ("id,a\nx,1\nx,2\n", "2 rows are named 'x'"),
        ("id,a,a\nx,1,2\n", "2 columns are named 'a'"),
        ("id,a\nx,2\n,1\n", "should name a sample"),
        ("id,a\n", "no values"),
        ("", "holds no table"),
        ("id,a\nx\0,1\n", "binary data"),
        ("id,a\nx,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(HapwecError, match=cause):
        read_traits(saved(text))


@pytest.mark.parametrize(
    ("header", "values", "missing"),
    [
        ("id", "-9 0.3 -1.2 5", 1),
        ("id", "-9 -9 -9 -9 -9 -8.7 -12.5 3.1", 5),
        ("id", "-999 3 4 -9999", 2),
        ("id", "-10 -9 -9 -8 -3 4", 0),
        ("id", "-500.5 -99 300.2 12.1", 0),
        ("IID", "-10 -9 -8 4", 1),
        ("IID", "0 1 2 2 0", 2),
        ("IID", "0 1 1 0", 0),
        ("id", "case control NA Case", 1),
    ],
)
def test_codes_for_missing_values(saved, header, values, missing):
    text = "".join(f"s{number},{value}\n" for number, value in enumerate(values.split()))
    assert np.isnan(read_traits(saved(f"{header},a\n{text}")).values).sum() == missing


def test_samples_are_found_without_a_header_and_beside_row_numbers(saved):
    table = read_traits(saved("f x 1.5\nf y 2.5\n"))
    assert (table.samples, table.names) == (["x", "y"], ["PHENO1"])
    assert read_traits(saved("id,1,2\n1,5,6\n2,7,8\n"), (), "12").names == ["1", "2"]
    assert read_traits(saved("row,id,a\n1,2,5\n2,1,6\n"), ["a"], "12").samples == ["2", "1"]
    assert read_traits(saved("FID IID a\nf x 5\ng x 6\n"), (), ["f_x", "g_x"]).samples[1] == "g_x"


def test_covariates_may_be_words_and_may_stand_beside_the_traits(saved):
    genotypes = read_genotypes(saved("id,m\na,0\nb,1\nc,1\nd,2\n", "genotypes"))
    table = saved("id,sex,age,mass,seen\na,F,1,5,\nb,m,2,6,limps\nc,M,3,7,\nd,,4,8,\n")
    traits, covariates = read_measurements(genotypes, table, None, [], ["sex,age"], None)
    assert (traits.names, covariates.names) == (["mass"], ["sex=f", "sex=m", "age"])
    np.testing.assert_equal(covariates.values, [[1, 0, 0, NAN], [0, 1, 1, NAN], [1, 2, 3, 4]])
    _, covariates = read_measurements(genotypes, table, table, ["mass"], [], None)
    assert covariates.names == ["sex=f", "sex=m", "age", "mass"]


HAPMAP = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c"


@pytest.mark.parametrize(
    "text",
    [
        f"{HAPMAP}\nm1 A/G 2 17{' NA' * 7} AA AG GG\nm2 C/T NA NA{' NA' * 7} TT NN CC\n",
        f"{HAPMAP}\nm1 A/G 2 17{' NA' * 7} A R G\nm2 C/T 0 0{' NA' * 7} T N C\n".replace(" ", "\t"),
        "mass,id,m1,m2\n,,2,un\n,,17,0\n5,a,AA,TT\n6,b,AG,-\n7,c,GG,CC\n",
    ],
)
def test_formats_that_place_their_markers(saved, text):
    genotypes = read_genotypes(saved(text))
    assert genotypes.samples == ["a", "b", "c"]
    assert genotypes.markers[0] == ("m1", "2", 17, "G")
    assert genotypes.markers[1].chromosome == ""
    np.testing.assert_equal(genotypes.counts, [[0, 1, 2], [2, NAN, 0]])


def test_a_cross_carries_its_traits_and_its_design(saved):
    genotypes = read_genotypes(
        saved("mass,Sex,m1,m2\n,,1,X\n5,f,A,H\n#N/A,m,C,H\n7,m,B,A\n8,f,D,A\n")
    )
    np.testing.assert_allclose(genotypes.counts, [[0, 4 / 3, 2, 2 / 3], [1, 2, 0, 0]], 1e-6)
    traits, covariates = read_measurements(genotypes, None, None, [], [], None)
    assert (traits.names, covariates.names) == (["mass"], ["Sex=f", "Sex=m"])


def test_plink_text_and_binary_files(saved):
    raw = "FID IID PAT MAT SEX PHENOTYPE r_1_A r_1_HET 2:17_T(/C)\n"
    raw += "f a 0 0 1 -9 2 0 NA\nf b 0 0 2 3.5 1 1 0\n"
    saved("f a 0 0 1 -9\nf\tb\t0\t0\t2\t3.5\n", "set.fam")
    saved("0 r_1 0 0 A G\n2 . 0 17 T C\n", "set.bim")
    bed = saved(bytes([0x6C, 0x1B, 1, 0b1000, 0b1101]), "set.bed")
    for genotypes in (read_genotypes(saved(raw)), read_genotypes(bed)):
        np.testing.assert_equal(genotypes.counts, [[2, 1], [NAN, 0]])
        np.testing.assert_equal(genotypes.markers, [("r_1", "", NAN, "A"), ("2:17", "2", 17, "T")])
        np.testing.assert_equal(genotypes.carried.traits([]).values, [[NAN, 3.5]])
    with pytest.raises(HapwecError, match="cut short"):
        read_genotypes(saved(bed.read_bytes()[:-1], "set.bed"))


@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_wide_tables_whose_names_have_spaces(saved, mark):
    cells = np.random.default_rng(0).choice(["", "1", "2", "NA"], (20, 150))
    lines = [["id", *map("m{}".format, range(150))]]
    lines += [[f"line {number}", *row] for number, row in enumerate(cells)]
    genotypes = read_genotypes(saved("".join(mark.join(line) + "\n" for line in lines)))
    np.testing.assert_equal(genotypes.counts.T == 2, cells == "2")


def test_a_map_may_lack_markers(saved):
    genotypes = read_genotypes(saved("id,m1,m2,m3\na,0,1,2\n"))
    mapped = genotypes.mapped(saved("marker,chr,pos\nm1,1,2.5\nm2,1,NA\n", "map"))
    expected = [("m1", "1", 2.5, ""), ("m2", "1", NAN, ""), ("m3", "", NAN, "")]
    np.testing.assert_equal(mapped.markers, expected)


@pytest.mark.parametrize(
    ("records", "counts"),
    [
        (["C DS 0.25 . 1.75e0"], [[0.25, NAN, 1.75]]),
        (["C GT:DS 0/1:0.9 0/1 1:0.75"], [[0.9, 1, 1.5]]),
        (["C,G DS 0.123456789,1 2,0 ."], [[0.123456789, 2, NAN], [1, 0, NAN]]),
        (["C GT 0/1/1/1 0/0/0/0 0/1 ./1/1/1"], [[3, 0, 2, NAN]]),
        (["C GT 0/1 1/1", "C GT 0/0 1/1", "C GT 0 1"], [[1, 2], [0, 2], [0, 2]]),
        (["C GT 0 1 ./."], [[0, 1, NAN]]),
    ],
)
def test_dosages_and_ploidies(saved, records, counts):
    np.testing.assert_allclose(read_genotypes(saved(vcf(*records))).counts, counts, 1e-6)


@pytest.mark.parametrize(
    ("cells", "counts", "allele"),
    [
        ("NA 0 1.5 -9", [NAN, 0, 1.5, NAN], ""),
        ("- C L l", [NAN, 0, 1, 1], "L"),
        ("A H B -", [0, 1, 2, NAN], "B"),
        ("AA GA G/G NN", [0, 1, 2, NAN], "G"),
        ("H L H L", [0, 1, 0, 1], "L"),
    ],
)
def test_genotype_tables(saved, cells, counts, allele):
    rows = "".join(f"s{number},{cell}\n" for number, cell in enumerate(cells.split()))
    genotypes = read_genotypes(saved(f"id,chr2:17\n{rows}"))
    np.testing.assert_equal(genotypes.counts, [counts])
    assert genotypes.markers == [("chr2:17", "chr2", 17, allele)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,m\na,A\nb,C\nc,T\n", "has the letters A, C, T"),
        ("id,m\na,A\nb,2\n", "row 'b', column 'm'"),
        ("id,m\na,2\nb,A\n", "row 'b', column 'm'"),
        (vcf("C GT 0/1 0/2"), "at chr1:1"),
        (vcf("C DS 0.5 high"), "DS at chr1:1"),
        (vcf("C GT 0/1 x"), "at chr1:1"),
    ],
)
def test_faulty_genotypes_are_refused(saved, text, cause):
    with pytest.raises(HapwecError, match=cause):
        read_genotypes(saved(text))


def test_random_calls_are_counted_as_written(saved):
    random = np.random.default_rng(0)
    spellings = ["0/0", "0|1", "2/1", "2|2", "./.", ".", "1", "0", ".|1"]
    calls = random.choice(spellings, (30, 12))
    layouts = [("GT", "{}"), ("GT:DP:PS", "{}:7"), ("DP:GT", "7:{}")] * 10
    records = [
        " ".join(["C,GT", keys, *map(layout.format, row)])
        for row, (keys, layout) in zip(calls, layouts, strict=True)
    ]
    genotypes = read_genotypes(saved(vcf(*records, "C DP" + " 3" * 12)))
    expected = [
        [NAN if "." in c else c.count(a) * (2 if len(c) == 1 else 1) for c in row]
        for row in calls
        for a in "12"
    ]
    np.testing.assert_equal(genotypes.counts, [*expected, [NAN] * 12])
    assert [marker.allele for marker in genotypes.markers[:2]] == ["C", "GT"]


def test_open_phase_is_filled_from_the_other_samples(saved):
    calls = vcf(
        "C GT:PS 0|1:5 1|0 0|1:x 0|1:5 0/1 1 0|1:7 ./. ./. 0|1:2 0/0",
        "G GT:PS 0|1:5 1|0:. 0|1:x 1|0:9 0/1 1 1|0:7 1/1 ./. 1|0:2 0/0",
        "T GT" + " 0/1" * 11,
    )
    found = count_haplotypes(saved(calls), saved("1\t0\t2\tgene\n", "regions.bed"))
    assert [marker.allele for marker in found.markers[:2]] == ["C-G", "A-A"]
    assert found.markers[0][:3] == ("gene#1", "chr1", 1)
    # Sample 3 has two phase sets and sample 4 no phase; 6 and 9 truly have the rare pair.
    np.testing.assert_allclose(found.counts[1, [0, 1, 2, 5, 6, 8, 10]], [1, 1, 1, 0, 0, NAN, 2])
    assert 0.8 < found.counts[1, 3] == found.counts[1, 4] < 1
    assert 1.3 < found.counts[0, 7] < 1.8


@pytest.mark.parametrize("ploidy", [2, 3])
def test_expected_copies_match_a_literal_em(ploidy):
    random = np.random.default_rng(ploidy)
    truth = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]])[
        random.choice(4, (60, ploidy), p=[0.5, 0.3, 0.1, 0.1])
    ]
    sets = random.integers(-1, 2, (3, 60))
    alleles, ways = np.moveaxis(truth, 2, 0).copy(), []
    for sample in range(60):
        blocks = np.where(sets[:, sample] < 0, 2 + np.arange(3), sets[:, sample])
        blocks = np.unique(blocks, return_inverse=True)[1]
        shuffles = [random.permutation(ploidy) for _ in range(3)]
        alleles[:, sample] = [alleles[at, sample, shuffles[blocks[at]]] for at in range(3)]
        orders = product(permutations(range(ploidy)), repeat=blocks.max() + 1)
        joined = [[alleles[at, sample, list(o[blocks[at]])] for at in range(3)] for o in orders]
        ways.append([4, 2, 1] @ np.array(joined))
    frequencies = np.ones(8)
    for _ in range(200):
        chances = [frequencies[own].prod(axis=1) for own in ways]
        expected = np.array(
            [
                np.bincount(own.ravel(), np.repeat(c / c.sum(), ploidy), 8)
                for own, c in zip(ways, chances, strict=True)
            ]
        )
        frequencies = expected.sum(axis=0)
    haplotypes, copies = expected_copies(alleles, sets)
    np.testing.assert_allclose(copies, expected.T[haplotypes @ [4, 2, 1]], atol=0.02)
    np.testing.assert_allclose(copies.sum(axis=0), ploidy, 1e-5)


def test_regions_are_half_open_and_may_overlap(saved):
    places = [("1", 10), ("1", 11), ("1", 20), ("1", 21), ("2", 15)]
    found = members_of_regions(saved("chr1\t10\t20\nchr1\t19\t30\nchr3\t0\t99\n"), places)
    assert [members.tolist() for _, members in found] == [[1, 2], [2, 3]]


def test_trees(saved):
    traits = ["a b", "c", "d"]
    assert read_tree(saved("((a_b:1,c:2,x:9):2,\r\n d:3);"), traits) == [([0, 1], 2), ([3, 2], 4)]
    assert read_tree(saved("(d,('a b',c)[note]);"), traits) == [([0, 1], 1), ([2, 3], 2)]
    for text in ("(c,d);", "(a_b,c,d,d);", "((a_b,c,d);", "(a_b:-1,c,d);", "(a_b:x,c,d);", ""):
        with pytest.raises(HapwecError):
            read_tree(saved(text), traits)
