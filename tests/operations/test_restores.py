"""A restore brings back all that was written since the copy. Where it cannot, it approves nothing on older data."""

import shutil

import polars as pl
import pytest
import sqlalchemy as sa

from foreseal.schema.errors import Misconfigured
from foreseal.service.jobs.reporting import run_evaluation
from foreseal.store.tables import Fact, LogEntry, LogNode
from tests.operations.site import Site, approved_report, sealed_plan, verifies
from tests.support.driver import check, refused
from tests.support.studies import cohort, dataset_document, firm

pytestmark = pytest.mark.system


def rows_of(site):
    tables = [each.__table__ for each in (LogEntry, LogNode, *Fact.__subclasses__())]
    with site.as_owner() as connection:
        raw = {each.name: connection.execute(sa.text(f"SELECT * FROM {each.name}")) for each in tables}
        return {name: {tuple(row) for row in rows} for name, rows in raw.items()}


def lose_for_good(site, put_back, start):
    """Restores the database, with the journal unreadable from entry `start` on."""
    site.spoil_journal(start)
    put_back()
    assert "foreseal dataset confirm" in site.command("log-restore").stdout


def test_every_kind_of_fact_comes_back_as_it_was(site):
    with site.serving(webhook_hosts="127.0.0.1") as (deployment, admin):
        failing, leaver = admin.model(), admin.principal("analyst")
        retracted, corrected, undone = approved_report(admin), approved_report(admin), approved_report(admin, failing)
        erased, put_back = admin.dataset(cohort(20)), site.copy_database()

        admin.retract(retracted)
        admin.correct(corrected["evaluation"], outcome=dataset_document(outcome={"event": "0"})["outcome"])
        admin.study(cohort(), model=failing, criteria=firm(0.99))
        site.command("rotate-keys")
        dataset = admin.dataset(cohort(60))
        grant = admin.post(f"/v1/datasets/{dataset}/grants", {"principal": leaver.id})
        admin.send("DELETE", f"/v1/datasets/{dataset}/grants/{grant['id']}")
        project = admin.post("/v1/projects", {"name": "Cardiology"})["id"]
        admin.post(f"/v1/projects/{project}/members", {"principal": leaver.id})
        admin.post("/v1/webhooks", {"url": "http://127.0.0.1/events", "events": ["erased"]})
        admin.send("DELETE", f"/v1/principals/{leaver.id}")
        admin.withdraw(admin.plan(admin.model(), dataset))
        admin.post(f"/v1/models/{admin.model(development=cohort(20))}/withdrawal", {"reason": "Unused"})
        admin.declare(dataset, erased)
        admin.erase(erased)
        plan = admin.plan(admin.model(), dataset)
        run_evaluation(deployment, admin.unblind(plan), 1, compute=lambda *_: 1 / 0)
        unfinished = admin.unblind(plan)
    before = rows_of(site)
    assert {table for table, rows in before.items() if not rows} == {"restores", "confirmations"}

    put_back()
    with pytest.raises(Misconfigured, match="foreseal log-restore"):
        site.open()
    assert "records that the database lacks" in site.command("check").stdout
    assert "Nothing was lost" in site.command("log-restore").stdout
    after = rows_of(site)
    assert [table for table in before if not before[table] <= after[table]] == []
    assert site.command("check").exit_code == 0

    with site.serving() as (_, admin):
        assert [admin.standing(each)[0] for each in (retracted, corrected)] == ["retracted", "superseded"]
        assert admin.standing(undone) == ("met", {"earlier_failure"})
        assert admin.request("GET", "/v1/models", {"Authorization": f"Bearer {leaver.token}"}).status_code == 401
        assert admin.get(f"/v1/evaluations/{unfinished}")["state"] == "queued"
        assert "database_restored" in [event["type"] for event in admin.report(unfinished)["timeline"]]
        assert verifies(admin, unfinished)


