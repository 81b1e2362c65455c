"""What must hold when a round is over. Each function counts breaches, from what the API serves."""

from collections import Counter
from functools import partial

from foreseal.attest import merkle
from foreseal.attest.bundle import verify_bundle
from foreseal.attest.checkpoint import open_checkpoint
from foreseal.attest.entries import read_proof
from foreseal.attest.keys import load_public_key
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.evaluations import Bundle


def breaches(api, ledger):
    keys = [load_public_key(key["pem"].encode()) for key in api.get("/v1/keys")["keys"]]
    logged = Counter((entry["type"], entry["subject"]) for entry in api.entries(limit=1000))
    told, kinds = Counter(ledger.writes), {type for type, _ in ledger.writes}
    unblinded = [subject for type, subject in logged if type == "unblinded"]
    return {
        "acknowledged writes lost": (told - logged).total(),
        "writes made twice": sum(count for (type, _), count in (logged - told).items() if type in kinds),
        "unblindings without exactly one report": sum(logged["report_issued", id] != 1 for id in unblinded),
        "reports changed or not verifying": sum(not _stands(api, keys, *item) for item in ledger.reports.items()),
        "approvals revived": len(ledger.revived.union(filter(partial(_is_approved, api), ledger.ended))),
        "erasures undone": sum(api.get(f"/v1/datasets/{id}")["state"] != "erased" for id in ledger.erased),
        "checkpoints inconsistent with the last": _inconsistent(api, keys, ledger.checkpoints),
    }


def _is_approved(api, evaluation):
    return api.get(f"/v1/evaluations/{evaluation}")["approved"]


def _stands(api, keys, evaluation, first_seen):
    bundle = Bundle.model_validate(api.get(f"/v1/evaluations/{evaluation}/bundle"))
    same = api.send("GET", f"/v1/evaluations/{evaluation}/report").content == first_seen
    return same and all(step.status != "failed" for step in verify_bundle(bundle, keys).steps)


def _inconsistent(api, keys, notes):
    last, count = open_checkpoint(api.send("GET", "/v1/log/checkpoint").text, keys), 0
    for note in notes:
        try:
            seen = open_checkpoint(note, keys)
            proof = api.get("/v1/log/proof/consistency", old=min(seen.size, last.size), new=last.size)["hashes"]
            merkle.check_consistency(read_proof(proof), seen.size, seen.root, last.size, last.root)
        except NotAuthentic:
            count += 1
    return count
