"""The growing kernels' rarer paths give NumPy's trees. The GPU check sanitizes these tests too."""

from dataclasses import replace

import numpy as np
import pytest
from gpuforest_kernels.cuda_backend import transfer
from gpuforest_kernels.cuda_backend.backend import CudaBackend
from gpuforest_kernels.cuda_backend.runtime import open_device
from gpuforest_kernels.structures import LEAF
from numpy.testing import assert_array_equal

from gpuforest.forest.backends.self_check import Check, wrong_cases
from tests.kernels.cuda_backend.cases import fit_and_compare, make_case, shrink_node_sizes
from tests.support.cases import trees_of

pytestmark = pytest.mark.usefixtures("cuda")

GROWING_KERNELS = {
    ("prepare_nodes", 512),
    ("gather_candidates", 512),
    ("search_candidates", 512),
    ("split_nodes", 512),
    ("grow_subtrees", 32),
}


@pytest.mark.parametrize(
    ("n_columns", "max_features", "weighted", "always"),
    [(9, 2, True, []), (9, 1, False, [1, 4, 5]), (80, 3, True, [2, 70]), (9, 1, False, range(9))],
    ids=["weights", "always", "both", "all always"],
)
def test_listed_candidates_at_every_size_of_node(
    n_columns, max_features, weighted, always, launches, monkeypatch
):
    shrink_node_sizes(monkeypatch)
    columns = np.arange(n_columns)
    options = {
        "feature_weights": (columns + 1.0) % 4 if weighted else None,
        "always_split": np.isin(columns, always),
    }
    case = make_case(n_rows=600, max_features=max_features, min_samples_split=6, **options)
    # Constant columns make nodes go on to their later draws.
    wide = np.c_[case.X, np.zeros((600, n_columns - 5)), case.X[:, :2].round(1)]
    fit_and_compare(replace(case, X=wide, X_new=wide[:20]))
    assert set(+launches) >= GROWING_KERNELS
    assert launches["grow_subtrees", 32] >= 2 * launches["make_roots", 512]


def test_three_hundred_classes(monkeypatch):
    shrink_node_sizes(monkeypatch)
    case = make_case(n_rows=330, n_classes=300, max_features=1, max_depth=1, bootstrap=False)
    assert trees_of(fit_and_compare(case)).n_entries.sum() >= 300


def test_more_candidates_than_a_group_and_draws_past_constant_columns():
    case = make_case(n_rows=90, max_features=70, max_depth=3)
    wide = np.c_[np.zeros((90, 300)), case.X[:, 0]]
    forest = fit_and_compare(replace(case, X=wide, X_new=wide))
    assert set(trees_of(forest).feature) == {LEAF, 300}


@pytest.mark.parametrize("n_slots", [1, 30, 70])
def test_more_candidates_than_slots_at_every_size(n_slots, launches, monkeypatch):
    shrink_node_sizes(monkeypatch)
    case = make_case(n_rows=300, max_features=70, max_depth=3, bootstrap=False)
    wide = np.c_[case.X, np.random.default_rng(0).integers(3, size=(300, 77))]
    # An eighth of the workspace is for the slots.
    monkeypatch.setattr(CudaBackend, "workspace_bytes", lambda _: 8 * 2 * 300 * n_slots)
    fit_and_compare(replace(case, X=wide, X_new=wide[:20]))
    assert launches["gather_candidates", 512] == -(-70 // n_slots)


def test_a_large_node_draws_past_constant_columns(monkeypatch):
    shrink_node_sizes(monkeypatch)
    case = make_case(n_rows=300, max_features=3, max_depth=3, bootstrap=False)
    wide = np.c_[np.zeros((300, 100)), case.X[:, 0]]
    assert set(trees_of(fit_and_compare(replace(case, X=wide, X_new=wide))).feature) == {LEAF, 100}


def test_lists_of_levels_that_overflow_their_room(launches):
    # Each split of a column of row numbers lists about half of its node's rows.
    case = make_case(128, 0, n_levels=128, max_features=None, bootstrap=False)
    case.X[:, np.setdiff1d(range(case.X.shape[1]), case.parameters["categorical_features"])] = 0
    assert len(trees_of(fit_and_compare(case)).item) > 2 * 128
    assert launches["make_roots", 512] == 2


def test_a_node_becomes_a_leaf_just_after_the_search_of_many_levels():
    # The allowance for many levels reads the classes' totals, which making a leaf clears.
    options = {"max_features": None, "min_impurity_decrease": 0.08, "n_estimators": 40}
    fit_and_compare(make_case(n_rows=60, n_levels=20, criterion="entropy", **options))


@pytest.mark.parametrize("scope", ["classes", "regression", "regression with categories"])
def test_the_self_check_passes_and_meets_every_size_of_node(scope, launches):
    assert wrong_cases(CudaBackend(0, miniature=True), Check(scope, 32)) == []
    assert set(+launches) >= GROWING_KERNELS
    assert launches["grow_subtrees", 32] > 2 * launches["make_roots", 512]


def test_large_arrays_cross_in_pieces(monkeypatch):
    monkeypatch.setattr(transfer, "PIECE_BYTES", 100)
    device, values = open_device(), np.arange(210.0).reshape(30, 7)
    for view in (np.s_[:], np.s_[:, 1], np.s_[::-2, 2:]):
        found = transfer.download(device, device.xp.asarray(values).T[view])
        assert_array_equal(found, values.T[view], strict=True)
        for given in (values[view], values.T[view], values.astype(">f8")[view]):
            assert_array_equal(transfer.upload(device, given).get(), given)
    fit_and_compare(make_case(n_rows=60, n_estimators=2))
