from tests.cli.shell import foreseal, offline

__all__ = ["foreseal", "offline"]
