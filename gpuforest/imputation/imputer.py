"""The estimator that fills missing cells, and the rounds of Breiman's filling by proximity."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuforest.data import (
    Schema,
    Table,
    check_row_order,
    class_target,
    conform_table,
    learn_table,
    numeric_target,
)
from gpuforest.data.columns import input_names
from gpuforest.data.containers import is_from
from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.data.schema import listed
from gpuforest.estimators.forest import RandomForestClassifier, RandomForestRegressor
from gpuforest.estimators.saving import Saveable, from_document, public, to_document
from gpuforest.estimators.unsupervised import MOST_REAL_ROWS, contrast
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.backends.self_check import Check
from gpuforest.forest.checks import (
    NON_NEGATIVE,
    NONE,
    Allowed,
    check,
    check_all,
    count,
    draw_seed,
    named,
)
from gpuforest.forest.encoded_data import MAX_ROWS, check_rows
from gpuforest.forest.executor import Executor
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.progress import Progress
from gpuforest.imputation.completing import completed
from gpuforest.imputation.donors import Donors
from gpuforest.imputation.missforest import MissForest
from gpuforest.imputation.rough import mean_values, movement, rough_fill, typical_values
from gpuforest.io.model_file.fields import CheckedFields, require
from gpuforest.io.model_file.sections import Document, describe_schema, rebuild_schema

#: An imputer repeats its rounds for new rows, so a file must not claim endless ones.
MAX_ROUNDS = 1000
MAX_TREES = 100_000  #: Likewise for each of missForest's forests, which are grown again.
_AUTO_TREES = {"missforest": 100, "proximity": 300}
#: What a file keeps of missForest's forests, and the types that each may have.
_MISSFOREST_SETTINGS: dict[str, tuple[type | None, ...]] = {
    "n_estimators": (int,),
    "max_features": (str, int, float, None),
    "min_samples_split": (int, float),
    "random_state": (int,),
}
Forest = RandomForestClassifier | RandomForestRegressor


@public
class ForestImputer(TransformerMixin, Saveable):
    """Fills the missing cells of a table, whether they are numbers or categories.

    The imputer keeps its training rows, as `donors_`, in order to fill new rows. So sharing a
    fitted or saved imputer shares the data.

    Parameters
    ----------
    method : "missforest", "proximity" or "rough"
        "missforest" grows a forest that predicts each incomplete column from the others.
        "proximity" fills each row from the rows that one forest finds most like it. "rough" takes
        each column's median or commonest category, and keeps no rows.
    n_estimators : int or "auto"
        The trees in each forest. "auto" is 300 for "proximity" and 100 for "missforest", whose
        rounds before the last have a tenth as many.
    max_features : "sqrt", "log2", int, float or None
        As in `RandomForestClassifier`.
    min_samples_split : int or float
        For "missforest", the fewest rows that a node needs to be split when a column of numbers is
        predicted. Trees that predict categories are grown in full.
    min_samples_leaf : int or float
        For "proximity", the fewest rows that a leaf may have.
    n_neighbors : int or None
        For "proximity", how many of the nearest rows fill a row. None uses them all.
    max_iter : int
        The most rounds. Each round starts from the values that the last one filled in.
    tol : float
        Stop once a round changes the filled cells by less than this. The change is the mean squared
        difference, in units of each column's variance. A change of category counts as 1.
    use_target : False, "classification" or "regression"
        Let y help to fill the training rows. That writes y into the data, so any later estimate of
        the error on those rows is too low. `transform` never uses y.
    categorical_features, backend, n_jobs, random_state, verbose
        As in `RandomForestClassifier`.

    Attributes
    ----------
    statistics_ : array
        The value with which each column's missing cells start: its median (its mean, for
        "missforest") or its commonest category. A category is given by its position in sorted
        order.
    forest_ : forest or None
        For "proximity", the forest of the last round.
    n_iter_ : int
        The number of rounds that gave the result. "rough" counts as one.
    """

    def __init__(
        self,
        method: str = "missforest",
        *,
        n_estimators: int | str = "auto",
        max_features: str | int | float | None = "sqrt",
        min_samples_split: int | float = 4,
        min_samples_leaf: int | float = 5,
        n_neighbors: int | None = 10,
        max_iter: int = 5,
        tol: float = 1e-3,
        use_target: bool | str = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.use_target = use_target
        self.categorical_features = categorical_features
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    fitted_attributes = "schema_", "statistics_", "_donors", "forest_", "n_iter_", "_missforest"
    schema_: Schema
    statistics_: np.ndarray
    _donors: Donors | None
    forest_: Forest | None
    n_iter_: int
    _missforest: MissForest | None = None  # also in a pickle that is older than the method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = bool(self.use_target)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X how to fill missing cells. `y` is ignored unless `use_target` is set."""
        self._fit(X, y)
        return self

    @on_device_of_x
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to X, and return X with its missing cells filled, in the form of `transform`."""
        return completed(X, *self._fit(X, y))

    @on_device_of_x
    def transform(self, X: Any) -> Any:
        """Return X with its missing cells filled, and its other cells unchanged.

        A table with named columns gives a pandas frame, and an array gives an array. Each row is
        filled on its own. "missforest" grows its forests again at each call, so give it all the new
        rows at once.
        """
        check_is_fitted(self)
        table = conform_table(X, self.schema_, type(self).__name__)
        cells, levels = to_host(table.block()), self.schema_.levels
        missing = np.isnan(cells)
        filled = rough_fill(cells, self.statistics_.astype(cells.dtype), levels)
        rows = np.flatnonzero(missing.any(axis=1))
        if self._donors is not None and len(rows):
            part = filled[rows]
            for _ in range(self.n_iter_):
                self._refill(self._donors, part, missing[rows])
            filled[rows] = part
        if self._missforest is not None:
            self._missforest.refill(self._executor(), filled, missing, self.n_iter_)
        return completed(X, table, filled, missing)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns, which are those of X."""
        return input_names(self, input_features)

    def fitted_fields(self) -> Document:
        require(self.n_iter_ <= MAX_ROUNDS, f"A model file holds at most {MAX_ROUNDS:,} rounds.")
        fills: Document = {
            "typical": self.statistics_,
            "donors": self.donors_,
            "observed": self.observed_,
            "n_rounds": self.n_iter_,
        }
        if self._missforest is not None:
            settings = self._missforest.parameters.arguments
            fits = settings["n_estimators"] <= MAX_TREES
            require(fits, f"A model file holds an imputer of at most {MAX_TREES:,} trees.")
            fills["missforest"] = {
                "settings": {name: settings[name] for name in _MISSFOREST_SETTINGS},
                "errors": self._missforest.errors,
            }
        forest = None if self.forest_ is None else to_document(self.forest_)
        return {"forest": forest, "schema": describe_schema(self.schema_), "fills": fills}

    def restore(self, fields: CheckedFields) -> None:
        schema, fills = rebuild_schema(fields.section("schema")), fields.section("fills")
        self.schema_, self.statistics_ = schema, _checked_cells(fills, schema, "typical")
        self.n_iter_ = fills.count("n_rounds", 0, MAX_ROUNDS + 1)
        self.forest_ = self._donors = self._missforest = None
        if saved := fields.optional("forest"):
            self.forest_ = forest = from_document(
                saved, [RandomForestClassifier, RandomForestRegressor]
            )
            fields.check("forest", forest.n_features_in_ == schema.n_features, "of the schema")
            if "n_neighbors" not in fields.fields.get("parameters", ["n_neighbors"]):
                self.n_neighbors = None  # a file from before that parameter filled from all rows
            rows = _checked_rows(fills, schema)
            self._donors = Donors(*rows, schema.levels, forest.fitted_forest_)
        elif "missforest" in fills.fields:
            saved = fills.section("missforest")
            given = saved.section("settings")
            settings = {
                name: given.get(name, *kinds) for name, kinds in _MISSFOREST_SETTINGS.items()
            }
            given.count("n_estimators", 1, MAX_TREES + 1)
            given.count("random_state", 0, 2**64)
            errors = saved.numbers("errors", np.float64, schema.n_features)
            rows = _checked_rows(fills, schema)
            self._missforest = MissForest(*rows, schema.levels, _forest_of(settings), errors)

    @property
    def donors_(self) -> np.ndarray | None:
        """The filled training rows, from which new rows are filled. It is None for "rough"."""
        check_is_fitted(self)
        kept = self._donors or self._missforest
        return None if kept is None else kept.cells

    @property
    def observed_(self) -> np.ndarray | None:
        """A mask of the cells of `donors_` that were measured, and not filled in."""
        check_is_fitted(self)
        kept = self._donors or self._missforest
        return None if kept is None else kept.observed

    @property
    def oob_error_(self) -> pd.Series:
        """For "missforest", the error to expect in each column's filled cells.

        For categories it is the share that are wrong. For numbers it is the root mean squared error
        divided by the column's standard deviation, so that 1 is no better than filling in the mean.
        It is NaN for a column that had no missing cells.
        """
        check_is_fitted(self)
        if self._missforest is None:
            raise AttributeError("Only method='missforest' has an out-of-bag error.")
        return pd.Series(self._missforest.errors, self.schema_.labels, name="oob_error", copy=True)

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return self.schema_.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.schema_.names_in()

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        check_is_fitted(self)
        self.schema_ = self.schema_.renamed(names)

    def _fit(self, X: Any, y: Any) -> tuple[Table, np.ndarray, np.ndarray]:
        """Returns the table, its cells once filled, and which were missing."""
        check_all(self.get_params(deep=False))
        check("method", self.method, named("missforest", "proximity", "rough"))
        check("n_neighbors", self.n_neighbors, count(1), NONE)
        check("max_iter", self.max_iter, count(1))
        check("tol", self.tol, NON_NEGATIVE)
        unused = Allowed("False", lambda value: value is False)
        check("use_target", self.use_target, unused, named("classification", "regression"))
        table = learn_table(X, self.categorical_features)
        if self.method != "rough":
            check_rows(table.n_rows, MAX_ROWS if self.use_target else MOST_REAL_ROWS)
        if booleans := _boolean_columns(X):  # a forest reads them as numbers, whose mean is neither
            mask = np.isin(np.arange(table.n_features), [*table.schema.levels, *booleans])
            table = learn_table(X, mask)
        if self.use_target:
            check_row_order(X, y=y)
        y = self._target(y, table.n_rows)
        cells, schema = to_host(table.block()), table.schema
        start = mean_values if self.method == "missforest" else typical_values
        missing, typical = np.isnan(cells), start(cells, schema.levels)
        if empty := [schema.labels[column] for column in np.flatnonzero(np.isnan(typical))]:
            warnings.warn(f"Columns with no value stay missing: {listed(empty)}.", stacklevel=3)
        classes = y if self.use_target == "classification" else None
        filled = rough_fill(cells, typical, schema.levels, classes)
        forest, donors, missforest, n_iter = None, None, None, 1
        if self.method == "proximity":
            forest, donors, n_iter = self._iterate(filled, missing, schema, y)
        elif self.method == "missforest":
            missforest, n_iter = self._fit_missforest(filled, missing, schema, y)
            filled = missforest.cells.copy()
        self.schema_, self.statistics_, self.n_iter_ = schema, typical, n_iter
        self.forest_, self._donors, self._missforest = forest, donors, missforest
        return table, filled, missing

    def _fit_missforest(
        self, filled: np.ndarray, missing: np.ndarray, schema: Schema, y: np.ndarray | None
    ) -> tuple[MissForest, int]:
        """Also returns the number of rounds. `y` serves as one more column, which is not kept."""
        settings = {
            "n_estimators": self._n_trees(),
            "max_features": self.max_features,
            "min_samples_split": self.min_samples_split,
            "random_state": draw_seed(self.random_state),
        }
        cells, observed, levels, width = (
            filled,
            ~missing,
            dict[int, Any](schema.levels),
            len(filled.T),
        )
        if y is not None:
            ranks = np.unique(y, return_inverse=True)[1].astype(filled.dtype)
            cells, observed = np.c_[cells, ranks], np.c_[observed, np.ones(len(y), bool)]
            if self.use_target == "classification":
                levels[width] = range(int(ranks.max()) + 1)
        errors = np.full(cells.shape[1], np.nan)
        fitted = MissForest(cells, observed, levels, _forest_of(settings), errors)
        n_iter = fitted.fit(self._executor(), self.max_iter, self.tol)
        kept = np.ascontiguousarray(cells[:, :width]), ~missing, schema.levels
        return MissForest(*kept, fitted.parameters, errors[:width]), n_iter

    def _n_trees(self) -> int:
        return _AUTO_TREES[self.method] if self.n_estimators == "auto" else int(self.n_estimators)

    def _executor(self) -> Executor:
        return Executor(self.backend, self.n_jobs, self.verbose)

    def _target(self, y: Any, n_rows: int) -> np.ndarray | None:
        if self.use_target == "classification":
            return class_target(y, n_rows)[1]
        return numeric_target(y, n_rows) if self.use_target else None

    def _iterate(
        self, filled: np.ndarray, missing: np.ndarray, schema: Schema, y: np.ndarray | None
    ) -> tuple[Forest, Donors, int]:
        """Improve `filled` in place. Returns the last forest, the rows it saw, and the rounds."""
        seed, levels = draw_seed(self.random_state), schema.levels
        rows, n_iter, moved = np.flatnonzero(missing.any(axis=1)), 0, np.inf
        with Progress(self.max_iter, "Imputing", " rounds", self.verbose) as progress:
            while n_iter < self.max_iter and moved > self.tol:
                before, part = filled.copy(), filled[rows]
                forest = self._grow(before, list(levels), y, seed)
                donors = Donors(before, ~missing, levels, forest.fitted_forest_)
                if len(rows):
                    self._refill(donors, part, missing[rows], are_donors=True)
                    filled[rows] = part
                n_iter, moved = n_iter + 1, movement(before, filled, missing, list(levels))
                progress.update()
        return forest, donors, n_iter

    def _grow(
        self, cells: np.ndarray, categorical: list[int], y: np.ndarray | None, seed: int
    ) -> Forest:
        kind = RandomForestRegressor if self.use_target == "regression" else RandomForestClassifier
        if y is None:
            cells, y, _, _ = contrast(cells, Schema(cells.shape[1]), seed)
        return kind(
            self._n_trees(),
            max_features=self.max_features,
            min_samples_leaf=self.min_samples_leaf,
            oob_score=False,
            categorical_features=categorical,
            backend=self.backend,
            n_jobs=self.n_jobs,
            random_state=seed,
        ).fit(cells, y)

    def _refill(
        self, donors: Donors, filled: np.ndarray, missing: np.ndarray, are_donors: bool = False
    ) -> None:
        """Rows that `are_donors` are nearest to themselves, which does not count as a neighbour."""
        check("n_neighbors", self.n_neighbors, count(1), NONE)
        work = filled.size * donors.forest.trees.n_trees
        backend = choose_backend(
            self.backend, self.n_jobs, work, donors.cells.nbytes, check=Check("prediction")
        )
        n_nearest = None if self.n_neighbors is None else int(self.n_neighbors) + are_donors
        donors.refill(backend, filled, missing, n_nearest)


