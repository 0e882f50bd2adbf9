"""Accounts for every call of one capture in one process, and decides when to commit."""

from __future__ import annotations

import os
import threading
from collections import Counter

from .folder import CaptureFolder, StagedCall
from .recording import reason_for

# A commit rewrites the JSON files. Past this many calls they come in batches, which keeps the
# total cost linear.
_COMMITTED_SINGLY = 256
_BATCHES_PER_DOUBLING = 16


class Tally:
    def __init__(self, folder: CaptureFolder, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._start()
        os.register_at_fork(after_in_child=self._start)  # the calls so far are the parent's

    def _start(self) -> None:
        self.saved = 0
        self.skipped: Counter[str] = Counter()
        self.candidate_errors: Counter[str] = Counter()
        self._lock = threading.RLock()
        self._under_way = 0
        self._staged: list[StagedCall] = []
        self._committed_skips: Counter[str] = Counter()

    @property
    def is_full(self) -> bool:
        return self.saved >= self._limit

    def close(self) -> None:
        self._limit = 0

    def reserve(self) -> bool:
        """Whether there is room for one more call. If so, `release` must follow."""
        with self._lock:
            has_room = self.saved + self._under_way < self._limit
            self._under_way += has_room
            return has_room

    def release(self, call: StagedCall | None) -> None:
        with self._lock:
            self._under_way -= 1
            if call is None:
                return
            self.saved += 1
            self._staged.append(call)
            is_due = len(self._staged) * _BATCHES_PER_DOUBLING >= self.saved
            if self.saved <= _COMMITTED_SINGLY or is_due or self.is_full:
                self.commit()

    def skip(self, error: Exception) -> None:
        with self._lock:
            self.skipped[reason_for(error)] += 1

    def note_candidate_error(self, reason: str) -> None:
        with self._lock:
            self.candidate_errors[reason] += 1

    def commit(self) -> None:
        with self._lock:
            calls, self._staged = self._staged, []
            skips = self.skipped - self._committed_skips
            if not calls and not skips:
                return
            try:
                self._folder.commit(calls, skips)
                self._committed_skips += skips
            except Exception as error:
                self.saved -= len(calls)
                self.skipped += Counter({reason_for(error): len(calls)})
