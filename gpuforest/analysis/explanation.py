"""SHAP values under the user's labels: of one output for plots, and each row's largest."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.data import Schema, Table
from gpuforest.data.capacity import require_memory
from gpuforest.data.decoding import decode_levels, frame_with
from gpuforest.data.device import to_host
from gpuforest.data.schema import listed
from gpuforest.forest.checks import check, count
from gpuforest.forest.tasks import Task
from gpuforest.forest.tree_shap import TreeShap, read_columns


@dataclass(frozen=True, repr=False)
class Explanation:
    """The SHAP values of some rows, with their labels. Get one from ``model.explain(X)``.

    Attributes
    ----------
    values : DataFrame
        The SHAP values, with a row for each sample and a column for each feature.
    data : DataFrame
        The samples' own values of those features.
    expected_value : Series
        For each row, what the model would predict if it knew none of the features.
    prediction : Series
        For each row, what the model predicts.
    output : Series or None
        For each row, the class or the output that is explained, if the model has several.
    quantity : str
        What kind of number is explained: "probability", "score" or "prediction".
    """

    values: pd.DataFrame
    data: pd.DataFrame
    expected_value: pd.Series
    prediction: pd.Series
    output: pd.Series | None
    quantity: str

    def __repr__(self) -> str:
        return "<Explanation of {:,} rows by {:,} features>".format(*self.values.shape)


def explain(
    shap: TreeShap, table: Table, outputs: list[Any], features: Iterable[Any] | None = None
) -> list[Explanation]:
    """`TreeModel.explain` for each of `outputs`, from one pass over the trees."""
    task, n_rows = shap.task, table.n_rows
    default = task.classes[1] if task.classes is not None and task.n_classes == 2 else None
    chosen = np.array(
        [_outputs(shap, table, default if each is None else each) for each in outputs]
    )
    columns = shap.features if features is None else columns_of(table.schema, features)
    require_memory(
        n_rows * len(columns) * (8 * len(outputs) + table.dtype.itemsize),
        f"Explaining {n_rows:,} rows by {len(columns):,} features",
        "Give fewer rows, or name some features.",
    )
    values, totals = np.zeros((*chosen.shape, len(columns))), np.zeros(chosen.shape)
    cells, (places, used) = np.empty(values.shape[1:], table.dtype), shap.among_used(columns)

    def keep(rows: slice, sums: np.ndarray) -> None:
        own = sums[chosen[:, rows], np.arange(sums.shape[1])]
        values[:, rows, places], totals[:, rows] = own[..., used], own.sum(axis=2)
        cells[rows] = to_host(read_columns(table, rows, columns))

    shap.by_blocks(table, keep)
    data, labels = _labelled(cells, table, columns), _output_labels(task)
    index, expected = data.index, shap.expected_outputs[chosen]
    quantity = "score" if shap.forest.boosting else "probability"
    return [
        Explanation(
            values=pd.DataFrame(values[at], index, data.columns, copy=False),
            data=data,
            expected_value=pd.Series(expected[at], index, name="expected_value"),
            prediction=pd.Series(expected[at] + totals[at], index, name="prediction"),
            output=None if labels is None else pd.Series(labels[chosen[at]], index, name="output"),
            quantity="prediction" if task.classes is None else quantity,
        )
        for at in range(len(outputs))
    ]


def strongest_reasons(shap: TreeShap, table: Table, n: int, output: Any = None) -> pd.DataFrame:
    """`TreeModel.strongest_reasons`, as a function."""
    check("n", n, count(1))
    outputs, schema = _outputs(shap, table, output), table.schema
    shape = table.n_rows, min(n, len(shap.features))
    require_memory(40 * shape[0] * shape[1], f"A table of {shape[1]:,} reasons", "Ask for fewer.")
    columns, values = np.zeros(shape, np.int64), np.zeros(shape)
    cells = np.zeros(shape, table.dtype)

    def keep(rows: slice, sums: np.ndarray) -> None:
        own = sums[outputs[rows], np.arange(sums.shape[1])]
        best = _largest(np.abs(own), shape[1])
        columns[rows], values[rows] = shap.features[best], np.take_along_axis(own, best, 1)
        named, places = np.unique(columns[rows], return_inverse=True)
        own_cells = to_host(read_columns(table, rows, named))
        cells[rows] = np.take_along_axis(own_cells, places.reshape(best.shape), 1)

    shap.by_blocks(table, keep)
    names, found = np.array(schema.labels, object), {}
    for rank in range(shape[1]):
        found[f"reason_{rank + 1}"] = names[columns[:, rank]]
        found[f"value_{rank + 1}"] = _as_given(cells[:, rank], columns[:, rank], schema)
        found[f"shap_{rank + 1}"] = values[:, rank]
    expected = {"expected_value": shap.expected_outputs[outputs]}
    return pd.DataFrame(expected | found, _row_labels(table))


def columns_of(schema: Schema, features: Iterable[Any]) -> np.ndarray:
    """The positions of distinct features that are given by label or by position."""
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise TypeError(f"features must be a list of names or positions, not {features!r}.")
    features = list(features)
    columns = [schema.find(feature) for feature in features]
    if unknown := [each for each, column in zip(features, columns, strict=True) if column is None]:
        raise ValueError(
            f"There is no feature {listed(unknown)}; they are {listed(schema.labels)}."
        )
    if not columns or len(set(columns)) < len(columns):
        raise ValueError(f"features must name one or more, each once; got [{listed(features)}].")
    return np.array(columns, np.int64)


def _output_labels(task: Task) -> np.ndarray | None:
    if task.classes is not None:
        return task.classes
    return np.arange(task.width) if task.width > 1 else None


def _outputs(shap: TreeShap, table: Table, output: Any) -> np.ndarray:
    """For each row, the position of `output` or, with none, of the class that is predicted."""
    task, labels = shap.task, _output_labels(shap.task)
    if labels is None:
        if not (output is None or (isinstance(output, Integral) and output == 0)):
            raise ValueError(f"This model has one output, so it takes no output={output!r}.")
        return np.zeros(table.n_rows, np.intp)
    if output is None and task.classes is not None:
        return shap.predicted_classes(table)
    if output not in (known := labels.tolist()):
        raise ValueError(f"output must be one of {listed(known)}; got {output!r}.")
    return np.full(table.n_rows, known.index(output))


def _row_labels(table: Table) -> pd.Index:
    return pd.RangeIndex(table.n_rows) if table.index is None else table.index


def _labelled(cells: np.ndarray, table: Table, columns: np.ndarray) -> pd.DataFrame:
    """Some of a table's columns, with the user's labels, categories and dates."""
    schema = table.schema
    decoded = {
        place: _decoded(cells[:, place], schema, columns[place])
        for place in np.flatnonzero(np.isin(columns, [*schema.levels, *schema.dates])).tolist()
    }
    frame = frame_with(cells, decoded)
    frame.index = _row_labels(table)
    frame.columns = pd.Index([schema.labels[column] for column in columns.tolist()], name="feature")
    return frame


def _largest(sizes: np.ndarray, n: int) -> np.ndarray:
    """The positions of each row's n largest, in falling order."""
    best = np.sort(np.argpartition(-sizes, n - 1, axis=1)[:, :n], axis=1)
    order = np.argsort(-np.take_along_axis(sizes, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)


def _decoded(cells: np.ndarray, schema: Schema, column: int) -> Any:
    """The categories or the dates of a column that has them."""
    if column in schema.levels:
        return decode_levels(cells, schema.levels[column])
    return pd.to_datetime(cells, unit="s").round("us")


def _as_given(cells: np.ndarray, columns: np.ndarray, schema: Schema) -> np.ndarray:
    """Cells of different columns: numbers, or objects if the model has categories or dates."""
    special = [*schema.levels, *schema.dates]
    if not special:
        return cells
    values = np.fromiter(cells, object)  # as NumPy's scalars, since a float32 prints short
    for column in np.intersect1d(columns, special).tolist():
        own = columns == column
        values[own] = _decoded(cells[own], schema, column).astype(object)
    return values
