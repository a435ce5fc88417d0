"""Deciding whether the samples are a table's rows or its columns, and transposing it if needed."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

from gpuforest.io.reading.cells import NUMBER, WORD
from gpuforest.io.reading.identifiers import counts_rows, has_generated_numbers, id_columns
from gpuforest.io.reading.names import find_named, fold, listing, make_unique, not_found, pair
from gpuforest.io.reading.options import Options, Orientation
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.symbols import find_symbols
from gpuforest.io.reading.tools import FEATURE_NAME, GENE_ANNOTATION, SAMPLE_NAME, UNASSIGNED_READS

_LEADING = 8  # A model's features are sought in this many first columns.
_MANY_ROWS = 500
_NAMES_TRIED = 200
# These three match headings as `names.fold` gives them.
_SAMPLE_HEADING = re.compile(r"(sample|patient|subject|participant|specimen|cell|barcode).*")
FEATURE_HEADING = re.compile(
    r"(gene|probe|probe ?set|transcript|feature|protein|ensembl|entrez|hgnc|hugo"
    r"|mirna|microrna|metabolite|lipid|#?otu|asv)s?( ?gene)?( ?(id|name|symbol)s?)?|symbol|id ref"
)
_VAGUE_HEADING = re.compile(
    r"|x|unnamed: 0|name|row names|(compound|peptide|taxon|taxa)s?( ?(id|name)s?)?"
)


def orientation_without_sheet(table: RawTable, options: Options) -> Orientation:
    """Decide by where a model's features or the target are named, or else by the other names."""
    if options.features:
        if not options.features[0].isdecimal() and set(options.features) <= set(table.names):
            return "samples-in-rows"
        across = len(pair(options.features, table.names))
        down = len(pair(options.features, make_unique(table.text(_name_column(table, options)))))
        if down == across > 0:
            raise undecided(table, "The features are named both in the header and down a column.")
        return "samples-in-columns" if down > across else "samples-in-rows"
    for role, name in options.roles.items():
        if table.find(name) is not None:
            return "samples-in-rows"
        row_names = table.text(_name_column(table, options))
        if len(find_named([name], row_names)) == 1:  # If it repeats, it is a level of a category.
            return "samples-in-columns"
        labels = [label for label in row_names if label[:1].isalpha()]
        raise not_found(role, name, [*table.names, *labels], table.source)
    return _orientation_by_names(table, options)


def _orientation_by_names(table: RawTable, options: Options) -> Orientation:
    j = _name_column(table, options)
    heading, across = fold(table.names[j]), table.names[1:_NAMES_TRIED]
    down = table.take(range(min(len(table), _NAMES_TRIED))).text(j)
    if _share(FEATURE_NAME, across) > 0.5 or _share(SAMPLE_NAME, down) > 0.5:
        return "samples-in-rows"
    if FEATURE_HEADING.fullmatch(heading) or _share(FEATURE_NAME, down) > 0.5:
        return "samples-in-columns"
    has_names, like_samples = 0 in id_columns(table, options), _share(SAMPLE_NAME, across)
    may_be_features = not _SAMPLE_HEADING.fullmatch(heading)
    if may_be_features and like_samples > (0.5 if has_names else 0.9):
        return "samples-in-columns"
    is_matrix = has_names and may_be_features and not (table.kinds_present[1:] & WORD).any()
    is_gene_list = len(table) >= _MANY_ROWS and table.has_words(0)
    in_doubt = _VAGUE_HEADING.fullmatch(heading) or is_gene_list or like_samples * len(across) > 1.5
    if like_samples > 0.5 or (is_matrix and in_doubt and not counts_rows(table, 0)):
        raise undecided(table, "Its names could be read either way.")
    return "samples-in-rows"


def _share(pattern: re.Pattern[str], names: list[str]) -> float:
    return sum(bool(pattern.fullmatch(name)) for name in names) / max(len(names), 1)


def undecided(table: RawTable, reason: str) -> ValueError:
    return ValueError(
        f"Are the samples of {table.source} its rows or its columns? {reason} "
        "Set orientation to 'samples-in-rows' or 'samples-in-columns'."
    )


