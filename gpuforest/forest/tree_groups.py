"""Predicting a wide table that stays in its file, a few trees at a time.

Such a file holds one column after another, so each block of rows costs a pass over all of it. A few
trees use so few columns that all the rows of those can be read at once.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from gpuforest_kernels.structures import LEAF, Trees
from gpuforest_kernels.trees import select

from gpuforest.data import Table

_BLOCK_CELLS = 1 << 25
_READING_COST = 24  # of using all of a column's cells, where passing over the column costs 1


def is_quicker_by_groups(trees: Trees, table: Table) -> bool:
    if table.in_memory:
        return False

    def cost(n_columns: float) -> float:
        return n_columns * (_READING_COST + table.n_rows * n_columns // _BLOCK_CELLS)

    splits_per_tree = len(trees.feature) / trees.n_trees / 2
    return trees.n_trees * cost(splits_per_tree) < cost(table.n_features)


def tree_groups(trees: Trees, table: Table) -> Iterator[tuple[Trees, Table]]:
    """Consecutive trees and the columns that they split on, to which their splits now refer."""
    n_nodes = 2 * max(1, _BLOCK_CELLS // table.n_rows)
    firsts = np.unique(trees.node_start[:-1] // n_nodes, return_index=True)[1]
    for first, stop in pairwise([*firsts, trees.n_trees]):
        group = select(trees, first, stop)
        is_split, feature = group.feature != LEAF, group.feature.copy()
        columns, feature[is_split] = np.unique(feature[is_split], return_inverse=True)
        # A table has at least one column, even for trees that are only leaves.
        own = table.select(columns if len(columns) else np.arange(1))
        yield group._replace(feature=feature), own
