"""Each patient's outcome gets one look. This words what `exposure_rules` found for the analysed rows."""

import numpy as np

from foreseal.integrity.evidence import Evidence, Finding
from foreseal.integrity.exposure import EXPOSED, FAILING, WAIVABLE, Cause
from foreseal.integrity.wording import listing

_WORDING: dict[Cause, str] = {
    "before_plan": "Unblinded for this outcome before this plan was frozen",
    "completed_late": "Unblinded once this model and its criteria were registered, but before this plan was frozen",
    "after_attempts": "Tried by a holdout's attempts before this plan was frozen, with their results withheld",
    "uncounted": "First unblinded by a look that did not count this plan among its rivals",
    "earlier_plan": "Covered by an earlier plan for this model that has not been met",
    "dropped_plan": "Covered by an earlier plan for this model that was dropped after their first look, or retracted",
    "after_shortfall": "Covered by an earlier plan for this model that was met, but did not earn an approval",
    "lost": "Unblinded for this outcome in an evaluation that a restore of the database has lost",
    "lost_later": "Unblinded once this model and its criteria were registered, by a look that a restore has lost",
    "used_up": "In a holdout that is used up, since an attempt was met or was the last",
    "staged": "Shared between a staged plan and another",
    "attempt": "Tried by earlier attempts, which were told only that they had not passed",
    "rerun": "Unblinded for this very plan and these files, in an evaluation that a restore of the database has lost",
    "after_plan": "Unblinded for another plan, after this one was frozen",
    "other_outcome": "Unblinded for another outcome",
    "returning": "Unblinded for earlier episodes, and back with later ones",
    "declared": "Matched with an earlier look, but declared by a custodian to be other patients",
}
_IN_ORDER = (
    "A model's plans go in the order of their registration, and stop at the first that is not met. An earlier one that "
    "still waits can be evaluated first, or withdrawn. If its patients have had a look by then, this plan will need a "
    "waiver. Behind one that was not met, use other patients."
)
_ELSEWHERE = (
    "Validate on patients who have not been unblinded; 'exposed' in design.exclude leaves these out. If they are other "
    "patients, the custodian can declare that. If the outcomes were wrong, the custodian can correct that evaluation. "
    "If other data was, they can retract it, and a plan with the same model and criteria can then be waived."
)
_BY_WAIVER = (
    "The model and its criteria were registered before any result was told. If you unblind all the same and they are "
    "met, the shortfall is 'overridden', which whoever relies on the report can accept."
)
_USED_UP = (
    "Validate on other patients. If the last attempt was made on wrong data, the custodian can retract each of that "
    "model's attempts, and register the right data as a new dataset. A plan there with the same model and criteria can "
    "then be waived."
)
_ALONE = (
    "A staged plan must be the only plan on its patients. Withdraw one of the two, or wait for a study that has begun "
    "to end. Once it has, 'exposed' in design.exclude leaves its patients out."
)


def check(evidence: Evidence) -> Finding:
    sentences = [f"Compared {evidence.everyone} with every earlier unblinding, by id, by outcome and by content."]
    failing, noted = np.zeros_like(evidence.analysed), np.zeros_like(evidence.analysed)
    causes = set()
    for cause, wording in _WORDING.items():
        found = [item for item in evidence.exposures if item.cause == cause and (item.rows & evidence.analysed).any()]
        if found:
            rows = np.logical_or.reduce([item.rows for item in found]) & evidence.analysed
            sentences.append(f"{wording}: {evidence.count(rows)}, in {listing(item.source for item in found)}.")
            (failing if cause in FAILING else noted)[rows] = True
            causes.add(cause)
    if failing.any():
        if not (only := causes.intersection(FAILING).difference(WAIVABLE)):
            sentences.append(_BY_WAIVER)
            if causes.intersection(FAILING).issubset(EXPOSED):
                sentences.append("Or leave out the exposed patients, if a tenth of the study would be left.")
            return Finding("failed", " ".join(sentences), evidence.count(failing), waivable=True)
        remedy = _IN_ORDER if only == {"earlier_plan"} else _ALONE if only == {"staged"} else _ELSEWHERE
        remedy = _USED_UP if "used_up" in only else remedy
        return Finding("failed", " ".join([*sentences, remedy]), evidence.count(failing))
    if not noted.any():
        sentences.append("No patient was found in one.")
    if evidence.rivals > 1:
        sentences.append(f"{evidence.rivals} models had plans on these patients, and share the error rate.")
    return Finding("noted" if noted.any() else "passed", " ".join(sentences), evidence.count(noted))
