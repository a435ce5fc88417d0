"""Faults planted in a copy of the real sources do not get past the emulation."""

import shutil

import pytest
from gpuforest_kernels.cuda_backend import runtime

from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.backends.self_check import Check
from tests.kernels.cuda_backend.cases import fit_and_compare, make_case
from tests.support.emulation import KernelError, emulate_cuda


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
    plant("grow/gather.cuh", "u16(loaded.y); });\n    block::sync();", "u16(loaded.y); });")
    with emulate_cuda(), pytest.raises((AssertionError, KernelError)):
        fit_and_compare(case)


def test_the_self_check_keeps_a_miscompiled_kernel_from_use(plant):
    case = make_case(n_rows=60, n_classes=0)
    plant("predict/voting.cu", "sums[0] += vote.value;", "sums[0] += float(vote.value);")
    with emulate_cuda(self_check=True):
        with pytest.raises(RuntimeError, match=r"cuda backend failed.* for weighted regression\."):
            case.fit(backend="cuda")
        with pytest.warns(RuntimeWarning, match="cuda backend failed its self-check"):
            assert choose_backend("auto", 1, work=1e12, check=Check("regression")).name == "numba"


def test_a_write_out_of_bounds(plant):
    plant("grow/numbering.cu", "trees.weight[node] =", "trees.weight[node + 1] =")
    with emulate_cuda(), pytest.raises(KernelError, match=r"out-of-bounds write next to .*weight"):
        make_case(n_rows=60).fit(backend="cuda")
