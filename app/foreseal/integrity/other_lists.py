"""A model's other development data: the lists of its other registrations, and the cohorts that recalibrated it.

Registering a model again, with another list or none, must not hide an overlap. So the checks against development run
on every list. A list that its owner has dropped, by withdrawing that registration or erasing the list, may have been
a mistake. An overlap with it therefore fails no check, but is an override, which a standard has to accept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from foreseal.integrity.checks import CHECKS
from foreseal.integrity.evidence import Evidence
from foreseal.integrity.linkage.development import Overlap
from foreseal.schema.report import Check, Override

Effect = Literal["fails", "overrides", "noted"]
_OF_SETTING = ("site_overlap", "temporal_order")
_AGAINST_DEVELOPMENT = ("patient_overlap", "duplicate_records", *_OF_SETTING)


@dataclass(frozen=True)
class OtherList:
    described: str
    """Whose list it is, as the words after 'the'."""
    entry: int
    """Where it entered the log."""
    overlap: Overlap | None
    """None if the list was erased."""
    effect: Effect
    """What an overlap with it does."""
    says_where_and_when: bool = False
    """Whether the model is not known to be new to a site or a time, unless this list shows that too."""


def with_other_lists(
    checks: Sequence[Check], evidence: Evidence, lists: Sequence[OtherList]
) -> tuple[list[Check], list[Override]]:
    by_name, overrides = {check.check: check for check in checks}, []

    def add(name: str, sentence: str, **changes: object) -> None:
        by_name[name] = by_name[name].model_copy(update={"detail": f"{by_name[name].detail} {sentence}", **changes})

    for other in lists:
        which = other.described
        if other.overlap is None:
            add("patient_overlap", erased := f"The {which}, was erased and could not be compared.")
            if other.effect == "overrides":
                overrides.append(Override(kind="dropped_development_list", detail=erased))
            for name in _OF_SETTING if other.says_where_and_when else ():
                if by_name[name].status == "passed":
                    add(name, erased, status="not_checked")
            continue
        add("patient_overlap", f"The {which}, was compared too.")
        for name in _AGAINST_DEVELOPMENT:
            found = CHECKS[name](replace(evidence, development=other.overlap, originals=None)).named(name)
            sentence = f"Against the {which}: {found.detail}"
            doubtful = found.status in ("noted", "not_checked") and by_name[name].status == "passed"
            if doubtful and other.says_where_and_when and name in _OF_SETTING:
                add(name, sentence, status=found.status)
            if found.status != "failed" or by_name[name].bars_approval:
                continue
            if other.effect == "fails":
                add(name, sentence, status="failed", waivable=None, patients=found.patients, rows=found.rows)
                continue
            add(name, sentence, status="noted" if by_name[name].status == "passed" else by_name[name].status)
            if other.effect == "overrides":
                overrides.append(Override(kind="dropped_development_list", detail=sentence))
    return list(by_name.values()), overrides
