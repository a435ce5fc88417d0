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
    """Rows on their way down the tree. `mark` stands for their set: see `rerouting.marks_of`."""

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
    def zeros(size: int, dtype: str = "i4") -> np.ndarray:
        return np.zeros(size + 2 * LANES, dtype)  # a last vector may overhang

    def walks(size: int) -> Walks:
        return Walks(*(zeros(size) for _ in Walks._fields))

    return PermutationScratch(
        rows=zeros(n_rows),
        leaves=zeros(n_rows),
        rank_at=zeros(n_rows),
        row_at=zeros(n_rows),
        leaf_at=zeros(n_rows),
        target_at=zeros(n_rows, "f8"),
        loss_at=zeros(n_rows, "i8"),
        words=zeros(n_nodes, "i8"),
        first=zeros(n_nodes),
        size=zeros(n_nodes),
        splits=zeros(n_nodes // 2),
        later=zeros(n_nodes // 2),
        head=zeros(n_sets) + NONE,
        slot=zeros(n_sets),
        used=zeros(n_sets),
        listed=walks(n_rows),
        donor_codes=zeros(n_rows),
        pool=walks(POOL),
        arrivals=walks(POOL),
    )
