"""Digests. A file's is remembered for as long as the file is provably untouched.

lowercheck and its workers tell each other those that they know, and the store keeps them between runs.
"""

import hashlib
import os
import time

import xxhash

from lowercheck.jobs import Digests

# A file changed this recently could change again without moving its times, on a coarse clock.
_SETTLED_NS = 2_500_000_000
_UNSTAMPED = ("/proc/", "/sys/")  # these change without a trace
known: Digests = {}


def digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def digest_of(path: str, status: os.stat_result) -> str:
    # The change time cannot be set back, as the modification time can.
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    if (entry := known.get(path)) and entry[0] == stamp:
        return entry[1]
    settled = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLED_NS
    value = file_digest(path)
    if settled and not path.startswith(_UNSTAMPED) and path.encode(errors="replace").decode() == path:
        known[path] = (stamp, value)
    return value
