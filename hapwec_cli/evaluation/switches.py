"""The switches and flips that explain where a phasing disagrees with the truth.

A matching pairs each of the truth's haplotypes with one of the phasing's. The matchings that fit a
site are those that its `fits` allow, which are eight bits for each true haplotype in one integer.
Those that fit several sites are allowed by the bitwise AND, so the 40,320 matchings of an
octoploid never need to be listed.
"""

from typing import NamedTuple

import numpy as np

from hapwec_cli.evaluation.matching import SharedSites
from hapwec_cli.model.matrix import MAX_PLOIDY
from hapwec_cli.runtime.kernels import helper, kernel

_ANY_MATCHING = -1  # all bits set
_NO_STEP = -1
_SWITCH, _FLIP = range(2)
_ROOM = 64  # for paths and steps at first; it doubles when needed

# A way to explain a block up to some site.
_PATH = np.dtype([(name, np.int64) for name in ("allowed", "errors", "switches", "step")])
# An error on a path, which points to the one before it.
_STEP = np.dtype([(name, np.int64) for name in ("site", "kind", "previous")])


class Errors(NamedTuple):
    switches: np.ndarray  # for each site, whether a switch comes before it
    flips: np.ndarray  # and whether it is wrong on its own
    hamming: np.ndarray  # for each block, the wrong sites under its best matching


def find_errors(sites: SharedSites) -> Errors:
    errors = _diploid_errors(sites.fits[:, 0] & 1 == 1, sites.opens)
    bounds = np.append(np.flatnonzero(sites.opens), len(sites.opens))
    fits = sites.fits.view(np.int64).ravel()
    for block in np.flatnonzero(sites.ploidies[sites.opens] > 2).tolist():
        part, ploidy = slice(*bounds[block : block + 2]), int(sites.ploidies[bounds[block]])
        switches, flips = errors.switches[part], errors.flips[part]
        switches[:] = flips[:] = False
        errors.hamming[block] = 0
        if _mark_fewest_errors(fits[part], ploidy, switches, flips):
            patterns, counts = np.unique(fits[part], return_counts=True)
            errors.hamming[block] = counts.sum() - _most_fitting(patterns, counts, ploidy)
    return errors


def _diploid_errors(agrees: np.ndarray, opens: np.ndarray) -> Errors:
    changes = (agrees != np.roll(agrees, 1)) & ~opens
    # In a run of changes, each two are a flip, and one left over at its end is a switch.
    index = np.arange(len(changes))
    odd = (index - np.maximum.accumulate(np.where(changes, 0, index))) % 2 == 1
    paired = np.roll(changes, -1)
    block = np.cumsum(opens) - 1
    sizes, agreeing = np.bincount(block), np.bincount(block, agrees).astype(int)
    return Errors(odd & ~paired, odd & paired, np.minimum(agreeing, sizes - agreeing))


@kernel
def _mark_fewest_errors(
    fits: np.ndarray, ploidy: int, switches: np.ndarray, flips: np.ndarray
) -> int:
    """Viterbi over sets of matchings, for the fewest errors and then the fewest switches.

    A switch leads to any matching, so a path two errors behind the best can be dropped.
    """
    paths, following = np.empty(_ROOM, _PATH), np.empty(_ROOM, _PATH)
    steps = np.empty(_ROOM, _STEP)
    count = _offer(paths, 0, _ANY_MATCHING, 0, 0, _NO_STEP)
    step_count = 0
    for site in range(len(fits)):
        if len(following) < 2 * count + 1:
            following = np.empty(4 * count + 2, _PATH)
        if len(steps) < step_count + count + 1:
            steps = np.concatenate((steps, np.empty(step_count + count + 1, _STEP)))
        best = paths[_best_path(paths, count)]
        least = best.errors + 1
        kept = 0
        for path in paths[:count]:
            allowed = path.allowed & fits[site]
            if _allows_a_matching(allowed, ploidy):
                kept = _offer(following, kept, allowed, path.errors, path.switches, path.step)
                least = min(least, path.errors)
        for path in paths[:count]:
            if path.errors <= least and path.allowed & fits[site] != path.allowed:
                flip = _note(steps, step_count, site, _FLIP, path.step)
                step_count += 1
                kept = _offer(following, kept, path.allowed, path.errors + 1, path.switches, flip)
        switch = _note(steps, step_count, site, _SWITCH, best.step)
        step_count += 1
        count = _offer(following, kept, fits[site], best.errors + 1, best.switches + 1, switch)
        count = _drop_behind(following, count, least + 1)
        paths, following = following, paths
    best = paths[_best_path(paths, count)]
    step = best.step
    while step != _NO_STEP:
        marks = switches if steps[step].kind == _SWITCH else flips
        marks[steps[step].site] = True
        step = steps[step].previous
    return best.errors


