"""A row for each block of a scaffold."""

import numpy as np

from hapwec_cli.evidence.genetics.genotypes import Genotypes
from hapwec_cli.evidence.genetics.units import sure_units
from hapwec_cli.evidence.rows import Rows
from hapwec_cli.evidence.scaffold.error_rates import learn_errors
from hapwec_cli.formats.vcf.phased_calls import NOT_GIVEN
from hapwec_cli.formats.vcf.variants import find_keys
from hapwec_cli.model.matrix import SCAFFOLD, Phasing
from hapwec_cli.model.observations import ERROR_OF_QUALITY


def scaffold_rows(
    calls: np.ndarray, genotypes: Genotypes, person: int, records: np.ndarray, phasing: Phasing
) -> Rows:
    """`records` has the row in `genotypes` of each of the person's columns, or -1.

    The scaffold's errors are learned against `phasing`, which must not rest on it.
    """
    calls = calls.compress(calls["person"] == person)
    calls = calls.take(np.argsort(calls["block"], kind="stable"))
    columns, found = _match(calls, genotypes.keys[person], records)
    higher = calls["keys"][found, 0] == genotypes.keys[person, 1, records[columns]]
    blocks = calls["block"][found]
    starts = np.diff(blocks, prepend=blocks[:1] - 1) != 0
    units = sure_units(phasing)[columns] + len(records) * np.cumsum(starts)
    turned = higher != phasing.alleles[columns, 0]
    flip, switches = learn_errors(genotypes.positions[records[columns]], units, turned)
    # A scaffold's own JQ marks its weak junctions, also those at calls that are not used.
    qualities = calls["junction_quality"]
    stated_so_far = np.cumsum(ERROR_OF_QUALITY[qualities] * (qualities != NOT_GIVEN))
    stated = np.minimum(np.diff(stated_so_far[found], prepend=0), 0.5)
    odds = np.where(higher, 10, -10) * np.log10((1 - flip) / flip)
    return Rows(SCAFFOLD, columns, odds, np.maximum(switches, stated), starts)


def _match(calls: np.ndarray, keys: np.ndarray, records: np.ndarray) -> tuple[np.ndarray, ...]:
    """The columns that have the two alleles of a call, block by block, and their calls."""
    columns = np.flatnonzero(records >= 0)
    keys = keys[:, records[columns]]
    found = find_keys(keys.min(0), calls["keys"].min(1))
    same = np.flatnonzero(found >= 0)
    same = same[keys.max(0)[same] == calls["keys"][found[same]].max(1)]
    same = same[np.argsort(calls["block"][found[same]], kind="stable")]
    return columns[same], found[same]
