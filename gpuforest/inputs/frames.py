"""Sources for pandas and polars frames."""

import sys
import threading
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.inputs.sources import Selection, Source

_FEW_COLUMNS = 200  # Slicing a frame's rows may take Python a step for each column.


def _distinct(dtypes: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct dtypes, and which of them each column has."""
    # By identity, since comparing or hashing a categorical dtype goes through its categories.
    identities = np.fromiter(map(id, dtypes), np.uintp, len(dtypes))
    if identities.min() == identities.max():
        return dtypes[:1], np.zeros(len(dtypes), np.intp)
    _, first, codes = np.unique(identities, return_index=True, return_inverse=True)
    return [dtypes[column] for column in first], codes


def _is_everything(selection: Selection, total: int) -> bool:
    return isinstance(selection, slice) and selection.indices(total) == (0, total, 1)


class PandasSource(Source):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.shape = frame.shape
        self.cheap_slices = frame.shape[1] <= _FEW_COLUMNS
        self.labels = frame.columns.tolist()
        self.index = frame.index
        self.describe(*_distinct(frame.dtypes.tolist()))
        self._frame = frame
        self._columns: dict[int, Any] = {}
        # Indexing a frame fills caches inside it, and pandas does not guard them.
        self._lock = threading.Lock()

    def read(self, rows: Selection, columns: Selection, dtype: np.dtype) -> Any:
        with self._lock:
            part = self._frame
            # Slices are free and so go first; positions copy what they pick.
            sliced = isinstance(rows, slice)
            if (
                sliced
                and not _is_everything(rows, self.shape[0])
                and not isinstance(columns, slice)
            ):
                part, rows = part.iloc[rows], slice(None)
            if not _is_everything(columns, self.shape[1]):
                part = part.iloc[:, columns]
            if not _is_everything(rows, len(part)):
                part = part.iloc[rows]
        return part.to_numpy(dtype=dtype)

    def column(self, column: int) -> Any:
        with self._lock:
            if column not in self._columns:
                series = self._frame.iloc[:, column]
                native = isinstance(series.dtype, np.dtype)
                self._columns[column] = series.to_numpy() if native else series.array
            return self._columns[column]


class PolarsSource(Source):
    def __init__(self, frame: Any) -> None:
        self.shape = frame.shape
        self.cheap_slices = frame.shape[1] <= _FEW_COLUMNS
        self.labels = frame.columns
        self._polars = sys.modules["polars"]
        self._frame = frame
        self._columns: dict[int, Any] = {}
        dtypes = frame.dtypes
        if dtypes.count(dtypes[0]) == len(dtypes):  # polars makes a new object for each column
            dtypes = dtypes[:1] * len(dtypes)
        dtypes, codes = _distinct(dtypes)
        self._uniform = len(dtypes) == 1 and dtypes[0].is_float()
        stand_ins = {dtype: self._stand_in(dtype) for dtype in set(dtypes)}
        self.describe([stand_ins[dtype] for dtype in dtypes], codes)

    def _stand_in(self, dtype: Any) -> Any:
        """A NumPy or pandas dtype that is read the same way."""
        pl = self._polars
        if dtype in (pl.Boolean, pl.Int8, pl.Int16, pl.UInt8, pl.UInt16, pl.Float32, pl.Null):
            return np.dtype(np.float32)
        if dtype.is_numeric():
            return np.dtype(np.float64)
        if dtype in (pl.Categorical, pl.Enum):
            return pd.CategoricalDtype()
        if dtype in (pl.Date, pl.Datetime):
            return np.dtype("M8[us]")
        return np.dtype("m8[us]" if dtype.is_temporal() else object)

    def read(self, rows: Selection, columns: Selection, dtype: np.dtype) -> Any:
        part = self._frame
        if not _is_everything(columns, self.shape[1]):
            part = part[:, columns]
        if not _is_everything(rows, self.shape[0]):
            part = part[rows]
        if not self._uniform:
            part = part.cast(self._polars.Float32 if dtype == np.float32 else self._polars.Float64)
        return part.to_numpy().astype(dtype, copy=False)

    def column(self, column: int) -> Any:
        if column not in self._columns:
            series = self._frame.to_series(column)
            self._columns[column] = polars_values(series)
        return self._columns[column]


def polars_to_pandas(frame: Any) -> pd.DataFrame:
    """With every value exact, and with no need of Arrow."""
    pl, columns = sys.modules["polars"], {}
    for series in frame.iter_columns():
        values: Any = polars_values(series)
        if series.dtype in (pl.Categorical, pl.Enum, pl.String):
            values = pd.Categorical(values)
        elif zone := getattr(series.dtype, "time_zone", None):
            values = pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
        columns[series.name] = values
    return pd.DataFrame(columns)


def polars_values(series: Any) -> np.ndarray:
    """A polars series in NumPy. Integers beside nulls stay exact, as objects."""
    if series.dtype.is_nested() or (series.dtype.is_integer() and series.has_nulls()):
        return np.fromiter(series.to_list(), object, len(series))
    return series.to_numpy()
