"""No launch on a card that may drive a display has more than its share of the work."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from gpuforest_kernels.cuda_backend.grow import grower
from gpuforest_kernels.cuda_backend.pacing import launch_slices
from gpuforest_kernels.cuda_backend.runtime import Kernel, open_device
from gpuforest_kernels.structures import LEAF
from numpy.testing import assert_allclose

from gpuforest import RandomForestClassifier
from tests.kernels.cuda_backend.cases import fit_and_compare, make_case, shrink_node_sizes
from tests.support.cases import Case, trees_of
from tests.support.emulation import driver, emulate_cuda


@pytest.fixture
def watch(cuda, monkeypatch):
    """Sets the steps of a launch. Then lists, by kernel, what `measure` says of each launch."""

    def start(launch_steps, measure):
        monkeypatch.setattr(open_device(), "launch_steps", launch_steps)
        monkeypatch.setattr(open_device(), "sm_count", 1)
        found, launch = defaultdict(list), Kernel.__call__

        def watched(kernel, grid, block, *args, **options):
            launch(kernel, grid, block, *args, **options)
            found[kernel.name].append(measure(kernel.name, grid, args))

        monkeypatch.setattr(Kernel, "__call__", watched)
        return found

    return start


@pytest.mark.parametrize(
    ("capability", "is_paced"), [((7, 5), True), ((8, 6), True), ((12, 0), True), ((9, 0), False)]
)
def test_only_cards_that_may_drive_a_display_are_paced(capability, is_paced):
    with emulate_cuda(capability=capability, sm_count=6):
        device = open_device()
        n_launches = len(list(launch_slices(device, 1000, device.speed / 100)))  # 10 s of work
    assert n_launches == (50 if is_paced else 1)


def test_uneven_items_fill_each_launch_as_far_as_they_may():
    with emulate_cuda():
        device, steps = open_device(), np.array([4, 6, 1, 30, 2, 2, 2, 5])
        device.launch_steps = 10
        assert [run.stop for run in launch_slices(device, 8, steps)] == [2, 3, 4, 7, 8]
        assert [run.stop for run in launch_slices(device, 8, steps, least=3)] == [3, 6, 8]


def test_a_card_that_is_not_paced_still_keeps_to_the_largest_grid():
    with emulate_cuda(capability=(9, 0)):
        assert [run.stop for run in launch_slices(open_device(), 2**31 + 5, 1)] == [
            driver.MAX_GRID[0],
            2**31 + 5,
        ]


def rows_in(nodes, count):
    return nodes[: count * 40].get().view(np.int32).reshape(count, 10)[:, grower._SIZE_WORD].sum()


def test_large_nodes_are_searched_a_few_candidates_at_a_time(watch):
    def cells(name, grid, args):
        if name in ("gather_candidates", "search_candidates"):
            _, frontier, _, count = args
            return rows_in(frontier.nodes, frontier.n_nodes) * count

    found = watch(700, cells)
    fit_and_compare(make_case(300, 2, n_estimators=3, max_features=3, max_depth=2, bootstrap=False))
    assert found["search_candidates"][:2] == [600, 300]  # of the first root's 900
    assert max(found["gather_candidates"] + found["search_candidates"]) <= 700


@pytest.mark.parametrize("n_rows", [60, 150], ids=["small", "medium"])
def test_a_warp_pauses_in_a_tree_that_is_far_deeper_than_its_size_suggests(
    n_rows, watch, monkeypatch
):
    def splits_so_far(name, grid, args):
        return int(args[0].value.is_split.get().sum()) if name == "grow_subtrees" else None

    shrink_node_sizes(monkeypatch)
    found = watch(32 * 1000, splits_so_far)
    # The classes alternate, so that each split takes off one row.
    X, y = np.arange(n_rows)[:, None] * np.ones(3), np.arange(n_rows) % 2
    settings = {"n_estimators": 1, "max_features": 3, "bootstrap": False, "random_state": 0}
    forest = fit_and_compare(Case(RandomForestClassifier, settings, X, y, {}, X))
    assert np.count_nonzero(trees_of(forest).feature != LEAF) == n_rows - 1
    # A node counts as 256 steps or more, and the warp has 1,000.
    assert np.diff(found["grow_subtrees"], prepend=0).max() == 4


@pytest.mark.parametrize(
    "settings", [{"n_classes": 0, "gaps": 0.1}, {"n_classes": 3, "n_levels": 300}], ids=str
)
def test_pauses_at_every_size_of_node_change_no_tree(settings, watch, monkeypatch):
    shrink_node_sizes(monkeypatch)
    found = watch(32 * 1200, lambda name, grid, args: args[-1])
    fit_and_compare(make_case(n_rows=600, n_estimators=2, **settings))
    assert Counter(found["grow_subtrees"])[1] > 2  # launches for small nodes


def test_every_other_kernel_is_paced_and_gives_the_same_results(watch):
    case = make_case(n_rows=300, n_levels=4, n_estimators=9, max_depth=4, min_samples_leaf=5)

    def results(backend):
        forest = case.fit(backend=backend)
        analysis = forest.analyze(case.X, case.y)
        proximity = analysis.proximity("all")
        yield from (forest.oob_decision_function_, forest.predict_proba(case.X))
        yield from (analysis.permutation_importance().importance, analysis.local_importance())
        yield from (proximity.to_dense(), proximity.neighbors(3).indices)
        yield proximity @ np.tile(case.y[:, None], 3)

    def size(name, grid, args):
        if name in ("proximities", "nearest"):  # the members of the queries' leaves
            leaves = args[1].leaves.get()
            return np.diff(args[0].leaf_index.start.get())[leaves].sum()
        return args[-1] - args[-2] if name == "draw" else grid

    found = watch(4000, size)
    for result, expected in zip(results("cuda"), results("numpy"), strict=True):
        assert_allclose(result, expected, atol=1e-12)
    assert max(found["proximities"] + found["nearest"]) <= 4000
    assert max(found["draw"]) < 300
    # Each has items for several blocks, and one block's steps use up most of a launch's.
    names = "encode number_nodes find_leaves add_votes vote permuted_losses permuted_votes"
    for name in [*names.split(), "sum_leaves", "sum_trees"]:
        assert set(found[name]) == {1}, name
