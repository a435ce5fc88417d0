"""What the steps of `importance` share: the job, one thread's scratch space, and the sums."""

from typing import NamedTuple

import numpy as np

from ...importance import LeafScoring, Shuffles
from ...structures import Array
from ..code_matrix import Codes
from ..predict.traversal import PackedNodes
from ..simd.lanes import LANES

LOSS_BY_TREE, VALUES_BY_TREE, LOSS_BY_ROW, VOTES_BY_ROW = range(4)
POOL = 192  #: Walks that step in turn.
NONE = -1


class ChangeSums(NamedTuple):
    """Where changes are added. By tree, each pair of a tree and a set takes the next free slot."""

    kind: int
    n_classes: int
    sums: Array  # int64[slots, max(classes, 1)] or [slots, n], or as `permuted_votes` has it
    slot_tree: Array
    slot_set: Array
    n_rows: Array  # int64[trees, max(classes, 1)]


class Walks(NamedTuple):
    """Rows on their way down the tree. A `mark` is what `rerouting.marks_of` gives for their set."""

    node: Array
    place: Array
    mark: Array
    row: Array
    donor: Array


class PermutationScratch(NamedTuple):
    """One thread's scratch space, for one tree at a time."""

    # By rank.
    rows: Array
    leaves: Array
    # By place.
    rank_at: Array
    row_at: Array
    leaf_at: Array
    target_at: Array
    loss_at: Array
    # By node: as `rerouting` packs it, and its run of places.
    words: Array
    first: Array
    size: Array
    # The splits in preorder, and for each the next one on the same set.
    splits: Array
    later: Array
    # By set, but `used` lists the sets of this tree. `head` is `NONE` between trees.
    head: Array
    slot: Array
    used: Array
    # The rows that pass a split on the current set. A node is the child that it is turned to, or 0.
    listed: Walks
    donor_codes: Array  # if the set is one feature
    pool: Walks
    arrivals: Walks  # that have just reached a leaf


class PermutationState(NamedTuple):
    packed: PackedNodes  # whose nodes are read only at categorical splits
    cuts: Array
    feature_bits: int
    codes: Codes
    plain: bool  # whether no cell is missing and no split is categorical
    single_features: bool  # whether no set has several
    shuffles: Shuffles
    scoring: LeafScoring
    changes: ChangeSums
    own: PermutationScratch


def allocate_scratch(n_rows: int, n_nodes: int, n_sets: int) -> PermutationScratch:
    def vectors(count: int, size: int, dtype: str = "i4") -> np.ndarray:
        return np.zeros((count, size + 2 * LANES), dtype)  # a last vector may overhang

    return PermutationScratch(
        *vectors(5, n_rows),
        *vectors(1, n_rows, "f8"),
        *vectors(1, n_rows, "i8"),
        *vectors(1, n_nodes, "i8"),
        *vectors(2, n_nodes),
        *vectors(2, n_nodes // 2),
        *vectors(3, n_sets) + NONE,
        Walks(*vectors(5, n_rows)),
        *vectors(1, n_rows),
        Walks(*vectors(5, POOL)),
        Walks(*vectors(5, POOL)),
    )
