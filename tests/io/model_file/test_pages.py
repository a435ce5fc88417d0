"""The manual's examples of model files, run as written."""

import pickle

import pytest
from numpy.testing import assert_array_equal

from gpuforest import load
from gpuforest.io.model_file import container
from tests.docs.test_examples import ROOT, run_page
from tests.io.model_file.examples import SAVED


def test_saving_and_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_page("docs/model-file.md")
    assert (names["loaded"].predict(names["X"]) == names["y"]).all()
    assert (names["pipeline"].predict(names["X"]) == names["y"]).all()


def test_the_refusals_are_worded_as_the_page_has_them(tmp_path):
    page, whole = (ROOT / "docs/model-file.md").read_text("utf-8"), tmp_path / "whole.gpf"
    container.write(whole, {})
    for contents, words in (
        (pickle.dumps(1), "is not a gpuforest model file"),
        (whole.read_bytes()[:-1], "is cut short or damaged"),
        (container.PREFIX.pack(container.MAGIC, 3, 0), "has format 3, and this gpuforest reads up"),
        (whole.read_bytes(), "is not a valid model file"),
    ):
        assert words in page
        (path := tmp_path / "model.gpf").write_bytes(contents)
        with pytest.raises(ValueError, match=words):
            load(path)


def test_the_links_that_the_format_implies():
    path = SAVED / "RandomForestClassifier.gpf"
    stored = container.parse(container.read(path))["trees"]
    n_splits = stored["n_splits"][0]
    left = run_page("docs/model-format.md")["left_children"](stored["column"][: 2 * n_splits + 1])
    assert len(left) == n_splits
    assert_array_equal(load(path).fitted_forest_.trees.left[list(left)], list(left.values()))
