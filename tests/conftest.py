import gc

import pytest

from tests.support.emulation import emulate_cuda, emulated_cuda  # noqa: F401

# By default the garbage collector takes a tenth of the time, going through the libraries' objects.
gc.set_threshold(50_000)


def _has_gpu():
    from gpuforest.forest.backends.choice import cuda_problem

    return cuda_problem() is None


@pytest.fixture(autouse=True, scope="session")
def _always_compiled():
    """So that "auto" tests the Numba kernels, however empty their cache is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpuforest.forest.backends.first_runs.SMALL_JOB_SECONDS", 0)
        yield


@pytest.fixture
def cuda():
    """Makes ``backend="cuda"`` work: on the GPU if there is one, and under emulation if not."""
    if _has_gpu():
        yield
    else:
        with emulate_cuda():
            yield


@pytest.fixture(params=["numpy", "numba", "cuda"])
def backend(request):
    """The name of each backend in turn."""
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def unrendered(monkeypatch):
    """A report's plots are drawn, but neither laid out nor rendered, which is most of its time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    monkeypatch.setattr("gpuforest.report.pictures.use_small_fonts", lambda *_: None)
