"""The part of an evaluation that sees outcomes. It takes bytes and touches no store, so it can run anywhere."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from foreseal.engine.analysis.batches import mix_changed_between_looks
from foreseal.engine.analysis.characteristics import characteristics
from foreseal.engine.analysis.join_outcomes import dated_after_outcome, join_outcomes, rows_with_outcomes
from foreseal.engine.analysis.results import analyse
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.schema.base import Record
from foreseal.schema.characteristics import Characteristic
from foreseal.schema.findings import Distortion, Findings, FurtherFindings
from foreseal.schema.recorded import read_recorded
from foreseal.schema.results import SampleSummary
from foreseal.schema.study import Study
from foreseal.service.jobs.children import Children
from foreseal.tables.outcome_values import OutcomeValues


class Computed(Record):
    findings: Findings
    sample: SampleSummary
    dated_after_outcome: tuple[int, int] | None
    characteristics: list[Characteristic] | None
    further: list[FurtherFindings]
    mix_changed: bool | None


Compute = Callable[[Study, bytes, bytes], Computed]


def compute(study: Study, stored_input: bytes, stored_outcomes: bytes) -> Computed:
    blind_set, outcomes = BlindAnalysisSet.from_bytes(stored_input), OutcomeValues.from_bytes(stored_outcomes)
    del stored_input, stored_outcomes
    changed = mix_changed_between_looks(
        study, blind_set, lambda each, rows: rows_with_outcomes(each, rows, outcomes)[0]
    )
    if changed:
        study = study.model_copy(update={"share": study.share.model_copy(update={"mix_changed": True})})
    analysed = join_outcomes(study, blind_set, outcomes)
    with ThreadPoolExecutor(1) as beside:  # sorting the rows for the analysis leaves a core free
        describing = beside.submit(characteristics, study, analysed.traits, blind_set.development)
        findings, sample, described = analyse(study, analysed), analysed.sample, describing.result()
    late, further, studies = [dated_after_outcome(study, blind_set, outcomes)], [], study.further
    for analysis in study.plan.analyses or []:
        varied, rows = studies[analysis.id], blind_set.further[analysis.id]
        analysed = join_outcomes(varied, rows, outcomes)
        found = dict(analyse(varied, analysed))
        further.append(FurtherFindings(**found, id=analysis.id, title=analysis.title, sample=analysed.sample))
        late.append(dated_after_outcome(varied, rows, outcomes))
    most_late = max(filter(None, late), default=None)
    return Computed(
        findings=findings.model_copy(update={"distortions": _distortions([findings, *further])}),
        sample=sample,
        dated_after_outcome=most_late,
        characteristics=described,
        further=[each.model_copy(update={"distortions": None}) for each in further],
        mix_changed=changed or None,
    )


def _distortions(analyses: list[Findings]) -> list[Distortion] | None:
    """Those that bear on the verdict, in one list. A list for each would measure the patients who were left out."""
    failed = [each for each in analyses if any(criterion.status == "not_met" for criterion in each.criteria)]
    return sorted({name for each in failed or analyses for name in each.distortions or []}) or None


@dataclass(frozen=True)
class Apart:
    children: Children

    def compute(self, study: Study, stored_input: bytes, stored_outcomes: bytes) -> Computed:
        """The same, in a child process."""
        parts = [study.model_dump_json().encode(), stored_input, stored_outcomes]
        del stored_input, stored_outcomes  # each part is freed as it is sent
        (computed,) = self.children.run(parts)
        return Computed.model_validate_json(computed)


def answer(parts: list[bytes]) -> list[bytes]:
    """The child's side of `Apart.compute`."""
    computed = compute(read_recorded(Study, parts.pop(0), "the study"), parts.pop(0), parts.pop(0))
    return [computed.model_dump_json().encode()]
