"""Growing a batch of trees on the device, with work sized to the node.

======  =================  ================================================================
Node    Distinct rows      Work
======  =================  ================================================================
large   above MOST_MEDIUM  a depth at a time: a block for each candidate, then one to split
medium  above 64           a warp splits it, and its descendants until they are small
small   up to 64           a warp finishes the subtree in shared memory
======  =================  ================================================================

The sizes are taken in that order, since the trees do not depend on it. The queues of nodes stay on
the device, and the host reads their lengths once for each depth of large nodes and each stage of
medium ones. Where launches are paced (see pacing.py), a depth is split a few nodes and candidates
at a time, and warps pause after so many steps. workspace.cuh describes the memory.
"""

import numpy as np

from ...criteria import NO_FORMULA, SQUARES
from ...structures import (
    BUCKET_BITS,
    ENTRY_FIELDS,
    NODE_FIELDS,
    SMALL_NODE,
    Array,
    Bags,
    EncodedFeatures,
    Targets,
    TreeParameters,
    Trees,
)
from ...trees import starts
from ..arguments import Struct
from ..code_matrix import codes_struct
from ..pacing import MOST_BLOCKS, for_each, launch_slices
from ..runtime import Device, Extent

MOST_MEDIUM = 4096
#: A stage of medium nodes ends when they are this many times smaller, so that no warp runs long.
STAGE = 8
#: The warps for each multiprocessor that medium nodes should keep busy. If the batch has too few
#: rows for that, smaller nodes count as large, and are spread over their candidates.
FEWEST_WARPS = 32
#: How each size of node is compiled. A thread keeps AHEAD loads in flight, and RESIDENT blocks
#: should fit on a multiprocessor.
LARGE = {"SMALL": False, "THREADS": 512, "AHEAD": 4, "RESIDENT": 2}
MEDIUM = {"SMALL": False, "THREADS": 32, "AHEAD": 2, "RESIDENT": 32}
SMALL = {"SMALL": True, "THREADS": 32, "AHEAD": 1, "RESIDENT": 32}

# As in the kernels: the sizes of the structs, and the constants, of these names.
_SAMPLE, _NODE, _FINISHED_NODE, _STATISTICS, _SPLIT = 16, 40, 56, 32, 20
GROUP, MARGIN, LEVEL_ARRAYS, STACK, BUCKETS = 64, 4, 10, 8, 1 << BUCKET_BITS
_N_SMALL, _N_MEDIUM, _N_LARGE, _N_TAKEN, _N_ENTRIES = range(5)  # `Queues::counters`
_SIZE_WORD = 5  # of a node's 32-bit words, the one that holds its number of rows
#: For each row of each tree: the workspace, the queues and the finished nodes, at their largest.
BYTES_PER_ROW = 2 * _SAMPLE + 16 + 2 + 2 * (_FINISHED_NODE + 1) + 2 * 10 + _NODE + 4 + 2 * (35 + 20)


