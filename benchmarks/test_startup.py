"""From starting Python to a first result, with Numba's cache empty and then filled."""

import os
import subprocess
import sys

import pytest

from benchmarks.peers import OURS

SMALL_JOB = """
from sklearn.datasets import load_breast_cancer
from gpuforest import RandomForestClassifier

X, y = load_breast_cancer(return_X_y=True)
forest = RandomForestClassifier(500, random_state=0).fit(X, y)
assert forest.score(X, y) > 0.9
forest.analyze(X, y).permutation_importance()
"""
LARGE_JOB = """
import numpy as np
import gpuforest

X = np.random.default_rng(0).normal(size=(50_000, 20)).astype("{dtype}")
forest = gpuforest.RandomForest{kind}(40, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
assert forest.backend_ == "numba"
"""


@pytest.fixture
def timed(measure, tmp_path):
    """Times Python with some arguments, after running it with any `before`. The cache is new."""

    def run(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
        subprocess.run([sys.executable, *arguments], env=environment, check=True)

    def timed(case, *arguments, before=()):
        if before:
            run(*before)
        measure("start to result", case, OURS, lambda: run(*arguments))

    return timed


def test_small_job(timed):
    timed("small job, empty cache", "-c", SMALL_JOB)


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_first_large_job(kind, timed):
    timed(f"large {kind}, empty cache", "-c", LARGE_JOB.format(kind=kind, dtype="float64"))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_second_large_job(dtype, timed):
    first, second = (LARGE_JOB.format(kind="Classifier", dtype=each) for each in ("float64", dtype))
    timed(f"large Classifier on {dtype}, after one on float64", "-c", second, before=("-c", first))


def test_compiling_everything(timed):
    timed("gpuforest compile", "-m", "gpuforest", "compile")


def test_help(timed):
    timed("gpuforest fit --help", "-m", "gpuforest", "fit", "--help")
