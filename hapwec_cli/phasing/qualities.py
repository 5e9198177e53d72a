"""From the model's chance of an error to the phred quality that we report, and back.

The model takes reads to be independent, and they are not quite: reads that are mapped wrongly are
wrong together. So phred past the knee counts for less, and some chance of an error always remains.
The three numbers are those that calibrate qualities on real reads.
"""

import numpy as np

_KNEE = 0.01
_WORTH_PAST_KNEE = 0.4
_UNMODELLED = 1.5e-4
_ROUNDING_SLACK = 1e-6  # a chance of exactly 0.1 is quality 10, not 9
_LEAST_ODDS = 1.001  # a toss-up is no link, whatever the threshold


def reported_qualities(chances: np.ndarray) -> np.ndarray:
    tempered = np.where(chances < _KNEE, _KNEE * (chances / _KNEE) ** _WORTH_PAST_KNEE, chances)
    phred = -10 * np.log10(np.clip(tempered, _UNMODELLED, 1))
    return (phred + _ROUNDING_SLACK).astype(np.uint8)


def odds_of_quality(quality: int) -> float:
    """The model's phred odds at which the reported quality reaches this one."""
    chance = 10 ** (-quality / 10)
    if chance < _KNEE:
        chance = _KNEE * (chance / _KNEE) ** (1 / _WORTH_PAST_KNEE)
    return float(10 * np.log10(max(1 / chance - 1, _LEAST_ODDS)))
