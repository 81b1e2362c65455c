"""Runs a real command of Foreseal's in a fork of a process that has imported it, which spares seconds at each start."""

import multiprocessing
import subprocess
from importlib import import_module

_PRELOADED = "tests.support.preloaded"
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([_PRELOADED])


def _run(*command):
    import_module(_PRELOADED).run(*command)


class Fork:
    """It leads a process group, appends what it prints to `output`, and has the methods of `subprocess.Popen`."""

    def __init__(self, arguments, environment, output):
        self._process = _FORKS.Process(target=_run, args=(arguments, environment, output), daemon=True)
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("foreseal", timeout)
        return self.poll()
