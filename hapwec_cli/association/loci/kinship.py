"""Coordinates in which relatives are independent: the eigenvectors of the markers' kinship."""

from collections.abc import Callable

import numpy as np

from hapwec_cli.association.markers import batches

# The variance along an axis of eigenvalue λ is the noise's times 1 + polygenic λ + ancestry λ².
# The last term lets populations and families differ by more than their genes explain.
_POLYGENIC = np.r_[0, np.geomspace(0.02, 50, 22)]
_ANCESTRY = np.r_[0, np.geomspace(0.003, 3, 4)]
LEAKED = 0.1  # few segments show families' axes roughly, so the other axes hold a little of them
_NEGLIGIBLE = 1e-4  # an eigenvalue, of mean one, that is the rounding of float32 products


class Kinship:
    """A vector's coordinates are its scores on the `axes`, and then what those leave of it.

    The rest has the eigenvalue zero, and no marker has a part in it.
    """

    def __init__(
        self, standardised: np.ndarray, count_shared: Callable[[np.ndarray], int | None]
    ) -> None:
        """Takes over `standardised` (markers by samples), whose memory will hold the result.

        `count_shared` says, from the markers by axes, how many axes are relatedness; None is all.
        """
        markers, self.samples = standardised.shape
        few_markers = markers < self.samples  # then their own products have the same eigenvalues
        side = standardised if few_markers else standardised.T
        values, vectors = np.linalg.eigh(side @ side.T / markers)
        kept = np.flatnonzero(values > _NEGLIGIBLE)[::-1]
        values, vectors = values[kept], vectors[:, kept]
        axes = standardised.T @ vectors / np.sqrt(markers * values) if few_markers else vectors
        self.axes = np.ascontiguousarray(axes.T)  # by samples, the strongest first
        self.markers = standardised[:, : len(kept)]  # by axes
        for batch in batches(markers, self.samples // 8 + 1):  # large products are faster
            self.markers[batch] = standardised[batch] @ axes
        self.shared = count_shared(self.markers)
        if self.shared is not None:
            values[self.shared :] *= LEAKED if self.shared else 0
        polygenic, ancestry = np.outer(_POLYGENIC, values), np.outer(_ANCESTRY, values**2)
        variances = (1 + polygenic[:, None] + ancestry).reshape(-1, len(values))
        self.weights = 1 / variances  # candidates by axes
        self.log_determinants = np.log(variances).sum(axis=1)

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        scores = rows.astype(np.float32) @ self.axes.T
        return np.hstack([scores, rows - scores @ self.axes])

    def marker_coordinates(self, markers: list[int]) -> np.ndarray:
        return np.hstack([self.markers[markers], np.zeros((len(markers), self.samples))])
