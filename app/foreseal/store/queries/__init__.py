"""Every query that the service makes, each on behalf of a caller.

A list takes a fixed number of statements, however long it is. The one set of queries that takes no caller is
`ExposureQueries`, since a look at a patient counts whoever may see it.
"""

from foreseal.schema.access import Caller
from foreseal.store.database import Database
from foreseal.store.queries.base import Cursor, Slice, sifted
from foreseal.store.queries.datasets import DatasetQueries
from foreseal.store.queries.evaluations import EvaluationQueries
from foreseal.store.queries.exposure import ExposureQueries
from foreseal.store.queries.files import FileQueries
from foreseal.store.queries.log import LogQueries
from foreseal.store.queries.models import ModelQueries
from foreseal.store.queries.plans import PlanQueries
from foreseal.store.queries.principals import PrincipalQueries
from foreseal.store.queries.projects import ProjectQueries
from foreseal.store.queries.webhooks import WebhookQueries

__all__ = ["Cursor", "ExposureQueries", "Facts", "Slice", "sifted"]


class Facts:
    """What one caller may read."""

    def __init__(self, database: Database, caller: Caller) -> None:
        self.caller = caller
        self.principals = PrincipalQueries(database, caller)
        self.projects = ProjectQueries(database, caller)
        self.files = FileQueries(database, caller)
        self.models = ModelQueries(database, caller)
        self.datasets = DatasetQueries(database, caller)
        self.plans = PlanQueries(database, caller)
        self.evaluations = EvaluationQueries(database, caller)
        self.webhooks = WebhookQueries(database, caller)
        self.log = LogQueries(database, caller)
