"""Learning how often a polyploid's calls are wrong, by the rules of the diploid solver."""

import numpy as np

from hapwec_cli.phasing.evidence_model import Evidence, Rates
from hapwec_cli.phasing.learning import Failures, next_factors, tally_failure
from hapwec_cli.runtime.kernels import kernel, widen


def learn_from_fits(stated: Evidence, leans: np.ndarray, fits: np.ndarray, rates: Rates) -> Rates:
    """`fits` has the chance that each entry's allele is the true one, from the rest of its row."""
    failures = Failures(*np.zeros((2, rates.call_factors.size)))
    _count_failures(stated.call_classes, leans, fits, failures)
    return rates._replace(call_factors=next_factors(failures, rates.call_factors))


@kernel
def _count_failures(
    classes: np.ndarray, leans: np.ndarray, fits: np.ndarray, failures: Failures
) -> None:
    for index in range(len(leans)):
        if leans[index] != 0:
            tally_failure(failures, widen(classes[index]), leans[index], 2 * fits[index] - 1)
