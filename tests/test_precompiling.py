"""After `gpuforest compile`, no job waits for the compiler."""

import importlib
import pkgutil

from gpuforest_kernels import numba_backend
from numba.core.dispatcher import Dispatcher
from typer.testing import CliRunner

from gpuforest.cli import app
from gpuforest.forest.backends.choice import verdicts
from tests.forest.test_process import run_python


def unused_kernels():
    """The kernels, and steps compiled on demand, that this process has not called."""
    modules = pkgutil.walk_packages(numba_backend.__path__, f"{numba_backend.__name__}.")
    members = [each for own in modules for each in vars(importlib.import_module(own.name)).values()]
    kernels = [getattr(each, "dispatcher", each) for each in members]
    kernels = {each for each in kernels if isinstance(each, Dispatcher)}
    assert len(kernels) > 40
    return sorted(each.__name__ for each in kernels if not each.signatures)


def test_the_command_reaches_every_kernel():
    output = run_python("""
from gpuforest.cli import app
from tests.test_precompiling import unused_kernels
app(["compile", "--backend", "numba", "--threads", "1"], standalone_mode=False)
print(unused_kernels())
""")
    assert output.startswith("The numba kernels are compiled and checked")
    assert output.splitlines()[1] == "[]"


def test_numpy_has_nothing_to_compile():
    result = CliRunner().invoke(app, ["compile", "--backend", "numpy"])
    assert (result.exit_code, "has no kernels to compile" in result.output) == (1, True)


def test_without_a_cache_the_command_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(verdicts("numba"), "folder", None)
    result = CliRunner().invoke(app, ["compile", "--backend", "numba"])
    assert (result.exit_code, "Set NUMBA_CACHE_DIR" in result.output) == (1, True)
