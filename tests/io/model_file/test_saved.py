"""Files that were saved in each format give their results in this release and every later one."""

import json
import pickle

import numpy as np
import pytest
from gpuforest_kernels.numpy_backend.grow import categories, histogram
from numpy.testing import assert_allclose

from gpuforest import load
from gpuforest.forest.evaluators import evaluator_for
from gpuforest.imputation import missforest
from gpuforest.io.model_file import container
from tests.io.model_file.examples import (
    FORMATS,
    KINDS,
    LABEL,
    SAVED,
    VARIANTS,
    X,
    large_fills,
    outputs,
    target_for,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*never out of bag")
_SINCE_FORMAT_2 = {
    "RandomForestQuantileRegressor",
    "RandomSurvivalForest",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
}
FILES = [(1, name) for name in KINDS if name not in _SINCE_FORMAT_2]
FILES += [(2, name) for name in (*KINDS, *VARIANTS)]


def expected_of(name, folder=SAVED):
    return json.loads((folder / f"{name}.json").read_text())


def test_the_current_format_has_saved_files():
    assert list(FORMATS) == list(range(1, container.FORMAT + 1))
    assert {number for number, _ in FILES} == set(FORMATS)


@pytest.mark.parametrize(("number", "name"), FILES)
def test_a_saved_file_gives_its_predictions(number, name):
    path = FORMATS[number] / f"{name}.gpf"
    assert container.PREFIX.unpack_from(path.read_bytes())[1] == number
    model = load(path)
    assert type(model).__name__ == VARIANTS.get(name, [name])[0]
    assert outputs(model) == expected_of(name, path.parent)
    if hasattr(model, "analyze"):
        analysis = model.analyze(X, target_for(model))
        assert analysis.proximity().to_dense().shape == (48, 48)
        if not isinstance(saved := analysis.fitted.oob, str):
            # The bags are not in the file. Drawn again, they must give its out-of-bag votes.
            evaluator = evaluator_for(analysis.backend, analysis.job.data.response)
            found = analysis.job.score(analysis.trees, evaluator).finish()
            assert_allclose(found.predictions, saved.predictions, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
def test_a_saved_pickle_gives_its_predictions():
    for name, model in pickle.loads((SAVED / "models.pickle").read_bytes()).items():
        assert outputs(model) == expected_of(name)


def test_a_weighted_forest_of_format_1_keeps_its_bags(tmp_path):
    """Format 1 drew as many rows as there are, whatever the weights."""
    weight, model = np.arange(1, 49) ** 2, load(FORMATS[1] / "weighted.gpf")
    expected = json.loads((FORMATS[1] / "weighted.json").read_text())
    model.save(tmp_path / "again.gpf")
    for each in (model, load(tmp_path / "again.gpf")):
        assert each.analyze(X, LABEL, weight).inbag().tolist() == expected
    model.set_params(warm_start=True, n_estimators=6).fit(X, LABEL, weight)
    assert model.analyze(X, LABEL, weight).inbag()[:, :4].tolist() == expected


def test_a_saved_missforest_grows_the_forests_that_it_had():
    """If this fails, users' saved imputers would fill differently. That needs a new format."""
    imputer = load(SAVED / "large-missforest.gpf")
    assert imputer.n_iter_ > 1
    assert large_fills(imputer) == expected_of("large-missforest")


@pytest.mark.parametrize(
    ("module", "constant", "other"),
    [
        (histogram, "BUCKET_BITS", 7),
        (categories, "CHANCE_PERCENT", 80),
        (missforest, "_FEWEST_DRAFT_TREES", 11),
    ],
)
def test_it_would_show_a_slight_change_in_how_they_grow(module, constant, other, monkeypatch):
    monkeypatch.setattr(module, constant, other)
    imputer = load(SAVED / "large-missforest.gpf").set_params(backend="numpy")
    assert large_fills(imputer) != expected_of("large-missforest")
