"""The ASGI application. Whoever serves it sets `app.state.deployment`."""

from functools import cache
from importlib.metadata import version
from typing import Any

import anyio
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema

from foreseal.api.body_limit import DocumentLimit
from foreseal.api.metrics import Metrics
from foreseal.api.problems import Problem, answer_errors
from foreseal.api.request_log import RequestLog
from foreseal.api.routes import (
    datasets,
    evaluations,
    files,
    log,
    models,
    monitoring,
    planning,
    plans,
    principals,
    projects,
    public,
    webhooks,
)
from foreseal.api.sub_path import SubPath
from foreseal.console.app import WithConsole
from foreseal.schema.log import Entry
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.report import Report
from foreseal.schema.webhooks import WebhookMessage

_DESCRIPTION = """\
Did this frozen model meet criteria that were fixed before anyone saw the results, on patients it had never seen?

Upload a file, register a dataset and a model, register a plan, then unblind. The answer is a signed report.
Sending a write again is safe: it returns what the first one made, with 200.
"""
_UPLOADS_AT_ONCE = 32


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="Foreseal",
        version=version("foreseal"),
        description=_DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        # FastAPI's telemetry records validation failures, which can hold patients' values.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        # That guard is against forged requests that ride on cookies. With bearer tokens it only trips up curl.
        strict_content_type=False,
    )
    app.state.upload_threads = anyio.CapacityLimiter(_UPLOADS_AT_ONCE)
    for module in (
        files,
        datasets,
        models,
        plans,
        evaluations,
        log,
        planning,
        principals,
        projects,
        webhooks,
        public,
        monitoring,
    ):
        app.include_router(module.router)
    app.state.metrics = Metrics()
    app.add_middleware(DocumentLimit)
    app.add_middleware(WithConsole)
    app.add_middleware(RequestLog, metrics=app.state.metrics)
    app.add_middleware(SubPath)
    answer_errors(app)
    _describe_inner_documents(app)
    return app


def _describe_inner_documents(app: FastAPI) -> None:
    """Adds the schemas that no route returns as such: problems, and what envelopes, leaves and webhooks hold."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        inner = [(model, "validation") for model in (Problem, Report, ModelRecord, Entry, WebhookMessage)]
        _, schemas = models_json_schema(inner, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
        document = generate()
        document["components"]["schemas"] = dict(sorted((schemas["$defs"] | document["components"]["schemas"]).items()))
        return document

    app.openapi = openapi  # type: ignore[method-assign]
