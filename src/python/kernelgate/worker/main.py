"""Starts a Python worker: reads the driver's options and hands the callbacks to kg_serve."""

from __future__ import annotations

import ctypes
import io
import os
import sys
import warnings

from ..interpreter import fill_gaps_on_import
from .debugging import work_unattended
from .fork_server import serve_forks
from .hosts import Hosts
from .imports import RESOURCES
from .kernel import read_settings, set_environment


def _prepare_process() -> None:
    # Probes overflow on purpose, and the verdict says where that matters.
    warnings.filterwarnings("ignore", ".* encountered in ", RuntimeWarning)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    fill_gaps_on_import()


def main() -> None:
    words = sys.argv[1:]
    del sys.argv[1:]  # the user's module may read them
    _prepare_process()
    library = ctypes.CDLL(str(RESOURCES / "libkernelgate_worker.so"))
    if words == ["--fork-server"]:
        settings = serve_forks()
    else:
        settings = read_settings(words, os.environ.pop("KERNELGATE_HELPER", ""))
    work_unattended()
    set_environment(settings)
    if settings.old_tree is not None:  # torch keeps extensions by name, which both sides share
        os.environ["TORCH_EXTENSIONS_DIR"] = str(settings.old_tree.root.with_name("extensions"))
    library.kg_describe.argtypes = [ctypes.c_void_p]
    library.kg_describe.restype = ctypes.c_char_p
    hosts = Hosts(library.kg_describe)
    status = library.kg_serve(ctypes.c_void_p(hosts.add(settings)))
    sys.stdout.flush()
    os._exit(status)  # a framework takes long to shut down, and a kernel's threads may never
