"""Sums of squared tallies by pairs of trees, whose cost does not grow with the size of the leaves.

A tally is a sum over trees, so its square is a sum over pairs of trees. Summed over a row's mates,
each pair adds the number of rows that are with it in both trees.
"""

from ..structures import Array
from .compiling import kernel
from .spans import spans


@kernel
def add_pairs(
    node_array: Array, tree: int, row_array: Array, edge_array: Array, scratch: Array, out: Array
) -> None:
    """Add what `tree` gives with itself, and twice what it gives with each later tree.

    `node_array` is [rows, trees]. The rows of each of the tree's cells are listed in `row_array`,
    between two edges. `scratch` has a 0 for each node, and is left so.
    """
    rows, edges, counts = spans(row_array), spans(edge_array), spans(scratch)
    n_trees, sums = node_array.shape[1], spans(out)
    for cell in range(len(edge_array) - 1):
        first, stop = edges[cell], edges[cell + 1]
        for member in range(first, stop):
            nodes = spans(node_array) + rows[member] * n_trees
            for other in range(tree + 1, n_trees):
                counts[nodes[other]] += 1
        for member in range(first, stop):
            nodes, total = spans(node_array) + rows[member] * n_trees, 0
            for other in range(tree + 1, n_trees):
                total += counts[nodes[other]] - 1
            sums[rows[member]] += 2 * total + stop - first - 1
        for member in range(first, stop):
            nodes = spans(node_array) + rows[member] * n_trees
            for other in range(tree + 1, n_trees):
                counts[nodes[other]] = 0
