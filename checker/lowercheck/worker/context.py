"""What every part of a worker shares."""

from collections.abc import Callable
from dataclasses import dataclass

from lowercheck.cache.tracking import Tracker
from lowercheck.jobs import Entered, Message
from lowercheck.ownership import Ownership
from lowercheck.results import Stage
from lowercheck.worker.load.imports import Imports


@dataclass
class Context:
    ownership: Ownership
    tracker: Tracker
    imports: Imports
    send: Callable[[Message], None]
    stage: Stage = "load"

    def enter(self, stage: Stage) -> None:
        self.stage = stage
        self.send(Entered(stage))
