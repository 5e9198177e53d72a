"""Judging each link of a spanning forest by all the links that cross the same cut.

When the links round a cycle contradict each other, any one of them may be the chimera. Each then
looks strong alone, but its cut has no net support.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.model.union_find import find_root
from hapwec_cli.phasing.levels import Links
from hapwec_cli.runtime.kernels import helper, kernel, widen


class _Forest(NamedTuple):
    """Per column."""

    trees: np.ndarray  # union-find
    degrees: np.ndarray
    upward: np.ndarray  # the XOR of its links' numbers, and at last the link to its parent
    order: np.ndarray  # children before parents
    parents: np.ndarray
    depths: np.ndarray
    jumps: np.ndarray  # an ancestor, chosen so that any other is reached in logarithmic time


def join_along_forest(
    links: Links, needed: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Join across each link whose odds, and those of its cut, reach its `needed`.

    Returns each column's root, and the sign that makes it agree with its group.
    """
    forest = _Forest(*np.zeros((len(_Forest._fields), count), np.int64))
    forest.trees[:] = forest.parents[:] = forest.jumps[:] = np.arange(count)
    roots, signs = np.arange(count, dtype=np.int32), np.ones(count, np.int8)
    _join(links, needed, forest, np.zeros(count), roots, signs)
    return roots, signs


@kernel
def _join(
    links: Links,
    needed: np.ndarray,
    forest: _Forest,
    cuts: np.ndarray,
    roots: np.ndarray,
    signs: np.ndarray,
) -> None:
    """`cuts` gathers, for each column, the support across the link to its parent."""
    children = _grow(links, needed, forest)
    order, parents = forest.order, forest.parents
    for index in range(children - 1, -1, -1):
        child = order[index]
        _hang(forest, child)
        agrees = links.odds[forest.upward[child]] > 0
        signs[child] = signs[parents[child]] if agrees else -signs[parents[child]]

    # A link crosses every cut on the path between its ends. So add it at both ends, take it out
    # twice where the paths meet, and sum over each subtree.
    for link in range(len(needed)):
        one, other = widen(links.first[link]), widen(links.second[link])
        if find_root(forest.trees, one) == find_root(forest.trees, other):
            support = links.odds[link] * signs[one] * signs[other]
            cuts[one] += support
            cuts[other] += support
            cuts[_common_ancestor(forest, one, other)] -= 2 * support
    for child in order[:children]:
        cuts[parents[child]] += cuts[child]

    for index in range(children - 1, -1, -1):
        child = order[index]
        if cuts[child] >= needed[forest.upward[child]]:
            roots[child] = roots[parents[child]]


@helper
def _hang(forest: _Forest, child: int) -> None:
    """Set a child's depth and jump from its parent's: skew-binary jump pointers."""
    depths, jumps = forest.depths, forest.jumps
    parent = forest.parents[child]
    jump = jumps[parent]
    equal_strides = depths[parent] - depths[jump] == depths[jump] - depths[jumps[jump]]
    depths[child] = depths[parent] + 1
    jumps[child] = jumps[jump] if equal_strides else parent


@helper
def _grow(links: Links, needed: np.ndarray, forest: _Forest) -> int:
    """Take the strongest links that close no cycle, and root the trees by peeling off leaves.

    Returns the number of columns that have a parent.
    """
    trees, degrees, upward, order, parents, _, _ = forest
    for link in range(len(needed)):
        one, other = widen(links.first[link]), widen(links.second[link])
        one_tree, other_tree = find_root(trees, one), find_root(trees, other)
        if one_tree != other_tree and abs(links.odds[link]) >= needed[link]:
            trees[other_tree] = one_tree
            for end in (one, other):
                degrees[end] += 1
                upward[end] ^= link
    children = 0
    for column in range(len(trees)):
        leaf = column
        while degrees[leaf] == 1:
            link = upward[leaf]
            parent = links.first[link] + links.second[link] - leaf
            parents[leaf] = parent
            order[children] = leaf
            children += 1
            degrees[leaf] = 0
            degrees[parent] -= 1
            upward[parent] ^= link
            leaf = parent
    return children


@helper
def _common_ancestor(forest: _Forest, one: int, other: int) -> int:
    parents, depths, jumps = forest.parents, forest.depths, forest.jumps
    if depths[one] < depths[other]:
        one, other = other, one
    while depths[one] > depths[other]:
        one = jumps[one] if depths[jumps[one]] >= depths[other] else parents[one]
    while one != other:
        apart = jumps[one] != jumps[other]
        one, other = (jumps[one], jumps[other]) if apart else (parents[one], parents[other])
    return one
