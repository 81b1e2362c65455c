"""Tables of results, and the appendix that holds them all."""

from collections.abc import Sequence

from foreseal.render.outline import Block, Bullets, Cell, Column, Folded, Heading, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.schema.results import Result
from foreseal.wording import percent


def table(reading: Reading, results: Sequence[Result]) -> list[Block]:
    columns = [Column("Measure", 56), Column(f"Estimate ({reading.interval})", 44, numeric=True)]
    rows = [[Cell(reading.titled(one.metric)), reading.cell(one)] for one in results]
    return [Table(columns, rows)] if rows else []


def appendix(reading: Reading) -> list[Block]:
    report = reading.report
    results = reading.overall(*reading.metrics)
    where = "" if reading.threshold is None else f", at the plan's threshold of {percent(reading.threshold)}"
    blocks: list[Block] = [
        Paragraph(f"For all who were analysed{where}. The signed JSON holds every result, unrounded.", quiet=True),
        *table(reading, results),
    ]
    if report.remarks:
        blocks += [Heading("Remarks"), Bullets(report.remarks)]
    methods = [
        [
            Cell(reading.label(one.metric), reading.unit(one.metric)),
            Cell(reading.metrics[one.metric].definition, f"Method: {one.method}"),
        ]
        for one in results
    ]
    software = ", ".join(f"{name} {version}" for name, version in report.software.items())
    return [
        *blocks,
        Folded("Definitions and methods", [Table([Column("Measure", 32), Column("Definition", 68)], methods)]),
        Paragraph(f"Computed with {software}.", quiet=True),
    ]
