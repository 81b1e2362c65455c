"""The part of an evaluation that sees outcomes. It takes bytes and touches no store, so it can run anywhere."""

from dataclasses import dataclass

from foreseal.engine.analysis import analyse
from foreseal.engine.assembly import assemble, dated_after_outcome
from foreseal.engine.findings import Findings
from foreseal.engine.selection import Prepared
from foreseal.schema.results import SampleSummary
from foreseal.schema.study import Study
from foreseal.tables import OutcomeValues


@dataclass(frozen=True)
class Computed:
    findings: Findings
    sample: SampleSummary
    dated_after_outcome: tuple[int, int] | None


def compute(study: Study, stored_input: bytes, stored_outcomes: bytes) -> Computed:
    prepared, outcomes = Prepared.from_bytes(stored_input), OutcomeValues.from_bytes(stored_outcomes)
    analysed = assemble(study, prepared, outcomes)
    return Computed(analyse(study, analysed), analysed.sample, dated_after_outcome(study, prepared, outcomes))
