"""What each penalty takes to belong together: markers, by their loci, or traits."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hapwec_cli.association import ACROSS_TRAITS
from hapwec_cli.errors import HapwecError
from hapwec_cli.formats.tables.trees import Tree

MOST_EDGES = 50_000
RUNS = (4, 16)  # the lengths, in markers, at which `fused` looks for a shared effect
SPANS = (1, 2, 4, 8)  # `temporal` looks at a whole series, its halves, quarters and eighths
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")


class TraitRelations:
    """Each pair of traits, over the samples that have both."""

    def __init__(self, values: np.ndarray, observed: np.ndarray) -> None:
        """Both are traits by samples; `values` are standardised, and `observed` is 0 or 1."""
        values = values * observed
        counts = np.maximum(observed @ observed.T, 1)
        sums = values @ observed.T
        self._products = values @ values.T - sums * sums.T / counts
        squares = values**2 @ observed.T - sums**2 / counts  # of the row's trait
        self._squares = np.where((counts > 2) & (squares > 1e-9), squares, np.inf)

    @cached_property
    def correlations(self) -> np.ndarray:
        return (self._products / np.sqrt(self._squares * self._squares.T)).clip(-1, 1)

    def slopes(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self._products[first, second] / self._squares[first, second]


@dataclass(frozen=True)
class Structure:
    """What is known before any trait value is seen."""

    penalties: Sequence[str]
    min_correlation: float = 0.3
    # A number for each marker. Markers with a negative one have no neighbours.
    chromosomes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    marker_groups: Sequence[np.ndarray] = ()
    series: Sequence[Sequence[int]] = ()  # traits in order of time
    tree: Tree | None = None

    @property
    def links_traits(self) -> bool:
        return bool(ACROSS_TRAITS.intersection(self.penalties))

    def network(self, relations: TraitRelations) -> np.ndarray:
        """Whether two traits are linked. Each is linked to itself."""
        linked = np.abs(relations.correlations) > self.min_correlation
        if len(self.series) > 1:  # one network per time step; `temporal` joins the steps
            steps = np.zeros(len(linked))
            for traits in self.series:
                steps[list(traits)] = range(len(traits))
            linked &= steps[:, None] == steps
        if (edges := np.count_nonzero(np.triu(linked, 1))) > MOST_EDGES:
            raise HapwecError(
                f"the network of traits has {edges:,} edges, over the limit of {MOST_EDGES:,};"
                " raise --min-correlation, or use --penalty tree"
            )
        return linked

    def trait_tree(self, relations: TraitRelations) -> Tree:
        if self.tree:
            return self.tree
        from scipy.cluster.hierarchy import linkage  # slow to import, and only `tree` needs it

        distances = 1 - np.abs(relations.correlations)
        merges = linkage(distances[np.triu_indices(len(distances), 1)], "average")
        return [([int(left), int(right)], height) for left, right, height, _ in merges]

    def trait_sets(self, relations: TraitRelations) -> list[tuple[int, ...]]:
        """The sets of traits that may share a locus."""
        sets: list[np.ndarray] = []
        if {"graph", "graph-weighted"} & set(self.penalties):
            from scipy.sparse.csgraph import connected_components

            linked = self.network(relations)
            count, component = connected_components(linked)
            sets += [np.flatnonzero(row) for row in linked]
            sets += [np.flatnonzero(component == number) for number in range(count)]
        if "tree" in self.penalties:
            sets += clades(self.trait_tree(relations), len(relations.correlations))
        for traits in self.series if "temporal" in self.penalties else ():
            for parts in SPANS:
                sets += _windows(np.array(traits), max(len(traits) // parts, 2))
        return sorted({tuple(sorted(traits.tolist())) for traits in sets if len(traits) > 1})

    @cached_property
    def marker_sets(self) -> list[np.ndarray]:
        """The sets of markers that may act together."""
        sets = list(self.marker_groups) if "group" in self.penalties else []
        if "fused" in self.penalties:
            starts = np.flatnonzero(np.diff(self.chromosomes)) + 1
            for markers in np.split(np.arange(len(self.chromosomes)), starts):
                if self.chromosomes[markers[0]] >= 0:
                    sets += [window for size in RUNS for window in _windows(markers, size)]
        return [markers for markers in sets if len(markers) > 1]


def _windows(members: np.ndarray, size: int) -> list[np.ndarray]:
    """Each overlaps the next by half."""
    last = max(len(members) - size, 0)
    return [members[start : start + size] for start in [*range(0, last, size // 2), last]]


def clades(tree: Tree, traits: int) -> list[np.ndarray]:
    """The traits under each node, the leaves first."""
    sets = list(np.arange(traits)[:, None])
    for children, _ in tree:
        sets.append(np.concatenate([sets[child] for child in children]))
    return sets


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
