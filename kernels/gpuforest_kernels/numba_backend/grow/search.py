"""A node's best split: draw candidates, gather their codes, and search each as its kind needs.

    a categorical feature                       `categories`
    any other, in extra trees                   `random_cuts`
    a small node, or a feature of few codes     `exact`
    a sparse column in a large node             `sparse_search`
    any other                                   `histogram`

Candidates are taken in groups of 16, within which each has a *slot*.
"""

import math

from numba import float32, uint32

from ...criteria import SQUARES
from ...randomness import FEW
from ...structures import BUCKET_BITS, SMALL_NODE
from .. import code_matrix
from ..compiling import inline, routine
from ..randomness import permutation_of
from ..simd.lanes import LANES, lane_numbers
from ..simd.memory import store
from ..simd.pointers import Pointer, scratch
from .candidates import candidate, n_permuted
from .categories import search_levels
from .exact import search_exactly, searches_exactly
from .histogram import refine, search_buckets
from .random_cuts import cut_key, search_random_cuts
from .sparse_search import gather_sparse, note_places, search_sparse, searches_sparsely
from .statistics import Statistics, narrowing_shift
from .workspace import GROUP, Node, Split, Workspace


@inline
def _pitch(size: int) -> int:
    """Room for a node's codes in `ws.cells`, and a vector more."""
    return (size + 2 * LANES - 1) & -LANES


@routine
def _gather(ws: Workspace, rows: Pointer, size: int, features: Pointer, count: int) -> None:
    """Fill `ws.cells` for each of `count` candidates that is not searched as a sparse column."""
    slots = (1 << count) - 1
    for slot in range(count if size >= ws.sparse_size else 0):
        slots ^= searches_sparsely(ws, size, features[slot]) << slot
    code_matrix.gather(ws.codes, rows, size, features, slots, ws.cells, _pitch(size))


@inline
def _better(best: Split, other: Split) -> Split:
    wins = other.gain > best.gain or (other.gain == best.gain and other.draw < best.draw)
    return other if wins else best


@inline
def _search_group(
    ws: Workspace, node: Node, stats: Statistics, drawn: int, count: int, n_ahead: int, best: Split
) -> Split:
    """Search `count` more candidates, while the columns of the next `n_ahead` are loaded."""
    features, ahead = ws.features + drawn % (2 * GROUP), ws.features + (~drawn & GROUP)
    pitch, rows = _pitch(node.size), ws.rows + node.start
    _gather(ws, rows, node.size, features, count)
    # Exact and random cuts are left for last, to search all such candidates together.
    is_random = ws.parameters.random_cuts
    all_left = (node.size <= SMALL_NODE or is_random) and not ws.has_categories
    any_left = all_left
    for slot in range(n_ahead if all_left else count):
        if slot < n_ahead:
            code_matrix.prefetch_column(ws.codes, rows, node.size, ahead[slot])
        feature, cells = features[slot], ws.cells + slot * pitch
        if ws.has_categories and ws.categorical[feature]:
            gain, unadjusted, choice = search_levels(ws, stats, cells, cut_key(node, feature))
        elif all_left or is_random or searches_exactly(ws, stats, feature):
            any_left = True
            continue
        else:
            if searches_sparsely(ws, node.size, feature):
                gain, choice = search_sparse(ws, stats, feature)
            else:
                gain, choice = search_buckets(ws, stats, cells)
            unadjusted = gain
        best = _better(best, Split(gain, unadjusted, drawn + slot, feature, choice))
    if any_left:
        if is_random:
            gain, slot, choice = search_random_cuts(ws, node, stats, features, count, pitch)
        else:
            gain, slot, choice = search_exactly(ws, stats, features, count, pitch)
        best = _better(best, Split(gain, gain, drawn + slot, features[slot], choice))
    return best


@inline
def draw_group(ws: Workspace, node: Node, first: int) -> None:
    """Draw 16 candidates. That has a long latency, so callers do it well ahead of their use."""
    permutation = permutation_of(node.key, n_permuted(ws), scratch(FEW, uint32))
    store(ws.features, first & GROUP, candidate(ws, lane_numbers() + first, permutation))


@inline
def _is_constant(ws: Workspace, rows: Pointer, size: int, feature: int) -> bool:
    """A quick test for the later draws, most of which cannot split either."""
    first = code_matrix.at(ws.codes, code_matrix.locate(ws.codes, rows[0]), feature)
    for row in range(1, min(size, LANES)):
        if code_matrix.at(ws.codes, code_matrix.locate(ws.codes, rows[row]), feature) != first:
            return False
    return size <= LANES


@inline
def _unbeatable(ws: Workspace, stats: Statistics) -> float:
    """A gain that no later candidate can pass, where rounding leaves no doubt of it."""
    if stats.size == 2:
        return 0.0  # there is one way to split two rows
    two_weights = stats.n_values == 0 and stats.n_terms == 1
    if two_weights and stats.formula == SQUARES and stats.weight <= 128:
        return float(ws.totals[0] * ws.totals[1])  # both children are pure
    return math.inf


@inline
def best_split(ws: Workspace, node: Node, stats: Statistics) -> tuple[Split, Pointer]:
    """The best of `max_features` candidates or else the first that can split, and its codes.

    The caller has drawn the first group.
    """
    rows, enough = ws.rows + node.start, _unbeatable(ws, stats)
    wanted = 1 if node.size == 2 else ws.parameters.candidates.max_features
    best, drawn, count = Split(float32(-1), float32(-1), -1, 0, 0), 0, 0
    n_draws = ws.parameters.candidates.n_draws if stats.n_terms else 0
    if ws.parameters.min_weight_fraction_leaf:
        ws.least_weight[1] = ws.least_weight[0] / (1 << narrowing_shift(node.weight))
        n_draws *= node.weight >= 2 * ws.least_weight[0]
    if node.size >= ws.sparse_size:
        note_places(ws, rows, stats)
    while drawn < n_draws and (best.gain < 0 or (drawn < wanted and best.gain < enough)):
        count = min(max(wanted - drawn, 1), GROUP)
        n_ahead = min(max(wanted - drawn - count, 0), GROUP)
        if n_ahead:
            draw_group(ws, node, drawn + GROUP)
        elif drawn >= wanted and drawn % GROUP == 0:
            draw_group(ws, node, drawn)
        if drawn >= wanted and _is_constant(ws, rows, node.size, ws.features[drawn % (2 * GROUP)]):
            drawn += 1
            continue
        n_ahead *= ws.codes.prefetch_columns and (ws.codes.is_compact or node.size < ws.sparse_size)
        best = _search_group(ws, node, stats, drawn, count, n_ahead, best)
        drawn += count
    if best.gain < 0:
        return best, ws.cells
    slot = best.draw - (drawn - count)
    if searches_sparsely(ws, node.size, best.feature):
        slot = 0
        gather_sparse(ws, node.size, best.feature, ws.cells)
    elif slot < 0:  # a later group has overwritten the winner's codes
        slot, ws.features[0] = 0, best.feature
        _gather(ws, rows, node.size, ws.features, 1)
    cells = ws.cells + slot * _pitch(node.size)
    coarse = ws.edges.n_codes[best.feature] > 1 << BUCKET_BITS and not ws.parameters.random_cuts
    if node.size > SMALL_NODE and coarse and not ws.categorical[best.feature]:
        gain, choice = refine(ws, stats, cells, best.gain, best.choice)
        best = Split(gain, gain, best.draw, best.feature, choice)
    return best, cells
