"""Coordinates and clusters, from the leading eigenvectors of a symmetric proximity."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from gpuforest.analysis.proximity_matrix import Proximity
from gpuforest.capacity import available_bytes, require_memory
from gpuforest.inputs.device import to_host

Product = Callable[[np.ndarray], np.ndarray]  #: A symmetric matrix, as its product with a matrix.

_FEW_ROWS = 300  # up to which a full decomposition is quicker than Lanczos
_DENSE_ROWS = 4000  # up to which OOB proximities are held with their zeros
_SMACOF_COPIES = 12  # of the dense matrix, that non-metric scaling holds at its peak


def classical_scaling(
    proximity: Proximity, rows: np.ndarray, n_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates of `rows`, and the eigenvalues of ½·J·P·J that they come from."""
    multiply = _among(proximity, rows)

    def centred(matrix: np.ndarray) -> np.ndarray:
        product = multiply(matrix - matrix.mean(axis=0))
        return (product - product.mean(axis=0)) / 2

    values, vectors = _leading(centred, len(rows), n_components)
    return vectors * np.sqrt(values), values


def nonmetric_scaling(
    proximity: Proximity, rows: np.ndarray, n_components: int
) -> tuple[np.ndarray, float]:
    """Coordinates whose distances follow the order of 1 − P, and Kruskal's stress."""
    from sklearn.manifold import smacof

    what = f"Non-metric scaling of {len(rows):,} rows"
    n_bytes = 8 * _SMACOF_COPIES * proximity.shape[0] ** 2
    require_memory(n_bytes, what, "Classical scaling needs no dense matrix.")
    start = classical_scaling(proximity, rows, n_components)[0]
    if len(rows) < 3 or not start.any():
        return start, 0.0
    # scikit-learn takes a dissimilarity of exactly 0 as unknown.
    apart = np.maximum(1 - np.asarray(proximity)[np.ix_(rows, rows)], 1e-12)
    np.fill_diagonal(apart, 0)
    coordinates, stress = smacof(
        apart, metric=False, init=start, n_init=1, eps=1e-6, normalized_stress=True
    )
    return coordinates - coordinates.mean(axis=0), float(stress)


def spectral_clusters(proximity: Proximity, rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """k-means on the leading eigenvectors of the degree-normalised proximity.

    The mean degree is added to each, or a few isolated rows would claim a cluster of their own.
    Clusters are numbered in the order of their first rows.
    """
    from sklearn.cluster import KMeans

    multiply = _among(proximity, rows)
    degree = multiply(np.ones((len(rows), 1)))
    scale = 1 / np.sqrt(degree + max(degree.mean(), 1))
    values, vectors = _leading(lambda matrix: scale * multiply(scale * matrix), len(rows), k)
    vectors = vectors * (values > 0)
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    # Rounded, so that rows which the forest cannot tell apart are not parted by noise.
    labels = KMeans(k, n_init=10, random_state=seed % 2**32).fit_predict(directions.round(9))
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]


def _among(proximity: Proximity, rows: np.ndarray) -> Product:
    """The proximities of `rows` to one another."""
    n_rows, held = proximity.shape[0], None
    # OOB proximities have no factors to multiply by, so they are kept between products if they fit.
    if proximity.kind == "oob" and n_rows <= _DENSE_ROWS:
        held = np.asarray(proximity)
    elif proximity.kind == "oob":
        held = proximity._to_sparse(available_bytes() / 4)
    whole = proximity if held is None else held

    def multiply(matrix: np.ndarray) -> np.ndarray:
        widened = np.zeros((n_rows, matrix.shape[1]))
        widened[rows] = matrix
        return to_host(whole @ widened)[rows]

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
