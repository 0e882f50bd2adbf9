"""The HTML page, in headless Chromium."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
from report.made_up import HOSTILE, case, failed_case, report, sized_case, write_nights

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="run scripts/setup tools")


def use_page(kg, dark):
    page = kg.folder / "page.html"
    script = Path(__file__).with_name("use_page.js").read_text()
    page.write_text(page.read_text().replace("</body>", f"<script>{script}</script></body>"))
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",  # it cannot have one as root
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={kg.folder}/profile",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        "--window-size=1300,3000",
        "--enable-logging=stderr",
        page.as_uri(),
    ]
    # The script says when it is done: --dump-dom may not wait for frames to be drawn.
    with subprocess.Popen(
        ["timeout", "120", *command], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as browser:
        try:
            for line in browser.stderr:
                if seen := re.search(r"seen=([^\s\"]+)", line):
                    return json.loads(unquote(seen[1]))
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
    pytest.fail("the page's script did not finish")


def test_a_sweep_in_the_light(kg):
    wrong = failed_case("wrong", HOSTILE, map={"rows": 2, "columns": 4, "cells": ["..19", "?..5"]})
    sizes = (256, 16, 1024)
    content = report(wrong, case(HOSTILE), *map(sized_case, sizes), command="sweep")
    assert kg.run("show", kg.write("r.json", content), "--html", "page.html").code == 0
    seen = use_page(kg, dark=False)
    hostile = HOSTILE.replace("\x1b", "\\x1b")
    by_speedup = ["lse[d=8,n=16]", hostile, "lse[d=8,n=256]", "lse[d=8,n=1024]"]
    assert seen == {
        "names": ["wrong", hostile, *(f"lse[d=8,n={n}]" for n in sizes)],
        "drawn": {"svg.chart": 6, "svg.interval": 4, ".wrong": 3, ".mark": 1, "img": 0},
        "broken": False,
        "rising": [*by_speedup, "wrong"],
        "falling": [*reversed(by_speedup), "wrong"],
        "failed": ["wrong"],
        "filtered": ["lse[d=8,n=16]"],
        "background": "rgb(255, 255, 255)",
        "requests": 0,
        "title": "kernelgate sweep: FAILED",
    }


def test_trends_in_the_dark(kg):
    write_nights(kg)
    assert kg.run("history", "nights", "--html", "page.html").code == 0
    seen = use_page(kg, dark=True)
    assert (seen["drawn"]["svg.chart"], seen["drawn"][".mark"], seen["broken"]) == (9, 3, False)
    assert (seen["rising"][0], seen["background"]) == ("steps", "rgb(18, 21, 26)")


def test_a_map_has_shades_axes_and_a_legend_beside_a_histogram(kg):
    shown = {
        "rows": 2,
        "columns": 400,
        "cells": ["..99", "?.59"],
        "shades": ["aemu", "?iqP"],
        "down": HOSTILE,
        "across": "column",
        "limit": "the error budget",
        "candidate_errors": [700, 0, 0, 0, 50] + [0] * 36 + [50],
        "original_errors": [790, 10],
    }
    content = report(failed_case("wrong", "text", map=shown), sized_case(16))
    assert kg.run("show", kg.write("r.json", content), "--html", "page.html").code == 0
    seen = use_page(kg, dark=False)
    assert not seen["broken"] and seen["drawn"]["img"] == 0
    assert (seen["errors"]["shades"], seen["errors"]["bars"]) == (7, 5)
    labels = {"column", "200", "up to 1", "over 1e8", "not checked", "● candidate", "● original"}
    assert labels <= set(seen["errors"]["labels"])
