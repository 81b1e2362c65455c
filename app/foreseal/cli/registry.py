"""`foreseal model`, `dataset`, `grant` and `file`."""

from pathlib import Path
from typing import Annotated

import typer

from foreseal.cli.session import (
    ExistingFile,
    InProject,
    InState,
    OfOwner,
    Order,
    Reason,
    Session,
    Yes,
    confirm,
    connected,
)
from foreseal.client.study import D, LocalDataset, LocalModel, parse
from foreseal.client.study_file import read_yaml
from foreseal.schema.datasets import Part

DataFile = Annotated[str, typer.Argument(help="A file, a folder of Parquet parts, or an s3:// address.")]

models = typer.Typer(help="Register and inspect frozen models.", no_args_is_help=True)
datasets = typer.Typer(help="Register datasets, supply their files, and erase them.", no_args_is_help=True)
grants = typer.Typer(help="Let an analyst unblind a dataset.", no_args_is_help=True)
files = typer.Typer(help="List your uploaded files, and erase those that nothing needs.", no_args_is_help=True)


@models.command("register")
@connected
def register_model(session: Session, file: ExistingFile) -> None:
    """Register the model in a YAML file, or in a study file's `model`."""
    with session.bars.working("Registering the model"):
        view = session.client.register_model(_section(LocalModel, file, "model"))
    session.show(view, "id", "digest", "identity", "development_patients")


@models.command("show")
@connected
def show_model(session: Session, model: str) -> None:
    """Show a model."""
    session.show(session.client.model(model))


@models.command("list")
@connected
def list_models(
    session: Session,
    name: str | None = None,
    sha256: str | None = None,
    project: InProject = None,
    owner: OfOwner = None,
    order: Order = "oldest",
) -> None:
    """List models."""
    session.tabulate(
        session.client.models(name=name, sha256=sha256, project=project, owner=owner, order=order),
        "id",
        "name",
        "version",
        "predictor.kind",
    )


@models.command("withdraw")
@connected
def withdraw_model(session: Session, model: str, reason: Reason) -> None:
    """Free the name and version of a model that no unblinded plan used."""
    session.show(session.client.withdraw_model(model, reason), "id", "withdrawn")


@models.command("erase")
@connected
def erase_development(session: Session, model: str, reason: Reason, yes: Yes = False) -> None:
    """Erase a model's development list, for good."""
    if not yes:
        confirm(f"Erase the development list of '{session.client.model(model).name}'? This cannot be undone.")
    session.show(session.client.erase_development(model, reason), "id", "development_erased")


@datasets.command("register")
@connected
def register_dataset(session: Session, file: ExistingFile) -> None:
    """Register the dataset in a YAML file, or in a study file's `dataset`."""
    with session.bars.working("Registering the dataset"):
        view = session.client.register_dataset(_section(LocalDataset, file, "dataset"))
    session.show(view, "id", "state", "profile")


@datasets.command()
@connected
def attach(session: Session, dataset: str, part: Part, file: DataFile) -> None:
    """Supply the cohort or the outcomes, or replace a wrong file while the dataset is blind."""
    with session.bars.working(f"Attaching the {part}"):
        view = session.client.attach(dataset, part, file)
    session.show(view, "id", "state", "profile")


@datasets.command("batch")
@connected
def add_batch(
    session: Session,
    dataset: str,
    file: DataFile,
    replace_unseen: Annotated[
        bool, typer.Option("--replace-unseen", help="Put it in place of the batches that no look has seen.")
    ] = False,
) -> None:
    """Add new patients with their outcomes, for a staged study."""
    with session.bars.working("Adding the batch"):
        view = session.client.add_batch(dataset, file, replace_unseen=replace_unseen)
    session.show(view, "id", "state", "profile")


@datasets.command("show")
@connected
def show_dataset(session: Session, dataset: str) -> None:
    """Show a dataset."""
    session.show(session.client.dataset(dataset))


@datasets.command("list")
@connected
def list_datasets(
    session: Session, state: InState = None, project: InProject = None, owner: OfOwner = None, order: Order = "oldest"
) -> None:
    """List datasets."""
    session.tabulate(
        session.client.datasets(state=state, project=project, owner=owner, order=order),
        "id",
        "state",
        "name",
        "id_namespace",
    )


@datasets.command()
@connected
def declare(
    session: Session,
    dataset: str,
    other_patients_than: Annotated[str, typer.Option(help="A dataset, or an evaluation that a check shows.")],
    reason: Reason,
) -> None:
    """Declare that a dataset's patients are not those of another, though a check matched them."""
    session.show(session.client.declare(dataset, other_patients_than, reason))


@datasets.command("confirm")
@connected
def confirm_dataset(session: Session, dataset: str, reason: Reason) -> None:
    """After a restore that could not tell what was lost, confirm that a dataset's history is whole."""
    session.show(session.client.confirm_dataset(dataset, reason), "id", "state")


@datasets.command("erase")
@connected
def erase_dataset(session: Session, dataset: str, reason: Reason, yes: Yes = False) -> None:
    """Erase a dataset's files, for good. Its reports stay verifiable."""
    if not yes:
        name = session.client.dataset(dataset).name
        confirm(f"Erase '{name}', and any other dataset on its files? This cannot be undone.")
    session.show(session.client.erase_dataset(dataset, reason), "id", "state")


@grants.command("add")
@connected
def add_grant(
    session: Session,
    dataset: str,
    principal: str,
    plan_digest: Annotated[str | None, typer.Option(help="Limit it to this exact version of one plan.")] = None,
) -> None:
    """Let a principal unblind a dataset."""
    session.show(session.client.grant(dataset, principal, plan_digest=plan_digest))


@grants.command("list")
@connected
def list_grants(session: Session, dataset: str) -> None:
    """List a dataset's grants."""
    session.tabulate(session.client.grants(dataset), "id", "principal", "revoked", "plan_digest")


@grants.command("revoke")
@connected
def revoke_grant(session: Session, dataset: str, grant: str) -> None:
    """Revoke a grant."""
    session.client.revoke_grant(dataset, grant)
    session.done(f"Revoked {grant}", id=grant, revoked=True)


@files.command("list")
@connected
def list_files(session: Session) -> None:
    """List the files that you uploaded."""
    session.tabulate(session.client.files(), "id", "name", "size")


@files.command("erase")
@connected
def erase_file(session: Session, file: str, reason: Reason) -> None:
    """Erase a file that no dataset, model or waiting plan needs, for good."""
    session.client.erase_file(file, reason)
    session.done(f"Erased {file}", id=file, erased=True)


def _section(kind: type[D], path: Path, name: str) -> D:
    content = read_yaml(path)
    return parse(kind, content.get(name, content), path.parent)
