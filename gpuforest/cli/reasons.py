"""``gpuforest predict --explain``."""

from typing import Any

import pandas as pd

from gpuforest.io.reading import Dataset


def reason_columns(model: Any, data: Dataset, n: int | None) -> dict[str, Any]:
    """The columns that ``--explain N`` adds. With several outputs, each has its own."""
    if n is None:
        return {}
    if model.n_outputs_ == 1:
        table = model.strongest_reasons(data.X, n)
    else:
        parts = (
            model.strongest_reasons(data.X, n, output).add_prefix(f"output_{output + 1}_")
            for output in range(model.n_outputs_)
        )
        table = pd.concat(parts, axis=1)
    if data.symbols is not None:
        for name in table.filter(regex=r"reason_\d+$"):
            symbols = table[name].astype(object).map(data.symbols)
            table.insert(table.columns.get_loc(name) + 1, name.replace("reason", "symbol"), symbols)
    # A Parquet column has one type, so numbers that stand beside categories become text.
    return {
        name: (column.map(str, na_action="ignore") if column.dtype == object else column).array
        for name, column in table.items()
    }
