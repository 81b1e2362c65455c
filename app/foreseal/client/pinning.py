"""The keys that the caller trusts, and the checks that tie the service's replies to them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.entries import open_receipt
from foreseal.attest.keys import load_public_keys
from foreseal.attest.verification import VerifiedReport
from foreseal.schema.base import digest
from foreseal.schema.errors import Invalid, NotAuthentic
from foreseal.schema.evaluations import Bundle
from foreseal.schema.registration import PlanView

Key = str | os.PathLike[str] | Ed25519PublicKey
"""A public key, or the path of a PEM file that holds one or more."""


def load_keys(keys: Key | Iterable[Key]) -> list[Ed25519PublicKey]:
    if isinstance(keys, Ed25519PublicKey):
        return [keys]
    if not isinstance(keys, str | os.PathLike):
        return [loaded for key in keys for loaded in load_keys(key)]
    try:
        return load_public_keys(Path(keys).expanduser().read_bytes())
    except Invalid as error:
        raise Invalid(f"{keys}: {error}") from None


def check_receipt(plan: PlanView, keys: Sequence[Ed25519PublicKey]) -> None:
    """Raises unless a pinned key vouches that this very plan is in the log."""
    proven, _ = open_receipt(plan.receipt, keys)
    proven.require(subject=plan.id, plan_version=plan.version, digest=plan.digest)
    if digest(plan.plan) != plan.digest:
        raise NotAuthentic(f"plan {plan.id} as shown is not the plan that was logged")


def open_report(bundle: Bundle, plan: PlanView, keys: Sequence[Ed25519PublicKey]) -> VerifiedReport:
    """The report, if it is authentic and is of this version of this plan. Another plan's would verify just as well."""
    verified = verify_bundle(bundle, keys, receipt=plan.receipt).require()
    if (verified.statement.plan_id, verified.digests["plan"]) != (plan.id, plan.digest):
        found = f"version {verified.statement.plan_version} of {verified.statement.plan_id}"
        raise NotAuthentic(f"the report is of {found}; expected version {plan.version} of {plan.id}")
    return verified
