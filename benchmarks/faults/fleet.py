"""The servers and workers of the run.

Each is forked from a process that has already imported Foreseal, and then runs the real command. That spares the
seconds of importing which hundreds of restarts would otherwise spend.
"""

import gc
import multiprocessing
import os
import sys

from foreseal.cli import main
from tests.support.server import Server, Worker

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [__name__, "foreseal.api.server", "foreseal.service.operations.lifetime", "foreseal.service.jobs.worker"]
)


def operate(process, command):
    """Runs an operator's command on that process's deployment, and returns its exit code."""
    arguments = [command, "--data-dir", str(process.data_dir)]
    forked = _FORKS.Process(
        target=_run, args=(arguments, process.environment, process.output.with_name("operator.log"))
    )
    forked.start()
    forked.join()
    return forked.exitcode


def _run(arguments, environment, output):
    gc.freeze()  # a collection would copy every page that the fork shares
    os.environ.clear()
    os.environ.update(environment)
    with output.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv = ["foreseal", *arguments]
    main()


class Forked:
    process = None

    def launch(self):
        self.output.touch()
        self.log_start, self._ready = self.output.stat().st_size, False
        self.process = _FORKS.Process(target=_run, args=(self.arguments, self.environment, self.output))
        self.process.start()

    def kill(self):
        """SIGKILL for this process alone: a worker's child has to end by itself."""
        if self.process:
            self.process.kill()
            self.process.join()

    def is_up(self):
        """Starts it again if it has ended, as a supervisor would. It does when started while the database is down."""
        if self.process is None or not self.process.is_alive():
            self.launch()
        self._ready = self._ready or self.is_ready()
        return self._ready


class ForkedServer(Forked, Server):
    pass


class ForkedWorker(Forked, Worker):
    pass
