"""False approvals in staged studies whose telling patients arrive late. It prints the table of docs/error-rates.md.

python -m benchmarks.error_rates.case_mix [COHORTS]
"""

import sys

import numpy as np

from benchmarks.error_rates.populations import Binary
from benchmarks.error_rates.simulation import measures, random_for, truths
from foreseal.approval.spending import confidence_used
from foreseal.engine.analysis.case_mix import mix_changed
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Share, Stage
from tests.stats.cohorts import frame

QUARTERS, LATE = (0.25, 0.5, 0.75, 1), (0.85, 0.88, 0.91, 0.94, 0.97, 1)
SETTINGS = [
    (Binary("An even mix, 4 even looks", 2000, looks=QUARTERS), "sensitivity", 0),
    (Binary("An even mix, 6 looks from 85% on", 2000, looks=LATE), "auroc", 0),
    (Binary("Cases a little later, 6 looks from 85% on", 2000, looks=LATE), "auroc", 0.3),
    (Binary("Few cases, rather later, 6 looks from 85% on", 2000, looks=LATE, centre=-4.2), "auroc", 0.7),
    (Binary("Cases much later, 4 even looks", 2000, looks=QUARTERS), "sensitivity", 1.5),
    (Binary("Controls first, 6 looks from 85% on", 2000, looks=LATE), "auroc", 4),
    (Binary("Low risks first, 6 looks from 85% on", 2000, looks=LATE, threshold=0.4), "ppv", 4),
]
"""Each with its metric, and by how many standard deviations the telling patients arrive later."""


def one_study(setting, metric, delay, truth, random):
    """Whether some look is met at the logged confidences, whether one is as it is judged, and the last look's mix."""
    spec, columns = AnalysisSpec(setting.study()), setting.draw(random)
    telling = columns["prediction"] >= setting.threshold if metric == "ppv" else columns["event"]
    order = np.argsort(random.normal(size=setting.patients) + delay * telling)
    sizes, logged, judged = [round(share * setting.patients) for share in setting.looks], False, False
    for look, size in enumerate(sizes):
        seen = {name: each[order[:size]] for name, each in columns.items()}
        stage = Stage(patients=sizes[: look + 1], planned=setting.patients, last=size == sizes[-1])
        changed = mix_changed(spec, frame(**seen).with_row_index("position"), sizes[:look])

        def is_met(share, seen=seen):
            found = measures(spec, seen, [metric], confidence_used(0.95, share))[metric]
            return found.decisive and found.lower is not None and found.lower > truth

        if is_met(Share(stage=stage)):
            logged, judged = True, judged or is_met(Share(stage=stage, mix_changed=changed))
    return logged, judged, changed


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 2000
    for setting, metric, delay in SETTINGS:
        truth, random = truths(setting, [metric])[metric], random_for(setting)
        rates = np.mean([one_study(setting, metric, delay, truth, random) for _ in range(cohorts)], axis=0)
        print("|", " | ".join([setting.name, f"`{metric}`", *(f"{100 * each:.1f}" for each in rates)]), "|", flush=True)
