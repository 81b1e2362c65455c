"""All that a check may look at, and what it returns."""

from dataclasses import dataclass

from propcache import cached_property

from foreseal.integrity.exposure import Exposure
from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.pseudonyms import Hashes
from foreseal.integrity.linkage.records import Mask, Records
from foreseal.integrity.wording import Count
from foreseal.schema.report import Check, CheckStatus
from foreseal.schema.study import Study


@dataclass(frozen=True)
class Evidence:
    """The input of every check. `analysed` marks the rows of the cohort that the plan would analyse."""

    study: Study
    cohort: Records
    analysed: Mask
    development: Overlap | None
    exposures: list[Exposure]
    rivals: int = 1
    originals: Hashes | None = None
    """Where the cohort has patients under several ids, who each row really is."""

    def count(self, rows: Mask) -> Count:
        """Of these rows, those that the plan analyses."""
        return self.cohort.count(rows & self.analysed)

    @cached_property
    def everyone(self) -> Count:
        return self.cohort.count(self.analysed)


@dataclass(frozen=True)
class Finding:
    status: CheckStatus
    detail: str
    count: Count | None = None
    waivable: bool | None = None

    def named(self, check: str) -> Check:
        counts = self.count._asdict() if self.count else {}
        return Check(check=check, status=self.status, detail=self.detail, waivable=self.waivable, **counts)


NO_DEVELOPMENT_LIST = Finding(
    "not_checked", "The model has no development list. Register it with one to have this checked."
)
