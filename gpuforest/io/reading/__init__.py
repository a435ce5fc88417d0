"""Reads a data file, and perhaps a sample sheet, into a `Dataset` with a row per sample.

1. `formats` picks the module that parses the file into a `RawTable` of untyped cells.
   `tools` knows the tables of particular programs.
2. `samples` gives it a row per sample (`layout`) with an ID (`identifiers`), and joins it to the
   sample sheet where their IDs match (`joining`).
3. `roles` chooses the `feature_columns` and `covariates`, and types the `features` and the `target`
   or `survival`.
4. `safeguards` looks for `leaks` of the target, and for repeated `subjects`.
"""

from gpuforest.io.reading.dataset import Dataset
from gpuforest.io.reading.read import read_table
from gpuforest.io.reading.roles import DatasetReader

__all__ = ["Dataset", "DatasetReader", "read_table"]
