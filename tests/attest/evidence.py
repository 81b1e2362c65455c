"""A small log with one report in it, written without the service, so that a test can make it lie."""

import base64
import hashlib
from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint, sign_checkpoint
from foreseal.attest.dsse import sign_envelope
from foreseal.attest.statement import write_statement
from foreseal.schema.base import canonical, digest
from foreseal.schema.evaluations import Bundle, NoteView
from foreseal.schema.log import Consistency, Entry, IncludedLeaf, Receipt
from foreseal.schema.report import Report

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
OTHER_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
KEYS = [KEY.public_key()]
ORIGIN = "foreseal/test"
NOW = datetime(2025, 3, 1, 12, 0, 0, 250, tzinfo=UTC)
MODEL_FILE = b"weights"
ARTIFACT = hashlib.sha256(MODEL_FILE).hexdigest()
FIRST_VERSION = "1" * 64
CRITERION = {"id": "auroc", "metric": "auroc", "rule": "interval", "at_least": 0.7, "rationale": "Agreed"}
JUDGED = CRITERION | {"status": "met", "estimate": 0.8, "lower": 0.7, "upper": 0.9, "confidence": 0.95}
NOTES = [("departure", "One site closed early"), ("departure", "Zürich sent a second file")]


def make_report(**changes):
    claim = {"status": "not_assessed", "statement": "", "limits": []}
    prose = dict.fromkeys(["target", "population", "prediction_time", "horizon", "unit_of_analysis", "action"], "x")
    reference = {"kind": "tissue", "description": "x", "independent_of_model": True}
    opening = {
        "salt": "ab" * 16,
        "sha256": "cd" * 32,
        "commitment": hashlib.sha256(b"\xab" * 16 + b"\xcd" * 32).hexdigest(),
    }
    fields = {
        "evaluation": "evaluation_1",
        "origin": ORIGIN,
        "issued_at": NOW,
        "verdict": "met",
        "criteria_verdict": "met",
        "criteria": [JUDGED | {"imprecise": False}],
        "claims": dict.fromkeys(["clinical_validity", "modelled_utility", "demonstrated_benefit"], claim),
        "sample": {"rows": 9, "patients": 9, "excluded": [], "cohort_rows": 9, "cohort_patients": 9},
        "blinding": {"outcomes_after_plan": False, "separate_custodian": True},
        "curves": {},
        "plan": {
            "title": "A plan",
            "model": "model_1",
            "dataset": "dataset_1",
            "context": prose | {"reference_standard": reference},
            "design": {"separation": ["patient"]},
            "criteria": [CRITERION],
        },
        "plan_id": "plan_1",
        "plan_version": 2,
        "amendments": [
            {"version": 2, "reason": "x", "changed": [], "previous_digest": FIRST_VERSION, "amended_at": NOW}
        ],
        "look": {"number": 1, "plans": 1},
        "model": {
            "name": "m",
            "version": "1",
            "predictor": {"kind": "external", "sha256": ARTIFACT},
            "artifact_sha256": ARTIFACT,
        },
        "data": {
            "id": "dataset_1",
            "name": "d",
            "id_namespace": "n",
            "min_group_size": 10,
            "columns": {"patient_id": "id", "usable": ["risk"]},
            "outcome": {"name": "o", "kind": "binary", "column": "y", "event": "1"},
            "files": [{"part": "cohort", "replaced": False, **opening}],
        },
        "software": {},
        "results": [{"metric": "auroc", "estimate": 0.8, "lower": 0.7, "upper": 0.9, "method": "x"}],
    }
    lists = ["integrity", "metrics", "sensitivity_analyses", "remarks", "other_plans", "timeline"]
    return Report.model_validate(dict.fromkeys(lists, ()) | fields | changes)


def entry(kind, subject, of="0" * 64, /, **details):
    return Entry(type=kind, time=NOW, principal="analyst_1", subject=subject, digest=of, details=details)


def honest_entries(report, notes=NOTES):
    plan, model = digest(report.plan), digest(report.model)
    unblinding = {"plan": "plan_1", "plan_version": 2, "plan_digest": plan, "model_digest": model}
    return [
        entry("plan_registered", "plan_1", FIRST_VERSION, plan_version=1, model_digest=model),
        entry("plan_amended", "plan_1", plan, plan_version=2, model_digest=model),
        entry("unblinded", "evaluation_1", digest(report.data), dataset="dataset_1", **unblinding),
        entry("report_issued", "evaluation_1", hashlib.sha256(write_statement(report)).hexdigest(), notes=0),
        *(
            entry("note_added", "evaluation_1", digest({"kind": kind, "text": text}), kind=kind, number=number)
            for number, (kind, text) in enumerate(notes, start=1)
        ),
    ]


def encoded(hashes):
    return [base64.b64encode(node).decode() for node in hashes]


class Log:
    """The given entries, each after two that are about something else."""

    def __init__(self, entries, filler="file_1"):
        self.leaves, self.nodes, self.indexes = [], {}, []
        for own in entries:
            for item in (entry("file_uploaded", filler), entry("file_uploaded", filler), own):
                self.nodes |= merkle.nodes_to_store(len(self.leaves), canonical(item), self.read)
                self.leaves.append(canonical(item))
            self.indexes.append(len(self.leaves) - 1)

    def read(self, addresses):
        return [self.nodes[address] for address in addresses]

    def head(self, size=None):
        size = len(self.leaves) if size is None else size
        return Checkpoint(ORIGIN, size, merkle.tree_root(size, self.read))

    def included(self, index, size):
        proof = encoded(merkle.prove_inclusion(index, size, self.read))
        return IncludedLeaf(index=index, leaf=encoded([self.leaves[index]])[0], proof=proof)

    def receipt(self, version):
        size = self.indexes[version - 1] + 1
        return Receipt(entry=self.included(size - 1, size), checkpoint=sign_checkpoint(self.head(size), KEY))

    def bundle(self, report, notes=NOTES):
        size = len(self.leaves)
        return Bundle(
            envelope=sign_envelope(write_statement(report), KEY),
            entries=[self.included(index, size) for index in self.indexes],
            notes=[NoteView(kind=kind, text=text, author="analyst_1", added_at=NOW) for kind, text in notes],
            checkpoint=sign_checkpoint(self.head(), KEY),
            consistency=[
                Consistency(old=index + 1, hashes=encoded(merkle.prove_consistency(index + 1, size, self.read)))
                for index in self.indexes[:2]
            ],
        )


def honest_bundle(report=None, notes=NOTES):
    report = report or make_report()
    return Log(honest_entries(report, notes)).bundle(report, notes)
