"""Coordinates and clusters, from the leading eigenvectors of a symmetric proximity."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from gpuforest_kernels.trees import starts
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from gpuforest.analysis.proximity_matrix import Proximity
from gpuforest.data.capacity import require_memory
from gpuforest.data.device import to_host
from gpuforest.forest.tasks import Map

Product = Callable[[np.ndarray], np.ndarray]  #: A symmetric matrix, as its product with a matrix.

_FEW_ROWS = 300  # up to which a full decomposition is quicker than Lanczos
_DENSE_ROWS = 4000  # up to which OOB proximities are held whole
_MOST_BLOCKS = 16  # of groups, whose trees in common are counted for each pair of blocks
_PART_CELLS = 1 << 19  # of a sparse matrix, that one thread multiplies
_SMACOF_COPIES = 12  # of the dense matrix, that non-metric scaling holds at its peak


def classical_scaling(
    multiply: Product, n_rows: int, n_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' coordinates, and the eigenvalues of ½·J·P·J that they come from."""

    def centred(matrix: np.ndarray) -> np.ndarray:
        product = multiply(matrix - matrix.mean(axis=0))
        return (product - product.mean(axis=0)) / 2

    values, vectors = _leading(centred, n_rows, n_components)
    return vectors * np.sqrt(values), values


def nonmetric_scaling(
    proximity: Proximity, rows: np.ndarray, n_components: int
) -> tuple[np.ndarray, float]:
    """Coordinates whose distances follow the order of 1 − P, and Kruskal's stress."""
    from sklearn.manifold import smacof

    what = f"Non-metric scaling of {len(rows):,} rows"
    n_bytes = 8 * _SMACOF_COPIES * proximity.shape[0] ** 2
    require_memory(n_bytes, what, "Classical scaling needs no dense matrix.")
    dense = np.asarray(proximity)[np.ix_(rows, rows)]
    start = classical_scaling(dense.dot, len(rows), n_components)[0]
    if len(rows) < 3 or not start.any():
        return start, 0.0
    # scikit-learn takes a dissimilarity of exactly 0 as unknown.
    apart = np.maximum(1 - dense, 1e-12)
    np.fill_diagonal(apart, 0)
    coordinates, stress = smacof(
        apart, metric=False, init=start, n_init=1, eps=1e-6, normalized_stress=True
    )
    return coordinates - coordinates.mean(axis=0), float(stress)


def spectral_clusters(multiply: Product, n_rows: int, k: int, seed: int) -> np.ndarray:
    """k-means on the leading eigenvectors of the degree-normalised proximity.

    The mean degree is added to each, or a few isolated rows would claim a cluster of their own.
    Clusters are numbered in the order of their first rows.
    """
    from sklearn.cluster import KMeans

    degree = multiply(np.ones((n_rows, 1)))
    scale = 1 / np.sqrt(degree + max(degree.mean(), 1))
    values, vectors = _leading(lambda matrix: scale * multiply(scale * matrix), n_rows, k)
    vectors = vectors * (values > 0)
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    # Rounded, so that rows which the forest cannot tell apart are not parted by noise.
    labels = KMeans(k, n_init=10, random_state=seed % 2**32).fit_predict(directions.round(9))
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]


def product_among(
    proximity: Proximity, rows: np.ndarray, group: np.ndarray | None, map_: Map
) -> Product:
    """The proximities of `rows` to one another. `group` has their groups' numbers, if any."""
    is_oob = proximity.kind == "oob"
    if len(rows) <= (_DENSE_ROWS if is_oob else _FEW_ROWS):
        return to_host(proximity.submatrix(rows, rows)).dot
    n_rows = proximity.shape[0]
    of_all: Product = proximity._shared_leaves_product
    if is_oob:
        of_all = _sparse_shared_leaves(*proximity._members_of_nodes(), n_rows, map_)

    def shared_leaves(matrix: np.ndarray) -> np.ndarray:
        widened = np.zeros((n_rows, matrix.shape[1]))
        widened[rows] = matrix
        return of_all(widened)[rows]

    if is_oob:
        return _factored_oob(shared_leaves, proximity._trees_of_rows()[rows], group)
    return lambda matrix: shared_leaves(matrix) / proximity._forest.trees.n_trees


