"""Choosing the parser for a file, by its extension or its first line."""

from pathlib import Path

from gpuforest.io.reading import gct, geo
from gpuforest.io.reading.cell_ranger import read_cell_ranger
from gpuforest.io.reading.delimited import read_delimited
from gpuforest.io.reading.excel import read_excel
from gpuforest.io.reading.files import TextFile, extension
from gpuforest.io.reading.h5ad import read_h5ad
from gpuforest.io.reading.names import AbsentNameError
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.parquet import read_parquet
from gpuforest.io.reading.plink import read_bed
from gpuforest.io.reading.raw_table import RawTable

_UNREAD = (".ods", ".tar", ".rds", ".rdata", ".gctx", ".h5", ".cls", ".bim", ".fam", ".pgen")


def load(path: Path, options: Options) -> tuple[RawTable, RawTable | None]:
    """The table, and the sample annotations that some formats store with it.

    A table that comes with `ids` already has a row per sample.
    """
    kind = extension(path)
    if kind in _UNREAD:
        raise ValueError(
            f"{path.name}: a {kind} file cannot be read as a table. Use CSV, TSV, Excel, Parquet, "
            "GCT, a GEO series matrix, h5ad, a 10x folder or PLINK's .bed."
        )
    if options.is_sheet and (kind in (".mtx", ".h5ad", ".bed", ".gct") or path.is_dir()):
        raise ValueError(f"{path.name} is not a sample sheet. Give a matrix as the data.")
    if kind == ".mtx" or path.is_dir():
        return read_cell_ranger(path, options), None
    if kind == ".h5ad":
        return read_h5ad(path, options)
    if options.layer is not None and not options.is_sheet:
        raise AbsentNameError(f"{path.name} has no layers: only h5ad files and 10x matrices do.")
    if kind == ".bed":
        return read_bed(path, options)
    if kind in (".parquet", ".pq"):
        return read_parquet(path, options), None
    if kind in (".xlsx", ".xlsm", ".xls") and (table := read_excel(path, options)) is not None:
        return table, None
    file = TextFile(path, options)
    if kind == ".gct" or gct.VERSION.match(file.start):
        return gct.read_gct(file, options)
    if geo.FIRST_LINE.match(file.start):
        return geo.read_geo(file, options)
    return read_delimited(file, options), None


def find_cls_file(path: Path) -> Path | None:
    """The CLS file that shares a GCT file's name."""
    if extension(path) != ".gct":
        return None
    stem = path.name[: path.name.lower().rindex(".gct")]
    candidates = (path.with_name(stem + ending) for ending in (".cls", ".CLS"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)
