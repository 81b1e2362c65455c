"""A plan in plain words, and what each of its amendments changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from foreseal.render.outline import Block, Facts, Heading
from foreseal.render.reading import quoted
from foreseal.render.sections.plan import Planned, changes, describe_plan
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Plan
from foreseal.stats.metrics import METRICS
from foreseal.wording import levels_in_words, percent, required


@dataclass(frozen=True)
class Change:
    what: str
    before: str | None
    after: str | None


def requirement(plan: Plan, criterion: Criterion) -> str:
    metric = METRICS[criterion.metric].label if criterion.metric in METRICS else criterion.metric
    threshold = f"at a threshold of {percent(criterion.threshold)}" if criterion.threshold else ""
    subject = ", ".join(filter(None, [metric, threshold, levels_in_words(criterion, quote="")]))
    interval = f"the whole {percent(criterion.confidence or plan.analysis.confidence)} interval"
    judged = interval if criterion.rule == "interval" else "the estimate alone"
    return f"{subject}: {judged} must be {required(criterion.at_least, criterion.at_most)}."


def describe(planned: Planned) -> list[Block]:
    """All but the criteria."""
    blocks = describe_plan(planned)
    if stages := planned.plan.analysis.stages:
        at_most = Facts([("Most looks", str(stages.looks)), ("Most patients", f"{stages.patients:,}")])
        blocks = [Heading("Stages"), at_most, *blocks]
    for analysis in planned.plan.analyses or []:
        blocks += [Heading(f"Further analysis: {analysis.title or analysis.id}"), changes(planned, analysis)]
    return blocks


def amendments(versions: Sequence[Planned]) -> list[list[Change]]:
    """For each version but the first, how it reads differently from the one before."""
    return [
        [Change(key[1], old.get(key), new.get(key)) for key in new | old if old.get(key) != new.get(key)]
        for old, new in pairwise(map(_statements, versions))
    ]


def _statements(planned: Planned) -> dict[tuple[str, str], str]:
    """By heading and label."""
    plan, heading = planned.plan, ""
    found = {("", "Title"): plan.title}
    for criterion in plan.all_criteria:
        found["", f"The criterion {quoted(criterion.id)}"] = requirement(plan, criterion)
        found["", f"The rationale of {quoted(criterion.id)}"] = criterion.rationale
    for block in describe(planned):
        if isinstance(block, Heading):
            heading = block.text
        elif isinstance(block, Facts):
            found |= {(heading, label): text for label, text in block.pairs}
    return found
