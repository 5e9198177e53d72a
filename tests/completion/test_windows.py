"""Algorithm 1 on the small windows of heterozygous columns that `assemble` makes."""

import itertools

import numpy as np
import pytest

from benchmarks.windows import count_differences
from hapwec_cli.completion.weights import NOISE_BY_QUALITY, weights_by_quality
from hapwec_cli.completion.windows import Windows, guess_signs, orient_windows


def as_windows(*matrices):
    """Each is a pair of reads and qualities."""
    parts = []
    for reads, qualities in matrices:
        reads, qualities = reads[reads.any(1)], qualities[reads.any(1)]
        rows, columns = np.nonzero(reads)
        phreds = qualities[rows, columns]
        weights = weights_by_quality(np.bincount(phreds))[phreds]
        values = reads[rows, columns].astype(float)
        parts.append(
            (np.uint32(rows), np.uint32(columns), values, weights**2, NOISE_BY_QUALITY[phreds])
        )
    return Windows(
        np.cumsum([0, *(len(part[0]) for part in parts)]),
        np.cumsum([0, *(reads.shape[1] for reads, _ in matrices)]),
        *map(np.concatenate, zip(*parts, strict=True)),
    )


def window_signs(reads, qualities):
    return orient_windows(as_windows((reads, qualities)))


def same_phase(signs, haplotype):
    return abs(signs @ np.array(haplotype)) == len(haplotype)


def noisy_window(random, rows, columns, lowest, highest, sampling=1.0):
    haplotype = random.choice([-1, 1], columns)
    qualities = random.integers(lowest, highest, (rows, columns))
    truth = np.outer(random.choice([-1, 1], rows), haplotype)
    reads = np.where(random.random(truth.shape) < 10 ** (-qualities / 10), -truth, truth)
    return haplotype, reads * (random.random(truth.shape) < sampling), qualities


@pytest.mark.parametrize("layout", ["chain", "tree", "band"])
def test_a_clean_connected_window_is_exact(layout):
    random = np.random.default_rng(0)
    for _ in range(500):
        count = random.integers(2, 25)
        seen = []
        for column in range(1, count):
            other = random.integers(column) if layout == "tree" else column - 1
            end = column + (random.integers(1, 7) if layout == "band" else 1)
            row = np.zeros(count, int)
            row[other] = row[column:end] = 1
            seen += [row] * random.choice([1, 1, 2, 40])
        haplotype = random.choice([-1, 1], count)
        sides = np.where(random.random((len(seen), 1)) < random.choice([0, 0.5]), -1, 1)
        reads = random.permutation(seen) * sides * haplotype
        qualities = random.integers(0, random.choice([1, 6, 41, 256]), reads.shape)
        assert same_phase(window_signs(reads, qualities), haplotype)


@pytest.mark.parametrize("qualities, expected", [([40, 4, 4], [1, 1]), ([20, 20, 20], [1, -1])])
def test_one_good_read_outweighs_two_bad_ones(qualities, expected):
    reads = np.array([[1, 1], [1, -1], [-1, 1]])
    assert same_phase(window_signs(reads, np.column_stack([qualities] * 2)), expected)


def test_a_window_has_signs_even_when_zero_is_feasible():
    haplotype, *window = noisy_window(np.random.default_rng(1), 150, 12, 6, 7)  # 4·P is over 1
    assert same_phase(window_signs(*window), haplotype)


def test_the_steps_take_a_wrong_start_to_the_signs_of_a_full_solve():
    random = np.random.default_rng(2)
    windows = as_windows(*(noisy_window(random, 16, 14, 3, 14, 0.5)[1:] for _ in range(150)))
    counts = count_differences(windows, np.arange(150))
    assert counts["the start alone"] > 40
    assert counts["as `assemble` solves"] < 15 and counts["from a blind start"] < 15


def test_the_steps_find_the_likeliest_phase_more_often_than_the_start():
    random = np.random.default_rng(2)
    candidates = np.array([(1, *rest) for rest in itertools.product([-1, 1], repeat=7)])
    by_start = by_solver = 0
    for _ in range(400):
        _, reads, qualities = noisy_window(random, 24, 8, 4, 14, 0.6)
        evidence = reads * np.log(10 ** (qualities / 10) - 1) / 2
        likeliest = candidates[np.log(np.cosh(evidence @ candidates.T)).sum(axis=0).argmax()]
        by_start += same_phase(guess_signs(as_windows((reads, qualities)))[0], likeliest)
        by_solver += same_phase(window_signs(reads, qualities), likeliest)
    assert by_solver > max(by_start, 350)
