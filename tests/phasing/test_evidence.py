"""The kernels between reads and the matrix, each against a slow and literal version."""

import random
from contextlib import ExitStack
from functools import cache

import numpy as np
import pysam
import pytest
from toy import Read, snv

from hapwec_cli.evidence.job import Selection, open_inputs
from hapwec_cli.evidence.matrix_builder import build_matrix
from hapwec_cli.evidence.reads import realignment, snippets, walking
from hapwec_cli.evidence.reads.samples import Ownership
from hapwec_cli.model.matrix import SAME_ALIGNMENT, SAME_TEMPLATE
from hapwec_cli.model.observations import OBSERVATION
from hapwec_cli.runtime.kernels import kernel
from hapwec_cli.runtime.workers import Workers


@kernel
def align(read, size, template, start, drift, shifted_start, extension):
    return realignment.align(read, size, template, start, drift, shifted_start, extension)


@pytest.mark.parametrize("seed", range(20))
def test_alignment_sums_every_path_in_the_band(seed):
    rng = np.random.default_rng(seed)
    size, start, drift, shifted = int(rng.integers(1, 15)), 20, int(rng.integers(-4, 5)), 0.01
    template, read = rng.integers(0, 5, 70).astype(np.uint8), realignment.new_read()
    read.emissions[:size] = rng.uniform(0, 1, (size, 5))
    read.insertions[:size], read.deletions[:size] = rng.uniform(0, 0.1, (2, size))
    diagonals = range(min(drift, 0) - 2, max(drift, 0) + 3)

    extension = 0.25 * (seed % 2)

    @cache
    def chances(used, column):
        """Of the first `used` bases before this column, ending in a match or each kind of gap."""
        if column - start - used not in diagonals:
            return 0.0, 0.0, 0.0
        if used == 0:
            return 1.0 if column == start else shifted, 0.0, 0.0
        insertion, deletion = read.insertions[used - 1], read.deletions[used - 1]
        emission = read.emissions[used - 1, template[column - 1]]
        above, left = chances(used - 1, column), chances(used, column - 1)
        return (
            sum(chances(used - 1, column - 1)) * emission,
            (sum(above) * insertion + above[1] * extension) / 4,
            (sum(left) * deletion + left[2] * extension) * (used < size),
        )

    total = sum(sum(chances(size, start + size + diagonal)) for diagonal in diagonals)
    assert align(read, size, template, start, drift, shifted, extension) == pytest.approx(
        total, rel=1e-9
    )


@pytest.mark.parametrize("seed", range(4))
def test_snippets_hold_the_bases_that_pysam_aligns_to_each_window(seed, toy, folder):
    rng = random.Random(seed)
    toy.records, toy.reads = [snv(p) for p in sorted(rng.sample(range(20, 900), 60))], []
    for number in range(40):
        parts = [(rng.randint(1, 5), "S")]
        for _ in range(25):
            parts += [
                (rng.randint(1, 20), rng.choice("M=X")),
                (rng.randint(1, 4), rng.choice("ID")),
            ]
        parts.append((5, "M"))
        length = sum(size for size, operation in parts if operation != "D")
        cigar = "".join(f"{size}{operation}" for size, operation in parts)
        bases, qualities = ("".join(rng.choices(letters, k=length)) for letters in ("ACGT", "+5?I"))
        toy.reads.append(Read(f"r{number}", rng.randrange(700), cigar, bases, qualities))
    toy.write(folder)
    expected = []
    with pysam.AlignmentFile("reads.bam") as bam:
        for read in bam:
            for index, record in enumerate(toy.records):
                origin = record.position - 1 - snippets.MARGIN
                if read.reference_start < record.position <= read.reference_end:
                    expected.append((index, window_of(read, origin, 2 * snippets.MARGIN + 1)))
    with ExitStack() as cleanup, Workers(1) as workers:
        inputs = open_inputs(["reads.bam"], "calls.vcf", None, Selection(), workers, cleanup)
        sites = next(inputs.store.groups(["chr1"])).sites
        reads = walking.make_filter(0, False, 0, np.zeros(1, np.int64), Ownership({}, 0))
        found = []
        for records in inputs.collector.sources[0].all_records(workers):
            seen, pool = walking.cut_snippets(records.data, sites, reads, "reads.bam")
            found += [(o["site"], pool[o["snippet"] :][: o["length"]].tolist()) for o in seen]
    assert len(found) > 300 and found == expected


def window_of(read, origin, width):
    packed, offset = [], -1
    for base, position in read.get_aligned_pairs():
        offset = offset if position is None else position - origin
        place = offset + (position is None)
        if base is not None and 0 <= place < width and (position is not None or packed):
            level, code = read.query_qualities[base] // 2, "ACGT".index(read.query_sequence[base])
            packed.append(place << 8 | (position is None) << 7 | level << 2 | code)
    return packed


@pytest.mark.parametrize("seed", range(8))
def test_the_matrix_has_one_row_per_molecule_and_one_entry_per_site(seed):
    rng = np.random.default_rng(seed)
    seen = np.zeros(300, OBSERVATION)
    seen["molecule"], seen["site"] = rng.integers(0, 40, 300), np.sort(rng.integers(0, 25, 300))
    seen["start"], seen["allele"] = rng.integers(0, 2, (2, 300))
    seen["quality"] = rng.choice([30, 9, 12, 25], 300)
    rows = {}
    fields = ["molecule", "site", "start", "allele", "quality"]
    for molecule, site, start, allele, quality in seen[fields].tolist():
        score = quality if allele else -quality
        row = rows.setdefault(molecule, [])
        if row and row[-1][0] == site:
            old = row[-1][1]
            row[-1][1] = old + score if old * score < 0 else max(old, score, key=abs)
        else:
            row.append(
                [site, score, SAME_TEMPLATE if row and row[-1][3] != start else SAME_ALIGNMENT, 0]
            )
        row[-1][3] = start
    entries = build_matrix(seen, np.arange(25), np.arange(25)).entries
    for number, row in enumerate(rows.values()):
        own = entries[entries["row"] == number][["column", "allele", "quality", "join"]].tolist()
        found = [(column, q if allele else -q, join) for column, allele, q, join in own]
        assert found == [tuple(entry[:3]) for entry in row]
