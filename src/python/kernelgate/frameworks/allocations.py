"""Canaries around the memory that a kernel allocates for itself, and poison inside it."""

from __future__ import annotations

from collections import deque
from typing import Any

MARGIN = 4096  # bytes on each side; it keeps any alignment
# The first is huge or NaN in every floating type, so that a stray read spoils the result. The
# second is tiny, so that a stray addition changes it.
_LOUD_CANARY, _FAINT_CANARY = 0xFD, 0x03
_MOST_HELD_BYTES = 256 << 20


class Blocks:
    """Arrays of bytes, each with a margin at both ends."""

    def __init__(self, poison: int) -> None:
        self._poison = poison
        self._canary = _LOUD_CANARY if poison == 0xFF else _FAINT_CANARY
        self._held: deque[tuple[Any, str]] = deque()
        self._held_bytes = 0
        self._damage = ""

    def add(self, block: Any, description: str) -> None:
        block[:MARGIN] = block[-MARGIN:] = self._canary
        block[MARGIN:-MARGIN] = self._poison
        while self._held_bytes > _MOST_HELD_BYTES:  # a loop may allocate without end
            self._let_go()
        self._held.append((block, description))
        self._held_bytes += len(block)

    def _let_go(self) -> None:
        block, description = self._held.popleft()
        self._held_bytes -= len(block)
        margins = {"past the end": block[-MARGIN:], "before the start": block[:MARGIN]}
        for where, margin in margins.items():
            if not self._damage and (margin != self._canary).any():
                self._damage = f"wrote {where} of a tensor that it allocated, by {description}"

    def damage(self) -> str:
        while self._held:
            self._let_go()
        return self._damage
