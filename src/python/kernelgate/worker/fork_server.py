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
from dataclasses import dataclass

from .kernel import Settings, read_settings, set_environment
from .loaded import note_preloaded
from .preload import packages_to_preload

_SOCKET = 3  # the driver's, in a server as in a worker
_OUR_PARTS = {"torch": ("..frameworks.torch_arrays", "..tracing.request", "..api.calling")}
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


def _preload(package: str, settings: Settings) -> None:
    set_environment(settings)
    sys.dont_write_bytecode = False
    with contextlib.suppress(Exception):  # the worker will try again, and report it
        for name in (package, *_OUR_PARTS.get(package, ())):
            importlib.import_module(name, __package__)
    note_preloaded()
    gc.freeze()  # or a collection in a worker would copy every page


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


def serve_forks() -> Settings:
    """Returns only in a new worker."""
    channel = socket.socket(fileno=_SOCKET)
    further: dict[str, socket.socket] = {}
    is_first = True

    def close_channels() -> None:
        for each in (channel, *further.values()):
            each.close()

    while True:
        message, streams = _receive(channel)
        request = _Request.from_driver(message) if is_first else pickle.loads(message)
        if not request.packages:
            if (worker := _fork_orphan(request.group)) == 0:
                close_channels()
                return _become_worker(request, streams)
            reply = b"%d" % worker
        else:
            package = request.packages.pop(0)
            if package not in further:
                further[package], theirs = socket.socketpair()
                if os.fork() == 0:
                    close_channels()
                    for stream in streams:
                        os.close(stream)
                    channel, further, is_first = theirs, {}, False
                    _preload(package, request.settings)
                    continue
                theirs.close()
            _send(further[package], pickle.dumps(request), streams)
            reply, _ = _receive(further[package])
        for stream in streams:
            os.close(stream)
        _send(channel, reply, [])
