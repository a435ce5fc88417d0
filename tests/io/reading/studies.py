"""Whole studies, with their sheets, as each format and each tool lays them out."""

import io
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.io.reading import examples

RNG = np.random.default_rng(0)
IDS = [f"lib{letter}" for letter in "ABCDEFGHIJKL"]
X = pd.DataFrame(RNG.permutation(60).reshape(12, 5) + 3, IDS, ["TP53", "MYC", "KIT", "ALB", "FOS"])
SHEET = pd.DataFrame(
    {
        "status": list("uvvuvuuvuvvu"),
        "patient": [f"P{i // 2}" for i in range(12)],
        "age": RNG.integers(30, 80, 12),
        "months": RNG.uniform(1, 90, 12).round(1),
        "died": RNG.permutation(["1:DECEASED", "0:LIVING"] * 6),
    },
    pd.Index(IDS, name="sample"),
)
SURVIVAL = {"target": None, "time": "months", "event": "died"}


class Study(NamedTuple):
    files: dict  # The first is the data. Any called sheet.* is the sample sheet.
    options: dict


def study(files, **options):
    files = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    return Study(files, {"target": "status", **options})


def tsv(frame, corner, above="", sep="\t"):
    return above + frame.to_csv(sep=sep, index_label=corner, lineterminator="\n")


def genes(corner, above="", prefix="", below=(), **annotations):
    """A row per gene, with the `annotations` before the samples and the rows `below` after."""
    table = X.T.add_prefix(prefix).reindex([*X.columns, *below], fill_value=9)
    return tsv(pd.DataFrame(annotations, table.index).join(table), corner, above)


def with_sheet(name, content, sheet=None, **options):
    return study({name: content, "sheet.txt": sheet or tsv(SHEET, "sample", sep=",")}, **options)


def plink_raw():
    own = {"IID": IDS, "PAT": 0, "MAT": 0, "SEX": [1, 2] * 6, "PHENOTYPE": [1, 2, 2] * 4}
    return tsv(pd.DataFrame(own, IDS).join(X % 3).set_axis(SHEET["patient"]), "FID", sep=" ")


def bed():
    pytest.importorskip("bed_reader")
    codes = np.choose(X.T.to_numpy() % 3, [3, 2, 0]).reshape(-1, 4)
    fam = (f"{name} {name} 0 0 {1 + i % 2} {1 + (i % 3 > 0)}\n" for i, name in enumerate(IDS))
    files = {
        "g.bed": b"\x6c\x1b\x01" + bytes((codes @ [1, 4, 16, 64]).tolist()),
        "g.bim": "".join(f"1\trs{j}\t0\t{10 * j}\tA\tG\n" for j in range(5)),
        "g.fam": "".join(fam),
    }
    return study(files, target="PHENOTYPE", covariates="SEX")


def ten_x():
    cells = [f"{j + 1} {i + 1} {value}\n" for (i, j), value in np.ndenumerate(X) if value % 3]
    header = f"%%MatrixMarket matrix coordinate integer general\n%\n5 12 {len(cells)}\n"
    files = {
        "matrix.mtx": header + "".join(cells),
        "barcodes.tsv": "\n".join(IDS) + "\n",
        "features.tsv": "".join(f"E{gene}\t{gene}\tGene Expression\n" for gene in X),
        "sheet.txt": tsv(SHEET, "barcode"),
    }
    return study(files, covariates="age")


def parquet(index):
    frame = X.join(SHEET).astype({"status": "category", "MYC": "float32"}).assign(flag=X.KIT > 30)
    stored = frame.assign(tags=[[1]] * 12).set_axis(index).to_parquet()
    return study({"x.parquet": stored}, ignore=["tags", "patient"])


def workbook_parts():
    """A workbook is a zip archive, whose checksums would hide damage from the XML parser."""
    rows = [["sample", *X, "status"], *X.join(SHEET["status"]).reset_index().to_numpy().tolist()]
    with zipfile.ZipFile(io.BytesIO(examples.workbook(data=rows))) as book:
        return {name: book.read(name) for name in book.namelist() if "theme" not in name}


