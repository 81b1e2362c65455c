"""What `forks` loads once. Nothing here may compute with polars, whose threads would not survive a fork."""

import gc
import os
import sys

from sqlalchemy.orm import configure_mappers

import foreseal.api.server
import foreseal.service.jobs.worker
import foreseal.service.operations.lifetime  # noqa: F401
from foreseal.api.app import create_app
from foreseal.cli import main

configure_mappers()
create_app().openapi()  # builds the validators of every route
gc.freeze()  # a collection would copy every page that a fork shares


def run(arguments, environment, output):
    os.setpgid(0, 0)
    os.environ.clear()
    os.environ.update(environment)
    with output.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv = ["foreseal", *arguments]
    main()
