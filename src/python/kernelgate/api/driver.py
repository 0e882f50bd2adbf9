"""One `kernelgate serve` for this process, so that frameworks are imported once."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading

from ..errors import Error
from ..installation import command

_USAGE_EXIT_CODE = 2
# The first changes with every test, and the others would make each check a step of a CI job.
_LEFT_OUT = ("PYTEST_CURRENT_TEST", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY")


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LEFT_OUT}


class _Driver:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._environment: dict[str, str] = {}

    def stop(self) -> None:
        if (process := self._process) is None:
            return
        self._process = None
        # It tidies its files once its input ends, unless it is in the middle of a case.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        process.kill()
        process.wait()

    def _started(self) -> subprocess.Popen[bytes]:
        environment = _environment()
        if self._process and (self._process.poll() is not None or environment != self._environment):
            self.stop()
        if self._process is None:
            self._environment = environment
            self._process = subprocess.Popen(
                [command(), "serve"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                start_new_session=True,  # Ctrl-C between two checks is not meant for it
            )
        return self._process

    def _ask(self, request: object) -> bytes:
        process = self._started()
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            return process.stdout.readline()
        except BaseException:  # its answer would be taken for the next one's
            self.stop()
            raise

    def run(self, *arguments: object) -> str:
        """Runs a command and gives its text. What kernels print goes to sys.stderr."""
        with self._lock:
            line = self._ask({"arguments": [*map(str, arguments)], "folder": os.getcwd()})
        if not line:
            raise Error("the kernelgate command has died, as it may when memory runs out")
        reply = json.loads(line)
        if reply["exit_code"] == _USAGE_EXIT_CODE:
            raise Error(reply["stderr"].strip().removeprefix("kernelgate: "))
        sys.stderr.write(reply["stderr"])
        return str(reply["stdout"])


DRIVER = _Driver()
atexit.register(DRIVER.stop)
os.register_at_fork(after_in_child=DRIVER.forget)