def h5ad(version):
    """With a sparse X, and in the present version a layer, `raw` and each kind of column."""
    h5py, matrix = pytest.importorskip("h5py"), sparse.csr_array(np.float32(X))
    parts = {part: getattr(matrix, part) for part in ("data", "indices", "indptr")}
    codes = np.int8(SHEET["status"] == "v")
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.update({f"X/{part}": values for part, values in parts.items()})
        if version == "0.6":
            file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=X.shape)
            file["obs"] = np.rec.fromarrays([np.array(IDS, "S"), codes], names="index,status")
            file["var"] = np.rec.fromarrays([np.array(X.columns, "S")], names="index")
            file["uns/status_categories"] = [b"u", b"v"]
            file.flush()
            return buffer.getvalue()
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": X.shape})
        file.update({"obs/i": IDS, "var/i": list(X), "var/symbol": list("abcde")})
        file["var"].attrs.update({"_index": "i", "column-order": ["symbol"]})
        file["obs"].attrs.update({"_index": "i", "column-order": ["status"]})
        if version == "0.7":
            file.update({"obs/status": codes, "obs/__categories/status": ["u", "v"]})
            file["obs/status"].attrs["categories"] = file["obs/__categories/status"].ref
            file.flush()
            return buffer.getvalue()
        file.update({"obs/status/codes": codes, "obs/status/categories": ["u", "v"]})
        file.update({"obs/age/values": SHEET["age"], "obs/age/mask": codes > 0})
        file.update({"obs/months": SHEET["months"], "layers/counts": X, "raw/X": X})
        file["raw/var"] = file["var"]
        file["obs/status"].attrs["encoding-type"] = "categorical"
        file["obs/age"].attrs["encoding-type"] = "nullable-integer"
        file["obs"].attrs["column-order"] = ["status", "age", "months"]
    return buffer.getvalue()


COUNTS = genes("gene")
CLINICAL = "#Sample\tStatus\n#STRING\tSTRING\n#1\t1\n" + tsv(SHEET, "SAMPLE_ID")
QIIME = tsv(SHEET, "sample-id").replace("\n", "\n#q2:types" + "\tcategorical" * 5 + "\n", 1)
ILLUMINA = tsv(SHEET, "Sample_ID", "[Header]\nRunName,a\n\n[Data]\n", ",") + "[Cloud_Data]\nq,r\n"
POSITIONS = {"Chr": "chr1", "Start": 5, "End": 90, "Strand": "+", "Length": 86}
MOTHUR = pd.DataFrame({"Group": IDS, "numOtus": 5}, IDS).join(X).set_axis([0.03] * 12)
PHENOTYPES = SHEET.reset_index(names="IID").set_axis(range(12))

#: Text, in which a line holds one sample or one feature.
TEXT = {
    "survival": lambda: study(
        {"x.csv": tsv(X.join(SHEET), "sample", sep=",")}, **SURVIVAL, group="patient"
    ),
    "subjects": lambda: study({"x.csv": tsv(X.join(SHEET), "", sep=";").replace(".", ",")}),
    "covariates": lambda: with_sheet("x.tsv", COUNTS, covariates=["age", "died"], batch="patient"),
    "PLINK": lambda: study({"x.raw": plink_raw()}, target="PHENOTYPE", group="FID"),
    "PLINK phenotypes": lambda: with_sheet("x.raw", plink_raw(), tsv(PHENOTYPES, "#FID", sep=" ")),
    "mothur": lambda: with_sheet("x.shared", tsv(MOTHUR, "label")),
    "MetaPhlAn": lambda: with_sheet("x.txt", genes("clade_name", "#mpa_v30\n", NCBI_tax_id="2|9")),
    "MetaPhlAn 2": lambda: with_sheet(
        "x.txt", genes("ID").replace("\n", "\n#SampleID" + "\tMetaphlan2_Analysis" * 12 + "\n", 1)
    ),
    "QIIME 2": lambda: with_sheet("x.tsv", genes("#OTU ID", "# From biom\n", taxonomy="k"), QIIME),
    "MaxQuant": lambda: with_sheet(
        "x.txt", genes("Protein IDs", prefix="LFQ intensity ", Score=2.5, Reverse=[*[""] * 4, "+"])
    ),
    "cBioPortal": lambda: with_sheet(
        "x.txt", genes("Hugo_Symbol", Entrez_Gene_Id=range(5)), CLINICAL, **SURVIVAL
    ),
    "featureCounts": lambda: with_sheet("x.txt", genes("Geneid", "# Program\n", **POSITIONS)),
    "HTSeq": lambda: with_sheet(
        "x.txt", genes("", below=["__no_feature", "__alignment_not_unique"]), ILLUMINA
    ),
    "CLS": lambda: study(
        {
            "x.gct": genes("Name", "#1.2\n5\t12\n", Description="na"),
            "sheet.cls": "12 2 1\n# u v\n" + " ".join(SHEET["status"]),
        }
    ),
    "10x": ten_x,
    "bed": bed,
}
BINARY = {
    "xls": lambda: study({"x.xls": examples.FILES["rows.xls"]()}),
    "Parquet": lambda: parquet(pd.RangeIndex(101, 113)),
    "Parquet, two levels": lambda: parquet(pd.MultiIndex.from_product([list("abcd"), [1, 2, 3]])),
}
