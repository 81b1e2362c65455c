"""Keys are rotated under running servers, and nothing that was stored or signed is lost."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap

from foreseal.schema.access import OPERATOR
from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.service.operations.rotation import rotate_keys
from foreseal.store.keys import SIGNING, WRAPPING
from foreseal.store.mutable_tables import BlobKey
from tests.operations.site import logged, public_keys, sealed_plan, verifies
from tests.operations.write_faults import Faults
from tests.support.driver import refused


def test_old_reports_verify_and_sealed_data_opens_without_the_old_keys(site):
    with site.serving() as (deployment, admin):
        earlier, waiting = admin.evaluate(sealed_plan(admin))["evaluation"], sealed_plan(admin)
        old = deployment.keyring.current()
        for retired in site.command("rotate-keys").stdout.splitlines()[1:3]:
            Path(retired).unlink()
        later = admin.evaluate(waiting)["evaluation"]
        new_key, old_key = public_keys(admin)
        assert verifies(admin, earlier, [old_key, new_key]) and verifies(admin, later, [new_key])
        assert not verifies(admin, later, [old_key]) and not verifies(admin, earlier, [new_key])
        assert logged(admin, subject=deployment.id) == ["deployment_created", "keys_rotated"]
        for wrapped in deployment.database.all(sa.select(BlobKey.wrapped)):
            with pytest.raises(InvalidUnwrap):
                old.unwrap(wrapped)
    with site.open() as restarted:
        assert restarted.pseudonym_secret == deployment.pseudonym_secret
    assert site.command("check").exit_code == 0


@pytest.mark.parametrize(("key", "changed"), [("signing", {"signing_key"}), ("wrapping", {"wrapping_key"})])
def test_one_key_can_be_rotated_alone(embedded, key, changed):
    with embedded.serving() as (deployment, admin):
        embedded.command("rotate-keys", "--key", key)
        before, after = (entry["details"] for entry in admin.entries(subject=deployment.id))
    assert {name for name in before if before[name] != after[name]} == {"row", *changed}


def test_a_blob_staged_before_a_rotation_is_wrapped_with_the_new_key(site):
    with site.open() as deployment, deployment.blobs.staging() as staging:
        blob = staging.put(b"content", "scope")
        site.command("rotate-keys")
        with deployment.log.writing(OPERATOR) as writing:
            staging.keep(writing.session)
        assert deployment.blobs.read(blob) == b"content"


def test_a_server_that_lacks_the_new_keys_writes_nothing_until_it_has_them(site, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    site.command("create-keys", ours)
    shutil.copytree(ours, theirs)
    with site.serving(keys_dir=theirs) as (_, admin):
        plan = sealed_plan(admin)
        with pytest.raises(Misconfigured, match="no unused signing key"):
            site.command("rotate-keys", FORESEAL_KEYS_DIR=str(ours))
        site.command("create-keys", ours)
        site.command("rotate-keys", FORESEAL_KEYS_DIR=str(ours))
        size = admin.log_size()
        for attempt in (admin.model, lambda: admin.unblind(plan), lambda: admin.send("GET", "/readyz")):
            with refused(503):
                attempt()
        assert admin.log_size() == size
        shutil.copytree(ours, theirs, dirs_exist_ok=True)
        assert admin.evaluate(plan)["verdict"]


@pytest.mark.parametrize("mode", ["not stored", "stored but reported failed"])
def test_a_rotation_that_fails_at_any_write_loses_nothing(site, mode, monkeypatch):
    with site.serving() as (deployment, admin):
        plan, faults = sealed_plan(admin), Faults(deployment, mode, monkeypatch)
        for _ in faults.in_turn():
            try:
                rotate_keys(deployment, [SIGNING, WRAPPING])
            except Unavailable:
                assert site.command("check").exit_code == 0
        assert len(faults.struck) > 3
    with site.serving() as (_, admin):
        assert verifies(admin, admin.evaluate(plan)["evaluation"])
