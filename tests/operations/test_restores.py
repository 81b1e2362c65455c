"""Putting back an old database never quietly returns data to sealed."""

import shutil
import stat
import tarfile

import polars as pl
import pytest

from foreseal.schema.errors import Conflict, Damaged, Misconfigured
from foreseal.service.jobs.reporting import run_evaluation
from tests.operations.site import Site, logged, sealed_plan, verifies
from tests.support.driver import check, refused
from tests.support.studies import cohort


def shows_a_restore(report):
    in_timeline = any(event["type"] == "database_restored" for event in report["timeline"])
    return in_timeline and "restored" in str(report["claims"])


def test_a_database_behind_its_last_unblinding_starts_only_once_that_is_logged(site):
    with site.serving() as (_, admin):
        plan, put_back = sealed_plan(admin), site.copy_database()
        assert not shows_a_restore(admin.evaluate(plan))
    put_back()
    with pytest.raises(Misconfigured, match="foreseal log-restore"):
        site.open()
    assert "neither that unblinding nor a logged restore" in site.command("check").stdout
    assert "forgotten: 1." in site.command("log-restore").stdout
    with site.serving() as (_, admin):
        assert shows_a_restore(admin.evaluate(plan))
    assert site.command("check").exit_code == 0


def test_one_logged_restore_does_not_excuse_the_next(embedded):
    with embedded.serving() as (_, admin):
        embedded.command("log-restore")
        plan, put_back = sealed_plan(admin), embedded.copy_database()
        admin.evaluate(plan)
    put_back()
    with pytest.raises(Misconfigured, match="older copy"):
        embedded.open()


def test_a_server_that_saw_the_lost_entries_stops_writing(site):
    with site.serving() as (_, admin):
        plan, put_back = sealed_plan(admin), site.copy_database()
        admin.evaluate(plan)
        put_back()
        for attempt in (lambda: admin.amend(plan, title="Wiser now"), lambda: admin.send("GET", "/readyz")):
            with refused(503):
                attempt()


def test_a_server_that_never_saw_them_opens_no_outcomes(site):
    with site.serving() as (idle, unaware):
        plan, put_back = sealed_plan(unaware), site.copy_database()
        with site.serving() as (_, admin):
            admin.evaluate(plan)
        put_back()
        unaware.amend(plan, title="Wiser now")
        evaluation, opened = unaware.unblind(plan), []
        with pytest.raises(Misconfigured, match="older copy"):
            run_evaluation(idle, evaluation, 1, compute=lambda *parts: opened.append(parts))
        assert not opened
        site.command("log-restore")
        assert shows_a_restore(unaware.report(evaluation))


def test_a_backup_of_a_running_server_restores_on_another_machine(embedded, tmp_path):
    archive, elsewhere = tmp_path / "backup.tar", Site(tmp_path / "elsewhere")
    with embedded.serving() as (_, admin):
        evaluation, waiting = admin.evaluate(sealed_plan(admin))["evaluation"], sealed_plan(admin)
        embedded.command("backup", archive)
        before = logged(admin)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    shutil.rmtree(embedded.data_dir)
    elsewhere.command("restore", archive)
    with elsewhere.serving() as (_, admin):
        assert logged(admin) == [*before, "database_restored"] and verifies(admin, evaluation)
        assert shows_a_restore(admin.evaluate(waiting))


def test_a_restore_in_place_keeps_the_record_of_later_unblindings(embedded, tmp_path):
    with embedded.serving() as (_, admin):
        plan = sealed_plan(admin)
        embedded.command("backup", tmp_path / "backup.tar")
        admin.evaluate(plan)
        embedded.command("rotate-keys")
        with pytest.raises(Conflict, match="Stop it first"):
            embedded.command("restore", tmp_path / "backup.tar")
    assert "forgotten: 1." in embedded.command("restore", tmp_path / "backup.tar").stdout
    assert len(list(embedded.data_dir.glob("replaced-*/foreseal.db"))) == 1
    with embedded.serving() as (_, admin):
        assert admin.entries()[-1]["details"]["lost_unblindings"] == 1
        assert shows_a_restore(admin.evaluate(plan))


