"""Sparse input, made safe for kernels that check no bounds."""

from typing import Any

import numpy as np
from scipy import sparse

from .numbers import exact_floats, first_inexact
from .schema import Schema


def read_sparse(X: Any, schema: Schema) -> sparse.csr_array | sparse.csc_array:
    """A canonical CSR or CSC array of floats. It may share memory with X, which is never changed."""
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
    try:
        matrix = _checked(X)
    except ValueError as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}.") from error
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    subject = "X"
    if (entry := first_inexact(matrix.data)) is not None:
        subject = f"Column {schema.label(matrix.tocoo().col[entry])!r}"
    matrix.data = np.require(exact_floats(matrix.data, subject), requirements=["C", "A"])
    return matrix


def _checked(X: Any) -> Any:
    """A new object over X's arrays, so that no stale flag is trusted. SciPy's conversions check nothing."""
    if X.format == "coo":
        X = sparse.coo_array((X.data, X.coords), shape=X.shape)
    elif X.format == "bsr":
        X = X.copy()
        X.check_format()
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    container = sparse.csr_array if X.format == "csr" else sparse.csc_array
    data, indices, starts = (
        np.require(part, requirements=["C", "A"]) for part in (X.data, X.indices, X.indptr)
    )
    if (starts[1:] < starts[:-1]).any():
        raise ValueError("indptr must not decrease")
    matrix = container((data, indices, starts), shape=X.shape)
    matrix.check_format()
    return matrix
