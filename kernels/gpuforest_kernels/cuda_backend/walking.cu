// Finding leaves. CELL is the type of the matrix: u16 for codes, float or double for values.
#include "walking.cuh"

extern "C" __global__ void pack(Packed packed, i64 n_nodes, const u16* cuts) {
    i64 node = thread_number();
    if (node >= n_nodes) return;
    const Trees& trees = packed.trees;
    packed.nodes[node] = {cuts ? double(cuts[node]) : trees.value[node], trees.feature[node],
                          u32(trees.left[node]) / 2 << 2 | trees.flags[node]};
}

// A block takes 32 rows through `span` trees, a warp to a tree, whose top it reads together. If
// `pitch` is not 0, the rows are first copied to shared memory, so many cells apart.
extern "C" __global__ void find_leaves(Packed packed, i64 first_tree, i64 n_trees, i64 span,
                                       Matrix<const CELL> matrix, i64 pitch, const int* counts,
                                       int* leaves) {
    extern __shared__ __align__(8) CELL tile[];
    u32 n_tiles = u32((matrix.n_rows + 31) / 32), lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    i64 top = i64(blockIdx.x % n_tiles) * 32, row = top + lane, first = blockIdx.x / n_tiles * span;
    if (pitch) {
        u32 width = u32(matrix.n_columns), height = u32(min(32LL, matrix.n_rows - top));
        bool by_rows = matrix.column_step == 1;
        for (u32 cell = threadIdx.x; cell < width * height; cell += blockDim.x) {
            u32 down = by_rows ? cell / width : cell % height;
            u32 across = by_rows ? cell % width : cell / height;
            tile[down * u32(pitch) + across] = matrix.at(top + down, across);
        }
        __syncthreads();
    }
    if (row >= matrix.n_rows) return;
    for (i64 tree = first + warp; tree < min(first + span, n_trees); tree += blockDim.x / 32) {
        i64 pair = tree * matrix.n_rows + row, root = packed.trees.node_start[first_tree + tree];
        const CELL* staged = tile + lane * u32(pitch);
        if (counts && counts[pair]) leaves[pair] = -1;
        else if (pitch)
            leaves[pair] = walk(packed, root, 0, [&](int feature) { return staged[feature]; });
        else
            leaves[pair] =
                walk(packed, root, 0, [&](int feature) { return matrix.at(row, feature); });
    }
}
