"""Reading studies and standards from YAML, as their authors meant them.

YAML 1.1 reads `Yes` as true, `007` as 7, `1.10` as 1.1 and `1e-3` as text, and lets a repeated key replace the
first. Each would change a plan without a word. Here only JSON's spellings are special, and a repeat is refused.
"""

import os
import re
from pathlib import Path
from typing import Any, Self

import yaml

from foreseal.client.study import Study, parse
from foreseal.schema.errors import Invalid
from foreseal.schema.standards import Standard


class _NumberAsWritten(float):
    """A number that keeps its spelling for a field that wants text, such as a version."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __str__(self) -> str:
        return self.spelling


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"null|~|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"({_pattern})\Z"), None)
_Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: _NumberAsWritten(node.value))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise Invalid(f"{path} must hold fields, such as 'title: ...', one to a line")
    return content


def load_study(path: str | os.PathLike[str]) -> Study:
    """Reads and checks a study file. The paths in it are relative to its folder."""
    return parse(Study, read_yaml(Path(path)), Path(path).parent)


def load_standard(path: str | os.PathLike[str]) -> Standard:
    """Reads and checks a standard in YAML or JSON."""
    return parse(Standard, read_yaml(Path(path)))
