"""Starts a Python worker: reads the driver's options and hands the callbacks to kg_serve."""

from __future__ import annotations

import argparse
import ctypes
import faulthandler
import io
import os
import signal
import sys
import warnings
from pathlib import Path

from ..abi import HOST_CALLBACKS, CHost
from .host import Host
from .imports import RESOURCES, OldTree
from .kernel import Settings


def _read_settings() -> Settings:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--path", type=Path, action="append", default=[])
    parser.add_argument("--framework")
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("--work-tree", type=Path)
    parser.add_argument("--old-tree", type=Path)
    options = parser.parse_args()
    del sys.argv[1:]  # the user's module may read them
    old_tree = OldTree(options.work_tree, options.old_tree) if options.old_tree else None
    helper = os.environ.pop("KERNELGATE_HELPER", "")
    return Settings(options.folder, options.path, options.framework, options.cuda, old_tree, helper)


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
    settings = _read_settings()
    _prepare_process(settings)
    library = ctypes.CDLL(str(RESOURCES / "libkernelgate_worker.so"))
    library.kg_describe.argtypes = [ctypes.c_void_p]
    library.kg_describe.restype = ctypes.c_char_p
    host = Host(settings, library.kg_describe)
    callbacks = CHost(*(wrap(getattr(host, name)) for name, wrap in HOST_CALLBACKS.items()))
    status = library.kg_serve(ctypes.byref(callbacks))
    sys.stdout.flush()
    os._exit(status)  # a framework takes long to shut down, and a kernel's threads may never
