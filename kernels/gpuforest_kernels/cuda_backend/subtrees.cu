// A warp takes a small or a middling node, as SMALL says, and splits it and its descendants for as
// long as they are of the stage's size. Each warp keeps to one stretch of scratch, `most_rows`
// long, which therefore stays in the cache.
#include "grower.cuh"

// The smaller child is taken first, so this holds the descendants of a node of 2⁷ times their size.
constexpr int STACK = 8;
// That a multiprocessor can hold.
constexpr int MOST_BLOCKS = __CUDA_ARCH__ % 100 == 0 && __CUDA_ARCH__ <= 1000 ? 32
                            : __CUDA_ARCH__ >= 890                            ? 24
                                                                              : 16;

extern "C" __global__ void __launch_bounds__(THREADS,
                                             RESIDENT < MOST_BLOCKS ? RESIDENT : MOST_BLOCKS)
    grow_subtrees(const __grid_constant__ Workspace ws, const __grid_constant__ Queues queues,
                  const Node* nodes, i64 count, i64 most_rows) {
    __shared__ Node stack[STACK];
    for (;;) {
        int index = team::sum(team::rank() ? 0 : int(atomicAdd(queues.taken(), 1ULL)));
        if (index >= count) return;
        if (team::rank() == 0) stack[0] = nodes[index];
        team::sync();
        if (SMALL)
            team::each(0, stack[0].size, [&](int row) {
                Rows{ws, stack[0]}.draw(row) = ws.draw(stack[0], stack[0].depth, row);
            });
        for (int height = 1; height;) {
            team::sync();
            Rows rows = {ws, stack[--height], int(blockIdx.x * most_rows)};
            Range range = target_range(rows);
            Children children = try_split(rows, queues, prepare(rows, range), {-1}, 0);
            if (!children.exist) make_leaf(rows, queues, range);
            team::sync();
            if (!children.exist) continue;
            // Lane 0 files the larger child, and lane 1 the smaller.
            bool left_is_larger = children.n_left > rows.node.size - children.n_left;
            Node child = children.of(rows.node, team::rank() ? left_is_larger : !left_is_larger);
            bool stays = team::rank() < 2 && (SMALL || child.size > queues.most_lesser);
            team::sync();
            if (stays) stack[height + team::rank()] = child;
            else if (!SMALL && team::rank() < 2) queues.add(child);
            height += __popc(__ballot_sync(ALL_LANES, stays));
        }
    }
}
