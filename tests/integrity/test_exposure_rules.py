"""The pure rules, against an independent model of them."""

import numpy as np

from benchmarks.histories.oracle import check_histories
from foreseal.integrity.exposure import NEVER, WAIVABLE, Asked, Candidate, LostLook, NearbyPlan, PriorLook
from foreseal.integrity.exposure_rules import apply_rules

EVERYONE = np.ones(2, bool)
PLAN = Candidate("mine", "A", Asked("x", "A"), registered=1, frozen=1, rows=2)


def waiting(id, model, rows, until=NEVER):
    times = {"registered": 2, "since": 2, "until": until}
    return NearbyPlan(id=id, model=model, asked=Asked("x", model), result=None, rows=np.array(rows, bool), **times)


def test_random_histories_agree_with_the_model_and_approve_nothing_unearned():
    seen = check_histories(range(-6000, 0))
    alone = {"independent", "independent, with rivals", "before_plan", "earlier_plan", *WAIVABLE}
    alone -= {"after_attempts", "lost_later"}  # the histories have no holdouts or restores
    assert all(seen[cause] > 20 for cause in alone), "each rule must decide some cases alone"


def test_each_plan_gets_the_greatest_count_over_its_own_patients():
    others = [
        waiting("b", "B", [1, 0]),
        waiting("c", "C", [0, 1]),
        waiting("d", "D", [0, 1]),
        waiting("d2", "D", [0, 1]),
    ]
    ruling = apply_rules(PLAN, others, [])
    assert (ruling.rivals_of(EVERYONE), ruling.counts_to_log(EVERYONE)) == (3, {"b": 2, "c": 3, "d": 3, "d2": 3})
    assert ruling.rivals_of(np.array([True, False])) == 2


def test_a_look_that_logged_no_count_is_counted_from_the_plans_that_waited_then():
    others = [
        waiting("b", "B", [1, 1], until=5),
        waiting("c", "C", [1, 1], until=6),
        waiting("d", "D", [1, 1], until=4),
    ]
    ruling = apply_rules(PLAN, others, [PriorLook("e", 5, "B", 1, EVERYONE, EVERYONE, rival_counts=None)])
    assert ([each.cause for each in ruling.exposures], ruling.rivals_of(EVERYONE)) == (["after_plan"], 3)


def test_a_rerun_keeps_the_count_of_the_look_that_was_lost():
    assert apply_rules(PLAN, [], [], [LostLook("e", EVERYONE, rerun=True, rivals=4)]).rivals_of(EVERYONE) == 4
