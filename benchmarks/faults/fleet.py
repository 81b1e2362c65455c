"""The servers and workers of one deployment, kept running as a supervisor would keep them."""

import json
import time
from datetime import datetime

from tests.support.forks import Fork
from tests.support.server import ForkedServer, ForkedWorker


class Fleet:
    def __init__(self, folder, environment, deadline):
        self.servers = [ForkedServer(folder, "--no-worker", name=f"server-{n}", **environment) for n in (1, 2)]
        self.workers = [ForkedWorker(folder, name=f"worker-{n}", **environment) for n in (1, 2)]
        self._all, self._ready = [*self.servers, *self.workers], set()
        self._deadline, self._deaths, self._restores = deadline, {}, []

    def __enter__(self):
        for process in self._all:
            process.launch()
        return self

    def __exit__(self, *_):
        for process in self._all:
            process.kill()

    def supervise(self, until):
        """Starts again whatever has ended. A process does end if it is started while the database is down."""
        while True:
            for process in self._all:
                if process.process.poll() is not None:
                    self._ready.discard(process)
                    process.launch()
                if process not in self._ready and process.is_ready():
                    self._ready.add(process)
            if until():
                return
            if time.monotonic() > self._deadline:
                raise TimeoutError("The round is out of time.")
            time.sleep(0.05)

    def await_ready(self, *processes):
        self.supervise(lambda: self._ready.issuperset(processes))

    def kill(self, victim):
        """SIGKILL for that process alone, since its children have to end by themselves. False if it was not serving."""
        serving = victim in self._ready and victim.process.poll() is None
        victim.process.kill()
        victim.process.wait()
        for started in victim.logged("worker started") if victim in self.workers else []:
            self._deaths[started["worker"]] = time.time()
        return serving

    def operate(self, command):
        """Runs an operator's command, and returns its exit code."""
        like = self.servers[0]
        arguments = [command, "--data-dir", str(like.data_dir)]
        return Fork(arguments, like.environment, like.output.with_name("operator.log")).wait()

    def note_restore(self):
        """The old copy can show jobs in the hands of a worker that died long ago. That is no slow takeover."""
        self._restores.append(time.time())

    def takeover_seconds(self):
        """From the kill of a worker that held jobs to their return to the queue, by the workers' logs."""
        lines = (line for worker in self.workers for line in worker.output.read_text().splitlines())
        for takeover in map(json.loads, (line for line in lines if '"jobs taken over"' in line)):
            for worker in self._deaths.keys() & takeover["from"]:
                died, taken = self._deaths[worker], datetime.fromisoformat(takeover["time"]).timestamp()
                if died < taken and not any(died < restored < taken for restored in self._restores):
                    yield taken - died
