"""Each structured penalty as terms. What they learn, they learn from the training samples."""

import numpy as np

from hapwec_cli.association.fit.loss import Loss
from hapwec_cli.association.fit.terms import Terms, differences, groups
from hapwec_cli.association.markers import batches
from hapwec_cli.association.structures import Structure, TraitRelations, clades

_UNCORRELATED = 1e-4  # a correlation whose sign is only rounding


def terms_of(structure: Structure, loss: Loss) -> dict[str, Terms]:
    def relations() -> TraitRelations:
        return TraitRelations(loss.standardised, loss.observed)

    build = {
        "fused": lambda: _fused(structure, loss),
        "group": lambda: _grouped(structure, len(loss.marker_factors)),
        "graph": lambda: _graph(structure, relations(), weighted=False),
        "graph-weighted": lambda: _graph(structure, relations(), weighted=True),
        "temporal": lambda: _temporal(structure, relations()),
        "tree": lambda: _tree(structure, relations()),
    }
    return {name: build[name]() for name in build if name in structure.penalties}


def _fused(structure: Structure, loss: Loss) -> Terms:
    """Neighbours' effects are compared for the alleles that go together."""
    chromosomes = structure.chromosomes
    correlations = np.zeros(len(chromosomes) - 1)
    for batch in batches(len(correlations), loss.samples):
        columns = loss.columns(np.arange(batch.start, batch.stop + 1))[:, loss.training]
        correlations[batch] = np.vecdot(columns[:-1], columns[1:]) / loss.samples
    neighbours = (chromosomes[1:] == chromosomes[:-1]) & (chromosomes[1:] >= 0)
    first = np.flatnonzero(neighbours & (np.abs(correlations) > _UNCORRELATED))
    signs, ones = np.sign(correlations[first]), np.ones(len(first))
    return differences(len(chromosomes), first, first + 1, signs, ones, exact=True, on_markers=True)


def _grouped(structure: Structure, markers: int) -> Terms:
    """A marker in no group is a group of its own, or nothing would hold it at zero."""
    memberships = np.bincount(np.concatenate(structure.marker_groups), minlength=markers)
    sets = [*structure.marker_groups, *np.flatnonzero(memberships == 0)[:, None]]
    weights = np.sqrt([len(members) for members in sets])
    return groups(sets, weights, exact=memberships.max() == 1, on_markers=True)


def _graph(structure: Structure, relations: TraitRelations, weighted: bool) -> Terms:
    linked = structure.network(relations)
    first, second = np.nonzero(np.triu(linked, 1))
    edges = relations.correlations[first, second]
    weights = np.abs(edges) if weighted else np.ones(len(edges))
    return differences(len(linked), first, second, np.sign(edges), weights, exact=False)


def _temporal(structure: Structure, relations: TraitRelations) -> Terms:
    first = np.array([trait for traits in structure.series for trait in traits[:-1]], dtype=int)
    second = np.array([trait for traits in structure.series for trait in traits[1:]], dtype=int)
    slopes, ones = relations.slopes(first, second), np.ones(len(first))
    return differences(len(relations.correlations), first, second, slopes, ones, exact=True)


def _tree(structure: Structure, relations: TraitRelations) -> Terms:
    """The weights of Kim and Xing (2010), which sum to one on the way from a leaf to the root."""
    tree, traits = structure.trait_tree(relations), len(relations.correlations)
    sets = clades(tree, traits)
    heights = np.r_[np.zeros(traits), [height for _, height in tree]] / (tree[-1][1] or 1)
    inherited = np.ones(len(sets))
    for node in reversed(range(traits, len(sets))):
        inherited[tree[node - traits][0]] = inherited[node] * heights[node]
    return groups(sets, inherited * (1 - heights), exact=True)
