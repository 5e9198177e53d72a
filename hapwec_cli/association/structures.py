"""Each structured penalty as terms. Those over traits are learned from the training samples."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hapwec_cli.association.loss import Loss
from hapwec_cli.association.terms import Terms, differences, groups
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.tables.trees import Tree

MOST_EDGES = 50_000
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")


@dataclass(frozen=True)
class Structure:
    """What is known before any trait value is seen."""

    penalties: Sequence[str]
    min_correlation: float = 0.3
    chromosomes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # a label per marker
    marker_groups: Sequence[np.ndarray] = ()
    series: Sequence[Sequence[int]] = ()  # traits in order of time
    tree: Tree | None = None

    def terms(self, loss: Loss) -> dict[str, Terms]:
        build = {
            "fused": lambda: _fused(self.chromosomes),
            "group": lambda: _grouped(self.marker_groups, len(loss.marker_factors)),
            "graph": lambda: self._graph(loss, weighted=False),
            "graph-weighted": lambda: self._graph(loss, weighted=True),
            "temporal": lambda: _temporal(loss, self.series),
            "tree": lambda: _tree(self.tree or _cluster(loss), len(loss.traits)),
        }
        return {name: build[name]() for name in build if name in self.penalties}

    def _graph(self, loss: Loss, weighted: bool) -> Terms:
        correlations = _correlations(loss)
        linked = np.abs(correlations) > self.min_correlation
        if len(self.series) > 1:  # one network per time step; `temporal` joins the steps
            steps = np.zeros(len(linked))
            for traits in self.series:
                steps[list(traits)] = range(len(traits))
            linked &= steps[:, None] == steps
        first, second = np.nonzero(np.triu(linked, 1))
        if len(first) > MOST_EDGES:
            raise HapwecError(
                f"the network of traits has {len(first):,} edges, over the limit of {MOST_EDGES:,};"
                " raise --min-correlation, or use --penalty tree"
            )
        edges = correlations[first, second]
        return differences(
            len(linked), first, second, np.sign(edges), np.abs(edges) ** weighted, exact=False
        )


def time_series(names: Sequence[str]) -> list[list[int]]:
    """Names that differ only in their last number are one series, in the order of that number.

    If that joins no names, or they are dates or bare times, all are one series as they stand.
    """
    found = defaultdict(list)
    for index, name in enumerate(names):
        parts = _LAST_NUMBER.fullmatch(name)
        found[parts.group(1, 3) if parts else name].append((float(parts[2]) if parts else 0, index))
    if len(found) == len(names) or not any(map(str.isalpha, "".join(names))):
        return [list(range(len(names)))]
    return [[index for _, index in sorted(steps)] for steps in found.values()]


def _fused(chromosomes: np.ndarray) -> Terms:
    first = np.flatnonzero(chromosomes[1:] == chromosomes[:-1])
    ones = np.ones(len(first))
    return differences(len(chromosomes), first, first + 1, ones, ones, exact=True, on_markers=True)


def _grouped(sets: Sequence[np.ndarray], markers: int) -> Terms:
    """A marker in no group is a group of its own, or nothing would hold it at zero."""
    memberships = np.bincount(np.concatenate(sets), minlength=markers)
    sets = [*sets, *np.flatnonzero(memberships == 0)[:, None]]
    weights = np.sqrt([len(members) for members in sets])
    return groups(sets, weights, exact=memberships.max() == 1, on_markers=True)


def _pair_moments(loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """Over the samples that have both traits: centred products, and squares of the row's trait."""
    values = loss.traits * loss.observed
    counts = np.maximum(loss.observed @ loss.observed.T, 1)
    sums = values @ loss.observed.T
    products = values @ values.T - sums * sums.T / counts
    squares = values**2 @ loss.observed.T - sums**2 / counts
    return products, np.where((counts > 2) & (squares > 1e-9), squares, np.inf)


def _correlations(loss: Loss) -> np.ndarray:
    products, squares = _pair_moments(loss)
    return (products / np.sqrt(squares * squares.T)).clip(-1, 1)


def _temporal(loss: Loss, series: Sequence[Sequence[int]]) -> Terms:
    products, squares = _pair_moments(loss)
    first = np.array([trait for traits in series for trait in traits[:-1]], dtype=int)
    second = np.array([trait for traits in series for trait in traits[1:]], dtype=int)
    slopes = products[first, second] / squares[first, second]
    return differences(len(products), first, second, slopes, np.ones(len(first)), exact=True)


def _cluster(loss: Loss) -> Tree:
    from scipy.cluster.hierarchy import linkage  # slow to import, and only `tree` needs it

    distances = 1 - np.abs(_correlations(loss))
    merges = linkage(distances[np.triu_indices(len(distances), 1)], "average")
    return [([int(left), int(right)], height) for left, right, height, _ in merges]


def _tree(tree: Tree, traits: int) -> Terms:
    """The weights of Kim and Xing (2010), which sum to one on the way from a leaf to the root."""
    sets = list(np.arange(traits)[:, None])
    for children, _ in tree:
        sets.append(np.concatenate([sets[child] for child in children]))
    heights = np.r_[np.zeros(traits), [height for _, height in tree]] / (tree[-1][1] or 1)
    inherited = np.ones(len(sets))
    for node in reversed(range(traits, len(sets))):
        inherited[tree[node - traits][0]] = inherited[node] * heights[node]
    return groups(sets, inherited * (1 - heights), exact=True)
