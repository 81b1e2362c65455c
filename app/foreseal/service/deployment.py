"""What every use case works with."""

import threading
from dataclasses import dataclass, field

from propcache import cached_property

from foreseal.schema.access import Caller
from foreseal.schema.errors import Misconfigured
from foreseal.settings import Limits, Settings
from foreseal.store.blobs import Blobs
from foreseal.store.database import Database
from foreseal.store.journal import Journal
from foreseal.store.keys import Keyring
from foreseal.store.log import Log
from foreseal.store.objects import Objects
from foreseal.store.queries import ExposureQueries, Facts
from foreseal.store.queue import JobQueue
from foreseal.store.storage_owner import storage_owner
from foreseal.store.unblinding_markers import UnblindingMarkers

PSEUDONYM_KEY = "pseudonyms"


@dataclass(frozen=True, eq=False)
class Deployment:
    id: str
    settings: Settings
    database: Database
    objects: Objects
    keyring: Keyring
    blobs: Blobs
    journal: Journal
    log: Log
    markers: UnblindingMarkers
    queue: JobQueue
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set once this process has been told to stop."""

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    def facts(self, caller: Caller) -> Facts:
        return Facts(self.database, caller)

    @property
    def exposure(self) -> ExposureQueries:
        return ExposureQueries(self.database)

    @cached_property
    def pseudonym_secret(self) -> bytes:
        return self.blobs.key(PSEUDONYM_KEY)

    def require_own_parts(self) -> None:
        """The keys and the storage are those of this database."""
        self.keyring.current()
        if (owner := storage_owner(self.objects)) != self.id:
            found = f"belongs to {owner}" if owner else "is empty, or its bucket or folder is gone"
            raise Misconfigured(f"The database is that of {self.id}, but the storage {found}.")

    def require_ready(self) -> None:
        """Raises `Unavailable` for what may pass, and `Misconfigured` for what needs an operator."""
        self.require_own_parts()
        self.journal.require_in_step()
        self.markers.require_none_lost()

    def require_writable(self) -> None:
        self.database.require_writable()
        self.objects.require_writable()

    def close(self) -> None:
        self.queue.close()
        self.database.close()
