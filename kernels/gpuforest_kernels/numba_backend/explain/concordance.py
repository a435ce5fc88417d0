"""The pairs of Harrell's C, counted in one pass from the last row to the first.

The later rows' ranks are kept in a tree with a child for each lane. Each child holds the number of
rows under its higher siblings, so a row adds a vector at each depth, and a count reads an item.
"""

from numba import int32

from ...structures import Array
from ..compiling import kernel
from ..simd.lanes import LANES, lane_numbers, where
from ..simd.memory import load, store
from ..simd.pointers import pointers


@kernel
def count_pairs(
    code_array: Array, rank_array: Array, size_array: Array, tree_array: Array, out: Array
) -> None:
    """Write each set's discordant and comparable pairs in `out`, which is [2, sets].

    `tree_array` is scratch space: int32[a power of `LANES` above every rank, times 3].
    """
    codes, ranks, n_ranks = pointers(code_array), pointers(rank_array), len(tree_array) // 3
    # Node i has the children LANES * i and on. The root is 1, and the ranks start at `n_ranks`.
    higher, equal, first = pointers(tree_array), pointers(tree_array) + 2 * n_ranks, 0
    for set_ in range(len(size_array)):
        stop = added = first + size_array[set_]
        twice_discordant = comparable = 0
        for item in range(len(tree_array)):
            higher[item] = 0
        for row in range(stop - 1, first - 1, -1):
            while codes[added - 1] > codes[row]:
                added -= 1
                equal[ranks[added]] += 1
                node = n_ranks + ranks[added]
                while node > 1:
                    lane = node & LANES - 1
                    counts = load(higher, node - lane)
                    is_lower = lane_numbers() < int32(lane)
                    store(higher, node - lane, where(is_lower, counts + int32(1), counts))
                    node //= LANES
            twice, node, is_event = int(equal[ranks[row]]), n_ranks + ranks[row], ~codes[row] & 1
            while node > 1:
                twice, node = twice + 2 * higher[node], node // LANES
            twice_discordant += is_event * twice
            comparable += is_event * (stop - added)
        out[0, set_], out[1, set_], first = twice_discordant / 2, comparable, stop
