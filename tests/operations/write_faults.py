"""Makes one write fail, at the drivers, with the error that the driver would raise."""

import errno
import itertools
import sqlite3
from contextlib import contextmanager, suppress

import obstore
import psycopg
from obstore.exceptions import AlreadyExistsError, GenericError

from foreseal.store import objects

MODES = ["not stored", "stored but reported failed", "disk full"]


class Faults:
    """With the disk full, every later write fails too."""

    def __init__(self, deployment, mode, monkeypatch):
        self.struck = []
        self._mode, self._countdown = mode, None
        self._writing = set()
        self._sqlite = deployment.database.file is not None
        dialect, store = deployment.database.engine.dialect, deployment.objects._store
        for name in ("do_execute", "do_executemany"):
            monkeypatch.setattr(dialect, name, self._statement(getattr(dialect, name)))
        monkeypatch.setattr(dialect, "do_commit", self._commit(dialect.do_commit))
        monkeypatch.setattr(dialect, "do_rollback", self._rollback(dialect.do_rollback))
        monkeypatch.setattr(obstore, "open_writer", self._writer(obstore.open_writer))
        monkeypatch.setattr(objects, "sync", self._failing("sync", objects.sync, self._storage_error))
        for name in ("put", "delete"):
            monkeypatch.setattr(type(store), name, self._failing(name, getattr(type(store), name), self._storage_error))

    def in_turn(self):
        """Yields with the first write doomed, then the second, and so on, until a pass makes too few."""
        for doomed in itertools.count():
            self._countdown, before = doomed, len(self.struck)
            yield
            self._countdown = None
            if len(self.struck) == before:
                return

    def _strikes(self, what):
        if self._countdown is None:
            return False
        self._countdown -= 1
        if self._countdown == -1:
            self.struck.append(what)
        return self._countdown == -1 or (self._countdown < 0 and self._mode == "disk full")

    def _failing(self, what, write, error):
        def failing(*arguments, **options):
            if not self._strikes(what):
                return write(*arguments, **options)
            if self._mode == "stored but reported failed":
                with suppress(AlreadyExistsError):
                    write(*arguments, **options)
            raise error()

        return failing

    def _statement(self, execute):
        def statement(cursor, text, *rest):
            verb, *words = text.split()
            if verb not in ("INSERT", "UPDATE", "DELETE"):
                return execute(cursor, text, *rest)
            self._writing.add(cursor.connection)
            table = words[0 if verb == "UPDATE" else 1].rpartition(".")[2].strip('"')
            return self._failing(f"{verb} {table}", execute, self._database_error)(cursor, text, *rest)

        return statement

    def _commit(self, commit):
        """That of a transaction which only read is no write."""

        def committing(connection):
            wrote = connection.dbapi_connection in self._writing
            self._writing.discard(connection.dbapi_connection)
            return (self._failing("commit", commit, self._database_error) if wrote else commit)(connection)

        return committing

    def _rollback(self, rollback):
        def rolling_back(connection):
            self._writing.discard(connection.dbapi_connection)
            return rollback(connection)

        return rolling_back

    def _writer(self, open_writer):
        @contextmanager
        def writer(*arguments, **options):
            strikes = self._strikes("blob")
            if strikes and self._mode == "not stored":
                raise self._storage_error()
            with open_writer(*arguments, **options) as opened:
                if strikes and self._mode == "disk full":
                    opened.write(b"foreseal-blob/1\npart")
                    raise self._storage_error()
                yield opened
            if strikes:
                raise self._storage_error()

        return writer

    def _database_error(self):
        if self._mode == "disk full":
            return (sqlite3.OperationalError if self._sqlite else psycopg.errors.DiskFull)("disk is full")
        return (sqlite3.OperationalError if self._sqlite else psycopg.OperationalError)("I/O error")

    def _storage_error(self):
        return OSError(errno.ENOSPC, "No space left") if self._mode == "disk full" else GenericError("timed out")
