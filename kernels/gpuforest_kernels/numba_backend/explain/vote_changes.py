"""Adding up what changes when a row of `importance` reaches another leaf."""

from typing import Any

import numpy as np
from numba import int64
from numba.core import types
from numba.extending import intrinsic

from ..compiling import inline, routine
from ..simd.pointers import Pointer, PointerType, address, choose
from .permutation_state import LOSS_BY_ROW, LOSS_BY_TREE, VALUES_BY_TREE, PermutationState


@intrinsic
def _add_atomically(_: Any, items: PointerType, index: types.Integer, value: types.Integer) -> Any:
    """``items[index] += value``, where other threads may be adding too."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.atomic_rmw("add", address(context, builder, *args[:2]), args[2], "monotonic")

    return types.none(items, types.int64, types.int64), emit


@inline
def _quantised(value: float, scale: float) -> int:
    return int64(np.floor(value * scale + 0.5))


@inline
def loss(state: PermutationState, leaf: int, target: float) -> int:
    trees, scoring = state.packed.trees, state.scoring
    if state.changes.n_classes == 0:
        error = trees.value[leaf] - target
        return _quantised(error * error, scoring.scale)
    if scoring.hard or trees.n_entries[leaf] == 0:
        return choose(trees.value[leaf] == target, -_quantised(1.0, scoring.scale), 0)
    for entry in range(state.packed.first_entry[leaf], state.packed.first_entry[leaf + 1]):
        if trees.item[entry] == target:
            return -_quantised(trees.share[entry], scoring.scale)
    return 0


@inline
def _add_vote(state: PermutationState, leaf: int, sign: int, sums: Pointer) -> None:
    trees, scoring = state.packed.trees, state.scoring
    if scoring.hard or trees.n_entries[leaf] == 0:
        _add_atomically(sums, int64(trees.value[leaf]), sign * _quantised(1.0, scoring.scale))
    else:
        for entry in range(state.packed.first_entry[leaf], state.packed.first_entry[leaf + 1]):
            value = _quantised(trees.share[entry], scoring.scale)
            _add_atomically(sums, trees.item[entry], sign * value)


@routine
def add_changes(state: PermutationState, root: int, count: int) -> None:
    """Add the change from its old leaf to its new one, for each of `count` arrivals."""
    own, changes, value = state.own, state.changes, state.packed.trees.value
    arrivals, sums, width = own.arrivals, changes.sums, max(changes.n_classes, 1)
    for each in range(count):
        new, place, mark = root + arrivals.node[each], arrivals.place[each], arrivals.mark[each]
        set_, target = (
            state.shuffles.set_of[mark] if state.single_features else mark,
            own.target_at[place],
        )
        if changes.kind == LOSS_BY_TREE:
            cell = own.slot[set_] * width + (int64(target) if changes.n_classes else 0)
            sums[cell] += loss(state, new, target) - own.loss_at[place]
            continue
        old, line = (
            root + own.leaf_at[place],
            own.slot[set_] if changes.kind == VALUES_BY_TREE else set_,
        )
        cell = line * state.codes.n_rows + own.row_at[place]
        if changes.kind == LOSS_BY_ROW:
            _add_atomically(sums, cell, loss(state, new, target) - own.loss_at[place])
        elif changes.n_classes == 0:
            _add_atomically(sums, cell, _quantised(value[new] - value[old], state.scoring.scale))
        else:
            _add_vote(state, new, 1, sums + cell * width)
            _add_vote(state, old, -1, sums + cell * width)
