"""On Linux, pausing each system call that takes a path until the guard has seen it.

This is seccomp's user notification, which needs no privilege. It covers native code and subprocesses.
A worker installs the filter, and a thread of lowercheck answers: only an ancestor may read its memory.
"""

import contextlib
import ctypes
import errno
import os
import platform
import re
import select
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple

from lowercheck.isolation.guard import CREATE, EDIT, MOVE, REMOVE, Guard, use_of_open
from lowercheck.isolation.mirror import Use


class _Path(NamedTuple):
    """The positions of a call's arguments."""

    folder: int | None  # the descriptor that a relative path starts from
    text: int
    use: Use | int  # or where the flags of an open are


def _plain(*uses: Use | int) -> list[_Path]:
    return [_Path(None, index, use) for index, use in enumerate(uses)]


def _at(*uses: Use | int) -> list[_Path]:
    return [_Path(2 * index, 2 * index + 1, use) for index, use in enumerate(uses)]


_OPENAT2 = 437  # its flags are behind a pointer
# The numbers on x86-64, those on arm64, and the paths that these calls take.
_CALLS = (
    ((2,), (), _plain(1)),  # open
    ((257, _OPENAT2), (56, _OPENAT2), _at(2)),  # openat
    ((85,), (), _plain(Use.CHANGE | Use.DISCARD)),  # creat
    ((4, 6, 21, 89, 80), (49,), _plain(Use.LOOK)),  # stat, lstat, access, readlink, chdir
    ((262, 332, 269, 439, 267), (79, 291, 48, 439, 78), _at(Use.LOOK)),  # the same, from a descriptor
    ((59,), (221,), _plain(Use.READ)),  # execve
    ((322,), (281,), _at(Use.READ)),
    ((76, 90, 92, 94, 132, 235), (45,), _plain(EDIT)),  # truncate, chmod, chown, utime
    ((268, 452, 260, 261, 280), (53, 452, 54, 88), _at(EDIT)),
    ((83, 133), (), _plain(CREATE)),  # mkdir, mknod
    ((258, 259), (34, 33), _at(CREATE)),
    ((87, 84), (), _plain(REMOVE)),  # unlink, rmdir
    ((263,), (35,), _at(REMOVE)),
    ((82,), (), _plain(MOVE, REMOVE)),  # rename
    ((264,), (38,), _at(MOVE, REMOVE)),
    ((316,), (276,), _at(MOVE, MOVE)),  # renameat2, which may keep or swap its destination
    ((86,), (), _plain(EDIT, CREATE)),  # link
    ((265,), (37,), _at(EDIT, CREATE)),
    ((88,), (), [_Path(None, 1, CREATE)]),  # symlink
    ((266,), (36,), [_Path(1, 2, CREATE)]),
)
# The column of `_CALLS`, the AUDIT_ARCH value, and the number of seccomp().
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_OLDEST_KERNEL = [5, 5]  # the first that lets a paused call go on
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTICE, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_GO_ON, _AT_FDCWD, _PATH_MAX = 1, -100, 4096
_PROBE, _PROBE_ANSWER = "/lowercheck/is-anyone-watching", errno.EDOM


def _paths_by_number() -> dict[int, list[_Path]]:
    column = _MACHINES[platform.machine()][0]
    return {number: paths for x86, arm, paths in _CALLS for number in (x86, arm)[column]}


def _is_supported() -> bool:
    kernel = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
    return sys.platform == "linux" and platform.machine() in _MACHINES and kernel >= _OLDEST_KERNEL


