"""A damaged or edited file gives a clear error, or a model that is safe to use.

For a longer search: ``GPUFOREST_SEEDS=1:20 pytest tests/io/model_file -k "checksum or fields"``
"""

import copy
import json
import pickle
import tracemalloc
import warnings
import zlib
from contextlib import suppress
from itertools import pairwise, product

import numpy as np
import pytest
from gpuforest_kernels.structures import CATEGORICAL, LEAF

from gpuforest import RandomForestRegressor, load
from gpuforest.io.model_file import container
from gpuforest.io.model_file.container import CHECKSUM, MAGIC, PREFIX
from tests.io.model_file.examples import (
    FORMATS,
    KINDS,
    SAVED,
    TARGET,
    VARIANTS,
    X,
    outputs,
    target_for,
)
from tests.support.cases import pick, seeds

FOREST = SAVED / "RandomForestClassifier.gpf"
FILES = [SAVED / f"{name}.gpf" for name in (*KINDS, *VARIANTS)]
FILES += [FORMATS[1] / f"{name}.gpf" for name in ("RandomForestRegressor", "ForestImputer")]
each_file = pytest.mark.parametrize(
    "saved", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gpf"


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def document_of(path):
    return container.parse(container.read(path))


def signed(header, arrays=b"", version=1):
    contents = PREFIX.pack(MAGIC, version, len(header)) + header + arrays
    return contents + CHECKSUM.pack(zlib.crc32(contents))


def assert_sound(forest):
    """All that the kernels rely on, node by node."""
    trees, schema, entry = forest.trees, forest.schema, 0
    n_shares = forest.task.n_shares
    n_items = n_shares if forest.task.items is None else len(forest.task.items)
    for number, (root, stop) in enumerate(pairwise(trees.node_start.tolist())):
        stack, n_splits = [0], 0
        while stack:
            if trees.feature[node := root + stack.pop()] != LEAF:
                assert trees.left[node] == 2 * n_splits + 1 < stop - root - 1
                stack += [2 * n_splits + 2, 2 * n_splits + 1]
                n_splits += 1
        assert stop - root == 2 * n_splits + 1
        assert trees.entry_start[number] == entry
        for node in range(root, stop):
            feature, items = trees.feature[node], trees.item[entry:][: trees.n_entries[node]]
            entry += int(trees.n_entries[node])
            assert LEAF <= feature < schema.n_features
            assert bool(trees.flags[node] & CATEGORICAL) == (feature in schema.levels)
            limit = n_items if feature == LEAF else len(schema.levels.get(feature, ()))
            assert (items < limit).all()
            assert feature != LEAF or not n_shares or trees.value[node] in range(n_shares)
    assert entry == len(trees.item) == len(trees.share)


def analysis_of(model):
    return model.analyze(X, target_for(model))


#: The uses of a model besides `outputs`, each after the attribute that a model needs for it.
USES = [
    ("analyze", lambda model: str(model.summary())),
    ("analyze", lambda model: analysis_of(model).proximity().to_dense()),
    ("analyze", lambda model: analysis_of(model).permutation_importance()),
    ("evaluate", lambda model: analysis_of(model).standard_errors(X[:3])),
    ("evaluate", lambda model: str(model.evaluate(X, target_for(model)))),
    ("evaluate", lambda model: model.out_of_range(X)),
    ("evaluate", lambda model: model.estimators_[-1].predict(X)),
    ("shap_values", lambda model: model.shap_values(X[:3])),
    ("shap_values", lambda model: model.strongest_reasons(X[:3])),
    ("shap_values", lambda model: model.feature_importances_),
    ("predict_interval", lambda model: analysis_of(model).prediction_intervals()),
    ("predict_survival_function", lambda model: model.predict_survival_function(X)),
    ("predict_survival_function", lambda model: analysis_of(model).survival_function()),
    ("prune", lambda model: model.prune(0.01).rules()),
    ("save", lambda model: pickle.loads(pickle.dumps(model))),
]


def is_refused(path, rng=None):
    """If the file does load, predict, and use it in every other way or, with `rng`, in one.

    The NumPy backend checks every index that the kernels of the others take on trust.
    """
    try:
        model = load(path)
    except ValueError as error:
        assert str(path) in str(error)  # noqa: PT017
        return True
    if forest := getattr(model, "forest_", model):
        assert_sound(forest.fitted_forest_)
    uses = [use for needed, use in USES if hasattr(model, needed)]
    if rng:
        model.set_params(backend=pick(rng, model.backend, "numpy"))
    for use in (outputs, *([pick(rng, *uses)] if rng else uses)):
        # An edited name, level or parameter may no longer suit the rows.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            use(model)
    return False


def test_every_truncation_and_every_changed_byte_is_refused(path):
    contents = (SAVED / "AdaBoostClassifier.gpf").read_bytes()
    for place in range(len(contents)):
        changed = (
            contents[:place] + bytes([contents[place] ^ 1 << place % 8]) + contents[place + 1 :]
        )
        for damaged in (contents[:place], changed):
            path.write_bytes(damaged)
            assert is_refused(path)
            path.unlink()  # some file systems wait for the disk when a file is overwritten


@each_file
@pytest.mark.parametrize("seed", seeds([0]))
def test_changed_bytes_under_a_new_checksum(saved, seed, path):
    rng, refused = np.random.default_rng([seed, FILES.index(saved)]), []
    header, arrays = container.read(saved)
    for _ in range(80):
        parts = [bytearray(header), bytearray(arrays)]
        part = parts[rng.random() < 0.6]
        for place in rng.integers(len(part), size=rng.integers(1, 4)):
            part[place] = rng.choice([0, 1, 2, 127, 255, *b'09-"[}', rng.integers(256)])
        path.write_bytes(signed(*parts))
        refused.append(is_refused(path, rng))
        path.unlink()
    assert set(refused) == {True, False}


ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 10**6, 2**63, 10**199, 0.5, -1e308, np.nan, np.inf, "", "cuda:9"),
    *([], [[]], {}, {1: 2}, (1, "a"), np.float64(1), np.zeros(0), np.zeros((2, 2), int)),
    *(np.array(3), np.array(["a", "b", "c"]), np.array([None, 1, []], object)),
]


