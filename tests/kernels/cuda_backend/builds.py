"""Every way in which the backend compiles each of its source files."""

import re

from gpuforest_kernels.cuda_backend import pacing, runtime
from gpuforest_kernels.cuda_backend.grow import grower

_SEARCHES = [
    {"CATEGORIES": categories, "ALL_OPTIONS": options}
    for options in (True, False)
    for categories in (True, False)
]
_MATRICES = "CodeMatrix", "Matrix<float>", "Matrix<double>"
#: Each file's sets of defines. Those that take longest to compile come first.
BUILDS = {
    "grow/large_nodes.cu": [grower.LARGE | search for search in _SEARCHES],
    "grow/subtrees.cu": [
        size | search for size in (grower.MEDIUM, grower.SMALL) for search in _SEARCHES
    ],
    "grow/numbering.cu": [{}],
    "grow/sampling.cu": [{}],
    "encode.cu": [{"REAL": real} for real in ("float", "double")],
    "explain/importance.cu": [{}],
    "explain/proximity.cu": [{"THREADS": pacing.THREADS}],
    "explain/shap.cu": [{}],
    "predict/quantiles.cu": [{"THREADS": 32}],
    "predict/traversal.cu": [{"MATRIX": matrix} for matrix in _MATRICES],
    "predict/voting.cu": [{}],
}


def each_build():
    return [(file, defines) for file, builds in BUILDS.items() for defines in builds]


def kernels_in(file):
    """The names of a file's entry points."""
    source = (runtime.SOURCES / file).read_text(encoding="utf-8")
    return re.findall(r"__global__\s+void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\(", source)


def label(name, defines):
    """A kernel's name, with what tells its build from its others."""
    sizes = {"small nodes": grower.SMALL, "medium nodes": grower.MEDIUM}
    words = [size for size, own in sizes.items() if own.items() <= defines.items()]
    words += [option for option in ("CATEGORIES", "ALL_OPTIONS") if defines.get(option)]
    if name != "pack":  # which is in the file of `find_leaves`, and reads no rows
        words += [defines[kind] for kind in ("REAL", "MATRIX") if kind in defines]
    return f"{name} ({', '.join(words)})" if words else name
