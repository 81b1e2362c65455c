"""The confidence at which a look judges a criterion, so that all looks together keep the plan's error rate.

Rivals and attempts divide the tail equally (Bonferroni). Stages then spend what is left of it by the Lan-DeMets
function of the O'Brien-Fleming type. The server, `verify` and `audit` all call this, so it needs no numeric library.
"""

from functools import lru_cache
from math import erfc, exp, pi, sqrt
from operator import mul
from statistics import NormalDist

from foreseal.schema.looks import Share, Stage

_LEAST_TAIL = 1e-9
"""What every look may spend, however early it is. A smaller tail would round to a confidence of 1."""
_STEP, _LOWEST, _CELLS = 0.02, -4.5, 540
"""The grid on which the running sum is followed, in units of its standard deviation at the present look."""


def confidence_used(confidence: float, share: Share) -> float:
    tail = (1 - confidence) / 2 / (share.rivals or 1) / (share.attempt.of if share.attempt else 1)
    if share.stage:
        tail = stage_tail(tail, share.stage, mix_changed=bool(share.mix_changed))
    return round(1 - 2 * tail, 13)


def stage_tail(tail: float, stage: Stage, *, mix_changed: bool = False) -> float:
    """The one-sided tail of this look's intervals, to four digits, if the whole study may spend `tail`.

    Where the mix of patients has changed, it is only what this look adds to the spending, which holds in any case.
    """
    *earlier, now = stage.patients
    # An earlier look at just as many patients saw the same numbers, and held them to a stricter limit.
    patients = (*sorted({each for each in earlier if each < now}), now)
    if mix_changed and len(patients) > 1:
        allowed = tail if stage.last else spent(tail, now / stage.planned)
        return float(f"{max(allowed - spent(tail, patients[-2] / stage.planned), _LEAST_TAIL):.4g}")
    return float(f"{_nominal_tail(tail, patients, stage.planned, stage.last):.4g}")


def spent(tail: float, fraction: float) -> float:
    """How much of `tail` may be used up with that fraction of the patients: 2 - 2 Phi(z(tail / 2) / sqrt(fraction))."""
    return 2 * _above(-NormalDist().inv_cdf(tail / 2) / sqrt(min(fraction, 1)))


@lru_cache(maxsize=1024)
def _nominal_tail(tail: float, patients: tuple[int, ...], planned: int, last: bool) -> float:
    """Armitage's recursion. The sum over patients is a random walk, and `mass` is where it is if it has not crossed."""
    allowed = [spent(tail, each / planned) for each in patients]
    allowed[-1] = tail if last else allowed[-1]
    times = [each / patients[-1] for each in patients]
    used = nominal = max(allowed[0], _LEAST_TAIL)
    limit = -NormalDist().inv_cdf(nominal) * sqrt(times[0])
    edges = [_LOWEST + _STEP * cell for cell in range(_CELLS + 1)]
    above = [_above(edge / sqrt(times[0])) for edge in edges]
    mass = [above[cell] - above[cell + 1] for cell in range(_CELLS)]
    for look in range(1, len(patients)):
        mass = [each * min(max((limit - edge) / _STEP, 0), 1) for each, edge in zip(mass, edges, strict=False)]
        spread, spending = sqrt(times[look] - times[look - 1]), max(allowed[look] - used, _LEAST_TAIL)
        limit = _limit_that_spends(spending, mass, edges, spread)
        used, nominal = used + spending, _above(limit / sqrt(times[look]))
        mass = _after_a_step(mass, spread)
    return min(max(nominal, _LEAST_TAIL), tail)


def _limit_that_spends(spending: float, mass: list[float], edges: list[float], spread: float) -> float:
    low, high = 0.0, 7.0
    for _ in range(24):
        limit = (low + high) / 2
        # Each cell's mass lies evenly between its edges, so its chance of crossing is a difference of two integrals.
        integrals = [_integral_above((limit - edge) / spread) for edge in edges]
        crossing = sum(each * (integrals[cell + 1] - integrals[cell]) for cell, each in enumerate(mass))
        low, high = (limit, high) if crossing * spread / _STEP > spending else (low, limit)
    return high


def _after_a_step(mass: list[float], spread: float) -> list[float]:
    above = [_above((offset - 0.5) * _STEP / spread) for offset in range(-_CELLS, _CELLS + 2)]
    moving = [above[offset] - above[offset + 1] for offset in range(2 * _CELLS + 1)]
    return [sum(map(mul, mass, moving[_CELLS - cell :])) for cell in range(_CELLS)]


def _above(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def _integral_above(z: float) -> float:
    """Of `_above`, from z to infinity."""
    return exp(-z * z / 2) / sqrt(2 * pi) - z * _above(z)