@helper
def _offer(
    paths: np.ndarray, count: int, allowed: int, errors: int, switches: int, step: int
) -> int:
    """Add a path, unless one that is as good allows all its matchings. Returns their number."""
    for other in paths[:count]:
        covers = other.allowed & allowed == allowed
        if covers and (other.errors, other.switches) <= (errors, switches):
            return count
    path = paths[count]
    path.allowed, path.errors, path.switches, path.step = allowed, errors, switches, step
    return count + 1


@helper
def _note(steps: np.ndarray, index: int, site: int, kind: int, previous: int) -> int:
    step = steps[index]
    step.site, step.kind, step.previous = site, kind, previous
    return index


@helper
def _drop_behind(paths: np.ndarray, count: int, most_errors: int) -> int:
    kept = 0
    for index in range(count):
        if paths[index].errors <= most_errors:
            paths[kept] = paths[index]
            kept += 1
    return kept


@helper
def _best_path(paths: np.ndarray, count: int) -> int:
    """Of equals the oldest, which has its switches as early as they can be."""
    best = 0
    for index in range(count):
        path = paths[index]
        if (path.errors, path.switches) < (paths[best].errors, paths[best].switches):
            best = index
    return best


@helper
def _partners(allowed: int, true_haplotype: int) -> int:
    return allowed >> MAX_PLOIDY * true_haplotype & (1 << MAX_PLOIDY) - 1


@helper
def _allows_a_matching(allowed: int, ploidy: int) -> bool:
    """Two haplotypes' partners are the same or have none in common, so any free one will do."""
    taken = 0
    for true_haplotype in range(ploidy):
        free = _partners(allowed, true_haplotype) & ~taken
        if not free:
            return False
        taken |= free & -free
    return True


@kernel
def _most_fitting(patterns: np.ndarray, counts: np.ndarray, ploidy: int) -> int:
    """The most sites that one matching fits, by branch and bound over the true haplotypes."""
    fitting = np.empty((ploidy + 1, len(patterns)), np.int64)  # the patterns left at each depth
    fitting[0] = np.arange(len(patterns))
    sizes = np.full(ploidy + 1, len(patterns))
    taken = np.zeros(ploidy + 1, np.int64)
    next_partner = np.zeros(ploidy + 1, np.int64)
    most = depth = 0
    while depth >= 0:
        if next_partner[depth] == ploidy:
            depth -= 1
            continue
        partner = 1 << next_partner[depth]
        next_partner[depth] += 1
        if taken[depth] & partner:
            continue
        size = sites = 0
        for pattern in fitting[depth, : sizes[depth]]:
            if _partners(patterns[pattern], depth) & partner:
                fitting[depth + 1, size] = pattern
                size += 1
                sites += counts[pattern]
        if sites > most and depth + 1 == ploidy:
            most = sites
        elif sites > most:
            depth += 1
            sizes[depth], taken[depth], next_partner[depth] = size, taken[depth - 1] | partner, 0
    return most
