"""A few small forests with known results, which show whether a backend was compiled rightly.

They are grown through the protocol alone, from data that no library's generator decides.
"""

import hashlib
from typing import Literal, NamedTuple, cast

import numpy as np
from gpuforest_kernels import encoding
from gpuforest_kernels.candidates import Candidates
from gpuforest_kernels.criteria import CRITERIA
from gpuforest_kernels.numpy_backend.backend import NumpyBackend
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.randomness import ROOT, SAMPLE, derive, tree_keys
from gpuforest_kernels.structures import Bags, Strata, Targets, TreeParameters, Trees, VoteState

_N_ROWS, _N_FEATURES, _N_TREES = 1100, 6, 3

Scope = Literal[
    "prediction",
    "classes",
    "regression",
    "classes with categories",
    "regression with categories",
    "all",
]


class Check(NamedTuple):
    """The kernels that a job needs. Checking others would mean compiling them for nothing."""

    scope: Scope  # predicting, or growing one kind of forest
    bits: int = 64  # of the table's floats


def growing(n_classes: int, has_categories: bool) -> Scope:
    task = "classes" if n_classes else "regression"
    return cast(Scope, f"{task} with categories" if has_categories else task)


class Case(NamedTuple):
    # For floats of any width: of the trees with their out-of-bag votes, and of their predictions.
    growth_digest: str
    prediction_digest: str
    n_classes: int
    criterion: str
    min_samples_leaf: int = 1
    n_levels: int = 0  # of the last column
    missing: bool = False
    weighted: bool = False

    @property
    def scope(self) -> Scope:
        """The narrowest check that grows it. Entropy has kernels of its own."""
        return "all" if self.criterion == "entropy" else growing(self.n_classes, self.n_levels > 0)


CASES = {
    "classes": Case("90f88522c9e689b6", "7f60a27c409b50ef", 2, "gini"),
    "weighted regression": Case(
        "501e5911440bc2e9", "20744fc41b82bf08", 0, "squared_error", weighted=True
    ),
    "classes with categories": Case(
        "62cec352d1a6bf14",
        "b886b6f4da1511ae",
        3,
        "gini",
        3,
        n_levels=12,
        missing=True,
        weighted=True,
    ),
    "regression with categories": Case(
        "4ba3598dbacd0e9a", "1a44b5fd16f66833", 0, "squared_error", 2, n_levels=30, missing=True
    ),
    "entropy": Case("d928fd886a1258ad", "830969d96ca86ae5", 4, "entropy", 2, missing=True),
}


def wrong_cases(backend: Backend, check: Check) -> list[str]:
    """The names of the cases on which `backend` does not give the known results."""

    def is_wrong(case: Case) -> bool:
        grows, predicts = (check.scope in (scope, "all") for scope in (case.scope, "prediction"))
        return (grows and growth_digest(case, backend, check.bits) != case.growth_digest) or (
            predicts and prediction_digest(case, backend, check.bits) != case.prediction_digest
        )

    return [name for name, case in CASES.items() if is_wrong(case)]


def growth_digest(case: Case, backend: Backend, bits: int) -> str:
    with backend.active():
        trees, out_of_bag = _grow(backend, case, *_data(case, bits))
    return _digest([*trees, *out_of_bag])


def prediction_digest(case: Case, backend: Backend, bits: int) -> str:
    """NumPy grows the trees, so that a backend that only predicts compiles no grower."""
    X, y = _data(case, bits)
    trees, _ = _grow(NumpyBackend(1), case, X, y)
    with backend.active():
        model = backend.load(trees, case.n_classes)
        # A backend may walk many rows in one way, and a few in another.
        votes = [backend.vote(model, backend.from_host(rows), False) for rows in (X, X[:3])]
        return _digest(list(map(backend.to_host, votes)))


def _digest(results: list[np.ndarray]) -> str:
    numbers = np.concatenate([result.ravel() for result in results], dtype=np.float64) + 0.0
    return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()[:16]


def _whole_numbers(stream: int, count: int, stop: int) -> np.ndarray:
    return (tree_keys(stream, 0, count) % np.uint64(stop)).astype(np.int64)


def _data(case: Case, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns of many values and of few. X is exact in float32, and a target is not."""
    sizes = [2**20, 2**20, 1000, 40, 3, case.n_levels or 2]
    X = np.stack([_whole_numbers(at, _N_ROWS, size) for at, size in enumerate(sizes)], axis=1)
    score = X[:, 0] // 2**11 + X[:, 2] // 4 + 50 * X[:, 4] + X[:, 5] * 77 % 200
    score += _whole_numbers(10, _N_ROWS, 300)
    X = X / [2**10, -(2**4), 1, 8, 1, 1] + 0.0
    if case.missing:
        X[_whole_numbers(11, X.size, 12).reshape(X.shape) == 0] = np.nan
    y = score // 350 % case.n_classes + 0.0 if case.n_classes else score / 7
    return X.astype(f"float{bits}"), y


def _grow(
    backend: Backend, case: Case, X: np.ndarray, y: np.ndarray
) -> tuple[Trees, list[np.ndarray]]:
    """The trees and their out-of-bag results, on the host."""
    xp, width = backend.xp, max(case.n_classes, 1)
    n_levels = np.r_[[0] * (_N_FEATURES - 1), case.n_levels]
    encoded = encoding.encode(
        backend, lambda columns: backend.from_host(X[:, columns]), _N_ROWS, X.dtype, n_levels
    )
    order = np.argsort(y * bool(case.n_classes), kind="stable").astype(np.int32)
    targets = Targets(xp.asarray(y), xp.asarray(order), case.n_classes)
    rules = TreeParameters(
        CRITERIA[case.criterion],
        Candidates.of(2, _N_FEATURES),
        2**31 - 1,
        2 if case.n_classes else 5,
        case.min_samples_leaf,
        0.0,
    )
    bags = _bags(backend, case.weighted)
    trees, cuts = backend.grow(encoded, targets, bags, rules)

    model = backend.load(trees, case.n_classes, cuts)
    leaves = backend.leaves(model, encoded.codes, bags.counts)
    voters, leader, loss = (xp.zeros(_N_ROWS, dtype) for dtype in (np.int32, np.int32, np.int64))
    state = VoteState(xp.zeros((_N_ROWS, width)), voters, leader, loss, xp.ones(width), 1.0)
    changes = backend.add_votes(model, leaves, targets.values, state, False)
    out_of_bag = [backend.to_host(array) for array in (leaves, state.sums, *changes)]
    return Trees(*map(backend.to_host, trees)), out_of_bag


def _bags(backend: Backend, weighted: bool) -> Bags:
    """Plain bootstrap samples."""
    xp, keys, ends = backend.xp, tree_keys(0, 0, _N_TREES), np.array([0, _N_ROWS], np.int64)
    strata = Strata(
        np.arange(_N_ROWS, dtype=np.int32), ends, ends, np.empty(0), np.empty(0, np.int32)
    )
    counts = backend.draw(Strata(*map(xp.asarray, strata)), xp.asarray(derive(keys, SAMPLE)))
    factors = (1 + _whole_numbers(12, _N_ROWS, 2**40))[None][: int(weighted)]
    return Bags(xp.asarray(derive(keys, ROOT)), counts, xp.asarray(factors), 1.0)
