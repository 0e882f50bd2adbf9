"""Waits for other processes."""

import time

import psutil


def wait_until(holds, limit_s=60):
    start = time.monotonic()
    while not holds():
        waited_s = time.monotonic() - start
        assert waited_s < limit_s
        time.sleep(min(0.001 + waited_s / 10, 0.2))  # asking may itself take a core


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
