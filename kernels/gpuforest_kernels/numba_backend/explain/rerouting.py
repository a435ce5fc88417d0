"""Walking the rows of `importance` down a tree, with their donors' cells for some features.

The walks share a pool, and step in turn, sixteen at a time. A node is packed in one word. From the
highest bits down it has the left child, the feature, `Trees.flags` and the cut. A leaf is its own
left child, and sends every code left.
"""

from numba import int32

from ...structures import CATEGORICAL, LEAF, MISSING, MISSING_LEFT
from .. import code_matrix
from ..compiling import inline, on_demand, routine
from ..predict.traversal import goes_right
from ..simd.lanes import LANES, Lanes, SameLanes, convert, where
from ..simd.masks import bits, first_lanes, popcount, trailing_zeros
from ..simd.memory import append, load, load_at, store
from ..simd.pointers import choose, scratch
from .permutation_state import POOL, PermutationState, Walks
from .vote_changes import add_changes

UNPERMUTED = -2  #: The mark of a row that keeps all its cells. Its place is its rank.
FEATURE_SHIFT, _FLAGS_SHIFT = 18, 16
_STEPS = 2  # between checks for walks that have reached a leaf


@inline
def pack_node(state: PermutationState, root: int, node: int) -> int:
    trees, left_shift = state.packed.trees, FEATURE_SHIFT + state.feature_bits
    feature, flags = trees.feature[root + node], trees.flags[root + node]
    split = trees.left[root + node] << left_shift | feature << FEATURE_SHIFT | flags << _FLAGS_SHIFT
    leaf = node << left_shift | MISSING_LEFT << _FLAGS_SHIFT | MISSING
    return choose(feature == LEAF, leaf, split | state.cuts[root + node])


@inline
def features_of(state: PermutationState, words: Lanes) -> Lanes:
    return convert(words >> FEATURE_SHIFT, int32) & (1 << state.feature_bits) - 1


@inline
def marks_of(state: PermutationState, features: Lanes) -> Lanes:
    """A feature's set or, if every set is one feature, the feature itself, which saves a load."""
    if state.single_features:
        return features
    places = scratch(LANES, int32)
    store(places, 0, features)
    return load_at(state.shuffles.set_of, places, 0)


@on_demand
def _sides_by_levels(
    state: PermutationState, nodes: Lanes, codes: Lanes, sides: SameLanes, root: int, chosen: int
) -> SameLanes:
    """`sides`, with those of the `chosen` lanes found among their splits' levels."""
    found = scratch(LANES, int32)
    store(found, 0, sides)
    while chosen:
        lane, chosen = trailing_zeros(chosen), chosen & chosen - 1
        found[lane] = goes_right(state.packed, root + nodes[lane], codes[lane])
    return load(found, 0)


@inline
def children(state: PermutationState, root: int, nodes: Lanes, words: Lanes, codes: Lanes) -> Lanes:
    """Where each node, which is packed in `words`, sends a code."""
    low, left = convert(words, int32), convert(words >> FEATURE_SHIFT + state.feature_bits, int32)
    sides = (low & 0xFFFF) - codes >> 31 & 1
    if not state.plain:
        flags = low >> _FLAGS_SHIFT
        sides = where(codes == MISSING, 1 - (flags & MISSING_LEFT), sides)
        by_levels = bits(flags & CATEGORICAL != 0)
        if by_levels:
            sides = _sides_by_levels(state, nodes, codes, sides, root, by_levels)
    return left + sides


@inline
def _append_walks(walks: Walks, end: int, some: Walks, chosen: Lanes) -> int:
    append(walks.node, end, some.node, chosen)
    append(walks.place, end, some.place, chosen)
    append(walks.mark, end, some.mark, chosen)
    append(walks.row, end, some.row, chosen)
    append(walks.donor, end, some.donor, chosen)
    return end + popcount(bits(chosen))


@routine
def advance(state: PermutationState, root: int, count: int) -> int:
    """Take a few steps with each of the pool's `count` walks. Returns how many remain."""
    own, pool, arrivals = state.own, state.own.pool, state.own.arrivals
    store(pool.node, count, 0)  # lanes past the end must load from somewhere
    store(pool.row, count, 0)
    store(pool.donor, count, 0)
    for _ in range(_STEPS):
        for at in range(0, count, LANES):
            nodes, words = load(pool.node, at), load_at(own.words, pool.node, at)
            features = features_of(state, words)
            is_permuted = marks_of(state, features) == load(pool.mark, at)
            rows = where(is_permuted, load(pool.donor, at), load(pool.row, at))
            codes = code_matrix.at_lanes(state.codes, rows, features)
            store(arrivals.node, at, nodes)
            store(pool.node, at, children(state, root, nodes, words, codes))

    remaining = n_arrived = 0
    for at in range(0, count, LANES):
        node, place, mark = load(pool.node, at), load(pool.place, at), load(pool.mark, at)
        walks, present = (
            Walks(node, place, mark, load(pool.row, at), load(pool.donor, at)),
            first_lanes(count - at),
        )
        has_stayed = (node == load(arrivals.node, at)) & present
        remaining = _append_walks(pool, remaining, walks, has_stayed ^ present)
        append(arrivals.node, n_arrived, node, has_stayed)
        append(arrivals.place, n_arrived, place, has_stayed)
        append(arrivals.mark, n_arrived, mark, has_stayed)
        n_arrived += popcount(bits(has_stayed))
    if n_arrived and arrivals.mark[0] == UNPERMUTED:
        for each in range(n_arrived):
            own.leaves[arrivals.place[each]] = arrivals.node[each]
    else:
        add_changes(state, root, n_arrived)
    return remaining


@inline
def start_walks(state: PermutationState, root: int, count: int, walks: Walks, chosen: Lanes) -> int:
    """Add the `chosen` lanes to the pool's `count` walks. Returns how many it then holds."""
    count = _append_walks(state.own.pool, count, walks, chosen)
    while count >= POOL:
        count = advance(state, root, count)
    return count
