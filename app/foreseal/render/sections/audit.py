"""What happened when, and how to check it."""

from itertools import count

from foreseal.render.outline import Block, Cell, Column, Command, Facts, Finding, Paragraph, Status, Table
from foreseal.render.reading import Reading, quoted
from foreseal.schema.base import digest
from foreseal.schema.formats import FileReading
from foreseal.wording import in_words, moment

_NOTES = {
    "retraction": Status("Retraction", "bad"),
    "reject": Status("Reviewer's rejection", "bad"),
    "approve": Status("Reviewer's approval", "plain"),
}


def amendments(reading: Reading) -> list[Block]:
    return [
        Finding(
            Status(f"Version {amendment.version}", "plain"),
            moment(amendment.amended_at),
            "",
            [Paragraph(amendment.reason), Paragraph(f"Changed: {', '.join(amendment.changed)}", quiet=True)],
        )
        for amendment in reading.report.amendments
    ] or [Paragraph("The plan was evaluated as first registered.")]


def timeline(reading: Reading) -> list[Block]:
    report = reading.report
    rows = [
        [Cell(f"{event.index:,}"), Cell(moment(event.time)), Cell(in_words(event.type)), Cell(event.principal)]
        for event in report.timeline
    ]
    rows.append([Cell(""), Cell(moment(report.issued_at)), Cell("Report issued"), Cell("")])
    return [
        Paragraph(
            "The entry numbers of the append-only log prove the order. The times are the server's clock.", quiet=True
        ),
        Table([Column("Entry", 15), Column("Time", 30), Column("Event", 30), Column("By", 25)], rows),
    ]


def notes(reading: Reading) -> list[Block]:
    added: list[Block] = [
        Finding(
            _NOTES.get(note.kind) or Status(in_words(note.kind), "unsure"),
            moment(note.added_at),
            f"by {note.author}" + (f", signed in by {note.signed_in_by}" if note.signed_in_by else ""),
            [Paragraph(note.text)],
        )
        for note in reading.notes
    ]
    caveat = "A note, a correction or a failure of the model can come at any time. A fresh bundle shows them."
    return [*(added or [Paragraph("None when this view was made.")]), Paragraph(caveat, quiet=True)]


def verifying(reading: Reading) -> list[Block]:
    report = reading.report
    identity = {
        "Bundle": f"GET /v1/evaluations/{report.evaluation}/bundle",
        "Log": report.origin,
        "Plan": f"{report.plan_id}, version {report.plan_version}",
        "Plan's digest": digest(report.plan),
        "Model's SHA-256": report.model.artifact_sha256,
    }
    files: dict[str, str | None] = {}
    batches = count(1)
    for file in (file for file in report.data.files if not file.replaced):
        part = f"batch {next(batches)}" if file.part == "batch" else file.part
        files[f"{in_words(part)} file's SHA-256"] = file.sha256
        files[f"How the {part} file was read"] = _read(file.reading) if file.reading else None
    if listed := report.model.development:
        roles = {"ids": listed.patient_id, "sites": listed.site, "dates": listed.date}
        used = "; ".join(f"{role} from {quoted(column)}" for role, column in roles.items() if column)
        files["How the development list was read"] = f"{_read(listed.reading)}; {used}"
    return [
        Paragraph(
            "This view is not signed; the JSON that it was drawn from is. With the report's bundle, "
            "and the deployment's public key from a source that you trust, run:"
        ),
        Command("foreseal verify bundle.json --key KEY.pem"),
        Paragraph(
            "It needs no server. It checks the signatures, and that the log holds the plan, then the unblinding, "
            "then this report. It exits with 0 if the report is authentic and approved, 3 if it is authentic with "
            "a shortfall, 4 if it needs a newer Foreseal, and 1 if it is not authentic."
        ),
        Facts.of(identity | files),
        Paragraph(
            "No signature can show that nobody saw the outcomes outside the service, that a development list is "
            "complete, or that patients and outcomes were named consistently. The seal is the server's, "
            "not a person's.",
            quiet=True,
        ),
    ]


def _read(reading: FileReading) -> str:
    facts = reading.model_dump(exclude_none=True)
    facts = facts.pop("format") | facts
    return "; ".join(f"{in_words(name).lower()}: {value}" for name, value in facts.items()) or "with no options"
