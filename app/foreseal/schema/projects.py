"""Projects, which keep one team's models, datasets, plans and reports from another's."""

from foreseal.schema.base import Document, Id, Name, Omitted, Record
from foreseal.schema.standards import Standard


class Project(Document):
    name: Name
    standard: Omitted[Standard] = None
    """What every evaluation in the project must satisfy."""


class ProjectStandard(Document):
    standard: Standard | None
    """It judges the looks from now on. Null takes it away."""


class Member(Document):
    principal: Id


class ProjectView(Record):
    id: str
    name: str
    standard: Omitted[Standard] = None
    members: list[str]
    """The principals whom an admin has added."""
