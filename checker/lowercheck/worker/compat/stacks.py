"""Keeping the user's helper functions in a node's stack trace, where torch keeps only `forward`."""

import traceback
from collections.abc import Callable
from typing import Any

from torch.fx.proxy import TracerBase

from lowercheck.ownership import Ownership
from lowercheck.worker.compat.patching import wrap


def keep_user_frames(ownership: Ownership) -> None:
    def filtered(
        stock: Callable[..., Any], self: TracerBase, stack: traceback.StackSummary
    ) -> traceback.StackSummary:
        kept = {id(frame) for frame in stock(self, stack)}
        # The user's frames above the export are the factory's, not the model's.
        start = next((i for i, frame in enumerate(stack) if frame.name == "_export"), len(stack))
        kept.update(id(frame) for frame in stack[start:] if ownership.user_file(frame.filename))
        return traceback.StackSummary.from_list([frame for frame in stack if id(frame) in kept])

    wrap("torch.fx.proxy:TracerBase._filter_traceback_frames", filtered)
