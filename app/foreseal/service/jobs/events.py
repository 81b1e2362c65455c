"""The messages that one entry of the log gives rise to.

They depend only on the log up to that entry. A receiver that has been away therefore hears what it would have heard
at the time, and a message that is sent again is the same message.

An approval changes at an entry if it is not the same just before and just after it. No list says which types of entry
can do that. An entry about an evaluation, its plan or its dataset puts the whole family of its model in question.
"""

from collections.abc import Collection, Sequence
from functools import partial
from operator import eq

from foreseal.approval import judge_statement
from foreseal.schema.log import Entry
from foreseal.schema.webhooks import EventType, MessageData, WebhookMessage
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import abridged_reports, as_seen, records_among
from foreseal.service.protocol.notes import note_view
from foreseal.store.histories import EvaluationHistory
from foreseal.store.queries.past import PastEvaluations, models_evaluated


def events_at(
    deployment: Deployment, position: int, entry: Entry, wanted: Collection[EventType]
) -> list[WebhookMessage]:
    """For a webhook that asked for `wanted`. Nobody may be left with an outdated approval, so changes go to all."""
    is_restore = entry.type == "database_restored"
    own = [type for type in {*wanted, "database_restored"} if type == entry.type]
    about = MessageData(entry=position, subject=entry.subject)
    before: dict[str, MessageData] = {}
    after: dict[str, MessageData] = {}
    if models := models_evaluated(deployment.database, None if is_restore else entry.subject):
        past = PastEvaluations(deployment.database, {model.family for model in models})
        earlier, later = past.at(position - 1), past.at(position)
        if own or earlier != later:
            before, after = (_standings(deployment, each, past.own, about) for each in (earlier, later))

    def is_news(id: str) -> bool:
        was, now = before.get(id, about).approved, after[id].approved
        if was is None:
            return bool(now) and "approval_changed" in wanted
        # After a restore that lost entries, the receiver may have heard of changes that the log no longer has.
        return was != now or (is_restore and bool(entry.details.get("losses_unknown")))

    return [
        *(WebhookMessage(type=type, timestamp=entry.time, data=after.get(entry.subject, about)) for type in own),
        *(
            WebhookMessage(type="approval_changed", timestamp=entry.time, data=after[id])
            for id in filter(is_news, after)
        ),
    ]


def _standings(
    deployment: Deployment, evaluations: Sequence[EvaluationHistory], wanted: set[str], about: MessageData
) -> dict[str, MessageData]:
    reports = abridged_reports(deployment, evaluations)
    models = deployment.exposure.models({each.row.model for each in evaluations})
    records = records_among(deployment, models.values(), evaluations)

    def standing(evaluation: EvaluationHistory) -> MessageData:
        row, notes = evaluation.row, [*map(note_view, evaluation.notes)]
        report, record = reports.get(row.id), as_seen(records[row.model], partial(eq, row.project))
        judged = report and judge_statement(report, record, notes=notes)
        return MessageData(
            entry=about.entry,
            subject=about.subject,
            evaluation=row.id,
            plan=row.plan,
            model=row.model,
            dataset=row.dataset,
            project=row.project,
            verdict=judged and judged.verdict,
            approved=judged and not judged.shortfalls,
        )

    return {each.row.id: standing(each) for each in evaluations if each.row.id in wanted}
