"""Relatedness where the kinship of all markers would hide the loci: in a cross, or a small panel.

With few independent segments, the kinship's strongest axes are the segments themselves. There,
only what separate parts of the genome have in common counts as relatedness.
"""

import numpy as np

MOST_SEGMENTS = 250  # an intercross of mice has about 50, and a panel of unrelated lines far more
FEWEST_CHROMOSOMES = 3  # with fewer, runs of markers stand in for them
FEWEST_MARKERS = 50  # fewer cannot tell ancestry from linkage without the help of chromosomes
FOLDS = 10
SHARED = 2.0  # a variance along an axis, in other parts, that chance seldom gives; its mean is 1
_UNSEEN = 1e-3  # the variance of a direction that only the held-out parts have
_SAMPLED_MARKERS = 600


def parts_if_few_segments(standardised: np.ndarray, chromosomes: np.ndarray) -> np.ndarray | None:
    """For each marker, its part of the genome; None if the kinship of all markers will do."""
    markers, named = len(chromosomes), len(np.unique(chromosomes[chromosomes >= 0]))
    runs = np.arange(markers) * FOLDS // markers if markers >= FEWEST_MARKERS else np.zeros(markers)
    parts = chromosomes if named >= FEWEST_CHROMOSOMES else runs
    if markers <= MOST_SEGMENTS:
        return parts
    if 0 < named < FEWEST_CHROMOSOMES:  # one dense region has no separate parts
        return None
    return parts if _linkage(standardised, parts) > 1 / MOST_SEGMENTS else None


def _linkage(standardised: np.ndarray, parts: np.ndarray) -> float:
    """What linkage adds to the mean r² of all pairs of markers: one over the number of segments."""
    some = slice(None, None, len(parts) // _SAMPLED_MARKERS + 1)
    markers, parts = standardised[some], parts[some]
    first, second = np.triu_indices(len(parts), 1)
    squares = (markers @ markers.T / markers.shape[1])[first, second] ** 2
    same = parts[first] == parts[second]
    if same.all():
        return 0.0
    return float(np.sum(squares[same] - squares[~same].mean()) / len(squares))


def shared_axes(markers: np.ndarray, parts: np.ndarray | None) -> int | None:
    """How many of the strongest axes of `markers` (by axes) hold across the genome's parts.

    The axes are found again without some parts, and their variance is measured in those.
    """
    if parts is None:
        return None
    folds = np.unique(parts, return_inverse=True)[1] % FOLDS
    products, variances = markers.T @ markers, np.zeros(markers.shape[1])
    for fold in np.unique(folds):
        held_out = markers[folds == fold]
        strengths, directions = np.linalg.eigh(products - held_out.T @ held_out)
        directions = directions[:, strengths > _UNSEEN * len(markers)][:, ::-1]
        variances[: directions.shape[1]] += np.square(held_out @ directions).sum(axis=0)
    return int(np.cumsum(np.r_[0, variances / len(markers) - SHARED]).argmax())
