"""A deployment starts only with its own database, storage and keys, and says what is wrong otherwise."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.service.operations.startup import open_deployment
from foreseal.settings import Limits, Settings
from tests.operations.site import Site, logged, sealed_plan
from tests.support.backends import empty_cluster, owner_url
from tests.support.driver import Driver
from tests.support.services import free_port


@pytest.fixture
def stranger(tmp_path):
    other = Site(tmp_path / "stranger")
    with other.open():
        return other


def test_secrets_are_readable_by_their_owner_alone(tmp_path):
    open_deployment(Settings(data_dir=tmp_path)).close()
    secrets = [tmp_path / "admin.token", tmp_path / "foreseal.db", *(tmp_path / "keys").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in secrets] == [0o600] * 4


def test_another_deployments_keys_are_refused(site, stranger):
    with site.open():
        pass
    with pytest.raises(Misconfigured, match="lacks the signing key"):
        site.open(keys_dir=stranger.data_dir / "keys")


def test_lost_keys_are_not_replaced_by_new_ones(embedded):
    with embedded.open():
        shutil.rmtree(embedded.data_dir / "keys")
    with pytest.raises(Misconfigured, match="lacks the signing key"):
        embedded.open()
    assert not (embedded.data_dir / "keys").exists()


def test_other_storage_is_refused(site, stranger, tmp_path):
    with site.serving() as (_, admin):
        sealed_plan(admin)
    with pytest.raises(Misconfigured, match="storage belongs to deployment_"):
        site.open(storage_url=(stranger.data_dir / "storage").as_uri())
    (tmp_path / "unmounted").mkdir()
    with pytest.raises(Misconfigured, match="storage is empty"):
        site.open(storage_url=(tmp_path / "unmounted").as_uri())


def test_an_empty_database_beside_used_storage_is_refused(site, stranger):
    with pytest.raises(Misconfigured, match="database is empty"):
        site.open(storage_url=(stranger.data_dir / "storage").as_uri())


def test_a_crash_before_storage_was_marked_is_made_good(site):
    with site.open() as first:
        first.objects.delete("deployment")
    with site.open() as second:
        assert second.id == first.id


@pytest.mark.cluster
@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_servers_that_start_together_found_one_deployment(site):
    def found(_):
        with site.open() as deployment:
            return deployment.id

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(found, range(3)))) == 1


def test_mounted_keys_are_created_by_the_operator_alone(embedded, tmp_path):
    mounted = tmp_path / "mounted"
    with pytest.raises(Misconfigured, match="foreseal create-keys"):
        embedded.open(keys_dir=mounted)
    embedded.command("create-keys", mounted)
    with embedded.serving(keys_dir=mounted) as (_, admin):
        assert admin.evaluate(sealed_plan(admin))["verdict"]
    assert not (embedded.data_dir / "keys").exists()


def test_a_spoilt_key_file_is_named_and_not_quoted(embedded):
    with embedded.open():
        (path,) = (embedded.data_dir / "keys").glob("wrapping*")
    path.write_text("top-secret")
    with pytest.raises(Misconfigured, match=f"{path.name} must hold 64 hex") as refusal:
        embedded.open()
    assert "top-secret" not in str(refusal.value)


@pytest.mark.cluster
def test_a_role_that_owns_nothing_runs_once_the_owner_has_migrated(tmp_path):
    with empty_cluster() as fields:
        site, role = Site(tmp_path, **fields), sa.make_url(fields["database_url"]).username
        owner = owner_url(fields["database_url"]).render_as_string(hide_password=False)
        for arguments in [(), ("--runtime-role", role)]:
            with pytest.raises(Misconfigured, match=f"foreseal migrate --runtime-role {role}"):
                site.open()
            assert site.command("migrate", *arguments, FORESEAL_DATABASE_URL=owner).exit_code == 0
        with site.serving() as (_, admin):
            assert admin.evaluate(sealed_plan(admin))["verdict"]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("FORESEAL_ADMIN_TOKEN", "hunter2", "at least 16"),
        ("FORESEAL_ADMIN_TOKEN", "hunter2-hunter2-hunter2\n", "no space or line end"),
        ("FORESEAL_DATABASE_URL", "mysql://me:hunter2@127.0.0.1/db", "postgresql://"),
        ("FORESEAL_DATABASE_URL", "postgresql://me:a@hunter2@127.0.0.1/db", "Percent-encode"),
        ("FORESEAL_DATABASE_URL", "postgresql://me:hunter2", "Percent-encode"),
        ("FORESEAL_DATABSE_URL", "postgresql://me:hunter2@127.0.0.1/db", "Did you mean FORESEAL_DATABASE_URL"),
        ("FORESEAL_DATABASE_URL", "postgresql://me:12/hunter2@127.0.0.1/db", "Percent-encode"),
        ("FORESEAL_STORAGE", "s3://hunter2", "Did you mean FORESEAL_STORAGE_URL"),
        ("FORESEAL_BUCKET", "hunter2", "is no setting"),
        ("FORESEAL_STORAGE_URL", "/srv/hunter2", "s3://BUCKET"),
        ("FORESEAL_MAX_ROWS", "0", "greater than 0"),
        ("FORESEAL_MAX_FILE_BYTES", "plenty", "byte"),
        ("FORESEAL_MAX_EVALUATION_SECONDS", "inf", "finite"),
    ],
)
def test_a_bad_setting_is_named_and_never_quoted(embedded, name, value, advice):
    with pytest.raises(Misconfigured, match=f"{name}.*{advice}") as refusal:
        embedded.command("migrate", **{name: value})
    assert "hunter2" not in str(refusal.value)


def test_the_variables_of_the_client_and_of_kubernetes_are_no_misspellings(embedded):
    others = {"URL": "http://127.0.0.1", "TOKEN": "x", "PORT": "tcp://127.0.0.1:80", "API_SERVICE_HOST": "127.0.0.1"}
    assert embedded.command("migrate", **{f"FORESEAL_{name}": value for name, value in others.items()}).exit_code == 0


@pytest.mark.parametrize("chosen", [{}, {"keys_dir": "keys"}, {"storage_url": "file:///nowhere"}])
def test_a_shared_database_gets_no_keys_or_storage_that_nobody_chose(chosen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Misconfigured, match="also set FORESEAL_"):
        open_deployment(Settings(database_url=f"postgresql://127.0.0.1:{free_port()}/db", **chosen))
    assert not list(tmp_path.iterdir())


def test_an_admin_token_that_would_be_ignored_is_refused(embedded):
    with embedded.serving() as (_, admin):
        first = admin.get("/v1/principals")["items"][0]["id"]
        replacement = admin.post(f"/v1/principals/{first}/token")["token"]
    with pytest.raises(Misconfigured, match="FORESEAL_ADMIN_TOKEN is not a token"):
        open_deployment(Settings(data_dir=embedded.data_dir, admin_token="a-new-token-after-a-leak"))
    for token in (admin.token, replacement, None):
        open_deployment(Settings(data_dir=embedded.data_dir, admin_token=token)).close()


def test_a_sqlite_that_is_too_old_is_named(embedded, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(Misconfigured, match=r"SQLite .* 3\.35 or later"):
        embedded.open()


def test_sizes_may_have_units(monkeypatch):
    monkeypatch.setenv("FORESEAL_MAX_FILE_BYTES", "512MiB")
    assert f"{Limits().file_bytes:,}" == "536,870,912"


def test_an_operator_is_told_why_the_database_does_not_answer(embedded):
    with pytest.raises(Unavailable, match="Connection refused") as refusal:
        embedded.command("migrate", FORESEAL_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    assert "hunter2" not in str(refusal.value)


def test_a_command_in_the_wrong_folder_founds_nothing(embedded):
    with pytest.raises(Misconfigured, match="no deployment"):
        embedded.command("recover-admin")
    assert not embedded.data_dir.exists()


def test_an_operator_can_regain_an_admin_token_in_plain_sight(site):
    with site.serving() as (_, admin):
        recovered = Driver(admin.http, site.command("recover-admin").stdout.strip())
        recovered.principal("auditor")
        assert logged(admin)[-2:] == ["principal_created"] * 2
        assert admin.entries()[-2]["principal"] == "operator"
