"""Joining batches of trees on the host. Each node is copied once, straight to its place."""

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.shelf import Shelf
from gpuforest_kernels.structures import ENTRY_FIELDS, NODE_FIELDS, Trees
from gpuforest_kernels.trees import starts


class Collector:
    """Takes `n_trees` trees, of the host or the backend, in order."""

    def __init__(self, backend: Backend, n_trees: int) -> None:
        self._backend, self._n_trees = backend, n_trees
        self._whole: Trees | None = None
        self._sizes: dict[str, list[np.ndarray]] = {"node_start": [], "entry_start": []}
        fields = NODE_FIELDS | ENTRY_FIELDS
        self._shelves = {name: Shelf(np, dtype, n_trees) for name, dtype in fields.items()}

    def add(self, batch: Trees) -> None:
        backend = self._backend
        if batch.n_trees == self._n_trees:
            self._whole = Trees(*map(backend.to_host, batch))
            return
        for name, sizes in self._sizes.items():
            sizes.append(np.diff(backend.to_host(getattr(batch, name))))

        def file(name: str) -> None:
            field = getattr(batch, name)
            backend.to_host(field, self._shelves[name].extend(len(field), batch.n_trees))

        backend.map(file, self._shelves)

    def finish(self) -> Trees:
        return self._whole or Trees(
            **{name: starts(np.concatenate(sizes)) for name, sizes in self._sizes.items()},
            **{name: shelf.items for name, shelf in self._shelves.items()},
        )