@contextlib.contextmanager
def _address(folder: str) -> Iterator[str]:
    """A socket's path may have 108 bytes, and the folder's can be longer."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/socket"
    finally:
        os.close(descriptor)


def be_watched(folder: str) -> bool:
    """From now on, in this thread and all that it starts. False where the system does not allow it."""
    if not _is_supported():
        return False
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            with _address(folder) as address:
                connection.connect(address)
            listener = _install_filter()
            try:  # nobody answers for a path until this is sent, and `send_fds` may import a module
                connection.sendmsg(
                    [b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))]
                )
            finally:
                os.close(listener)
        os.stat(_PROBE)
    except OSError as error:
        return error.errno == _PROBE_ANSWER
    return False


def _install_filter() -> int:
    _, architecture, seccomp = _MACHINES[platform.machine()]
    numbers = list(_paths_by_number())
    load, jump_if_equal, answer, allow, notify = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
    program = [
        (load, 0, 0, 4),
        (jump_if_equal, 0, len(numbers) + 1, architecture),
        (load, 0, 0, 0),
        *((jump_if_equal, len(numbers) - index, 0, number) for index, number in enumerate(numbers)),
        (answer, 0, 0, allow),
        (answer, 0, 0, notify),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    no_new_privileges, set_filter, keep_speculation, new_listener, ignore_signals = 38, 1, 4, 8, 32
    libc.prctl(*map(ctypes.c_long, (no_new_privileges, 1, 0, 0, 0)))
    for extra in (ignore_signals, 0):  # the first needs Linux 5.19
        flags = keep_speculation | new_listener | extra
        listener: int = libc.syscall(*map(ctypes.c_long, (seccomp, set_filter, flags)), header)
        if listener >= 0:
            return listener
    raise OSError(ctypes.get_errno(), "seccomp")


@contextlib.contextmanager
def watching(guard: Guard) -> Iterator[None]:
    """Answer for the processes that call `be_watched` meanwhile. Afterwards their calls fail."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # then `be_watched` returns False
            if _is_supported():
                server = stack.enter_context(socket.socket(socket.AF_UNIX))
                with _address(guard.mirror.folder) as address:
                    server.bind(address)
                server.listen()
                ours, theirs = map(stack.enter_context, socket.socketpair())
                thread = threading.Thread(target=_serve, args=(guard, server, theirs), daemon=True)
                thread.start()
                stack.callback(thread.join)
                stack.callback(ours.send, b".")
        yield


def _serve(guard: Guard, server: socket.socket, stop: socket.socket) -> None:
    calls, poller = _paths_by_number(), select.poll()
    listeners: set[int] = set()
    for source in (server, stop):
        poller.register(source, select.POLLIN)
    try:
        while stop.fileno() not in (ready := dict(poller.poll())):
            for descriptor, events in ready.items():
                if descriptor == server.fileno():
                    with contextlib.suppress(OSError), server.accept()[0] as connection:
                        for listener in socket.recv_fds(connection, 1, 1)[1]:
                            listeners.add(listener)
                            poller.register(listener, select.POLLIN)
                elif events & select.POLLIN:
                    with contextlib.suppress(OSError):  # the caller has died, or took a signal
                        _answer(guard, descriptor, calls)
                elif events & select.POLLHUP:
                    poller.unregister(descriptor)
    finally:
        for listener in listeners:
            os.close(listener)


def _answer(guard: Guard, listener: int, calls: dict[int, list[_Path]]) -> None:
    import fcntl

    notice = bytearray(_NOTICE.size)
    fcntl.ioctl(listener, _RECEIVE, notice)
    identity, thread, _, number, _, _, *arguments = _NOTICE.unpack(notice)
    problem = 0
    try:
        for path, use in _paths(thread, number, calls[number], arguments):
            if path == _PROBE:
                problem = _PROBE_ANSWER
            guard.before(path, use)
    except OSError as error:
        problem = error.errno or errno.EIO
    fcntl.ioctl(listener, _SEND, _ANSWER.pack(identity, 0, -problem, 0 if problem else _GO_ON))


def _paths(thread: int, number: int, paths: list[_Path], arguments: list[int]) -> Iterator[tuple[str, Use]]:
    """Stops at arguments that cannot be read, which the kernel then judges."""
    with contextlib.suppress(OSError, OverflowError), open(f"/proc/{thread}/mem", "rb", 0) as memory:
        for folder, position, use in paths:
            text = os.fsdecode(os.pread(memory.fileno(), _PATH_MAX, arguments[position]).partition(b"\0")[0])
            if not text:
                continue
            if not text.startswith("/"):
                descriptor = _AT_FDCWD if folder is None else ctypes.c_int(arguments[folder]).value
                start = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
                text = os.path.join(os.readlink(f"/proc/{thread}/{start}"), text)
            if isinstance(use, int):
                flags = arguments[use]
                if number == _OPENAT2:
                    flags = int.from_bytes(os.pread(memory.fileno(), 8, flags), sys.byteorder)
                use = use_of_open(flags)
            if not text.startswith(("/proc/", "/dev/std", "/dev/fd/")):  # they would lead to lowercheck's own
                yield text, use
