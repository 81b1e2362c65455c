"""Clients that never give up, and the record of all that they were told."""

import random
import secrets
import threading
import time
from dataclasses import dataclass, field

import httpx

from tests.support.driver import Driver
from tests.support.studies import cohort, firm, plan_document

_TRANSPORT = httpx.HTTPTransport(trust_env=False)


@dataclass
class Ledger:
    writes: list[tuple[str, str]] = field(default_factory=list)
    """The type and subject of the entry that each acknowledged write must have."""
    checkpoints: set[str] = field(default_factory=set)
    reports: dict[str, bytes] = field(default_factory=dict)
    standing: list[str] = field(default_factory=list)
    """The approved evaluations that are kept until the database has been copied, to be retracted then."""
    ended: list[str] = field(default_factory=list)
    """The evaluations that were approved until a retraction, or a failure of their model, was acknowledged."""
    revived: set[str] = field(default_factory=set)
    erased: list[str] = field(default_factory=list)
    setbacks: list[str] = field(default_factory=list)


class Persistent:
    """Sends each request to a server picked at random, until one gives an answer other than 429 or 503."""

    def __init__(self, urls, ledger, deadline):
        self._urls, self._ledger, self._deadline = urls, ledger, deadline
        self.gate = threading.Event()
        """Requests wait while it is clear."""
        self.gate.set()
        self._http = httpx.Client(timeout=300, trust_env=False, transport=_TRANSPORT)

    def give_up(self):
        self._deadline = 0
        self.gate.set()

    def request(self, method, path, **options):
        while time.monotonic() < self._deadline:
            self.gate.wait()
            try:
                response = self._http.request(method, random.choice(self._urls) + path, **options)
                if response.status_code not in (429, 503):
                    return response
                self._ledger.setbacks.append(f"requests answered {response.status_code}")
                time.sleep(0.4)
            except httpx.ConnectError:
                time.sleep(0.1)
            except httpx.TransportError:
                self._ledger.setbacks.append("requests cut off")
        raise TimeoutError("The round is out of time.")


class Client:
    def __init__(self, http, token, ledger):
        self._api, self._ledger = Driver(http, token), ledger

    def work_until(self, stop):
        while not stop.is_set():
            model = self.model()
            evaluation, dataset, file = self.study(model, random.choice([200, 1_000, 5_000]))
            approved, sequel = self._is_approved(evaluation), random.choice(["retract", "fail", "erase", None])
            if sequel == "retract":
                self._retract(evaluation)
            elif sequel == "fail":
                self.study(model, 1_000, at_least=0.98)
            elif sequel == "erase":
                self._api.erase(dataset)
                self._ledger.erased.append(self._wrote("erased", dataset))
                self._wrote("erased", file)
            if approved and sequel in ("retract", "fail"):
                self._ledger.ended.append(evaluation)
            elif approved and sequel is None:
                self._ledger.standing.append(evaluation)

    def earn_approval(self):
        evaluation, *_ = self.study(self.model(), 1_000)
        assert self._is_approved(evaluation)
        self._ledger.standing.append(evaluation)

    def end_approval(self, evaluation):
        self._retract(evaluation)
        self._ledger.ended.append(evaluation)

    def model(self):
        return self._wrote("model_registered", self._api.model())

    def study(self, model, patients, at_least=0.6):
        api = self._api
        # Under a shared column name, each restarted server would first read every earlier cohort to look for repeats.
        risk = f"risk_{secrets.token_hex(4)}"
        file = self._wrote("file_uploaded", api.upload(cohort(patients).rename({"risk": risk})))
        dataset = self._wrote("dataset_registered", api.dataset(file=file, usable=[risk]))
        predictions = {"column": risk, "scale": "probability"}
        plan = api.post("/v1/plans", plan_document(model, dataset, predictions=predictions, criteria=firm(at_least)))
        self._wrote("plan_registered", plan["id"])
        amended = api.amend(plan["id"], title="Amended while blind")
        self._wrote("plan_amended", plan["id"])
        self._ledger.checkpoints |= {plan["receipt"]["checkpoint"], amended["receipt"]["checkpoint"]}
        evaluation = self._wrote("unblinded", api.unblind(plan["id"]))
        path = f"/v1/evaluations/{evaluation}"
        while (view := api.send("GET", path, headers={"Prefer": "wait=20"}).json())["state"] != "done":
            if view["state"] == "failed":
                self._ledger.setbacks.append(f"evaluations run again: {view['error']}")
                api.unblind(plan["id"])
        self._ledger.reports[self._wrote("report_issued", evaluation)] = api.send("GET", f"{path}/report").content
        return evaluation, dataset, file

    def _retract(self, evaluation):
        self._api.retract({"evaluation": evaluation})
        self._wrote("note_added", evaluation)

    def _is_approved(self, evaluation):
        return self._api.get(f"/v1/evaluations/{evaluation}")["approved"]

    def _wrote(self, type, subject):
        self._ledger.writes.append((type, subject))
        if random.random() < 0.5:
            self._ledger.checkpoints.add(self._api.send("GET", "/v1/log/checkpoint").text)
        elif latest := self._ledger.ended[-3:]:  # the ones that a restore is likeliest to bring back
            self._ledger.revived.update(filter(self._is_approved, random.sample(latest, 1)))
        return subject
