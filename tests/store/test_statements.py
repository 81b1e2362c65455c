"""A list takes as many statements when it is long as when it is short."""

import sqlalchemy as sa

from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort

LISTS = ["files", "models", "datasets", "plans", "evaluations", "principals", "log/entries"]


def test_lists_take_a_fixed_number_of_statements(tmp_path):
    with deployed(tmp_path) as deployment, driving(deployment) as admin:
        statements = []
        sa.event.listen(deployment.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

        def counts_after(studies):
            for _ in range(studies):
                admin.principal("auditor")
                admin.retract(admin.study(cohort(40)))
                admin.unblind(admin.plan(admin.model(), admin.dataset(cohort(40))))
            admin.get("/v1/evaluations")  # reads each report once
            counts = {}
            for name in LISTS:
                statements.clear()
                admin.get(f"/v1/{name}")
                counts[name] = len(statements)
            return counts

        assert counts_after(1) == counts_after(2)
