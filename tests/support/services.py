"""PostgreSQL, PgBouncer and SeaweedFS, each on loopback, with its own folder, ports and credentials.

`python -m tests.support.services` starts all, prints the variables that name them, and runs until its input closes.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import obstore
import psutil
import psycopg
import sqlalchemy as sa
from obstore.store import S3Store

TOOLS = Path(__file__).parents[2] / ".tools" / "conda" / "bin"
BUCKET = "foreseal"


def program(name):
    """Its path, or None. Debian keeps PostgreSQL's programs off the PATH."""
    folders = [TOOLS, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def free_port():
    """Below the range that the system hands out, so no connection can take it while its server is down."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(22_000))) as probe:
            return probe.getsockname()[1]


def eventually(condition, seconds=120):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.05)
    return value


@contextmanager
def frozen(pid):
    """Stops a process and its children. Their sockets stay open, as those of a paused machine do."""
    stopped = []
    try:
        with suppress(psutil.NoSuchProcess):
            (parent := psutil.Process(pid)).suspend()
            stopped += [parent, *parent.children(recursive=True)]
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Service:
    user = None
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"foreseal-{type(self).__name__.lower()}-"))
        self.port, self.secret, self.process = free_port(), secrets.token_hex(16), None

    def start(self):
        log = self.folder / "output.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                user=self.user,
                env={},  # SeaweedFS would take up the AWS_* credentials of another server
            )
        with suppress(TimeoutError):
            if eventually(lambda: self.process.poll() is not None or self.answers()) and self.process.poll() is None:
                return
        raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-2000:]}")

    def crash(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.crash()
        shutil.rmtree(self.folder)


class PostgreSQL(Service):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT  # every process ends at once, and the next start recovers from the crash

    @property
    def url(self):
        return f"postgresql://postgres:{self.secret}@127.0.0.1:{self.port}/postgres"

    def create(self, name):
        """The URL of a new, empty database."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def prepare(self):
        password = self.folder / "password"
        password.write_text(self.secret)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(password, self.user)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        command = [program("initdb"), *options, "--no-sync", "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300"]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


class PgBouncer(Service):
    """In transaction mode, with few sessions, so that clients are sure to share them."""

    user = PostgreSQL.user

    def __init__(self, url):
        super().__init__()
        self._behind = sa.make_url(url)
        self.url = self._behind.set(port=self.port).render_as_string(hide_password=False)

    def prepare(self):
        behind = self._behind
        (self.folder / "users").write_text(f'"{behind.username}" "{behind.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={behind.host} port={behind.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n"
        )
        if self.user:
            shutil.chown(self.folder, self.user)

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    answers = PostgreSQL.answers


class SeaweedFS(Service):
    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "foreseal",
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }

    def prepare(self):
        names = ("master.port", "volume.port", "filer.port")
        self.ports = {name: free_port() for name in (*names, *(f"{name}.grpc" for name in (*names, "s3.port")))}
        identity = {"name": "foreseal", "credentials": [{"accessKey": "foreseal", "secretKey": self.secret}]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))

    def command(self):
        return [
            *(program("weed"), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *(f"-dir={self.folder}", "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=100MiB"),
            *("-master.electionTimeout=1s", "-master.raftHashicorp"),  # so that it starts in seconds
            *("-s3", "-s3.config=s3.json", f"-s3.port={self.port}", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in self.ports.items()),
            *(f"-{part}.localSocket={self.folder / part}.sock" for part in ("filer", "s3")),
        ]

    def answers(self):
        store = S3Store(
            BUCKET,
            endpoint=self.environment["AWS_ENDPOINT_URL"],
            access_key_id="foreseal",
            secret_access_key=self.secret,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        with suppress(httpx.TransportError, obstore.exceptions.BaseError, OSError):
            httpx.post(f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{BUCKET}/", trust_env=False)
            store.put("probe", b"probe")
            return bool(store.get("probe").bytes())
        time.sleep(0.3)
        return False


def variables(database, storage):
    """What `tests.support.backends` looks for."""
    return {"TEST_POSTGRES_URL": database.url, "TEST_S3_URL": f"s3://{BUCKET}", **storage.environment}


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with PostgreSQL() as database, SeaweedFS() as storage, PgBouncer(database.create("pooled")) as pooler:
        named = variables(database, storage) | {"TEST_POOLER_URL": pooler.url}
        print(*(f"{name}={value}" for name, value in named.items()), flush=True)
        sys.stdin.read()
