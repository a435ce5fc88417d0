"""The package as a user gets it. These tests need uv and a package index, so they are opt-in:

pip install uv
GPUFOREST_TEST_INSTALL=1 pytest tests/install
"""

import json
import os
import zipfile
from pathlib import Path

import pytest

from tests.install.environments import Environment, run, uv

pytestmark = pytest.mark.skipif(
    not os.environ.get("GPUFOREST_TEST_INSTALL"), reason="set GPUFOREST_TEST_INSTALL=1"
)
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture
def install(tmp_path):
    made = []

    def install(version, requirement):
        made.append(Environment(tmp_path, version, requirement))
        return made[-1]

    yield install
    for environment in made:
        environment.chmod("u+w")  # so that pytest can remove it


def check_demo(environment, backend):
    where = environment.run("python", "-c", FIND_PACKAGES).stdout.splitlines()
    assert [Path(path).is_relative_to(environment.venv) for path in where] == [True, True]
    # With an empty cache, "auto" would leave so small a job to NumPy.
    chosen = "numba" if backend == "numba" else "auto"
    done = environment.run("gpuforest", "demo", "--backend", chosen)
    assert "Traceback" not in done.stderr
    results = environment.work / "gpuforest-demo"
    summary = json.loads((results / "summary.json").read_text())
    assert summary["backend"] == backend
    assert 0.02 < summary["oob_error"] < 0.06
    assert "worst perimeter" in (results / "report.html").read_text()


FIND_PACKAGES = """
from importlib.util import find_spec
for name in ("gpuforest", "gpuforest_kernels"):
    print(find_spec(name).origin)
"""


def test_the_wheel_carries_every_source_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        carried = {name for name in archive.namelist() if ".dist-info/" not in name}
    listing = "git", "ls-files", "--cached", "--others", "--exclude-standard"
    sources = run(*listing, "gpuforest", "kernels/gpuforest_kernels", cwd=ROOT).stdout.splitlines()
    assert carried == {name.removeprefix("kernels/") for name in sources}
    assert carried >= {"gpuforest/py.typed", "gpuforest_kernels/py.typed"}
    assert {Path(name).suffix for name in carried} >= {".cu", ".cuh"}
    assert any(name.startswith("gpuforest/report/") and ".html" in name for name in carried)


def test_the_wheel_in_a_read_only_folder(install, wheel):
    environment = install("3.11", wheel)
    environment.make_read_only()
    (package,) = environment.venv.glob("lib/*/site-packages/gpuforest_kernels")
    for path in (package / "new", package / "__init__.py", environment.home / "new"):
        attempt = environment.run("python", "-c", f"open({str(path)!r}, 'a')", check=False)
        assert "PermissionError" in attempt.stderr
    check_demo(environment, "numba")


def test_a_git_url(install):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    check_demo(install("3.13", f"git+{ROOT.as_uri()}@{commit}"), "numba")


def test_the_wheel_with_no_numba_and_no_extras(install, wheel):
    environment = install("3.13", wheel)
    environment.pip("uninstall", "numba", "llvmlite")
    check_demo(environment, "numpy")
    messages = environment.run("python", "-c", IMPORT_EXTRAS).stdout
    assert all(f'".[{extra}]"' in messages for extra in ("dask", "treelite", "shap"))


IMPORT_EXTRAS = """
for name in ("distributed", "io.export.to_treelite", "io.export.to_shap"):
    try:
        __import__(f"gpuforest.{name}")
    except ImportError as error:
        print(error)
"""
