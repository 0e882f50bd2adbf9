"""How a worker lets the user see into a kernel: in a gate, and under `kernelgate debug`."""

from __future__ import annotations

import faulthandler
import fcntl
import functools
import os
import signal
import sys

IS_IN_FOREGROUND = "KERNELGATE_REPLAY" in os.environ
_LAST_WORDS = 4


@functools.cache
def _explain_breakpoints() -> None:
    print("breakpoint() is passed over here; `kernelgate debug` stops at it", file=sys.stderr)


def work_unattended() -> None:
    """There is no terminal, and only the driver learns of a crash."""
    if IS_IN_FOREGROUND:
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable(fcntl.fcntl(_LAST_WORDS, fcntl.F_DUPFD_CLOEXEC, 190))
    sys.breakpointhook = lambda *_arguments, **_keywords: _explain_breakpoints()


def offer_post_mortem(error: BaseException) -> None:
    """Opens pdb where the exception was raised, if somebody is there to use it."""
    if not IS_IN_FOREGROUND or not sys.stdin.isatty():
        return
    import bdb
    import pdb

    if isinstance(error, bdb.BdbQuit):
        os._exit(1)
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
    pdb.post_mortem(error.__traceback__)
