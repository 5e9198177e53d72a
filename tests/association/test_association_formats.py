"""Tables, trees and calls, as people save them."""

import numpy as np
import pytest

from hapwec_cli import HapwecError
from hapwec_cli.association.regions import count_haplotypes, members_of_regions
from hapwec_cli.formats.cohort.genotypes import read_genotypes
from hapwec_cli.formats.tables.spreadsheets import read_measurements
from hapwec_cli.formats.tables.trees import read_tree

NAN = np.nan


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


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
    ],
)
def test_every_spelling_gives_the_same_table(saved, text):
    table = read_measurements(saved(text))
    assert (table.samples, table.names) == (["x", "y"], ["a", "b"])
    np.testing.assert_equal(table.values, [[1.5, -2], [NAN, 3]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,a,b\nx,1,2\ny,3,tall\n", "row 'y', column 'b': 'tall' is not a number"),
        ("id,a\nx,inf\n", "not a number"),
        ("id,a\nx,1e999\n", "not a number"),
        ("id,a\nx,1_0\n", "not a number"),
        ('id,a\nx,"1,234"\n', "decimals or thousands"),
        ("id;a\nx;1,5\ny;1.250\n", "decimals or thousands"),
        ("id;a\nx;15\ny;1.250\n", "decimals or thousands"),
        ("id,a\nx,1,5\n", "line 2: the cells do not line up"),
        ("id,a,b\nx,1\n", "line 2: the cells do not line up"),
        ("id,a\nx,1\nx,2\n", "2 rows are named 'x'"),
        ("id,a,a\nx,1,2\n", "2 columns are named 'a'"),
        ("id,a\nx,2\n,1\n", "first cell is empty"),
        ("id,a\n", "no values"),
        ("", "holds no table"),
        ("id,a\nx,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(HapwecError, match=cause):
        read_measurements(saved(text))


def test_a_likely_code_for_missing_is_pointed_out(saved, caplog):
    read_measurements(saved("id,a\nx,-9\ny,-8\n"))
    assert not caplog.text
    read_measurements(saved("id,a\nx,-9\ny,8\n"))
    assert "if it means missing, write NA" in caplog.text


def test_covariates_may_be_words(saved):
    table = read_measurements(saved("id,sex,age\na,F,1\nb,m,2\nc,M,3\nd,,4\n"), categories=True)
    assert table.names == ["age", "sex=f", "sex=m"]
    np.testing.assert_equal(table.values, [[1, 2, 3, 4], [1, 0, 0, NAN], [0, 1, 1, NAN]])


@pytest.mark.parametrize(
    ("cells", "counts", "allele"),
    [
        ("NA 0 1.5 2", [NAN, 0, 1.5, 2], ""),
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
        (vcf("C GT 0/1 0/2"), "s1 at chr1:1"),
        (vcf("C GT 0/1/1 0/0"), "s0 at chr1:1"),
        (vcf("C GT 0/1 x"), "s1 at chr1:1"),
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
    expected = [[NAN if "." in c else c.count(a) for c in row] for row in calls for a in "12"]
    np.testing.assert_equal(genotypes.counts, [*expected, [NAN] * 12])
    assert [marker.allele for marker in genotypes.markers[:2]] == ["C", "GT"]


def test_haplotypes_need_one_phase_set(saved):
    calls = vcf(
        "C GT:PS 0|1:5 1|0 0|1:5 0/1:5 0/1 1/1 ./. 0 0|1:x",
        "G GT:PS 0|1:5 1|0:. 0|1:9 0|1:5 0/0 0/0 0/0 0 1|0:x",
        "T GT 0/1 0/1 0/1 0/1 0/1 0/1 0/1 0/1 0/1",
    )
    found = count_haplotypes(saved(calls), saved("1\t0\t2\tgene\n", "regions.bed"))
    assert found.markers == [
        ("gene#1", "chr1", 1, "A-A"),
        ("gene#2", "chr1", 1, "C-A"),
        ("gene#3", "chr1", 1, "C-G"),
    ]
    expected = [
        [1, 1, NAN, NAN, 1, 0, NAN, 1, 0],
        [0, 0, NAN, NAN, 1, 2, NAN, 0, 1],
        [1, 1, NAN, NAN, 0, 0, NAN, 0, 0],
    ]
    np.testing.assert_equal(found.counts, expected)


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
