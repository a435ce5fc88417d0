"""Prediction, for a batch and for one row."""

import pytest
from scipy import sparse

from benchmarks.peers import CONTENDERS, OURS

# Rows in a batch: enough that the work, and not the call, is timed.
BATCHES = {
    "glass": 20_000,
    "all": 1_000,
    "letter": 20_000,
    "friedman": 100_000,
    "tall": 500_000,
    "ames": 20_000,
}

cases = pytest.mark.parametrize(
    ("name", "contender"), [(name, each) for name in BATCHES for each in CONTENDERS]
)


@pytest.fixture
def model(name, contender, enter, fitted):
    if (name, contender) not in fitted:
        fitted[name, contender] = enter(contender)
        fitted[name, contender].fit()
    return fitted[name, contender]


@cases
def test_predict_batch(name, contender, model, measure, pytestconfig):
    n_rows = max(1, round(BATCHES[name] * pytestconfig.getoption("scale")))
    predict, counts = model.predictor(n_rows), set()
    rounds = {"rounds": 1} if model.slow else {"rounds": 11, "warmup_rounds": 1}
    measure("predict a batch", name, contender, lambda: counts.add(predict()), **rounds)
    assert counts == {n_rows}


@cases
def test_predict_one_row(name, contender, model, measure):
    rounds = 3 if model.slow else 50
    predict = model.predictor(1)
    assert predict() == 1
    measure("predict one row", name, contender, predict, rounds=rounds)


@pytest.mark.parametrize("contender", [OURS, "sklearn"])
@pytest.mark.parametrize("name", ["zeros"])
def test_predict_sparse(name, contender, model, measure):
    rows, counts = sparse.csr_array(model.X), set()

    def predict():
        counts.add(len(model.forest.predict(rows)))

    measure("predict a sparse batch", name, contender, predict, rounds=11, warmup_rounds=1)
    assert counts == {len(model.X)}