class Grower:
    """Grows one batch. Gathered codes may take `scratch_bytes`, and so may categories' levels."""

    def __init__(
        self,
        device: Device,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        scratch_bytes: int,
    ) -> None:
        self.device, self.bags, self.has_levels = device, bags, encoded.n_levels > 0
        xp, n_positions = device.xp, bags.counts.size
        criterion, candidates = parameters.criterion, parameters.candidates
        n_listed = len(candidates.features)
        # Kernels for the default options alone are smaller, and need fewer registers.
        formulas = {criterion.formula, criterion.two_class_formula} - {NO_FORMULA}
        options = criterion.positive, criterion.censored, parameters.random_cuts, targets.n_outputs
        self.all_options = formulas != {SQUARES} or n_listed > 0 or any(options)
        features, chances = map(xp.asarray, (candidates.features, candidates.cumulative_chance))
        candidates = candidates._replace(features=features, cumulative_chance=chances)
        # Estimates for pacing.py. Each class has its own histogram, and its own order of levels.
        n_terms = max(targets.n_classes, targets.n_outputs, 1)
        n_orders = n_terms if self.has_levels and n_terms > 1 + bool(targets.n_classes) else 1
        self.cell_steps = (max(targets.n_outputs, 1) + targets.n_classes / 32) * n_orders
        # A node that its candidates cannot split goes on to gather the other columns.
        self.row_steps = max(candidates.max_features * self.cell_steps, candidates.n_draws / 4)
        self.warp_steps = device.launch_steps / (MEDIUM["RESIDENT"] * device.sm_count)
        # A medium node must leave work for the other warps, and be split within one launch.
        even_share = min(n_positions / (FEWEST_WARPS * device.sm_count), n_positions, MOST_MEDIUM)
        self.most_medium = int(max(min(even_share, self.warp_steps / self.row_steps), SMALL_NODE))
        useful = candidates.max_features if encoded.codes.shape[0] > self.most_medium else GROUP
        n_slots = max(1, min(useful, candidates.max_features, scratch_bytes // (2 * n_positions)))
        # Every level and "missing" have a place in shared memory, or else in the workspace.
        level_pitch = MARGIN + (encoded.n_levels + 4) // 4 * 4 if encoded.n_levels >= BUCKETS else 0
        self.most_blocks = MOST_BLOCKS
        if level_pitch:
            fitting = scratch_bytes // (4 * LEVEL_ARRAYS * level_pitch)
            self.most_blocks = max(1, min(n_positions, 32 * device.sm_count, fitting))
        weights, edges = xp.empty(n_positions, np.int32), encoded.bin_edges
        narrow, wide = (None, edges.values) if edges.values.itemsize == 8 else (edges.values, None)
        self.ws = Struct(
            codes=codes_struct(encoded.codes),
            code_values=Struct(narrow=narrow, wide=wide, start=edges.start, ranged=edges.ranged),
            categorical=edges.categorical,
            incomplete=encoded.incomplete,
            targets=targets,
            parameters=parameters._replace(candidates=candidates),
            n_listed=n_listed,
            excluded=bags.excluded,
            unit=bags.unit,
            root_weight=xp.empty(len(bags.keys), np.int64),
            n_positions=n_positions,
            n_slots=n_slots,
            most_terms=n_terms,
            samples=device.structs(2 * n_positions, _SAMPLE),
            weights=weights,
            values=weights if targets.n_classes else xp.empty(n_positions, np.int32),
            term_ends=xp.empty(n_positions, np.int32),
            term_totals=xp.empty(n_positions, np.int32),
            outputs=xp.empty(2 * targets.n_outputs * n_positions, np.int32),
            gathered=xp.empty(n_slots * n_positions, np.uint16),
            leaves=device.structs(n_positions, _FINISHED_NODE),
            splits=device.structs(n_positions, _FINISHED_NODE),
            is_leaf=xp.zeros(n_positions, np.uint8),
            is_split=xp.zeros(n_positions, np.uint8),
            entry_room=0,
            items=None,
            shares=None,
            level_pitch=level_pitch,
            level_words=xp.zeros(self.most_blocks * LEVEL_ARRAYS * level_pitch, np.int32),
        )

    def grow(self) -> tuple[Trees, Array, Array]:
        """The trees, without thresholds, and the codes on each side of every split."""
        xp, ws, needed = self.device.xp, self.ws, 2 * self.ws.n_positions
        # Long lists of levels can overflow. Then the same trees are grown again, with room.
        while needed > ws.entry_room:
            ws.entry_room = needed
            ws.items, ws.shares = xp.empty(needed, np.uint16), xp.empty(needed, np.float64)
            needed = self._grow_nodes()
        return self._number(needed)

    def _grow_nodes(self) -> int:
        """Fills the workspace with finished nodes. Returns the number of their entries."""
        device, ws, bags, most = self.device, self.ws, self.bags, self.most_medium
        self._bound = device.bind(ws)

        def queue(fewest_rows: int) -> Array:
            return device.structs(ws.n_positions // fewest_rows, _NODE)

        counters, frontier = device.xp.zeros(5, np.uint64), queue(most)
        queues = Struct(small=queue(1), medium=queue(SMALL_NODE), large=queue(most))
        queues.most_medium, queues.counters = most, counters
        factor_pitch = ws.codes.n_rows if len(bags.factors) > 1 else 0
        self._launch(LARGE, "make_roots", len(bags.keys), queues, bags, factor_pitch)
        while (lengths := counters.tolist())[_N_LARGE]:
            counters[_N_LARGE:_N_TAKEN] = 0
            frontier, queues.large = queues.large, frontier
            self._split_frontier(frontier, lengths[_N_LARGE], queues)
        while lengths[_N_MEDIUM]:
            counters[_N_MEDIUM:_N_ENTRIES] = 0
            nodes, queues.medium = queues.medium, queue(SMALL_NODE)
            queues.most_medium = most // STAGE if most // STAGE >= 2 * SMALL_NODE else SMALL_NODE
            self._grow_subtrees(MEDIUM, queues, nodes, lengths[_N_MEDIUM], most)
            lengths, most = counters.tolist(), queues.most_medium
        counters[_N_MEDIUM:_N_ENTRIES] = 0
        self._grow_subtrees(SMALL, queues, queues.small, lengths[_N_SMALL], 1)
        return counters.tolist()[_N_ENTRIES]

    def _grow_subtrees(
        self, size: dict[str, int], queues: Struct, nodes: Array, count: int, most_rows: int
    ) -> None:
        resident = size["RESIDENT"] * self.device.sm_count
        blocks = min(count, resident, self.most_blocks, self.ws.n_positions // most_rows)
        most_steps = int(min(self.warp_steps / self.cell_steps, 2**62)) + 1
        stacks = self.device.structs(blocks * STACK, _NODE)
        heights = self.device.xp.zeros(blocks, np.int32)
        paused = Struct(most_steps=most_steps, stacks=stacks, heights=heights)
        unfinished = True
        while unfinished:
            self._launch(size, "grow_subtrees", blocks, queues, paused, nodes, count, most_rows)
            unfinished = self.device.is_paced and (
                queues.counters.tolist()[_N_TAKEN] < count or heights.get().any()
            )

    def _split_frontier(self, nodes: Array, n_nodes: int, queues: Struct) -> None:
        device = self.device
        if self.ws.n_positions * self.row_steps <= device.launch_steps:
            return self._split_nodes(nodes, n_nodes, self.ws.n_positions, queues)
        sizes = nodes[: n_nodes * _NODE].get().view(np.int32)[_SIZE_WORD :: _NODE // 4]
        # With fewer nodes than multiprocessors, a launch would be no shorter.
        for run in launch_slices(device, n_nodes, sizes * float(self.row_steps), device.sm_count):
            some = nodes[run.start * _NODE :], run.stop - run.start
            self._split_nodes(*some, int(sizes[run].sum()), queues)

    def _split_nodes(self, nodes: Array, n_nodes: int, n_rows: int, queues: Struct) -> None:
        """Split some large nodes, which have up to `n_rows` in all."""
        device, ws, n_candidates = self.device, self.ws, self.ws.parameters.candidates.max_features
        searched = device.structs(n_nodes * n_candidates, _SPLIT)
        statistics = device.structs(n_nodes, _STATISTICS)
        frontier = Struct(nodes=nodes, n_nodes=n_nodes, statistics=statistics, searched=searched)
        self._launch(LARGE, "prepare_nodes", n_nodes, frontier)
        # Enough parts of each node to fill the device, and to break up one far above the average.
        n_parts = min(max(64 * device.sm_count // n_nodes, 8), -(-ws.codes.n_rows // 2048))
        for slots in range(0, n_candidates, ws.n_slots):
            n_slots = min(ws.n_slots, n_candidates - slots)
            for run in launch_slices(device, n_slots, n_rows * self.cell_steps):
                first, count = slots + run.start, run.stop - run.start
                grid = n_nodes, n_parts, -(-count // GROUP)
                self._launch(LARGE, "gather_candidates", grid, frontier, first, count)
                blocks = min(n_nodes * count, self.most_blocks)
                self._launch(LARGE, "search_candidates", blocks, frontier, first, count)
        self._launch(LARGE, "split_nodes", min(n_nodes, self.most_blocks), frontier, queues)

    def _launch(self, size: dict[str, int], name: str, grid: Extent, *args: object) -> None:
        file = "grow/large_nodes.cu" if size is LARGE else "grow/subtrees.cu"
        options = {"CATEGORIES": self.has_levels, "ALL_OPTIONS": self.all_options}
        kernel = self.device.kernel(file, name, **size, **options)
        shared = 4 * (MARGIN + BUCKETS) * self._n_shared_arrays(size is SMALL)
        kernel(grid, size["THREADS"], self._bound, *args, shared=shared)

    def _n_shared_arrays(self, small: bool) -> int:
        """How many of the arrays of histogram.cuh and categories.cuh are used."""
        ws = self.ws
        if self.has_levels and not ws.level_pitch:
            return LEVEL_ARRAYS
        if small:
            return 0
        if ws.parameters.min_samples_leaf > 1:
            return 5
        two_as_one = ws.parameters.criterion.two_class_formula != NO_FORMULA
        several_terms = ws.most_terms > 1 + two_as_one
        return 2 + several_terms * (1 + ws.incomplete)

    def _number(self, n_entries: int) -> tuple[Trees, Array, Array]:
        device, xp, ws = self.device, self.device.xp, self.ws
        n_trees, n_rows = self.bags.counts.shape
        leaves_through = xp.cumsum(ws.is_leaf, dtype=np.int32)
        node_start = xp.zeros(n_trees + 1, np.int64)
        node_start[1:] = 2 * leaves_through[n_rows - 1 :: n_rows].astype(np.int64)
        node_start -= xp.arange(n_trees + 1)
        n_nodes = int(node_start[-1].get())
        trees = Trees(
            node_start=node_start,
            entry_start=xp.zeros(n_trees + 1, np.int64),
            **{name: xp.empty(n_nodes, dtype) for name, dtype in NODE_FIELDS.items()},
            **{name: xp.empty(n_entries, dtype) for name, dtype in ENTRY_FIELDS.items()},
        )
        cuts, above = xp.empty(n_nodes, np.uint16), xp.empty(n_nodes, np.uint16)
        source = xp.empty(n_nodes, np.int64)
        arguments = ws, leaves_through, trees, cuts, above, source
        for_each(device, "grow/numbering.cu", "number_nodes", ws.n_positions, 8, *arguments)
        if n_entries:
            target = starts(trees.n_entries, xp)
            copying = n_entries / n_nodes, ws, trees, n_nodes, source, target
            for_each(device, "grow/numbering.cu", "copy_entries", n_nodes, *copying)
            trees = trees._replace(entry_start=target[node_start])
        return trees, cuts, above
