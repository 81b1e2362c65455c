"""The example of each request in the OpenAPI document. In this order, with real ids, they make up one study."""

from typing import Any

from fastapi import Body

FILE, MODEL, DATASET, PLAN, PRINCIPAL = (
    f"{kind}_{'0' * 24}" for kind in ("file", "model", "dataset", "plan", "principal")
)

TABLE = "patient_id,risk,referred,cancer\n" + "".join(
    f"P{number},{risk},{referred},{cancer}\n"
    for number, (risk, referred, cancer) in enumerate(
        [(0.82, 1, "yes"), (0.47, 0, "yes"), (0.35, 1, "no"), (0.18, 1, "no"), (0.09, 0, "no"), (0.04, 0, "no")], 1
    )
)

_PLAN = {
    "title": "Biopsy referral, simulated cohort",
    "model": MODEL,
    "dataset": DATASET,
    "context": {
        "target": "Cancer on biopsy",
        "population": "Adults with a raised marker",
        "prediction_time": "First clinic visit",
        "horizon": "Present at that visit",
        "unit_of_analysis": "patient",
        "action": "Refer for biopsy",
        "reference_standard": {"kind": "tissue", "description": "Core biopsy of all", "independent_of_model": True},
    },
    "predictions": {"column": "risk", "scale": "probability"},
    "decision": {"threshold": 0.2, "comparator": {"column": "referred"}, "rationale": "Five biopsies for one cancer"},
    "design": {"separation": [], "independence": "The model was developed at another hospital"},
    "criteria": [
        {
            "id": "beats-current-care",
            "metric": "delta_net_benefit",
            "at_least": 0,
            "rule": "interval",
            "rationale": "It must do better than today's referrals",
        }
    ],
}

EXAMPLES: dict[str, Any] = {
    "principal": {"name": "model-pipeline", "roles": ["analyst"]},
    "roles": {"roles": ["analyst", "auditor"]},
    "expiry": {"expires_at": "2099-01-01T00:00:00Z"},
    "model": {"name": "biopsy-risk", "version": "3", "predictor": {"kind": "external", "sha256": "5e" * 32}},
    "dataset": {
        "name": "Clinic cohort",
        "id_namespace": "clinic-record-numbers",
        "file": FILE,
        "columns": {"patient_id": "patient_id", "usable": ["risk", "referred"]},
        "outcome": {"name": "cancer", "kind": "binary", "column": "cancer", "event": "yes", "non_event": "no"},
    },
    "file": {"file": FILE},
    "grant": {"principal": PRINCIPAL},
    "plan": _PLAN,
    "amendment": {"reason": "The board asked for 99% intervals", "plan": {**_PLAN, "analysis": {"confidence": 0.99}}},
    "withdrawal": {"reason": "A newer model replaces this one"},
    "unblinding": {"plan": PLAN},
    "note": {"kind": "departure", "text": "Two biopsies were read a week later than planned"},
    "correction": {
        "reason": "The event level was declared the wrong way round",
        "outcome": {"name": "cancer", "kind": "binary", "column": "cancer", "event": "no", "non_event": "yes"},
    },
    "recalibration": {"name": "biopsy-risk", "version": "3.1", "method": "intercept"},
    "signoff": {"meaning": "approve", "text": "Fit for the pilot ward"},
    "project": {"name": "Urology"},
    "project_standard": {"standard": {"name": "Urology board", "signoffs": 1}},
    "webhook": {"url": "https://deploy.example.org/foreseal", "events": ["approval_changed"]},
    "declaration": {"other_patients_than": DATASET, "reason": "Each extract numbers its rows from 1"},
    "confirmation": {"reason": "Our own records show no look or retraction since the backup"},
    "erasure": {"reason": "The retention period is over"},
    "value_sample_size": {"error_sd": 4, "r_squared": 0.6, "widths": {"mean_error": 1, "calibration_slope": 0.2}},
    "sample_size": {
        "prevalence": 0.2,
        "auroc": 0.8,
        "risks": {"logit_normal": [-1.8, 1.3]},
        "threshold": 0.2,
        "widths": {"oe_ratio": 0.2, "calibration_slope": 0.3, "auroc": 0.1, "standardized_net_benefit": 0.2},
    },
}


def example(name: str) -> Any:
    return Body(openapi_examples={name: {"summary": "Put in the ids from earlier replies", "value": EXAMPLES[name]}})
