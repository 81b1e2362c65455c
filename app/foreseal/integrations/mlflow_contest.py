"""Comparing a version with the champion, which is the other version that has some alias."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from foreseal.approval.dossier import is_firm
from foreseal.approval.metric_kinds import OVER_COMPARATOR, TRADED, is_backwards
from foreseal.client.study import Study
from foreseal.integrations.mlflow_version import Version
from foreseal.schema.base import digest
from foreseal.schema.errors import BadModel, Conflict, Invalid
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.schema.registration import RegisteredModel
from foreseal.schema.report import Report

_NOT_WIRING = {"file", "weights_sha256", "reference_rows"}
_NONE, _AT_THRESHOLD = "none", "threshold"
_STATED = "acts_at"
"""The tag in which a version's owner gives its cutoff. No gate writes it."""
_REGISTER_IT = (
    "Run 'mlflow register' for that version, which unblinds nothing, with a study that has its own inputs and "
    "reference_rows. Then withdraw that plan, or it counts as a rival."
)
_OR_A_COLUMN = "Or leave --against out, and give its output as the comparator's column"

Models = Callable[..., Iterable[RegisteredModel]]


def tags_of_comparison(plan: Plan) -> dict[str, str]:
    """They let a rerun keep the comparator."""
    comparator = plan.decision and plan.decision.comparator
    if not isinstance(comparator, ModelComparator):
        return {"comparator": _NONE, "comparator_cutoff": _NONE}
    cutoff = str(comparator.cutoff or _NONE)
    return {"comparator": comparator.model, "comparator_cutoff": cutoff, "compared_at": _use_in_words(plan)}


def tags_of_winner(version: Version, alias: str, plan: Plan) -> dict[str, str]:
    """They let a later challenger score this version as it was approved. A plan without a decision keeps those."""
    own, decision = version.spelt(alias), plan.decision
    tags = {"model": plan.model, "winner": version.created()}
    if decision or f"threshold_{own}" not in version.tags():
        cutoff, combine = (decision.cutoff, decision.combine) if decision else (None, None)
        tags |= {"cutoff": str(cutoff or _NONE), "combine": combine or _NONE, **_use(plan)}
    return {f"{name}_{own}": value for name, value in tags.items()}


def has_won(version: Version, alias: str) -> bool:
    """A copy of a version has its tags too, but was created at another time."""
    tags, own = version.tags(), version.spelt(alias)
    return f"model_{own}" in tags and tags.get(f"winner_{own}") in (None, version.created())


def _use(study: Study | Plan) -> dict[str, str]:
    """The settings for which a version's risks were made."""
    threshold = study.decision and (study.decision.risk_threshold or "per_patient")
    settings = {"threshold": threshold, "horizon": study.design.horizon, "prevalence": study.design.prevalence}
    return {name: str(value or _NONE) for name, value in settings.items()}


def _use_in_words(study: Study | Plan) -> str:
    return " ".join(each for each in _use(study).values() if each != _NONE)


