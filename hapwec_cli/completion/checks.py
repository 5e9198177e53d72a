"""Checks on the matrices that callers hand to the library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hapwec_cli.errors import HapwecError

Matrix = Any  # anything numpy reads as a 2-D array, or a scipy sparse matrix
Indices = NDArray[np.integer]


def as_matrix(matrix: Matrix, name: str, shape: tuple[int, int] | None = None) -> Matrix:
    """A 2-D array of floats, or a CSR array of them with one stored value for each position.

    The masked entries of a masked array become 0.
    """
    try:
        array = matrix if sparse.issparse(matrix) else np.ma.asarray(matrix)
    except ValueError as error:
        raise HapwecError(f"{name} must be a matrix with rows of one length") from error
    if array.dtype.kind not in "biuf":
        raise HapwecError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != 2:
        raise HapwecError(f"{name} must have two dimensions, not the shape {array.shape}")
    if shape is not None and array.shape != shape:
        raise HapwecError(f"{name} must have the shape {shape}, not {array.shape}")
    if not sparse.issparse(array):
        return np.asarray(array.filled(0), np.float64)
    array = sparse.csr_array(array, dtype=np.float64, copy=True)
    array.sum_duplicates()
    return array


def mask_of(matrix: Matrix) -> NDArray[np.bool_] | None:
    """Of a masked array, or a list of masked rows, that `as_matrix` accepts."""
    if sparse.issparse(matrix):
        return None
    array = np.ma.asarray(matrix)
    return np.ma.getmaskarray(array) if np.ma.is_masked(array) else None


def without(matrix: Matrix, mask: NDArray[np.bool_] | None) -> Matrix:
    """With 0 wherever the mask is set."""
    if mask is None:
        return matrix
    return matrix.multiply(~mask).tocsr() if sparse.issparse(matrix) else np.where(mask, 0, matrix)


def nonzero_entries(matrix: Matrix, name: str) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """Rows, columns and values, in row order."""
    rows, columns = matrix.nonzero()
    if len(rows) == 0:
        raise HapwecError(f"nothing is observed: every entry of {name} is 0")
    return rows, columns, values_at(matrix, name, rows, columns)


def values_at(matrix: Matrix, name: str, rows: Indices, columns: Indices) -> NDArray[np.float64]:
    values = np.asarray(matrix[rows, columns])
    require(np.isfinite(values), f"{name} must be finite", values, rows, columns)
    return values


def require(
    holds: NDArray[np.bool_],
    rule: str,
    values: NDArray[np.float64],
    rows: Indices,
    columns: Indices,
) -> None:
    """Name the first entry that breaks the rule."""
    if not holds.all():
        first = np.argmin(holds)
        raise HapwecError(f"{rule}: entry ({rows[first]}, {columns[first]}) is {values[first]:g}")


def observed_weights(weights: Matrix) -> tuple[Indices, Indices, NDArray[np.float64]]:
    rows, columns, values = nonzero_entries(weights, "weights")
    require(values > 0, "weights must not be negative", values, rows, columns)
    return rows, columns, values


def check_delta(delta: float) -> float:
    if not isinstance(delta, int | float | np.integer | np.floating) or not 0 <= delta < np.inf:
        raise HapwecError(f"delta must be a finite number, 0 or more, not {delta!r}")
    return float(delta)
