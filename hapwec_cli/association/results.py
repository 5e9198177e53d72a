"""What `associate` returns, and the rows of its tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hapwec_cli.association.fit.full import FullFit
from hapwec_cli.association.loci.listing import Locus
from hapwec_cli.formats.cohort.genotypes import Marker

Row = tuple[str | float, ...]
_EFFECT_COLUMNS = "marker", "chromosome", "position", "allele", "trait", "effect"


@dataclass(frozen=True)
class Association:
    """The list of loci. The full fit is made when one of its results is first read."""

    samples: list[str]
    markers: list[Marker]
    traits: list[str]
    loci: list[Locus]  # the best evidence first
    p_values: np.ndarray  # markers by traits
    _make_fit: Callable[[], FullFit] = field(repr=False)

    @cached_property
    def fit(self) -> FullFit:
        return self._make_fit()

    @property
    def effects(self) -> np.ndarray:
        return self.fit.effects

    @property
    def held_out_r2(self) -> np.ndarray:
        return self.fit.held_out_r2

    @property
    def strengths(self) -> dict[str, float]:
        """The median over the traits, which differ only under the lasso alone."""
        return {name: float(np.nanmedian(each)) for name, each in self.fit.strengths.items()}

    def locus_rows(self) -> Iterator[Row]:
        yield *_EFFECT_COLUMNS, "standard_error", "p_value", "q_value", "start", "end"
        for locus in self.loci:
            yield (
                *_effect_row(locus.marker, locus.trait, locus.effect),
                *(_rounded(x, 3) for x in (locus.standard_error, locus.p_value, locus.q_value)),
                locus.start,
                locus.end,
            )

    def effect_rows(self) -> Iterator[Row]:
        yield _EFFECT_COLUMNS
        for marker, trait in zip(*np.nonzero(self.effects), strict=True):
            yield _effect_row(self.markers[marker], self.traits[trait], self.effects[marker, trait])

    def score_rows(self) -> Iterator[Row]:
        yield "trait", "markers", "held_out_r2", *self.fit.strengths
        selected, scores = np.count_nonzero(self.effects, axis=0), self.held_out_r2.round(4) + 0.0
        yield from zip(self.traits, selected, scores, *self.fit.strengths.values(), strict=True)


def _effect_row(marker: Marker, trait: str, effect: float) -> Row:
    name, chromosome, position, allele = marker
    return name, chromosome or "NA", position, allele or "NA", trait, _rounded(effect, 4)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
