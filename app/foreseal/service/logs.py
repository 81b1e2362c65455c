"""Operational logs: one JSON object a line, on standard error.

An exception is shown by its kind and its place, never by its message: libraries quote patients' values in those.
"""

import json
import logging
import sys
import threading
import warnings
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from foreseal.isolation.tracebacks import whereabouts

logger = logging.getLogger(__name__)

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def cause_of(error: BaseException) -> str | None:
    """The kind of the error at the bottom, such as DiskFull."""
    cause = error.__cause__
    return None if cause is None else cause_of(cause) or getattr(cause, "sqlite_errorname", type(cause).__name__)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().partition("\n")[0],  # DBOS appends whole tracebacks
            "request_id": request_id.get(),
            **{name: value for name, value in vars(record).items() if name not in _BUILT_IN},
            **(whereabouts(error) if error else {}),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None}, default=str)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("foreseal").setLevel(logging.INFO)
    dbos = logging.getLogger("dbos")  # adds a handler of its own unless it has one
    dbos.handlers, dbos.propagate = [handler], False
    warnings.showwarning = _log_warning
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    sys.unraisablehook = lambda event: _log_uncaught(event.exc_value)
    threading.excepthook = lambda event: _log_uncaught(event.exc_value)


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: object, **__: object
) -> None:
    logger.warning("%s at %s:%s", category.__name__, Path(filename).name, lineno)


def _log_uncaught(error: BaseException | None) -> None:
    logger.error("unforeseen error", exc_info=error)
