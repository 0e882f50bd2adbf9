"""A process's hosts. There are several only on a card that admits one process."""

from __future__ import annotations

import copy
import ctypes
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from ..abi import HOST_CALLBACKS, CHost
from .host import Host
from .kernel import Settings, read_settings
from .modules import Modules


class Hosts:
    def __init__(self, describe_call: Callable[[int], bytes]) -> None:
        self._describe_call = describe_call
        self._untouched = Modules()
        self._current: Modules | None = None
        self._installed: set[str] = set()
        self._callbacks: list[CHost] = []

    def add(self, settings: Settings) -> int:
        """Enters a new host, and gives the address of its kg_host."""
        host, modules = Host(settings, self._describe_call), copy.copy(self._untouched)
        self._enter(modules)
        own: dict[str, Any] = {"enter": partial(self._enter, modules), "another": self._another}
        self._callbacks.append(
            CHost(*(wrap(own.get(n) or getattr(host, n)) for n, wrap in HOST_CALLBACKS.items()))
        )
        return ctypes.addressof(self._callbacks[-1])

    def _another(self, command: ctypes._Pointer[ctypes.c_char_p], count: int) -> int:
        words = command[2:count]  # past the interpreter and its script
        return self.add(read_settings([os.fsdecode(word) for word in words], helper=""))

    def _enter(self, modules: Modules) -> None:
        if self._current is not None and self._current is not modules:
            self._current.put_aside(self._installed)
            modules.bring_back()
        self._current = modules
