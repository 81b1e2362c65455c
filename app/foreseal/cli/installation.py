"""Which distribution this is. `foreseal-client` has the same code as `foreseal`, without the service's packages."""

from importlib.util import find_spec

HAS_SERVICE = find_spec("foreseal.service") is not None
DISTRIBUTION = "foreseal" if HAS_SERVICE else "foreseal-client"
"""It is also the name of the command."""
NEEDS_SERVICE = (
    "this command is not part of foreseal-client. Install the whole of Foreseal, with `pip install .` at the top of "
    "its repository, and run the command as `foreseal`"
)
