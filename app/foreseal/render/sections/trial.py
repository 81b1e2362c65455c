"""A trial's arms, and the difference between them, as forest plots."""

from collections.abc import Sequence

from foreseal.render.forests import sized, ticks
from foreseal.render.outline import Block, Cell, Forest, ForestGroup, ForestRow, Paragraph
from foreseal.render.reading import Reading
from foreseal.render.strips import axis_around, strip
from foreseal.schema.curves import Arm
from foreseal.schema.results import Result
from foreseal.wording import with_interval


def trial(reading: Reading) -> list[Block]:
    design, arms = reading.report.plan.design.trial, reading.report.curves.arms
    if design is None:
        return []
    assigned = (
        "Randomised, and analysed as assigned."
        if design.randomised
        else "Not randomised: the arms may differ for other reasons than the model."
    )
    differences = reading.overall("risk_difference", "mean_difference")
    return [
        Paragraph(assigned),
        *([_arms(reading, arms, design.better)] if arms else []),
        *(_difference(reading, result, design.better) for result in differences),
    ]


def _arms(reading: Reading, arms: Sequence[Arm], better: str) -> Forest:
    axis = axis_around(arms)
    rows = [
        ForestRow(
            sized(f"{arm.role.capitalize()} arm: {arm.level}", arm.patients),
            Cell(with_interval(arm)),
            strip(axis, arm),
            summary=False,
        )
        for arm in arms
    ]
    return Forest(
        f"Mean outcome in each arm ({reading.outcome_unit})" if reading.outcome_unit else "Risk in each arm",
        f"Lines are {reading.interval}s, and {better} is better; judge by the difference, not by their overlap.",
        [ForestGroup("", rows)],
        ticks(axis),
    )


def _difference(reading: Reading, result: Result, better: str) -> Forest:
    axis = axis_around([result], [0])
    side = "left" if better == "lower" else "right"
    row = ForestRow(Cell("Model less comparator"), reading.cell(result), strip(axis, result, [0]), summary=True)
    return Forest(
        reading.titled(result.metric),
        f"The model's arm did better if the whole {reading.interval} is {side} of zero.",
        [ForestGroup("", [row])],
        ticks(axis),
    )
