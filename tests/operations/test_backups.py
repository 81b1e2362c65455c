"""The embedded default's backups: whatever `backup` writes, `restore` takes, and both name what is damaged."""

import io
import shutil
import sqlite3
import stat
import tarfile
from contextlib import closing

import pytest

from foreseal.schema.errors import Conflict, Damaged, Misconfigured
from foreseal.service.operations import backups
from tests.operations.site import Site, approved_report, drop_guards, logged, sealed_plan, verifies
from tests.support.studies import cohort

pytestmark = pytest.mark.system


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "monday.tar"


@pytest.fixture
def elsewhere(tmp_path):
    return Site(tmp_path / "new disk #2 (100%)")


def blob_file(site, blob):
    return site.data_dir / "storage/blobs" / blob


def test_an_archive_is_enough_for_a_new_disk_where_older_data_awaits_confirmation(embedded, elsewhere, archive):
    with embedded.serving() as (_, admin):
        report, waiting = approved_report(admin), sealed_plan(admin)
        for folder in ("unblindings", "journal", "blobs"):
            (embedded.data_dir / "storage" / folder / "Thumbs.db").write_bytes(b"noise")
        assert embedded.command("backup", archive).exit_code == 0
        before = logged(admin)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    shutil.rmtree(embedded.data_dir)
    for _ in range(2):  # the second finds storage there, but must not trust it any more than the first did
        assert elsewhere.command("restore", archive).exit_code == 0
        with elsewhere.serving() as (_, admin):
            assert logged(admin)[: len(before) + 1] == [*before, "database_restored"]
            assert verifies(admin, report["evaluation"]) and admin.evaluate(waiting)["verdict"]
            assert admin.standing(report) == ("met", {"restored"})


def test_a_restore_in_place_loses_nothing_and_brings_back_nothing_erased(embedded, archive):
    with embedded.serving() as (_, admin):
        report, file = approved_report(admin), admin.upload(cohort(20))
        dataset = admin.dataset(file=file)
        embedded.command("backup", archive)
        admin.erase(dataset)
        embedded.command("rotate-keys")
        later = sealed_plan(admin)
        with pytest.raises(Conflict, match="Stop it first"):
            embedded.command("restore", archive)
    (embedded.data_dir / "foreseal.db").write_bytes(b"noise" * 1000)
    with pytest.raises(Damaged, match="restore a backup"):
        embedded.open()
    restored = embedded.command("restore", archive)
    assert restored.exit_code == 0 and "Nothing was lost" in restored.stdout
    assert [path.name for path in embedded.data_dir.rglob("*.db*")] == ["foreseal.db"]
    assert not blob_file(embedded, file).exists()
    with embedded.serving() as (_, admin):
        assert admin.standing(report) == ("met", set()) and admin.evaluate(later)["verdict"]
        assert admin.get(f"/v1/datasets/{dataset}")["state"] == "erased"


def test_damage_is_named_by_both_commands_and_stops_neither(embedded, elsewhere, archive):
    with embedded.serving() as (_, admin):
        file, plan = admin.upload(cohort(20)), sealed_plan(admin)
    blob_file(embedded, file).write_bytes(b"noise")
    for result in (embedded.command("backup", archive), elsewhere.command("restore", archive)):
        assert result.exit_code == 1 and file in result.stdout
    with elsewhere.serving() as (_, admin):
        assert admin.evaluate(plan)["verdict"]


def test_a_restore_keeps_whichever_copy_of_a_blob_is_sound(embedded, archive):
    with embedded.serving() as (_, admin):
        first, second = (blob_file(embedded, admin.upload(cohort(20))) for _ in range(2))
    sound = first.read_bytes()
    first.write_bytes(b"noise")
    embedded.command("backup", archive)
    first.write_bytes(sound)
    second.write_bytes(b"noise")
    restored = embedded.command("restore", archive)
    assert restored.exit_code == 0 and "Nothing was lost" in restored.stdout


def test_a_backup_that_has_lost_a_row_revives_no_approval(embedded, archive):
    with embedded.serving() as (_, admin):
        admin.retract(report := approved_report(admin))
    with embedded.as_owner() as connection:
        drop_guards(connection)
        connection.exec_driver_sql("DELETE FROM notes")
    embedded.command("backup", archive)
    assert "note_added" in embedded.command("restore", archive).stdout
    with embedded.serving() as (_, admin):
        assert admin.standing(report)[1] == {"restored"}