def samples_from_columns(table: RawTable, listed: Container[str], options: Options) -> RawTable:
    """Transpose a table with a row per gene. `listed` has the IDs of the sheet, if there is one."""
    naming, kinds = _name_column(table, options), table.kinds_present
    if table.names[naming] in listed:
        if WORD not in kinds:
            raise ValueError(
                f"{table.source} has no column of feature names. Name it with id_column."
            )
        naming = int((kinds == WORD).argmax())
    is_text = (kinds & WORD > 0) & (kinds & NUMBER == 0) & (kinds & NUMBER).any()

    def is_sample(j: int) -> bool:
        name, key = table.names[j], fold(table.names[j])
        is_named = not name or GENE_ANNOTATION.fullmatch(key) or FEATURE_HEADING.fullmatch(key)
        is_known = name in table.annotations or name in table.other_ids
        is_numbering = j < naming and has_generated_numbers(table, j)
        return name in listed or not (is_text[j] or is_named or is_known or is_numbering)

    samples = [j for j in range(len(table.names)) if j != naming and is_sample(j)]
    others = [name or "the row names" for name in table.without([naming, *samples]).names]
    table = table.noting("Not samples, since they describe features", others)
    names = table.text(naming)
    if totals := set(filter(UNASSIGNED_READS.fullmatch, names)):
        table = table.take([i for i, name in enumerate(names) if name not in totals])
        table = table.noting("Not features, being reads given to no gene", sorted(totals))
    return transpose(table, naming, samples)


def transpose(table: RawTable, naming: int, samples: Sequence[int]) -> RawTable:
    """Transpose the columns `samples` into rows. The column `naming` becomes the header."""
    if not samples:
        raise ValueError(f"{table.source} has no column of sample values.")
    names = table.text(naming)
    if "" in names:
        place = table.place(first := names.index(""), naming)
        if (table.take([first]).select(samples).kinds_present == WORD).all():
            raise ValueError(
                f"{place}: the row has no name and holds text, so it may be a second header. "
                "Delete it, or give it a name."
            )
        table = table.with_notes(
            f"Features with no name, now called 'unnamed': {names.count(''):,}. "
            f"The first is at {place}."
        )
        names = [name or "unnamed" for name in names]
    symbols = find_symbols(table.without([naming, *samples]))
    return replace(table.select(samples).transposed(names), symbols=symbols)


def _name_column(table: RawTable, options: Options) -> int:
    """The column that names the rows: `id_column`, that of a model's features, or the first."""
    if (named := table.find(options.id_column)) is not None:
        return named
    # R and pandas put row numbers before a column of gene names, again each time that they save.
    usual = 0
    while usual + 2 < len(table.names) and has_generated_numbers(table, usual):
        usual += 1
    key = fold(table.names[usual])
    has_names = FEATURE_HEADING.fullmatch(key) or key == "id" or table.kinds_present[usual] == WORD
    # Larger numbers may be gene IDs, which are better names than symbols that repeat.
    if usual and not (has_names and (counts_rows(table, 0) or table.is_distinct(usual))):
        usual = 0
    return _column_of_features(table, usual, options.features) if options.features else usual


def _column_of_features(table: RawTable, usual: int, features: Sequence[str]) -> int:
    """The column that lists most of a model's features, or else the `usual` one."""
    tried = [
        j
        for j, name in enumerate(table.names[:_LEADING])
        if j == 0 or table.has_words(j) or FEATURE_HEADING.fullmatch(fold(name))
        if j != usual and not counts_rows(table, j)  # which would match numbered probes
    ]
    if not tried:
        return usual
    found = {j: pair(features, make_unique(table.text(j))) for j in [usual, *tried]}
    best = max(found, key=lambda j: len(found[j]))
    for j, rows in found.items():
        if len(rows) == len(found[best]) and rows != found[best]:
            raise ValueError(
                f"The columns {listing([table.names[best], table.names[j]])} of {table.source} "
                "both name the features, in different rows. Name the right one with id_column."
            )
    return best
