"""``gpuforest batch``."""

from collections.abc import Iterable

import typer

from gpuforest.batch import check_data, read_plan, run_batch
from gpuforest.cli import study
from gpuforest.cli.cluster import client_for
from gpuforest.cli.commands import Batch

_REASONS_SHOWN = 10


def run(given: Batch) -> None:
    plan = read_plan(given.jobs)
    if given.check:
        return _print_checks(check_data(plan), len(plan.jobs))
    out = given.out or given.jobs.with_name(f"{given.jobs.stem}-results")
    with client_for(given.scheduler) as client:
        where = study.where_to_run(given.compute, here=False)
        result = run_batch(plan, out, client=client, overwrite=given.overwrite, **where)
    failures = result.table[result.table["status"] == "failed"]
    for reason, rows in list(failures.groupby("error", sort=False))[:_REASONS_SHOWN]:
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        typer.echo(f"Job {rows.index[0]}{more} failed: {reason}", err=True)
    typer.echo(
        f"Jobs: {result.n_run:,} run, {result.n_kept:,} already done, "
        f"{result.n_failed:,} failed. The table is {out / 'results.csv'}"
    )
    if result.n_failed:
        raise typer.Exit(1)


def _print_checks(checks: Iterable[tuple[str, str | None]], n_jobs: int) -> None:
    n_faults = 0
    for text, fault in checks:
        typer.echo(text)
        if fault:
            typer.echo(f"Error: {fault}", err=True)
            n_faults += 1
        typer.echo()
    typer.echo(f"Jobs: {n_jobs:,}. Faults in their data: {n_faults:,}.")
    if n_faults:
        raise typer.Exit(1)
