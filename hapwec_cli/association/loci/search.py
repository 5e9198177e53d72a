"""The markers that are certain enough to be taken into the model as fixed effects.

That takes their share out of the noise and of the polygenic part, which in a cross would
otherwise hide them (Segura et al. 2012).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from hapwec_cli.association.loci.mixed_model import Fit, Response
from hapwec_cli.association.loci.panel import Panel

# In expected false loci. A marker enters on trial, as strong loci mask one another.
ENTERS, STAYS = 1.0, 0.1
SAMPLES_PER_LOCUS = 5  # fewer leave too little to estimate the variances from
SMALLEST_P = 1e-300


def p_values(chi_squares: np.ndarray, freedom: int = 1) -> np.ndarray:
    return np.maximum(chdtrc(freedom, chi_squares), SMALLEST_P)


def most_loci(panel: Panel) -> int:
    return max((panel.kinship.samples - len(panel.covariates)) // SAMPLES_PER_LOCUS, 1)


def sure_markers(panel: Panel, responses: Sequence[Response]) -> dict[int, float]:
    """Each with the false loci expected at its evidence, which uncorrelated `responses` add up."""
    model = _forward(_Model(panel, responses, []))
    return _backward(_resettled(model) if len(model.markers) > 1 else model)


class _Model:
    def __init__(self, panel: Panel, responses: Sequence[Response], markers: list[int]) -> None:
        self.panel, self.markers = panel, markers
        self.fits = [Fit(response, markers) for response in responses]
        chi_squares = np.sum([fit.own_scores**2 for fit in self.fits], axis=0)
        self.false_loci = panel.multiplicity.false_loci(p_values(chi_squares, len(responses)))

    def of(self, markers: list[int]) -> "_Model":
        if markers == self.markers:
            return self
        return _Model(self.panel, [fit.response for fit in self.fits], markers)


def _forward(model: _Model) -> _Model:
    """Add the best marker again and again, and return the model with most evidence to spare."""
    best, surplus = model, 0.0
    while len(model.markers) < most_loci(model.panel):
        chi_squares = np.sum([fit.scores() ** 2 for fit in model.fits], axis=0)
        if not chi_squares.any():
            break
        model = model.of([*model.markers, int(chi_squares.argmax())])
        if model.false_loci[-1] > ENTERS:
            break
        surplus += np.log(STAYS / model.false_loci[-1])
        if surplus >= 0:
            best, surplus = model, 0.0
    return best


def _resettled(model: _Model) -> _Model:
    """A marker that was chosen early may lie between two loci that are now known."""
    markers = list(model.markers)
    for index, marker in enumerate(model.markers):
        near, others = np.flatnonzero(model.panel.linked(marker)), _without(markers, marker)
        scores = np.array([fit.scores_in_place_of(marker, others, near) for fit in model.fits])
        markers[index] = int(near[np.square(scores).sum(axis=0).argmax()])
    return model.of(list(dict.fromkeys(markers)))


def _backward(model: _Model) -> dict[int, float]:
    while model.false_loci.max(initial=0) > STAYS:
        model = model.of(_without(model.markers, model.markers[model.false_loci.argmax()]))
    return dict(zip(model.markers, model.false_loci.tolist(), strict=True))


def _without(markers: list[int], marker: int) -> list[int]:
    return [other for other in markers if other != marker]
