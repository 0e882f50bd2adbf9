"""A process's hosts. There are several only on a card that admits one process."""

from __future__ import annotations

import copy
import ctypes
import os
from collections.abc import Callable

from ..abi import HOST_CALLBACKS, CHost
from .host import Host
from .kernel import Settings, read_settings
from .modules import Modules


class Hosts:
    def __init__(self, describe_call: Callable[[int], bytes]) -> None:
        self._describe_call = describe_call
        self._untouched = Modules()
        self._current: Modules | None = None
        self._modules: dict[tuple[str, ...], Modules] = {}
        self._installed: set[str] = set()
        self._callbacks: list[CHost] = []

    def add(self, settings: Settings, words: tuple[str, ...]) -> int:
        """The address of a new kg_host. Those with the same words and target share modules."""
        host = Host(settings, self._describe_call)
        identity = words

        def load(target: bytes, symbol: bytes) -> int | None:
            nonlocal identity
            identity = (*words, os.fsdecode(target))
            self._enter(identity)
            return host.load(target, symbol)

        own = {"load": load, "enter": lambda: self._enter(identity), "another": self._another}
        self._callbacks.append(
            CHost(
                *(
                    wrap(own.get(name) or getattr(host, name))
                    for name, wrap in HOST_CALLBACKS.items()
                )
            )
        )
        return ctypes.addressof(self._callbacks[-1])

    def _another(self, arguments: ctypes._Pointer[ctypes.c_char_p], count: int) -> int:
        words = tuple(map(os.fsdecode, arguments[2:count]))  # past the interpreter and its script
        return self.add(read_settings(words, helper=""), words)

    def _enter(self, identity: tuple[str, ...]) -> None:
        wanted = self._modules.setdefault(identity, copy.copy(self._untouched))
        if self._current is not None and self._current is not wanted:
            self._current.put_aside(self._installed)
            wanted.bring_back()
        self._current = wanted
