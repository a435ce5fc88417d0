"""A forest for each gene, whose importances are the weights of the edges into that gene."""

import hashlib
import json
import os
from collections.abc import Generator
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from gpuforest_kernels.protocol import Backend

from gpuforest.data import learn_table
from gpuforest.data.capacity import require_memory
from gpuforest.forest.backends.recovery import with_fallback
from gpuforest.forest.checks import FLAG, NONE, check, count, draw_seed, kind
from gpuforest.forest.encoded_data import check_rows
from gpuforest.forest.executor import Executor
from gpuforest.forest.many_targets import Advance, ManyForests, TargetBlock
from gpuforest.forest.parameters import Parameters
from gpuforest.network.checkpoint import Checkpoint
from gpuforest.network.edges import PEAK_EDGE_BYTES, StrongestEdges
from gpuforest.network.genes import Genes

_BLOCK_SECONDS = 1.5  # of growing, between two saves to a checkpoint
#: Some targets, and their importances as [targets, regulators].
Results = Generator[tuple[np.ndarray, np.ndarray], None, None]


def infer_network(
    X: Any,
    regulators: Any = None,
    targets: Any = None,
    n_estimators: int = 1000,
    max_edges: int | None = None,
    *,
    extra_trees: bool = False,
    max_features: str | int | float | None = "sqrt",
    min_samples_leaf: int | float = 1,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
    backend: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Rank which regulators drive which genes, by the method of GENIE3.

    For each target gene, a forest predicts its expression from that of the regulators. The more the
    forest relies on a regulator, the stronger is the edge from that regulator to the gene.

    Parameters
    ----------
    X : frame, array, sparse matrix, LabelledMatrix or AnnData
        A row for each sample or cell, and a column for each gene. A sparse matrix stays sparse.
    regulators, targets : names or positions, optional
        The genes that may regulate, such as transcription factors, and those that may be regulated.
        By default each is every column of numbers. Names that X lacks are left out, with a warning.
    n_estimators : int
        The number of trees for each target.
    max_edges : int, optional
        Keep only this many of the strongest edges, which also limits the memory that is needed.
    extra_trees : bool
        Grow extremely randomised trees: each candidate gets one random threshold, and each tree
        gets every row.
    max_features, min_samples_leaf
        As in `RandomForestClassifier`.
    checkpoint : path, optional
        A file in which finished targets are saved. If the run is stopped, the same call goes on
        from there. Delete the file yourself afterwards.
    client : dask.distributed.Client, optional
        Share the targets among this cluster's workers.
    backend, n_jobs, random_state, verbose
        As in `RandomForestClassifier`.

    Returns
    -------
    DataFrame
        A row for each edge, strongest first, with the columns `TF` (the regulator), `target` and
        `importance`. The importance is the regulator's share of the forest's decrease in the
        target's variance, and edges of 0 are left out. The table's `attrs` list the
        `constant_genes`, `absent_regulators` and `absent_targets`.
    """
    check("n_estimators", n_estimators, count(1))
    check("max_edges", max_edges, count(1), NONE)
    check("extra_trees", extra_trees, FLAG)
    check("checkpoint", checkpoint, kind("a path", str, os.PathLike), NONE)
    check("random_state", random_state)
    check("verbose", verbose)
    settings = {
        "criterion": "squared_error",
        "n_estimators": int(n_estimators),
        "max_features": max_features,
        "min_samples_leaf": min_samples_leaf,
        "bootstrap": not extra_trees,
        "random_cuts": bool(extra_trees),
    }
    parameters, executor = Parameters.of(settings), _executor(backend, n_jobs, verbose, client)
    table = learn_table(X)
    check_rows(table.n_rows)
    genes, edges = Genes.of(table, regulators, targets), StrongestEdges(max_edges)
    _check_room(genes, parameters.n_estimators, max_edges)

    seed, is_done = draw_seed(random_state), np.zeros(table.n_features, bool)
    saved = None
    if checkpoint is not None:
        saved = Checkpoint(checkpoint, _digest(genes, settings, max_edges))
        earlier = saved.saved_seed(seed if isinstance(random_state, Integral) else None)
        seed = seed if earlier is None else earlier
        for done, found in saved.blocks():
            edges.add(found[~is_done[found["target"]]])  # two runs may have saved one target
            is_done[done] = True

    if len(to_do := genes.targets[~is_done[genes.targets]]):
        features = table.select(genes.regulators)
        forests = ManyForests.of(executor, features, parameters.seeded(seed), len(to_do))
        with executor.progress("Inferring", len(to_do) * parameters.n_estimators) as bar:
            if client is None:
                results = _here(forests, genes, to_do, bar.update)
            else:
                results = _on_cluster(forests, genes, to_do, bar.update, client, backend)
            with closing(results):
                for done, importances in results:
                    edges.add(found := edges.contenders(genes.regulators, done, importances))
                    if saved:
                        saved.save(seed, done, found)
    network = edges.table(table.schema.labels)
    network.attrs = dict(genes.left_out)
    return network


def _executor(backend: str, n_jobs: int | None, verbose: int, client: Any) -> Executor:
    if client is None:
        return Executor(backend, n_jobs, verbose)
    from gpuforest.distributed.connection import usable  # which needs Dask
    from gpuforest.distributed.fitting import ClusterExecutor

    return ClusterExecutor(backend, n_jobs, verbose, client=usable(client))


def _check_room(genes: Genes, n_trees: int, max_edges: int | None) -> None:
    """Refuse now, and not after hours, a network that cannot be held."""
    n_edges = len(genes.targets) * min(len(genes.regulators), n_trees * genes.table.n_rows)
    n_edges = min(n_edges, max_edges or n_edges)
    what, advice = f"A network of {n_edges:,} edges", "Set max_edges, or list fewer regulators."
    require_memory(n_edges * PEAK_EDGE_BYTES, what, advice)


def _digest(genes: Genes, settings: dict[str, Any], max_edges: int | None) -> str:
    table, chosen = genes.table, [genes.regulators.tolist(), genes.targets.tolist()]
    facts = [table.fingerprint(), table.schema.labels, chosen, settings, max_edges]
    return hashlib.sha256(json.dumps(facts, default=np.generic.item).encode()).hexdigest()


def _here(forests: ManyForests, genes: Genes, targets: np.ndarray, advance: Advance) -> Results:
    def importances(block: TargetBlock) -> np.ndarray:
        def on(backend: Backend) -> np.ndarray:
            nonlocal forests
            forests = forests.on(backend)  # once a CPU has taken over, it keeps the job
            return forests.importances(block, advance)

        return with_fallback(forests.job.backend, on)

    size = forests.block_size(_BLOCK_SECONDS * forests.job.backend.speed)
    return ((block.ids, importances(block)) for block in genes.blocks(targets, size))


def _on_cluster(
    forests: ManyForests,
    genes: Genes,
    targets: np.ndarray,
    advance: Advance,
    client: Any,
    backend: str,
) -> Results:
    from gpuforest.distributed.many_targets import share_importances  # which needs Dask

    blocks = partial(genes.blocks, targets)
    for done, importances in share_importances(client, forests, backend, blocks, len(targets)):
        advance(len(done) * forests.parameters.n_estimators)
        yield done, importances
