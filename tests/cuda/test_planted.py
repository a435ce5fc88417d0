"""Faults planted in a copy of the real sources do not get past the emulation."""

import shutil

import pytest
from gpuforest_kernels.cuda_backend import runtime

from tests.cuda.cases import fit_and_compare, make_case
from tests.emulation import KernelError, emulate_cuda


@pytest.fixture
def plant(tmp_path, monkeypatch):
    def replace(file, right, wrong):
        copy = shutil.copytree(runtime.SOURCES, tmp_path / "sources")
        text = (copy / file).read_text()
        assert text.count(right) == 1
        (copy / file).write_text(text.replace(right, wrong))
        monkeypatch.setattr(runtime, "SOURCES", copy)

    return replace


def test_a_missing_barrier(plant):
    case = make_case(n_rows=60)
    with emulate_cuda():
        fit_and_compare(case)
    # Threads then read the tile of codes before others have filled it.
    plant("gathering.cuh", "u16(cell.y); });\n    team::sync();", "u16(cell.y); });")
    with emulate_cuda(), pytest.raises((AssertionError, KernelError)):
        fit_and_compare(case)


def test_a_write_out_of_bounds(plant):
    plant("numbering.cu", "trees.weight[node] =", "trees.weight[node + 1] =")
    with emulate_cuda(), pytest.raises(KernelError, match=r"out-of-bounds write next to .*weight"):
        make_case(n_rows=60).fit(backend="cuda")
