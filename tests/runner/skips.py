"""--strict-skips, under which a skip fails unless allowed_skips.toml lists it."""

from pathlib import Path

import pytest
import tomllib

ALLOWED = tomllib.loads((Path(__file__).parents[1] / "allowed_skips.toml").read_text())


def pytest_addoption(parser):
    text = "fail a skipped test unless tests/allowed_skips.toml has its message"
    parser.addoption("--strict-skips", action="store_true", help=text)


def judged(report, config):
    if not report.skipped or not config.getoption("strict_skips"):
        return report
    if hasattr(report, "wasxfail"):
        message = f"xfail: {vars(report).pop('wasxfail')}"
    else:
        message = report.longrepr[2].removeprefix("Skipped: ")
    if not message.startswith(tuple(ALLOWED)):
        report.outcome = "failed"
        report.longrepr = f"a skip that is not in tests/allowed_skips.toml: {message}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return judged((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return judged((yield), collector.config)
