"""`foreseal demo`: the whole protocol on simulated patients, over HTTP, against a server of its own."""

import shlex
import signal
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from foreseal.attest.keys import public_pem
from foreseal.attest.verification import VerifiedReport
from foreseal.cli import terminal
from foreseal.cli.demo.scratch_server import scratch_server
from foreseal.cli.summaries import print_preview, print_verdict
from foreseal.cli.verifying import print_steps, verify_files
from foreseal.client import Client, load_study
from foreseal.client.study_file import read_yaml
from foreseal.integrations.evidence import save_evidence
from foreseal.schema.errors import Conflict, ForesealError, PlanLocked
from foreseal.schema.predictors import Regression
from foreseal.schema.registration import PlanView

commands = typer.Typer()

_MARKER = ".foreseal-demo"


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="Where to leave the files.")] = Path("foreseal-demo"),
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the console instead, with simulated studies in every state.")
    ] = False,
    open_browser: Annotated[
        bool | None, typer.Option("--open/--no-open", help="Open a browser. With --serve, that is the default.")
    ] = None,
) -> None:
    """Take a simulated cohort through the whole protocol, on a temporary local server."""
    if serve:
        _serve_console(open_browser=open_browser is not False)
        return
    _heading("1. Simulate a cohort, and start a temporary server on this machine")
    _write_study(out)
    with scratch_server() as (url, token):
        verified = _follow_protocol(url, token, out)
    _heading("7. With the server gone, verify the bundle")
    saved = save_evidence(verified, out)
    key, receipt = out / "key.pem", out / "receipt.json"
    verification = verify_files(saved["bundle"], [key], receipt=receipt)
    print_steps(verification)
    verification.require()
    command = shlex.join(map(str, ["foreseal", "verify", saved["bundle"], "--key", key, "--receipt", receipt]))
    _say(f"\nThe study file, the simulated data and the evidence are in {out.absolute()}")
    _say(f"Verify it yourself: {command}")
    _say(f"Read the report: {saved['page'].absolute().as_uri()}")
    if open_browser:
        typer.launch(saved["page"].absolute().as_uri())


def _serve_console(*, open_browser: bool) -> None:
    from foreseal.cli.demo.showcase import SPARE_COHORT, fill  # numpy and polars are slow to load

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the server and its folder would be left behind
    _say("Starting a temporary server on this machine, and taking simulated studies through it...")
    with (
        suppress(KeyboardInterrupt),
        TemporaryDirectory(prefix="foreseal-demo-") as folder,
        scratch_server() as (url, token),
    ):
        tokens = fill(url, token, Path(folder))
        _heading(f"The console is at {url}/console")
        _say("Sign in with one of these tokens. Each shows the console to one role.\n")
        for role, each in tokens.items():
            _say(f"{role:<10}{each}")
        _say(f"\nTo try a custodian's upload, use {Path(folder, SPARE_COHORT)}")
        _say("Press Ctrl+C to stop. Everything is then deleted.")
        if open_browser:
            typer.launch(f"{url}/console")
        while True:
            time.sleep(3600)


def _write_study(folder: Path) -> None:
    from foreseal.cli.demo.cohorts import write_cohorts  # numpy and polars are slow to load

    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise Conflict(f"{folder} holds files that the demo could overwrite. Name a new folder with --out")
    (folder / _MARKER).touch()
    (folder / "study.yaml").write_bytes((files("foreseal.cli.demo") / "study.yaml").read_bytes())
    write_cohorts(folder, Regression.model_validate(read_yaml(folder / "study.yaml")["model"]["predictor"]))


def _follow_protocol(url: str, token: str, folder: Path) -> VerifiedReport:
    with ExitStack() as clients:
        admin = clients.enter_context(Client(url, token, keys=[]))
        keys = admin.offered_keys()
        (folder / "key.pem").write_bytes(public_pem(keys[0]).encode())
        people = admin.add_principal("Demo custodian", ["custodian"]), admin.add_principal("Demo analyst", ["analyst"])
        custodian, analyst = (clients.enter_context(Client(url, person.token, keys=keys)) for person in people)
        plan = _register(custodian, analyst, folder)
        _heading("4. The custodian grants this exact plan one look")
        grant = custodian.grant(plan.plan.dataset, plan.owner, plan_digest=plan.digest)
        _say(f"Granted for plan digest {grant.plan_digest}")
        _heading("5. The analyst checks the plan against the cohort, still blind, and then unblinds")
        print_preview(terminal.out, analyst.preview(plan.plan))
        _say("")
        verified = analyst.evaluate(plan)
        print_verdict(terminal.out, verified)
        _amend_too_late(analyst, plan)
        return verified


def _register(custodian: Client, analyst: Client, folder: Path) -> PlanView:
    study = load_study(folder / "study.yaml")
    _heading("2. A custodian registers the cohort, which seals its outcomes")
    dataset = custodian.register_dataset(dict(study)["dataset"])
    _say(f"Dataset {dataset.id} is {dataset.state}.")
    _heading("3. An analyst freezes the model and registers the plan, blind")
    document = analyst.prepare(study.model_copy(update={"dataset": dataset.id}))
    plan = analyst.register_plan(document)
    (folder / "receipt.json").write_bytes(plan.receipt.model_dump_json().encode())
    _say(f"Plan {plan.id} is entry {plan.receipt.entry.index} of the log. The analyst keeps a signed receipt.")
    return plan


def _amend_too_late(analyst: Client, plan: PlanView) -> None:
    _heading("6. Having seen the results, the analyst tries to drop a criterion")
    easier = plan.plan.model_copy(update={"criteria": plan.plan.criteria[:-1]})
    try:
        analyst.amend(plan.id, easier, "Calibration matters less than we thought")
    except PlanLocked as refusal:
        _say(f"Refused ({refusal.code}): {refusal}")
    else:
        raise ForesealError("the server accepted an amendment after unblinding")


def _heading(text: str) -> None:
    terminal.line(terminal.out, terminal.plain(f"\n{text}", "bold cyan"))


def _say(text: str) -> None:
    terminal.line(terminal.out, text)