def _sparse_shared_leaves(
    start: np.ndarray, members: np.ndarray, n_rows: int, map_: Map
) -> Product:
    """Each pair's number of shared leaves, as Mᵀ·M, where M has a 1 for each leaf and member.

    Node i holds ``members[start[i]:start[i + 1]]``. Out of bag, few nodes hold two rows or more.
    M has only those, and the rest add to the diagonal.
    """
    step = max(_PART_CELLS, 16 * n_rows)  # so that the parts' products take little room
    edges = np.unique([*start.searchsorted(range(0, len(members), step)), len(start) - 1])
    ones = np.ones(np.diff(start[edges]).max(initial=0))
    diagonal, parts = np.zeros(n_rows), []
    for first, stop in pairwise(edges):
        sizes, own = np.diff(start[first : stop + 1]), members[start[first] : start[stop]]
        is_shared = (sizes > 1).repeat(sizes)
        diagonal += np.bincount(own[~is_shared], minlength=n_rows)
        shared, offsets = own[is_shared], starts(sizes[sizes > 1]).astype(np.int32)
        cells = ones[: len(shared)], shared, offsets
        parts.append(sparse.csr_array(cells, (len(offsets) - 1, n_rows)))

    def multiply(matrix: np.ndarray) -> np.ndarray:
        products = map_(lambda part: part.T @ (part @ matrix), parts)
        return sum(products, diagonal[:, None] * matrix)

    return multiply


def _factored_oob(
    shared_leaves: Product, out_of_bag: np.ndarray, group: np.ndarray | None
) -> Product:
    """OOB proximities, in a form whose product costs rows × trees and not rows².

    A pair's shared leaves are divided by the number of trees expected to leave both rows out:
    T·sᵢ·sⱼ, where s is a row's share of `out_of_bag`, which is bool[rows, trees].

    That assumes that rows are drawn independently, and those of a group are not. So the groups are
    dealt into a few blocks, and T is measured for each pair of blocks. Pairs within a block of
    several groups have no one divisor, and are left out.
    """
    n_rows, n_out = len(out_of_bag), out_of_bag.sum(axis=1)
    scale = np.divide(out_of_bag.shape[1], n_out, np.zeros(n_rows), where=n_out > 0)  # 1 / s
    block = np.zeros(n_rows, np.intp) if group is None else group % _MOST_BLOCKS
    rows, sizes = np.arange(n_rows), np.maximum(np.bincount(block, n_out > 0), 1)
    members = sparse.csr_array((scale / sizes[block], (block, rows)))
    presence = np.stack([members @ tree for tree in out_of_bag.T], axis=1)
    in_common = presence @ presence.T
    weight = np.divide(1, in_common, np.zeros_like(in_common), where=in_common > 0)
    if group is not None:
        n_groups = np.bincount(np.unique(group) % _MOST_BLOCKS)
        weight[np.diag_indices_from(weight)] *= n_groups == 1
    to_unit_diagonal = (n_out > 0) - n_out * scale**2 * weight[block, block]

    def multiply(matrix: np.ndarray) -> np.ndarray:
        by_block = np.zeros((n_rows, len(sizes), matrix.shape[1]))
        by_block[rows, block] = scale[:, None] * matrix
        sums = shared_leaves(by_block.reshape(n_rows, -1)).reshape(by_block.shape)
        product = scale[:, None] * np.einsum("ib,ibk->ik", weight[block], sums)
        return product + to_unit_diagonal[:, None] * matrix

    return multiply


def _leading(multiply: Product, size: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` largest eigenvalues, or 0 where they are not positive, and their vectors."""
    if size <= max(_FEW_ROWS, 4 * k):
        require_memory(40 * size**2, f"Finding {k:,} eigenvectors", "Ask for fewer.")
        values, vectors = linalg.eigh(multiply(np.eye(size)))
        values, vectors = values[-k:], vectors[:, -k:]
    else:
        # Shifted by 1, since Lanczos cannot start on a matrix of zeros.
        shifted = LinearOperator(
            (size, size), lambda vector: multiply(vector[:, None])[:, 0] + vector, dtype=float
        )
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(shifted, k, which="LA", v0=start, tol=1e-10)
        values = values - 1
    values, vectors = values[::-1], vectors[:, ::-1]
    signs = np.sign(vectors[np.abs(vectors).round(9).argmax(axis=0), np.arange(k)])
    return np.where(values > 1e-9 * max(values[0], 1), values, 0), vectors * signs
