"""A full disk, a kill and too little memory: each gives a clear error, and loses nothing."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuforest
from tests.cli.conftest import contents

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("frame")
FIT = "fit data.csv --target kind --trees 30 --no-report --backend numpy --threads 1 --out r"
NO_ROOM = os.strerror(errno.EFBIG)


@contextmanager
def room_for(n_bytes):
    """A limit on the size of files makes the system refuse a write, as a full disk does."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def script(code, *arguments):
    """The output of a process of its own, in the working folder."""
    places = os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": places}, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize(
    ("line", "file"),
    [
        (FIT, "r/model.gpf"),
        (
            "select data.csv --target kind --trees 9 --resamples 0 --no-report --out s",
            "s/model.gpf",
        ),
        ("predict r data.csv --out p.parquet", "p.parquet"),
        ("impute data.csv --method rough --out filled/i.csv", "filled/i.csv"),
    ],
)
def test_a_command_on_a_full_disk(run, line, file):
    run(FIT)
    run(f"{line} --overwrite")
    before = contents()
    with room_for(300):
        assert run(f"{line} --overwrite", 1).stderr.endswith(f"Error: {file}: {NO_ROOM}.\n")
    assert contents() == before


@pytest.mark.parametrize("name", ["model.gpf", "report.html"])
@pytest.mark.usefixtures("unrendered")
def test_the_library_on_a_full_disk(frame, tmp_path, name):
    X, y, path = frame[["g0", "g1"]], frame["kind"], tmp_path / name
    forest = gpuforest.RandomForestClassifier(30, random_state=0).fit(X, y)
    write = forest.save if name == "model.gpf" else forest.analyze(X, y).report
    write(path)
    before = contents(tmp_path)
    with room_for(300), pytest.raises(OSError, match=f"{NO_ROOM}.*{name}"):
        write(path)
    assert contents(tmp_path) == before


def test_a_batch_on_a_full_disk_keeps_its_jobs_and_goes_on_later(run):
    jobs = "[data.a]\npath = 'data.csv'\ntarget = 'kind'\n[[jobs]]\noutputs = ['model']\nn_seeds = "
    Path("jobs.toml").write_text(jobs + "1")
    run("batch jobs.toml")
    done = contents("jobs-results/jobs")
    Path("jobs.toml").write_text(jobs + "2")
    with room_for(2000):
        assert f"model.gpf: {NO_ROOM}." in run("batch jobs.toml", 1).stderr
    assert list(pd.read_csv("jobs-results/results.csv")["status"]) == ["done", "failed"]
    assert contents("jobs-results/jobs") == done
    assert "1 run, 1 already done" in run("batch jobs.toml").stdout


def test_kernels_compile_on_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    from gpuforest_kernels.numba_backend.compiling import kernel

    double = kernel(lambda number: 2 * number)
    with room_for(10):
        assert double(21) == 42


@pytest.mark.parametrize("step", range(8))
def test_a_failure_while_files_are_moved_brings_the_earlier_ones_back(run, monkeypatch, step):
    run(FIT)
    before, replace, steps = contents(), Path.replace, iter(range(99))

    def fail_once(source, target):
        if Path("r") in (source.parent, target.parent) and next(steps) == step:
            raise OSError(errno.ENOSPC, "No room", str(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    assert "No room" in run(f"{FIT} --seed 1 --overwrite", 1).stderr
    assert contents() == before


# Run n is killed just before its n-th renaming, each in a copy of the folder.
KILLER = """
import itertools, os, shutil, sys
from gpuforest.cli import app, fit  # fit, so that its libraries are loaded by now

for step in itertools.count():
    out = shutil.copytree("r", f"killed-{step}")
    if not os.fork():
        ends = (at == step and os.kill(os.getpid(), 9) for at in itertools.count())
        sys.addaudithook(lambda event, _: event == "os.rename" and next(ends))
        app([*sys.argv[1:], "--out", out], standalone_mode=False)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != -9:
        break
"""


def test_a_kill_while_overwriting_leaves_one_run_whole(run):
    run(FIT)
    script(KILLER, *FIT.removesuffix(" --out r").split(), "--seed", "1", "--overwrite")
    *killed, last = (f"killed-{step}" for step in range(len(list(Path().glob("killed-*")))))
    earlier, later = ({p.name: data for p, data in contents(f).items()} for f in ("r", last))
    assert len(killed) > 2 * len(earlier)
    for folder in killed:
        shown = {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}
        assert shown in (earlier, later) or "summary.json" not in shown
        assert set(earlier.values()) <= set(contents(folder).values())


CAPPED = """
import os, resource, sys
import pyarrow.parquet
from gpuforest.cli import app, fit  # fit, so that its libraries are loaded by now

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (150 << 20), resource.RLIM_INFINITY))
for line in sys.argv[1:]:
    print(app(line.split(), standalone_mode=False))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_too_little_memory(run):
    run(FIT)
    pd.DataFrame(np.zeros((3_000_000, 8))).add_prefix("g").to_parquet("large.parquet")
    before = contents()
    done = script(CAPPED, "fit large.parquet --out r --overwrite --backend numpy")
    assert done.stdout.split() == ["1"]
    assert done.stderr.startswith("Error: There is not enough memory.")
    assert contents() == before
