"""Small cases in which every kernel, in every build, must give NumPy's results.

They are the first that the GPU check runs, both plainly and under compute-sanitizer.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest
from gpuforest_kernels.cuda_backend.runtime import Kernel

import gpuforest
from tests.kernels.cuda_backend.builds import each_build, kernels_in, label
from tests.kernels.cuda_backend.cases import make_case, shrink_node_sizes
from tests.support import comparison
from tests.support.cases import survival_times


def as_survival(case):
    y = survival_times(np.random.default_rng(1), case.y)
    return replace(case, kind=gpuforest.RandomSurvivalForest, y=y)


def as_outputs(case):
    return replace(case, y=np.c_[case.y, np.nan_to_num(case.X[:, :2])])


def as_quantiles(case):
    return replace(case, kind=gpuforest.RandomForestQuantileRegressor)


def as_extra_trees(case):
    regression = case.kind is gpuforest.RandomForestRegressor
    kind = gpuforest.ExtraTreesRegressor if regression else gpuforest.ExtraTreesClassifier
    return replace(case, kind=kind)


def in_float32(case):
    return replace(case, X=case.X.astype(np.float32), X_new=case.X_new.astype(np.float32))


def with_every_storage(case):
    """Compact codes take 16, 8 and 2 bits for these columns, and store the last as sparse."""

    def widened(X):
        return np.c_[X[:, :2], np.sign(X[:, 2]), np.where(X[:, 0] > 1.8, X[:, 0], 0)]

    return replace(case, X=widened(case.X), X_new=widened(case.X_new))


def growing(change=lambda case: case, form="dense", **settings):
    """One tree, whose nodes pass through every size."""
    return lambda: comparison.compare_case(change(make_case(600, **settings)), "cuda", form)


def analysing(*analyses, change=lambda case: case, form="dense", **settings):
    def compare():
        case = change(make_case(70, gaps=0.1, n_estimators=3, min_samples_leaf=2, **settings))
        return comparison.compare_case(case, "cuda", form, analyses)

    return compare


def filling():
    X = make_case(70, n_levels=4, gaps=0.1).X
    comparison.compare_fills(X, "cuda", categorical_features=[2], n_estimators=2, random_state=0)


def inferring(**options):
    X, options = make_case(600).X, options | {"min_samples_leaf": 20, "targets": [0, 2]}
    return lambda: comparison.compare_networks(X, "cuda", n_estimators=1, random_state=0, **options)


IMPORTANCES = comparison.importance, comparison.importance_by_row
GROWING = {
    "two-classes": growing(in_float32, n_classes=2),
    "forty-classes": growing(n_classes=40, min_samples_split=30),
    "regression": growing(n_classes=0, gaps=0.1, min_samples_split=10),
    "entropy": growing(n_classes=4, gaps=0.1, criterion="entropy", min_samples_leaf=3),
    "twoing-on-subsets": growing(n_levels=8, gaps=0.05, criterion="twoing"),
    "weighted-classes-on-levels": growing(n_levels=20, class_weight="balanced_subsample"),
    "many-levels": growing(n_classes=0, n_levels=300, min_samples_split=20),
    "poisson": growing(n_classes=0, criterion="poisson", gaps=0.1),
    "poisson-on-levels": growing(n_classes=0, criterion="poisson", n_levels=20, min_samples_leaf=2),
    "hellinger": growing(n_classes=2, criterion="hellinger", gaps=0.1, min_samples_leaf=2),
    "hellinger-on-levels": growing(n_classes=2, criterion="hellinger", n_levels=20),
    "survival": growing(as_survival, n_classes=0, gaps=0.1, min_samples_split=20),
    "survival-on-levels": growing(as_survival, n_classes=0, n_levels=20, min_samples_split=20),
    "outputs": growing(as_outputs, n_classes=0, gaps=0.1, min_samples_split=20),
    "outputs-on-levels": growing(as_outputs, n_classes=0, n_levels=20, min_samples_split=30),
    "quantiles": growing(as_quantiles, n_classes=0, min_samples_split=30),
    "extra-trees": growing(as_extra_trees, gaps=0.1, min_weight_fraction_leaf=0.01),
    "extra-trees-on-levels": growing(
        lambda case: as_extra_trees(in_float32(case)), n_classes=0, n_levels=9, min_samples_leaf=9
    ),
    "feature-weights": growing(feature_weights=[1, 3, 2], max_features=1, min_samples_split=20),
    "compact-codes": growing(with_every_storage, "compact", gaps=0.01, min_samples_split=10),
    "sparse-matrix": growing(with_every_storage, "compact sparse", min_samples_split=10),
    "network": inferring(),
    "network-of-extra-trees": inferring(extra_trees=True),
}
CASES = GROWING | {
    "max-leaf-nodes": analysing(max_leaf_nodes=5),
    "importance-in-classes": analysing(*IMPORTANCES, n_levels=4),
    "importance-in-regression": analysing(*IMPORTANCES, n_classes=0),
    "importance-in-survival": analysing(*IMPORTANCES, change=as_survival, n_classes=0),
    "importance-on-compact-codes": analysing(
        comparison.importance, change=with_every_storage, form="compact"
    ),
    "shadows": analysing(comparison.importance_with_shadows),
    "scoring-outputs-again": analysing(comparison.validation, change=as_outputs, n_classes=0),
    "proximities": analysing(comparison.proximities),
    "shap-in-classes": analysing(comparison.shap_values, n_levels=4),
    "shap-in-outputs": analysing(comparison.shap_values, change=as_outputs, n_classes=0),
    "missforest": filling,
}


@functools.cache
def kernels_launched_by(name):
    """Run a case, which raises if the results differ."""
    launched, launch = set(), Kernel.__call__

    def recorded(kernel, grid, *args, **options):
        launch(kernel, grid, *args, **options)
        if grid != 0:
            launched.add(label(kernel.name, kernel.defines))

    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink_node_sizes(monkeypatch)
        monkeypatch.setattr(Kernel, "__call__", recorded)
        refusals = CASES[name]()
    assert not refusals
    return launched


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_the_results_of_numpy(cuda, name):
    launched = " ".join(kernels_launched_by(name))
    for kernel in ("split_nodes", "medium nodes", "small nodes") if name in GROWING else ():
        assert kernel in launched


def test_the_cases_launch_every_kernel_in_every_build(emulated_cuda):
    """A new kernel needs a case above, and a new build a line in builds.py."""
    compiled = {label(name, defines) for file, defines in each_build() for name in kernels_in(file)}
    assert set().union(*map(kernels_launched_by, CASES)) == compiled
