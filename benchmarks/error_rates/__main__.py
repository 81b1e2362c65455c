"""Measures how often each interval would wrongly approve a model, and writes the tables of docs/error-rates.md.

    python -m benchmarks.error_rates [DESIGN ...] [--redo METRIC ...]

Results are kept per setting, so a run resumes where the last one stopped.
"""

import argparse
import json
import re
import time
from pathlib import Path

from benchmarks.error_rates.power import study_power
from benchmarks.error_rates.series import study_attempts, study_stages
from benchmarks.error_rates.settings import DESIGNS, PLAIN
from benchmarks.error_rates.simulation import (
    LEAST_COVERAGE,
    MOST_FALSE_APPROVALS,
    false_approvals,
    metrics_of,
    study_setting,
)
from benchmarks.error_rates.tables import TABLES

MOST_PATIENTS, USUAL_HOLDS = 1.25, 0.035
"""At 1,000 patients, against the usual interval, wherever its own rate is within chance of 2.5%."""
OWN_STUDY = {"power": study_power, "stages": study_stages, "attempts": study_attempts}
PAGE = Path(__file__).parents[2] / "docs" / "error-rates.md"


def load(folder, design):
    path = folder / f"{design}.json"
    kept = json.loads(path.read_text()) if path.exists() else {}
    return {setting.name: kept.get(setting.name, {}) for setting in DESIGNS[design]}


def run(folder, design, redo):
    results = load(folder, design)
    for setting in DESIGNS[design]:
        found, started = results[setting.name], time.process_time()
        if names := [name for name in metrics_of(setting) if name not in found or name in redo or "all" in redo]:
            if design in OWN_STUDY:
                found |= OWN_STUDY[design](setting, names)
            else:
                found |= study_setting(setting, names, design in PLAIN, design == "band")
            (folder / f"{design}.json").write_text(json.dumps(results))
            worst = sorted(names, key=lambda name: -false_approvals(found[name]))[:3]
            rates = ", ".join(f"{name} {false_approvals(found[name]):.1%}" for name in worst)
            took = time.process_time() - started
            print(f"{design}: {setting.name}: {rates} ({took:.0f} s)", flush=True)


def failures(results):
    for design in DESIGNS:
        for setting, found in results[design].items():
            for name, summary in found.items():
                if false_approvals(summary) > MOST_FALSE_APPROVALS:
                    yield f"{design}: {setting}: {name} approves falsely in {false_approvals(summary):.1%}"
    for setting, found in results["power"].items():
        for name, summary in found.items():
            held = setting.startswith("1,000") and summary["usual"] <= USUAL_HOLDS
            if held and summary["patients"] > MOST_PATIENTS:
                yield f"power: {setting}: {name} needs {summary['patients']:.2f} times the patients"
    for setting, found in results["band"].items():
        if found and (covered := found["risk_at_threshold"]["covered"]) < LEAST_COVERAGE:
            yield f"band: {setting}: holds the truth in {covered:.1%}"


def write_page(results):
    page = PAGE.read_text()
    for table in TABLES:
        mark = f"<!-- {table.__name__} -->\n"
        page = re.sub(rf"{mark}(\|.*\n)*", f"{mark}{table(results)}\n", page)
    PAGE.write_text(page)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help=", ".join(DESIGNS))
    parser.add_argument("--redo", nargs="+", default=[], metavar="METRIC", help="measure these again, or 'all'")
    parser.add_argument("--results", type=Path, default=Path(".error_rates_cache"), help="where results are kept")
    parser.add_argument("--tables", action="store_true", help="only write the tables, from the results so far")
    options = parser.parse_args()
    if unknown := set(options.designs) - set(DESIGNS):
        parser.error(f"no such design: {', '.join(sorted(unknown))}")
    options.results.mkdir(parents=True, exist_ok=True)
    for design in [] if options.tables else options.designs or DESIGNS:
        run(options.results, design, options.redo)
    results = {design: load(options.results, design) for design in DESIGNS}
    write_page(results)
    if failed := list(failures(results)):
        raise SystemExit("\n".join(failed))


main()
