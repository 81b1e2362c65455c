"""The Python client."""

from foreseal.attest.verification import VerifiedReport
from foreseal.client.protocol import Client
from foreseal.client.study import Study
from foreseal.client.study_file import load_standard, load_study
from foreseal.schema.errors import ForesealError

__all__ = ["Client", "ForesealError", "Study", "VerifiedReport", "load_standard", "load_study"]
