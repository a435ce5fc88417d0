"""Putting trees on the device in the form that traversal.cuh reads, and finding rows' leaves."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...code_matrix import CodeMatrix
from ...structures import Array, Trees
from ...trees import select, starts
from ..arguments import C_TYPES, matrix_struct
from ..code_matrix import codes_struct
from ..pacing import THREADS, for_each, launch_slices
from ..runtime import Device
from ..transfer import download, upload

_SOURCE = "predict/traversal.cu"
_PACKED_NODE = 16  # the size of the struct
#: A node's five uploaded fields, its struct, and its `first_entry`.
_NODE_BYTES = 19 + _PACKED_NODE + 8
_ENTRY_BYTES = 10


class PackedTrees(NamedTuple):
    nodes: Array
    first_entry: Array | None  # int64[nodes + 1]
    trees: Trees
    depth: float  # the nodes on a typical path, for pacing; 1 on a device that is not paced


def pack(device: Device, trees: Trees, cuts: Array | None) -> PackedTrees:
    """From host or device trees. No walk reads a weight or a decrease, so they are left out."""
    walked = trees._replace(weight=None, decrease=None)
    walked = Trees(*(None if field is None else upload(device, field) for field in walked))
    n_nodes = len(trees.feature)
    first_entry = starts(walked.n_entries, device.xp) if len(trees.item) else None
    depth = _typical_depth(device, trees) if device.is_paced else 1.0
    packed = PackedTrees(device.structs(n_nodes, _PACKED_NODE), first_entry, walked, depth)
    for_each(device, _SOURCE, "pack", n_nodes, 1, packed, n_nodes, cuts, MATRIX="CodeMatrix")
    return packed


def _typical_depth(device: Device, trees: Trees) -> float:
    """The mean nodes on a training row's path, or on a balanced tree's if that is more."""
    balanced = math.log2(len(trees.feature) / trees.n_trees + 1)
    # The trees of a loaded model may be on the device, all but their weights.
    roots = float(trees.weight[download(device, trees.node_start)[:-1]].sum())
    return max(balanced, float(trees.weight.sum()) / roots) if roots > 0 else balanced


def packed_bytes(trees: Trees) -> np.ndarray:
    """The memory that packing the first 0, 1, 2 … of some host trees takes."""
    return _NODE_BYTES * trees.node_start + _ENTRY_BYTES * trees.entry_start


def packed_parts(device: Device, trees: Trees, n_bytes: int) -> Iterator[tuple[slice, PackedTrees]]:
    """Pack host trees, with their thresholds, in runs of at most `n_bytes` or of one tree."""
    sizes, first = packed_bytes(trees), 0
    while first < trees.n_trees:
        stop = max(int(sizes.searchsorted(sizes[first] + n_bytes, "right")) - 1, first + 1)
        yield slice(first, stop), pack(device, select(trees, first, stop), None)
        first = stop


def find_leaves(
    device: Device, packed: PackedTrees, first: int, matrix: Array, counts: Array | None, out: Array
) -> None:
    """`Backend.leaves` for as many trees as `out` has room for, from tree `first` on."""
    if isinstance(matrix, CodeMatrix):
        c_type, rows = "CodeMatrix", codes_struct(matrix)
    else:
        c_type, rows = f"Matrix<{C_TYPES[matrix.dtype.name]}>", matrix_struct(matrix)
    kernel = device.kernel(_SOURCE, "find_leaves", MATRIX=c_type)
    n_blocks = -(-rows.n_rows // 32) * -(-len(out) // (THREADS // 32))
    arguments = packed, first, len(out), rows, counts, out
    for blocks in launch_slices(device, n_blocks, THREADS * 2 * packed.depth):
        kernel(blocks.stop - blocks.start, THREADS, blocks.start, *arguments)
