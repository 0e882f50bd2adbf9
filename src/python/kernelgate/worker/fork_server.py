"""Starts workers as copies of a process that has imported their framework and nothing else.

Each server holds one list of packages, and forks a further server for each longer list. What a
worker has imported therefore never depends on the kernels before it.
"""

from __future__ import annotations

import contextlib
import fcntl
import gc
import importlib
import os
import pickle
import select
import socket
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from .kernel import Settings, read_settings, set_environment
from .loaded import file_of, note_preloaded
from .preload import PACKAGES, packages_to_preload

_SOCKET = 3  # the driver's, in a server as in a worker
_OUR_PARTS = {"torch": ("..frameworks.torch_arrays", "..tracing.request", "..api.calling")}
_MOST_FURTHER = 6
_UNFIT, _STALE = b"unfit", b"stale"  # replies in place of a worker's process id
_LENGTH = struct.Struct("=I")


@dataclass
class _Request:
    group: int
    folder: str
    settings: Settings
    packages: list[str]  # still to be imported

    @classmethod
    def from_driver(cls, message: bytes) -> _Request:
        group, folder, helper, target, *options = os.fsdecode(message).split("\0")
        os.chdir(folder)
        settings = read_settings(options, helper)
        return cls(int(group), folder, settings, packages_to_preload(target, settings))


def _send(channel: socket.socket, message: bytes, streams: list[int]) -> None:
    socket.send_fds(channel, [_LENGTH.pack(len(message))], streams)
    channel.sendall(message)


def _receive(channel: socket.socket) -> tuple[bytes, list[int]]:
    header, streams, _, _ = socket.recv_fds(channel, _LENGTH.size, 3)
    if not header:
        os._exit(0)  # the driver then starts its workers itself
    return channel.recv(_LENGTH.unpack(header)[0], socket.MSG_WAITALL), streams


def _change_times(files: Iterable[str]) -> dict[str, int]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = os.stat(file).st_ctime_ns
    return times


class _Preloaded:
    """The last step of a server's imports. Nothing is known of a library but what this sees."""

    def __init__(self, step: str, settings: Settings) -> None:
        set_environment(settings)
        sys.dont_write_bytecode = False
        before = set(sys.modules)
        gc.disable()  # an import makes little garbage, and looking for it takes a sixth of its time
        for name in (*step.split(), *_OUR_PARTS.get(step, ())):
            with contextlib.suppress(Exception):  # the worker will try again, and report it
                importlib.import_module(name, __package__)
        note_preloaded()
        gc.freeze()  # or a collection in a worker would copy every page
        gc.enable()
        added = () if step in PACKAGES else sys.modules.keys() - before
        self._times = _change_times(filter(None, (file_of(sys.modules[name]) for name in added)))
        self._keeps_threads = bool(added) and _threads_after_a_fork() > 1

    def objection(self) -> bytes | None:
        if self._keeps_threads:  # a child would wait for them for ever
            return _UNFIT
        return _STALE if _change_times(self._times) != self._times else None


def _threads_after_a_fork() -> int:
    """A thread pool that expects forks has ended its own by then."""
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task"))


def _fork_orphan(group: int) -> int:
    """Like os.fork, but the child is in that group, and is left to the driver."""
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as told, open(writer, "wb", buffering=0) as tell:
        if (parent := os.fork()) != 0:
            tell.close()
            os.waitpid(parent, 0)
            return int(told.read(32))
        os.setpgid(0, group)
        if (child := os.fork()) != 0:
            tell.write(b"%d" % child)
            os._exit(0)
    return 0


def _become_worker(request: _Request, streams: list[int]) -> Settings:
    printed, channel, last_words = (fcntl.fcntl(s, fcntl.F_DUPFD_CLOEXEC, 16) for s in streams)
    for stream in streams:
        os.close(stream)
    for target, source in enumerate((printed, printed, channel, last_words), start=1):
        os.dup2(source, target)
    for stream in (printed, channel, last_words):
        os.close(stream)
    os.chdir(request.folder)
    importlib.invalidate_caches()  # files may have come since the server looked
    # As in a new process, unseeded numbers are its own.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    select.select([_SOCKET], [], [])  # by its first request, the driver has adopted it
    return request.settings


class _Server:
    def __init__(self, channel: socket.socket, preloaded: _Preloaded | None) -> None:
        self._channel = channel
        self._preloaded = preloaded  # the driver's own server has none
        self._further: dict[str, socket.socket] = {}  # the most recently used last

    def _close(self) -> None:
        for each in (self._channel, *self._further.values()):
            each.close()

    def _pass_on(self, request: _Request, streams: list[int]) -> bytes | _Server | None:
        """Gives a further server's worker, if it has made one; in a new server, that server."""
        step = request.packages.pop(0)
        if (channel := self._further.pop(step, None)) is None:
            channel, theirs = socket.socketpair()
            if os.fork() == 0:
                self._close()
                for stream in (channel.detach(), *streams):
                    os.close(stream)
                return _Server(theirs, _Preloaded(step, request.settings))
            theirs.close()
        _send(channel, pickle.dumps(request), streams)
        reply, _ = _receive(channel)
        self._further[step] = channel
        if reply == _STALE or len(self._further) > _MOST_FURTHER:
            self._further.pop(step if reply == _STALE else next(iter(self._further))).close()
        return None if reply in (_STALE, _UNFIT) else reply

    def serve(self) -> _Server | Settings:
        """Returns only in a child: a further server, or a worker."""
        while True:
            message, streams = _receive(self._channel)
            preloaded = self._preloaded
            request = pickle.loads(message) if preloaded else _Request.from_driver(message)
            reply: bytes | _Server | None = preloaded.objection() if preloaded else None
            if reply is None and request.packages:
                reply = self._pass_on(request, streams)
            if isinstance(reply, _Server):
                return reply
            if reply is None:
                if (worker := _fork_orphan(request.group)) == 0:
                    self._close()
                    return _become_worker(request, streams)
                reply = b"%d" % worker
            for stream in streams:
                os.close(stream)
            _send(self._channel, reply, [])


def serve_forks() -> Settings:
    """Returns only in a new worker."""
    role: _Server | Settings = _Server(socket.socket(fileno=_SOCKET), None)
    while isinstance(role, _Server):
        role = role.serve()
    return role
