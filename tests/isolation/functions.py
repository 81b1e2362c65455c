"""What the tests of the pool have a child run."""

import json
import os
import resource
import sys
import time

from foreseal.schema.errors import BadData


class BadRow(BadData):
    """A refusal of a kind that `foreseal.schema.errors` does not define."""


def echo(parts):
    return parts


def pid(_):
    return [str(os.getpid()).encode()]


def surroundings(_):
    limits = {name: resource.getrlimit(getattr(resource, f"RLIMIT_{name}")) for name in ("CORE", "FSIZE", "DATA")}
    return [json.dumps({"variables": list(os.environ), **limits}).encode()]


def hoard(_):
    held = [b"x" * (1 << 20) for _ in range(2048)]
    time.sleep(len(held))


def hang(_):
    time.sleep(600)


def abort(_):
    os.abort()


def refuse(_):
    raise BadRow("row 3 has no id")


def leak(parts):
    print(parts[0], flush=True)
    print(parts[0], file=sys.stderr, flush=True)
    raise ValueError(parts[0])
