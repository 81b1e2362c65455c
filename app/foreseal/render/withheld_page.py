"""A withheld look as a page. It is drawn from the signed statement, which holds no result."""

from collections.abc import Sequence

from foreseal.approval import Judgement, judge_statement
from foreseal.render.outline import Banner, Facts, Outline, Status
from foreseal.schema.evaluations import NoteView
from foreseal.schema.report import WithheldLook
from foreseal.wording import in_words, moment, percent, place_in_series

_WHY = "Nothing else about the outcomes is told, so that the looks still to come keep their error rate."


def withheld_outline(look: WithheldLook, notes: Sequence[NoteView], judgement: Judgement | None) -> Outline:
    judgement = judgement or judge_statement(look, None, notes=notes)
    (shortfall,) = judgement.shortfalls
    said = "the study goes on" if judgement.verdict == "continue" else in_words(judgement.verdict or "").lower()
    standing = Status(f"Not approved: {said}", "unsure" if judgement.verdict == "continue" else "bad")
    facts = {
        "Model": f"{look.model.name}, version {look.model.version}",
        "Plan": f"{look.plan_id}, version {look.plan_version}",
        "Dataset": look.dataset,
        "Look": place_in_series(look.look),
        "Confidence": f"{percent(look.confidence)}, for the plan's {percent(look.plan.analysis.confidence)}",
        "Issued": moment(look.issued_at),
    }
    remarks = [(f"{in_words(note.kind)}, {moment(note.added_at)}", note.text) for note in notes]
    return Outline(
        kicker="Foreseal withheld look",
        title=look.plan.title,
        standing=standing,
        void=False,
        opening=[
            Banner(standing, [shortfall.detail, _WHY, shortfall.remedy]),
            Facts([*Facts.of(facts).pairs, *remarks]),
        ],
        sections=[],
        footer=f"{look.evaluation}, issued {moment(look.issued_at)}",
    )
