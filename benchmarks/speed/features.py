"""Each feature, timed through HTTP, the client and the command line."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import polars as pl
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier

from benchmarks.speed.bench import Bench, bench, header, row, spread, timed
from benchmarks.speed.cohorts import write_study
from benchmarks.speed.options import Options
from tests.support.driver import Driver

Study = dict[str, Any]

_SMALL = 10_000


def _onnx(study: Study) -> None:
    """A hundred boosted trees, which the service scores."""
    file, inputs = study["dataset"]["file"], ["risk", "comparator"]
    some = pl.read_csv(file, n_rows=2_000)
    values = some[inputs].to_numpy().astype(np.float32)
    trees = GradientBoostingClassifier(random_state=0).fit(values, some["outcome"])
    (model := file.with_name("model.onnx")).write_bytes(to_onnx(trees, values[:1]).SerializeToString())
    study["model"]["predictor"] = {"kind": "onnx", "file": model, "inputs": inputs, "event_class": "1"}
    del study["predictions"]


def _workbook(study: Study) -> None:
    table, book = pl.read_csv(file := study["dataset"]["file"]), openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Cohort")
    for cells in (table.columns, *table.iter_rows()):
        sheet.append(cells)
    book.save(file := file.with_suffix(".xlsx"))
    study["dataset"]["file"] = file


def _levels(study: Study) -> None:
    file = study["dataset"]["file"]
    pl.read_csv(file).with_columns(ward=pl.format("ward-{}", pl.int_range(pl.len()) % 500)).write_csv(file)
    study["dataset"]["columns"]["usable"].append("ward")
    study["design"]["subgroups"] = ["ward"]


def _analyses(study: Study) -> None:
    study["analyses"] = [{"id": f"at-{step}", "decision": {"threshold": step / 100}} for step in range(5, 15)]


def _stages(study: Study) -> None:
    study["analysis"] = {"stages": {"patients": 2 * pl.read_csv(study["dataset"]["file"]).height, "looks": 4}}


_FEATURES: dict[str, tuple[Callable[[Study], object], str]] = {
    "A plain validation": (lambda _: None, "run"),
    "An ONNX model": (_onnx, "run"),
    "A workbook": (_workbook, "run"),
    "500 subgroup levels": (_levels, "run"),
    "Ten further analyses": (_analyses, "run"),
    "The first of four stages": (_stages, "run"),
    "A preview": (lambda _: None, "preview"),
}


def _by_http(running: Bench, study: Study, action: str) -> float:
    driver, start = running.server.driver(), time.perf_counter()
    plan = _uploaded(driver, study)
    plan |= {part: driver.post(f"/v1/{part}s", plan[part])["id"] for part in ("model", "dataset")}
    if action == "preview":
        driver.post("/v1/plans/preview", plan)
    else:
        driver.report(driver.unblind(driver.post("/v1/plans", plan)["id"]))
    return time.perf_counter() - start


def _uploaded(driver: Driver, part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _uploaded(driver, each) for name, each in part.items()}
    return driver.upload(part.read_bytes()) if isinstance(part, Path) else part


def _by_client(running: Bench, study: Study, action: str) -> float:
    return timed(lambda: getattr(running.client, action)(study))


def _by_command(running: Bench, study: Study, action: str) -> float:
    (running.folder / "study.yaml").write_text(json.dumps(study, default=str))
    words = ["plan", "preview"] if action == "preview" else ["run", "--yes", "--accept-shortfalls"]
    return _command(running, *words, "study.yaml")


def _command(running: Bench, *words: str) -> float:
    server, key = running.server, running.folder / "foreseal.pem"
    environment = os.environ | {"FORESEAL_URL": server.url, "FORESEAL_TOKEN": server.token}
    run = partial(subprocess.run, cwd=running.folder, capture_output=True, text=True)
    if not key.exists():
        run([sys.executable, "-m", "foreseal", "pin"], env=environment, check=True)
    start = time.perf_counter()
    done = run([sys.executable, "-m", "foreseal", *words], env=environment | {"FORESEAL_KEY": str(key)})
    assert done.returncode in (0, 3, 5), done.stderr  # approved, not approved, or going on
    return time.perf_counter() - start


def features(options: Options) -> Iterator[str]:
    """From the first byte to the report or the preview. HTTP and the client differ little, so only one is large."""
    large = options.rows // 10
    ways = [(_by_http, _SMALL), (_by_client, _SMALL), (_by_command, _SMALL), (_by_client, large)]
    yield header(f"Seconds for {_SMALL:,} rows", "HTTP", "Client", "Command line", f"Client, {large:,} rows")
    with bench() as running:

        def seconds(way: Callable[[Bench, Study, str], float], rows: int, feature: str) -> float:
            change, action = _FEATURES[feature]
            change(study := write_study(running.folder, rows))
            return way(running, study, action)

        for feature in _FEATURES:
            yield row(feature, *(spread([seconds(*way, feature) for _ in range(options.runs)]) for way in ways))


def lists(running: Bench, options: Options) -> Iterator[str]:
    """Every page of each list, on a server that has a history."""
    driver = running.server.driver()

    def every_page(kind: str) -> int:
        start, items = 0, 0
        while start is not None:
            page = driver.get(f"/v1/{kind}s", start=start)
            start, items = page["next"], items + len(page["items"])
        return items

    yield header("Seconds to list", "HTTP", "Client", "Command line")
    for kind in ("dataset", "plan", "evaluation"):
        items = every_page(kind)
        ways = (
            partial(timed, partial(every_page, kind)),
            partial(timed, lambda kind=kind: list(getattr(running.client, f"{kind}s")())),
            partial(_command, running, kind, "list"),
        )
        yield row(f"{items:,} {kind}s", *(spread([way() for _ in range(options.runs)]) for way in ways))
