"""The TRIPOD+AI items that a report speaks to (Collins and others, BMJ 2024, doi 10.1136/bmj-2023-078378)."""

from foreseal.render.outline import Block, Cell, Column, Paragraph, Table
from foreseal.render.reading import Reading
from foreseal.schema.matching import column_key
from foreseal.schema.predictors import External


def items(reading: Reading) -> list[Block]:
    scope = (
        "TRIPOD+AI (BMJ 2024, doi 10.1136/bmj-2023-078378) is the checklist for publishing such a study. This report "
        "answers the items below, as far as the plan's own words do. The rest, such as ethics, funding and study size, "
        "are for the authors."
    )
    rows = [
        [Cell(item), Cell(topic, f"Not given: {lacking}" if lacking else ""), Cell(where)]
        for item, topic, where, lacking, applies in _items(reading)
        if applies
    ]
    return [Paragraph(scope, quiet=True), Table([Column("Item", 12), Column("Topic", 58), Column("Where", 30)], rows)]


def _items(reading: Reading) -> list[tuple[str, str, str, str, bool]]:
    """Number, topic, section, what the item asks for that no report gives, and whether this one answers it."""
    report, context = reading.report, reading.report.plan.context
    site = report.data.columns.site
    levels = {column_key(result.subgroup.column) for result in report.results if result.subgroup}
    by_site = site is not None and column_key(site) in levels
    performance = report.plan.design.trial is None
    follow_up = (
        "length of follow-up" if report.data.outcome.kind == "time_to_event" and not report.sample.follow_up else ""
    )
    traits, with_events = report.characteristics or [], any(size.events is not None for size in report.sample.levels)
    return [
        ("3b", "Target population and intended purpose", "Plan", "intended users", True),
        ("4", "Objectives", "Plan", "", context.question is not None),
        ("6a", "Setting", "Plan", "number and location of centres", context.setting is not None),
        ("6c", "Treatments received", "Plan", "", context.care_during_follow_up is not None),
        (
            "8a",
            "Outcome and time horizon",
            "Plan",
            "why this outcome; whether it was assessed alike in all groups",
            True,
        ),
        ("8c", "Blinding of outcome assessment", "Plan", "how it was achieved", True),
        ("11", "Missing data, and reasons for omitting data", "Plan; Patient flow", "", True),
        ("12e", "Measures and plots of performance", "Criteria; Appendix", "", performance),
        (
            "12g",
            "How predictions were calculated",
            "Plan",
            "",
            performance and not isinstance(report.model.predictor, External),
        ),
        ("18c", "Protocol", "Plan; Amendments", "", True),
        ("20a", "Flow of participants", "Patient flow", follow_up, True),
        ("20b", "Characteristics of the participants", "Patients", "", bool(traits)),
        ("20c", "Comparison with the development data", "Patients", "", any(each.development for each in traits)),
        (
            "21",
            "Numbers of participants and events",
            "Patient flow",
            "events in each subgroup" if levels and not (with_events or reading.outcome_unit) else "",
            True,
        ),
        ("23a", "Performance, with intervals", "Appendix; Subgroups" if levels else "Appendix", "", performance),
        (
            "23b",
            "Differences in performance between sites",
            "Sites" if report.sites else "Subgroups",
            "" if any(each.pooled for each in report.sites or []) else "a measure of heterogeneity",
            performance and (by_site or bool(report.sites)),
        ),
        ("26", "Limitations", "Claims", "their likely effect on the results", True),
    ]
