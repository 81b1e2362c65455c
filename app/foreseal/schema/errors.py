"""The error tree. `code` is stable; the message names the cause and never holds another person's data."""

from typing import ClassVar


class ForesealError(Exception):
    code: ClassVar[str] = "error"
    title: ClassVar[str] = "Something went wrong"


class Invalid(ForesealError):
    code = "invalid_document"
    title = "The document is not valid"


class UnsoundPlan(Invalid):
    code = "unsound_plan"
    title = "The plan cannot be evaluated rightly"


class BadData(Invalid):
    code = "bad_data"
    title = "A table cannot be used"


class BadModel(Invalid):
    code = "bad_model"
    title = "The model cannot be scored"


class TooLarge(ForesealError):
    code = "too_large"
    title = "The input is past a limit"


class Unauthenticated(ForesealError):
    code = "unauthenticated"
    title = "A valid bearer token is needed"


class Forbidden(ForesealError):
    code = "forbidden"
    title = "This principal may not do that"


class NotFound(ForesealError):
    code = "not_found"
    title = "Nothing has that id"


class Conflict(ForesealError):
    code = "conflict"
    title = "The request conflicts with what is recorded"


class PlanLocked(Conflict):
    code = "plan_locked"
    title = "The plan can no longer change"


class PlanChanged(Conflict):
    code = "plan_changed"
    title = "The plan has another version now"


class PlanWithdrawn(Conflict):
    code = "plan_withdrawn"
    title = "The plan was withdrawn"


class DataPending(Conflict):
    code = "data_pending"
    title = "The dataset still awaits a file"


class NotIndependent(Conflict):
    code = "not_independent"
    title = "An integrity check failed"


class ReportPending(Conflict):
    code = "report_pending"
    title = "The evaluation has no report yet"


class Withheld(Conflict):
    code = "withheld"
    title = "The look's results are withheld"


class Erased(Conflict):
    code = "erased"
    title = "The data was erased"


class Unavailable(ForesealError):
    code = "unavailable"
    title = "The service cannot do that just now; it is safe to try again"


class MissingExtra(ForesealError):
    code = "missing_extra"
    title = "An optional part of Foreseal is not installed"


class NotAuthentic(ForesealError):
    code = "not_authentic"
    title = "A signature or proof does not hold"


class Misconfigured(ForesealError):
    code = "misconfigured"
    title = "The deployment is not safe to start"


class Damaged(ForesealError):
    code = "damaged"
    title = "Stored data is missing or was altered"


class NeedsNewer(ForesealError):
    code = "needs_newer"
    title = "This was written by a newer Foreseal"


class NotApprovable(ForesealError):
    code = "not_approvable"
    title = "The plan cannot lead to an approval"


class Busy(ForesealError):
    code = "busy"
    title = "The service has too much to do just now; it is safe to try again"
