"""The documents shown in the reference pages are ones that the service accepts."""

import json
import re
from pathlib import Path

from pydantic import TypeAdapter

from foreseal.engine.planning.validation import check_plan
from foreseal.predictors import predict
from foreseal.schema.predictors import Predictor
from foreseal.schema.study import Study
from tests.engine.blind import EXTERNAL
from tests.tables.files import LIMITS, table_of


def examples(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return [json.loads(block) for block in re.findall(r"```json\n(.*?)```", text, re.DOTALL)]


def test_the_plan_is_sound():
    dataset, plan = examples("plans.md")
    model = {**examples("models.md")[0], "predictor": EXTERNAL}
    assert check_plan(Study(plan=plan, model=model, dataset=dataset), LIMITS) is None


def test_the_published_regression_can_be_scored():
    predictor = TypeAdapter(Predictor).validate_python(examples("models.md")[1])
    risks = predict(predictor, None, table_of(age=[40, 70], creatinine=["", 2], sex=["male", "Female"]), LIMITS)
    assert 0 < risks[0] < risks[1] < 1
