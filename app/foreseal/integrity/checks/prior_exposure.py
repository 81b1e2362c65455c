"""Each patient's outcome is looked at once: nobody may have chosen this model or plan after seeing it."""

import numpy as np

from foreseal.integrity.evidence import FAILING, Cause, Evidence, Finding
from foreseal.integrity.wording import listing

WORDING: dict[Cause, str] = {
    "before_plan": "Unblinded for this outcome before this plan was frozen",
    "same_model": "Already unblinded for this outcome and this same model",
    "spare_plan": "Unblinded for this outcome while this model had another plan to choose from",
    "erased": "Unblinded for this outcome, and an erasure since hides whether this model was involved",
    "forgotten": "Unblinded for this outcome in an evaluation that a restore of the database has lost",
    "rerun": "Unblinded for this very plan, in an evaluation that a restore of the database has lost",
    "rival": "Unblinded for a rival model, after this plan was frozen",
    "other_outcome": "Unblinded for another outcome",
    "returning": "Unblinded for earlier episodes, and back with later ones",
    "same_file": "In a file unblinded under another namespace, too coarse to show whether they are the same people",
}


def check(evidence: Evidence) -> Finding:
    sentences = [
        f"Compared {evidence.everyone} with every earlier unblinding: by id within '{evidence.cohort.namespace}', "
        "and by content as far as that tells patients apart."
    ]
    failing, noted = np.zeros_like(evidence.analysed), np.zeros_like(evidence.analysed)
    for cause, wording in WORDING.items():
        found = [item for item in evidence.exposures if item.cause == cause and (item.rows & evidence.analysed).any()]
        if found:
            rows = np.logical_or.reduce([item.rows for item in found]) & evidence.analysed
            sentences.append(f"{wording}: {evidence.count(rows)}, in {listing(item.evaluation for item in found)}.")
            (failing if cause in FAILING else noted)[rows] = True
    if failing.any():
        sentences.append("Validate on patients not yet unblinded; 'exposed' in design.exclude leaves these out.")
        return Finding("failed", " ".join(sentences), evidence.count(failing))
    if noted.any():
        return Finding("noted", " ".join(sentences), evidence.count(noted))
    return Finding("passed", f"{sentences[0]} No patient was found in one.", evidence.count(failing))
