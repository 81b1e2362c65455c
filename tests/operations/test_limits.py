"""Each default limit, against a real server that may use 2 GiB and one minute of processor time."""

import io
import json
import resource
import socket
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from foreseal.settings import GIB, MIB
from tests.operations.site import sealed_plan
from tests.support.driver import refused
from tests.support.server import Server
from tests.support.services import eventually
from tests.support.studies import cohort, criterion, plan_document

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="caps another process, as only Linux can"),
]


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    threads = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # their stacks count against the cap
    with Server(tmp_path_factory.mktemp("capped"), "--no-worker", **threads) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (2 * GIB, 2 * GIB))
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (60, 60))
        yield server


@pytest.fixture
def api(capped):
    yield (driver := capped.driver())
    assert driver.send("GET", "/readyz") and not driver.get("/v1/evaluations")["items"]


def blobs(server):
    return {path for path in (server.data_dir / "storage").rglob("*") if path.is_file()}


def begin(server, path, length):
    """A connection on which a request's head has been sent, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {length}"
    connection.sendall(f"{head}\r\n\r\n".encode())
    return connection


def peak_memory(server):
    status = dict(line.split(":") for line in Path(f"/proc/{server.process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def test_an_upload_streams(capped, api):
    api.upload(b"warm")
    before = peak_memory(capped)
    assert api.send("POST", "/v1/files", content=(bytes(MIB) for _ in range(300))).json()["size"] == 300 * MIB
    assert peak_memory(capped) - before < 100 * MIB


@pytest.mark.parametrize(("path", "length"), [("/v1/files", 2 * GIB + 1), ("/v1/plans", MIB + 1)])
def test_a_body_declared_too_large_is_refused_unread(capped, path, length):
    with begin(capped, path, length) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_document_of_undeclared_length_is_cut_off(api):
    with refused(413, "too_large"):
        api.send("POST", "/v1/plans", content=(b" " * 65536 for _ in range(20)))


def test_an_upload_that_is_abandoned_leaves_nothing(capped, api):
    before, size = blobs(capped), api.log_size()
    with begin(capped, "/v1/files", 100 * MIB) as connection:
        connection.sendall(bytes(30 * MIB))
        eventually(lambda: blobs(capped) > before)
    eventually(lambda: any(line["status"] == 422 for line in capped.logged("request")[-1:]))
    assert (blobs(capped), api.log_size()) == (before, size)


def test_an_upload_that_runs_past_the_limit_leaves_nothing(site):
    with site.serving(limits={"file_bytes": 12 * MIB}) as (deployment, admin):
        with refused(413, "too_large"):
            admin.send("POST", "/v1/files", content=(bytes(MIB) for _ in range(14)))
        assert not deployment.objects.names("blobs") and not admin.get("/v1/files")["items"]


@pytest.mark.parametrize("depth", [200, 900, 5_000, 170_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deeply_nested_json(api, depth, opening, closing):
    too_many_objects = closing == "}" and depth > 65_536
    with refused(413, "too_large") if too_many_objects else refused(422, "invalid_document"):
        api.send("POST", "/v1/plans", content=f'{{"criteria": {opening * depth}1{closing * depth}}}')


@pytest.mark.parametrize(("objects", "status"), [(30_000, 422), (250_000, 413)])
def test_a_document_with_a_fault_in_every_few_bytes(api, objects, status):
    response = api.request("POST", "/v1/plans", content=json.dumps({"criteria": [{}] * objects}))
    assert response.status_code == status and len(response.content) < 10_000


def test_a_number_of_a_million_digits(api):
    with refused(422):
        api.send("POST", "/v1/plans", content='{"title": ' + "9" * 1_000_000 + "}")


def test_a_workbook_that_unpacks_to_gigabytes(api):
    honest, bomb = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(honest)
    with zipfile.ZipFile(honest) as parts, zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in parts.namelist():
            with archive.open(name, "w", force_zip64=True) as part:
                part.write(parts.read(name))
                part.writelines([b" " * (16 * MIB)] * 129 * ("worksheets" in name))
    with refused(413, "too_large"):
        api.dataset(bomb.getvalue())


def test_too_many_rows(api):
    with refused(413, "too_large", naming="memory"):
        api.dataset(b"id,risk,outcome\n" + b"a,1,1\n" * 20_000_001)


def test_too_many_rows_packed_into_parquet(api):
    packed = io.BytesIO()
    pl.select(id=pl.repeat(1, 20_000_001, dtype=pl.Int8), risk=pl.lit(0, pl.Int8), outcome=True).write_parquet(packed)
    with refused(413, "too_large", naming="20,000,000"):
        api.dataset(packed.getvalue())


def test_too_many_columns(api):
    with refused(413, "too_large", naming="2,000"):
        api.dataset(cohort(5, **{f"extra{number}": 1 for number in range(1_998)}))


def thresholds(count):
    document = plan_document("model", "dataset")["decision"]
    return document | {"thresholds": [(number + 1) / 101 for number in range(count)]}


@pytest.mark.parametrize(
    ("levels", "parts", "limit"),
    [
        (2, {"criteria": [criterion(at_least=0.6) | {"id": f"c{number}"} for number in range(51)]}, "50"),
        (2, {"decision": thresholds(21)}, "20"),
        (501, {}, "500"),
        (499, {"decision": thresholds(20)}, "50,000"),
    ],
)
def test_a_plan_that_asks_for_too_much(api, levels, parts, limit):
    dataset = api.dataset(cohort(levels * 10, ward=np.arange(levels * 10) % levels), usable=["risk", "ward"])
    with refused(422, "unsound_plan", naming=limit):
        api.plan(api.model(), dataset, design={"subgroups": ["ward"]}, **parts)


def test_a_wait_ends_at_its_limit(embedded):
    with embedded.serving(limits={"wait_seconds": 0.1}) as (_, admin):
        path = f"/v1/evaluations/{admin.unblind(sealed_plan(admin))}"
        assert admin.send("GET", path, headers={"Prefer": "wait=" + "9" * 400}).json()["state"] == "queued"
