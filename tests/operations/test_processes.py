"""Real servers and workers: limits, takeover, shutdown, and a restore under their feet."""

import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.operations.site import logged, sealed_plan
from tests.support.backends import BACKENDS
from tests.support.server import ForkedServer, ForkedWorker
from tests.support.services import eventually

pytestmark = pytest.mark.system


@pytest.fixture
def stack():
    with ExitStack() as processes:
        yield processes


def stall_child(process):
    """Stops the process that computes, so that the next job stays under way."""
    pid = int(subprocess.check_output(["pgrep", "-P", str(process.process.pid), "-f", "jobs.computation"]))
    os.kill(pid, signal.SIGSTOP)
    return pid


def ended(admin, evaluation):
    path, waiting = f"/v1/evaluations/{evaluation}", {"Prefer": "wait=30"}
    return eventually(
        lambda: (view := admin.send("GET", path, headers=waiting).json())["state"] in ("done", "failed") and view
    )


def test_an_evaluation_out_of_time_or_memory_fails_and_can_be_run_again(embedded):
    with ForkedServer(embedded.folder, FORESEAL_MAX_EVALUATION_BYTES="1MiB") as server:
        admin = server.driver()
        plan = sealed_plan(admin, 5_000)
        evaluation = admin.unblind(plan)
        assert "FORESEAL_MAX_EVALUATION_BYTES" in ended(admin, evaluation)["error"]
        assert admin.send("GET", "/readyz")
    with embedded.serving() as (_, admin):
        with ForkedWorker(embedded.folder, FORESEAL_MAX_EVALUATION_SECONDS="0.001"):
            assert "FORESEAL_MAX_EVALUATION_SECONDS" in ended(admin, admin.unblind(plan))["error"]
        assert admin.evaluate(plan)["evaluation"] == evaluation
        again = ["evaluation_failed", "evaluation_retried"]
        assert logged(admin, subject=evaluation) == ["unblinded", *again, *again, "report_issued"]


@pytest.mark.parametrize("site", BACKENDS[-1:], indirect=True)
def test_a_dead_workers_job_is_taken_over(site, stack):
    _, admin = stack.enter_context(site.serving())
    doomed = stack.enter_context(ForkedWorker(site.folder, "doomed", **site.environment))
    stall_child(doomed)
    evaluation = admin.unblind(sealed_plan(admin))
    eventually(lambda: doomed.logged("evaluation started"))
    heir = stack.enter_context(ForkedWorker(site.folder, "heir", **site.environment))
    assert not heir.logged("jobs taken over")
    doomed.kill()
    assert ended(admin, evaluation)["state"] == "done"
    assert logged(admin, subject=evaluation) == ["unblinded", "report_issued"]
    assert "foreseal_workers 1.0" in admin.send("GET", "/metrics").text


def test_a_server_told_to_stop_answers_those_who_wait_and_finishes_its_job(embedded, stack):
    server = stack.enter_context(ForkedServer(embedded.folder, FORESEAL_SHUTDOWN_SECONDS="120"))
    admin, child = server.driver(), stall_child(server)
    plan = sealed_plan(admin)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(admin.send, "POST", "/v1/evaluations", json={"plan": plan}, headers={"Prefer": "wait=60"})
        eventually(lambda: server.logged("evaluation started"))
        server.process.terminate()
        assert waiting.result().json()["state"] in ("queued", "running")
    os.kill(child, signal.SIGCONT)
    assert server.process.wait(120) == 0
    assert server.logged("report issued") and server.logged("stopped")


def test_a_job_that_outlasts_the_shutdown_is_handed_over(embedded, stack):
    _, admin = stack.enter_context(embedded.serving())
    worker = stack.enter_context(ForkedWorker(embedded.folder, FORESEAL_SHUTDOWN_SECONDS="1"))
    stall_child(worker)
    evaluation = admin.unblind(sealed_plan(admin))
    eventually(lambda: worker.logged("evaluation started"))
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    assert "foreseal_workers 0.0" in admin.send("GET", "/metrics").text
    worker.start()
    assert ended(admin, evaluation)["state"] == "done"
    assert logged(admin, subject=evaluation) == ["unblinded", "report_issued"]


def test_a_process_whose_database_is_put_back_stops_and_says_why(embedded, stack):
    with embedded.serving() as (_, admin):
        put_back = embedded.copy_database()
        admin.model()
    worker = stack.enter_context(ForkedWorker(embedded.folder))
    put_back()
    assert worker.process.wait(60) == 1
    assert "foreseal log-restore" in worker.output.read_text()


def test_a_port_in_use_is_named_and_exits_with_1(tmp_path):
    server = ForkedServer(tmp_path, "--no-worker")
    with socket.create_server(("127.0.0.1", server.port)):
        assert server.launch().process.wait(120) == 1
    assert "choose another with --port" in server.output.read_text()