def test_an_archive_that_breaks_off_gives_what_it_has(embedded, elsewhere, archive):
    with embedded.serving() as (_, admin):
        file = admin.upload(cohort())
        embedded.command("backup", archive)
    whole = archive.read_bytes()
    archive.write_bytes(whole[: whole.rindex(b"foreseal-blob/1\n") + 60])
    restored = elsewhere.command("restore", archive)
    assert restored.exit_code == 1 and file in restored.stdout and (elsewhere.data_dir / "foreseal.db").exists()


def test_a_wrong_or_unreadable_archive_changes_nothing(embedded, elsewhere, archive):
    with elsewhere.open(), embedded.serving() as (_, admin):
        embedded.command("backup", archive)
        before = logged(admin)
    with pytest.raises(Conflict, match="but the backup is of"):
        elsewhere.command("restore", archive)
    for spoilt in (b"no archive", archive.read_bytes()[:9000]):
        archive.write_bytes(spoilt)
        with pytest.raises(Damaged):
            embedded.command("restore", archive)
    with embedded.serving() as (_, admin):
        assert logged(admin) == before


def test_an_archive_writes_nothing_outside_the_data_folder(embedded, elsewhere, archive, tmp_path):
    with embedded.open():
        embedded.command("backup", archive)
    with tarfile.open(archive, "a") as tar:
        for name in ("../../escaped", "storage/../../../escaped", f"{tmp_path}/escaped"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    assert elsewhere.command("restore", archive).exit_code == 0
    assert not list(tmp_path.rglob("escaped"))


def test_an_encrypted_archive_needs_its_passphrase_and_nothing_else(embedded, elsewhere, archive, tmp_path):
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    right.write_text("correct horse battery staple\n")
    wrong.write_text("another long passphrase")
    with embedded.serving() as (_, admin):
        plan = sealed_plan(admin, patients=2_000)
        embedded.command("backup", archive, "--passphrase-file", right)
    assert b"PRIVATE KEY" not in archive.read_bytes() and b"SQLite" not in archive.read_bytes()
    with pytest.raises(Misconfigured, match="--passphrase-file"):
        elsewhere.command("restore", archive)
    with pytest.raises(Damaged, match="passphrase is wrong"):
        elsewhere.command("restore", archive, "--passphrase-file", wrong)
    assert elsewhere.command("restore", archive, "--passphrase-file", right).exit_code == 0
    with elsewhere.serving() as (_, admin):
        assert admin.evaluate(plan)["verdict"] == "met"


def test_a_backup_overwrites_nothing_and_leaves_out_mounted_keys(embedded, archive, tmp_path):
    mounted = str(tmp_path / "mounted")
    embedded.command("create-keys", mounted)
    with embedded.open(keys_dir=mounted):
        embedded.command("backup", archive, FORESEAL_KEYS_DIR=mounted)
    with pytest.raises(Conflict, match="never overwrites"):
        embedded.command("backup", archive, FORESEAL_KEYS_DIR=mounted)
    with tarfile.open(archive) as tar:
        assert tar.getnames() == ["foreseal.db", "storage/deployment"]
    assert embedded.command("restore", archive, FORESEAL_KEYS_DIR=mounted).exit_code == 0


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_a_backup_that_is_stopped_leaves_nothing(embedded, archive, monkeypatch, unnamed_files):
    def stop(*_):
        raise KeyboardInterrupt

    if not unnamed_files:
        monkeypatch.delattr("os.O_TMPFILE", raising=False)
    add_object = backups._add_object
    monkeypatch.setattr(backups, "_add_object", stop)
    with embedded.open() as deployment, pytest.raises(KeyboardInterrupt):
        backups.back_up(deployment, archive)
    assert not list(archive.parent.iterdir()) and not list(embedded.data_dir.glob(".scratch*"))
    monkeypatch.setattr(backups, "_add_object", add_object)
    assert embedded.command("backup", archive).exit_code == 0 and list(archive.parent.iterdir()) == [archive]


def test_a_backup_starts_again_if_data_is_erased_under_it(embedded, archive, monkeypatch, tmp_path):
    with embedded.serving() as (deployment, admin):
        file, add_object = admin.upload(cohort(20)), backups._add_object
        dataset = admin.dataset(file=file)
        monkeypatch.setattr(backups, "_add_object", lambda *parts: admin.erase(dataset) and add_object(*parts))
        assert backups.back_up(deployment, archive).faults == []
    with tarfile.open(archive) as tar:
        (tmp_path / "copy.db").write_bytes(tar.extractfile("foreseal.db").read())
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        assert not copy.execute("SELECT * FROM blob_keys WHERE scope = ?", [file]).fetchall()
