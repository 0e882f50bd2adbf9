"""The `kernelgate` fixture, one report for a whole run, and *.kernelgate.json files as tests.

Every pytest run in an environment loads this, so the rest of the package is imported on use.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pytest

from .errors import Error

if TYPE_CHECKING:
    from .api.result import Result

_REPORTS = pytest.StashKey[list[dict[str, Any]]]()


def _run(*arguments: str | Path) -> str:
    from .api.driver import DRIVER

    return DRIVER.run(*arguments)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernelgate")
    group.addoption("--kernelgate-report", metavar="FILE", help="write one report of all checks")
    group.addoption(
        "--kernelgate-timing",
        action="store_true",
        help="also time case files, and the checks of the kernelgate fixture",
    )


def pytest_configure(config: pytest.Config) -> None:
    if file := config.getoption("kernelgate_report"):
        config.pluginmanager.register(_Reporter(config.invocation_params.dir / file))


class Gate:
    """`kernelgate.check` and `kernelgate.assert_correct`, under the run's options."""

    Error = Error

    def __init__(self, timing: bool) -> None:
        self._defaults = {"timing": timing}

    def check(self, *arguments: Any, **keys: Any) -> Result:
        from .api.check import check

        return check(*arguments, **{**self._defaults, **keys})

    def assert_correct(self, *arguments: Any, **keys: Any) -> Result:
        __tracebackhide__ = True
        from .api.check import required

        return required(self.check(*arguments, **keys))

    __call__: Callable[..., Result] = assert_correct


@pytest.fixture(scope="session")
def kernelgate(pytestconfig: pytest.Config) -> Gate:
    """Has `check` and `assert_correct`, which --kernelgate-timing reaches."""
    return Gate(pytestconfig.getoption("kernelgate_timing"))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(".kernelgate.json"):
        return None
    return CaseFile.from_parent(parent, path=file_path)


class CaseFile(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        try:
            ids = _run("list", self.path).splitlines()
        except Error as error:
            raise self.CollectError(str(error)) from None
        return (CaseItem.from_parent(self, name=case_id) for case_id in ids)


class CaseItem(pytest.Item):
    def runtest(self) -> None:
        glob = "".join(f"\\{each}" if each in "*?\\" else each for each in self.name)
        timing = () if self.config.getoption("kernelgate_timing") else ("--no-timing",)
        with TemporaryDirectory() as folder:
            output = Path(folder, "report.json")
            options = (f"--only={glob}", "--python", sys.executable, *timing)
            try:
                text = _run("gate", self.path, "-o", output, *options)
            except Error as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
            report = json.loads(output.read_bytes())
        self.stash.setdefault(_REPORTS, []).append(report)
        if report["status"] != "passed":
            pytest.fail(text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class _Reporter:
    """Each check's report travels with its test's, which xdist brings to the first process."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._reports: list[dict[str, Any]] = []
        self._outcome = f"no check has run, so {file} is not written"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        from .api.check import Recorder, recorders

        recorders.append(Recorder(item.nodeid, item.stash.setdefault(_REPORTS, [])))
        yield
        recorders.pop()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = (yield).get_result()
        if outcome.when == "teardown":
            outcome.kernelgate_reports = json.dumps(item.stash[_REPORTS])
            item.stash[_REPORTS].clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports += json.loads(getattr(report, "kernelgate_reports", "[]"))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput") or not self._reports:
            return
        self._reports.sort(key=lambda report: str(report["cases"][0]["id"]))
        with TemporaryDirectory() as folder:
            files = [Path(folder, f"check-{index}.json") for index in range(len(self._reports))]
            for index, file in enumerate(files):
                file.write_text(json.dumps(self._reports[index]))
            try:
                _run("merge", "--runs", *files, "-o", self._file)
                self._outcome = f"wrote {self._file}"
            except Error as error:
                self._outcome = str(error)
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"kernelgate: {self._outcome}")
