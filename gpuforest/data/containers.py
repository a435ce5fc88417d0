"""Recognising the kind of container that X is, and choosing the `Source` that reads it."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpuforest.data.device import as_cupy, is_device_array
from gpuforest.data.frames import PandasSource, PolarsSource, arrow_to_pandas
from gpuforest.data.labelled import LabelledMatrix, LazyMatrix, from_anndata
from gpuforest.data.sources import (
    ArraySource,
    DeviceSource,
    JoinedSource,
    LazySource,
    Source,
    SparseSource,
)


def is_from(library: str, name: str, value: Any) -> bool:
    """`isinstance` for a class of an optional library, without importing that library."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def as_array(values: Any) -> np.ndarray:
    """`numpy.asarray`, but a mask is kept, and the 1 in ``[1, "a"]`` stays a number."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    array = np.asarray(values)
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)
    return array


def detached(X: Any) -> Any:
    """A shallow copy of a frame, unaffected if the user later adds, drops or sorts its columns."""
    if isinstance(X, pd.DataFrame):
        return X.copy(deep=False)
    return X.clone() if is_from("polars", "DataFrame", X) else X


def open_source(X: Any) -> Source:
    """The `Source` for X, which must be 2-D and not empty. One that is open already is kept."""
    if isinstance(X, Source):
        return X
    if is_from("pyarrow", "Table", X):
        X = arrow_to_pandas(X)
    elif isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        X = pd.DataFrame(X)
    elif is_from("anndata", "AnnData", X):
        X = from_anndata(X)

    if isinstance(X, LabelledMatrix):
        return _labelled_source(_check_shape(X))
    if isinstance(X, pd.DataFrame):
        return PandasSource(_check_shape(X))
    if is_from("polars", "DataFrame", X):
        return PolarsSource(_check_shape(X))
    if sparse.issparse(X):
        return SparseSource(_check_shape(X))
    if is_device_array(X):
        return DeviceSource(_check_shape(as_cupy(X)))
    if (array := as_array(X)).ndim == 0:
        given = type(X).__name__
        raise ValueError(f"X must be a 2-D array, a data frame or a sparse matrix, not {given}.")
    return ArraySource(_check_shape(array))


def _labelled_source(X: LabelledMatrix) -> Source:
    source = LazySource(X.values) if isinstance(X.values, LazyMatrix) else SparseSource(X.values)
    joined = source if X.covariates is None else JoinedSource(source, PandasSource(X.covariates))
    joined.labels, joined.index = X.columns.tolist(), X.index
    return joined


def _check_shape(X: Any) -> Any:
    if len(shape := X.shape) != 2:
        raise ValueError(
            f"X must be 2-D, with a row for each sample, but its shape is {shape}. Reshape your "
            "data: X.reshape(-1, 1) makes it one feature, and X.reshape(1, -1) one sample."
        )
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    return X
