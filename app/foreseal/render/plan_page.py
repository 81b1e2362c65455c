"""A plan as a page of its own, for a board to read before unblinding. It holds no result."""

from foreseal.render.outline import Banner, Block, Bullets, Facts, Finding, Heading, Outline, Paragraph, Section, Status
from foreseal.render.reading import quoted
from foreseal.render.sections.plan import Planned, changes, describe_plan
from foreseal.render.sections.verdict import RULES
from foreseal.render.templating import template
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Plan
from foreseal.schema.registration import PlanView
from foreseal.schema.report import FrozenModel, SealedData
from foreseal.wording import in_words, levels_in_words, moment, percent, required

_STATES = {
    "registered": "The plan is locked, and has not been evaluated. This page approves nothing.",
    "withdrawn": "The plan was withdrawn, and cannot be evaluated.",
    "continuing": "The study has begun, and no look has decided it yet. The plan can no longer change.",
    "evaluated": "The plan has been evaluated. Its report, and not this page, says with what result.",
}


def render_plan(view: PlanView, model: FrozenModel, comparator: FrozenModel | None, data: SealedData) -> str:
    plan, planned, standing = (
        view.plan,
        Planned(view.plan, model, comparator, data),
        Status(in_words(view.state), "plain"),
    )
    facts = {
        "Plan": f"{view.id}, version {view.version}",
        "Registered": moment(view.registered_at),
        "Digest": view.digest,
    }
    further: list[Block] = []
    for analysis in plan.analyses or []:
        further += [Heading(analysis.title or analysis.id), changes(planned, analysis)]
        further += [_criterion(plan, each) for each in analysis.criteria or []]
    shortfalls = [f"{each.detail} {each.remedy}" for each in view.shortfalls or []]
    amendments = [f"Version {each.version}, {moment(each.amended_at)}: {each.reason}" for each in view.amendments]
    sections: dict[str, list[Block]] = {
        "Shortfalls that were certain at registration": [Bullets(shortfalls)] if shortfalls else [],
        "Criteria": [_criterion(plan, each) for each in plan.criteria],
        "Plan": describe_plan(planned),
        "Further analyses": further,
        "Amendments": [Bullets(amendments)] if amendments else [],
    }
    outline = Outline(
        kicker="Foreseal validation plan",
        title=plan.title,
        standing=standing,
        void=False,
        opening=[Banner(standing, [_STATES[view.state]]), Facts.of(dict(facts))],
        sections=[Section(title, blocks) for title, blocks in sections.items() if blocks],
        footer=facts["Plan"],
    )
    return template("report.html").render(outline=outline, top="Status")


def _criterion(plan: Plan, criterion: Criterion) -> Finding:
    confidence = criterion.confidence or plan.analysis.confidence
    facts = {
        "Metric": quoted(criterion.metric),
        "Required": f"{required(criterion.at_least, criterion.at_most)}, for {RULES[criterion.rule]}",
        "Confidence": f"{percent(confidence)}, or more if it is shared with rivals, stages or attempts"
        if criterion.rule == "interval"
        else None,
        "Threshold": percent(criterion.threshold) if criterion.threshold else None,
        "Judged": levels_in_words(criterion, quote="") or "on the whole cohort",
    }
    return Finding(Status("Criterion", "plain"), criterion.id, "", [Facts.of(facts), Paragraph(criterion.rationale)])
