import threading

import pytest

from foreseal.isolation import ration
from foreseal.isolation.ration import MemoryRation
from foreseal.schema.errors import Busy


@pytest.mark.parametrize(("held", "wanted", "admitted"), [(40, 60, True), (41, 60, False), (500, 1, False)])
def test_work_is_admitted_while_it_fits(monkeypatch, held, wanted, admitted):
    monkeypatch.setattr(ration, "working_memory", lambda: 100)
    monkeypatch.setattr(ration, "_WAIT_SECONDS", 0.01)
    memory, outcomes = MemoryRation(), []

    def ask():
        try:
            with memory.reserved(wanted):
                outcomes.append(True)
        except Busy:
            outcomes.append(False)

    with memory.reserved(held), memory.reserved(1000):  # the inner share is this thread's own, and does not wait
        (other := threading.Thread(target=ask)).start()
        other.join()
    ask()
    assert outcomes == [admitted, True]


def test_work_that_runs_out_of_memory_is_told_to_come_back():
    with pytest.raises(Busy), MemoryRation().reserved(1):
        bytearray(2**60)
