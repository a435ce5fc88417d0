"""``gpuforest network``."""

import typer

from gpuforest.cli import options, study
from gpuforest.cli.cluster import client_for
from gpuforest.cli.commands import Network
from gpuforest.cli.gene_lists import named_as_listed, read_gene_list
from gpuforest.data.wording import counted
from gpuforest.network import infer_network
from gpuforest.runs.folders import result_file
from gpuforest.runs.tables import check_table_name, write_table

_SETTINGS = "max_features", "min_samples_leaf"


def run(given: Network) -> None:
    check_table_name(given.out)
    chosen = options.parse_settings(given.settings)
    if unknown := chosen.keys() - set(_SETTINGS):
        raise ValueError(f"--set takes {' and '.join(_SETTINGS)} here, not {min(unknown)}.")
    checkpoint = given.out.with_name(f"{given.out.name}.checkpoint")
    with (
        result_file(
            given.out,
            [given.data, given.roles.samples, given.regulators, given.target_genes],
            given.overwrite,
        ) as draft,
        client_for(given.scheduler) as client,
    ):
        chosen |= study.where_to_run(given.compute, here=client is None)
        sources = read_gene_list(given.regulators) if given.regulators else None
        targets = read_gene_list(given.target_genes) if given.target_genes else None
        table = study.read(given.data, given.roles, given.layout)
        X = named_as_listed(table, [*(sources or ()), *(targets or ())])
        if X is not table.X:
            typer.echo("Genes are named by their symbols, as in the list.")
        if table.covariates:  # they may explain genes, and are not explained
            genes = X.columns.drop([*table.covariates, *table.categorical]).tolist()
            sources, targets = [*(sources or genes), *table.covariates], targets or genes
        if checkpoint.exists():
            typer.echo(f"Resuming from {checkpoint}")
        chosen |= {
            "extra_trees": given.extra_trees,
            "checkpoint": checkpoint,
            "random_state": given.seed,
        }
        edges = infer_network(
            X, sources, targets, given.trees, given.max_edges, client=client, **chosen
        )
        write_table(edges.set_index("TF"), draft, warn=True)
    checkpoint.unlink(missing_ok=True)
    typer.echo(
        f"Wrote {counted(len(edges), 'edge')}, from {counted(edges['TF'].nunique(), 'regulator')} "
        f"to {counted(edges['target'].nunique(), 'target')}, to {given.out}"
    )
