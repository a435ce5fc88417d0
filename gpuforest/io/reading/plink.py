"""PLINK's binary genotypes: a .bed file, with its variants in .bim and its samples in .fam.

A feature is the number of copies of one allele, and is named as in PLINK's .raw files: rs123_A.
Which allele comes first can differ from cohort to cohort, so the name has to say which is counted.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuforest.data.labelled import LazyMatrix
from gpuforest.io.reading.files import read_text, require_extra
from gpuforest.io.reading.names import repeated
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

_MAGIC = b"\x6c\x1b\x01"  # The last byte says that the file holds one variant after another.
_FAM_COLUMNS = "FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"
_UNKNOWN_ALLELES = "0", "."
_VARIANTS_CHECKED = 1000


@dataclass(frozen=True)
class _Genotypes:
    """Reads some samples at some variants. It holds no open file, so it can be pickled."""

    path: Path
    n_samples: int
    flipped: np.ndarray  # for each variant, whether to count the second allele

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        from bed_reader import open_bed

        with open_bed(self.path, self.n_samples, len(self.flipped), num_threads=1) as bed:
            counts = bed.read((rows, columns), dtype="float32")
        flipped = self.flipped[columns]
        counts[:, flipped] = 2 - counts[:, flipped]
        return counts


def read_bed(path: Path, options: Options) -> tuple[RawTable, RawTable]:
    """The genotypes, which stay in their file, and the .fam file as a sample sheet."""
    require_extra(path, "bed_reader", "plink")
    with path.open("rb") as file:
        if file.read(3) != _MAGIC:
            raise ValueError(
                f"{path.name} is not a PLINK .bed file of today's kind, or is compressed. "
                "`plink --make-bed` writes one."
            )
    fam = path.with_suffix(".fam")
    samples = dict(zip(_FAM_COLUMNS, _six_columns(fam, options), strict=True))
    names, flipped = _variants(_six_columns(path.with_suffix(".bim"), options), options)
    ids, id_name = samples["IID"], "IID"
    if repeated(ids):  # An IID need only be unique within its family.
        ids, id_name = list(map("{}_{}".format, samples["FID"], ids)), "FID_IID"
    if (size := path.stat().st_size) != (expected := len(_MAGIC) + len(names) * -(-len(ids) // 4)):
        raise ValueError(
            f"{path.name} has {size:,} bytes, but the {len(ids):,} samples of its .fam file and "
            f"the {len(names):,} variants of its .bim file take {expected:,}."
        )
    _check_padding(path, len(ids), len(names))
    read = _Genotypes(path.resolve(), len(ids), flipped)
    values = LazyMatrix(read, np.arange(len(ids)), np.arange(len(names)))
    known = {"id_name": id_name, "orientation": "samples-in-rows"}
    table = RawTable.from_matrix(path.name, values, ids, names, None, **known)
    parents = frozenset({"PAT", "MAT"})
    sheet = RawTable.from_columns(fam.name, samples.items(), options.missing, annotations=parents)
    if options.missing is None:
        _blank_unknown(sheet)
    return table, sheet


def _check_padding(path: Path, n_samples: int, n_variants: int) -> None:
    """A byte holds four samples, so a .fam file that has lost a line may still fit the size."""
    if n_samples % 4:
        stored = np.memmap(path, np.uint8, "r", len(_MAGIC)).reshape(n_variants, -1)
        if np.ptp(stored[:_VARIANTS_CHECKED, -1] >> 2 * (n_samples % 4)):
            raise ValueError(
                f"{path.name} has genotypes beyond the {n_samples:,} samples of its .fam file. "
                "If lines were deleted there, restore them, and use PLINK's --remove instead."
            )


def _six_columns(path: Path, options: Options) -> list[list[str]]:
    text = read_text(path, options)
    for number, line in enumerate(text.splitlines(), 1):
        if (width := len(line.split())) not in (0, 6):
            raise ValueError(f"{path.name}, line {number} has {width} fields, and PLINK writes 6.")
    if not (cells := text.split()):
        raise ValueError(f"{path.name} is empty.")
    return [cells[j::6] for j in range(6)]


def _variants(bim: list[list[str]], options: Options) -> tuple[list[str], np.ndarray]:
    """The features' names, and which of them count the second allele because a model does."""
    wanted = set(options.features or ())
    bare = wanted.union(options.ignore, options.keep)
    counted = {variant: allele for variant, _, allele in (name.rpartition("_") for name in wanted)}
    names, flipped = [], np.zeros(len(bim[0]), bool)
    for j, (chromosome, variant, _, position, first, second) in enumerate(zip(*bim, strict=True)):
        variant = f"{chromosome}:{position}" if variant == "." else variant
        if variant in counted and f"{variant}_{first}" not in wanted:
            if f"{variant}_{second}" in wanted:
                first, flipped[j] = second, True
            elif first in _UNKNOWN_ALLELES:  # No sample here has it, so it is the model's.
                first = counted[variant]
        names.append(variant if variant in bare else f"{variant}_{first}")
    return names, flipped


def _blank_unknown(sheet: RawTable) -> None:
    """A phenotype of 0 is missing beside PLINK's 1 and 2, but is a value of a quantity."""
    sex, phenotype = (sheet.rows + offset for offset in sheet.columns[-2:])
    values = sheet.cells.numbers[phenotype]
    is_status = (np.isin(values, (-9, 0, 1, 2)) | np.isnan(values)).all()
    sheet.cells.blank(phenotype[np.isin(values, (-9, 0) if is_status else (-9,))])
    sheet.cells.blank(sex[~np.isin(sheet.cells.numbers[sex], (1, 2))])