def _forest_of(settings: dict[str, Any]) -> Parameters:
    plain = {name: np.asarray(value).item() for name, value in settings.items()}  # as JSON has them
    return Parameters.of(plain | {"criterion": "squared_error", "bootstrap": True})


def _checked_rows(fills: CheckedFields, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """The donors, and which of their cells were observed."""
    cells = _checked_cells(fills, schema, "donors", None)
    observed = fills.get("observed", np.ndarray)
    is_mask = observed.dtype == bool and observed.shape == cells.shape
    fills.check("observed", is_mask and ~np.isnan(cells[observed]), "a mask of the donors")
    return cells, observed


def _checked_cells(fills: CheckedFields, schema: Schema, key: str, *n_rows: int | None) -> Any:
    values = fills.get(key, np.ndarray)
    fills.check(key, values.dtype in (np.float32, np.float64), "floats")
    fills.numbers(key, values.dtype, *n_rows, schema.n_features)
    fills.check(key, values.size and ~np.isinf(values), "finite or missing")
    for column, levels in schema.levels.items():
        own = values[..., column]
        fills.check(key, np.isnan(own) | np.isin(own, range(len(levels))), "level numbers")
    return values


def _boolean_columns(X: Any) -> list[int]:
    if is_from("polars", "DataFrame", X):
        return [at for at, dtype in enumerate(X.dtypes) if dtype.to_python() is bool]
    if not isinstance(X, pd.DataFrame):
        return []
    return [
        at
        for at, dtype in enumerate(X.dtypes)
        if dtype.kind == "b" or (dtype.kind == "O" and infer_dtype(X.iloc[:, at]) == "boolean")
    ]
