"""A model's trees in the forms that traversal and voting read. Each is built on first use."""

import math
import os
import threading
from typing import Any

import numpy as np

from ...host import HostBackend
from ...structures import Array, Trees
from ...trees import starts
from .packed_splits import FLAG_BITS, PackedSplits, TreeSummary, pack_splits, summarise_trees
from .traversal import PackedNodes, pack_nodes
from .voting import LeafVotes, tabulate_shares

_NO_CUTS = np.empty(0, np.uint16)
_FEW_CLASSES = 12
_LINK_BITS = 32 - FLAG_BITS


class PackedTrees:
    """`n_columns` counts the features that are used, and `depth` the nodes on a typical path."""

    def __init__(self, host: HostBackend, trees: Trees, n_classes: int, cuts: Array | None) -> None:
        self.trees, self.n_classes, self.cuts = trees, n_classes, _NO_CUTS if cuts is None else cuts
        n_nodes = len(trees.feature)
        self.first_entry = np.zeros(n_nodes + 1 if len(trees.item) else 0, np.int64)
        used = np.zeros(trees.feature.max() + 2, np.uint8)
        by_tree = np.zeros((2, trees.n_trees), np.int64)
        summary = TreeSummary(used, self.first_entry, *by_tree)
        self._over_trees(host, summarise_trees, trees, summary)
        self._used, self._n_sets, n_levels = used[1:], by_tree[0], int(by_tree[1].max())
        self.numeric, self._level_words = n_levels == 0, n_levels // 32 + 1 if n_levels else 0
        self.n_columns = int(np.count_nonzero(self._used))
        self.depth = trees.weight[: trees.node_start[1]].sum() / trees.weight[0]
        self.most_splits = int(np.diff(trees.node_start).max()) // 2
        self._nodes: PackedNodes | None = None
        self._splits: PackedSplits | None = None
        self._shares: np.ndarray | None = None
        self._locks: dict[int, threading.Lock] = {}

    def nodes(self, host: HostBackend) -> PackedNodes:
        with self._lock():
            if self._nodes is None:
                n_nodes = len(self.trees.feature)
                words, flags = np.empty(2 * n_nodes, np.int64), np.empty(n_nodes, np.uint8)
                bitsets = np.empty(0 if self.numeric else len(self.trees.item), np.int64)
                nodes = PackedNodes(words, flags, self.first_entry, bitsets, self.trees)
                self._over_trees(host, pack_nodes, nodes, self.cuts)
                self._nodes = nodes if len(self.cuts) else nodes._replace(nodes=words.view(float))
            return self._nodes

    def nodes_if_categorical(self, host: HostBackend) -> PackedNodes:
        """`nodes`, for a reader of only their levels. If no split has any, nothing is packed."""
        none = np.empty(0, np.int64)
        unpacked = PackedNodes(none, np.empty(0, np.uint8), self.first_entry, none, self.trees)
        return unpacked if self.numeric else self.nodes(host)

    def splits(self, host: HostBackend) -> PackedSplits:
        with self._lock():
            if self._splits is None:
                splits = self._empty_splits()
                self._over_trees(host, pack_splits, splits, self.cuts, self.first_entry)
                self._splits = splits
            return self._splits

    def votes(self, hard: bool) -> LeafVotes:
        mixed = not hard and len(self.first_entry) > 0
        return LeafVotes(self.trees, self.first_entry, self.n_classes, mixed)

    def shares(self, host: HostBackend, n_rows: int) -> np.ndarray | None:
        """Each leaf's vote as [nodes, classes], if for so many rows that beats its entries."""
        trees, shape = self.trees, (len(self.trees.feature), self.n_classes)
        if not 1 < self.n_classes <= _FEW_CLASSES or n_rows < self.most_splits:
            return None
        n_shares = np.count_nonzero(trees.share[: trees.entry_start[1]]) * trees.n_trees  # roughly
        with self._lock():
            if self._shares is None and 8 * n_shares >= math.prod(shape):
                shares = np.zeros(shape)
                self._over_trees(host, tabulate_shares, self.votes(hard=False), shares)
                self._shares = shares
            return self._shares

    def can_pack_splits(self) -> bool:
        """Whether `PackedSplits` has the bits for this model, and would not be mostly zeros."""
        n_nodes, n_words = len(self.trees.feature), int(self._n_sets.sum()) * self._level_words
        compact = n_words <= 8 * n_nodes + 4 * len(self.trees.item)
        fits = self.most_splits < 1 << _LINK_BITS and self.n_columns < 1 << 26
        return compact and fits and max(n_words, n_nodes) < 1 << 30

    def _empty_splits(self) -> PackedSplits:
        trees, n_columns = self.trees, self.n_columns
        slot_start = (trees.node_start + np.arange(trees.n_trees + 1)) // 2
        n_slots, n_words = int(slot_start[-1]), self._level_words
        level_start = starts(self._n_sets * (n_words if n_words > 1 else 0))
        column_bits = n_columns.bit_length()
        if column_bits + self.most_splits.bit_length() > _LINK_BITS:
            column_bits = 0
        feature_of = np.flatnonzero(self._used).astype(np.int32)
        column_of = np.full(len(self._used) + 1, n_columns, np.int32)
        column_of[feature_of] = np.arange(n_columns)
        return PackedSplits(
            slots=np.empty(2 * n_slots, np.int32),
            slot_start=slot_start,
            node=np.empty(n_slots, np.int32),
            column=np.empty(0 if column_bits else n_slots, np.int32),
            column_bits=column_bits,
            level_words=n_words,
            levels=np.empty(level_start[-1], np.int32),
            level_start=level_start,
            top_splits=np.empty(n_slots, np.int32),
            feature_of=feature_of,
            column_of=column_of,
            trees=trees,
        )

    def _lock(self) -> threading.Lock:
        """This process's own: a forked child could never take one that its parent's thread held."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _over_trees(self, host: HostBackend, kernel: Any, *arguments: object) -> None:
        host.map(
            lambda piece: kernel(*arguments, piece.start, piece.stop),
            host.tree_pieces(self.trees.n_trees, len(self.trees.feature) // 4),
        )
