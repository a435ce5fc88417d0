"""AnnData files: a matrix, named by the indexes of `obs` and `var`, with `obs` as the sample sheet.

The HDF5 library can crash or loop on a damaged file, so it runs in a process of its own.
"""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from gpuforest.io.reading import h5ad_worker
from gpuforest.io.reading.files import parsing, require_extra
from gpuforest.io.reading.matrices import matrix_table
from gpuforest.io.reading.names import listing, not_found
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.symbols import SYMBOL_COLUMN

# The worker's time limit, which is far more than an undamaged file needs.
_START_SECONDS = 30
_BYTES_PER_SECOND = 1e6
_BYTES_PER_INDEX, _BYTES_PER_LABEL = 4, 32


class _Worker(NamedTuple):
    """The other end of `h5ad_worker`. Raises EOFError if that stops early."""

    process: Any

    def message(self) -> Any:
        if not (line := self.process.stdout.readline()).endswith(b"\n"):
            raise EOFError
        return json.loads(line)

    def array(self, most: int) -> np.ndarray:
        dtype, size = self.message()
        if size > most:
            raise ValueError("an array does not fit the shape of the matrix.")
        array = np.empty(size, dtype)
        if self.process.stdout.readinto(array.view(np.uint8)) < array.nbytes:
            raise EOFError
        return array


def read_h5ad(path: Path, options: Options) -> tuple[RawTable, RawTable | None]:
    require_extra(path, "h5py", "h5ad")
    layer = options.layer or "X"
    with _started(path, layer) as worker:
        if layer in (layers := worker.message()):
            with parsing(path, "h5ad", passing=EOFError):
                table, sheet = _receive(path, worker, options)
    if layer not in layers:
        raise not_found("layer", layer, layers, path.name)
    if others := [name for name in layers if name != layer]:
        table = table.with_notes(f"The matrix is {layer!r}. Other layers: {listing(others)}.")
    return table, sheet


def _receive(path: Path, worker: _Worker, options: Options) -> tuple[RawTable, RawTable | None]:
    form, n_samples, n_features, n_stored, itemsize, fields = worker.message()
    per_cell = (
        (4 if itemsize == 4 else 8) if form == "dense" else max(itemsize, 4) + _BYTES_PER_INDEX
    )
    n_labels = n_samples * (1 + len(fields)) + n_features
    options.limit.check(path, n_stored * per_cell + n_labels * _BYTES_PER_LABEL)
    worker.process.stdin.close()

    ids, names, symbols = worker.message(), worker.message(), worker.message()
    columns, categories = {}, set()
    for name in fields:
        kind, columns[name] = worker.message()
        if kind == "numbers":
            columns[name] = worker.array(n_samples)
        elif kind == "categories":
            levels = pa.array(["", *columns[name]], pa.large_string())
            columns[name] = levels.take(np.maximum(worker.array(n_samples) + 1, 0))
            categories.add(name)
    values: Any = worker.array(n_stored)
    if form == "dense":
        values = values.reshape(n_samples, n_features)
    else:
        parts = values, worker.array(n_stored), worker.array(max(n_samples, n_features) + 1)
        build = {"csr": sparse.csr_array, "csc": sparse.csc_array}[form]
        values = build(parts, shape=(n_samples, n_features))
        values.check_format(full_check=True)  # SciPy's loops trust the indices.
    known: dict[str, Any] = {"id_name": "", "orientation": "samples-in-rows"}
    table = matrix_table(path.name, values, ids, names, symbols, options, **known)
    known = {"categories": frozenset(categories), "na": "text", "stores_numbers": True}
    sheet = RawTable.from_columns(path.name, columns.items(), options.missing, **known)
    return table, sheet if columns else None


@contextmanager
def _started(path: Path, layer: str) -> Iterator[_Worker]:
    seconds = _START_SECONDS + path.stat().st_size / _BYTES_PER_SECOND
    # -P keeps this folder's modules from shadowing others of the same name.
    command = [sys.executable, "-P", h5ad_worker.__file__, str(path), SYMBOL_COLUMN.pattern, layer]
    pipe, late = subprocess.PIPE, threading.Event()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors) as process,
    ):

        def stop() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(seconds, stop)
        timer.start()
        try:
            yield _Worker(process)
        except EOFError as error:
            status = process.wait()
            errors.seek(0)
            messages = errors.read().decode(errors="replace").splitlines()
            reason = messages[-1] if status == 1 and messages else "HDF5 stopped on it."
            if late.is_set():
                reason = f"HDF5 had not finished after {seconds:.0f} s."
            raise ValueError(f"{path.name} is not a readable h5ad file: {reason}") from error
        finally:
            timer.cancel()
            process.kill()
