"""The looks of a staged study, or the attempts at a holdout."""

from foreseal.render.outline import Block, Cell, Column, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.wording import in_words, moment, percent


def looks(reading: Reading) -> list[Block]:
    report = reading.report
    series = report.stages or report.attempts
    if not series:
        return []
    how = (
        "Patients were added as they came. Each look spent a part of the error rate, and the earlier ones told only "
        "that the study would go on."
        if report.stages
        else "Each attempt at this holdout had an equal part of the error rate, and the earlier ones were told only "
        "that they had not passed."
    )
    if report.look.mix_changed:
        how += " The later batches had another mix of patients, so this look was judged more strictly."
    columns = [
        Column("Evaluation", 42),
        Column("Verdict", 18),
        Column("Patients", 20, numeric=True) if report.stages else Column("Model", 20),
        Column("Confidence", 20, numeric=True),
    ]
    rows = [
        [
            Cell(each.evaluation, moment(each.unblinded_at)),
            Cell(in_words(each.verdict or "no result")),
            Cell(each.model if each.patients is None else f"{each.patients:,}"),
            Cell(percent(each.confidence)),
        ]
        for each in series
    ]
    return [Paragraph(how), Table(columns, rows)]
