from functools import partial

import anyio

from foreseal.api import waiting
from tests.operations.site import sealed_plan


def test_many_who_wait_share_their_looks_at_the_database(embedded, monkeypatch):
    looks, look = [], waiting.progress_of
    monkeypatch.setattr(waiting, "progress_of", lambda *arguments: looks.append(arguments[2]) or look(*arguments))
    with embedded.serving() as (deployment, admin):
        done, queued = admin.evaluate(sealed_plan(admin))["evaluation"], admin.unblind(sealed_plan(admin))

        async def wait():
            with anyio.fail_after(60):
                async with anyio.create_task_group() as announced:
                    announced.start_soon(waiting.until_ended, deployment, queued, 600)
                    async with anyio.create_task_group() as polled:
                        for _ in range(200):
                            polled.start_soon(waiting.until_ended, deployment, done, 600)
                    assert len(deployment.queue.listeners) == 1
                    await anyio.to_thread.run_sync(partial(deployment.queue.announce_end, queued))

        anyio.run(wait)
        assert looks[0] == {done, queued} and not deployment.queue.listeners
        assert len(looks) < 200
