"""Whether a backend gives NumPy's results, in a case that a seed draws from all the options.

The reference is always NumPy on one thread, with a dense table and dense codes. The backend under
test gets the same table in a form that the seed also draws: sparse, say, or with compact codes.
"""

import contextlib
import warnings
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from gpuforest import ForestImputer, RandomForestQuantileRegressor, infer_network
from tests.support.cases import (
    MATRICES,
    ROW_COUNTS,
    any_case,
    assert_same_forest,
    compact_codes,
    pick,
)

#: What each form of table is made with, and whether its codes are made compact whatever its size.
FORMS = {
    "dense": (np.asarray, False),
    "compact": (np.asarray, True),
    "sparse": (sparse.csr_array, False),
    "compact sparse": (sparse.csc_array, True),
}


def forecasts(forest, case):
    """What only survival and quantile forests give."""
    if hasattr(forest, "predict_survival_function"):
        yield forest.predict_survival_function(case.X_new)
        yield forest.predict_cumulative_hazard_function(case.X_new)
        yield analyze(forest, case).survival_function()
    if isinstance(forest, RandomForestQuantileRegressor):
        yield forest.predict(case.X_new, [0.3, 0, 0.5, 1])
        yield forest.predict_interval(case.X_new)
        yield forest.fitted_forest_.scores.nonconformity


def analyze(forest, case):
    return forest.analyze(case.X, case.y, **case.fit_arguments)


def importance(forest, case):
    yield analyze(forest, case).permutation_importance(n_repeats=2)["importance"]


def importance_by_row(forest, case):
    analysis = analyze(forest, case)
    yield analysis.local_importance()
    yield analysis.permutation_importance(analysis.task.vote_importance)["importance"]


def importance_with_shadows(forest, case):
    yield analyze(forest, case).corrected_importance(n_runs=1)["importance"]


def proximities(forest, case):
    analysis = analyze(forest, case)
    for kind in ("all", "oob", "gap"):
        proximity = analysis.proximity(kind)
        yield proximity @ np.arange(case.X.shape[0], dtype=float)
        yield proximity.neighbors(1).indices
    yield analysis.outliers()["score"]


def partial_dependence(forest, case):
    yield analyze(forest, case).partial_dependence(0, grid=5)


def shap_values(forest, case):
    yield forest.shap_values(case.X_new[:5])
    yield forest.shap_interactions(case.X_new[:2], [0])


def validation(forest, case):
    """These score trees that were grown earlier, which a fit does not."""
    yield forest.error_curve(case.X, case.y)
    analysis = analyze(forest, case)
    yield analysis.check_batches(np.arange(case.X.shape[0]) % 2).metrics.given.votes
    yield analysis.standard_errors(case.X_new[:3], calibrate=False)


ANALYSES = (
    validation,
    importance,
    importance_by_row,
    importance_with_shadows,
    proximities,
    partial_dependence,
    shap_values,
)


def draw_form(rng):
    return pick(rng, "dense", "dense", *FORMS)


@contextlib.contextmanager
def table_in(form):
    """Gives the function that puts a matrix in that form."""
    convert, is_compact = FORMS[form]
    with compact_codes() if is_compact else contextlib.nullcontext():
        yield convert


def outcome(results):
    """The arrays that a generator gives, and the reason if it ends by refusing its arguments."""
    found = []
    try:
        for result in results:
            found.append(np.asarray(result))
    except ValueError as error:
        return found, str(error)
    return found, None


def compare_forests(seed, backend, thread_counts=(1,), most_rows=900, most_trees=4):
    """`compare_case` for the case, the form of its table and the analysis that `seed` draws."""
    case, rng = any_case(seed, most_rows, most_trees), np.random.default_rng([seed, 4])
    form, analysis = draw_form(rng), pick(rng, *ANALYSES)
    print(case.kind.__name__, case.X.shape, form, analysis.__name__, case.parameters)
    compare_case(case, backend, form, (analysis,), thread_counts)


def compare_case(case, backend, form="dense", analyses=(), thread_counts=(1,)):
    """Compare the trees, the out-of-bag results, the predictions, and some of the `ANALYSES`.

    Returns the reasons for which both backends refused an analysis, such as no out-of-bag rows.
    """
    rows = np.concatenate([case.X, case.X_new])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        expected = case.fit(backend="numpy", n_jobs=1)
        exact = outcome(forecasts(expected, case))
        rounded = [outcome(analysis(expected, case)) for analysis in analyses]
        with table_in(form) as convert:
            case = replace(case, X=convert(case.X), X_new=convert(case.X_new))
            for n_jobs in thread_counts:
                found = case.fit(backend=backend, n_jobs=n_jobs)
                assert_same_forest(found, expected, rows, convert(rows))
            np.testing.assert_equal(outcome(forecasts(found, case)), exact)
            for analysis, wanted in zip(analyses, rounded, strict=True):
                _assert_same_to_rounding(outcome(analysis(found, case)), wanted, case.y)
    return [reason for _, reason in (exact, *rounded) if reason]


def _assert_same_to_rounding(found, expected, y):
    assert found[1] == expected[1]
    # SHAP values are differences between leaves, so they round as the leaves' values do.
    leaves = np.abs(y).max() if y.dtype.kind == "f" else 1
    for ours, theirs in zip(found[0], expected[0], strict=True):
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        assert_allclose(ours, theirs, rtol=0, atol=1e-11 * largest + 1e-14 * leaves)


def compare_many_targets(seed, backend, n_jobs=1, most_rows=257):
    """missForest's fills, or a network's edges: a forest for each of many columns."""
    rng = np.random.default_rng([seed, 5])
    n_rows = pick(rng, *(count for count in ROW_COUNTS if 3 <= count <= most_rows))
    X, categorical = pick(rng, *MATRICES)(rng, n_rows, pick(rng, 2, 3, 6))
    X, form = X.astype(pick(rng, np.float32, np.float64)), draw_form(rng)
    options = {"n_estimators": int(rng.integers(1, 4)), "random_state": seed}
    options["max_features"] = pick(rng, "sqrt", 1, None)
    if rng.random() < 0.5:
        X[rng.random(X.shape) < 0.1] = np.nan
        compare_fills(X, backend, form, n_jobs, categorical_features=categorical, **options)
    else:
        X = np.nan_to_num(X)
        X[0, :2] = -7  # so that two genes vary
        options |= {"extra_trees": rng.random() < 0.5, "min_samples_leaf": pick(rng, 1, 1, 3)}
        compare_networks(X, backend, form, n_jobs, **options)


def compare_fills(X, backend, form="dense", n_jobs=1, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        expected = ForestImputer(max_iter=2, backend="numpy", n_jobs=1, **options).fit(X)
        with table_in(form):
            found = ForestImputer(max_iter=2, backend=backend, n_jobs=n_jobs, **options).fit(X)
            filled = found.transform(X[:9])
    assert_array_equal(found.donors_, expected.donors_)
    assert_array_equal(found.oob_error_, expected.oob_error_)
    assert_array_equal(filled, expected.transform(X[:9]))


def compare_networks(X, backend, form="dense", n_jobs=1, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        expected = infer_network(X, backend="numpy", n_jobs=1, **options)
        with table_in(form) as convert:
            found = infer_network(convert(X), backend=backend, n_jobs=n_jobs, **options)
    assert_frame_equal(found, expected, check_exact=True)
