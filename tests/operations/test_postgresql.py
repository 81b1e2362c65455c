"""PostgreSQL as sites run it: behind a pooler, with several hosts, read-only after a failover, or frozen."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from foreseal.schema.errors import Unavailable
from foreseal.store import postgresql
from foreseal.store.database import Database
from tests.operations.site import approved_report
from tests.support.backends import as_environment, as_superuser
from tests.support.driver import refused
from tests.support.server import ForkedServer
from tests.support.services import PgBouncer, eventually, free_port, frozen, program

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("site", ["cluster"], indirect=True)]


@pytest.mark.skipif(not program("pgbouncer"), reason="source .ci/services for PgBouncer")
def test_a_server_and_its_worker_run_behind_a_transaction_pooler(site):
    with (
        PgBouncer(site.fields["database_url"]) as pooler,
        ForkedServer(site.folder, **as_environment(site.fields | {"database_url": pooler.url})) as server,
        ThreadPoolExecutor(3) as pool,
    ):
        admin = server.driver()
        for report in pool.map(approved_report, [admin] * 3):
            admin.erase(report["data"]["id"])
            assert admin.get(f"/v1/datasets/{report['data']['id']}")["state"] == "erased"


def test_a_list_of_hosts_is_tried_in_turn(site):
    url = site.fields["database_url"].replace("@", f"@127.0.0.1:{free_port()},")
    with site.serving(database_url=f"{url}?target_session_attrs=read-write") as (_, admin):
        assert admin.send("GET", "/readyz").text == "ok\n"


def test_a_database_that_takes_no_writes_is_not_ready(site):
    with site.serving() as (deployment, admin):
        as_superuser(f"ALTER DATABASE {deployment.database.engine.url.database} SET default_transaction_read_only = on")
        deployment.database.engine.dispose()
        assert admin.get("/v1/models")["items"] == []
        with refused(503):
            admin.send("GET", "/readyz")


def test_a_writer_on_a_new_connection_does_not_deadlock_with_an_erasure(site):
    waiting = sa.text("SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    with site.open() as erasing, site.open() as writing, ThreadPoolExecutor(1) as pool:
        writing.database.engine.dispose()
        with erasing.database.locked() as session:
            write = pool.submit(writing.database.require_writable)
            eventually(lambda: session.scalar(waiting))
            session.execute(postgresql.REWRITE_KEYS)
        write.result()


def test_a_frozen_server_holds_no_caller_for_ever(site, monkeypatch):
    monkeypatch.setattr(postgresql, "_GREETING_SECONDS", 0.5)
    monkeypatch.setattr(postgresql, "_STATEMENT_SECONDS", 1)
    backend = sa.select(sa.func.pg_backend_pid())
    with closing(Database(postgresql.parse_url(site.fields["database_url"]))) as database:
        with frozen(pooled := database.one(backend)):
            assert database.one(backend) != pooled
        with pytest.raises(Unavailable), database.locked() as session, frozen(session.scalar(backend)):
            session.scalar(backend)
        database.require_writable()
