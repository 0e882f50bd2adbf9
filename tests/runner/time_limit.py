"""Makes pytest-timeout's limit a hard one, and lets no process outlive the tests."""

import atexit
import contextlib
import ctypes
import faulthandler
import os
import signal

import psutil
import pytest
from pytest_timeout import is_debugging

PR_SET_CHILD_SUBREAPER = 36
GRACE_S = 30  # for a test that is out of time to fail, before its process is ended

STDERR = pytest.StashKey[int]()
STRANGERS = pytest.StashKey[set]()
SETTINGS = pytest.StashKey[object]()


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored. Children inherit that, but no handler.
    sent = (signal.SIGINT, signal.SIGTERM)
    for number in sent:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, (*sent, signal.SIGALRM))

    config.stash[STDERR] = os.dup(2)  # a test's own is captured
    config.stash[STRANGERS] = descendants()  # such as the tee in `pytest > >(tee log)`
    # An orphan then becomes our child, even if it has left the session.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    atexit.register(kill_children, config)


def descendants():
    return set(psutil.Process().children(recursive=True))


def kill_children(config):
    seen = set(config.stash[STRANGERS])
    while found := descendants() - seen:  # one may have forked meanwhile
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        seen |= found


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    result = yield
    item.stash[SETTINGS] = settings
    fail = signal.getsignal(signal.SIGALRM)

    def expire(*arguments):
        try:
            fail(*arguments)
        except pytest.fail.Exception:
            kill_children(item.config)  # or leaving `with Popen(...)` would wait for them
            raise

    if settings.method == "signal":
        signal.signal(signal.SIGALRM, expire)
    # Native code runs no handler, and Hypothesis tries again. xdist then names the test.
    if not is_debugging():
        stderr = item.config.stash[STDERR]
        faulthandler.dump_traceback_later(settings.timeout + GRACE_S, exit=True, file=stderr)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_timeout_cancel_timer():
    faulthandler.cancel_dump_traceback_later()
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """A failure cancels the timer, which would leave the fixtures without a limit."""
    settings = item.stash.get(SETTINGS, None)
    if settings and not settings.func_only:
        item.config.hook.pytest_timeout_cancel_timer(item=item)
        item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)
