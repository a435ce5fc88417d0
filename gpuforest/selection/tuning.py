"""Choosing mtry by the out-of-bag error."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.estimators.forest import BaseForest
from gpuforest.forest.checks import FORMS, check, count
from gpuforest.forest.progress import Progress
from gpuforest.selection.preparation import prepare_trials, root_seed
from gpuforest.selection.trials import subseed

_DEFAULT_TREES = 500
_ALL_UP_TO = 10  # features, for which every value is tried
_DOUBLINGS = 3  # either side of the forest's own value
_TYPICAL_VALUES = 2 * _DOUBLINGS + 1


class Tuning(NamedTuple):
    """The `best` value of max_features, and a `table` with a row for each value that was tried."""

    best: int
    table: pd.DataFrame


def tune_max_features(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    estimator: BaseForest | None = None,
    values: Iterable[str | int | float | None] | None = None,
    n_repeats: int = 3,
    random_state: Any = None,
    verbose: int = 0,
) -> Tuning:
    """Find the best `max_features` (mtry), by comparing the out-of-bag errors of several values.

    Parameters
    ----------
    X, y, sample_weight, groups
        As in `RandomForestClassifier.fit`.
    estimator : a gpuforest forest, optional
        Gives the other parameters of the forests. The default has 500 trees.
    values : list, optional
        The values to try, in any form that `max_features` takes. With up to ten features, the
        default is every count. Otherwise it runs from an eighth of the estimator's value to eight
        times that value, by doubling.
    n_repeats : int
        How many forests to average for each value.
    random_state, verbose
        As in `BackwardSelector`.

    Returns
    -------
    best : int
        The value with the lowest error. Of equal errors, the value nearest the estimator's own
        wins.
    table : DataFrame
        Each value's `oob_error`, its `std_error` over the rows, and its `spread` over the repeats.
        The lowest of several errors is a little optimistic.
    """
    check("n_repeats", n_repeats, count(1))
    check("verbose", verbose)
    if values is not None:
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ValueError(f"values must be a list, such as [{values!r}].")
        if not (values := list(values)):
            raise ValueError("values is empty.")
        for value in values:
            check("Each of values", value, *FORMS["max_features"])
    n_forests = n_repeats * (_TYPICAL_VALUES if values is None else len(values))
    trials = prepare_trials(estimator, _DEFAULT_TREES, n_forests, X, y, sample_weight, groups)
    seed, n_features = root_seed(random_state, trials), trials.n_features
    own = trials.parameters.mtry(n_features)
    if values is None:
        doubled = [int(own * 2.0**step) for step in range(-_DOUBLINGS, _DOUBLINGS + 1)]
        values = range(1, n_features + 1) if n_features <= _ALL_UP_TO else doubled
    counts = np.unique(
        [trials.parameters.but(max_features=value).mtry(n_features) for value in values]
    )

    estimates = np.empty((len(counts), n_repeats, 2))
    with Progress(len(counts) * n_repeats, "Tuning", " forests", verbose) as bar:
        for row, repeat in np.ndindex(len(counts), n_repeats):
            # A repeat has the same bags for every value, so that only mtry differs.
            trial = trials.but(max_features=int(counts[row]))
            estimates[row, repeat] = trial.oob_error(subseed(seed, repeat))
            bar.update(1)
    # Sorted first, so that the same errors in another order tie exactly.
    error, std_error = np.sort(estimates, axis=1).mean(axis=1).T
    table = pd.DataFrame(
        {"oob_error": error, "std_error": std_error}, pd.Index(counts, name="max_features")
    )
    table["spread"] = pd.DataFrame(estimates[..., 0], table.index).std(axis=1)
    best = np.lexsort((np.abs(np.log(counts / own)), error))[0]
    return Tuning(int(counts[best]), table)
