"""Scaling counts of reads for sequencing depth, as a step of a pipeline."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from gpuforest.data import Schema
from gpuforest.data.columns import input_names, match_columns
from gpuforest.data.containers import is_from, open_source
from gpuforest.data.labelled import LabelledMatrix
from gpuforest.estimators.saving import public
from gpuforest.forest.checks import NONE, check, named
from gpuforest.forest.depth import DepthScaling, plain_table
from gpuforest.io.model_file.fields import CheckedFields
from gpuforest.io.model_file.new_rows import describe_scaling, rebuild_scaling


@public
class DepthNormalizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scales raw counts so that every sample has the same sequencing depth.

    Each sample's counts are divided by their total, and multiplied by the median total of the
    training samples. A frame stays a frame, and a sparse matrix stays sparse. Columns of
    categories, text or dates are left as they are. A missing count stays missing, and the sample's
    total is corrected for it by that column's share of the training reads.

    Parameters
    ----------
    exclude : list of names or positions, optional
        Columns of numbers that are not counts, such as age.
    dtype : "float32" or "float64", optional
        The type of the scaled counts. By default it is float32 for float32 input and for a sparse
        matrix of integers, and otherwise float64. The commands use float32.

    Attributes
    ----------
    depth_ : float
        The total to which each sample is scaled.
    """

    _scaling: dict[str, Any]  # plain values, so that a pickle names no internal class

    def __init__(self, exclude: Iterable[Any] | None = None, dtype: str | None = None) -> None:
        self.exclude = exclude
        self.dtype = dtype

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_scaling" in vars(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the median depth of X. `y` is ignored. A negative count raises ValueError."""
        check("dtype", self.dtype, named("float32", "float64"), NONE)
        if isinstance(self.exclude, str):
            raise ValueError(f"exclude must be a list, such as [{self.exclude!r}].")
        scaling = DepthScaling.learn(self._checked(X), () if self.exclude is None else self.exclude)
        self._scaling, self.depth_ = describe_scaling(scaling, None), scaling.depth
        self.n_features_in_ = scaling.schema.n_features
        self.__dict__.pop("feature_names_in_", None)
        if scaling.schema.names is not None:
            self.feature_names_in_ = scaling.schema.names_in()
        return self

    def transform(self, X: Any) -> Any:
        """A copy of X in which each sample's counts are scaled to the training depth."""
        check_is_fitted(self)
        X, name = plain_table(self._checked(X)), type(self).__name__
        scaling = rebuild_scaling(CheckedFields(self._scaling), Schema(1))
        is_named = isinstance(X, pd.DataFrame)
        if is_named and (order := match_columns(open_source(X), scaling.schema, name)) is not None:
            X = X.iloc[:, order]  # as `get_feature_names_out` has them
        return scaling.apply(X, name, self.dtype or _natural_dtype(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns, which are unchanged."""
        check_is_fitted(self)
        return input_names(self, input_features)

    def _checked(self, X: Any) -> Any:
        """Tables with labels are kept as they are."""
        if hasattr(X, "columns") or is_from("anndata", "AnnData", X):
            return X
        return check_array(X, accept_sparse=True, ensure_all_finite="allow-nan", estimator=self)


def _natural_dtype(X: Any) -> type:
    X = X.values if isinstance(X, LabelledMatrix) else X
    if sparse.issparse(X):
        return np.float64 if X.dtype == np.float64 else np.float32
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    return np.float32 if np.dtype(np.float32) in dtypes else np.float64
