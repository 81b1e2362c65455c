"""Reading a deployment's settings, and saying what is wrong with them without repeating a secret."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from foreseal.schema.errors import Misconfigured, Unavailable
from foreseal.settings import Limits, Settings

_PREFIXES = {model.__name__: model.model_config["env_prefix"] for model in (Settings, Limits)}
_KNOWN = [
    f"{_PREFIXES[model.__name__]}{name}".upper().removeprefix("FORESEAL_")
    for model in (Settings, Limits)
    for name in model.model_fields
    if name != "limits"
]
_CLIENTS = ["URL", "TOKEN", "TOKEN_FILE", "KEY", "ALLOW_HTTP"]
_KUBERNETES = re.compile(r"(\w+_)?(SERVICE_(HOST|PORT\w*)|PORT_\d+_(TCP|UDP|SCTP)\w*)")
"""It gives each pod such variables for any service whose name starts with `foreseal`."""


def read_settings(data_dir: Path | None) -> Settings:
    _refuse_unknown()
    try:
        return Settings(data_dir=data_dir, limits=Limits()) if data_dir else Settings(limits=Limits())
    except ValidationError as error:
        faults = (
            f"{_PREFIXES[error.title]}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise Misconfigured(" ".join(faults)) from None


@contextmanager
def explained() -> Iterator[None]:
    """A caller of the API is told only that a part is down. An operator is told what the driver said."""
    try:
        yield
    except Unavailable as error:
        cause = getattr(error.__cause__, "orig", error.__cause__)
        if cause is None:
            raise
        raise Unavailable(f"{str(error).partition('. ')[0]}: {str(cause).splitlines()[0]}") from None


def _refuse_unknown() -> None:
    """A misspelt database URL would otherwise found a new deployment on SQLite."""
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix("FORESEAL_")
        from_kubernetes = _KUBERNETES.fullmatch(name) or (name.endswith("PORT") and value.startswith("tcp://"))
        if name != variable.upper() and value and name not in (*_KNOWN, *_CLIENTS) and not from_kubernetes:
            meant = get_close_matches(name, _KNOWN, n=1, cutoff=0.5)
            advice = f"Did you mean FORESEAL_{meant[0]}?" if meant else "Unset it."
            raise Misconfigured(f"{variable} is no setting. {advice}")
