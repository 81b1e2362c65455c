"""Describes an exception without its message, since libraries quote patients' values in their messages."""

import traceback
from pathlib import Path
from typing import Any

_FRAMES = 12


def whereabouts(error: BaseException) -> dict[str, Any]:
    """The error's type and the innermost places in its traceback, as fields for a log line."""
    places = [
        f"{Path(*Path(frame.f_code.co_filename).parts[-2:])}:{line} {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return {"error": type(error).__name__, "stack": places[-_FRAMES:]}
