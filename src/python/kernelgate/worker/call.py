"""One kg_call: its tensors and params by name, and the services that it offers a kernel."""

from __future__ import annotations

import json
import math
import os
from typing import Any

from ..abi import CCall, Tensor
from ..dtypes import BYTE

_STEP_PARAMS = (b"step", b"stage", b"position", b"count", b"needs_logits")


def _plain(value: Any) -> Any:
    """For json.dumps: arrays become lists, and anything else its text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


class Call:
    def __init__(self, address: int, description: bytes) -> None:
        self._address = address
        self._c = CCall.from_address(address)
        self.threads = int(self._c.threads)
        self.stream = int(self._c.stream or 0)
        self.tensors: dict[str, Tensor] = {}
        self.constants: set[str] = set()
        self.params: dict[str, object] = {}
        self.storage = ""  # the dtype that a lifted reference's floats were declared with
        self._step_params: list[tuple[bytes, bytes]] = []
        for line in filter(None, description.split(b"\n")):
            kind, _, name = line.partition(b" ")
            if kind == b"tensor":
                role, _, name = name.partition(b" ")
                described = self._c.tensor(address, name).contents
                self.tensors[os.fsdecode(name)] = Tensor.from_c(described, role.decode())
            elif kind == b"constant":
                self.constants.add(os.fsdecode(name))
            else:
                self.params[os.fsdecode(name)] = self._param(kind, name)
                if name in _STEP_PARAMS:
                    self._step_params.append((kind, name))

    def follow_step(self) -> bool:
        """Reads the params that change within a sequence again, and says whether they have."""
        now = {os.fsdecode(name): self._param(kind, name) for kind, name in self._step_params}
        changed = not now.items() <= self.params.items()
        self.params.update(now)
        return changed

    def _param(self, kind: bytes, name: bytes) -> object:
        if kind == b"text":
            return os.fsdecode(self._c.text(self._address, name, b""))
        number = self._c.number(self._address, name, math.nan)
        return {b"int": int, b"bool": bool, b"float": float}[kind](number)

    def named(self, *roles: str) -> list[str]:
        return [name for name, tensor in self.tensors.items() if tensor.role in roles]

    def note(self, key: str, value: object) -> None:
        """Puts a value into the report."""
        self._c.note(self._address, key.encode(), json.dumps(value, default=_plain).encode())

    def workspace(self, size: int) -> Tensor:
        address = self._c.workspace(self._address, size)
        if size and not address:
            raise MemoryError(f"no workspace of {size} bytes")
        device = next(iter(self.tensors.values())).device
        return Tensor(address or 0, BYTE, (size,), (1,), device)


def fail(address: int, message: str) -> None:
    text = message.replace("\0", " ").encode(errors="backslashreplace")
    CCall.from_address(address).fail(address, text)