def test_the_journal_shows_nothing_and_the_current_database_cannot_read_it(embedded):
    with embedded.serving() as (deployment, admin):
        start = admin.log_size()
        admin.upload(cohort(20), name="Jane Doe.csv")
        (name,) = deployment.objects.names("journal")
        record = deployment.objects.read_whole(name)
        assert name.startswith(f"journal/{start:012d}") and b"Jane" not in record and b"file_" not in record
        with deployment.database.locked() as session:
            deployment.objects.write(deployment.journal._tip(session)[0], [record])
            assert deployment.journal.take_next(session, deployment.keyring.current()) is None


def test_a_server_that_never_saw_the_lost_entries_answers_nothing_from_the_older_copy(site):
    with site.serving() as (_, unaware):
        report, put_back = approved_report(unaware), site.copy_database()
        with site.serving() as (_, admin):
            admin.retract(report)
            model = admin.model()
        put_back()
        attempts = [unaware.model, lambda: unaware.standing(report), unaware.log_size]
        if site.fields:  # SQLite's file is never replaced under a server, so only this test could do it
            attempts.append(lambda: unaware.get(f"/v1/models/{model}"))
        for attempt in attempts:
            with refused(503):
                attempt()
        site.command("log-restore")
        assert unaware.standing(report)[0] == "retracted"


def test_a_write_that_a_crash_kept_from_storage_is_copied_by_the_next_process(embedded, monkeypatch):
    with embedded.serving() as (deployment, admin):
        put_back = embedded.copy_database()
        for step in ("copy_through", "require_stored"):
            monkeypatch.setattr(deployment.journal, step, lambda *_: None)
        models = [admin.model(), admin.model()]
        assert not deployment.objects.names("journal")
    with embedded.open():
        pass
    put_back()
    embedded.command("log-restore")
    with embedded.serving() as (_, admin):
        assert [model["id"] for model in admin.get("/v1/models")["items"]] == models


@pytest.mark.parametrize("mishap", ["altered record", "missing record", "storage put back too"])
def test_a_restore_that_cannot_tell_what_was_lost_approves_nothing_until_it_is_confirmed(embedded, mishap):
    with embedded.serving() as (_, admin):
        report, put_back, start = approved_report(admin), embedded.copy_database(), admin.log_size()
        admin.model()
        admin.retract(report)
        admin.model()
    *_, first, second, third = sorted((embedded.data_dir / "storage/journal").iterdir())
    if mishap == "altered record":
        embedded.spoil_journal(start + 1)
    for record in {"missing record": [second], "storage put back too": [first, second, third]}.get(mishap, []):
        record.unlink()
    put_back()
    embedded.command("log-restore")
    with embedded.serving() as (_, admin):
        assert admin.standing(report) == ("met", {"restored"})
        put_back = embedded.copy_database()
        admin.post(f"/v1/datasets/{report['data']['id']}/confirmation", {"reason": "Checked"})
    put_back()
    assert "Nothing was lost" in embedded.command("log-restore").stdout
    with embedded.serving() as (_, admin):
        assert admin.standing(report) == ("met", set())
    assert embedded.command("check").exit_code == 0


def test_a_damaged_last_record_leaves_a_way_on(embedded):
    with embedded.serving() as (_, admin):
        start = admin.log_size()
        admin.model()
    embedded.spoil_journal(start)
    with pytest.raises(Misconfigured, match="log-restore"):
        embedded.open()
    embedded.command("log-restore")
    with embedded.serving() as (_, admin):
        approved_report(admin)


def test_a_lost_unblinding_still_counts_against_any_other_plan_on_its_patients(site):
    table, place = cohort(), {"id_namespace": "hospital"}
    with site.serving() as (_, admin):
        plan, put_back = admin.plan(admin.model(), admin.dataset(table, **place)), site.copy_database()
        start, lost = admin.log_size(), admin.evaluate(plan)["evaluation"]
    lose_for_good(site, put_back, start)
    with site.serving() as (_, admin):
        again = admin.dataset(pl.concat([table.head(50), cohort()]).with_columns(risk=pl.col("risk") / 2), **place)
        found = check(admin.preview(admin.model(), again), "prior_exposure")
        assert (found["status"], found["patients"]) == ("failed", 50) and lost in found["detail"]
        assert admin.study(cohort(), place)["verdict"] == "met"
        rerun = admin.evaluate(plan)
        assert (rerun["verdict"], check(rerun, "prior_exposure")["status"]) == ("met", "noted")


