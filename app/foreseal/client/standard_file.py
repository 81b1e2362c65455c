"""Reading a standard from a file."""

import os
from pathlib import Path

from foreseal.client.study import parse
from foreseal.client.study_file import read_yaml
from foreseal.schema.standards import Standard


def load_standard(path: str | os.PathLike[str]) -> Standard:
    """Reads and checks a standard in YAML or JSON."""
    return parse(Standard, read_yaml(Path(path)))
