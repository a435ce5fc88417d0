"""The kernel sources under the real compiler, and their agreement with the Python side."""

import itertools
import re

import pytest
from gpuforest_kernels import arithmetic, candidates, criteria, randomness, structures
from gpuforest_kernels.cuda_backend import pacing
from gpuforest_kernels.cuda_backend.grow import grower
from gpuforest_kernels.cuda_backend.runtime import SOURCES

from tests.kernels.cuda_backend.builds import BUILDS, each_build
from tests.support.emulation import nvrtc

BLOCK_REGISTERS, STATIC_SHARED_BYTES = 64 * 1024, 48 * 1024
MOST_SPILLED_BYTES = 256  # and only in kernels that trade them for more resident blocks


def test_every_file_lists_its_builds():
    assert {path.relative_to(SOURCES).as_posix() for path in SOURCES.rglob("*.cu")} == set(BUILDS)


def builds():
    """Of a growing kernel, the builds with the least code and the most; the others lie between.

    Those with the most are slow to compile, so each gets one architecture.
    """
    in_turn = itertools.cycle(nvrtc.ARCHITECTURES)
    for file, defines in each_build():
        if defines.get("CATEGORIES") == defines.get("ALL_OPTIONS"):
            for each in [next(in_turn)] if defines.get("ALL_OPTIONS") else nvrtc.ARCHITECTURES:
                name = "-".join(map(str, [file, *defines.values(), each]))
                yield pytest.param(file, defines, each, id=name)


@pytest.mark.parametrize(("file", "defines", "architecture"), list(builds()))
def test_a_variant_compiles_cleanly(file, defines, architecture):
    report = nvrtc.compile_for(architecture, file, **defines)
    assert "warning" not in report.log.lower()
    assert not re.search(r"\.ftz|\bfma\.|\bmad\.\w+\.f|\.approx|div\.full", report.ptx)
    # The assembler may fuse operations that name no rounding mode. An atomic one stands alone.
    assert not re.search(r"\s(add|sub|mul)\.f(32|64)", report.ptx)
    assert report.kernels
    for name, usage in report.kernels.items():
        assert usage.registers * defines.get("THREADS", pacing.THREADS) <= BLOCK_REGISTERS, name
        assert usage.shared <= STATIC_SHARED_BYTES, name
        allowed = MOST_SPILLED_BYTES if "RESIDENT" in defines else 0
        assert usage.stack <= allowed, name


def constants(file):
    """The integer constants that a file declares."""
    declarations = re.findall(r"constexpr (?:int|u32) (.*?);", (SOURCES / file).read_text())
    pairs = re.findall(r"(\w+) = (-?(?:0x[0-9A-F]+|\d+))", " ".join(declarations))
    return {name: int(value, 0) for name, value in pairs}


def test_the_constants_are_those_of_the_python_side():
    declared = vars(structures) | vars(criteria)
    expected = {name: value for name, value in declared.items() if type(value) is int}
    del expected["MAX_CODES"]  # the bin edges are found in Python
    assert constants("structures.cuh") == expected | {"ALL_LANES": 2**32 - 1}
    assert constants("randomness.cuh") == {"FEW": randomness.FEW, "ROUNDS": randomness.ROUNDS}
    assert constants("grow/candidates.cuh") == {
        name: getattr(candidates, name) for name in ("CANDIDATES", "RANDOM_CUTS", "NO_FEATURE")
    }
    assert constants("grow/gain.cuh") == {"MANTISSA_START": arithmetic.MANTISSA_START}
    for file, name in [
        ("grow/rows.cuh", "GROUP"),
        ("grow/histogram.cuh", "MARGIN"),
        ("grow/categories.cuh", "LEVEL_ARRAYS"),
        ("grow/subtrees.cu", "STACK"),
    ]:
        assert constants(file)[name] == getattr(grower, name)
    assert structures.SMALL_NODE << grower.STACK - 1 >= grower.MOST_MEDIUM