def test_a_lost_look_is_not_run_again_on_a_file_that_it_had_replaced(embedded):
    table = cohort()
    with embedded.serving() as (_, admin):
        dataset = admin.dataset(table.with_columns(outcome=(pl.col("risk") > 0.3).cast(int)))
        plan, put_back, start = admin.plan(admin.model(), dataset), embedded.copy_database(), admin.log_size()
        admin.supply(dataset, "cohort", table)
        admin.evaluate(plan)
    lose_for_good(embedded, put_back, start)
    with embedded.serving() as (_, admin):
        assert admin.evaluate(plan)["verdict"] == "not_independent"


def test_a_later_backup_carries_what_is_known_of_a_lost_unblinding(embedded, tmp_path):
    with embedded.serving() as (_, admin):
        plan, put_back, start = sealed_plan(admin), embedded.copy_database(), admin.log_size()
        admin.evaluate(plan)
    lose_for_good(embedded, put_back, start)
    embedded.command("backup", tmp_path / "backup.tar")
    shutil.rmtree(embedded.data_dir)
    elsewhere = Site(tmp_path / "elsewhere")
    elsewhere.command("restore", tmp_path / "backup.tar")
    with elsewhere.serving() as (_, admin):
        admin.amend(plan, title="Wiser now")
        assert admin.evaluate(plan)["verdict"] == "not_independent"


@pytest.mark.parametrize(("namespace", "date"), [("hospital", "discharged"), ("renamed", "admitted")])
def test_the_file_of_a_lost_unblinding_stays_exposed_however_it_is_declared(embedded, namespace, date):
    table = cohort(admitted=["2024-01-01"] * 200, discharged=["2024-01-09"] * 200)
    with embedded.serving() as (_, admin):
        put_back, start = embedded.copy_database(), admin.log_size()
        admin.study(table, {"id_namespace": "hospital", "columns": {"date": "admitted"}})
    lose_for_good(embedded, put_back, start)
    with embedded.serving() as (_, admin):
        again = admin.study(table, {"id_namespace": namespace, "columns": {"date": date}})
        assert again["verdict"] == "not_independent"


def test_a_write_that_a_restore_takes_before_it_reaches_storage_is_not_acknowledged(site, monkeypatch):
    with site.serving() as (deployment, admin):
        monkeypatch.setattr(deployment.journal, "_held", dict)  # as a copy from before the commit would answer
        with refused(503, naming="Send the request again"):
            admin.model()


def test_the_plans_that_the_backup_holds_go_on_after_a_lost_look(site):
    table, stages = cohort(600), {"stages": {"patients": 4000, "looks": 4}}
    with site.serving() as (_, admin):
        awaiting, growing = admin.dataset(table.drop("outcome"), outcomes_follow=True), admin.dataset(cohort(200, 9001))
        lost, rival = (admin.plan(admin.model(), awaiting, criteria=firm()) for _ in range(2))
        staged = admin.plan(admin.model(), growing, criteria=firm(0.72), analysis=stages)
        put_back, start = site.copy_database(), admin.log_size()
        admin.supply(awaiting, "outcomes", table.select("id", "outcome"))
        assert [admin.evaluate(each)["verdict"] for each in (lost, staged)] == ["met", "continue"]
    lose_for_good(site, put_back, start)
    with site.serving() as (_, admin):
        admin.supply(awaiting, "outcomes", table.select("id", "outcome"))
        admin.supply(growing, "batches", cohort(3800, 9002))
        late = admin.plan(admin.model(), awaiting, criteria=firm())
        found = [admin.standing(admin.evaluate(each))[1] - {"restored"} for each in (lost, rival, staged, late)]
        assert found == [set(), {"overridden"}, {"overridden"}, {"verdict"}]
