"""`foreseal pool`: one metric over several hospitals' signed reports, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from foreseal.cli import terminal
from foreseal.cli.session import AsJson
from foreseal.cli.verifying import Keys, verify_files
from foreseal.schema.errors import ForesealError
from foreseal.wording import rounded, with_interval

commands = typer.Typer()


@commands.command()
def pool(
    bundles: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Four or more, of one model.")],
    keys: Keys,
    metric: Annotated[str, typer.Option(help="Such as auroc, oe_ratio or net_benefit.")],
    threshold: Annotated[float | None, typer.Option(help="For a metric at another threshold than the plans'.")] = None,
    out: Annotated[Path, typer.Option("--out", "-o", dir_okay=False, help="The forest plot.")] = Path("pooled.html"),
    as_json: AsJson = False,
) -> None:
    """Verify reports of one model from any deployments, and pool one metric over them. It approves nothing."""
    from foreseal.integrations.pooling import pool_reports  # most commands need no numeric library
    from foreseal.render import render_pool

    if out.suffix.lower() != ".html":
        raise typer.BadParameter("name a .html file", param_hint="--out")
    reports = []
    for bundle in bundles:
        try:
            reports.append(verify_files(bundle, keys).require())
        except ForesealError as error:
            raise type(error)(f"{bundle}: {error}") from None
    found = pool_reports(reports, metric, threshold)
    out.write_text(render_pool(found), encoding="utf-8")
    if as_json:
        terminal.print_json(found.model_dump(mode="json") | {"cautions": found.cautions, "plot": out})
        return
    rows = [[each.dataset, f"{each.patients:,}", with_interval(each)] for each in found.studies]
    rows.append(["Pooled", f"{sum(each.patients for each in found.studies):,}", with_interval(found.pooled)])
    rows.append(["Prediction interval", "", " to ".join(rounded([found.prediction.lower, found.prediction.upper]))])
    terminal.print_table(terminal.out, ["Study", "Patients", found.metric.label], rows)
    terminal.line(terminal.out, f"\nTau is {rounded([found.tau])[0]}, on the {found.scale} scale.")
    for sentence in (*found.cautions, f"Forest plot: {out}"):
        terminal.line(terminal.out, sentence)