@dataclass(frozen=True)
class Contest:
    challenger: Version
    alias: str
    models: Models

    def champion(self) -> Version | None:
        return self.challenger.other_holder(self.alias)

    def _goes_on(self, *, staged: bool) -> bool:
        """Whether this is a further look of a staged study, whose plan is locked."""
        return staged and self.challenger.tags().get("verdict") == "continue"

    def comparator(self, *, staged: bool) -> ModelComparator | None:
        tags = self.challenger.tags()
        if (champion := self.champion()) is None or self._goes_on(staged=staged):
            chosen = tags.get("comparator", _NONE)
            return None if chosen == _NONE else _at_cutoff(chosen, tags.get("comparator_cutoff", _NONE))
        model, cutoff = self._as_approved(champion)
        try:
            found = self.models(sha256=champion.digest("onnx"))
        except BadModel as error:
            raise BadModel(
                f"version {champion.number} has the alias '{self.alias}', but {error}. {_OR_A_COLUMN}"
            ) from None
        known = [each for each in found if each.predictor.kind == "onnx" and not each.withdrawn]
        own = [each for each in known if each.id == model]
        own = own or [each for each in known if (each.name, each.version) == (champion.name, champion.number)]
        if not own and len({digest(each.predictor.model_dump(mode="json", exclude=_NOT_WIRING)) for each in known}) > 1:
            raise Invalid(
                f"the file of version {champion.number}, which has the alias '{self.alias}', is registered with "
                f"different inputs or settings. {_REGISTER_IT} It is then known which to compare with"
            )
        if not (own or known):
            raise Invalid(
                f"version {champion.number}, which has the alias '{self.alias}', is not registered with the service "
                f"as an ONNX model, so it cannot be scored. {_REGISTER_IT} {_OR_A_COLUMN}"
            )
        return _at_cutoff((own or known)[-1].id, cutoff)

    def _as_approved(self, champion: Version) -> tuple[str | None, str]:
        """The model and the cutoff with which it won this alias or, if it was given that by hand, any other."""
        tags, own = champion.tags(), champion.spelt(self.alias)
        ways = {(tags.get(f"model_{each}"), tags[f"cutoff_{each}"]) for each in _aliases_won(tags, "cutoff_", own)}
        if stated := tags.get(_STATED):
            return tags.get(f"model_{own}"), _NONE if stated == _AT_THRESHOLD else stated
        if len({cutoff for _, cutoff in ways}) > 1:
            raise Invalid(
                f"version {champion.number} was given the alias '{self.alias}' by hand, and won others at different "
                "cutoffs. Gate it for this alias with the study that it is used under, which spends no new look"
            )
        return min(ways, key=str, default=(None, _NONE))

    def require_same_use(self, study: Study) -> None:
        """A worse version beats a champion that is judged in a setting, or without a partner, that it never had."""
        champion, decision = self.champion(), study.decision
        as_before = self.challenger.tags().get("compared_at") in (None, _use_in_words(study))
        if not (champion and decision) or (as_before and self._goes_on(staged=bool(study.analysis.stages))):
            return
        if _STATED in (tags := champion.tags()):
            return
        won = _aliases_won(tags, "threshold_", champion.spelt(self.alias))
        state_it = f"the tag {champion.tag_name(_STATED)}, with the cutoff at which it is used or '{_AT_THRESHOLD}'"
        if any(tags.get(f"combine_{each}", _NONE) != _NONE for each in won):
            raise Invalid(
                f"version {champion.number} was approved together with its comparator, and would now be judged alone. "
                f"If it is used alone, give it {state_it}. {_OR_A_COLUMN}, combined as it was approved"
            )
        for name, now in _use(study).items():
            before = {tags.get(f"{name}_{each}", now) for each in won}
            if others := before - {now, _NONE if name == "threshold" else now}:  # a plan need have no decision
                raise Invalid(
                    f"version {champion.number} was approved with the {name} {min(others)}, and this study has {now}. "
                    f"Use the same or, if the {name} has changed, give that version {state_it}"
                )
        known = self._as_approved(champion)[1] != _NONE or any(tags[f"threshold_{each}"] != _NONE for each in won)
        if decision.cutoff and not known:
            raise Invalid(
                f"this version acts at a cutoff of its own, and version {champion.number} is not known to act at the "
                f"study's threshold. Give it {state_it}"
            )

    def require_fair(self, alias: str, study: Study) -> None:
        """Whoever gives an alias to compare with means the version to be compared before it takes another's place."""
        if (holder := self.challenger.other_holder(alias)) is None:
            return
        if (champion := self.champion()) is None:
            raise Invalid(
                f"no other version has the alias '{self.alias}', so this one would take '{alias}' from version "
                f"{holder.number} without being compared with any. Give the right alias, or leave --against out"
            )
        if champion.number == holder.number and study.decision and study.decision.combine:
            raise Invalid(
                f"decision.combine: the study judges this version together with version {holder.number}, but it "
                f"would take '{alias}' from that one and act alone. Remove combine, or give another alias"
            )

    def require_compared(self, report: Report) -> None:
        """The alias may have moved during the study."""
        champion, compared = self.champion(), report.comparator_model
        if champion and champion.digest("onnx") != (compared and compared.artifact_sha256):
            raise Conflict(
                f"the report is approved, but it does not compare this version with version {champion.number}, which "
                "has the alias now. Gate this version again on new patients"
            )


def _aliases_won(tags: dict[str, str], prefix: str, own: str) -> list[str]:
    """Those that have such a tag: the `own` one alone or, if that was given by hand, all the others."""
    won = [name.removeprefix(prefix) for name in tags if name.startswith(prefix)]
    return [own] if own in won else won


def _at_cutoff(model: str, cutoff: str) -> ModelComparator:
    try:
        return ModelComparator(model=model, cutoff=None if cutoff == _NONE else float(cutoff))
    except ValueError:
        raise Invalid(f"a version's tag gives the cutoff '{cutoff}', which is no risk from 0 to 1") from None


def require_comparison(study: Study) -> None:
    """Any version can gain sensitivity by giving up specificity, or tie where neither acts, at a far threshold."""
    held = _held(study)
    if not (held >= TRADED or held & OVER_COMPARATOR - TRADED):
        raise Invalid(
            "criteria: none compares the two versions, so a worse one could take the alias. Add one on the "
            "whole cohort, at the plan's threshold and with an interval of 95% or more, on a metric such as "
            "delta_net_benefit or delta_auroc. delta_sensitivity and delta_specificity count only together"
        )


def _held(study: Study) -> set[str]:
    """The metrics that a firm criterion bounds on their worse side, at the study's own threshold."""
    own = (None, study.decision and study.decision.risk_threshold)
    return {
        each.metric
        for each in study.criteria
        if not is_backwards(each, study.design.trial) and is_firm(study.analysis, each) and each.threshold in own
    }
