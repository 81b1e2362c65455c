"""What every use case works with."""

from dataclasses import dataclass, field

from foreseal.service.queue import JobQueue
from foreseal.settings import Limits, Settings
from foreseal.store.blobs import Blobs
from foreseal.store.database import Database
from foreseal.store.keys import Keys
from foreseal.store.log import Log
from foreseal.store.objects import Objects


@dataclass(frozen=True, eq=False)
class Deployment:
    settings: Settings
    database: Database
    objects: Objects
    keys: Keys
    blobs: Blobs
    log: Log
    queue: JobQueue
    pseudonym_secret: bytes = field(repr=False)

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    def close(self) -> None:
        self.queue.close()
        self.database.engine.dispose()
