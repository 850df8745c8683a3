"""What every part of a worker shares."""

from collections.abc import Callable
from dataclasses import dataclass

from lowercheck.jobs import Entered, Message
from lowercheck.lowering.imports import Imports
from lowercheck.lowering.places import Places
from lowercheck.lowering.tracking import Tracker
from lowercheck.results import Stage


@dataclass
class Context:
    places: Places
    tracker: Tracker
    imports: Imports
    send: Callable[[Message], None]
    stage: Stage = "load"

    def enter(self, stage: Stage) -> None:
        self.stage = stage
        self.send(Entered(stage))
