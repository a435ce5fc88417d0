"""The tables that particular tools write. To read another tool's, add a row to `TOOLS`."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuforest.io.reading.cells import matches
from gpuforest.io.reading.options import Orientation
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.rows import RaggedRows

_PROBE_ROWS, _PROBE_CELLS = 200, 8
_NOTHING = "(?!)"
_ROWS: Orientation = "samples-in-rows"
_COLUMNS: Orientation = "samples-in-columns"


class Tool(NamedTuple):
    """How a tool lays out its table. Columns and cells are given as regular expressions."""

    name: str
    header: str  # the start of the header, with a tab after each cell
    orientation: Orientation
    above: str = ""  # the start of the row above the header
    below: str = ""  # and of the row below it
    last: str = ""  # and of the last row
    has: str = ""  # the start of the name of some column
    end: str = _NOTHING  # the first cell of a row that follows the table
    id_column: str | None = None
    other_ids: str = _NOTHING  # columns that mark related samples
    annotations: str = _NOTHING  # columns that are neither features nor samples
    missing: tuple[str, tuple[Any, ...]] = _NOTHING, ()  # columns, and texts or numbers for none
    skipped_rows: tuple[str, str] = _NOTHING, ""  # columns, and the cell that marks such a row
    refusal: str = ""  # why the table cannot be read


def _maxquant(quantity: str) -> Tool:
    return Tool(
        "MaxQuant",
        "Protein IDs\t",
        _COLUMNS,
        has=f"{quantity} ",
        annotations=f"(?!{quantity} ).*",
        missing=(f"{quantity} .*", (0,)),
        skipped_rows=("Reverse|Decoy|(Potential c|C)ontaminant|Only identified by site", r"\+"),
    )


_ONE_SAMPLE = "It holds several measures of one sample. Merge the samples' files into one matrix"
_FIRST = "$"  # No row is above it.
_QIIME_ID = "(?i:id|#?sample ?id|sample-id|sample_name)"
_CBIOPORTAL_NULLS = (
    "NA",
    *(f"[Not {word}]" for word in ("Available", "Applicable", "Evaluated")),
    *(f"[{word}]" for word in ("Unknown", "Discrepancy", "Pending", "Completed")),
)

#: The first that fits is used.
TOOLS = (
    Tool(
        "PLINK",
        "FID\tIID\tPAT\tMAT\tSEX\tPHENOTYPE\t",
        _ROWS,
        id_column="IID",
        other_ids="FID",
        annotations="PAT|MAT|SEX|PHENOTYPE",
        missing=("PHENOTYPE", (-9,)),
    ),
    Tool(
        "PLINK",
        "#?FID\tIID\t",
        _ROWS,
        id_column="IID",
        other_ids="#?FID",
        missing=("(?!#?[FI]ID$).*", (-9,)),
    ),
    Tool("mothur", "label\tGroup\tnum\\w+\t", _ROWS, id_column="Group", annotations=r"label|num.+"),
    Tool(
        "MetaPhlAn",
        "#?clade_name\t[^\t]*\trelative_abundance\t",
        _COLUMNS,
        refusal=f"{_ONE_SAMPLE}, as `merge_metaphlan_tables.py` does.",
    ),
    Tool("MetaPhlAn", "clade_name\t", _COLUMNS, annotations="NCBI_tax_id"),
    Tool("MetaPhlAn", "ID\t", _COLUMNS, below="#SampleID\tMetaphlan", skipped_rows=("ID", "#.*")),
    Tool("QIIME 2", f"{_QIIME_ID}\t", _ROWS, below="#q2:", skipped_rows=(_QIIME_ID, "#.*")),
    Tool("QIIME 2", "#OTU ID\t", _COLUMNS, annotations="(?i:taxonomy)"),
    _maxquant("LFQ intensity"),
    _maxquant("Intensity"),
    Tool(
        "cBioPortal",
        "(?!#)(.*\t)?(PATIENT|SAMPLE)_ID\t",
        _ROWS,
        above="#",
        missing=(".*", _CBIOPORTAL_NULLS),
    ),
    Tool(
        "cBioPortal",
        "Hugo_Symbol\t",
        _COLUMNS,
        has="Tumor_Sample_Barcode",
        refusal="It lists mutations. Make a matrix of genes and samples from it.",
    ),
    Tool(
        "cBioPortal",
        "(Hugo_Symbol|Entrez_Gene_Id|Composite.Element.REF|ENTITY_STABLE_ID)\t",
        _COLUMNS,
        annotations="Entrez_Gene_Id|Cytoband|Locus ID",
    ),
    Tool("featureCounts", "(?i:[^\t]*\tChr\tStart\tEnd\tStrand\tLength\t)", _COLUMNS),
    Tool("Illumina", "", _ROWS, above=r"\[(BCLConvert_)?Data\]\t", end=r"\[.*\]"),
    Tool(
        "salmon",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\t",
        _COLUMNS,
        refusal=f"{_ONE_SAMPLE}, as `salmon quantmerge` does.",
    ),
    Tool(
        "RSEM",
        "[^\t]*\t[^\t]*\tlength\teffective_length\texpected_count\t",
        _COLUMNS,
        refusal=f"{_ONE_SAMPLE}, as `rsem-generate-data-matrix` does.",
    ),
    Tool("STAR", "N_unmapped\t", _COLUMNS, above=_FIRST, refusal=f"{_ONE_SAMPLE}, with a header."),
    Tool(
        "STAR", "gene_id\tgene_name\tgene_type\tunstranded\t", _COLUMNS, refusal=f"{_ONE_SAMPLE}."
    ),
    Tool(
        "HTSeq",
        r"(?!(?i:(gene|ensembl|feature|symbol|name|id)\D*\t))[^\t]+\t([^\t]*\t)?(\d+\t)+$",
        _COLUMNS,
        above=_FIRST,
        last="__alignment_not_unique",
        refusal="It has no header. Add one that names the samples, as `--with-header` does.",
    ),
)

# What tools and databases leave in a matrix, whichever program has since saved it.
_FEATURE_NAMES = {
    "Ensembl": r"ENS[A-Z]*[GT]\d+.*",
    "Affymetrix": ".+_at",
    "Illumina": r"ILMN_\d+|cg\d{8}",
    "miRBase": r"(\w+-)?miR-\d.*",
    "numbered": r"(gene|probe|otu|asv)[ _]?\d+",
}
_SAMPLE_NAMES = {
    "GEO and SRA": r"(GSM|[SED]RR)\d+.*",
    "TCGA": "TCGA[-.].+",
    "files of raw data": r".+\.(bam|cel)",
    "numbered": r"(s|sample|patient|subject)[ _.-]?\d+",
    "replicates": r"(ctrl|ctl|control|case|(un)?treated|trt|tumou?r|normal|healthy|wt|ko|mock"
    r"|(.+[_.-])?rep)[ _.-]?\d{1,4}",
}
FEATURE_NAME = re.compile("|".join(_FEATURE_NAMES.values()), re.I)
SAMPLE_NAME = re.compile("|".join(_SAMPLE_NAMES.values()), re.I)
#: featureCounts' and BioMart's columns about genes, as `names.fold` gives their headings.
GENE_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|start|end|strand|length|description|(gene )?(bio)?type|gene length"
)
#: HTSeq's and STAR's rows of reads that were given to no gene.
UNASSIGNED_READS = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)


def recognise(rows: RaggedRows) -> tuple[Tool, RaggedRows] | None:
    """The tool that wrote these rows, and its table from the header on."""
    probe = rows[:_PROBE_ROWS]
    firsts = [probe.text(i, _PROBE_CELLS) for i in range(len(probe))]
    lines = ["", *("\t".join([*cells, ""]) for cells in firsts), ""]
    for tool in TOOLS:
        if tool.last and not rows[-1:].starting_with(tool.last).any():
            continue
        for i in range(len(probe)):
            if all(map(re.match, (tool.above, tool.header, tool.below), lines[i : i + 3])):
                table = rows[i:]
                if any(name.startswith(tool.has) for name in table.text(0)):
                    return tool, _until(tool.end, table)
    return None


def _until(end: str, rows: RaggedRows) -> RaggedRows:
    if end == _NOTHING:
        return rows
    return rows[: 1 + int(np.r_[rows[1:].starting_with(f"{end}$"), True].argmax())]


def describe(table: RawTable, tool: Tool, own_missing: bool) -> RawTable:
    """The table, with what is known of its tool's. `own_missing` if the user lists those values."""
    if tool.refusal:
        raise ValueError(f"{table.source} is a result file of {tool.name}. {tool.refusal}")

    def columns(pattern: str) -> list[int]:
        fits = re.compile(pattern).fullmatch
        return [j for j, name in enumerate(table.names) if fits(name)]

    table = table.with_notes(f"{table.source} is read as a table of {tool.name}.")
    skipped = np.zeros(len(table), bool)
    for j in columns(tool.skipped_rows[0]):
        skipped |= matches(table.arrow_text(j), f"^{tool.skipped_rows[1]}$")
    names = table.take(np.flatnonzero(skipped)).text(0)
    table = table.take(np.flatnonzero(~skipped)).noting("Rows skipped", names)
    pattern, nulls = tool.missing
    for j in () if own_missing else columns(pattern):
        cells = table.rows + table.columns[j]
        values = table.text(j) if isinstance(nulls[0], str) else table.cells.numbers[cells]
        table.cells.blank(cells[np.isin(values, nulls)])
    return replace(
        table,
        orientation=tool.orientation,
        id_name=tool.id_column,
        other_ids=frozenset(table.names[j] for j in columns(tool.other_ids)),
        annotations=frozenset(table.names[j] for j in columns(tool.annotations)),
    )
