"""Disjoint sets of numbers. Each number has a parent, and a set's root is its own."""

import numpy as np

from hapwec_cli.runtime.kernels import helper, kernel, widen


@helper
def find_root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = widen(parents[member])
    return member


@kernel
def unite(parents: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Join each pair in turn, and return those that were still apart. Parents end as roots."""
    joined = np.empty(len(first), np.bool_)
    for pair in range(len(first)):
        one, other = find_root(parents, first[pair]), find_root(parents, second[pair])
        joined[pair] = one != other
        parents[max(one, other)] = min(one, other)
    for member in range(len(parents)):
        parents[member] = find_root(parents, member)
    return joined
