"""An erasure is complete, or it says that it is not."""

import psycopg
import pytest
import sqlalchemy as sa
from obstore.exceptions import PermissionDeniedError

from foreseal.store import postgresql
from foreseal.store.mutable_tables import BlobKey, JournalSeed
from tests.support.driver import refused
from tests.support.studies import cohort


def database_files(site):
    """The bytes in which a key could linger, but for PostgreSQL's write-ahead log."""
    if not site.fields:
        return b"".join(path.read_bytes() for path in site.data_dir.rglob("foreseal.db*"))
    with site.as_owner() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        read = sa.text("SELECT pg_read_binary_file(pg_relation_filepath(CAST(:table AS regclass)))")
        return b"".join(connection.scalar(read, {"table": table}) for table in ("blob_keys", "journal_seed"))


def test_no_key_stays_in_the_files_of_the_database(site):
    with site.serving() as (deployment, admin):
        seed = deployment.database.one(sa.select(JournalSeed.seed))  # it opens the record that holds the key
        dataset = admin.dataset(file=(file := admin.upload(cohort(20))))
        key = deployment.database.one(sa.select(BlobKey.wrapped).filter_by(blob=file))
        if not site.fields:  # what a backup leaves if it is killed as it copies the database
            (site.data_dir / ".scratch-killed").mkdir()
            deployment.database.copy_to(site.data_dir / ".scratch-killed" / "foreseal.db")
        assert key in database_files(site)
        admin.erase(dataset)
        assert key not in (left := database_files(site)) and seed not in left
        assert not deployment.objects.names("blobs")


def test_a_denied_deletion_is_reported_until_it_succeeds(embedded, monkeypatch):
    def deny(*_):
        raise PermissionDeniedError("Access denied")

    with embedded.serving() as (deployment, admin):
        dataset = admin.dataset(cohort(20))
        with monkeypatch.context() as patch:
            patch.setattr(type(deployment.objects._store), "delete", deny)
            for _ in range(2):
                with refused(503, naming="not all of it is deleted"):
                    admin.erase(dataset)
            assert "is not complete" in embedded.command("check").stdout
        admin.erase(dataset)
        assert not deployment.objects.names("blobs") and embedded.command("check").exit_code == 0


@pytest.mark.cluster
@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_an_erasure_is_not_complete_while_an_old_snapshot_sees_the_keys(site, monkeypatch):
    with site.serving() as (_, admin):
        dataset = admin.dataset(cohort(20))
        with psycopg.connect(site.fields["database_url"]) as dump, monkeypatch.context() as patch:
            patch.setattr(postgresql, "_SNAPSHOT_SECONDS", 0.2)
            dump.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            dump.execute("SELECT 1")
            with refused(503, naming="A long transaction"):
                admin.erase(dataset)
        admin.erase(dataset)
