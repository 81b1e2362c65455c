"""A frozen model, written out so that a reader could score a patient with it."""

from foreseal.render.outline import Block, Cell, Column, Facts, Folded, Table
from foreseal.render.reading import quoted
from foreseal.schema.models import Lineage
from foreseal.schema.plans import Predictions
from foreseal.schema.predictors import Cox, Factor, Linear, Onnx, Predictor, Regression
from foreseal.schema.report import FrozenModel
from foreseal.wording import counted, exact


def describe_model(model: FrozenModel, predictions: Predictions | None) -> list[Block]:
    predictor, patients, lineage = model.original, model.development_patients, model.lineage
    facts = Facts.of(
        {
            "Name": f"{model.name}, version {model.version}",
            "Scoring": _scoring(predictor),
            **(_recalibration(lineage) if lineage else {}),
            "Predictions": describe_predictions(predictions),
            "Development list": "None given" if patients is None else counted(patients, "patient"),
        }
    )
    return [facts, Folded("Coefficients", _coefficients(predictor))] if isinstance(predictor, Linear) else [facts]


def describe_predictions(predictions: Predictions | None) -> str | None:
    return f"The column {quoted(predictions.column)}, on the {predictions.scale} scale" if predictions else None


def _recalibration(lineage: Lineage) -> dict[str, str | None]:
    slope, intercept = exact(lineage.overall.slope), exact(lineage.overall.intercept)
    return {
        "Recalibration": f"The service multiplies the log odds of those risks by {slope} and adds {intercept}",
        "Fitted in": lineage.evaluation,
        "Original's SHA-256": lineage.original_sha256,
    }


def _scoring(predictor: Predictor) -> str:
    if isinstance(predictor, Regression):
        return f"By the service: a regression with the {predictor.link} link"
    if isinstance(predictor, Cox):
        risk = f"1 \N{MINUS SIGN} {exact(predictor.baseline_survival)} ^ exp(sum of terms)"
        return f"By the service: a Cox model whose risk at time {exact(predictor.horizon)} is {risk}"
    if isinstance(predictor, Onnx):
        output = f", giving the probability of class {predictor.event_class}" if predictor.event_class else ""
        return f"By the service: an ONNX model of {', '.join(predictor.inputs)}{output}"
    return "Outside the service, which cannot confirm that the frozen artifact made the predictions"


def _coefficients(predictor: Linear) -> list[Block]:
    terms = [("Intercept", predictor.intercept)] if isinstance(predictor, Regression) else []
    terms += predictor.coefficients.items()
    terms += [
        (" \N{MULTIPLICATION SIGN} ".join(map(_factor, term.factors)), term.coefficient)
        for term in predictor.terms or []
    ]
    rows = [[Cell(term), Cell(exact(coefficient))] for term, coefficient in terms]
    table = Table([Column("Term", 62), Column("Coefficient", 38, numeric=True)], rows)
    fills = "; ".join(f"{column} is taken as {value}" for column, value in (predictor.when_missing or {}).items())
    return [table, Facts.of({"When missing": fills})] if fills else [table]


def _factor(factor: Factor) -> str:
    text = factor.column if factor.level is None else f"[{factor.column} is {factor.level}]"
    if factor.min is not None:
        text = f"max({text}, {exact(factor.min)})"
    if factor.max is not None:
        text = f"min({text}, {exact(factor.max)})"
    if factor.divide_by is not None:
        text = f"({text} / {exact(factor.divide_by)})"
    if factor.log is not None:
        text = f"{'ln' if factor.log == 'e' else f'log{factor.log}'}({text})"
    if factor.power is not None:
        text = f"{text} ^ {exact(factor.power)}"
    if spline := factor.spline:
        scaling = "scaled" if spline.scaled else "unscaled"
        text = f"spline({text}; basis {spline.basis}, {scaling}; knots {'; '.join(map(exact, spline.knots))})"
    return text if factor.centre is None else f"({text} \N{MINUS SIGN} {exact(factor.centre)})"
