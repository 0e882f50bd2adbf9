"""Starts a Python worker: reads the driver's options and hands the callbacks to kg_serve."""

from __future__ import annotations

import ctypes
import faulthandler
import io
import os
import signal
import sys
import warnings

from .hosts import Hosts
from .imports import RESOURCES
from .kernel import Settings, read_settings


def _prepare_process(settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    # Probes overflow on purpose, and the verdict says where that matters.
    warnings.filterwarnings("ignore", ".* encountered in ", RuntimeWarning)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    if settings.on_cuda:  # two workers share the card
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    else:
        os.environ.setdefault("TRITON_INTERPRET", "1")
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
    if settings.old_tree is not None:  # torch keeps extensions by name, which both sides share
        os.environ["TORCH_EXTENSIONS_DIR"] = str(settings.old_tree.root.with_name("extensions"))


def main() -> None:
    settings = read_settings(sys.argv[1:], os.environ.pop("KERNELGATE_HELPER", ""))
    del sys.argv[1:]  # the user's module may read them
    _prepare_process(settings)
    library = ctypes.CDLL(str(RESOURCES / "libkernelgate_worker.so"))
    library.kg_describe.argtypes = [ctypes.c_void_p]
    library.kg_describe.restype = ctypes.c_char_p
    hosts = Hosts(library.kg_describe)
    status = library.kg_serve(ctypes.c_void_p(hosts.add(settings)))
    sys.stdout.flush()
    os._exit(status)  # a framework takes long to shut down, and a kernel's threads may never