def test_a_damaged_database_is_called_that_and_can_be_replaced(embedded, tmp_path):
    with embedded.open():
        embedded.command("backup", tmp_path / "backup.tar")
    (embedded.data_dir / "foreseal.db").write_bytes(b"noise" * 1000)
    with pytest.raises(Damaged, match="restore a backup"):
        embedded.open()
    embedded.command("restore", tmp_path / "backup.tar")
    assert embedded.command("check").exit_code == 0


def test_a_backup_overwrites_nothing_and_leaves_out_mounted_keys(embedded, tmp_path):
    archive, mounted = tmp_path / "backup.tar", str(tmp_path / "mounted")
    embedded.command("create-keys", mounted)
    with embedded.open(keys_dir=mounted):
        embedded.command("backup", archive, FORESEAL_KEYS_DIR=mounted)
    with pytest.raises(Conflict, match="never overwrites"):
        embedded.command("backup", archive, FORESEAL_KEYS_DIR=mounted)
    with tarfile.open(archive) as tar:
        assert tar.getnames() == ["foreseal.db", "storage/deployment"]
    assert embedded.command("restore", archive, FORESEAL_KEYS_DIR=mounted).exit_code == 0


def test_a_wrong_or_spoilt_backup_changes_nothing(embedded, tmp_path):
    stranger, archive = Site(tmp_path / "stranger"), tmp_path / "backup.tar"
    with stranger.open(), embedded.serving() as (_, admin):
        sealed_plan(admin)
        embedded.command("backup", archive)
        before = logged(admin)
    with pytest.raises(Conflict, match="but the backup is of"):
        stranger.command("restore", archive)
    whole = archive.read_bytes()
    at = whole.rindex(b"foreseal-blob/1\n") + 60
    for spoilt in (b"no archive", whole[: len(whole) // 2], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
        archive.write_bytes(spoilt)
        with pytest.raises(Damaged):
            embedded.command("restore", archive)
    with embedded.serving() as (_, admin):
        assert logged(admin) == before


def test_a_lost_unblinding_still_counts_against_any_other_plan_on_its_patients(site):
    table, place = cohort(), {"id_namespace": "hospital"}
    with site.serving() as (_, admin):
        plan, put_back = admin.plan(admin.model(), admin.dataset(table, **place)), site.copy_database()
        lost = admin.evaluate(plan)["evaluation"]
    put_back()
    site.command("log-restore")
    with site.serving() as (_, admin):
        again = admin.dataset(pl.concat([table.head(50), cohort()]).with_columns(risk=pl.col("risk") / 2), **place)
        found = check(admin.preview(admin.model(), again), "prior_exposure")
        assert (found["status"], found["patients"]) == ("failed", 50) and lost in found["detail"]
        assert admin.study(cohort(), place)["verdict"] == "met"
        rerun = admin.evaluate(plan)
        assert (rerun["verdict"], check(rerun, "prior_exposure")["status"]) == ("met", "noted")


def test_a_later_backup_carries_what_is_known_of_a_lost_unblinding(embedded, tmp_path):
    with embedded.serving() as (_, admin):
        plan = sealed_plan(admin)
        embedded.command("backup", tmp_path / "first.tar")
        admin.evaluate(plan)
    embedded.command("restore", tmp_path / "first.tar")
    embedded.command("backup", tmp_path / "second.tar")
    elsewhere = Site(tmp_path / "elsewhere")
    elsewhere.command("restore", tmp_path / "second.tar")
    with elsewhere.serving() as (_, admin):
        admin.amend(plan, title="Wiser now")
        assert admin.evaluate(plan)["verdict"] == "not_independent"


@pytest.mark.parametrize(("namespace", "date"), [("hospital", "discharged"), ("renamed", "admitted")])
def test_the_file_of_a_lost_unblinding_stays_exposed_however_it_is_declared(embedded, namespace, date):
    table = cohort(admitted=["2024-01-01"] * 200, discharged=["2024-01-09"] * 200)
    with embedded.serving() as (_, admin):
        put_back = embedded.copy_database()
        admin.study(table, {"id_namespace": "hospital", "columns": {"date": "admitted"}})
    put_back()
    embedded.command("log-restore")
    with embedded.serving() as (_, admin):
        again = admin.study(table, {"id_namespace": namespace, "columns": {"date": date}})
        assert again["verdict"] == "not_independent"