def places_in(document):
    for key, value in document.items():
        yield document, key
        if isinstance(value, dict):
            yield from places_in(value)


def edited_array(rng, array):
    wide = array.astype(rng.choice(["f8", "i8", array.dtype.str]))
    one = wide.copy()
    one.flat[rng.integers(one.size)] = np.array(rng.choice([-1, 0, 1, 3, 4, 255, 2**31, np.nan]))
    choices = [one, one, one, rng.permutation(array), array[::-1], array[1:], wide * 0, wide + 1]
    return choices[rng.integers(len(choices))]


@each_file
@pytest.mark.parametrize("seed", seeds([0]))
def test_edited_fields(saved, seed, path):
    rng, original, refused = (
        np.random.default_rng([seed, FILES.index(saved)]),
        document_of(saved),
        [],
    )
    for _ in range(150):
        document = copy.deepcopy(original)
        places = list(places_in(document))
        arrays = [
            (owner, key)
            for owner, key in places
            if isinstance(owner[key], np.ndarray)
            and owner[key].size
            and owner[key].dtype.kind in "iuf"
        ]
        if rng.random() < 0.5:
            owner, key = arrays[rng.integers(len(arrays))]
            with np.errstate(all="ignore"), suppress(ValueError, OverflowError):
                owner[key] = edited_array(rng, owner[key])
        else:
            owner, key = places[rng.integers(len(places))]
            owner[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
            if rng.random() < 0.1:
                del owner[key]
        container.write(path, document)
        refused.append(is_refused(path, rng))
        path.unlink()
    assert set(refused) == {True, False}


def test_exactly_the_arrangements_that_are_trees_load(path):
    """There are 14 binary trees with four splits."""
    document, n_loaded = document_of(SAVED / "DecisionTreeRegressor.gpf"), 0
    lengths = {"weight": 9, "threshold": 4, "missing_left": 4, "decrease": 4, "leaf_value": 5}
    trees = {key: np.ones(length, np.uint8) for key, length in lengths.items()}
    document["trees"] |= trees | {"n_splits": np.array([4]), "n_entries": np.zeros(9, np.uint8)}
    document["trees"]["item"] = np.zeros(0, np.uint8)
    for column in product([0, 1], repeat=9):
        document["trees"]["column"] = np.array(column)
        container.write(path, document)
        n_loaded += not is_refused(path)
        path.unlink()
    assert n_loaded == 14


@pytest.mark.parametrize("rows", [X[:3], X.assign(size=np.nan)], ids=["few", "empty column"])
@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_trees_from_other_rows_are_not_walked_on_codes(rows, path):
    rows, y = rows[["size", "count"]], TARGET[: len(rows)]
    RandomForestRegressor(4, random_state=0).fit(X[rows.columns], TARGET).save(path)
    trees = document_of(path)["trees"]
    RandomForestRegressor(4, random_state=0).fit(rows, y).save(path)
    container.write(path, document_of(path) | {"trees": trees})
    with pytest.raises(ValueError, match="cannot have been grown on these rows"):
        load(path).analyze(rows, y).proximity().to_dense()
    with pytest.raises(ValueError, match="cannot have been grown on these rows"):
        load(path).analyze(rows, y).permutation_importance()


def array_header(dtype, *shape):
    return json.dumps({"$": "array", "dtype": dtype, "shape": shape}).encode()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a gpuforest model file"),
        (pickle.dumps([1]), "not a gpuforest model file"),
        (PREFIX.pack(MAGIC, 3, 0), "has format 3.*Upgrade gpuforest"),
        (signed(b"[" * 100_000), "recursion"),
        (signed(b"9" * 400), "more than 200 digits"),
        (signed(b"[]"), "must be an object"),
        (signed(b"{}", b"more"), "bytes after the last array"),
        (signed(b'{"kind": "Oracle"}'), "'Oracle'"),
        (signed(b'{"$": "pickle", "of": []}'), "'pickle' are not known"),
        (signed(b'{"$": "frame", "of": [[1, 2], [1, 2], 0]}'), "not a valid"),
        (signed(array_header("|O", 1), bytes(8)), "not allowed"),
        (signed(array_header("<f8", 2**40, 0)), "impossible shape"),
        (signed(array_header("<f8", -1)), "impossible shape"),
        (signed(array_header("<U99999999", 9)), "runs past the end"),
        (signed(array_header("<U1", 1), b"\xff" * 4), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_why(contents, message, path):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("section", "changes"),
    [
        ("schema", {"n_features": 2**28, "names": None}),
        ("trees", {"n_splits": np.full(4, 2**26)}),
        ("trees", {"n_splits": np.full(4, 2**62)}),
        ("trees", {"n_entries": lambda old: np.full(len(old), 65_535, np.uint16)}),
    ],
)
def test_a_claimed_size_is_refused_before_it_is_allocated(section, changes, path):
    document = document_of(FOREST)
    for key, new in changes.items():
        document[section][key] = new(document[section][key]) if callable(new) else new
    container.write(path, document)
    tracemalloc.start()
    try:
        assert is_refused(path)
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
