"""Targets, weights, groups and strata: one checked value for each row, on the host."""

import warnings
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from gpuforest.data.cells import CellError, as_numbers
from gpuforest.data.containers import as_array, is_from
from gpuforest.data.device import to_host
from gpuforest.data.frames import polars_to_pandas, polars_values
from gpuforest.data.schema import column_name, listed

_TYPED_OBJECTS = {"integer", "floating", "mixed-integer-float", "boolean"}
_RECORDS = (tuple, list, dict, set, frozenset, np.ndarray, np.void)
MOST_NUMBERED_CLASSES = 10


def few_enough_for_classes(n_distinct: int, n_rows: int) -> bool:
    """Whether a target of whole numbers, with no task given, is taken as class labels."""
    return n_distinct <= max(2, min(MOST_NUMBERED_CLASSES, n_rows // 2))


def class_target(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, as the user wrote them, and each row's class number."""
    classes, codes = _encode(_target(y, n_rows), "y")
    if classes.dtype.kind == "f":
        continuous = classes != np.floor(classes)
    elif classes.dtype.kind == "O":
        continuous = np.array([isinstance(c, Real | Decimal) and c % 1 != 0 for c in classes])
    else:
        return classes, codes
    if continuous.any():
        row = continuous[codes].argmax()
        raise ValueError(
            f"Unknown label type: continuous. Row {row} of y is {classes[codes[row]]}, and a "
            "classifier needs discrete classes. Use a regressor to predict a quantity."
        )
    return classes, codes


def numeric_target(y: Any, n_rows: int) -> np.ndarray:
    """A regression target, as finite float64."""
    return _finite_numbers(_target(y, n_rows), "y")


def numeric_outputs(y: Any, n_rows: int) -> tuple[tuple[str, ...], np.ndarray] | None:
    """The names of several targets, and their values as [rows, outputs]; None for one target."""
    y = polars_to_pandas(y) if is_from("polars", "DataFrame", y) else y
    if not isinstance(y, pd.DataFrame):
        if y is None or sparse.issparse(y) or getattr(y, "ndim", 2) != 2:
            return None
        y = as_array(to_host(y))
    if y.ndim != 2 or y.shape[1] < 2:
        return None
    if isinstance(y, pd.DataFrame):
        labels, columns = tuple(map(column_name, y.columns)), [column for _, column in y.items()]
    else:
        labels, columns = tuple(f"y{at}" for at in range(y.shape[1])), list(y.T)
    values = [
        _numbers(each, n_rows, f"output {name!r} of y")
        for name, each in zip(labels, columns, strict=True)
    ]
    return labels, np.column_stack(values)


def is_survival(y: Any) -> bool:
    """Whether y has one of the forms that `survival_target` takes."""
    return _time_and_event(y) is not None


def survival_target(y: Any, n_rows: int) -> np.ndarray:
    """Times from 0, and 1 for an event or 0 for censoring, as float64 [rows, 2]."""
    if (columns := _time_and_event(y)) is None:
        raise ValueError(
            "This estimator requires y to be passed, as a frame with the columns 'time' and "
            "'event', or as scikit-survival's structured array of a boolean event and a time."
        )
    time, event = _numbers(columns[0], n_rows, "time"), _numbers(columns[1], n_rows, "event")
    _refuse(time < 0, "time", "negative")
    if (odd := (event != 0) & (event != 1)).any():
        raise ValueError(
            f"event is {event[odd][0]:g} in row {odd.argmax()}. It must be True or 1 for an event, "
            "and False or 0 for censoring."
        )
    return np.column_stack([time, event]) + 0.0


def _time_and_event(y: Any) -> tuple[Any, Any] | None:
    fields = getattr(getattr(y, "dtype", None), "names", None)
    by_name = {str(name).lower(): name for name in fields or getattr(y, "columns", ())}
    if {"time", "event"} <= by_name.keys():
        return y[by_name["time"]], y[by_name["event"]]
    if fields and len(fields) == 2 and y.dtype[0].kind == "b":
        return y[fields[1]], y[fields[0]]
    return None


def _numbers(values: Any, n_rows: int, what: str) -> np.ndarray:
    return _finite_numbers(_vector(values, n_rows, what), what)


def sample_weights(weights: Any, n_rows: int) -> np.ndarray | None:
    """Finite, non-negative float64 weights, not all zero. One number weights every row alike."""
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(n_rows, float(weights))
    numbers = _numbers(weights, n_rows, "sample_weight")
    negative = numbers < 0
    if negative.any():
        row = negative.argmax()
        raise ValueError(f"sample_weight is negative in row {row}: {numbers[row]}.")
    if not numbers.any():
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return numbers


def label_codes(values: Any, n_rows: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels of groups or strata, and each row's label number."""
    return _encode(_vector(values, n_rows, what), what)


def _target(y: Any, n_rows: int) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return _vector(y, n_rows, "y", warn_on_column=True)


def _vector(values: Any, n_rows: int, what: str, warn_on_column: bool = False) -> Any:
    """A 1-D NumPy or pandas extension array of the right length."""
    if sparse.issparse(values):
        raise ValueError(f"{what} must be dense, not a sparse matrix.")
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    elif is_from("polars", "Series", values):
        values = polars_values(values)
    elif not isinstance(values, pd.api.extensions.ExtensionArray):
        values = as_array(to_host(values))
    if values.ndim == 2 and values.shape[1] == 1:
        if warn_on_column:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. It is read as one.",
                DataConversionWarning,
                stacklevel=4,
            )
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{what} should be a 1d array, but its shape is {values.shape}.")
    if len(values) != n_rows:
        raise ValueError(
            f"X and {what} have inconsistent numbers of samples: X has {n_rows} rows and {what} "
            f"has {len(values)}."
        )
    _refuse_records(values, what)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} must hold real numbers.")
    if isinstance(values, np.ma.MaskedArray):
        _refuse(np.ma.getmaskarray(values), what, "missing (masked)")
        values = values.data
    return values


def _refuse_records(values: Any, what: str) -> None:
    """Refuse cells such as tuples, which hold several columns and would be taken as labels."""
    if fields := getattr(values.dtype, "names", None):
        found = f"is a structured array, with the fields {listed(fields)}"
    elif len(values) and isinstance(values[0], _RECORDS) and values[0] is not np.ma.masked:
        found = f"has {values[0]!r} in row 0"
    else:
        return
    raise ValueError(
        f"{what} must have one value for each row, but it {found}. Give a single column."
    )


def _refuse(bad: np.ndarray, what: str, fault: str) -> None:
    if bad.any():
        others = int(bad.sum()) - 1
        more = f" and {others:,} more" if others else ""
        raise ValueError(f"{what} is {fault} in row {bad.argmax()}{more}.")


def _finite_numbers(values: Any, what: str) -> np.ndarray:
    try:
        numbers = as_numbers(values)
    except CellError as error:
        raise error.located(f"row {error.position} of {what}") from None
    _refuse(np.isnan(numbers), what, "missing (NaN)")
    _refuse(np.isinf(numbers), what, "infinity")
    return numbers


def _are_numbered(values: Any) -> bool:
    """Whether the labels are already 0, 1, 2, ... with no gap. A rare label may give a false no."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biu" or not len(values):
        return False
    sample = values[:: len(values) // 1009 | 1]
    return values.min() == 0 and len(set(sample.tolist())) > values.max()


def _encode(values: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    if _are_numbered(values):
        labels = np.arange(int(values.max()) + 1).astype(values.dtype.newbyteorder("="))
        return labels, values.astype(np.int32)
    # Hashing finds the few distinct labels; only those are sorted.
    dtype = None
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "UST":
            dtype, values = values.dtype, values.astype(object)
        elif not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        if values.dtype == np.float16:
            values = values.astype(np.float32)
    codes, distinct = pd.factorize(values)
    _refuse(codes < 0, what, "missing (NaN or None)")
    labels = np.asarray(distinct, dtype=dtype)
    if labels.dtype == object and pd.api.types.infer_dtype(labels) in _TYPED_OBJECTS:
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        _refuse(np.isnan(labels)[codes], what, "missing (NaN)")
        _refuse(np.isinf(labels)[codes], what, "infinity")
    try:
        order = np.argsort(labels)
    except TypeError:
        kinds = [type(label) for label in labels]
        odd = next((n for n, kind in enumerate(kinds) if kind is not kinds[0]), 0)
        raise ValueError(
            f"Unknown label type: {what} mixes labels that cannot be ordered, {labels[0]!r} in "
            f"row 0 and {labels[odd]!r} in row {(codes == odd).argmax()}."
        ) from None
    return labels[order], np.argsort(order).astype(np.int32)[codes]
