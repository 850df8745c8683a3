"""Files' digests, remembered between runs for as long as a file is provably untouched."""

import os
import time

from lowercheck.cache.dependencies import digest, file_digest
from lowercheck.cache.store import Store

# A file changed this recently could change again without moving its times, on a coarse clock.
_SETTLED_NS = 2_500_000_000


class Digests:
    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._name = store, f"digests/{digest(os.fsencode(folder))}"
        self._known = store.read(self._name, dict[str, tuple[str, str]]) or {}
        self._used: set[str] = set()
        self._learnt = False

    def __call__(self, path: str, status: os.stat_result) -> str:
        # The change time cannot be set back, as the modification time can.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        self._used.add(path)
        known = self._known.get(path)
        if known and known[0] == stamp:
            return known[1]
        settled = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLED_NS
        value = file_digest(path)
        if settled:
            self._known[path], self._learnt = (stamp, value), True
        return value

    def save(self) -> None:
        if self._learnt:
            kept = {
                path: entry
                for path, entry in self._known.items()
                if path in self._used or os.path.exists(path)  # noqa: PTH110
            }
            self._store.write(self._name, kept)
            self._learnt = False
