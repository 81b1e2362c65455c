"""Studies with more than one look: stages at patients who accrue, and attempts at one holdout."""

from collections import defaultdict

import numpy as np

from benchmarks.error_rates.power import POWER
from benchmarks.error_rates.simulation import BATCHES, ROUNDING, measures, random_for, settled, truths
from foreseal.approval.spending import confidence_used
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Attempt, Share, Stage
from foreseal.stats.metrics import METRICS

FEWEST_FOR_POWER = 500
STRONG = 1.5
"""A strong model is this many times as far from its bound as one that a single look passes with 80% power."""


def study_stages(setting, names, batches=(FEWEST_FOR_POWER, *BATCHES[2:])):
    """Each cohort is judged at every look, and once more as if the last look had been the only one."""
    spec, sizes = AnalysisSpec(setting.study()), [round(share * setting.patients) for share in setting.looks]
    stages = [
        Stage(patients=sizes[: at + 1], planned=setting.patients, last=size == sizes[-1])
        for at, size in enumerate(sizes)
    ]
    looks = [(stage.patients[-1], confidence_used(0.95, Share(stage=stage))) for stage in stages] + [(sizes[-1], 0.95)]

    def cohort(random, names):
        columns = setting.draw(random)
        found = [
            measures(spec, {key: each[columns["patient"] < size] for key, each in columns.items()}, names, confidence)
            for size, confidence in looks
        ]
        return {name: [_numbers(look[name]) for look in found] for name in names}

    def summary(numbers, truth):
        _, lower, upper = numbers[:, :-1].transpose(2, 0, 1)
        bound = np.quantile(np.nan_to_num(numbers[:, -1, 1], nan=-np.inf), 1 - POWER, method="nearest")
        (met, ended), (_, ended_if_strong) = (
            _ending(lower, upper, truth - times * (truth - bound)) for times in (1, STRONG)
        )
        return {
            "lower_too_high": float(_ending(lower, upper, truth + ROUNDING)[0].mean()),
            "upper_too_low": float(_ending(-upper, -lower, ROUNDING - truth)[0].mean()),
            "power": float(met.mean()),
            "saved": float(1 - np.take(sizes, ended).mean() / sizes[-1]),
            "saved_if_strong": float(1 - np.take(sizes, ended_if_strong).mean() / sizes[-1]),
        }

    return _until_settled(setting, names, cohort, summary, batches)


def _ending(lower, upper, bound):
    """For each cohort, whether a criterion of at least `bound` is met, and the look at which the study ends."""
    met, decided = lower >= bound, (lower >= bound) | (upper < bound)
    decided[:, -1] = True
    ended = decided.argmax(axis=1)
    return met[np.arange(len(met)), ended], ended


def study_attempts(setting, names, batches=BATCHES):
    """An analyst tries models that are all just as good, and hunts for one that the holdout happens to favour.

    Each attempt but the last tries a new, useless input. The last joins all of them, each with the sign that the
    replies suggest. "Not passed" suggests the opposite sign. For comparison, the same analyst is also told on which
    side of the bound each estimate lay.
    """
    spec, attempts, truth = AnalysisSpec(setting.study()), setting.attempts, truths(setting, names)
    confidence = confidence_used(0.95, Share(attempt=Attempt(number=1, of=attempts, last=False)))

    def cohort(random, names):
        columns, signal = setting.holdout(random)
        inputs = random.normal(size=(attempts - 1, setting.patients))

        def attempt(noise, names):
            found = measures(spec, columns | {"prediction": setting.predict(signal, noise)}, names, confidence)
            return {name: _numbers(measure) for name, measure in found.items()}

        def joined(signs, names):
            return attempt(signs @ inputs / np.sqrt(len(inputs)), names)

        tried = [*(attempt(each, names) for each in inputs), joined(-np.ones(len(inputs)), names)]
        found = {name: [each[name] for each in tried] for name in names}
        for name, numbers in found.items():
            above = np.array(numbers)[:-1, 0] > truth[name]
            numbers.append(joined(np.where(above, 1, -1), [name])[name])
        return found

    def summary(numbers, truth):
        too_high, too_low = numbers[..., 1] > truth + ROUNDING, numbers[..., 2] < truth - ROUNDING
        return {
            "lower_too_high": float(too_high[:, :-1].any(axis=1).mean()),
            "upper_too_low": float(too_low[:, :-1].any(axis=1).mean()),
            "if_told_more": float(np.delete(too_high, -2, axis=1).any(axis=1).mean()),
        }

    return _until_settled(setting, names, cohort, summary, batches, truth)


def _numbers(measure):
    """A limit that is open, or cannot decide, is NaN."""
    limits = (measure.lower, measure.upper) if measure.decisive else (None, None)
    return np.array([measure.estimate, *limits], dtype=float)


def _sign(name):
    return -1 if METRICS[name].ideal == "lower" else 1


def _until_settled(setting, names, cohort, summary, batches, truth=None):
    """`summary` gets estimates and limits by cohort and look, negated if need be so that higher is better."""
    random, truth = random_for(setting), truth or truths(setting, names)
    numbers, found = defaultdict(list), {}
    for batch in batches:
        for _ in range(batch if names else 0):
            for name, each in cohort(random, names).items():
                numbers[name].append(each)
        for name in names:
            rows = np.array(numbers[name]) if _sign(name) > 0 else -np.array(numbers[name])[..., [0, 2, 1]]
            found[name] = {"cohorts": len(rows)} | summary(rows, _sign(name) * truth[name])
        names = [name for name in names if not settled(found[name])]
    return found
