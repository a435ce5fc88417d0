"""Covariates: columns of the sample sheet, or of the data, that become the last features."""

from dataclasses import replace

from gpuforest.io.reading.names import pair
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.samples import Samples


def split_covariates(loaded: Samples, options: Options) -> tuple[RawTable, list[RawTable]]:
    """The data without the covariates, and each covariate as a table of one column."""
    table, covariates = loaded.table, {}
    if options.features is not None:
        return table, _of_model(loaded, options.features)
    for name in options.covariates:
        column = loaded.locate("covariate", name)
        if all(sheet.find(name) is None for sheet in loaded.sheets):
            table = table.without([table.find(name)])
        elif column.name in table.names:
            raise ValueError(
                f"The covariate {column.name!r} of {column.table.source} has the name of a "
                f"feature of {table.source}. Rename one of them."
            )
        covariates[column.name] = column.table
    return table, list(covariates.values())


def _of_model(loaded: Samples, features: tuple[str, ...]) -> list[RawTable]:
    """A model's feature was a covariate if a sheet has it, and the data do not."""
    in_data = set(loaded.table.names if loaded.sheets else features)
    if not (absent := [name for name in features if name not in in_data]):
        return []
    # A sheet's "age" comes before a gene that is spelt "AGE".
    in_sheets = {name for sheet in loaded.sheets for name in sheet.names}
    respelt = pair(absent, list(in_data.difference(features)))
    absent = [name for i, name in enumerate(absent) if name in in_sheets or i not in respelt]
    found = {}
    for sheet in reversed(loaded.sheets):
        for i, k in pair(absent, sheet.names).items():
            found[i] = replace(sheet.select([k]), names=[absent[i]])
    return [found[i] for i in sorted(found)]
