"""A locus is a contig's number and a position in one integer, which sorts in genome order.

The functions take integers or arrays of them, in Python and in kernels alike.
"""

from typing import Any

import numpy as np

from hapwec_cli.runtime.kernels import formula

_POSITION_BITS = 32


@formula
def locus_at(contig: Any, position: Any) -> Any:
    return contig * np.int64(1 << _POSITION_BITS) + position


@formula
def contig_of(locus: Any) -> Any:
    return locus >> _POSITION_BITS


@formula
def position_of(locus: Any) -> Any:
    return locus & ((1 << _POSITION_BITS) - 1)
