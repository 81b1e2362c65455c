"""The OpenAPI document. `python -m foreseal.api.openapi` prints the copy that is kept in `openapi/`."""

import json

from foreseal.api.app import create_app


def document() -> str:
    return json.dumps(create_app().openapi(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    print(document(), end="")
