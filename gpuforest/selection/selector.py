"""What the selectors share: fitting, the resampled error, and keeping the chosen columns."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuforest.data import Schema
from gpuforest.data.columns import input_names, match_columns
from gpuforest.data.containers import is_from, open_source
from gpuforest.data.device import array_module, as_cupy, is_device_array, on_device_of_x
from gpuforest.data.labelled import LabelledMatrix
from gpuforest.estimators.base import GroupsOnRequest
from gpuforest.estimators.forest import BaseForest
from gpuforest.forest.checks import NONE, check, count, real
from gpuforest.forest.progress import Progress
from gpuforest.selection.parallel import spread
from gpuforest.selection.preparation import prepare_trials, root_seed
from gpuforest.selection.procedure import Procedure, Selection
from gpuforest.selection.resampling import Assessment, Resampling
from gpuforest.selection.trials import Trials, subseed

PROPER_FRACTION = real("a number above 0 and below 1", lambda value: 0 < value < 1)
_SELECTING, _RESAMPLING = range(2)
_TYPICAL_FORESTS = 30  # in one selection, for judging which backend suits it


class Selector(GroupsOnRequest, SelectorMixin, BaseEstimator):
    """A subclass holds the parameters, and makes its procedure from them."""

    default_trees: ClassVar[int]

    estimator: BaseForest | None
    n_resamples: int
    cv: int | None
    random_state: Any
    verbose: int

    support_: np.ndarray
    results_: pd.DataFrame
    seed_: int
    backend_: str
    # Plain values, so that a pickle names no internal class.
    _assessment: dict[str, Any] | None
    _numbered: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, client: Any = None
    ) -> Self:
        """Select features on all the rows, and then on any resamples to estimate the error.

        Parameters
        ----------
        X, y, sample_weight
            As in `RandomForestClassifier.fit`.
        groups : a label for each row, optional
            Marks rows that are not independent, such as the samples of one patient. They stay
            together whenever the rows are drawn or divided.
        client : dask.distributed.Client, optional
            Share the resamples among this cluster's workers. The results are the same.

        Returns
        -------
        self
            The fitted selector.
        """
        check("n_resamples", self.n_resamples, count(0))
        check("cv", self.cv, count(2), NONE)
        check("verbose", self.verbose)
        n_resamples = int(self.n_resamples) or int(self.cv or 0)
        n_forests = _TYPICAL_FORESTS * (1 + n_resamples)
        trials = prepare_trials(
            self.estimator, self.default_trees, n_forests, X, y, sample_weight, groups
        )
        seed, procedure = root_seed(self.random_state, trials), self._procedure(trials)
        n_steps = procedure.n_steps(trials.n_features)
        with Progress(n_steps, "Selecting", " forests", self.verbose) as bar:
            selection = trials.attempt(
                lambda rows: procedure.run(rows, subseed(seed, _SELECTING), bar.update)
            )
            bar.total = bar.n
        schema = trials.data.schema
        columns = {"selected": selection.support, **selection.evidence}

        assessment = None
        if n_resamples:
            n_folds = None if self.cv is None else int(self.cv)
            resampling = Resampling(procedure, subseed(seed, _RESAMPLING), n_folds)
            numbers = resampling.numbers(n_resamples)
            with Progress(len(numbers), "Resampling", " resamples", self.verbose) as bar:
                outcomes = spread(trials, resampling.run, numbers, bar.update, client)
            assessment = trials.attempt(
                lambda rows: resampling.assess(rows, selection.support, outcomes)
            )
            columns["frequency"] = assessment.frequency

        self._adopt(selection)
        self.support_, self._assessment = selection.support, assessment and assessment._asdict()
        self.results_ = pd.DataFrame(columns, pd.Index(schema.labels, name="feature"))
        self.seed_, self.backend_ = seed, trials.data.backend.name
        self._numbered, self.n_features_in_ = schema.numbered, schema.n_features
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = schema.names_in()
        return self

    @on_device_of_x
    def transform(self, X: Any) -> Any:
        """X with only the selected columns, which are found by name if they have names.

        A frame keeps its dtypes, and a CUDA array stays on its GPU.
        """
        columns = self.get_support(indices=True)
        on_device = is_device_array(X)
        other_frame = is_from("polars", "DataFrame", X) or is_from("anndata", "AnnData", X)
        if not (on_device or other_frame or isinstance(X, pd.DataFrame | LabelledMatrix)):
            return super().transform(X)
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        schema = Schema(self.n_features_in_, names, numbered=self._numbered)
        if (found := match_columns(open_source(X), schema, type(self).__name__)) is not None:
            columns = found[columns]
        if on_device:
            return as_cupy(X)[:, array_module(True).asarray(columns)]
        return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns.tolist()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the selected columns."""
        support = self.get_support()
        return input_names(self, input_features)[support]

    @property
    def error_(self) -> float:
        """The error to expect on new samples from a forest on the selected features.

        It is an error rate, a mean squared error or 1 − C. It comes from repeating the whole
        selection in each resample, so it exists only if `n_resamples` or `cv` is set.
        """
        return self._assessed().error

    @property
    def baseline_error_(self) -> float:
        """The error of ignoring the features, to compare `error_` with.

        That is the error of always predicting the commonest class, the mean, or the same risk.
        """
        return self._assessed().baseline_error

    @property
    def frequency_(self) -> np.ndarray:
        """The share of the resamples in which each feature was selected."""
        return self._assessed().frequency

    @property
    def resample_sizes_(self) -> np.ndarray:
        """How many features each resample selected."""
        return self._assessed().sizes

    @abstractmethod
    def _procedure(self, trials: Trials) -> Procedure:
        """Check the method's own parameters, and return it."""

    @abstractmethod
    def _adopt(self, selection: Selection) -> None:
        """Set the method's own fitted attributes."""

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _assessed(self) -> Assessment:
        check_is_fitted(self)
        if self._assessment is None:
            raise AttributeError("The selection was not resampled. Set n_resamples or cv.")
        return Assessment(**self._assessment)
